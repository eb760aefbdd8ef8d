//! The attempts that have failed, and when each may be made again.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use plangate_api::ObjectKey;
use plangate_k8s::Backoff;
use tokio::time::Instant;

use super::error::{ReconcileError, RetryOn};
use super::key::{Attempt, WriteKey};
use super::view::NamespaceView;

/// A refused deletion is usually an admission webhook's, which does not change its mind quickly.
const DELETION_RETRY: Duration = Duration::from_secs(10);
/// OLM writes often and watches expire, so a few such failures in a row are no fault to report.
const ROUTINE_FAILURES: u32 = 5;

#[derive(Default)]
pub(super) struct Retries(HashMap<WriteKey, Retry>);

struct Retry {
    attempt: Attempt,
    at: Instant,
    on: RetryOn,
    backoff: Backoff,
    /// `None` while it is not worth reporting.
    message: Option<String>,
}

impl Retries {
    pub fn must_wait(&self, attempt: &Attempt, view: NamespaceView) -> bool {
        let Some(retry) = self.0.get(&attempt.key) else {
            return false;
        };
        let is_overtaken = match retry.on {
            RetryOn::NewVersion => retry.attempt.resource_versions != attempt.resource_versions,
            RetryOn::WatchRecovery => view.index.watches.vital_outage().is_none(),
            RetryOn::PolicyEdit => retry.attempt.policies != attempt.policies,
        };
        retry.at > view.now.instant && !is_overtaken
    }

    pub fn met_a_conflict(&self, key: &WriteKey) -> bool {
        self.0
            .get(key)
            .is_some_and(|it| it.on == RetryOn::NewVersion)
    }

    pub fn succeeded(&mut self, key: &WriteKey) {
        self.0.remove(key);
    }

    /// Returns what to tell of it, unless it is routine.
    pub fn failed(
        &mut self,
        attempt: Attempt,
        error: &ReconcileError,
        now: Instant,
    ) -> Option<String> {
        let mut backoff = self
            .0
            .get(&attempt.key)
            .map(|it| it.backoff)
            .unwrap_or_default();
        let (on, mut wait) = (error.retry_on(), backoff.next_wait());
        let is_refusal = on == RetryOn::PolicyEdit && matches!(error, ReconcileError::Write(_));
        if is_refusal && attempt.key.is_deletion() {
            wait = DELETION_RETRY;
        }
        let is_routine = on != RetryOn::PolicyEdit && backoff.failures <= ROUTINE_FAILURES;
        let message = (!is_routine).then(|| format!("cannot {}: {error}", attempt.key));
        let retry = Retry {
            attempt,
            at: now + wait.max(error.retry_after()),
            on,
            backoff,
            message: message.clone(),
        };
        self.0.insert(retry.attempt.key.clone(), retry);
        message
    }

    /// Forgets what is no longer wanted.
    pub fn keep_only(&mut self, wanted: &HashSet<WriteKey>) {
        self.0.retain(|key, _| wanted.contains(key));
    }

    pub fn about(&self, policy: &ObjectKey) -> Option<String> {
        let concerning = self.0.values().filter(|retry| retry.attempt.is_for(policy));
        concerning.filter_map(|retry| retry.message.clone()).min()
    }

    pub fn next(&self) -> Option<Instant> {
        self.0.values().map(|retry| retry.at).min()
    }
}
