//! Makes one policy's writes, and retries them.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use kube::api::Patch;
use parking_lot::Mutex;
use plangate_api::status::Status;
use plangate_api::text::{list, printable};
use plangate_api::{Kind, ObjectKey};
use plangate_k8s::Backoff;
use serde_json::json;
use tokio::time::Instant;

use super::conditions::{following, next_degraded, put};
use crate::events::Events;
use crate::index::{Entry, SharedIndex};
use crate::leader::Leadership;
use crate::metrics::{FailedStep, Metrics};
use crate::work::Work;
use crate::writer::{FIELD_MANAGER, WriteError, Writer};

const KIND: Kind = Kind::OperatorPolicy;

pub(crate) struct StatusReporter {
    pub writer: Arc<Writer>,
    pub events: Arc<Events>,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub leadership: Arc<Leadership>,
    pub metrics: Arc<Metrics>,
    /// For the policies whose last report failed.
    pub retries: Mutex<HashMap<ObjectKey, Retry>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Retry {
    backoff: Backoff,
    /// Not set after a conflict, since the policy's next change is then the time to try again.
    not_before: Option<Instant>,
}

struct Failure {
    step: Step,
    error: WriteError,
}

#[derive(Clone, Copy)]
enum Step {
    Records,
    Status,
    Degraded,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Records => "send a compliance record",
            Self::Status => "write the status",
            Self::Degraded => "write the Degraded condition",
        })
    }
}

impl Step {
    fn failure(self, outcome: Result<(), WriteError>) -> Option<Failure> {
        outcome.err().map(|error| Failure { step: self, error })
    }
}

impl StatusReporter {
    /// A status that cannot be written cannot say so itself.
    pub fn is_failing(&self, policy: &ObjectKey) -> bool {
        self.retries
            .lock()
            .get(policy)
            .is_some_and(|it| it.not_before.is_some())
    }

    pub async fn report(self: Arc<Self>, name: ObjectKey) {
        self.work.give_way().await;
        if !self.leadership.leads() || self.read(&name, |_| Some(())).is_none() {
            self.retries.lock().remove(&name);
            return;
        }
        let mut retry = self.retries.lock().get(&name).copied().unwrap_or_default();
        if let Some(at) = retry.not_before.filter(|at| *at > Instant::now()) {
            return self.work.statuses.push_at(name, at);
        }
        let Some(Failure { step, error }) = self.write_all(&name).await else {
            self.retries.lock().remove(&name);
            return;
        };
        let at = Instant::now() + retry.backoff.next_wait().max(error.retry_after());
        if !error.is_conflict() {
            self.metrics.error(FailedStep::Status);
            tracing::warn!(policy = %name, error = ?error.to_string(), "cannot {step}");
            retry.not_before = Some(at);
        }
        self.retries.lock().insert(name.clone(), retry);
        self.work.statuses.push_at(name, at);
    }

    async fn write_all(&self, name: &ObjectKey) -> Option<Failure> {
        let of_records = Step::Records.failure(self.send_records(name).await);
        let of_status = Step::Status.failure(self.write_status(name).await);
        let failure = of_status.or(of_records);
        // One more write would meet the same conflict, or a server that has asked for a rest.
        if let Some(Failure { error, .. }) = &failure
            && (error.is_conflict() || !error.retry_after().is_zero())
        {
            return failure;
        }
        let message = failure
            .as_ref()
            .map(|it| format!("cannot {}: {}", it.step, it.error));
        let of_degraded = Step::Degraded.failure(self.write_degraded(name, message).await);
        failure.or(of_degraded)
    }

    fn read<T>(&self, name: &ObjectKey, pick: impl FnOnce(&Entry) -> Option<T>) -> Option<T> {
        self.index.lock().policies.get(name).and_then(pick)
    }

    async fn send_records(&self, name: &ObjectKey) -> Result<(), WriteError> {
        let oldest = |entry: &Entry| {
            let record = entry.unreported.records.front()?;
            Some((record.clone(), entry.policy.meta.clone()))
        };
        while let Some(((at, message), policy)) = self.read(name, oldest) {
            self.events.send_record(&policy, at, &message).await?;
            self.index.lock().records_sent(name, at);
        }
        Ok(())
    }

    async fn write_status(&self, name: &ObjectKey) -> Result<(), WriteError> {
        let unwritten = self.read(name, |entry| {
            let (wanted, stored) = (entry.unreported.status.clone()?, &entry.policy.status);
            let status = following(stored, (*wanted).clone(), self.writer.client.now());
            let news = Some(summary(&status)).filter(|new| *new != summary(stored));
            Some((
                wanted,
                status,
                news,
                entry.policy.meta.resource_version.clone(),
            ))
        });
        let Some((wanted, status, news, seen_version)) = unwritten else {
            return Ok(());
        };
        let patch = Patch::Json(json_patch::Patch(vec![
            PatchOperation::Replace(ReplaceOperation {
                path: PointerBuf::from_tokens(["metadata", "resourceVersion"]),
                value: seen_version.into(),
            }),
            PatchOperation::Add(AddOperation {
                path: PointerBuf::from_tokens(["status"]),
                value: json!(status),
            }),
        ]));
        let began = Instant::now();
        let written = self
            .writer
            .patch_status(name, FIELD_MANAGER, &patch)
            .await?;
        if let Some(news) = news {
            tracing::info!(policy = %name, "the status is now: {}", printable(&news));
        }
        let mut index = self.index.lock();
        index.status_sent(name, &wanted);
        self.work
            .wake(index.apply_status(&written, began, |stored| *stored = status));
        Ok(())
    }

    async fn write_degraded(
        &self,
        name: &ObjectKey,
        failure: Option<String>,
    ) -> Result<(), WriteError> {
        let due = {
            let index = self.index.lock();
            index.policies.get(name).and_then(|entry| {
                let wanted = next_degraded(&index, entry, failure, self.writer.client.now())?;
                Some((wanted, entry.policy.meta.resource_version.clone()))
            })
        };
        let Some((wanted, seen_version)) = due else {
            return Ok(());
        };
        let patch = Patch::Apply(json!({
            "apiVersion": KIND.api_version(),
            "kind": KIND.to_string(),
            "metadata": {"name": name.name, "resourceVersion": seen_version},
            "status": {"conditions": [wanted]},
        }));
        let began = Instant::now();
        let written = self
            .writer
            .patch_status(name, "plangate-degraded", &patch)
            .await?;
        let mut index = self.index.lock();
        self.work
            .wake(index.apply_status(&written, began, |stored| put(stored, wanted)));
        Ok(())
    }
}

/// The part of a status whose changes are worth a log line.
fn summary(status: &Status) -> String {
    let mut parts = vec![
        status
            .compliant
            .as_deref()
            .unwrap_or("no verdict")
            .to_owned(),
    ];
    if let Some(csv) = &status.installed_csv {
        parts.push(format!("{csv} is installed"));
    }
    for hold in &status.holds {
        let csv = hold.csv.as_deref().unwrap_or("the operator");
        parts.push(format!("{csv} waits ({})", hold.reason));
    }
    list(parts)
}
