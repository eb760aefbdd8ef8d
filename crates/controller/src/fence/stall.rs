//! Notices when checks keep failing, since nothing is approved then.

use std::time::Duration;

use tokio::time::Instant;

use super::error::FenceError;

/// Failed checks are retried at least twice as often as this.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);
const REPORTED_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Stall(Option<Failing>);

struct Failing {
    since: Instant,
    last: Instant,
    error: FenceError,
}

impl Stall {
    pub fn note(&mut self, outcome: &Result<(), FenceError>, now: Instant) {
        let since = self.ongoing(now).map_or(now, |failing| failing.since);
        let error = outcome.clone().err();
        self.0 = error.map(|error| Failing {
            since,
            last: now,
            error,
        });
    }

    pub fn message(&self, now: Instant) -> Option<String> {
        let Failing { since, last, error } = self.ongoing(now)?;
        let has_lasted = *last - *since >= REPORTED_AFTER;
        has_lasted.then(|| format!("cannot confirm that the caches are current: {error}"))
    }

    fn ongoing(&self, now: Instant) -> Option<&Failing> {
        self.0.as_ref().filter(|it| now - it.last < FORGOTTEN_AFTER)
    }
}
