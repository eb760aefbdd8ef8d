//! Why a fact could not be made current.

use std::time::Duration;

use plangate_api::ObjectKey;
use plangate_k8s::Error;

use crate::index::WATCHED;
use crate::wake::Wake;
use crate::work::Work;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum FenceError {
    #[error(transparent)]
    Request(#[from] Error),
    #[error("the watch on policies is behind")]
    WatchBehind,
    #[error("the API server has gone back in time")]
    WentBackInTime,
    #[error("what policy {0} looks up has changed, or cannot be read")]
    LookupChanged(ObjectKey),
    #[error("the package server has not been asked in time")]
    PackagesNotAsked,
    #[error("its bundle has not been read again in time")]
    NotInspected,
}

impl FenceError {
    /// The index is about to change, and the write with it.
    pub fn is_conflict(&self) -> bool {
        match self {
            Self::Request(error) => error.is_conflict(),
            Self::WentBackInTime | Self::LookupChanged(_) | Self::NotInspected => true,
            Self::WatchBehind | Self::PackagesNotAsked => false,
        }
    }

    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Request(error) => error.retry_after(),
            _ => Duration::ZERO,
        }
    }
}

/// What to do about [`FenceError::WentBackInTime`].
pub(super) fn relist_everything(work: &Work) {
    tracing::warn!(
        "the API server has gone back in time, as after a restore; listing everything again"
    );
    work.wake(WATCHED.map(Wake::Relist));
}
