//! `/readyz` and `/healthz`. Whatever stalls the controller fails one of them.

use std::sync::Arc;
use std::time::Duration;

use super::serve::Page;
use crate::fence::Fence;
use crate::index::SharedIndex;
use crate::leader::Leadership;
use crate::work::Work;

/// Every request has a deadline, so a task that takes this long is stuck.
const STUCK: Duration = Duration::from_secs(600);

pub(crate) struct Probes {
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub leadership: Arc<Leadership>,
    pub fence: Arc<Fence>,
}

impl Probes {
    pub fn page(&self, path: &str) -> Page {
        let trouble = match path {
            "/readyz" => self.why_unready(),
            "/healthz" => why_unhealthy(&self.work),
            _ => return Page::NotFound,
        };
        trouble.map_or(Page::Ok, Page::Unavailable)
    }

    fn why_unready(&self) -> Option<String> {
        let index = self.index.lock();
        let watches = &index.watches;
        if let Some(outage) = watches.lasting_outage().or(watches.outages().next()) {
            return Some(outage.message.clone());
        }
        if !index.has_started {
            return Some("the caches are not synced yet".into());
        }
        let without_a_leader = self.leadership.stall(index.options.lease_duration);
        without_a_leader.or_else(|| self.fence.stall())
    }
}

fn why_unhealthy(work: &Work) -> Option<String> {
    let runs = [
        work.reconciles.longest_run(),
        work.statuses.longest_run(),
        work.renders.longest_run(),
        work.inspections.longest_run(),
        work.large_inspections.longest_run(),
    ];
    runs.iter()
        .any(|run| *run > STUCK)
        .then(|| "a pass is stuck".into())
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::wake::Wake;

    #[tokio::test(start_paused = true)]
    async fn healthz_fails_for_as_long_as_a_reconcile_is_stuck() {
        let work = Work::new();
        let running = work.reconciles.run(1, |_, _| sleep(2 * STUCK));
        let probing = async {
            work.wake([Wake::namespace("operators")]);
            for is_stuck in [false, true, false] {
                sleep(STUCK * 3 / 4).await;
                assert_eq!(why_unhealthy(&work).is_some(), is_stuck);
            }
        };
        tokio::select! { () = running => unreachable!("a queue runs for ever"), () = probing => {} }
    }
}
