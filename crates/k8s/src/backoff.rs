//! How long to wait before trying again.

use std::time::Duration;

use crate::error::Error;

const FIRST: Duration = Duration::from_millis(200);
const CAP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    pub failures: u32,
}

impl Backoff {
    /// Doubles up to the cap, less some jitter so that what failed together retries apart.
    pub fn next_wait(&mut self) -> Duration {
        let full = FIRST.saturating_mul(1 << self.failures.min(16)).min(CAP);
        self.failures = self.failures.saturating_add(1);
        full.mul_f64(0.75 + fastrand::f64() / 4.0)
    }

    /// Never sooner than the API server asked.
    pub fn after(&mut self, error: &Error) -> Duration {
        self.next_wait().max(error.retry_after())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_up_to_the_cap() {
        let mut backoff = Backoff::default();
        let waits: Vec<_> = (0..100).map(|_| backoff.next_wait()).collect();
        assert!(waits[0] <= FIRST && waits[..8].is_sorted());
        assert!(
            waits[8..]
                .iter()
                .all(|wait| (CAP.mul_f64(0.75)..=CAP).contains(wait))
        );
    }

    #[test]
    fn retry_after_is_obeyed() {
        let error = Error::Refused {
            code: 429,
            message: String::new(),
            retry_after: Duration::from_secs(7),
        };
        assert_eq!(Backoff::default().after(&error), Duration::from_secs(7));
    }
}
