//! Why an attempt failed, and what its retry waits for.

use std::time::Duration;

use crate::fence::FenceError;
use crate::writer::WriteError;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ReconcileError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Read(#[from] plangate_k8s::Error),
    /// In making sure of what it rests on.
    #[error(transparent)]
    Check(#[from] FenceError),
    #[error("it has changed since it was seen")]
    Changed,
    /// With why.
    #[error("{0}")]
    WatchDown(String),
}

/// What ends the wait for a retry early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RetryOn {
    /// The object is not as it was seen, and its watch is about to say so.
    NewVersion,
    WatchRecovery,
    PolicyEdit,
}

impl ReconcileError {
    pub fn retry_on(&self) -> RetryOn {
        match self {
            Self::Write(error) if error.is_conflict() => RetryOn::NewVersion,
            Self::Read(error) if error.is_conflict() => RetryOn::NewVersion,
            Self::Check(error) if error.is_conflict() => RetryOn::NewVersion,
            Self::Changed => RetryOn::NewVersion,
            Self::WatchDown(_) => RetryOn::WatchRecovery,
            Self::Write(_) | Self::Read(_) | Self::Check(_) => RetryOn::PolicyEdit,
        }
    }

    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Write(error) => error.retry_after(),
            Self::Read(error) => error.retry_after(),
            Self::Check(error) => error.retry_after(),
            Self::Changed | Self::WatchDown(_) => Duration::ZERO,
        }
    }
}
