//! A work queue: each key waits at most once, and is worked on by one task at a time.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};

pub(crate) struct Queue<K> {
    state: Mutex<State<K>>,
    pushed: Notify,
    drained: Notify,
}

struct State<K> {
    /// When each key is due, and when it was last pushed for at once.
    waiting: HashMap<K, (Instant, Instant)>,
    /// The waiting keys that are not running.
    order: BTreeSet<(Instant, K)>,
    running: HashMap<K, Instant>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        let state = State {
            waiting: HashMap::new(),
            order: BTreeSet::new(),
            running: HashMap::new(),
        };
        Self {
            state: Mutex::new(state),
            pushed: Notify::new(),
            drained: Notify::new(),
        }
    }
}

impl<K: Clone + Ord + Hash + Send + 'static> Queue<K> {
    pub fn push(&self, key: K) {
        self.push_at(key, Instant::now());
    }

    pub fn push_after(&self, key: K, wait: Duration) {
        self.push_at(key, Instant::now() + wait);
    }

    /// Only a key's earliest time is kept, so whoever works on it sets its timers again.
    pub fn push_at(&self, key: K, due: Instant) {
        let now = Instant::now();
        let mut state = self.state.lock();
        let before = state.waiting.get(&key).map(|(before, _)| *before);
        let due = before.map_or(due, |before| before.min(due));
        state.waiting.insert(key.clone(), (due, now));
        if before != Some(due) && !state.running.contains_key(&key) {
            if let Some(before) = before {
                state.order.remove(&(before, key.clone()));
            }
            state.order.insert((due, key));
            self.pushed.notify_one();
        }
    }

    /// When the key was last pushed, if it is due.
    pub fn last_push(&self, key: &K) -> Option<Instant> {
        let (due, pushed) = self.state.lock().waiting.get(key).copied()?;
        (due <= Instant::now()).then_some(pushed.max(due))
    }

    pub fn len(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// For how long the oldest running task has run.
    pub fn longest_run(&self) -> Duration {
        self.state
            .lock()
            .running
            .values()
            .min()
            .map_or(Duration::ZERO, Instant::elapsed)
    }

    /// Returns once nothing runs or is due, or after `patience`.
    pub async fn idle(&self, patience: Duration) {
        let drained = self.drained.notified();
        if !self.state.lock().is_idle() {
            timeout(patience, drained).await.ok();
        }
    }

    /// Runs `work` for each due key, with the time of the last thing that asked for it. Never returns.
    pub async fn run<F>(&self, concurrency: usize, work: impl Fn(K, Instant) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (mut tasks, mut keys) = (JoinSet::new(), HashMap::new());
        loop {
            let mut next = None;
            while tasks.len() < concurrency {
                let taken = self.state.lock().take();
                match taken {
                    Ok((key, asked)) => {
                        keys.insert(tasks.spawn(work(key.clone(), asked)).id(), key)
                    }
                    Err(due) => {
                        next = due;
                        break;
                    }
                };
            }
            tokio::select! {
                () = self.pushed.notified() => {}
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
                Some(ended) = tasks.join_next_with_id() => {
                    let id = ended.as_ref().map_or_else(tokio::task::JoinError::id, |(id, ())| *id);
                    let Some(key) = keys.remove(&id) else { continue };
                    if let Err(error) = ended {
                        tracing::error!(%error, "a task failed, and is tried again");
                        self.push_after(key.clone(), Duration::from_secs(30));
                    }
                    let mut state = self.state.lock();
                    state.finish(key);
                    if state.is_idle() {
                        self.drained.notify_waiters();
                    }
                }
            }
        }
    }
}

impl<K: Clone + Ord + Hash> State<K> {
    /// The next key that is due, or else when one will be.
    fn take(&mut self) -> Result<(K, Instant), Option<Instant>> {
        let now = Instant::now();
        if let Some((due, _)) = self.order.first().filter(|(due, _)| *due > now) {
            return Err(Some(*due));
        }
        let (due, key) = self.order.pop_first().ok_or(None)?;
        let pushed = self.waiting.remove(&key).map_or(now, |(_, pushed)| pushed);
        self.running.insert(key.clone(), now);
        Ok((key, pushed.max(due)))
    }

    fn finish(&mut self, key: K) {
        self.running.remove(&key);
        if let Some((due, _)) = self.waiting.get(&key) {
            self.order.insert((*due, key));
        }
    }

    fn is_idle(&self) -> bool {
        self.running.is_empty()
            && self
                .order
                .first()
                .is_none_or(|(due, _)| *due > Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_pushed_while_it_runs_waits_for_that_run_and_then_runs_once() {
        let queue = Queue::default();
        queue.push("a");
        assert_eq!(queue.state.lock().take().map(|(key, _)| key), Ok("a"));
        queue.push("a");
        queue.push("a");
        let mut state = queue.state.lock();
        assert_eq!(state.take(), Err(None));
        state.finish("a");
        assert!(state.take().is_ok());
        state.finish("a");
        assert!(state.is_idle() && state.waiting.is_empty());
    }

    #[test]
    fn the_earliest_time_wins() {
        let queue = Queue::default();
        let later = Instant::now() + Duration::from_secs(3600);
        queue.push_at("a", later);
        queue.push_at("a", later + Duration::from_secs(1));
        assert_eq!(queue.state.lock().take(), Err(Some(later)));
        queue.push("a");
        assert!(queue.state.lock().take().is_ok());
    }
}
