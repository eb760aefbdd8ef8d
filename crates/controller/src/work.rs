//! The queues and signals through which the controller's tasks hear of each other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plangate_api::{Kind, ObjectKey};
use plangate_resolver::UpgradeKey;
use tokio::sync::Notify;

use crate::index::WATCHED;
use crate::queue::Queue;
use crate::wake::{CatalogQuery, HistoryTask, ReconcileKey, Topic, Wake};

/// A status waits this long for further changes, so that one write carries several.
const SETTLING: Duration = Duration::from_millis(100);
/// The same for a record that a crash would not lose.
const HISTORY_SETTLING: Duration = Duration::from_secs(1);

pub(crate) struct Work {
    pub reconciles: Queue<ReconcileKey>,
    pub statuses: Queue<ObjectKey>,
    pub renders: Queue<ObjectKey>,
    pub catalogs: Queue<CatalogQuery>,
    pub inspections: Queue<UpgradeKey>,
    /// Those that have proved too large to be made side by side.
    pub large_inspections: Queue<UpgradeKey>,
    pub histories: Queue<HistoryTask>,
    relists: BTreeMap<Kind, Notify>,
    waiters: [Notify; 5],
}

impl Work {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            reconciles: Queue::default(),
            statuses: Queue::default(),
            renders: Queue::default(),
            catalogs: Queue::default(),
            inspections: Queue::default(),
            large_inspections: Queue::default(),
            histories: Queue::default(),
            relists: WATCHED.map(|kind| (kind, Notify::new())).into(),
            waiters: Default::default(),
        })
    }

    pub fn wake(&self, wakes: impl IntoIterator<Item = Wake>) {
        for wake in wakes {
            match wake {
                Wake::Reconcile(key) => self.reconciles.push(key),
                Wake::Status(policy) => self.statuses.push_after(policy, SETTLING),
                Wake::Render(policy) => self.renders.push(policy),
                Wake::Catalog(query) => self.catalogs.push(query),
                Wake::Inspect(upgrade) => self.inspections.push(upgrade),
                Wake::History(task @ HistoryTask::Load) => self.histories.push(task),
                Wake::History(task) => self.histories.push_after(task, HISTORY_SETTLING),
                Wake::HistoryNow(operator) => self.histories.push(HistoryTask::Store(operator)),
                Wake::Relist(kind) => self.relist(kind).notify_one(),
                Wake::Waiters(topic) => self.waiters[topic as usize].notify_waiters(),
            }
        }
    }

    /// For one of [`WATCHED`].
    pub fn relist(&self, kind: Kind) -> &Notify {
        &self.relists[&kind]
    }

    /// Tests the condition now, and at each change of the topic, until it holds.
    pub async fn until(&self, topic: Topic, condition: impl Fn() -> bool) {
        loop {
            let changed = self.waiters[topic as usize].notified();
            if condition() {
                return;
            }
            changed.await;
        }
    }

    /// Whether approvals are on their way.
    pub fn is_busy(&self) -> bool {
        !self.reconciles.is_idle() || !self.inspections.is_idle()
    }

    /// Status and Events give way to approvals, though not for ever.
    pub async fn give_way(&self) {
        let patience = Duration::from_secs(1);
        tokio::join!(
            self.reconciles.idle(patience),
            self.inspections.idle(patience)
        );
    }
}
