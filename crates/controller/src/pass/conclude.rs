//! The end of a pass: status, and when to look again.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use plangate_api::Name;
use plangate_policy::{Assessment, Troubles, Write};
use plangate_resolver::{Claim, Decision, Hold, JudgedPlan, Staleness};
use tokio::time::Instant;

use super::{Pass, key::WriteKey};
use crate::{cache::Cache, offers};

/// What one evaluation of the namespace found.
pub(super) struct Outcome {
    pub decision: Decision,
    pub claims: Vec<Claim>,
    pub assessments: Vec<(Name, Assessment)>,
    /// With the policy and generation that they are for.
    pub guards: Option<((Name, i64), Vec<Write>)>,
    pub releases: Vec<Write>,
    /// By Subscription.
    pub troubles: BTreeMap<String, Troubles>,
    pub wake_at: Option<Timestamp>,
}

impl Outcome {
    /// The policies on whose behalf a write for the whole namespace is made, with their generations.
    pub fn claimants(&self) -> Vec<(Name, i64)> {
        let exact = self.claims.iter().filter(|claim| claim.is_exact());
        exact
            .map(|claim| (claim.policy.clone(), claim.generation))
            .collect()
    }
}

impl Pass {
    pub(super) fn conclude(
        &self,
        cache: &mut Cache,
        outcome: Outcome,
        waiting: &HashSet<WriteKey>,
    ) {
        let context = &self.context;
        self.watch_withdrawals(cache, &outcome);
        let Cache {
            memories,
            policies,
            inventory,
            ..
        } = cache;
        let memory = memories.entry(self.namespace.clone()).or_default();
        memory.keep_only(waiting);
        for (policy, assessment) in &outcome.assessments {
            let Some(entry) = policies.get_mut(policy) else {
                continue;
            };
            if !assessment.provisional {
                entry.record(context, assessment);
            }
            entry.set_failure(context, memory.failure_of(policy));
        }

        let now = context.client.now();
        self.note_holds(inventory, memory, &outcome);

        let interventions = outcome
            .assessments
            .iter()
            .filter_map(|(_, assessment)| assessment.wake_at(now));
        let timers = interventions
            .chain(outcome.wake_at)
            .filter_map(|at| instant(at, now));
        if let Some(at) = timers.chain(memory.next_retry()).min() {
            context.passes.push_at(self.namespace.clone(), at);
        }
    }

    /// A package server can lag behind OLM, so its word that a CSV is withdrawn is asked for again while that holds.
    fn watch_withdrawals(&self, cache: &mut Cache, outcome: &Outcome) {
        let holds = outcome.decision.plans.iter().flat_map(JudgedPlan::holds);
        for (csv, _) in
            holds.filter(|(_, hold)| matches!(hold, Hold::Outdated(Staleness::Withdrawn(_))))
        {
            let claim = outcome
                .claims
                .iter()
                .find(|claim| claim.is_exact() && claim.package == csv.package);
            let key = claim
                .and_then(|claim| cache.policies.get(&claim.policy)?.reading.offer_key.clone());
            let lately = Instant::now().checked_sub(ASK_AGAIN);
            if let Some(key) =
                key.filter(|key| lately.is_none_or(|at| !offers::was_asked(cache, key, at)))
            {
                offers::ask_now(cache, &self.context, &key);
            }
            self.context
                .passes
                .push_after(self.namespace.clone(), ASK_AGAIN);
        }
    }
}

const ASK_AGAIN: std::time::Duration = std::time::Duration::from_secs(8);

/// The first moment of the monotonic clock that is surely past `at`.
fn instant(at: Timestamp, now: Timestamp) -> Option<Instant> {
    let wait = std::time::Duration::try_from(at.duration_since(now)).unwrap_or_default();
    Instant::now().checked_add(wait + std::time::Duration::from_millis(2))
}
