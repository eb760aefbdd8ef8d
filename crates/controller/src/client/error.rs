//! Why a request failed.

use std::time::Duration;

use plangate_api::text::cut;
use serde_json::Value;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused {
        code: u16,
        message: String,
        retry_after: Duration,
    },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("cannot read the API server's answer: {0}")]
    Unreadable(String),
    #[error("the answer is larger than {0} bytes")]
    TooLarge(usize),
    #[error("cannot load the cluster's credentials: {0}")]
    Credentials(String),
    /// Something that plangate itself refuses to go on without.
    #[error("{0}")]
    Unmet(String),
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self {
            Some(*code)
        } else {
            None
        }
    }

    pub fn retry_after(&self) -> Duration {
        if let Self::Refused { retry_after, .. } = self {
            *retry_after
        } else {
            Duration::ZERO
        }
    }

    /// The object is not as it was seen, so the watch is about to bring news.
    pub(crate) fn conflict(message: &str) -> Self {
        Self::Refused {
            code: 409,
            message: message.into(),
            retry_after: Duration::ZERO,
        }
    }

    /// A watch cannot go on from where it was.
    pub(crate) fn expired() -> Self {
        Self::Refused {
            code: 410,
            message: "the watch has ended".into(),
            retry_after: Duration::ZERO,
        }
    }

    /// From the body of a failed response, or of a watch's `ERROR` event.
    pub(crate) fn from_status(code: u16, body: &[u8], retry_after: Duration) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let code = status["code"]
            .as_u64()
            .and_then(|code| code.try_into().ok())
            .unwrap_or(code);
        let message = status["message"]
            .as_str()
            .map_or_else(|| format!("the API server answered {code}"), str::to_owned);
        let retry_after = retry_after.max(Duration::from_secs(
            status["details"]["retryAfterSeconds"].as_u64().unwrap_or(0),
        ));
        Self::Refused {
            code,
            message: cut(message, 1024),
            retry_after: retry_after.min(Duration::from_secs(3600)),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub(super) fn unreachable(error: kube::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    Error::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
}
