//! The end of a pass: status, notices about holds, metrics, and when to look again.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use plangate_api::Name;
use plangate_policy::{Assessment, Write};
use plangate_resolver::{Claim, Decision, Hold, JudgedCsv, JudgedPlan, Staleness};
use tokio::time::Instant;

use super::{Pass, key::WriteKey, memory::Held};
use crate::{cache::Cache, notices::Notice, offers};

/// What one evaluation of the namespace found.
pub(super) struct Outcome {
    pub decision: Decision,
    pub claims: Vec<Claim>,
    pub assessments: Vec<(Name, Assessment)>,
    /// With the policy and generation that they are for.
    pub guards: Option<((Name, i64), Vec<Write>)>,
    pub releases: Vec<Write>,
}

impl Outcome {
    /// The policies on whose behalf a write for the whole namespace is made, with their generations.
    pub fn claimants(&self) -> Vec<(Name, i64)> {
        let exact = self.claims.iter().filter(|claim| claim.is_exact());
        exact.map(|claim| (claim.policy.clone(), claim.generation)).collect()
    }
}

impl Pass {
    pub(super) fn conclude(&self, cache: &mut Cache, outcome: Outcome, waiting: &HashSet<WriteKey>) {
        let context = &self.context;
        self.watch_withdrawals(cache, &outcome);
        let Cache { memories, policies, inventory, .. } = cache;
        let memory = memories.entry(self.namespace.clone()).or_default();
        memory.keep_only(waiting);
        for (policy, assessment) in &outcome.assessments {
            let Some(entry) = policies.get_mut(policy) else { continue };
            if !assessment.provisional {
                entry.record(context, assessment);
            }
            entry.set_failure(context, memory.failure_of(policy));
        }

        // Where no policy is enforced, plans are none of our business.
        let claimed: HashSet<_> =
            outcome.claims.iter().filter(|claim| claim.is_exact()).map(|claim| &claim.package).collect();
        let waits = if claimed.is_empty() { Vec::new() } else { waits(&outcome.decision) };
        let mut announced = HashSet::new();
        for (csv, hold) in waits.iter().filter(|(csv, hold)| !claimed.contains(&csv.package) && !is_passing(hold)) {
            let Some(subscription) =
                csv.subscription.as_ref().and_then(|name| inventory.subscriptions.get(&self.namespace, name))
            else {
                continue;
            };
            let words = hold.describe(&csv.name);
            let notice = Notice::warning(
                context,
                subscription,
                "Held",
                format!("{}; to release it, {}", words.message, words.remedy),
            );
            if announced.insert(notice.id()) && !memory.announced.contains(&notice.id()) {
                notice.announce(context);
            }
        }
        memory.announced = announced;

        let now = context.client.now();
        let blocked_since: HashMap<_, _> = memory
            .held
            .drain(..)
            .filter(|held| held.reason == BLOCKED)
            .map(|held| (held.package, held.since))
            .collect();
        memory.held.extend(waits.iter().map(|(csv, hold)| Held {
            package: csv.package.clone().unwrap_or_default(),
            reason: hold.reason().into(),
            deliberate: hold.is_deliberate(),
            passing: is_passing(hold),
            since: csv.offered,
        }));
        let blocked = outcome
            .assessments
            .iter()
            .map(|(_, found)| found)
            .filter(|found| found.holds.iter().any(|hold| hold.reason == BLOCKED));
        memory.held.extend(
            blocked.filter(|found| claimed.contains(&found.package)).filter_map(|found| found.package.clone()).map(
                |package| Held {
                    since: blocked_since.get(&package).copied().unwrap_or(now),
                    package,
                    reason: BLOCKED.into(),
                    deliberate: false,
                    passing: true,
                },
            ),
        );
        memory.held.shrink_to_fit();

        let interventions = outcome.assessments.iter().filter_map(|(_, assessment)| assessment.wake_at(now));
        let timers = interventions.chain(outcome.decision.wake_at).filter_map(|at| instant(at, now));
        if let Some(at) = timers.chain(memory.next_retry()).min() {
            context.passes.push_at(self.namespace.clone(), at);
        }
    }

    /// A package server can lag behind OLM, so its word that a CSV is withdrawn is asked for again while that holds.
    fn watch_withdrawals(&self, cache: &mut Cache, outcome: &Outcome) {
        let holds = outcome.decision.plans.iter().flat_map(JudgedPlan::holds);
        for (csv, _) in holds.filter(|(_, hold)| matches!(hold, Hold::Outdated(Staleness::Withdrawn(_)))) {
            let claim = outcome.claims.iter().find(|claim| claim.is_exact() && claim.package == csv.package);
            let key = claim.and_then(|claim| cache.policies.get(&claim.policy)?.reading.offer_key.clone());
            let lately = Instant::now().checked_sub(ASK_AGAIN);
            if let Some(key) = key.filter(|key| lately.is_none_or(|at| !offers::was_asked(cache, key, at))) {
                offers::ask_now(cache, &self.context, &key);
            }
            self.context.passes.push_after(self.namespace.clone(), ASK_AGAIN);
        }
    }
}

const BLOCKED: &str = "OlmBlocked";
const ASK_AGAIN: std::time::Duration = std::time::Duration::from_secs(8);

/// Each CSV that waits, once, with the reason from the newest plan that is not outdated.
fn waits(decision: &Decision) -> Vec<(&JudgedCsv, Hold)> {
    let (current, outdated): (Vec<_>, Vec<_>) = decision.plans.iter().partition(|plan| !plan.is_outdated());
    let mut seen = HashSet::new();
    let csvs = current.into_iter().chain(outdated).flat_map(|plan| plan.csvs.iter().map(move |csv| (plan, csv)));
    // Of one package, a superseded CSV in an old plan does not wait: its successor does.
    let waiting = csvs.filter_map(|(plan, csv)| Some((csv, plan.why_waiting(csv)?)));
    waiting.filter(|(csv, _)| seen.insert(csv.package.as_ref().unwrap_or(&csv.name))).collect()
}

/// A hold that comes and goes in the normal course of things, and is no news.
fn is_passing(hold: &Hold) -> bool {
    matches!(hold, Hold::Outdated(_) | Hold::PlanInProgress { .. } | Hold::UnresolvedPolicy { .. })
}

/// The first moment of the monotonic clock that is surely past `at`.
fn instant(at: Timestamp, now: Timestamp) -> Option<Instant> {
    let wait = std::time::Duration::try_from(at.duration_since(now)).unwrap_or_default();
    Instant::now().checked_add(wait + std::time::Duration::from_millis(2))
}
