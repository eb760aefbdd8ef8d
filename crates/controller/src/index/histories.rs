//! The end of each operator's history, and what of it is still to be stored.
//!
//! Only the leader writes histories, so it reads them once, when it takes over.

use std::collections::{BTreeMap, HashMap};

use plangate_api::ObjectKey;
use plangate_api::history::{APPROVING, Approver, RECORDS_KEPT, key};
use plangate_resolver::history::{Change, Ledger, Update};
use serde_json::json;
use tokio::time::Instant;

use crate::wake::{HistoryTask, Topic, Wake};

const PATIENCE: u8 = 10;

/// Each operator is known by its namespace and package.
#[derive(Default)]
pub(crate) struct Histories {
    /// `None` until they are read.
    ledgers: Option<BTreeMap<ObjectKey, Ledger>>,
    /// What was read before this is another leader's past.
    forgotten_at: Option<Instant>,
    unstored: HashMap<ObjectKey, Unstored>,
    /// They cannot be read, or the last request has hung. Approvals do not wait for the next.
    is_failing: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Unstored {
    /// The ConfigMap's keys to set, or with `None` to remove.
    pub data: BTreeMap<String, Option<String>>,
    /// The ConfigMap is not known to exist.
    pub is_new: bool,
    has_failed: bool,
    /// How often it may still give way to approvals.
    patience: u8,
}

impl Histories {
    /// By package. `None` until they are read.
    pub fn in_namespace(&self, namespace: &str) -> Option<BTreeMap<&str, &Ledger>> {
        let from_there = self
            .ledgers
            .as_ref()?
            .range(ObjectKey::new(namespace, "")..);
        let here = from_there.take_while(|(key, _)| key.namespace == namespace);
        Some(
            here.map(|(key, ledger)| (key.name.as_str(), ledger))
                .collect(),
        )
    }

    pub fn are_loaded(&self) -> bool {
        self.ledgers.is_some()
    }

    pub fn unstored(&self, operator: &ObjectKey) -> Option<&Unstored> {
        self.unstored.get(operator)
    }

    /// Whether there is no note of an approval to wait for. A history that cannot be stored must
    /// not stop an upgrade.
    pub fn is_settled(&self, operator: &ObjectKey) -> bool {
        let is_waited_for = |it: &Unstored| it.data.contains_key(APPROVING) && !it.has_failed;
        self.is_failing
            || (self.are_loaded() && !self.unstored(operator).is_some_and(is_waited_for))
    }

    /// Whether the approval of this CSV may go ahead.
    pub fn has_noted(&self, operator: &ObjectKey, csv: &str) -> bool {
        let ledger = self.ledgers.as_ref().and_then(|all| all.get(operator));
        let note = ledger.and_then(Ledger::approving);
        self.is_settled(operator) && (self.is_failing || note.is_some_and(|it| it.to == csv))
    }

    #[must_use]
    pub fn take_in(&mut self, update: Update) -> Option<Wake> {
        let Update {
            operator,
            ledger,
            changes,
        } = update;
        let is_new = self
            .ledgers
            .as_mut()?
            .insert(operator.clone(), ledger)
            .is_none();
        let unstored = self.unstored.entry(operator.clone()).or_insert(Unstored {
            patience: PATIENCE,
            ..Unstored::default()
        });
        unstored.is_new |= is_new;
        let mut is_urgent = false;
        for change in changes {
            match change {
                Change::Record {
                    number,
                    record,
                    outcome_before,
                } => {
                    // No note stands for it, and its plan can be pruned.
                    is_urgent |=
                        outcome_before.is_none() && record.approved_by != Approver::Plangate;
                    unstored
                        .data
                        .insert(key(number), Some(json!(record).to_string()));
                    if number > RECORDS_KEPT {
                        unstored.data.insert(key(number - RECORDS_KEPT), None);
                    }
                }
                Change::Approving(note) => {
                    is_urgent |= note.is_some();
                    let note = note.map(|note| json!(note).to_string());
                    unstored.data.insert(APPROVING.into(), note);
                }
            }
        }
        if is_urgent {
            unstored.patience = 0;
        }
        match unstored.has_failed {
            // Its retry is timed already.
            true => None,
            false if is_urgent => Some(Wake::HistoryNow(operator)),
            false => Some(Wake::History(HistoryTask::Store(operator))),
        }
    }

    /// Returns whether it may wait once more.
    pub fn put_off(&mut self, operator: &ObjectKey) -> bool {
        let Some(unstored) = self.unstored.get_mut(operator) else {
            return false;
        };
        let may_wait = unstored.patience > 0;
        unstored.patience = unstored.patience.saturating_sub(1);
        may_wait
    }

    /// What has come since it was sent stays.
    #[must_use]
    pub fn stored(&mut self, operator: &ObjectKey, sent: &Unstored) -> Vec<Wake> {
        let mut wakes = vec![Wake::Waiters(Topic::Histories)];
        self.is_failing = false;
        if let Some(Unstored { mut data, .. }) = self.unstored.remove(operator) {
            data.retain(|key, value| sent.data.get(key) != Some(value));
            if !data.is_empty() {
                let rest = Unstored {
                    data,
                    ..Unstored::default()
                };
                self.unstored.insert(operator.clone(), rest);
                wakes.push(Wake::HistoryNow(operator.clone()));
            }
        }
        wakes
    }

    #[must_use]
    pub fn failed(&mut self, task: &HistoryTask, has_timed_out: bool) -> Vec<Wake> {
        self.is_failing |= has_timed_out || *task == HistoryTask::Load;
        if let HistoryTask::Store(operator) = task
            && let Some(unstored) = self.unstored.get_mut(operator)
        {
            unstored.has_failed = true;
        }
        vec![Wake::Waiters(Topic::Histories)]
    }

    pub(super) fn forget(&mut self, now: Instant) -> Wake {
        *self = Self {
            forgotten_at: Some(now),
            ..Self::default()
        };
        Wake::History(HistoryTask::Load)
    }

    /// Takes in a list that `began` then.
    pub(super) fn load(&mut self, ledgers: Vec<(ObjectKey, Ledger)>, began: Instant) -> Vec<Wake> {
        if self.forgotten_at > Some(began) {
            return Vec::new();
        }
        let mut wakes = vec![Wake::Waiters(Topic::Histories)];
        for (operator, _) in ledgers.iter().filter(|(_, ledger)| ledger.is_open()) {
            wakes.push(Wake::namespace(&operator.namespace));
        }
        self.ledgers = Some(ledgers.into_iter().collect());
        self.is_failing = false;
        wakes
    }
}
