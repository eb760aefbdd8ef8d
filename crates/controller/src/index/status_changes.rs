//! Keeps each policy's newest status, from the reconcile that finds it until it is written.
//!
//! It is in the index because the next evaluation reads it back, written or not.

use jiff::{SignedDuration, Timestamp};
use plangate_api::status::Status;
use plangate_api::{Kind, Meta, ObjectKey};
use plangate_policy::{Assessment, report};
use tokio::time::Instant;

use super::entry::Entry;
use super::state::{Index, reconcile_for};
use crate::wake::Wake;

/// A hub keeps ten records, so older ones that cannot be sent are not missed.
const UNSENT_RECORDS: usize = 32;

impl Index {
    /// Takes an assessment into the status, and has that written if it has changed.
    #[must_use]
    pub fn record(
        &mut self,
        policy: &ObjectKey,
        assessment: &Assessment,
        now: Timestamp,
    ) -> Option<Wake> {
        let entry = self.policies.get_mut(policy)?;
        let now = next_record_time(entry, self.last_record, now);
        let report = report(entry.status(), assessment, now, self.options.history_length)?;
        entry.unreported.status = Some(Box::new(report.status));
        self.last_record = now;
        let has_a_hub = !entry.policy.meta.owner_references.is_empty();
        if has_a_hub && let Some(message) = report.record {
            let records = &mut entry.unreported.records;
            if records.len() == UNSENT_RECORDS {
                records.pop_front();
            }
            records.push_back((now, message));
        }
        Some(Wake::Status(policy.clone()))
    }

    #[must_use]
    pub fn set_failure(&mut self, policy: &ObjectKey, failure: Option<String>) -> Option<Wake> {
        let unreported = &mut self.policies.get_mut(policy)?.unreported;
        if unreported.failure == failure {
            return None;
        }
        unreported.failure = failure;
        Some(Wake::Status(policy.clone()))
    }

    /// The compliance records up to that time have been sent.
    pub fn records_sent(&mut self, policy: &ObjectKey, up_to: Timestamp) {
        if let Some(entry) = self.policies.get_mut(policy) {
            entry.unreported.records.retain(|(at, _)| *at > up_to);
        }
    }

    /// This status has been written, though perhaps a newer one waits by now.
    pub fn status_sent(&mut self, policy: &ObjectKey, sent: &Status) {
        if let Some(entry) = self.policies.get_mut(policy) {
            entry
                .unreported
                .status
                .take_if(|unwritten| **unwritten == *sent);
        }
    }

    /// Takes in a status write that `began` then. It keeps what was sent, and not the answer: a CRD
    /// that prunes plangate's own fields would otherwise cause writes without end.
    #[must_use]
    pub fn apply_status(
        &mut self,
        written: &Meta,
        began: Instant,
        change: impl FnOnce(&mut Status),
    ) -> Option<Wake> {
        let entry = self.policies.get_mut(&written.full_name())?;
        let known = &mut entry.policy.meta;
        if known.uid != written.uid
            || known.revision() > written.revision()
            || self.watches.has_overtaken(Kind::OperatorPolicy, began)
        {
            // The watch has shown something else meanwhile, which has not been evaluated.
            return Some(reconcile_for(entry));
        }
        known.resource_version.clone_from(&written.resource_version);
        change(&mut entry.policy.status);
        None
    }
}

/// A hub orders records by time, and merges equal ones that are less than 5 µs apart. The time also
/// names the record's Event, so two policies of one parent must not share it.
fn next_record_time(entry: &Entry, last_record: Timestamp, now: Timestamp) -> Timestamp {
    let stored = entry.status().history.first();
    let stored = stored.and_then(|record| record.last_timestamp.parse().ok());
    let newest = last_record.max(stored.unwrap_or_default());
    let earliest = newest.checked_add(SignedDuration::from_micros(10));
    let at = now.max(earliest.unwrap_or_default());
    Timestamp::from_microsecond(at.as_microsecond()).unwrap_or(at)
}
