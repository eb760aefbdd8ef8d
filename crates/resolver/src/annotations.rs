//! The annotations that keep on a Subscription what a restart or a deleted plan would lose.

use plangate_api::{keys, olm::Subscription};
use serde_json::json;

use crate::{
    action::AnnotationPatch,
    claim::ClaimKind,
    index::PackageIndex,
    vetoes::{Record, Records},
};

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
