//! The controller's picture of the cluster, and which work each change to it calls for.

mod objects;
mod policies;
mod rechecked;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use plangate_api::{Inventory, Kind, Name, text::printable};
use plangate_policy::Offers;
use plangate_resolver::RemovedClaim;

use self::rechecked::Rechecked;
pub(crate) use self::{objects::Watched, policies::Entry, rechecked::Scope};
use crate::{
    client::Error,
    context::Context,
    offers::{Shelf, ShelfState},
    pass::Memory,
    watches::WATCHED,
};

/// While one of these is not being followed, nothing is approved or deleted.
const VITAL: [Kind; 5] = [
    Kind::OperatorPolicy,
    Kind::Subscription,
    Kind::InstallPlan,
    Kind::ClusterServiceVersion,
    Kind::Namespace,
];

#[derive(Default)]
pub(crate) struct Cache {
    pub inventory: Inventory,
    pub policies: HashMap<Name, Box<Entry>>,
    /// The policies aimed at each namespace; under the empty one, those whose namespace is not known.
    pub homes: HashMap<String, BTreeSet<Name>>,
    /// The policies for each package.
    by_package: HashMap<String, BTreeSet<Name>>,
    /// By namespace: the claims that have lately gone, oldest first.
    pub removed_claims: HashMap<String, Vec<RemovedClaim>>,
    pub offers: Offers,
    pub shelves: HashMap<Shelf, ShelfState>,
    /// By namespace.
    pub memories: HashMap<String, Memory>,
    /// When the policies were last replaced by a list.
    pub policies_listed: Option<tokio::time::Instant>,
    watches: BTreeMap<Kind, Watch>,
    /// Passes wait for this, so that the first decisions are not made on half the picture.
    pub started: bool,
}

#[derive(Default)]
struct Watch {
    listed: bool,
    /// The resource version of the last list or event.
    reached: u64,
    broken: Option<Outage>,
    rechecked: Rechecked,
}

#[derive(Clone, PartialEq)]
struct Outage {
    message: String,
    /// Somebody has to install a CRD or grant a right.
    lasting: bool,
}

impl Cache {
    pub fn is_synced(&self) -> bool {
        self.watches.values().filter(|watch| watch.listed).count() == WATCHED.len()
    }

    pub fn reached(&self, kind: Kind) -> u64 {
        self.watches.get(&kind).map_or(0, |watch| watch.reached)
    }

    fn outages(&self) -> impl Iterator<Item = (&Kind, &Outage)> {
        self.watches
            .iter()
            .filter_map(|(kind, watch)| Some((kind, watch.broken.as_ref()?)))
    }

    /// Why the picture cannot be trusted for something that cannot be undone.
    pub fn blind_spot(&self) -> Option<&str> {
        self.outages()
            .find(|(kind, _)| VITAL.contains(kind))
            .map(|(_, outage)| outage.message.as_str())
    }

    /// A failure to watch that will not go away by itself.
    pub fn lasting_outage(&self) -> Option<&str> {
        self.outages()
            .find(|(_, outage)| outage.lasting)
            .map(|(_, outage)| outage.message.as_str())
    }

    /// Why the replica is not ready.
    pub fn unreadiness(&self) -> Option<&str> {
        let any_outage = self
            .outages()
            .next()
            .map(|(_, outage)| outage.message.as_str());
        self.lasting_outage()
            .or(any_outage)
            .or((!self.started).then_some("the caches are not synced yet"))
    }

    /// Notes that a kind's watch has failed, or with `None` that it works.
    pub fn set_health(&mut self, context: &Context, kind: Kind, error: Option<&Error>) {
        let outage = error.map(|error| {
            let message = match (error.code(), kind) {
                (Some(404), Kind::OperatorPolicy) => {
                    "the CRD for operatorpolicies is not installed; waiting for it".into()
                }
                (Some(404), _) => format!(
                    "the CRD for {} is not installed; waiting for OLM",
                    kind.plural()
                ),
                _ => format!("cannot watch {}: {error}", kind.plural()),
            };
            Outage {
                message,
                lasting: matches!(error.code(), Some(403 | 404)),
            }
        });
        let lasting_before = self.lasting_outage().map(str::to_owned);
        let before = std::mem::replace(
            &mut self.watches.entry(kind).or_default().broken,
            outage.clone(),
        );
        if before == outage {
            return;
        }
        match (&outage, error.and_then(Error::code)) {
            // Watches expire, and new ones are put off for a moment, as a matter of course.
            (Some(outage), Some(410 | 429)) => {
                tracing::debug!(%kind, "{}", printable(&outage.message))
            }
            (Some(outage), _) => tracing::warn!(%kind, "{}", printable(&outage.message)),
            (None, _) if before.is_some_and(|outage| outage.lasting) => {
                tracing::info!(%kind, "watching")
            }
            (None, _) => {}
        }
        if outage.is_some() {
            context.metrics.error("watch");
        } else {
            let stalled = self
                .memories
                .iter_mut()
                .filter_map(|(namespace, memory)| memory.retry_now().then_some(namespace));
            stalled.for_each(|namespace| context.passes.push(namespace.clone()));
        }
        if self.lasting_outage() != lasting_before.as_deref() {
            self.policies
                .keys()
                .for_each(|policy| context.reports.push(policy.clone()));
        }
    }

    fn advance(&mut self, kind: Kind, revision: u64) {
        self.watches.entry(kind).or_default().reached = revision;
    }

    /// Whatever was known of the kind before this list no longer counts.
    fn start_over(&mut self, kind: Kind, revision: u64) {
        let watch = self.watches.entry(kind).or_default();
        (watch.listed, watch.reached, watch.rechecked) = (true, revision, Rechecked::default());
    }

    /// Asks for a pass over every namespace in which there can be something to do.
    pub fn decide_everywhere(&self, context: &Context) {
        let subscribed = self
            .inventory
            .subscriptions
            .iter()
            .map(|subscription| &subscription.meta.namespace);
        self.homes
            .keys()
            .chain(subscribed)
            .for_each(|namespace| context.passes.push(namespace.clone()));
    }

    /// Asks for a pass wherever one of these policies is aimed.
    fn decide_for<'a>(&self, context: &Context, policies: impl IntoIterator<Item = &'a Name>) {
        for entry in policies
            .into_iter()
            .filter_map(|policy| self.policies.get(policy))
        {
            context.passes.push(entry.home().to_owned());
        }
    }

    /// Forgets what this replica meant to write when it last led, and starts from what is stored.
    pub fn take_over(&mut self, context: &Context) {
        self.memories.clear();
        for (name, entry) in &mut self.policies {
            entry.forget_unwritten();
            context.reports.push(name.clone());
        }
        self.decide_everywhere(context);
    }
}
