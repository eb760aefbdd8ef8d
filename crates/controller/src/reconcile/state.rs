//! What is remembered between rounds and between reconciles. All of it can be lost without harm.

use std::collections::HashMap;

use jiff::Timestamp;
use plangate_api::ObjectKey;
use plangate_policy::Seen;
use serde_json::Value;
use tokio::time::Instant;

use super::fights::Fights;
use super::holds::Holds;
use super::key::{PolicyGeneration, WriteKey};
use super::outcome::Outcome;
use super::retries::Retries;
use crate::events::Event;

/// It lasts from one reconcile of the namespace to the next.
#[derive(Default)]
pub(super) struct NamespaceState {
    /// By plan UID.
    pub outdated_since: HashMap<String, Timestamp>,
    pub retries: Retries,
    pub fights: Fights,
    pub holds: Holds,
    /// Approvals whose answer was lost: what to announce, should they turn out to have succeeded.
    pub unanswered_approvals: Vec<Event>,
}

impl NamespaceState {
    /// What the policy's `Degraded` condition says.
    pub fn failure_of(&self, policy: &ObjectKey) -> Option<String> {
        self.fights
            .about(policy)
            .or_else(|| self.retries.about(policy))
    }
}

/// For each job that is due, a moment after whatever called for it.
pub(super) type DueSince = HashMap<(WriteKey, Vec<PolicyGeneration>), Instant>;

/// It lasts for one reconcile.
pub(super) struct Progress {
    pub rounds: usize,
    /// When the reconcile began, or last did something irreversible. No earlier check counts.
    pub checks_since: Instant,
    pub due_since: DueSince,
    /// When the last round's outcome changes by the passing of time alone.
    pub outcome_lasts_until: Option<Timestamp>,
    /// The whole status of the plan that is being split, and the version that it is of.
    pub source_status: Option<(Seen, Value)>,
    /// The UID of the split plan that this reconcile has filled.
    pub filled: Option<String>,
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self {
            rounds: 0,
            checks_since: now,
            due_since: DueSince::new(),
            outcome_lasts_until: None,
            source_status: None,
            filled: None,
        }
    }

    /// Moves on to the next round.
    pub fn take_in(&mut self, outcome: &Outcome, due_since: DueSince) {
        self.rounds += 1;
        self.due_since = due_since;
        self.outcome_lasts_until = outcome.wake_at;
    }
}
