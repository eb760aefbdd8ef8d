//! Takes one step after another, and reports what the last round has found.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plangate_api::keys;
use plangate_resolver::{Hold, JudgedPlan, Staleness};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tracing::Instrument;

use super::error::ReconcileError;
use super::inspections;
use super::job::Job;
use super::key::WriteKey;
use super::outcome::Outcome;
use super::state::{NamespaceState, Progress};
use super::step::{Round, Step, next_step};
use super::tasks::TaskRunner;
use super::view::NamespaceView;
use crate::events::Events;
use crate::fence::Fence;
use crate::historian;
use crate::index::{Index, SharedIndex};
use crate::leader::Leadership;
use crate::metrics::Metrics;
use crate::now::Now;
use crate::proof::Confirmed;
use crate::wake::{CatalogQuery, ReconcileKey, Wake};
use crate::work::Work;
use crate::writer::Writer;

/// Requests in flight on behalf of namespaces.
const REQUESTS: u32 = 24;
/// One namespace never takes more, so that its slow requests cannot hold up the rest.
const REQUESTS_OF_ONE: usize = 8;
/// After a reconcile that has run out of rounds.
const REST: Duration = Duration::from_secs(1);
/// A package server can lag behind OLM, so its word that a CSV is withdrawn is asked for this
/// often.
const ASK_AGAIN: Duration = Duration::from_secs(8);

pub(crate) struct Reconciler {
    index: SharedIndex,
    work: Arc<Work>,
    leadership: Arc<Leadership>,
    metrics: Arc<Metrics>,
    fence: Arc<Fence>,
    tasks: TaskRunner,
    permits: Semaphore,
    /// Each is taken out while its namespace is reconciled.
    states: Mutex<HashMap<ReconcileKey, Box<NamespaceState>>>,
}

impl Reconciler {
    pub fn new(
        writer: &Arc<Writer>,
        fence: Arc<Fence>,
        events: Arc<Events>,
        metrics: &Arc<Metrics>,
    ) -> Self {
        Self {
            index: writer.index.clone(),
            work: writer.work.clone(),
            leadership: writer.leadership.clone(),
            metrics: metrics.clone(),
            fence,
            tasks: TaskRunner {
                writer: writer.clone(),
                events,
                index: writer.index.clone(),
                work: writer.work.clone(),
                metrics: metrics.clone(),
            },
            permits: Semaphore::new(REQUESTS as usize),
            states: Mutex::default(),
        }
    }

    /// Forgets what this replica remembered when it last led.
    pub fn forget_everything(&self) {
        self.states.lock().clear();
        self.metrics.holds.lock().clear();
    }

    /// Returns once no write of a reconcile is in flight.
    pub async fn drain(&self) {
        self.permits.acquire_many(REQUESTS).await.ok();
    }

    pub async fn reconcile(self: Arc<Self>, key: ReconcileKey, asked: Instant) {
        let state = self.states.lock().remove(&key);
        // An upgrade frees its turn in a namespace that has no policy too.
        self.move_the_line(&mut self.index.lock(), None);
        if !self.leadership.leads() || !self.view(&self.index.lock(), &key).is_managed() {
            return self.forget(&key);
        }
        self.metrics.reconciles.inc();
        let mut state = state.unwrap_or_default();
        let span = tracing::info_span!("reconcile", namespace = %key);
        self.take_steps(&key, &mut state).instrument(span).await;
        if self.leadership.leads() {
            self.metrics
                .decisions
                .observe(asked.elapsed().as_secs_f64());
            self.states.lock().insert(key, state);
        }
    }

    async fn take_steps(&self, key: &ReconcileKey, state: &mut NamespaceState) {
        let mut progress = Progress::new(Instant::now());
        loop {
            let permit = self.permits.acquire().await;
            if !self.leadership.leads() {
                return;
            }
            // The futures are boxed, so that thousands of reconciles that wait for a permit are
            // small.
            match self.decide(key, state, &mut progress) {
                Step::Run(jobs) => Box::pin(self.run(jobs, state, &mut progress)).await,
                Step::Confirm(facts, attempts) => {
                    drop(permit);
                    let policy = attempts.iter().find_map(|attempt| attempt.policies.first());
                    let confirming = self.fence.confirm(&facts, policy.map(|it| &it.policy));
                    if let Err(error) = Box::pin(confirming).await {
                        for attempt in attempts {
                            self.tasks.failed(attempt, &error.clone().into(), state);
                        }
                    }
                }
                Step::Postpone(attempts, why) => {
                    for attempt in attempts {
                        self.tasks
                            .failed(attempt, &ReconcileError::WatchDown(why.clone()), state);
                    }
                }
                Step::Done { is_cut_short, .. } => {
                    if is_cut_short {
                        self.work.reconciles.push_after(key.clone(), REST);
                    }
                    return;
                }
            }
        }
    }

    /// One round under the index's lock. If it is the last, its outcome is reported.
    fn decide(
        &self,
        key: &ReconcileKey,
        state: &mut NamespaceState,
        progress: &mut Progress,
    ) -> Step {
        let mut index = self.index.lock();
        self.move_the_line(&mut index, key.namespace());
        let view = self.view(&index, key);
        let Round {
            mut outcome,
            step,
            due_since,
        } = next_step(view, state, progress);
        progress.take_in(&outcome, due_since);
        state.outdated_since = std::mem::take(&mut outcome.decision.outdated_since);

        self.announce_unanswered_approvals(view, state);
        for event in outcome.objections.drain(..) {
            self.metrics.against_policy.inc();
            self.tasks.events.announce(event);
        }
        if let Some(namespace) = key.namespace() {
            index.approved_by_others.remove(namespace);
        }
        for update in outcome.history.drain(..) {
            historian::announce(&update, &self.metrics);
            self.work.wake(index.histories.take_in(update));
        }
        if let Step::Done { waiting, .. } = &step {
            self.conclude(&mut index, key, state, &outcome, waiting);
        }
        step
    }

    fn move_the_line(&self, index: &mut Index, decided: Option<&str>) {
        let now = self.tasks.writer.client.now();
        self.work.wake(index.move_the_line(decided, now));
    }

    /// It holds one permit, and takes what others are free. The jobs without one are decided again.
    async fn run(
        &self,
        mut jobs: Vec<Job<Confirmed>>,
        state: &mut NamespaceState,
        progress: &mut Progress,
    ) {
        let more = (jobs.len().min(REQUESTS_OF_ONE) - 1).min(self.permits.available_permits());
        let _more = self.permits.try_acquire_many(more as u32);
        if jobs.len() > 1 + more {
            jobs.truncate(1 + more);
            // A long list of jobs is no sign of a reconcile that cannot settle, so this round and
            // its check do not count.
            progress.rounds = progress.rounds.saturating_sub(2);
        }
        self.tasks.run(jobs, state, progress).await;
    }

    fn conclude(
        &self,
        index: &mut Index,
        key: &ReconcileKey,
        state: &mut NamespaceState,
        outcome: &Outcome,
        waiting: &HashSet<WriteKey>,
    ) {
        let now = Now::read(&self.tasks.writer.client);
        state.retries.keep_only(waiting);
        state.fights.forget_old_ones(now.instant);
        let namespace = key.namespace().unwrap_or_default();
        let asked = inspections::ask(index, namespace, &outcome.decision, now.instant);
        self.work.wake(asked.wakes);
        if asked.provisional_until.is_none() {
            self.report(index, key, state, outcome, now);
        }

        let timers = [
            outcome.wake_at.and_then(|at| now.instant_after(at)),
            state.retries.next(),
            state.fights.next_change(now.instant),
            self.ask_again_about_withdrawals(index, outcome, now.instant),
            asked.provisional_until,
            asked.next,
        ];
        if let Some(at) = timers.into_iter().flatten().min() {
            self.work.reconciles.push_at(key.clone(), at);
        }
    }

    fn report(
        &self,
        index: &mut Index,
        key: &ReconcileKey,
        state: &mut NamespaceState,
        outcome: &Outcome,
        now: Now,
    ) {
        for (policy, assessment) in &outcome.assessments {
            if !assessment.provisional {
                self.work.wake(index.record(policy, assessment, now.wall));
            }
            self.work
                .wake(index.set_failure(policy, state.failure_of(policy)));
        }

        for event in state.holds.update(self.view(index, key), outcome) {
            self.tasks.events.announce(event);
        }
        if let Some(namespace) = key.namespace() {
            let mut holds = self.metrics.holds.lock();
            if state.holds.current.is_empty() {
                holds.remove(namespace);
            } else {
                holds.insert(namespace.to_owned(), state.holds.current.clone());
            }
        }
    }

    /// Returns when to do so next, if any CSV is held as withdrawn.
    fn ask_again_about_withdrawals(
        &self,
        index: &mut Index,
        outcome: &Outcome,
        now: Instant,
    ) -> Option<Instant> {
        let mut next = None;
        for (csv, hold) in outcome.decision.plans.iter().flat_map(JudgedPlan::holds) {
            if !matches!(hold, Hold::Outdated(Staleness::Withdrawn(_))) {
                continue;
            }
            next = Some(now + ASK_AGAIN);
            let claim = outcome
                .exact_claims()
                .find(|claim| claim.package == csv.package);
            let entry = claim.and_then(|claim| index.policies.get(&claim.policy));
            let lately = now.checked_sub(ASK_AGAIN).unwrap_or(now);
            if let Some(key) = entry.and_then(|entry| entry.resolved.package_query.clone())
                && !index.packages.was_asked(&key, lately)
            {
                index.packages.ask_at(&key, now);
                self.work.wake([Wake::Catalog(CatalogQuery::of(&key))]);
            }
        }
        next
    }

    /// The watch tells whether an approval whose answer was lost has landed.
    fn announce_unanswered_approvals(&self, view: NamespaceView, state: &mut NamespaceState) {
        for event in std::mem::take(&mut state.unanswered_approvals) {
            match view.plan(&event.object.name) {
                Some(plan) if !plan.approved => state.unanswered_approvals.push(event),
                Some(plan) if plan.meta.annotations.has(keys::APPROVAL) => {
                    self.tasks.announce_approval(event);
                }
                _ => {}
            }
        }
    }

    fn forget(&self, key: &ReconcileKey) {
        if let Some(namespace) = key.namespace() {
            self.index.lock().approved_by_others.remove(namespace);
            self.metrics.holds.lock().remove(namespace);
        }
    }

    fn view<'a>(&self, index: &'a Index, key: &'a ReconcileKey) -> NamespaceView<'a> {
        NamespaceView {
            index,
            namespace: key.namespace(),
            last_news: self.work.reconciles.last_push(key),
            now: Now::read(&self.tasks.writer.client),
        }
    }
}
