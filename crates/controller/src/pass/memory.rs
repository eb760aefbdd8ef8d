//! What one namespace's passes remember. All of it can be lost without harm.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use plangate_api::{Name, status::Text};
use tokio::time::Instant;

use super::{fights::Fights, key::WriteKey};
use crate::{backoff::Backoff, client::Error, notices::Notice};

const DELETION_RETRY: Duration = Duration::from_secs(10);
/// OLM writes often, so a few conflicts in a row are normal and no fault to report.
const CONFLICTS_TOLERATED: u32 = 5;

#[derive(Default)]
pub(crate) struct Memory {
    /// By plan UID.
    pub outdated_since: HashMap<String, Timestamp>,
    setbacks: HashMap<WriteKey, Setback>,
    pub(super) fights: Fights,
    /// The IDs of the notices about holds that still stand.
    pub announced: HashSet<String>,
    /// The names of plans that others have approved, until they are checked.
    pub approved_by_others: Vec<String>,
    /// Approvals whose answer was lost, by plan name: what to announce, should they turn out to have succeeded.
    pub unconfirmed: HashMap<String, Notice>,
    pub held: Vec<Held>,
    /// By package: its held CSV and since when, kept while OLM replaces the plan.
    pub(super) first_held: HashMap<String, (String, Timestamp)>,
}

/// A CSV that waits, for the metrics.
pub(crate) struct Held {
    pub package: String,
    pub reason: Text,
    pub deliberate: bool,
    /// It comes and goes in the normal course of things.
    pub passing: bool,
    pub since: Timestamp,
}

/// One thing that a pass means to do.
#[derive(Clone)]
pub(super) struct Attempt {
    pub what: WriteKey,
    /// The version of the object that it rests on. A newer one ends the wait after a conflict.
    pub version: String,
    /// The same for a write that is made again because it was undone.
    pub content: String,
    /// The policies on whose behalf it is made, with their generations. An edit ends the wait after a failure.
    pub policies: Vec<(Name, i64)>,
}

/// Where an attempt failed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Request,
    /// In making sure of what it rests on.
    Check,
    /// It waits for a watch to work again, not for time to pass.
    WatchDown,
}

struct Setback {
    attempt: Attempt,
    retry_at: Instant,
    backoff: Backoff,
    conflict: bool,
    cause: Cause,
    /// `None` while it is not worth reporting.
    message: Option<String>,
}

impl Memory {
    pub(super) fn must_wait(&self, attempt: &Attempt) -> bool {
        self.fights.must_wait(attempt)
            || self.setbacks.get(&attempt.what).is_some_and(|setback| {
                let before = &setback.attempt;
                let overtaken = if setback.conflict {
                    before.version != attempt.version
                } else {
                    before.policies != attempt.policies
                };
                setback.retry_at > Instant::now() && !overtaken
            })
    }

    /// Whether its last try met an object that had changed, which the watch is about to show.
    pub(super) fn met_a_conflict(&self, key: &WriteKey) -> bool {
        self.setbacks
            .get(key)
            .is_some_and(|setback| setback.conflict)
    }

    pub(super) fn succeeded(&mut self, attempt: &Attempt) {
        self.setbacks.remove(&attempt.what);
    }

    /// Returns what to tell of it, unless it is an everyday conflict.
    pub(super) fn failed(
        &mut self,
        attempt: Attempt,
        error: &Error,
        cause: Cause,
    ) -> Option<String> {
        let mut backoff = self
            .setbacks
            .get(&attempt.what)
            .map(|setback| setback.backoff)
            .unwrap_or_default();
        let conflict = matches!(error.code(), Some(404 | 409));
        let mut wait = backoff.after(error);
        if attempt.what.is_deletion() && !conflict && cause == Cause::Request {
            wait = DELETION_RETRY.max(error.retry_after());
        }
        let notable = if conflict || cause == Cause::WatchDown {
            backoff.failures > CONFLICTS_TOLERATED
        } else {
            true
        };
        let message = notable.then(|| format!("cannot {}: {error}", attempt.what));
        let setback = Setback {
            attempt,
            retry_at: Instant::now() + wait,
            backoff,
            conflict,
            cause,
            message: message.clone(),
        };
        self.setbacks.insert(setback.attempt.what.clone(), setback);
        message
    }

    /// Forgets the setbacks of what is no longer wanted.
    pub(super) fn keep_only(&mut self, waiting: &HashSet<WriteKey>) {
        self.setbacks.retain(|what, _| waiting.contains(what));
        self.fights.forget_old_ones();
    }

    pub(super) fn failure_of(&self, policy: &Name) -> Option<String> {
        let concerning = self.setbacks.values().filter(|setback| {
            setback
                .attempt
                .policies
                .iter()
                .any(|(name, _)| name == policy)
        });
        self.fights.about(policy).or_else(|| {
            concerning
                .filter_map(|setback| setback.message.clone())
                .min()
        })
    }

    pub(super) fn next_retry(&self) -> Option<Instant> {
        self.setbacks
            .values()
            .map(|setback| setback.retry_at)
            .chain(self.fights.next_change())
            .min()
    }

    /// A watch works again. Returns whether something was waiting for that.
    pub fn retry_now(&mut self) -> bool {
        let mut any = false;
        for setback in self
            .setbacks
            .values_mut()
            .filter(|setback| setback.cause == Cause::WatchDown)
        {
            setback.retry_at = Instant::now();
            any = true;
        }
        any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempt(version: &str, generation: i64) -> Attempt {
        let policies = vec![(Name::new("policies", "acorn"), generation)];
        Attempt {
            what: WriteKey::Approve(Name::new("", "it")),
            version: version.into(),
            content: String::new(),
            policies,
        }
    }

    #[test]
    fn a_conflict_waits_for_a_newer_object_and_is_not_reported() {
        let mut memory = Memory::default();
        let conflict = Error::Refused {
            code: 409,
            message: String::new(),
            retry_after: Duration::from_secs(600),
        };
        assert_eq!(
            memory.failed(attempt("1", 1), &conflict, Cause::Request),
            None
        );
        assert!(memory.must_wait(&attempt("1", 1)) && !memory.must_wait(&attempt("2", 1)));
    }

    #[test]
    fn a_failure_waits_until_the_policy_is_edited_whatever_the_object_does() {
        let mut memory = Memory::default();
        let refusal = Error::Refused {
            code: 500,
            message: "no".into(),
            retry_after: Duration::from_secs(600),
        };
        memory.failed(attempt("1", 1), &refusal, Cause::Request);
        assert!(memory.must_wait(&attempt("2", 1)) && !memory.must_wait(&attempt("1", 2)));
        assert_eq!(
            memory
                .failure_of(&Name::new("policies", "acorn"))
                .as_deref(),
            Some("cannot approve InstallPlan it: no")
        );
    }
}
