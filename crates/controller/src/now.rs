//! One moment on both clocks, for the functions that read neither.

use std::time::Duration;

use jiff::Timestamp;
use plangate_k8s::Client;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// The API server's clock, for what is stored or compared with what is stored.
    pub wall: Timestamp,
    /// Our own monotonic clock, for timers and for the order of our requests.
    pub instant: Instant,
}

impl Now {
    pub fn read(client: &Client) -> Self {
        Self {
            wall: client.now(),
            instant: Instant::now(),
        }
    }

    /// The first instant that is surely past `at`.
    pub fn instant_after(self, at: Timestamp) -> Option<Instant> {
        let wait = Duration::try_from(at.duration_since(self.wall)).unwrap_or_default();
        self.instant.checked_add(wait + Duration::from_millis(2))
    }
}
