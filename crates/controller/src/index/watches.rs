//! How far each kind's watch has got, whether it works, and which lists have overtaken it.

use std::collections::{BTreeMap, HashMap};

use plangate_api::Kind;
use plangate_k8s::{Error, Scope};
use tokio::time::Instant;

/// Each has one watch, however many policies there are.
pub(crate) const WATCHED: [Kind; 9] = [
    Kind::OperatorPolicy,
    Kind::Subscription,
    Kind::InstallPlan,
    Kind::ClusterServiceVersion,
    Kind::Namespace,
    Kind::OperatorGroup,
    Kind::CatalogSource,
    Kind::Deployment,
    Kind::CustomResourceDefinition,
];

/// While one of these is not being watched, nothing is approved or deleted.
const VITAL: [Kind; 5] = [
    Kind::OperatorPolicy,
    Kind::Subscription,
    Kind::InstallPlan,
    Kind::ClusterServiceVersion,
    Kind::Namespace,
];

#[derive(Default)]
pub(crate) struct Watches(BTreeMap<Kind, Watch>);

#[derive(Default)]
struct Watch {
    last_list: Option<LastList>,
    /// The highest resource version that it has shown since that list began.
    reached: u64,
    outage: Option<Outage>,
    cluster_recheck: Option<Recheck>,
    namespace_rechecks: HashMap<String, Recheck>,
}

#[derive(Clone, Copy)]
struct LastList {
    began: Instant,
    ended: Instant,
}

/// A list that was made before a write.
#[derive(Clone, Copy)]
pub(super) struct Recheck {
    pub began: Instant,
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Outage {
    pub message: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Severity {
    /// Watches expire, and new ones are put off for a moment, as a matter of course.
    Routine,
    Fault,
    /// Somebody has to install a CRD or grant a right.
    Lasting,
}

impl Outage {
    pub(super) fn new(kind: Kind, error: &Error) -> Self {
        let plural = kind.plural();
        let message = match (error.code(), kind) {
            (Some(404), Kind::OperatorPolicy) => {
                format!("the CRD for {plural} is not installed; waiting for it")
            }
            (Some(404), _) => format!("the CRD for {plural} is not installed; waiting for OLM"),
            _ => format!("cannot watch {plural}: {error}"),
        };
        let severity = match error.code() {
            Some(403 | 404) => Severity::Lasting,
            Some(429) => Severity::Routine,
            _ if error.is_expired_watch() => Severity::Routine,
            _ => Severity::Fault,
        };
        Self { message, severity }
    }
}

impl Watches {
    pub fn is_listed(&self, kind: Kind) -> bool {
        self.last_list(kind).is_some()
    }

    pub fn are_all_listed(&self) -> bool {
        WATCHED.into_iter().all(|kind| self.is_listed(kind))
    }

    /// Whether a list that began at `moment` or later has replaced what was known of the kind.
    pub fn listed_since(&self, kind: Kind, moment: Instant) -> bool {
        self.last_list(kind)
            .is_some_and(|list| list.began >= moment)
    }

    /// Whether a list has arrived while a request was under way. Their resource versions cannot be
    /// compared then, since etcd may have been restored between the two.
    pub(super) fn has_overtaken(&self, kind: Kind, request_began: Instant) -> bool {
        self.last_list(kind)
            .is_some_and(|list| list.ended > request_began)
    }

    fn last_list(&self, kind: Kind) -> Option<LastList> {
        self.0.get(&kind)?.last_list
    }

    pub fn reached(&self, kind: Kind) -> u64 {
        self.0.get(&kind).map_or(0, |watch| watch.reached)
    }

    pub fn outage(&self, kind: Kind) -> Option<&Outage> {
        self.0.get(&kind)?.outage.as_ref()
    }

    pub fn outages(&self) -> impl Iterator<Item = &Outage> {
        self.0.values().filter_map(|watch| watch.outage.as_ref())
    }

    /// Why the index cannot be trusted for something that cannot be undone.
    pub fn vital_outage(&self) -> Option<&Outage> {
        VITAL.into_iter().find_map(|kind| self.outage(kind))
    }

    pub fn lasting_outage(&self) -> Option<&Outage> {
        self.outages().find(|it| it.severity == Severity::Lasting)
    }

    /// Whether the index has everything in this scope that the API server accepted before `as_of`.
    pub fn is_rechecked(&self, kind: Kind, scope: &Scope, as_of: Instant) -> bool {
        let namespace = match scope {
            Scope::Cluster => None,
            Scope::Namespace(name) => Some(name.as_str()),
        };
        self.rechecks(kind, namespace).any(|it| it.began >= as_of)
    }

    /// The resource version up to which a recheck has told all about the kind in this namespace.
    pub(super) fn rechecked_to(&self, kind: Kind, namespace: &str) -> u64 {
        let revisions = self.rechecks(kind, Some(namespace)).map(|it| it.revision);
        revisions.max().unwrap_or(0)
    }

    fn rechecks(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Recheck> {
        let watch = self.0.get(&kind);
        let everywhere = watch.and_then(|watch| watch.cluster_recheck.as_ref());
        let here = watch.and_then(|watch| watch.namespace_rechecks.get(namespace?));
        everywhere.into_iter().chain(here)
    }

    /// Whatever was known of the kind before this list no longer counts.
    pub(super) fn start_over(&mut self, kind: Kind, began: Instant, ended: Instant) {
        let watch = self.0.entry(kind).or_default();
        *watch = Watch {
            last_list: Some(LastList { began, ended }),
            outage: watch.outage.take(),
            ..Watch::default()
        };
    }

    pub(super) fn advance(&mut self, kind: Kind, revision: u64) {
        let watch = self.0.entry(kind).or_default();
        watch.reached = watch.reached.max(revision);
    }

    pub(super) fn set_outage(&mut self, kind: Kind, outage: Option<Outage>) {
        self.0.entry(kind).or_default().outage = outage;
    }

    pub(super) fn add_recheck(&mut self, kind: Kind, scope: &Scope, new: Recheck) {
        let watch = self.0.entry(kind).or_default();
        match scope {
            Scope::Cluster => {
                watch.cluster_recheck = Some(new);
                let adds_to_it =
                    |old: &Recheck| old.began > new.began || old.revision > new.revision;
                watch.namespace_rechecks.retain(|_, old| adds_to_it(old));
            }
            Scope::Namespace(name) => {
                watch.namespace_rechecks.insert(name.clone(), new);
            }
        }
    }

    pub(super) fn forget_rechecks_of(&mut self, namespace: &str) {
        for watch in self.0.values_mut() {
            watch.namespace_rechecks.remove(namespace);
        }
    }
}
