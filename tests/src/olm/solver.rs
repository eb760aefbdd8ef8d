//! Chooses one bundle for each package of a namespace, by backtracking over OLM's order of
//! preference.

use std::sync::Arc;

use serde_json::Value;

use super::bundle::{Bundle, in_range};
use super::catalog::{Catalog, Health, channel_of, source_of};
use crate::json::Object;

/// Why there is no solution, as the reason and message of `ResolutionFailed`.
pub(super) struct Unresolved {
    pub reason: &'static str,
    pub message: String,
}

fn unsatisfiable(message: &str) -> Unresolved {
    Unresolved {
        reason: "ConstraintsNotSatisfiable",
        message: format!("constraints not satisfiable: {message}"),
    }
}

/// What is wanted and absent.
#[derive(Default)]
pub(super) struct Solution {
    pub subscribed: Vec<Bundle>,
    pub dependencies: Vec<Bundle>,
}

pub(super) struct Problem<'a> {
    pub namespace: &'a str,
    pub subscriptions: &'a [Arc<Value>],
    /// The CSVs that exist. They have no source.
    pub existing: &'a [Bundle],
    pub catalogs: &'a [Arc<Catalog>],
}

/// A package or an API that a bundle requires.
enum Need<'a> {
    Package(&'a Value),
    Api(&'a Value),
}

impl Need<'_> {
    fn of(bundle: &Bundle) -> impl Iterator<Item = Need<'_>> {
        bundle
            .values("olm.package.required")
            .map(Need::Package)
            .chain(bundle.values("olm.gvk.required").map(Need::Api))
    }

    fn concerns(&self, bundle: &Bundle) -> bool {
        match self {
            Self::Package(need) => need["packageName"] == bundle.package,
            Self::Api(need) => bundle.values("olm.gvk").any(|api| api == *need),
        }
    }

    fn met_by(&self, bundle: &Bundle) -> bool {
        self.concerns(bundle)
            && !matches!(self, Self::Package(need) if !in_range(need.text("/versionRange"), &bundle.version))
    }

    fn describe(&self, by: &Bundle) -> String {
        let what = match self {
            Self::Package(need) => {
                let (package, range) = (need.text("/packageName"), need.text("/versionRange"));
                format!("with package: {package} and with version in range: {range}")
            }
            Self::Api(api) => {
                let [group, version, kind] =
                    ["/group", "/version", "/kind"].map(|field| api.text(field));
                format!("providing an API with group: {group}, version: {version}, kind: {kind}")
            }
        };
        format!("bundle {} requires an operator {what}", by.name)
    }
}

impl<'a> Problem<'a> {
    pub fn solve(&self) -> Result<Solution, Unresolved> {
        if let Some(down) = self
            .catalogs
            .iter()
            .find(|catalog| catalog.health == Health::Unreachable)
        {
            let cause =
                "failed to list bundles: rpc error: code = Unavailable desc = connection error";
            let message = format!(
                "error using catalogsource {}/{}: {cause}",
                down.namespace, down.name
            );
            return Err(Unresolved {
                reason: "ErrorPreventedResolution",
                message,
            });
        }
        let candidates = self
            .subscriptions
            .iter()
            .map(|subscription| self.candidates(subscription));
        let candidates = candidates.collect::<Result<Vec<_>, _>>()?;
        let referenced = |csv: &Bundle| {
            self.subscriptions
                .iter()
                .any(|s| s.text("/status/installedCSV") == csv.name)
        };
        let mut chosen: Vec<_> = self
            .existing
            .iter()
            .filter(|csv| !referenced(csv))
            .collect();
        for orphan in &chosen {
            self.check_orphan(orphan, &candidates)?;
        }
        if !self.choose(&candidates, &mut chosen, &mut None) {
            return Err(self.blame(candidates, &chosen));
        }
        let mut solution = Solution::default();
        for bundle in chosen
            .into_iter()
            .filter(|bundle| !bundle.source.is_empty())
        {
            let subscription = self
                .subscriptions
                .iter()
                .find(|s| s.text("/spec/name") == bundle.package);
            // An upgrade replaces what is installed, even across a jump.
            let installed = self
                .existing
                .iter()
                .find(|csv| csv.package == bundle.package);
            let bundle = bundle
                .clone()
                .replaces(installed.map_or(bundle.predecessor(), |csv| &csv.name));
            if subscription.is_some() {
                &mut solution.subscribed
            } else {
                &mut solution.dependencies
            }
            .push(bundle);
        }
        Ok(solution)
    }

    /// Like OLM, names only the Subscriptions without which there would be no conflict.
    fn blame(&self, mut candidates: Vec<Vec<&'a Bundle>>, fixed: &[&'a Bundle]) -> Unresolved {
        let (mut subscriptions, mut obstacle) = (self.subscriptions.to_vec(), None);
        for at in (0..candidates.len()).rev() {
            let mut others = candidates.clone();
            others.remove(at);
            if !self.choose(&others, &mut fixed.to_vec(), &mut None) {
                candidates = others;
                subscriptions.remove(at);
            }
        }
        self.choose(&candidates, &mut fixed.to_vec(), &mut obstacle);
        let demands = subscriptions
            .iter()
            .zip(&candidates)
            .map(|(s, options)| self.demand(s, options));
        unsatisfiable(
            &obstacle
                .into_iter()
                .chain(demands)
                .collect::<Vec<_>>()
                .join(", "),
        )
    }

    /// What would satisfy a Subscription, best first.
    fn candidates(&self, subscription: &Value) -> Result<Vec<&'a Bundle>, Unresolved> {
        let [name, package, starting] =
            ["/metadata/name", "/spec/name", "/spec/startingCSV"].map(|f| subscription.text(f));
        let none = |place: String| {
            unsatisfiable(&format!(
                "no operators found {place} referenced by subscription {name}, subscription {name} exists"
            ))
        };
        let installed = self
            .existing
            .iter()
            .find(|csv| csv.name == subscription.text("/status/installedCSV"));
        let Some(catalog) = source_of(self.catalogs, subscription) else {
            let (source, namespace) = (
                subscription.text("/spec/source"),
                subscription.text("/spec/sourceNamespace"),
            );
            return Err(none(format!(
                "from catalog {source} in namespace {namespace}"
            )));
        };
        if catalog.default_channel(package).is_none() {
            return Err(none(format!("in package {package} in the catalog")));
        }
        let channel = channel_of(catalog, subscription);
        let entries: Vec<_> = catalog.channel(package, channel).collect();
        let place = format!("in channel {channel} of package {package} in the catalog");
        match installed {
            _ if entries.is_empty() => Err(none(place)),
            Some(csv) => Ok(entries
                .into_iter()
                .filter(|entry| entry.follows(csv))
                .chain([csv])
                .collect()),
            None if starting.is_empty() => Ok(entries),
            None => match entries.into_iter().find(|entry| entry.name == starting) {
                Some(entry) => Ok(vec![entry]),
                None => Err(none(format!("with name {starting} {place}"))),
            },
        }
    }

    /// A CSV that no Subscription has installed cannot be replaced, and a package can be there only
    /// once.
    fn check_orphan(&self, orphan: &Bundle, candidates: &[Vec<&Bundle>]) -> Result<(), Unresolved> {
        let mut rivals = self.subscriptions.iter().zip(candidates);
        let Some((subscription, options)) =
            rivals.find(|(s, _)| s.text("/spec/name") == orphan.package)
        else {
            return Ok(());
        };
        Err(unsatisfiable(&format!(
            "{} and {} originate from package {}, clusterserviceversion {} exists and is not referenced by a subscription, {}",
            self.identify(orphan),
            self.identify(options[0]),
            orphan.package,
            orphan.name,
            self.demand(subscription, options),
        )))
    }

    /// Extends `chosen` to a solution, or leaves it as it was and names the first requirement that
    /// stood in the way.
    fn choose(
        &self,
        open: &[Vec<&'a Bundle>],
        chosen: &mut Vec<&'a Bundle>,
        obstacle: &mut Option<String>,
    ) -> bool {
        let needs = chosen
            .iter()
            .flat_map(|by| Need::of(by).map(move |need| (*by, need)));
        let unmet: Vec<_> = needs
            .filter(|(_, need)| !chosen.iter().any(|bundle| need.met_by(bundle)))
            .collect();
        let hopeless = unmet
            .iter()
            .find(|(_, need)| chosen.iter().any(|bundle| need.concerns(bundle)));
        let options = match (hopeless, open.first(), unmet.first()) {
            (Some(_), ..) => Vec::new(),
            (None, Some(options), _) => options.clone(),
            (None, None, Some((by, need))) => self.providers(by, need),
            (None, None, None) => return true,
        };
        if options.is_empty()
            && let Some((by, need)) = hopeless.or(unmet.first())
        {
            obstacle.get_or_insert_with(|| need.describe(by));
        }
        for option in options {
            let before = chosen.len();
            let same_api = |other: &Bundle| {
                other
                    .values("olm.gvk")
                    .any(|api| Need::Api(api).concerns(option))
            };
            match chosen
                .iter()
                .find(|other| other.package == option.package || same_api(other))
            {
                Some(other) if other.package != option.package => {
                    let api = option.values("olm.gvk").next().unwrap_or(&Value::Null);
                    let [group, version, kind] =
                        ["/group", "/version", "/kind"].map(|field| api.text(field));
                    let (one, another) = (self.identify(other), self.identify(option));
                    obstacle.get_or_insert(format!(
                        "{one} and {another} provide {kind} ({group}/{version})"
                    ));
                    continue;
                }
                Some(other) if other.name != option.name => continue,
                Some(_) => {}
                None => chosen.push(option),
            }
            if self.choose(open.get(1..).unwrap_or_default(), chosen, obstacle) {
                return true;
            }
            chosen.truncate(before);
        }
        false
    }

    /// The requirer's catalog first, then by package, default channels first, from the head down.
    fn providers(&self, by: &Bundle, need: &Need) -> Vec<&'a Bundle> {
        let mut found = Vec::new();
        for catalog in self.catalogs {
            let foreign = catalog.name != by.source || catalog.namespace != by.source_namespace;
            let rank = |b: &'a Bundle| {
                (
                    foreign,
                    &b.package,
                    catalog.default_channel(&b.package) != Some(&b.channel),
                )
            };
            found.extend(
                catalog
                    .bundles
                    .iter()
                    .rev()
                    .filter(|b| need.met_by(b))
                    .map(|bundle| (rank(bundle), bundle)),
            );
        }
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().map(|(_, bundle)| bundle).collect()
    }

    fn identify(&self, bundle: &Bundle) -> String {
        match bundle.source.as_str() {
            "" => format!("@existing/{}//{}", self.namespace, bundle.name),
            source => format!(
                "{source}/{}/{}/{}",
                bundle.source_namespace, bundle.channel, bundle.name
            ),
        }
    }

    fn demand(&self, subscription: &Value, options: &[&Bundle]) -> String {
        let names: Vec<_> = options.iter().map(|bundle| self.identify(bundle)).collect();
        let (name, quantity) = (
            subscription.name(),
            if names.len() > 1 {
                "at least one of "
            } else {
                ""
            },
        );
        format!(
            "subscription {name} exists, subscription {name} requires {quantity}{}",
            names.join(" or ")
        )
    }
}
