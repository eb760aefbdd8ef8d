//! One pass over one namespace: evaluate, make the next writes, and again, until nothing is left to do.
//!
//! Each round decides on the cache as it is at that moment, and only once it holds a permit to send a request, so that
//! no write waits in line on an old decision.

mod conclude;
mod jobs;
mod memory;
mod plans;
mod write;

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use plangate_api::{
    Kind,
    olm::{OperatorGroup, Subscription},
    text::printable,
};
use plangate_policy::{Member, Surroundings, evaluate};
use tokio::time::Instant;

pub(crate) use self::memory::Memory;
use self::{
    conclude::Outcome,
    jobs::{Job, Task},
    memory::Attempt,
};
use crate::{
    cache::{Cache, Watched},
    client::{Error, Path},
    context::Context,
    lookups,
};

/// A pass that has not settled by then starts afresh, behind the others.
const ROUNDS: usize = 24;
/// One namespace never takes more permits than this, so that its slow requests cannot hold up the rest.
const PERMITS: usize = 8;

struct Pass {
    context: Arc<Context>,
    namespace: String,
    /// Nothing irreversible is done before the policies are known to be current as of this moment.
    as_of: Instant,
    /// The `as_of` for which the policies' look-ups were last confirmed.
    looked_up: Option<Instant>,
    /// The UIDs of the plans that were known at that moment.
    plans_seen: HashSet<String>,
    /// The kinds that were listed uncached in this pass.
    refreshed: Vec<Kind>,
    /// The split plan that this pass has filled, by UID.
    filled: Option<String>,
}

enum Step {
    Done,
    /// The jobs must wait for the policies to be confirmed.
    Confirm(Vec<Attempt>),
    /// Likewise for what their templates look up.
    LookUp(Vec<Attempt>),
    /// The jobs create what must not be there twice, so the cache's word is not taken for its absence.
    Refresh(Kind, Vec<Attempt>),
    Run(Vec<Job>),
}

pub(crate) async fn pass(context: Arc<Context>, namespace: String, asked: Instant) {
    let Some(mut pass) = Pass::begin(context.clone(), namespace, asked) else { return };
    for _ in 0..ROUNDS {
        let Ok(permit) = context.permits.acquire().await else { return };
        if !context.leadership.leads() {
            return;
        }
        // Boxed, so that thousands of passes that wait for a permit stay small.
        match pass.next_step() {
            Step::Done => return context.metrics.decisions.observe(asked.elapsed().as_secs_f64()),
            Step::Confirm(attempts) => {
                drop(permit);
                let policy = attempts.iter().flat_map(|attempt| &attempt.policies).map(|(policy, _)| policy).next();
                let confirmed = Box::pin(context.freshness.confirm(&context, pass.as_of, policy)).await;
                pass.fail_all(attempts, confirmed);
            }
            Step::LookUp(attempts) => {
                let confirmed = Box::pin(lookups::confirm(&context, &pass.namespace, pass.as_of)).await;
                pass.looked_up = confirmed.is_ok().then_some(pass.as_of);
                pass.fail_all(attempts, confirmed);
            }
            Step::Refresh(Kind::OperatorGroup, attempts) => Box::pin(pass.refresh::<OperatorGroup>(attempts)).await,
            Step::Refresh(_, attempts) => Box::pin(pass.refresh::<Subscription>(attempts)).await,
            Step::Run(jobs) => {
                let more: Vec<_> =
                    (1..jobs.len().min(PERMITS)).map_while(|_| context.permits.try_acquire().ok()).collect();
                Box::pin(pass.run(jobs, 1 + more.len())).await;
            }
        }
    }
    context.passes.push(pass.namespace);
}

impl Pass {
    /// `None` where there can be nothing to do.
    fn begin(context: Arc<Context>, namespace: String, as_of: Instant) -> Option<Self> {
        let mut cache = context.cache.lock();
        let plans = cache.inventory.plans.in_namespace(&namespace);
        let plans_seen = plans.iter().filter(|plan| plan.awaits_approval()).map(|plan| plan.meta.uid.clone()).collect();
        let marked = cache.inventory.subscriptions.in_namespace(&namespace).iter().any(|s| s.marked_by().is_some());
        let half_made = plans.iter().any(|plan| plan.split_from().is_some() && !plan.approved);
        if !context.leadership.leads() || !(cache.homes.contains_key(&namespace) || marked || half_made) {
            cache.memories.remove(&namespace);
            return None;
        }
        drop(cache);
        context.metrics.passes.inc();
        Some(Self { context, namespace, as_of, looked_up: None, plans_seen, refreshed: Vec::new(), filled: None })
    }

    fn next_step(&mut self) -> Step {
        let context = self.context.clone();
        let mut cache = context.cache.lock();
        loop {
            let outcome = self.evaluate(&mut cache);
            let (jobs, waiting) = self.due_jobs(&cache, &outcome);
            let attempts = || jobs.iter().map(|job| job.attempt.clone()).collect();
            if jobs.is_empty() {
                self.conclude(&mut cache, outcome, &waiting);
                return Step::Done;
            }
            if let Some(why) = cache.blind_spot().filter(|_| jobs.iter().any(Job::is_irreversible)) {
                let error = Error::Unmet(why.to_owned());
                for job in jobs.into_iter().filter(Job::is_irreversible) {
                    self.fail(&mut cache, job.attempt, &error, true);
                }
                continue;
            }
            for plan in cache.inventory.plans.in_namespace(&self.namespace).iter().filter(|plan| plan.awaits_approval())
            {
                if plan.split_from().is_none() && self.plans_seen.insert(plan.meta.uid.clone()) {
                    self.as_of = Instant::now();
                }
            }
            let current = context.freshness.is_confirmed(self.as_of);
            let looked_up =
                self.looked_up == Some(self.as_of) || lookups::relied_on(&cache, &self.namespace).next().is_none();
            let unconfirmed = |job: &Job| job.is_irreversible() && !(current && looked_up);
            if jobs.iter().all(unconfirmed) {
                return if current { Step::LookUp(attempts()) } else { Step::Confirm(attempts()) };
            }
            let unrefreshed = |job: &Job| {
                job.creates().filter(|kind| {
                    matches!(kind, Kind::OperatorGroup | Kind::Subscription) && !self.refreshed.contains(kind)
                })
            };
            if let Some(kind) = jobs.iter().find_map(unrefreshed) {
                return Step::Refresh(
                    kind,
                    jobs.iter().filter(|job| job.creates() == Some(kind)).map(|job| job.attempt.clone()).collect(),
                );
            }
            let jobs: Vec<_> = jobs.into_iter().filter(|job| !unconfirmed(job)).collect();
            // The violation goes on record before its repair.
            for (policy, assessment) in jobs.iter().filter_map(Job::reported) {
                cache.policies.get_mut(policy).into_iter().for_each(|entry| entry.record(&context, assessment));
            }
            return Step::Run(jobs);
        }
    }

    fn evaluate(&self, cache: &mut Cache) -> Outcome {
        let (context, namespace) = (&self.context, self.namespace.as_str());
        let homes = [namespace, ""].into_iter().take(if namespace.is_empty() { 1 } else { 2 });
        let entries =
            homes.filter_map(|home| cache.homes.get(home)).flatten().filter_map(|name| cache.policies.get(name));
        let policies: Vec<_> =
            entries.map(|entry| Member { reading: &entry.reading, status: entry.status() }).collect();
        let memory = cache.memories.entry(self.namespace.clone()).or_default();
        let outdated_since = std::mem::take(&mut memory.outdated_since);
        let evaluation = evaluate(Surroundings {
            namespace,
            inventory: &cache.inventory,
            policies: &policies,
            offers: &cache.offers,
            own_namespace: Some(&context.options.own_namespace),
            outdated_since: &outdated_since,
            now: context.client.now(),
        });
        memory.outdated_since.clone_from(&evaluation.decision.outdated_since);
        self.announce_approvals(&cache.inventory, memory, &evaluation);
        Outcome {
            assessments: evaluation.assessments(),
            releases: evaluation.releases(|policy| context.options.in_scope(policy)),
            claims: evaluation.claims,
            decision: evaluation.decision,
        }
    }

    async fn refresh<T: Watched>(&mut self, attempts: Vec<Attempt>) {
        let listed = self.context.client.list::<T>(&Path::all(T::KIND, &self.namespace)).await;
        let learned = listed.map(|objects| {
            objects.into_iter().for_each(|object| self.context.cache.lock().learn(object));
            self.refreshed.push(T::KIND);
        });
        self.fail_all(attempts, learned);
    }

    async fn run(&mut self, jobs: Vec<Job>, concurrency: usize) {
        let filled =
            stream::iter(jobs).map(|job| self.run_one(job)).buffer_unordered(concurrency).collect::<Vec<_>>().await;
        self.filled = filled.into_iter().flatten().next().or(self.filled.take());
    }

    /// Returns the UID of the plan that it has filled, if that was the job.
    async fn run_one(&self, Job { attempt, task }: Job) -> Option<String> {
        let mut filled = None;
        let outcome = match task {
            Task::Write(write, assessed) => self.write(&write).await.map(|written| {
                let mut cache = self.context.cache.lock();
                tracing::info!(
                    policy = attempt.policies.first().map(|(policy, _)| policy.to_string()),
                    "did {}",
                    attempt.what
                );
                if let Some((entry, assessment)) =
                    assessed.and_then(|(policy, assessment)| Some((cache.policies.get_mut(&policy)?, assessment)))
                {
                    entry.record(&self.context, &assessment.after_write(&written.uid));
                }
            }),
            Task::Plan(step) => self.act(step).await.map(|uid| filled = uid),
        };
        let mut cache = self.context.cache.lock();
        let memory = cache.memories.entry(self.namespace.clone()).or_default();
        if let Err(error) = outcome.and_then(|()| memory.succeeded(&attempt)) {
            self.fail(&mut cache, attempt, &error, false);
        }
        filled
    }

    fn fail_all(&self, attempts: Vec<Attempt>, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            let mut cache = self.context.cache.lock();
            attempts
                .into_iter()
                .for_each(|attempt| self.fail(&mut cache, Attempt { deletion: false, ..attempt }, &error, false));
        }
    }

    fn fail(&self, cache: &mut Cache, attempt: Attempt, error: &Error, blind: bool) {
        if let Some(message) = cache.memories.entry(self.namespace.clone()).or_default().failed(attempt, error, blind) {
            self.context.metrics.error("pass");
            tracing::warn!(namespace = self.namespace, "{}", printable(&message));
        }
    }
}
