//! `spec.after`: whether the operators that go first are done.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use plangate_api::{ObjectKey, olm::Subscription, spec::SharedPlans};
use plangate_resolver::{Rules, State, Unready, Wait, Waits, state_of, upgrades};

use crate::{
    input::{Directory, EvaluationInput},
    resolved::Validity,
    with_objects::PolicyWithObjects,
};

/// OLM can plan from a catalog's new content before the package server tells of it.
const PACKAGE_SERVER_GETS: SignedDuration = SignedDuration::from_secs(10);

/// For those of the namespace's policies that have to wait.
pub(crate) fn waits(input: &EvaluationInput, policies: &[PolicyWithObjects]) -> Waits {
    let mut waits = Waits::new();
    if !input.plans().iter().any(|plan| plan.awaits_approval()) {
        return waits;
    }
    for policy in policies {
        let name = &policy.resolved.name;
        let wait = match cycle(input.directory, name) {
            Some(path) => Some(Wait {
                other: path[1].clone(),
                why: Unready::Cycle(path),
            }),
            None => policy.resolved.after().iter().find_map(|other| {
                let (other, why) = (other.clone(), unready(input, other)?);
                Some(Wait { other, why })
            }),
        };
        waits.extend(wait.map(|wait| (name.clone(), wait)));
    }
    waits
}

/// The shortest way from the policy back to itself, with itself at both ends.
pub fn cycle(directory: &dyn Directory, start: &ObjectKey) -> Option<Vec<ObjectKey>> {
    let (mut reached_from, mut pending) = (HashMap::new(), VecDeque::from([start]));
    while let Some(name) = pending.pop_front() {
        let Some(policy) = directory.find(name) else {
            continue;
        };
        for other in policy.resolved.after() {
            if other == start {
                let back = std::iter::successors(Some(name), |it| reached_from.get(it).copied());
                let mut path: Vec<_> = [start].into_iter().chain(back).cloned().collect();
                path.reverse();
                return Some(path);
            }
            if !reached_from.contains_key(other) {
                reached_from.insert(other, name);
                pending.push_back(other);
            }
        }
    }
    None
}

fn unready(input: &EvaluationInput, name: &ObjectKey) -> Option<Unready> {
    let Some(member) = input.directory.find(name) else {
        return Some(Unready::NoSuchPolicy);
    };
    let namespace = member.resolved.namespace.named();
    if namespace.is_none() || !matches!(member.resolved.validity, Validity::Valid(_)) {
        return Some(Unready::NotUnderstood);
    }
    let there = EvaluationInput {
        namespace,
        ..*input
    };
    let policy = PolicyWithObjects::new(&there, &member, &BTreeMap::new());
    if !member.resolved.must_have || policy.provider.is_some() {
        return Some(Unready::NoOperator);
    }
    let (Some(rules), Some(subscription)) = (policy.rules(), policy.subscription()) else {
        return Some(Unready::NotInstalled { deadline: None });
    };
    let since = match state_of(input.inventory, subscription, input.now) {
        State::Healthy { since } => since,
        State::Installing { deadline } => return Some(Unready::NotInstalled { deadline }),
        State::Upgrading { deadline } => return Some(Unready::Upgrading { deadline }),
        State::Down | State::Failed(_) => return Some(Unready::Unhealthy),
    };
    if let Some(csv) = upgrade_to_take(&there, &policy, rules) {
        return Some(Unready::UpgradeToTake {
            csv: ObjectKey::new(&subscription.meta.namespace, csv),
            splits: rules.shared_plans == SharedPlans::Split,
        });
    }
    if let Some(soak) = rules.soak {
        match since.and_then(|since| since.checked_add(soak).ok()) {
            Some(until) if until <= input.now => {}
            Some(until) => return Some(Unready::Soaking { until }),
            None => return Some(Unready::Unhealthy),
        }
    }
    catalog_unread(&there, &policy, subscription).filter(|_| rules.upgrades)
}

/// What OLM has offered, or else what the channel lists and OLM has yet to offer.
fn upgrade_to_take(
    input: &EvaluationInput,
    policy: &PolicyWithObjects,
    rules: &Rules,
) -> Option<String> {
    if !rules.upgrades {
        return None;
    }
    if let Some(pending) = policy.subscription()?.pending_csv() {
        let mut planned = input.plans().iter().filter_map(|plan| plan.csv(pending));
        let version = planned.find_map(|csv| csv.bundle.version());
        if rules.allow(pending, version) {
            return Some(pending.to_owned());
        }
    }
    let (channel, installed) = (policy.listing(input)?.channel?, policy.installed()?);
    let installed = (installed.meta.name.as_str(), installed.bundle.version()?);
    upgrades(rules, channel, installed).pop()
}

/// An upgrade that was published for both operators must not reach the later one first.
fn catalog_unread(
    input: &EvaluationInput,
    policy: &PolicyWithObjects,
    subscription: &Subscription,
) -> Option<Unready> {
    let catalog = subscription.catalog();
    let catalog = input
        .inventory
        .catalogs
        .get(&catalog.namespace, &catalog.name);
    let changed = catalog.and_then(|catalog| catalog.last_connect());
    let changed = changed.max(subscription.retargeted_at().and_then(Result::ok));
    let until = changed.map(|at| {
        at.checked_add(PACKAGE_SERVER_GETS)
            .unwrap_or(Timestamp::MAX)
    });
    if until.is_some_and(|until| until > input.now) {
        return Some(Unready::CatalogUnread { until });
    }
    let is_read = policy.listing(input).is_some_and(|listing| {
        let connected = catalog.and_then(|catalog| catalog.last_connect());
        Some(listing.asked) >= connected
    });
    (!is_read).then_some(Unready::CatalogUnread { until: None })
}
