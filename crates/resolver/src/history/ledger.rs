//! The end of one operator's history, which is all that it takes to carry it on.

use std::sync::Arc;

use plangate_api::history::{History, Outcome, Record};

/// OLM keeps five plans, so only the last few can still be there.
const PLANS_REMEMBERED: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// The highest so far.
    number: u64,
    last: Option<(u64, Arc<Record>)>,
    pub(super) approving: Option<Arc<Record>>,
    /// The UIDs of the plans that have a record.
    pub(super) plans: Vec<String>,
}

/// What has to be stored.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Record {
        number: u64,
        record: Arc<Record>,
        /// `None` for a new one.
        outcome_before: Option<Outcome>,
    },
    Approving(Option<Arc<Record>>),
}

impl Ledger {
    pub fn of(history: History) -> Self {
        let mut ledger = Self {
            approving: history.approving.map(Arc::new),
            ..Self::default()
        };
        for (number, record) in history.records {
            ledger.number = number;
            if let Some(record) = record {
                ledger.plans.extend(record.plan_uid.clone());
                ledger.last = Some((number, Arc::new(record)));
            }
        }
        let old = ledger.plans.len().saturating_sub(PLANS_REMEMBERED);
        ledger.plans = ledger.plans.split_off(old);
        ledger
    }

    pub fn last(&self) -> Option<&Record> {
        self.last.as_ref().map(|(_, record)| &**record)
    }

    pub fn approving(&self) -> Option<&Record> {
        self.approving.as_deref()
    }

    /// Whether more is to come of it even if its policy has gone.
    pub fn is_open(&self) -> bool {
        self.approving.is_some()
            || self
                .last()
                .is_some_and(|it| it.outcome == Outcome::InProgress)
    }

    pub(super) fn append(&mut self, record: Record) -> Change {
        self.number += 1;
        self.put(self.number, record, None)
    }

    /// `None` if that changes nothing.
    pub(super) fn amend(&mut self, edit: impl FnOnce(&mut Record)) -> Option<Change> {
        let (number, before) = self.last.clone()?;
        let mut record = Record::clone(&before);
        edit(&mut record);
        (record != *before).then(|| self.put(number, record, Some(before.outcome)))
    }

    fn put(&mut self, number: u64, record: Record, outcome_before: Option<Outcome>) -> Change {
        if let Some(uid) = record
            .plan_uid
            .as_ref()
            .filter(|it| !self.plans.contains(it))
        {
            if self.plans.len() == PLANS_REMEMBERED {
                self.plans.remove(0);
            }
            self.plans.push(uid.clone());
        }
        let record = Arc::new(record);
        self.last = Some((number, record.clone()));
        Change::Record {
            number,
            record,
            outcome_before,
        }
    }
}
