//! Why a request failed.

use std::sync::Arc;
use std::time::Duration;

use kube::core::Status;
use kube_runtime::watcher;
use plangate_api::text::cut;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// It can be cloned, since callers that share a request share its failure.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused {
        code: u16,
        message: String,
        retry_after: Duration,
    },
    #[error("cannot reach the API server: {}", root_cause(.0.as_ref()))]
    Unreachable(Arc<kube::Error>),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("cannot read the API server's answer: {0}")]
    Unreadable(Arc<serde_json::Error>),
    #[error("the answer is too large")]
    TooLarge,
    #[error("the watch has ended")]
    WatchEnded,
    #[error("the cluster has no such kind")]
    NoSuchKind,
    #[error("cannot form a request: {0}")]
    BadRequest(Arc<kube::core::request::Error>),
    #[error("cannot load the cluster's credentials: {0}")]
    Credentials(Arc<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }

    /// The object has changed or gone since it was seen, so its watch is about to bring news.
    pub fn is_conflict(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// Watches expire as a matter of course.
    pub fn is_expired_watch(&self) -> bool {
        matches!(self, Self::WatchEnded | Self::Refused { code: 410, .. })
    }

    /// `retry_after` is the header's, which a proxy may send without a body.
    pub(crate) fn refused(status: Status, retry_after: Duration) -> Self {
        let in_body = status.details.map_or(0, |it| it.retry_after_seconds);
        let retry_after = retry_after.max(Duration::from_secs(in_body.into()));
        let message = if status.message.is_empty() {
            format!("the API server answered {}", status.code)
        } else {
            cut(status.message, 1024)
        };
        Self::Refused {
            code: status.code,
            message,
            retry_after: retry_after.min(LONGEST_RETRY_AFTER),
        }
    }

    pub(crate) fn credentials(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Credentials(Arc::new(error))
    }
}

type Cause = dyn std::error::Error + 'static;

fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn root_cause(error: &Cause) -> &Cause {
    causes(error).last().unwrap_or(error)
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        // Where kube makes the request, it does so through our client, and wraps what that reports.
        if let Some(ours) = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        match error {
            kube::Error::Api(status) => Self::refused(*status, Duration::ZERO),
            kube::Error::BuildRequest(error) => error.into(),
            kube::Error::Discovery(_) => Self::NoSuchKind,
            kube::Error::SerdeError(error) => error.into(),
            other => Self::Unreachable(Arc::new(other)),
        }
    }
}

impl From<watcher::Error> for Error {
    fn from(error: watcher::Error) -> Self {
        match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => error.into(),
            watcher::Error::WatchError(status) => Self::refused(*status, Duration::ZERO),
            watcher::Error::NoResourceVersion => Self::WatchEnded,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(Arc::new(error))
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::BadRequest(Arc::new(error))
    }
}
