//! The note that plangate makes of an approval before it makes the approval.

use std::sync::Arc;

use plangate_api::{
    ObjectKey,
    history::{Approver, Record, TEXT_LIMIT},
    text::cut,
};

use super::ledger::Change;
use super::operator::{Arrival, Operator, is_about_as_late};
use super::source::{Source, text};
use crate::{
    decision::Decision,
    inspection::UpgradeKey,
    verdict::{Grant, JudgedCsv},
};

impl Operator<'_, '_> {
    /// What plangate wrote down before it approved this, if it did.
    pub fn note_of(&self, arrival: &Arrival) -> Option<&Record> {
        let note = self.ledger.approving()?;
        (note.to == arrival.name && is_about_as_late(arrival.time, note.time)).then_some(note)
    }

    pub fn note_the_approval(&mut self, plan: &str, csv: &JudgedCsv, grant: &Grant) {
        let input = self.index.input;
        let arrival = Arrival {
            name: &csv.name,
            version: csv.version.as_ref(),
            replaces: "",
            time: input.now,
            step: None,
        };
        let source = Source {
            approved_by: Approver::Plangate,
            policy: grant.policy.clone(),
            generation: grant.generation,
            expedited: grant.expedited.is_some(),
            reason: grant.expedited.as_deref().and_then(text),
            digest: grant.digest.clone(),
        };
        let mut note = self.new_record(&arrival, csv.upgrade_from.clone(), source);
        let upgrade = UpgradeKey {
            plan: ObjectKey::new(input.namespace, plan),
            csv: csv.name.clone(),
        };
        let inspection = input.inspections.get(&upgrade);
        if let Some(findings) = inspection.and_then(|it| it.outcome.as_ref().ok()) {
            let changes = findings.changes.iter();
            let changes =
                changes.map(|(class, lines)| (*class, cut(lines.to_string(), TEXT_LIMIT)));
            note.changes = Some(changes.collect());
        }
        let is_noted = self.ledger.approving().is_some_and(|known| {
            *known
                == Record {
                    time: known.time,
                    ..note.clone()
                }
        });
        if !is_noted {
            self.set_note(Some(note));
        }
    }

    /// For an approval that was not made after all.
    pub fn drop_a_void_note(&mut self, decision: &Decision) {
        let Some(note) = self.ledger.approving() else {
            return;
        };
        let still_waits = decision.needs.is_empty() && decision.waiting_plan(&note.to).is_some();
        let is_recorded = self.ledger.last().is_some_and(|last| last.to == note.to)
            && self.index.csv(&note.to).is_some();
        let is_old = !is_about_as_late(note.time, self.index.input.now);
        let is_unwanted = is_old
            && self
                .subscription()
                .is_none_or(|it| it.status.current_csv != note.to);
        if still_waits || is_recorded || is_unwanted {
            self.set_note(None);
        }
    }

    pub fn set_note(&mut self, note: Option<Record>) {
        self.ledger.approving = note.map(Arc::new);
        self.changes
            .push(Change::Approving(self.ledger.approving.clone()));
    }
}
