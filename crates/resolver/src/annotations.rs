//! The annotations that keep on a Subscription what a restart or a deleted plan would lose.

use plangate_api::{keys, olm::Subscription};
use serde_json::json;

use crate::{
    action::AnnotationPatch,
    claim::ClaimKind,
    hold::{Hold, Staleness},
    index::{PackageIndex, recorded_offers},
    repoint::PLANS_KEPT,
    verdict::JudgedPlan,
    vetoes::{Record, Records},
};

const OFFERS_KEPT: usize = 8;

/// Keeps the record of vetoes on one Subscription that plangate writes to anyway. A namespace
/// without such a Subscription has no policy that grants, and so needs no record.
pub(crate) fn record_vetoes(index: &PackageIndex) -> Vec<AnnotationPatch> {
    let desired = vetoes_to_record(index);
    let is_ours = |s: &&Subscription| {
        s.is_manual_for_a_veto() || index.governors.contains_key(&*s.spec.package)
    };
    let subscriptions = || index.subscriptions.iter().filter(|s| !s.meta.is_deleting());
    let mut keepers: Vec<_> = subscriptions()
        .filter(|s| s.meta.annotations.has(keys::VETOES))
        .collect();
    if keepers.is_empty() {
        keepers.extend(subscriptions().find(is_ours));
    }
    // The first keeps the record, and any others lose theirs.
    let mut value = (!desired.is_empty()).then(|| json!(desired).to_string());
    let mut changes = Vec::new();
    for subscription in keepers {
        let value = value.take();
        if subscription.meta.annotations.get(keys::VETOES) != value.as_deref() {
            changes.push(AnnotationPatch::new(subscription, keys::VETOES, value));
        }
    }
    changes
}

fn vetoes_to_record(index: &PackageIndex) -> Records {
    let mut desired = Records::new();
    for claim in &index.claims {
        if let Some(package) = &claim.package
            && claim.is_exact()
            && matches!(
                claim.claim_kind,
                ClaimKind::Forbids(_) | ClaimKind::Invalid(_)
            )
            && index.package(package).subscriptions.is_empty()
        {
            let (policy, until) = (claim.policy.dotted(), None);
            desired.insert(package.clone(), Record { policy, until });
        }
    }
    for (package, removed) in &index.removed {
        if removed.restricted && !removed.overlapped {
            let (policy, until) = (removed.policy.dotted(), Some(removed.until));
            desired.insert(package.clone(), Record { policy, until });
        }
    }
    desired
}

/// When the plan that a generated Subscription refers to is deleted, OLM looks up the plan in
/// `olm.generated-by`, and the namespace can stop resolving for good. While that plan installs it,
/// though, OLM needs the annotation.
pub(crate) fn release_generated(index: &PackageIndex) -> Vec<AnnotationPatch> {
    let released = index.subscriptions.iter().filter_map(|subscription| {
        let plan = subscription.meta.annotations.get(keys::OLM_GENERATED_BY)?;
        // A new one can be seen before its plan, but it has no conditions yet.
        let has_lost_its_plan = subscription.status.install_plan_ref.is_none()
            && !subscription.status.conditions.is_empty()
            && index
                .input
                .inventory
                .plans
                .get(index.input.namespace, plan)
                .is_none();
        if subscription.installed_csv().is_none() && !has_lost_its_plan {
            return None;
        }
        Some([
            AnnotationPatch::new(subscription, keys::GENERATED_BY, Some(plan.to_owned())),
            AnnotationPatch::new(subscription, keys::OLM_GENERATED_BY, None),
        ])
    });
    released.flatten().collect()
}

/// A time that cannot be read counts as now, and would go on doing so.
pub(crate) fn mend_retarget_times(index: &PackageIndex) -> Vec<AnnotationPatch> {
    let damaged = index
        .subscriptions
        .iter()
        .filter(|s| s.retargeted_at().is_some_and(|time| time.is_err()));
    damaged
        .map(|s| {
            AnnotationPatch::new(
                s,
                keys::RETARGETED_AT,
                Some(format!("{:.0}", index.input.now)),
            )
        })
        .collect()
}

/// Plans come and go, so the time from which an age counts is kept on the Subscription: always
/// where a `minimumAge` needs it, and for the age of a hold once its plan is about to be deleted or
/// pruned.
pub(crate) fn record_offers(index: &PackageIndex, plans: &[JudgedPlan]) -> Vec<AnnotationPatch> {
    let ages_count = index
        .governors
        .values()
        .any(|governing| governing.rules.minimum_age.is_some());
    let may_lose_its_plan = |s: &Subscription| {
        let mut plans = plans.iter().filter(|plan| {
            plan.csv(&s.status.current_csv)
                .is_some_and(|c| c.hold().is_some())
        });
        plans.any(|plan| {
            index.plans.len() > PLANS_KEPT || plan.holds().any(|(_, hold)| leads_to_a_replan(hold))
        })
    };
    let aging = |s: &&Subscription| match index.governors.get(s.spec.package.as_str()) {
        Some(governing) => governing.rules.minimum_age.is_some() || may_lose_its_plan(s),
        None => ages_count && index.may_be_dependency(&s.spec.package),
    };
    let record = |subscription: &Subscription| {
        let pending = subscription.pending_csv()?;
        let csv = plans
            .iter()
            .find_map(|plan| plan.csv(pending))
            .filter(|csv| csv.upgrade_from.is_some())?;
        let mut catalog_packages = recorded_offers(subscription);
        if catalog_packages.contains_key(pending) {
            return None;
        }
        while catalog_packages.len() >= OFFERS_KEPT {
            let oldest = catalog_packages
                .iter()
                .min_by_key(|(_, since)| **since)?
                .0
                .clone();
            catalog_packages.remove(&oldest);
        }
        catalog_packages.insert(csv.name.clone(), csv.offered);
        Some(AnnotationPatch::new(
            subscription,
            keys::OFFERED,
            Some(json!(catalog_packages).to_string()),
        ))
    };
    index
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
