//! Renders one policy: from the watched answers, or before something irreversible from fresh ones.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use plangate_api::{ObjectKey, Policy};
use plangate_k8s::lookup::LookupClient;
use plangate_k8s::{Backoff, Client};
use plangate_policy::{ResolvedPolicy, Target, Validity, resolve};
use plangate_template::{ALL_LOOKUP_BYTES, Answer, Lookups, Query};
use tokio::sync::{Notify, Semaphore};
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::Instant;

use super::answers::Answers;
use super::follow::follow;
use crate::index::SharedIndex;
use crate::now::Now;
use crate::turns::Turns;
use crate::wake::Wake;
use crate::work::Work;

pub(crate) const RENDERERS: usize = 2;
/// Apart from the reconciles' requests, so that a slow look-up holds up no policy without one.
const REPEATS_IN_FLIGHT: usize = 32;
/// A try that runs out of time has cost a second of processor time, so its waits are longer.
const TIMED_OUT_BACKOFF_FACTOR: u32 = 10;

pub(crate) struct Templates {
    client: LookupClient,
    index: SharedIndex,
    work: Arc<Work>,
    answers: Mutex<Answers<LookupWatch>>,
    repeats: Turns<Query, Answer>,
    requests: Semaphore,
    threads: Semaphore,
    /// For the policies whose last rendering ran out of time.
    timed_out: Mutex<HashMap<ObjectKey, Backoff>>,
}

struct LookupWatch {
    task: AbortHandle,
    refused: Arc<Notify>,
}

impl Drop for LookupWatch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Templates {
    pub fn new(client: Client, index: SharedIndex, work: Arc<Work>) -> Arc<Self> {
        Arc::new(Self {
            client: LookupClient::new(client),
            index,
            work,
            answers: Mutex::new(Answers::new(ALL_LOOKUP_BYTES)),
            repeats: Turns::default(),
            requests: Semaphore::new(REPEATS_IN_FLIGHT),
            threads: Semaphore::new(RENDERERS),
            timed_out: Mutex::default(),
        })
    }

    pub async fn render(self: Arc<Self>, name: ObjectKey) {
        let mut backoff = self.timed_out.lock().remove(&name).unwrap_or_default();
        let Some((policy, previous)) = self.stored(&name).filter(|(_, it)| it.templated) else {
            return self.answers.lock().retain(&name, &[]);
        };
        let watched = Arc::new(Watched {
            templates: self.clone(),
            policy: name.clone(),
            asked: Mutex::default(),
        });
        let resolved = self.read(policy.clone(), previous, watched.clone()).await;

        let mut index = self.index.lock();
        if !index
            .policies
            .get(&name)
            .is_some_and(|it| it.means_the_same_as(&policy))
        {
            return self.work.wake([Wake::Render(name)]);
        }
        if resolved.timed_out {
            let wait = backoff.next_wait() * TIMED_OUT_BACKOFF_FACTOR;
            self.work.renders.push_after(name.clone(), wait);
            self.timed_out.lock().insert(name, backoff);
        } else if !matches!(resolved.validity, Validity::Pending(_)) {
            // Only a rendering that has come to its end has asked all its questions.
            self.answers.lock().retain(&name, &watched.asked.lock());
        }
        self.work
            .wake(index.set_reading(resolved, Now::read(&self.client.client)));
    }

    /// Whether the policy means what the index says when its look-ups are made as of then: a pin
    /// that is kept in a ConfigMap must not be overtaken by a plan either.
    pub async fn means_the_same_afresh(self: &Arc<Self>, name: &ObjectKey, as_of: Instant) -> bool {
        let Some((policy, judged)) = self.stored(name) else {
            return true;
        };
        let (queries, mut answers) = (self.answers.lock().used_by(name), HashMap::new());
        for query in &queries {
            answers.insert(query.clone(), self.repeat(query, as_of).await);
        }
        let fresh = self
            .read(policy, judged.clone(), Arc::new(Fetched(answers)))
            .await;
        let same_namespace =
            fresh.namespace == Target::Omitted || fresh.namespace == judged.namespace;
        if same_namespace && fresh.package == judged.package && fresh.validity == judged.validity {
            self.index.lock().confirm_lookups(&judged, as_of);
            return true;
        }
        // Should a watch have died without a word, a new one mends that.
        for query in &queries {
            if let Some(lookup) = self.answers.lock().get_mut(query) {
                lookup.watch = self.start_watch(query);
            }
        }
        false
    }

    /// From a request that began no earlier than `as_of`.
    async fn repeat(&self, query: &Query, as_of: Instant) -> Answer {
        let mut turn = self.repeats.take(query).await;
        if let Some(answer) = turn.left_since(as_of) {
            return answer;
        }
        let _request = self.requests.acquire().await;
        let began = Instant::now();
        let mut answer = Box::pin(self.client.fetch(query)).await;
        // It nearly always is what the watch has, and then needs no memory of its own.
        if let Some(watched) = self.answers.lock().get_mut(query)
            && watched.answer == answer
        {
            answer = watched.answer.clone();
        }
        turn.leave(began, answer.clone());
        answer
    }

    fn stored(&self, name: &ObjectKey) -> Option<(Policy, ResolvedPolicy)> {
        let index = self.index.lock();
        let entry = index.policies.get(name)?;
        Some((entry.policy.clone(), entry.resolved.clone()))
    }

    /// On another thread, since it can take a second.
    async fn read(
        &self,
        policy: Policy,
        previous: ResolvedPolicy,
        lookups: Arc<dyn Lookups>,
    ) -> ResolvedPolicy {
        let _thread = self.threads.acquire().await;
        let resolved = spawn_blocking(move || {
            resolve(
                &policy,
                plangate_policy::Templates::Render(&lookups),
                Some(&previous),
            )
        });
        resolved
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }

    fn start_watch(self: &Arc<Self>, query: &Query) -> LookupWatch {
        let refused = Arc::new(Notify::new());
        let (templates, query, signal) = (self.clone(), query.clone(), refused.clone());
        let task = tokio::spawn(async move {
            let publish = |answer| templates.publish(&query, answer);
            follow(&templates.client, &query, &signal, publish).await;
        });
        LookupWatch {
            task: task.abort_handle(),
            refused,
        }
    }

    fn publish(&self, query: &Query, answer: Answer) {
        let mut answers = self.answers.lock();
        let consequences = answers.set(query, answer);
        for query in &consequences.refused {
            if let Some(lookup) = answers.get_mut(query) {
                lookup.watch.refused.notify_one();
            }
        }
        self.work
            .wake(consequences.policies.into_iter().map(Wake::Render));
    }
}

/// Answers from the watches, and starts those that are missing.
struct Watched {
    templates: Arc<Templates>,
    policy: ObjectKey,
    asked: Mutex<Vec<Query>>,
}

impl Lookups for Watched {
    fn get(&self, query: &Query) -> Answer {
        self.asked.lock().push(query.clone());
        let mut answers = self.templates.answers.lock();
        answers.ask(&self.policy, query, || self.templates.start_watch(query))
    }
}

/// Answers that were fetched for one rendering.
struct Fetched(HashMap<Query, Answer>);

impl Lookups for Fetched {
    fn get(&self, query: &Query) -> Answer {
        self.0.get(query).cloned().unwrap_or(Answer::Pending)
    }
}
