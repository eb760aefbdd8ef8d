//! Moves Subscriptions to a newer plan, before OLM prunes the one that they wait on.

use plangate_api::{olm::Subscription, plan::Plan};

use crate::{
    action::Action,
    index::PackageIndex,
    verdict::{Grant, JudgedPlan},
};

/// OLM deletes the oldest plans of a namespace beyond this number, even those that a Subscription
/// waits on.
pub(crate) const PLANS_KEPT: usize = 5;

/// With more waiting Subscriptions than plans kept, each on a plan of its own, OLM deletes one plan
/// and makes another without end. The newest plan holds every wanted CSV, so those on the oldest
/// can wait on that instead. `plans` and `judged` are newest first.
pub(crate) fn repoint(
    index: &PackageIndex,
    plans: &[&Plan],
    judged: &[JudgedPlan],
) -> Option<Action> {
    let pending = || {
        index
            .subscriptions
            .iter()
            .filter(|subscription| subscription.pending_csv().is_some())
    };
    let waiting: Vec<_> = plans
        .iter()
        .filter_map(|plan| pending().find(|s| s.refers_to(plan)))
        .collect();
    if pending().count() <= PLANS_KEPT || waiting.len() < PLANS_KEPT {
        return None;
    }
    let newest = judged
        .first()
        .filter(|plan| !plan.is_outdated() && plan.delay.is_none())?;
    let subscription = waiting
        .last()
        .filter(|s| newest.csv(&s.status.current_csv).is_some())?;
    Some(Action::RepointSubscription {
        subscription: subscription.meta.name.clone(),
        plan: newest.name.clone(),
    })
}

/// A split plan can make OLM prune an older one, and a Subscription that waited on that would lose
/// track of the CSV that the split installs. So they first move to the split's source.
pub(crate) fn repoint_for_split(
    index: &PackageIndex,
    source: &str,
    part: &[(String, Grant)],
) -> Option<Action> {
    if index.plans.len() < PLANS_KEPT {
        return None;
    }
    let source = index.plans.iter().find(|plan| plan.meta.name == source)?;
    let in_part = |s: &&Subscription| part.iter().any(|(csv, _)| s.pending_csv() == Some(csv));
    let on_older = |s: &&Subscription| {
        index
            .plans
            .iter()
            .any(|plan| s.refers_to(plan) && plan.generation < source.generation)
    };
    let subscription = index.subscriptions.iter().filter(in_part).find(on_older)?;
    Some(Action::RepointSubscription {
        subscription: subscription.meta.name.clone(),
        plan: source.meta.name.clone(),
    })
}
