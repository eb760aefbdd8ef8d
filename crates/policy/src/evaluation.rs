//! What was decided of one namespace, which the assessments and the commands read.

use std::collections::BTreeMap;

use plangate_api::{olm::Subscription, status::HoldStatus};
use plangate_resolver::{Claim, Decision, DecisionInput, Hold, Listings, Waits, objections};

use crate::{
    input::EvaluationInput,
    trouble::{Trouble, Troubles},
    with_objects::PolicyWithObjects,
};

pub struct Evaluation<'a> {
    pub decision: Decision,
    pub claims: Vec<Claim>,
    /// By Subscription.
    pub troubles: BTreeMap<String, Troubles>,
    pub(crate) input: EvaluationInput<'a>,
    pub(crate) paused_by: Option<&'a str>,
    /// The policies aimed at this namespace, sorted by name.
    pub(crate) policies: Vec<PolicyWithObjects<'a>>,
    pub(crate) listings: Listings<'a>,
    pub(crate) waits: Waits,
}

impl<'a> Evaluation<'a> {
    pub fn input(&self) -> Option<DecisionInput<'_>> {
        Some(DecisionInput {
            namespace: self.input.namespace?,
            inventory: self.input.inventory,
            claims: &self.claims,
            paused_by: self.paused_by,
            removed_claims: self.input.removed_claims,
            listings: &self.listings,
            inspections: self.input.inspections,
            waits: &self.waits,
            turn: self.input.turn,
            outdated_since: self.input.outdated_since,
            now: self.input.now,
        })
    }

    /// The policy that speaks for a package here: an enforced one before one that informs.
    pub(crate) fn subject_for(&self, package: &str) -> Option<&PolicyWithObjects<'a>> {
        let policies = self
            .policies
            .iter()
            .filter(|policy| policy.package == package);
        policies.min_by_key(|policy| (!policy.resolved.enforced, !policy.resolved.must_have))
    }

    /// What the CSVs' own policies have against a plan that somebody else has just approved.
    pub fn objections(&self, plan: &str) -> Vec<(String, Hold)> {
        match (self.input(), self.input.plan(plan)) {
            (Some(input), Some(plan)) => objections(input, plan),
            _ => Vec::new(),
        }
    }

    /// Why the Subscription's operator waits, in the order in which status and the command line
    /// show it.
    pub fn holds_on(&self, subscription: &Subscription) -> Vec<HoldStatus> {
        let troubles = self
            .troubles
            .get(&subscription.meta.name)
            .map_or(&[][..], |troubles| &troubles.holding);
        let mut holds: Vec<_> = troubles
            .iter()
            .map(|trouble| trouble.describe(Some(subscription)))
            .collect();
        if let Some(verdict) = self.verdict_on(subscription) {
            let has_failed = matches!(troubles.first(), Some(Trouble::Failed(..)));
            holds.insert(if has_failed { 1 } else { 0 }, verdict);
        }
        holds
    }

    /// Why the Subscription's pending CSV is not being approved.
    pub fn verdict_on(&self, subscription: &Subscription) -> Option<HoldStatus> {
        let pending = subscription.pending_csv()?;
        let plan = self.decision.waiting_plan(pending)?;
        let csv = plan.csv(pending)?;
        Some(csv.describe(&plan.why_waiting(csv)?))
    }
}
