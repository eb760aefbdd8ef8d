//! Reads the histories once, and stores what reconciles add to them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use plangate_api::history::{FORMAT, History, Outcome};
use plangate_api::text::{digest, printable};
use plangate_api::{ObjectKey, keys};
use plangate_k8s::{Backoff, Collection, Error, View};
use plangate_policy::is_dns_name;
use plangate_resolver::history::{Change, Ledger, Update};
use serde_json::json;
use tokio::time::Instant;

use crate::index::Unstored;
use crate::metrics::{FailedStep, Metrics};
use crate::wake::{HistoryTask, Wake};
use crate::writer::{WriteError, Writer};

pub(crate) struct Historian {
    pub writer: Arc<Writer>,
    pub metrics: Arc<Metrics>,
    /// For the tasks whose last try failed.
    pub backoffs: Mutex<HashMap<HistoryTask, Backoff>>,
}

/// Each ConfigMap is cut down as it is read. `None` for one that has nothing readable.
#[derive(Clone)]
struct End(Option<(ObjectKey, Ledger)>);

impl View for End {
    fn read(json: &str) -> serde_json::Result<Self> {
        let ledger = Ledger::of(History::read(json)?);
        let record = ledger.last().or(ledger.approving());
        let operator = record.map(|it| ObjectKey::new(&it.namespace, &it.package));
        Ok(Self(operator.map(|operator| (operator, ledger))))
    }
}

/// Puts each record into the log, whole, whenever it changes, and counts how upgrades end.
pub(crate) fn announce(update: &Update, metrics: &Metrics) {
    for change in &update.changes {
        let Change::Record {
            record,
            outcome_before,
            ..
        } = change
        else {
            continue;
        };
        let (csv, outcome) = (printable(&record.to), record.outcome.as_str());
        tracing::info!(
            record = json!(record).to_string(),
            "history: {csv} is {outcome}"
        );
        if *outcome_before != Some(record.outcome)
            && matches!(record.outcome, Outcome::Succeeded | Outcome::Failed)
        {
            metrics.outcome(record.outcome, record.approved_by);
        }
    }
}

impl Historian {
    pub async fn run(self: Arc<Self>, task: HistoryTask) {
        let Writer {
            index,
            work,
            leadership,
            ..
        } = &*self.writer;
        let outcome = match &task {
            HistoryTask::Load => self.load().await,
            HistoryTask::Store(operator)
                if work.is_busy() && index.lock().histories.put_off(operator) =>
            {
                return work.wake([Wake::History(task)]);
            }
            HistoryTask::Store(operator) => self.store(operator).await,
        };
        let mut backoff = self.backoffs.lock().remove(&task).unwrap_or_default();
        let Err(error) = outcome else { return };
        let has_timed_out = matches!(error, WriteError::Request(Error::TimedOut));
        work.wake(index.lock().histories.failed(&task, has_timed_out));
        if !leadership.leads() {
            return;
        }
        self.metrics.error(FailedStep::History);
        tracing::warn!(?task, error = ?error.to_string(), "cannot keep the history; approvals go on");
        let wait = backoff.next_wait().max(error.retry_after());
        self.backoffs.lock().insert(task.clone(), backoff);
        work.histories.push_after(task, wait);
    }

    async fn load(&self) -> Result<(), WriteError> {
        let Writer {
            client,
            index,
            work,
            ..
        } = &*self.writer;
        if index.lock().histories.are_loaded() {
            return Ok(());
        }
        let all = Collection::histories(&index.lock().options.own_namespace);
        let began = Instant::now();
        let ends = client.list::<End>(&all).await?.items;
        let ledgers = ends.into_iter().filter_map(|End(end)| end).collect();
        work.wake(index.lock().apply_histories(ledgers, began));
        Ok(())
    }

    async fn store(&self, operator: &ObjectKey) -> Result<(), WriteError> {
        let Writer { index, work, .. } = &*self.writer;
        let Some(unstored) = index.lock().histories.unstored(operator).cloned() else {
            return Ok(());
        };
        let name = ObjectKey::new(&index.lock().options.own_namespace, name_for(operator));
        // A lost answer can have hidden its creation, and a person can have deleted it.
        match self.send(&name, &unstored, unstored.is_new).await {
            Err(WriteError::Request(error)) if matches!(error.code(), Some(404 | 409)) => {
                self.send(&name, &unstored, !unstored.is_new).await?;
            }
            outcome => outcome?,
        }
        work.wake(index.lock().histories.stored(operator, &unstored));
        Ok(())
    }

    async fn send(
        &self,
        name: &ObjectKey,
        unstored: &Unstored,
        create: bool,
    ) -> Result<(), WriteError> {
        let mut data = unstored.data.clone();
        data.retain(|_, value| value.is_some() || !create);
        let metadata = json!({"name": name.name, "labels": {keys::HISTORY: FORMAT}});
        let config_map = json!({"metadata": metadata, "data": data});
        self.writer
            .write_config_map(name, &config_map, create)
            .await
    }
}

/// A namespace's name has no dot, so no two operators share one.
fn name_for(ObjectKey { namespace, name }: &ObjectKey) -> String {
    let plain = format!("plangate-history.{namespace}.{name}");
    if is_dns_name(&plain) {
        return plain;
    }
    format!("plangate-history.{namespace}.{}", digest([name.as_str()]))
}
