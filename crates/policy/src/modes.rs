//! The approval mode and the marks of Subscriptions that no valid `musthave` policy looks after.

use plangate_api::{ObjectKey, keys, olm::Subscription};
use plangate_resolver::{Claim, ClaimKind};
use serde_json::{Value, json};

use crate::{
    abandoned,
    evaluation::Evaluation,
    resolved::{ResolvedPolicy, Validity},
    write::Write,
};

impl Evaluation<'_> {
    /// A veto on a package that has no Subscription works only if OLM asks before it installs.
    /// Where no policy governs, the operators beside it are therefore made `Manual`. Returns those
    /// writes, with the claim that they are for.
    pub fn guards(&self) -> Option<(&Claim, Vec<Write>)> {
        let subscriptions = self.input.subscriptions();
        let exact = || {
            self.claims
                .iter()
                .filter(|claim| claim.is_exact() && claim.closing.is_none())
        };
        let is_for =
            |claim: &Claim, s: &Subscription| claim.package.as_ref() == Some(&s.spec.package);
        let has_subscription = |claim: &Claim| subscriptions.iter().any(|s| is_for(claim, s));
        // Its own policy keeps such a Subscription `Manual`, and one is enough.
        if exact().any(|claim| {
            !matches!(claim.claim_kind, ClaimKind::Forbids(_)) && has_subscription(claim)
        }) {
            return None;
        }
        let veto = exact().find(|claim| {
            matches!(
                claim.claim_kind,
                ClaimKind::Forbids(_) | ClaimKind::Invalid(_)
            )
        })?;
        let patch = json!({
            "metadata": {"annotations": {keys::MANUAL_FOR: veto.policy.dotted()}},
            "spec": {"installPlanApproval": "Manual"},
        });
        let unclaimed = subscriptions
            .iter()
            .filter(|s| can_be_made_manual(s) && !exact().any(|c| is_for(c, s)));
        Some((
            veto,
            unclaimed
                .map(|subscription| Write::patch(subscription, patch.clone()).unreported())
                .collect(),
        ))
    }

    /// The writes for marked Subscriptions that no assessment covers. Policies for which `in_scope`
    /// is false are another controller's.
    pub fn releases(&self, in_scope: impl Fn(&ObjectKey) -> bool) -> Vec<Write> {
        let subscriptions = self.input.subscriptions().iter();
        let next = |s| {
            let released = self
                .release(s, &in_scope)
                .or_else(|| self.give_mode_back(s));
            released.or_else(|| abandoned::write(self, s, &in_scope))
        };
        subscriptions.filter_map(next).collect()
    }

    /// One whose policy is gone or aimed elsewhere loses its label and annotation. One whose policy
    /// is too broken to name it becomes `Manual`.
    fn release(
        &self,
        subscription: &Subscription,
        in_scope: impl Fn(&ObjectKey) -> bool,
    ) -> Option<Write> {
        let (namespace, policies) = (&subscription.meta.namespace, self.input.policies);
        let policy = subscription.marked_by().filter(in_scope)?;
        let could_be_aimed_here = |resolved: &&ResolvedPolicy| {
            resolved.name == policy
                && resolved
                    .namespace
                    .named()
                    .is_none_or(|target| target == namespace)
                && resolved
                    .package
                    .named()
                    .is_none_or(|target| target == subscription.spec.package)
        };
        match policies
            .iter()
            .map(|member| member.resolved)
            .find(could_be_aimed_here)
        {
            None if self.paused_by.is_none() => {
                let mut patch = json!({
                    "metadata": {
                        "labels": {keys::MANAGED: null},
                        "annotations": {keys::MANAGED: null},
                    },
                });
                record_claim(subscription, &mut patch);
                Some(Write::patch(subscription, patch))
            }
            Some(
                resolved @ ResolvedPolicy {
                    enforced: true,
                    validity: Validity::Invalid(_),
                    ..
                },
            ) if resolved.exact_claim().is_none() => make_manual(subscription),
            _ => None,
        }
    }

    /// Undoes a guard once nothing restricts the namespace, and what waited for the veto has been
    /// approved.
    fn give_mode_back(&self, subscription: &Subscription) -> Option<Write> {
        let awaits_approval = |s: &Subscription| {
            let waiting = s
                .pending_csv()
                .and_then(|csv| self.decision.waiting_plan(csv)?.csv(csv));
            waiting.is_some_and(|csv| csv.grant().is_some())
        };
        let is_due = subscription.meta.annotations.has(keys::MANUAL_FOR)
            && !self.decision.restricted
            && self.paused_by.is_none()
            && !subscription.meta.is_deleting()
            && !self.input.subscriptions().iter().any(awaits_approval);
        let patch = json!({
            "metadata": {"annotations": {keys::MANUAL_FOR: null}},
            "spec": {"installPlanApproval": "Automatic"},
        });
        is_due.then(|| Write {
            irreversible: true,
            ..Write::patch(subscription, patch).unreported()
        })
    }
}

fn can_be_made_manual(subscription: &Subscription) -> bool {
    !subscription.is_manual() && !subscription.malformed && !subscription.meta.is_deleting()
}

/// The write that keeps OLM from approving for a claimed Subscription, whatever state its policy is
/// in, and keeps it from passing as a dependency or a neighbor once the policy is gone.
pub(crate) fn make_manual(subscription: &Subscription) -> Option<Write> {
    let could_pass = subscription.is_derived() || subscription.is_manual_for_a_veto();
    let lacks_its_mark = could_pass && subscription.is_manual();
    if !can_be_made_manual(subscription) && !lacks_its_mark {
        return None;
    }
    let mut patch = json!({"spec": {"installPlanApproval": "Manual"}});
    record_claim(subscription, &mut patch);
    Some(Write::patch(subscription, patch).unreported())
}

/// Records the mode of a Subscription that plangate did not create, once. That lets it be given
/// back, and shows for good that the Subscription was claimed.
pub(crate) fn record_claim(subscription: &Subscription, patch: &mut Value) {
    let annotations = &subscription.meta.annotations;
    if !annotations.has(keys::ORIGINAL_APPROVAL) && !annotations.has(keys::CREATED_BY) {
        let mode = if subscription.is_meant_automatic() {
            "Automatic"
        } else {
            "Manual"
        };
        patch["metadata"]["annotations"][keys::ORIGINAL_APPROVAL] = mode.into();
    }
    if annotations.has(keys::MANUAL_FOR) {
        patch["metadata"]["annotations"][keys::MANUAL_FOR] = Value::Null;
    }
}
