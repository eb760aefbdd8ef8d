//! Why OLM makes or runs no plan for an operator, whatever the policies allow.

use std::collections::BTreeMap;

use plangate_api::{
    keys,
    olm::{Condition, Csv, CsvStatus, Subscription},
    plan::{Phase, Plan},
    text::{cut, list},
};

use crate::{
    conflict::{Clauses, Unmet},
    index::PackageIndex,
    state::{State, failed_plan, is_forbidden, running_plan, state},
};

/// OLM's words are quoted up to this many bytes.
const QUOTED: usize = 1024;
const NEIGHBORS_NAMED: usize = 8;

/// One Subscription's operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    pub state: State,
    /// Why OLM would not install its next CSV, if it had one.
    pub blockers: Vec<Blocker>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    /// The namespace is being deleted.
    Closing,
    NoGroup,
    /// The oldest comes first.
    TooManyGroups(Vec<String>),
    /// A neighbor's upgrade to this CSV has failed, or waits without end.
    Neighbor {
        package: String,
        csv: String,
    },
    /// Its plan keeps being refused something.
    Forbidden {
        plan: String,
        words: String,
    },
    /// The running operator `old` says `Upgradeable=False`.
    NotUpgradeable {
        csv: String,
        old: String,
        words: String,
    },
    /// Its CSV was deleted after its plan had completed, and OLM does not plan it again.
    Vanished {
        csv: String,
        subscription: String,
    },
    UnpackFailed {
        words: String,
    },
    /// The guard has refused a plan that OLM made approved.
    Guarded,
    CatalogDown {
        catalog: String,
    },
    /// OLM cannot resolve the namespace because of the Subscriptions `named`. With the reason of
    /// its condition.
    Unresolved {
        conflict: Conflict,
        named: Vec<String>,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conflict {
    /// The catalogs have nothing for this field of a Subscription's spec.
    Missing {
        field: &'static str,
        subscription: String,
    },
    /// A CSV that the Subscription of its package has lost, or that has none.
    CutOff {
        csv: String,
        package: String,
    },
    /// A CSV beside the one that its package's Subscription tracks.
    Stray {
        csv: String,
    },
    Unmet(Vec<Unmet>),
    /// The Subscription `newcomer`, which has installed nothing, would bring a second provider of
    /// the API.
    SharedApi {
        api: String,
        newcomer: String,
    },
    /// With OLM's words.
    Other(String),
}

impl Blocker {
    /// Whether it is some other operator's trouble, rather than a fault in how the namespace is set
    /// up.
    pub fn is_a_neighbors(&self, subscription: &Subscription) -> bool {
        match self {
            Self::Neighbor { .. } | Self::UnpackFailed { .. } => true,
            Self::Unresolved {
                conflict: Conflict::Unmet(_),
                ..
            } => subscription.installed_csv().is_some(),
            _ => false,
        }
    }
}

/// What stops every operator of the namespace, also one that has no Subscription yet.
pub(crate) fn of_the_namespace(index: &PackageIndex) -> Option<Blocker> {
    let (inventory, namespace) = (index.input.inventory, index.input.namespace);
    if inventory
        .namespace(namespace)
        .is_some_and(|namespace| namespace.meta.is_deleting())
    {
        return Some(Blocker::Closing);
    }
    let mut groups: Vec<_> = inventory
        .groups
        .in_namespace(namespace)
        .iter()
        .map(|group| &group.meta)
        .collect();
    groups.sort_by_key(|group| group.creation_timestamp);
    match groups.len() {
        0 => Some(Blocker::NoGroup),
        1 => None,
        _ => Some(Blocker::TooManyGroups(
            groups.iter().map(|group| group.name.clone()).collect(),
        )),
    }
}

/// By Subscription. `everywhere` is the blocker of the whole namespace.
pub(crate) fn operators(
    index: &PackageIndex,
    everywhere: Option<&Blocker>,
) -> BTreeMap<String, Operator> {
    let states: Vec<_> = index
        .subscriptions
        .iter()
        .map(|subscription| state(index, subscription))
        .collect();
    let mut stuck = Vec::new();
    for (subscription, state) in index.subscriptions.iter().zip(&states) {
        let failed = state
            .failure()
            .filter(|failure| failure.stops_the_namespace)
            .map(|failure| &failure.csv);
        let waiting = not_upgradeable(index, subscription).map(|csv| &csv.meta.name);
        if let Some(csv) = failed.or(waiting) {
            stuck.push((&subscription.spec.package, csv.clone()));
        }
    }
    let mut operators = BTreeMap::new();
    // OLM copies one long message to every Subscription, so it is parsed again only if it differs.
    let mut read: Option<(&Condition, Option<Blocker>)> = None;
    for (subscription, state) in index.subscriptions.iter().zip(states) {
        let mut blockers: Vec<_> = everywhere.into_iter().cloned().collect();
        // In a namespace that is being deleted, whatever else OLM lacks follows from that.
        if everywhere != Some(&Blocker::Closing) {
            blockers.extend(own(index, subscription, &state));
            for (package, csv) in stuck
                .iter()
                .filter(|(package, _)| **package != subscription.spec.package)
                .take(NEIGHBORS_NAMED)
            {
                let neighbor = Blocker::Neighbor {
                    package: (*package).clone(),
                    csv: csv.clone(),
                };
                if !blockers.contains(&neighbor) {
                    blockers.push(neighbor);
                }
            }
            if let Some(failure) = subscription.shows("ResolutionFailed") {
                if read.as_ref().is_some_and(|(known, _)| *known != failure) {
                    read = None;
                }
                let (_, blocker) =
                    read.get_or_insert_with(|| (failure, unresolved(index, failure, &stuck)));
                blockers.extend(blocker.clone());
            } else {
                blockers.extend(refused_by_the_guard(index, subscription));
                blockers.extend(failed_unpack(subscription));
            }
        }
        operators.insert(subscription.meta.name.clone(), Operator { state, blockers });
    }
    operators
}

fn not_upgradeable<'a>(index: &PackageIndex<'a>, subscription: &Subscription) -> Option<&'a Csv> {
    let mut csvs = index
        .package(&subscription.spec.package)
        .csvs
        .iter()
        .copied();
    csvs.find(|csv| csv.status.reason == CsvStatus::NOT_UPGRADEABLE)
}

/// What has become of its own plan or CSV.
fn own(index: &PackageIndex, subscription: &Subscription, state: &State) -> Option<Blocker> {
    let current = &subscription.status.current_csv;
    let unfinished = |plan: &&Plan| plan.csv(current).is_some_and(|own| !own.finished);
    if let Some(plan) = index
        .plans
        .iter()
        .filter(unfinished)
        .find(|plan| is_forbidden(plan))
    {
        return Some(Blocker::Forbidden {
            plan: plan.meta.name.clone(),
            words: cut(plan.problem.clone(), QUOTED),
        });
    }
    if let Some(csv) = not_upgradeable(index, subscription) {
        let words = cut(csv.status.message.clone(), QUOTED);
        return Some(Blocker::NotUpgradeable {
            csv: csv.meta.name.clone(),
            old: csv.replaces.clone(),
            words,
        });
    }
    let has_another_chance = index
        .plans
        .iter()
        .any(|plan| plan.awaits_approval() && subscription.refers_to(plan));
    if !has_another_chance
        && index.csv(current).is_none()
        && let Some(plan) = failed_plan(index, subscription, current).filter(unfinished)
        && let Some(culprit) = plan.stopped_at.as_ref().and_then(|name| plan.csv(name))
        && culprit.name != *current
    {
        let package = culprit.bundle.package().unwrap_or(&culprit.name).to_owned();
        return Some(Blocker::Neighbor {
            package,
            csv: culprit.name.clone(),
        });
    }
    let has_completed = index
        .plans
        .iter()
        .any(|plan| plan.phase == Phase::Complete && subscription.refers_to(plan));
    let is_gone =
        *state == State::Down && index.package(&subscription.spec.package).csvs.is_empty();
    (is_gone && has_completed && subscription.installed_csv() == Some(current)).then(|| {
        Blocker::Vanished {
            csv: current.clone(),
            subscription: subscription.meta.name.clone(),
        }
    })
}

/// The condition stays after a `Manual` Subscription or the label's removal has ended the cause.
fn refused_by_the_guard(index: &PackageIndex, subscription: &Subscription) -> Option<Blocker> {
    let namespace = index.input.inventory.namespace(index.input.namespace)?;
    let is_refused = subscription
        .shows("BundleUnpackFailed")?
        .message
        .contains(keys::GUARDED)
        && namespace.is_guarded()
        && !index.subscriptions.iter().any(Subscription::is_manual);
    is_refused.then_some(Blocker::Guarded)
}

fn failed_unpack(subscription: &Subscription) -> Option<Blocker> {
    // OLM raises the same condition when it loses a race over a new plan, tries again, and leaves
    // it standing.
    let failure = subscription
        .shows("BundleUnpackFailed")
        .filter(|it| it.reason != "EnsureInstallPlanFailed")?;
    Some(Blocker::UnpackFailed {
        words: cut(
            failure
                .message
                .split(". ")
                .next()
                .unwrap_or_default()
                .to_owned(),
            QUOTED,
        ),
    })
}

/// `stuck` are the packages whose two CSVs are known to be the cause.
fn unresolved(
    index: &PackageIndex,
    failure: &Condition,
    stuck: &[(&String, String)],
) -> Option<Blocker> {
    let reason = failure.reason.clone();
    if !reason.eq_ignore_ascii_case("ConstraintsNotSatisfiable") {
        let catalog = failure
            .message
            .split_once("catalogsource ")
            .and_then(|(_, rest)| rest.split(':').next());
        let quoted = Conflict::Other(cut(failure.message.clone(), QUOTED));
        let other = Blocker::Unresolved {
            conflict: quoted,
            named: Vec::new(),
            reason,
        };
        return Some(catalog.map_or(other, |catalog| Blocker::CatalogDown {
            catalog: catalog.to_owned(),
        }));
    }
    // A healthy upgrade raises the failure for its old CSV, and OLM may leave it there long after.
    let is_loose = |csv: &&Csv| {
        let name = &csv.meta.name;
        !(csv.meta.is_deleting()
            || stuck.iter().any(|(package, _)| csv.belongs_to(package))
            || index.csvs.iter().any(|other| other.replaces == *name)
            || index.subscriptions.iter().any(|s| {
                csv.belongs_to(&s.spec.package)
                    && running_plan(index, &s.status.current_csv).is_some()
            })
            || index
                .subscriptions
                .iter()
                .any(|s| s.status.installed_csv == *name || s.status.current_csv == *name))
    };
    let loose = failure
        .unreferenced()
        .filter_map(|name| index.csv(name))
        .filter(is_loose)
        .min_by_key(|c| &c.meta.name);
    if loose.is_none() && failure.unreferenced().next().is_some() {
        return None;
    }
    let clauses = Clauses::of(&failure.message);
    let named: Vec<_> = index
        .subscriptions
        .iter()
        .filter(|subscription| clauses.name(subscription))
        .collect();
    let newcomer = named
        .iter()
        .filter(|s| s.installed_csv().is_none())
        .max_by_key(|s| s.meta.creation_timestamp);
    let conflict = if let Some((field, subscription)) = clauses.missing {
        // If no such Subscription is left, the condition is stale and nothing blocks.
        let mut about = named
            .iter()
            .filter(|s| subscription.is_empty() || s.meta.name == subscription);
        Conflict::Missing {
            field,
            subscription: about.next()?.meta.name.clone(),
        }
    } else if !clauses.unmet.is_empty() {
        Conflict::Unmet(clauses.unmet)
    } else if let Some(csv) = loose {
        unreferenced(index, csv)
    } else if let Some((api, newcomer)) = clauses.shared_api.zip(newcomer) {
        Conflict::SharedApi {
            api: api.to_owned(),
            newcomer: newcomer.meta.name.clone(),
        }
    } else {
        Conflict::Other(cut(list(&clauses.all), QUOTED))
    };
    Some(Blocker::Unresolved {
        conflict,
        named: named.iter().map(|s| s.meta.name.clone()).collect(),
        reason,
    })
}

/// A Subscription is cut off when neither CSV that it names is there: it is new, or lost its plan,
/// or OLM moved on to a later CSV while an approved plan was creating this one.
fn unreferenced(index: &PackageIndex, csv: &Csv) -> Conflict {
    let subscription = index
        .subscriptions
        .iter()
        .find(|subscription| csv.belongs_to(&subscription.spec.package));
    let is_cut_off = subscription.is_none_or(|it| {
        index.csv(&it.status.installed_csv).is_none() && index.csv(&it.status.current_csv).is_none()
    });
    let name = csv.meta.name.clone();
    let package = subscription.map(|s| s.spec.package.as_str());
    match package.or(csv.bundle.package()) {
        Some(package) if is_cut_off => Conflict::CutOff {
            csv: name,
            package: package.to_owned(),
        },
        _ => Conflict::Stray { csv: name },
    }
}
