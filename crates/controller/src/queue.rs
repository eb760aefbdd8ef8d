//! A work queue on kube's scheduler: each key waits at most once, and has one task at a time.

use std::collections::HashMap;
use std::hash::Hash;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube_runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

const AFTER_A_PANIC: Duration = Duration::from_secs(30);

pub(crate) struct Queue<K> {
    requests: UnboundedSender<ScheduleRequest<K>>,
    /// Until [`Queue::run`] takes it.
    receiver: Mutex<Option<UnboundedReceiver<ScheduleRequest<K>>>>,
    /// The scheduler rounds a time up to its next millisecond, but one that is past is due at once.
    created: Instant,
    activity: Mutex<Activity<K>>,
    became_idle: Notify,
}

/// What the scheduler does not tell.
struct Activity<K> {
    /// The keys that were pushed for at once and have not started, with when that last happened.
    pushed: HashMap<K, Instant>,
    /// With when they started.
    running: HashMap<K, Instant>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        let (requests, receiver) = unbounded();
        Self {
            requests,
            receiver: Mutex::new(Some(receiver)),
            created: Instant::now(),
            activity: Mutex::new(Activity {
                pushed: HashMap::new(),
                running: HashMap::new(),
            }),
            became_idle: Notify::new(),
        }
    }
}

impl<K: Clone + Eq + Hash + Send + 'static> Queue<K> {
    pub fn push(&self, key: K) {
        let before = self
            .activity
            .lock()
            .pushed
            .insert(key.clone(), Instant::now());
        if before.is_none() {
            self.push_at(key, self.created);
        }
    }

    pub fn push_after(&self, key: K, wait: Duration) {
        self.push_at(key, Instant::now() + wait);
    }

    /// Only a key's earliest time is kept, so its task sets its timers again.
    pub fn push_at(&self, message: K, run_at: Instant) {
        let request = ScheduleRequest { message, run_at };
        // It fails only at shutdown.
        self.requests.unbounded_send(request).ok();
    }

    /// When the key was last pushed for at once, if no task has started on it since.
    pub fn last_push(&self, key: &K) -> Option<Instant> {
        self.activity.lock().pushed.get(key).copied()
    }

    /// How many keys wait for nothing but their turn.
    pub fn backlog(&self) -> usize {
        self.activity.lock().pushed.len()
    }

    /// For how long the oldest running task has run.
    pub fn longest_run(&self) -> Duration {
        let oldest = self.activity.lock().running.values().min().copied();
        oldest.map_or(Duration::ZERO, |started| started.elapsed())
    }

    /// Returns once nothing runs or waits for its turn, or after `patience`.
    pub async fn idle(&self, patience: Duration) {
        let became_idle = self.became_idle.notified();
        if !self.is_idle() {
            timeout(patience, became_idle).await.ok();
        }
    }

    pub fn is_idle(&self) -> bool {
        let activity = self.activity.lock();
        activity.pushed.is_empty() && activity.running.is_empty()
    }

    /// Runs `work` for each key that is due, with when it was asked for. The first call never
    /// returns. kube has such a runner, but keeps it private to its `Controller`.
    pub async fn run<F>(&self, concurrency: usize, work: impl Fn(K, Instant) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let Some(requests) = self.receiver.lock().take() else {
            return;
        };
        let mut scheduler = pin!(scheduler(requests));
        let (mut tasks, mut keys) = (JoinSet::new(), HashMap::new());
        loop {
            let has_room = tasks.len() < concurrency;
            let next = async {
                if !has_room {
                    return scheduler.as_mut().hold().next().await;
                }
                let is_free = |key: &K| !self.activity.lock().running.contains_key(key);
                scheduler.as_mut().hold_unless(is_free).next().await
            };
            tokio::select! {
                Some(key) = next => {
                    let asked = self.start(&key);
                    keys.insert(tasks.spawn(work(key.clone(), asked)).id(), key);
                }
                Some(ended) = tasks.join_next_with_id() => {
                    let id = ended.as_ref().map_or_else(|error| error.id(), |(id, ())| *id);
                    if let Some(key) = keys.remove(&id) {
                        self.finish(key, ended.err());
                    }
                }
            }
        }
    }

    fn start(&self, key: &K) -> Instant {
        let (mut activity, now) = (self.activity.lock(), Instant::now());
        activity.running.insert(key.clone(), now);
        activity.pushed.remove(key).unwrap_or(now)
    }

    fn finish(&self, key: K, panic: Option<tokio::task::JoinError>) {
        self.activity.lock().running.remove(&key);
        if let Some(error) = panic {
            tracing::error!(%error, "a task failed, and is tried again");
            self.push_after(key, AFTER_A_PANIC);
        }
        if self.is_idle() {
            self.became_idle.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Makes each push at its second, for the second that it names. Each task takes ten seconds.
    /// Returns the seconds at which tasks started.
    async fn starts(concurrency: usize, pushes: &[(u32, char, u32)]) -> Vec<(u64, char)> {
        let (queue, zero) = (Queue::default(), Instant::now());
        let started = Arc::new(Mutex::new(Vec::new()));
        let work = queue.run(concurrency, |key, _| {
            started.lock().push((zero.elapsed().as_secs(), key));
            sleep(10 * SECOND)
        });
        let push = async {
            for &(at, key, due) in pushes {
                tokio::time::sleep_until(zero + at * SECOND).await;
                if due == at {
                    queue.push(key);
                } else {
                    queue.push_at(key, zero + due * SECOND);
                }
            }
            sleep(1000 * SECOND).await;
            assert!(queue.is_idle());
        };
        tokio::select! { () = work => {}, () = push => {} }
        started.lock().clone()
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_pushed_while_it_runs_waits_for_that_run_and_then_runs_once() {
        let pushes = [(0, 'a', 0), (1, 'a', 1), (2, 'a', 2), (3, 'b', 3)];
        assert_eq!(starts(9, &pushes).await, [(0, 'a'), (3, 'b'), (10, 'a')]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_earliest_time_wins() {
        let pushes = [(0, 'a', 60), (1, 'a', 70), (2, 'b', 60), (3, 'b', 3)];
        assert_eq!(starts(9, &pushes).await, [(3, 'b'), (60, 'a')]);
    }

    #[tokio::test(start_paused = true)]
    async fn keys_past_the_limit_wait_in_the_order_in_which_they_came() {
        let pushes = [(0, 'a', 0), (1, 'b', 1), (2, 'c', 2), (3, 'b', 3)];
        assert_eq!(starts(1, &pushes).await, [(0, 'a'), (10, 'b'), (20, 'c')]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_push_starts_its_task_without_waiting_for_a_timer() {
        let queue = Queue::default();
        let started = Arc::new(Notify::new());
        let work = queue.run(1, |(), _| {
            started.notify_one();
            async {}
        });
        let push = async {
            for _ in 0..3 {
                tokio::time::advance(Duration::from_micros(1500)).await;
                let pushed = Instant::now();
                queue.push(());
                started.notified().await;
                assert_eq!(pushed.elapsed(), Duration::ZERO);
            }
        };
        tokio::select! { () = work => {}, () = push => {} }
    }
}
