//! Makes sure that the index has every change to every policy.
//!
//! The quick way is a marker: a random value in one policy's status. A watch shows changes in
//! order, so one that has shown the marker has shown every change to any policy before it. That
//! costs the same however many policies there are.

use std::sync::Arc;
use std::time::Duration;

use kube::api::Patch;
use plangate_api::text::printable;
use plangate_api::{Kind, Meta, ObjectKey, Policy};
use plangate_k8s::{Client, Collection, DEADLINE, Error};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::error::{FenceError, relist_everything};
use super::lag::CacheLag;
use crate::index::{Index, SharedIndex, WentBackInTime};
use crate::proof::Fact;
use crate::wake::{Topic, Wake};
use crate::work::Work;
use crate::writer::{WriteError, Writer};

const KIND: Kind = Kind::OperatorPolicy;
/// A marker that has not arrived by then is given up, and a watch that is still behind is replaced.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);
/// After a marker has failed, so that a CRD that drops it, or status writes that hang, do not slow
/// every approval.
const MARKER_REST: Duration = Duration::from_secs(30);

pub(super) struct PolicyCheck {
    pub client: Client,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub writer: Arc<Writer>,
    /// Held during a check, so that later callers share the next one.
    pub history: Mutex<History>,
}

#[derive(Default)]
pub(super) struct History {
    /// If the last check failed: when it began, and why.
    failure: Option<(Instant, FenceError)>,
    marker_failed: Option<Instant>,
}

#[derive(Debug, thiserror::Error)]
enum MarkerError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("the CRD has no status.watchMarker")]
    Dropped,
    #[error("it has not arrived in time")]
    Late,
}

impl PolicyCheck {
    /// `marked` is a policy that the caller acts for, if there is one.
    pub async fn run(&self, as_of: Instant, marked: Option<&ObjectKey>) -> Result<(), FenceError> {
        let mut history = self.history.lock().await;
        if Fact::Policies.is_current(&self.index.lock(), as_of) {
            return Ok(());
        }
        if let Some((began, error)) = &history.failure
            && *began >= as_of
        {
            return Err(error.clone());
        }
        let began = Instant::now();
        let outcome = self.check(&mut history, marked).await;
        if outcome.is_ok() {
            self.index.lock().policies_confirmed = Some(began);
        }
        history.failure = outcome.clone().err().map(|error| (began, error));
        outcome
    }

    async fn check(
        &self,
        history: &mut History,
        marked: Option<&ObjectKey>,
    ) -> Result<(), FenceError> {
        let is_resting = history
            .marker_failed
            .is_some_and(|at| at.elapsed() <= MARKER_REST);
        if !is_resting && let Some(policy) = marked {
            let outcome = timeout(WATCH_PATIENCE, self.by_marker(policy)).await;
            let Err(error) = outcome.unwrap_or(Err(MarkerError::Late)) else {
                return Ok(());
            };
            tracing::debug!(%policy, "the marker has failed: {}", printable(&error.to_string()));
            history.marker_failed = Some(Instant::now());
            // A server that asks for a rest is not sent a list instead.
            if let MarkerError::Write(WriteError::Request(error)) = error
                && !error.retry_after().is_zero()
            {
                return Err(error.into());
            }
        }
        // The short deadline gets past a hung request. The long one is for a list that needs it.
        let mut policies = Collection::of(KIND).metadata_only();
        if let Some((_, FenceError::Request(Error::TimedOut))) = history.failure {
            policies = policies.large();
        }
        self.by_list(&policies).await
    }

    /// The policy's next status takes the marker out again.
    async fn by_marker(&self, policy: &ObjectKey) -> Result<(), MarkerError> {
        let marker = Some(format!("{:032x}", fastrand::u128(..)));
        let patch = Patch::Merge(json!({"status": {"watchMarker": marker}}));
        let writing = self
            .writer
            .patch_status_and_read(policy, "plangate-marker", &patch);
        let stored: Policy = writing.await?;
        if stored.watch_marker != marker {
            return Err(MarkerError::Dropped);
        }
        self.until(|index| {
            let entry = index.policies.get(policy);
            entry.is_some_and(|entry| entry.policy.watch_marker == marker)
        })
        .await;
        Ok(())
    }

    async fn by_list(&self, policies: &Collection) -> Result<(), FenceError> {
        let (began, reached) = (Instant::now(), self.index.lock().watches.reached(KIND));
        let list = self.client.list::<Meta>(policies).await?;
        let lag = CacheLag::measure(&self.index.lock(), &list, reached);
        drop(list);
        if lag == Err(WentBackInTime) {
            relist_everything(&self.work);
        }
        let has_caught_up = |index: &Index| {
            index.watches.listed_since(KIND, began)
                || lag.as_ref().is_ok_and(|lag| lag.is_made_up(index))
        };
        if timeout(WATCH_PATIENCE, self.until(has_caught_up))
            .await
            .is_ok()
        {
            return Ok(());
        }
        tracing::warn!("the watch on policies is behind; listing them again");
        self.work.wake([Wake::Relist(KIND)]);
        let caught_up = timeout(DEADLINE, self.until(has_caught_up)).await;
        caught_up.map_err(|_| FenceError::WatchBehind)
    }

    async fn until(&self, condition: impl Fn(&Index) -> bool) {
        self.work
            .until(Topic::Policies, || condition(&self.index.lock()))
            .await;
    }
}
