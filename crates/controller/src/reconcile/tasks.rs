//! Carries out one job, and takes in how it went.

use std::sync::Arc;

use plangate_api::olm::Crd;
use plangate_api::text::printable;
use plangate_api::{Kind, Meta, ObjectKey};
use plangate_k8s::Collection;
use plangate_policy::{Operation, Seen, Write};
use serde_json::Value;
use tokio::time::Instant;

use super::error::ReconcileError;
use super::fights;
use super::job::{Job, Read, Sequel, Task};
use super::key::Attempt;
use super::log::describe;
use super::state::{NamespaceState, Progress};
use crate::events::{Event, EventReason, Events};
use crate::index::SharedIndex;
use crate::metrics::{FailedStep, Metrics};
use crate::proof::Confirmed;
use crate::work::Work;
use crate::writer::Writer;

pub(super) struct TaskRunner {
    pub writer: Arc<Writer>,
    pub events: Arc<Events>,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub metrics: Arc<Metrics>,
}

/// What a job leaves for the reconcile to remember.
enum Done {
    Wrote {
        rival: Option<String>,
    },
    /// With the split plan's UID.
    Filled(String),
    ReadCrd,
    ReadSteps(Seen, Value),
}

impl TaskRunner {
    pub async fn run(
        &self,
        jobs: Vec<Job<Confirmed>>,
        state: &mut NamespaceState,
        progress: &mut Progress,
    ) {
        let running = jobs.iter().map(|job| {
            let is_brewing = state.fights.is_brewing(&job.attempt, Instant::now());
            self.run_one(&job.task, is_brewing)
        });
        let outcomes = futures::future::join_all(running).await;

        let now = Instant::now();
        for (Job { attempt, task }, outcome) in jobs.into_iter().zip(outcomes) {
            if let Task::Write(confirmed, sequel) = task {
                // It may have taken long, and have changed what the next one rests on.
                if confirmed.write().irreversible {
                    progress.checks_since = now;
                    progress.due_since.clear();
                }
                if let Sequel::Approved(event) = sequel {
                    state
                        .unanswered_approvals
                        .retain(|it| it.object != event.object);
                    if outcome.is_err() {
                        state.unanswered_approvals.push(event);
                    }
                }
            }
            match outcome {
                Ok(done) => self.succeeded(attempt, done, state, progress),
                Err(error) => self.failed(attempt, &error, state),
            }
        }
    }

    fn succeeded(
        &self,
        attempt: Attempt,
        done: Done,
        state: &mut NamespaceState,
        progress: &mut Progress,
    ) {
        let rival = match done {
            // The write that it prepares keeps its backoff.
            Done::ReadSteps(seen, status) => return progress.source_status = Some((seen, status)),
            Done::ReadCrd => return state.retries.succeeded(&attempt.key),
            Done::Filled(uid) => {
                progress.filled = Some(uid);
                None
            }
            Done::Wrote { rival } => rival,
        };
        state.retries.succeeded(&attempt.key);
        if let Some(message) = state.fights.wrote(attempt, rival, Instant::now()) {
            self.warn(&message);
        }
    }

    pub fn failed(&self, attempt: Attempt, error: &ReconcileError, state: &mut NamespaceState) {
        if let Some(message) = state.retries.failed(attempt, error, Instant::now()) {
            self.warn(&message);
        }
    }

    fn warn(&self, message: &str) {
        self.metrics.error(FailedStep::Reconcile);
        tracing::warn!("{}", printable(message));
    }

    pub fn announce_approval(&self, event: Event) {
        self.metrics.approval(event.reason == EventReason::Split);
        self.events.announce(event);
    }

    async fn run_one(
        &self,
        task: &Task<Confirmed>,
        is_brewing: bool,
    ) -> Result<Done, ReconcileError> {
        match task {
            Task::Read(Read::Crd(name)) => Box::pin(self.read_crd(name)).await,
            Task::Read(Read::Steps(plan, seen)) => Box::pin(self.read_steps(plan, seen)).await,
            Task::Write(confirmed, sequel) => {
                let mut rival = None;
                if is_brewing {
                    rival = Box::pin(self.find_rival(confirmed.write())).await;
                }
                let written = self.write(confirmed, sequel).await?;
                match sequel {
                    Sequel::Filled => Ok(Done::Filled(written.uid)),
                    _ => Ok(Done::Wrote { rival }),
                }
            }
        }
    }

    async fn write(&self, confirmed: &Confirmed, sequel: &Sequel) -> Result<Meta, ReconcileError> {
        let record = |policy, assessment: &_| {
            let now = self.writer.client.now();
            self.work
                .wake(self.index.lock().record(policy, assessment, now));
        };
        if let Sequel::Report(policy, assessment) = sequel {
            record(policy, &**assessment);
        }
        let written = self.writer.apply(confirmed).await?;
        let what = || printable(&describe(confirmed.write()));
        match sequel {
            Sequel::Log | Sequel::Filled => tracing::info!("{}", what()),
            Sequel::Report(policy, assessment) => {
                tracing::info!(%policy, "{}", what());
                record(policy, &assessment.clone().after_write(&written.uid));
            }
            Sequel::Approved(event) => self.announce_approval(event.clone()),
            Sequel::Replanned(event) => {
                self.metrics.replans.inc();
                self.events.announce(event.clone());
            }
        }
        Ok(written)
    }

    async fn read_crd(&self, name: &str) -> Result<Done, ReconcileError> {
        let crd = Collection::one(
            Kind::CustomResourceDefinition,
            &ObjectKey::cluster_scoped(name),
        );
        let whole = self.writer.client.list::<Crd>(&crd).await?.items.pop();
        match whole.is_some_and(|crd| self.index.lock().apply_crd_kind(crd)) {
            true => Ok(Done::ReadCrd),
            false => Err(ReconcileError::Changed),
        }
    }

    async fn read_steps(&self, name: &ObjectKey, judged: &Seen) -> Result<Done, ReconcileError> {
        let mut plan: Value = self.writer.client.get(Kind::InstallPlan, name).await?;
        if plan["metadata"]["resourceVersion"] != *judged.resource_version {
            return Err(ReconcileError::Changed);
        }
        Ok(Done::ReadSteps(judged.clone(), plan["status"].take()))
    }

    /// Who else writes what this patch would.
    async fn find_rival(&self, write: &Write) -> Option<String> {
        let (Operation::Patch { body, .. } | Operation::PatchStatus { body, .. }) =
            &write.operation
        else {
            return None;
        };
        let object = Collection::one(write.kind, &write.target);
        let list = self.writer.client.list::<Value>(&object).await.ok()?;
        fights::rival(list.items.first()?, body)
    }
}
