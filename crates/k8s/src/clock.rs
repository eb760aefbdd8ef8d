//! The API server's clock, which stamps the plans that plangate's own annotations are compared
//! with.

use std::sync::atomic::{AtomicI64, Ordering};

use http::{HeaderMap, header};
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

#[derive(Default)]
pub(crate) struct Clock {
    /// The API server's time less ours, in seconds.
    skew: AtomicI64,
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        let skew = SignedDuration::from_secs(self.skew.load(Ordering::Relaxed));
        now.checked_add(skew).unwrap_or(now)
    }

    /// Reads the `Date` of the answer to a request that was `sent` then.
    pub fn adjust(&self, headers: &HeaderMap, sent: Timestamp) {
        let Some(date) = headers.get(header::DATE) else {
            return;
        };
        let Ok(theirs) = DateTimeParser::new().parse_timestamp(date.as_bytes()) else {
            return;
        };
        // A slow answer does not tell when it was stamped.
        if Timestamp::now().duration_since(sent) < SignedDuration::from_secs(1) {
            let skew = theirs.duration_since(sent).as_secs();
            // The header has whole seconds, so a small difference is none.
            let skew = if skew.abs() > 2 { skew } else { 0 };
            self.skew.store(skew, Ordering::Relaxed);
        }
    }
}
