//! One pass over one namespace: evaluate, make the next writes, and again, until nothing is left to do.
//!
//! Each round decides on the cache as it is at that moment, and only once it holds a permit to send a request, so that
//! no write waits in line on an old decision.

mod conclude;
mod facts;
mod fights;
mod holds;
mod jobs;
mod key;
mod memory;
mod plans;
mod write;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use plangate_api::{Name, marks, text::printable};
use plangate_policy::{Member, Surroundings, evaluate};
use tokio::time::Instant;

pub(crate) use self::memory::Memory;
use self::{
    conclude::Outcome,
    facts::Fact,
    jobs::{Job, Task},
    key::WriteKey,
    memory::{Attempt, Cause},
};
use crate::{cache::Cache, client::Error, context::Context};

/// A pass that has not settled by then reports what it has found, and starts afresh after [`REST`].
const ROUNDS: usize = 48;
const REST: Duration = Duration::from_secs(1);
/// One namespace never takes more permits than this, so that its slow requests cannot hold up the rest.
const PERMITS: usize = 8;

struct Pass {
    context: Arc<Context>,
    namespace: String,
    /// When the pass began, or last did something irreversible. No check from before then counts.
    began: Instant,
    /// For each job that is due, a moment after whatever called for it. What it rests on must be current as of then.
    due_since: HashMap<(WriteKey, Vec<(Name, i64)>), Instant>,
    /// By policy: the moment as of which its look-ups were confirmed.
    looked_up: HashMap<Name, Instant>,
    /// The split plan that this pass has filled, by UID.
    filled: Option<String>,
}

enum Step {
    Done,
    /// The jobs must wait until these are known to be current, each as of its moment.
    Confirm(BTreeMap<Fact, Instant>, Vec<Attempt>),
    Run(Vec<Job>),
}

pub(crate) async fn pass(context: Arc<Context>, namespace: String, asked: Instant) {
    let Some(mut pass) = Pass::begin(context.clone(), namespace) else {
        return;
    };
    let mut rounds = 0;
    loop {
        let Ok(permit) = context.permits.acquire().await else {
            return;
        };
        if !context.leadership.leads() {
            return;
        }
        rounds += 1;
        // Boxed, so that thousands of passes that wait for a permit stay small.
        match pass.next_step(rounds > ROUNDS) {
            Step::Done => {
                return context
                    .metrics
                    .decisions
                    .observe(asked.elapsed().as_secs_f64());
            }
            Step::Confirm(facts, attempts) => {
                drop(permit);
                Box::pin(pass.confirm(facts, attempts)).await;
            }
            Step::Run(mut jobs) => {
                let more: Vec<_> = (1..jobs.len().min(PERMITS))
                    .map_while(|_| context.permits.try_acquire().ok())
                    .collect();
                // The rest are decided again. A long list of them is no sign of a pass that cannot settle.
                if jobs.len() > 1 + more.len() {
                    jobs.truncate(1 + more.len());
                    rounds = rounds.saturating_sub(2);
                }
                Box::pin(pass.run(jobs)).await;
            }
        }
    }
}

impl Pass {
    /// `None` where there can be nothing to do.
    fn begin(context: Arc<Context>, namespace: String) -> Option<Self> {
        let mut cache = context.cache.lock();
        let marked = cache
            .inventory
            .subscriptions
            .in_namespace(&namespace)
            .iter()
            .any(|subscription| {
                let has = |key| subscription.meta.annotations.has(key);
                [marks::MANAGED, marks::MANUAL_FOR, marks::VETOES]
                    .into_iter()
                    .any(has)
                    || (has(marks::CREATED_BY) && subscription.installed_csv().is_none())
            });
        let plans = cache.inventory.plans.in_namespace(&namespace);
        let half_made = plans
            .iter()
            .any(|plan| plan.split_from().is_some() && !plan.approved);
        if !context.leadership.leads()
            || !(cache.homes.contains_key(&namespace) || marked || half_made)
        {
            cache.memories.remove(&namespace);
            return None;
        }
        drop(cache);
        context.metrics.passes.inc();
        let (due_since, looked_up) = (HashMap::new(), HashMap::new());
        Some(Self {
            context,
            namespace,
            began: Instant::now(),
            due_since,
            looked_up,
            filled: None,
        })
    }

    fn next_step(&mut self, out_of_rounds: bool) -> Step {
        let context = self.context.clone();
        let mut cache = context.cache.lock();
        loop {
            let outcome = self.evaluate(&mut cache);
            let (jobs, mut waiting) = self.due_jobs(&cache, &outcome);
            if jobs.is_empty() || out_of_rounds {
                if !jobs.is_empty() {
                    context.passes.push_after(self.namespace.clone(), REST);
                }
                waiting.extend(jobs.into_iter().map(|job| job.attempt.what));
                self.conclude(&mut cache, outcome, &waiting);
                return Step::Done;
            }
            if let Some(why) = cache
                .blind_spot()
                .filter(|_| jobs.iter().any(Job::is_irreversible))
            {
                let error = Error::Unmet(why.to_owned());
                for job in jobs.into_iter().filter(Job::is_irreversible) {
                    self.fail(&mut cache, job.attempt, &error, Cause::WatchDown);
                }
                continue;
            }
            let step = self.run_or_confirm(&cache, jobs);
            if let Step::Run(jobs) = &step {
                // The violation goes on record before its repair.
                for (policy, assessment) in jobs.iter().filter_map(Job::reported) {
                    cache
                        .policies
                        .get_mut(policy)
                        .into_iter()
                        .for_each(|entry| entry.record(&context, assessment));
                }
            }
            return step;
        }
    }

    /// Runs the jobs that are sure of all that they rest on; with none such, makes sure.
    fn run_or_confirm(&mut self, cache: &Cache, jobs: Vec<Job>) -> Step {
        let last_news = self
            .context
            .passes
            .last_push(&self.namespace)
            .map_or(self.began, |at| at.max(self.began));
        let due_before = std::mem::take(&mut self.due_since);
        let (mut ready, mut unsure, mut attempts) = (Vec::new(), BTreeMap::new(), Vec::new());
        for job in jobs {
            let id = (job.attempt.what.clone(), job.attempt.policies.clone());
            let as_of = due_before.get(&id).copied().unwrap_or(last_news);
            self.due_since.insert(id, as_of);
            let mut is_ready = true;
            for fact in job
                .rests_on
                .iter()
                .filter(|fact| !self.is_sure_of(cache, fact, as_of))
            {
                let latest = unsure.entry(fact.clone()).or_insert(as_of);
                *latest = as_of.max(*latest);
                is_ready = false;
            }
            if is_ready {
                ready.push(job);
            } else {
                attempts.push(job.attempt);
            }
        }
        if ready.is_empty() {
            Step::Confirm(unsure, attempts)
        } else {
            Step::Run(ready)
        }
    }

    async fn confirm(&mut self, facts: BTreeMap<Fact, Instant>, attempts: Vec<Attempt>) {
        let policy = attempts
            .iter()
            .flat_map(|attempt| &attempt.policies)
            .map(|(policy, _)| policy)
            .next();
        let outcomes = join_all(
            facts
                .iter()
                .map(|(fact, as_of)| self.make_sure_of(fact, *as_of, policy)),
        )
        .await;
        let (mut caches, mut others) = (Ok(()), Ok(()));
        for ((fact, as_of), outcome) in facts.into_iter().zip(outcomes) {
            match fact {
                Fact::Policies | Fact::Objects(..) => caches = caches.and(outcome),
                Fact::Lookups(policy) if outcome.is_ok() => {
                    self.looked_up.insert(policy, as_of);
                }
                Fact::Lookups(_) | Fact::Package(_) => others = others.and(outcome),
            }
        }
        self.context.freshness.note_outcome(&caches);
        if let Err(error) = caches.and(others) {
            let mut cache = self.context.cache.lock();
            for attempt in attempts {
                self.fail(&mut cache, attempt, &error, Cause::Check);
            }
        }
    }

    fn evaluate(&self, cache: &mut Cache) -> Outcome {
        let (context, namespace) = (&self.context, self.namespace.as_str());
        let homes = [namespace, ""]
            .into_iter()
            .take(if namespace.is_empty() { 1 } else { 2 });
        let entries = homes
            .filter_map(|home| cache.homes.get(home))
            .flatten()
            .filter_map(|name| cache.policies.get(name));
        let policies: Vec<_> = entries
            .map(|entry| Member {
                reading: &entry.reading,
                status: entry.status(),
            })
            .collect();
        let memory = cache.memories.entry(self.namespace.clone()).or_default();
        let outdated_since = std::mem::take(&mut memory.outdated_since);
        let evaluation = evaluate(Surroundings {
            namespace: Some(namespace).filter(|name| !name.is_empty()),
            inventory: &cache.inventory,
            policies: &policies,
            removed_claims: cache
                .removed_claims
                .get(namespace)
                .map_or(&[], Vec::as_slice),
            offers: &cache.offers,
            own_namespace: Some(&context.options.own_namespace),
            outdated_since: &outdated_since,
            now: context.client.now(),
        });
        memory
            .outdated_since
            .clone_from(&evaluation.decision.outdated_since);
        self.announce_approvals(&cache.inventory, memory, &evaluation);
        Outcome {
            assessments: evaluation.assessments(),
            guards: evaluation
                .guards()
                .map(|(veto, writes)| ((veto.policy.clone(), veto.generation), writes)),
            releases: evaluation.releases(|policy| context.options.in_scope(policy)),
            wake_at: evaluation.wake_at(),
            troubles: evaluation.troubles,
            claims: evaluation.claims,
            decision: evaluation.decision,
        }
    }

    async fn run(&mut self, jobs: Vec<Job>) {
        let uses_up_the_checks = jobs.iter().any(Job::is_irreversible);
        let filled = join_all(jobs.into_iter().map(|job| self.run_one(job))).await;
        self.filled = filled.into_iter().flatten().next().or(self.filled.take());
        if uses_up_the_checks {
            self.began = Instant::now();
            self.due_since.clear();
        }
    }

    /// Returns the UID of the plan that it has filled, if that was the job.
    async fn run_one(&self, Job { attempt, task, .. }: Job) -> Option<String> {
        let mut filled = None;
        let is_brewing = self
            .context
            .cache
            .lock()
            .memories
            .get(&self.namespace)
            .is_some_and(|m| m.fights.is_brewing(&attempt));
        let rival = match &task {
            Task::Write(write, _) if is_brewing => self.rival(write).await,
            _ => None,
        };
        let outcome = match task {
            Task::Write(write, assessed) => self.write(&write).await.map(|written| {
                let mut cache = self.context.cache.lock();
                tracing::info!(
                    policy = attempt
                        .policies
                        .first()
                        .map(|(policy, _)| policy.to_string()),
                    "did {}",
                    attempt.what
                );
                if let Some((entry, assessment)) = assessed.and_then(|(policy, assessment)| {
                    Some((cache.policies.get_mut(&policy)?, assessment))
                }) {
                    entry.record(&self.context, &assessment.after_write(&written.uid));
                }
            }),
            Task::Plan(step) => self.act(step).await.map(|uid| filled = uid),
            Task::DescribeCrd(name) => self.describe_crd(&name).await,
        };
        let mut cache = self.context.cache.lock();
        let memory = cache.memories.entry(self.namespace.clone()).or_default();
        match outcome {
            Ok(()) => {
                memory.succeeded(&attempt);
                if let Some(message) = memory.fights.wrote(&attempt, rival) {
                    self.context.metrics.error("pass");
                    tracing::warn!(namespace = self.namespace, "{}", printable(&message));
                }
            }
            Err(error) => self.fail(&mut cache, attempt, &error, Cause::Request),
        }
        filled
    }

    fn fail(&self, cache: &mut Cache, attempt: Attempt, error: &Error, cause: Cause) {
        if let Some(message) = cache
            .memories
            .entry(self.namespace.clone())
            .or_default()
            .failed(attempt, error, cause)
        {
            self.context.metrics.error("pass");
            tracing::warn!(namespace = self.namespace, "{}", printable(&message));
        }
    }
}
