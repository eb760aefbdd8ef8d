//! The annotations that keep on a Subscription what a restart or a deleted plan would lose.

use plangate_api::{marks, olm::Subscription};
use serde_json::json;

use crate::{
    action::Mark,
    claim::Stance,
    hold::{Hold, Staleness},
    regroup::PLANS_KEPT,
    scene::{Scene, recorded_offers},
    verdict::JudgedPlan,
    vetoes::{Record, Records},
};

const OFFERS_KEPT: usize = 8;

/// Keeps the record of vetoes on one Subscription that plangate writes to anyway. A namespace
/// without such a Subscription has no policy that grants, and so needs no record.
pub(crate) fn record_vetoes(scene: &Scene) -> Vec<Mark> {
    let wanted = vetoes_to_record(scene);
    let is_ours = |s: &&Subscription| {
        s.is_manual_for_a_veto() || scene.governors.contains_key(&*s.spec.package)
    };
    let subscriptions = || scene.subscriptions.iter().filter(|s| !s.meta.is_deleting());
    let mut keepers: Vec<_> = subscriptions()
        .filter(|s| s.meta.annotations.has(marks::VETOES))
        .collect();
    if keepers.is_empty() {
        keepers.extend(subscriptions().find(is_ours));
    }
    // The first keeps the record, and any others lose theirs.
    let mut value = (!wanted.is_empty()).then(|| json!(wanted).to_string());
    let mut changes = Vec::new();
    for subscription in keepers {
        let value = value.take();
        if subscription.meta.annotations.get(marks::VETOES) != value.as_deref() {
            changes.push(Mark::new(subscription, marks::VETOES, value));
        }
    }
    changes
}

fn vetoes_to_record(scene: &Scene) -> Records {
    let mut wanted = Records::new();
    for claim in &scene.claims {
        if let Some(package) = &claim.package
            && claim.is_exact()
            && matches!(claim.stance, Stance::Forbids(_) | Stance::Invalid(_))
            && scene.package(package).subscriptions.is_empty()
        {
            let (policy, until) = (claim.policy.dotted(), None);
            wanted.insert(package.clone(), Record { policy, until });
        }
    }
    for (package, removed) in &scene.removed {
        if removed.restricted && !removed.overlapped {
            let (policy, until) = (removed.policy.dotted(), Some(removed.until));
            wanted.insert(package.clone(), Record { policy, until });
        }
    }
    wanted
}

/// When the plan that a generated Subscription refers to is deleted, OLM looks up the plan in
/// `olm.generated-by`, and the namespace can stop resolving for good. While that plan installs it,
/// though, OLM needs the annotation.
pub(crate) fn release_generated(scene: &Scene) -> Vec<Mark> {
    let released = scene.subscriptions.iter().filter_map(|subscription| {
        let plan = subscription.meta.annotations.get(marks::OLM_GENERATED_BY)?;
        // A new one can be seen before its plan, but it has no conditions yet.
        let has_lost_its_plan = subscription.status.install_plan_ref.is_none()
            && !subscription.status.conditions.is_empty()
            && scene
                .given
                .inventory
                .plans
                .get(scene.given.namespace, plan)
                .is_none();
        if subscription.installed_csv().is_none() && !has_lost_its_plan {
            return None;
        }
        Some([
            Mark::new(subscription, marks::GENERATED_BY, Some(plan.to_owned())),
            Mark::new(subscription, marks::OLM_GENERATED_BY, None),
        ])
    });
    released.flatten().collect()
}

/// A time that cannot be read counts as now, and would go on doing so.
pub(crate) fn mend_retarget_times(scene: &Scene) -> Vec<Mark> {
    let damaged = scene
        .subscriptions
        .iter()
        .filter(|s| s.retargeted_at().is_some_and(|time| time.is_err()));
    damaged
        .map(|s| {
            Mark::new(
                s,
                marks::RETARGETED_AT,
                Some(format!("{:.0}", scene.given.now)),
            )
        })
        .collect()
}

/// Plans come and go, so the time from which an age counts is kept on the Subscription: always
/// where a `minimumAge` needs it, and for the age of a hold once its plan is about to be deleted or
/// pruned.
pub(crate) fn record_offers(scene: &Scene, plans: &[JudgedPlan]) -> Vec<Mark> {
    let ages_count = scene
        .governors
        .values()
        .any(|governor| governor.rules.minimum_age.is_some());
    let may_lose_its_plan = |s: &Subscription| {
        let mut plans = plans.iter().filter(|plan| {
            plan.csv(&s.status.current_csv)
                .is_some_and(|c| c.hold().is_some())
        });
        plans.any(|plan| {
            scene.plans.len() > PLANS_KEPT || plan.holds().any(|(_, hold)| leads_to_a_replan(hold))
        })
    };
    let aging = |s: &&Subscription| match scene.governors.get(s.spec.package.as_str()) {
        Some(governor) => governor.rules.minimum_age.is_some() || may_lose_its_plan(s),
        None => ages_count && scene.may_be_dependency(&s.spec.package),
    };
    let record = |subscription: &Subscription| {
        let pending = subscription.pending_csv()?;
        let csv = plans
            .iter()
            .find_map(|plan| plan.csv(pending))
            .filter(|csv| csv.upgrade_from.is_some())?;
        let mut offers = recorded_offers(subscription);
        if offers.contains_key(pending) {
            return None;
        }
        while offers.len() >= OFFERS_KEPT {
            let oldest = offers.iter().min_by_key(|(_, since)| **since)?.0.clone();
            offers.remove(&oldest);
        }
        offers.insert(csv.name.clone(), csv.offered);
        Some(Mark::new(
            subscription,
            marks::OFFERED,
            Some(json!(offers).to_string()),
        ))
    };
    scene
        .subscriptions
        .iter()
        .filter(aging)
        .filter_map(record)
        .collect()
}

fn leads_to_a_replan(hold: &Hold) -> bool {
    // Every new plan is outdated for the Subscriptions that OLM has not reached yet.
    !matches!(hold, Hold::Outdated(Staleness::OtherCsv(_)))
        && matches!(
            hold,
            Hold::Outdated(_) | Hold::VersionNotAllowed { later: Some(_), .. }
        )
}
