//! Makes sure that the cache has every change that the API server accepted before some moment.
//!
//! Watches lag independently, so a plan can be seen before the veto or the pause that was written ahead of it. For
//! policies, one check settles that for every namespace that is waiting: a marker, or where that fails, a list. Other
//! kinds are listed again where a write rests on them.

mod gap;
mod marker;
mod recheck;

use std::time::Duration;

use plangate_api::{Kind, Name, text::printable};
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, timeout},
};

pub(crate) use self::recheck::recheck;
use self::{gap::Gap, marker::Marker, recheck::Rechecks};
use crate::{
    cache::Cache,
    client::{DEADLINE, Error, Path},
    context::Context,
    watches::WATCHED,
};

/// A marker that has not arrived after this long is given up, and a watch that is still behind a list is replaced.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);
/// After a marker has failed, so that a CRD that drops it, or status writes that hang, do not slow every approval.
const MARKER_REST: Duration = Duration::from_secs(30);

/// Failed checks are retried at least twice as often as this.
const STALL: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Checks {
    /// When the last one began, and how it ended.
    last: Option<(Instant, Result<(), Error>)>,
    marker_failed: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Freshness {
    /// Held during a check, so that later callers share the next one.
    checks: Mutex<Checks>,
    /// When the last check that succeeded began.
    confirmed: parking_lot::Mutex<Option<Instant>>,
    changed: Notify,
    /// For each of [`WATCHED`].
    relists: [Notify; WATCHED.len()],
    rechecks: [Rechecks; WATCHED.len()],
    /// When checks began to fail, when one last did, and why.
    failing: parking_lot::Mutex<Option<(Instant, Instant, String)>>,
}

fn position(kind: Kind) -> usize {
    WATCHED
        .iter()
        .position(|watched| *watched == kind)
        .unwrap_or_default()
}

impl Freshness {
    /// Makes the kind's watch start again from a list.
    pub fn relist(&self, kind: Kind) -> &Notify {
        &self.relists[position(kind)]
    }

    fn start_over(&self) {
        tracing::warn!(
            "the API server has gone back in time, as after a restore; listing everything again"
        );
        self.relists.iter().for_each(Notify::notify_one);
    }

    pub fn note_outcome(&self, outcome: &Result<(), Error>) {
        let (mut failing, now) = (self.failing.lock(), Instant::now());
        let since = failing
            .take()
            .filter(|(_, last, _)| last.elapsed() < STALL)
            .map_or(now, |(since, ..)| since);
        *failing = outcome
            .as_ref()
            .err()
            .map(|error| (since, now, error.to_string()));
    }

    /// Why nothing can be approved, if that has been so for a while.
    pub fn stall(&self) -> Option<String> {
        let (since, last, why) = self.failing.lock().clone()?;
        (last - since >= STALL / 2 && last.elapsed() < STALL)
            .then(|| format!("cannot confirm that the caches are current: {why}"))
    }

    pub fn policies_changed(&self) {
        self.changed.notify_waiters();
    }

    pub fn is_confirmed(&self, as_of: Instant) -> bool {
        self.confirmed.lock().is_some_and(|began| began >= as_of)
    }

    /// `policy` is one that the caller acts for, if there is one.
    pub async fn confirm(
        &self,
        context: &Context,
        as_of: Instant,
        policy: Option<&Name>,
    ) -> Result<(), Error> {
        let mut checks = self.checks.lock().await;
        match &checks.last {
            _ if self.is_confirmed(as_of) => return Ok(()),
            Some((began, outcome)) if *began >= as_of => return outcome.clone(),
            _ => {}
        }
        let began = Instant::now();
        let outcome = self.check(context, &mut checks, policy).await;
        if outcome.is_ok() {
            *self.confirmed.lock() = Some(began);
        }
        checks.last = Some((began, outcome.clone()));
        outcome
    }

    async fn check(
        &self,
        context: &Context,
        checks: &mut Checks,
        policy: Option<&Name>,
    ) -> Result<(), Error> {
        if let Some(policy) = policy.filter(|_| {
            checks
                .marker_failed
                .is_none_or(|at| at.elapsed() > MARKER_REST)
        }) {
            let Err(error) = self.by_marker(context, policy).await else {
                return Ok(());
            };
            tracing::debug!(%policy, "the marker has failed: {}", printable(&error.to_string()));
            checks.marker_failed = Some(Instant::now());
            if !error.retry_after().is_zero() {
                return Err(error);
            }
        }
        // The short deadline gets past a hung request; the long one is for a list that really takes that long.
        let slow = matches!(checks.last, Some((_, Err(Error::TimedOut))));
        let path = Path::all(Kind::OperatorPolicy, "").metadata_only();
        self.by_list(context, &if slow { path.heavy() } else { path })
            .await
    }

    async fn by_marker(&self, context: &Context, policy: &Name) -> Result<(), Error> {
        let round_trip = async {
            let marker = Marker::write(context, policy).await?;
            self.until(context, |cache| marker.has_arrived(cache)).await;
            Ok(())
        };
        timeout(WATCH_PATIENCE, round_trip)
            .await
            .unwrap_or(Err(Error::TimedOut))
    }

    async fn by_list(&self, context: &Context, path: &Path) -> Result<(), Error> {
        let gap = Gap::measure(context, path).await?;
        if matches!(gap, Gap::Restored(_)) {
            self.start_over();
        }
        let closed = || self.until(context, |cache| gap.is_closed(cache));
        if timeout(WATCH_PATIENCE, closed()).await.is_ok() {
            return Ok(());
        }
        tracing::warn!("the watch on policies is behind; listing them again");
        self.relist(Kind::OperatorPolicy).notify_one();
        timeout(DEADLINE, closed())
            .await
            .map_err(|_| Error::Unmet("the watch on policies is behind".into()))
    }

    async fn until(&self, context: &Context, caught_up: impl Fn(&Cache) -> bool) {
        loop {
            let changed = self.changed.notified();
            if caught_up(&context.cache.lock()) {
                return;
            }
            changed.await;
        }
    }
}
