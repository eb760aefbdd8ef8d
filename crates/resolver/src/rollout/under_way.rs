//! The upgrades that take a turn: those that were approved, by anyone, and have not succeeded.

use std::collections::BTreeMap;

use plangate_api::{
    olm::Subscription,
    plan::{Phase, Plan},
};

use crate::{
    index::PackageIndex,
    state::{State, state},
};

/// One plan's worth of upgrades.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnderWay {
    /// One of its CSVs that has failed.
    pub failed: Option<String>,
}

pub(super) fn under_way(index: &PackageIndex) -> Vec<UnderWay> {
    let mut by_plan = BTreeMap::<_, UnderWay>::new();
    for subscription in index.subscriptions {
        let package = index.package(&subscription.spec.package);
        let (csv, has_failed) = match state(index, subscription) {
            State::Failed(failure) if failure.previous.is_some() => (failure.csv, true),
            State::Failed(_) | State::Installing { .. } => continue,
            _ if let Some(csv) = approved_and_absent(index, subscription) => (csv.into(), false),
            State::Upgrading { .. } => {
                let newest = package.csvs.iter().max_by_key(|csv| csv.bundle.version());
                let newest = newest.filter(|_| package.csvs.len() > 1);
                let name = newest.map_or(&subscription.status.current_csv, |csv| &csv.meta.name);
                (name.clone(), false)
            }
            State::Healthy { .. } | State::Down => continue,
        };
        let plans = index.plans.iter();
        let plan = plans
            .filter(|plan| plan.approved && plan.csv(&csv).is_some())
            .max_by_key(|plan| plan.generation);
        let key = plan.map_or(&subscription.meta.uid, |plan| &plan.meta.uid);
        let upgrade = by_plan.entry(key).or_default();
        if has_failed {
            upgrade.failed = Some(csv);
        }
    }
    by_plan.into_values().collect()
}

/// The watch on CSVs can be behind a plan that is complete.
fn approved_and_absent<'a>(
    index: &PackageIndex,
    subscription: &'a Subscription,
) -> Option<&'a str> {
    let (csv, awaited) = (
        subscription.pending_csv()?,
        subscription.status.install_plan_ref.as_ref()?,
    );
    let installs_it = |plan: &Plan| {
        plan.approved
            && plan.phase != Phase::Failed
            && plan.csv(csv).is_some()
            && (plan.is_running()
                || subscription.refers_to(plan)
                || plan.split_from() == Some(&awaited.name))
    };
    (index.csv(csv).is_none() && index.plans.iter().any(installs_it)).then_some(csv)
}
