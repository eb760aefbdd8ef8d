//! Waiting for conditions.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

/// How long any wait may take: generous, for loaded machines. `PLANGATE_PATIENCE` sets it in
/// seconds.
pub fn patience() -> Duration {
    Duration::from_secs(
        std::env::var("PLANGATE_PATIENCE")
            .ok()
            .and_then(|text| text.parse().ok())
            .unwrap_or(120),
    )
}

/// What a check returns: `true` or `Some` ends the wait.
pub trait Outcome {
    type Value;
    fn reached(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn reached(self) -> Option<T> {
        self
    }
}

/// Repeats `check` until it is reached. An error counts as "not yet", and the last one is reported
/// on a timeout.
pub async fn eventually<O: Outcome, F: Future<Output = Result<O>>>(
    what: &str,
    check: impl FnMut() -> F,
) -> Result<O::Value> {
    eventually_woken(
        what,
        check,
        Duration::from_millis(300),
        std::future::pending,
    )
    .await
}

/// Checks ever less often, down to once every `longest`, and at once when a future from `wake`
/// ends. That also counts as progress and renews the patience, so that a slow machine fails
/// nothing; an endless loop still runs out of it.
pub(crate) async fn eventually_woken<
    O: Outcome,
    F: Future<Output = Result<O>>,
    W: Future<Output = ()>,
>(
    what: &str,
    mut check: impl FnMut() -> F,
    longest: Duration,
    wake: impl Fn() -> W,
) -> Result<O::Value> {
    let (start, shortest) = (Instant::now(), Duration::from_millis(40));
    let mut progress = start;
    loop {
        let woken = wake();
        let last_error = match check().await.map(Outcome::reached) {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => String::new(),
            Err(error) => format!("; last error: {error:#}"),
        };
        if progress.elapsed() > patience() || start.elapsed() > patience() * 4 {
            return Err(anyhow!(
                "waited {:.0?} for {what}{last_error}",
                start.elapsed()
            ));
        }
        tokio::time::sleep(shortest).await;
        if tokio::time::timeout((start.elapsed() / 4).min(longest), woken)
            .await
            .is_ok()
        {
            progress = Instant::now();
        }
    }
}
