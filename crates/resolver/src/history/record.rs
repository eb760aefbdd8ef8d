//! What a new record says.

use plangate_api::history::{Outcome, Record};

use super::operator::{Arrival, Operator, Step};
use super::source::{Source, text};

impl Operator<'_, '_> {
    /// What the arrival upgrades. `replaces` alone cannot tell: first installs have it too.
    pub fn replaced_by(&self, arrival: &Arrival) -> Option<String> {
        if let Some(note) = self.note_of(arrival) {
            return note.from.clone();
        }
        let csvs = self.index.package(self.package).csvs.iter();
        let older = csvs
            .filter(|csv| csv.bundle.version() < arrival.version && csv.meta.name != arrival.name);
        if let Some(csv) = older.max_by_key(|csv| csv.bundle.version()) {
            return text(arrival.replaces).or(Some(csv.meta.name.clone()));
        }
        let subscribed = self.subscription()?.meta.creation_timestamp?;
        let ran_before = match self.ledger.last() {
            Some(last) => subscribed <= last.time && last.to != arrival.name,
            None => self
                .steps
                .iter()
                .any(|it| it.csv.bundle.version() < arrival.version),
        };
        text(arrival.replaces).filter(|_| ran_before)
    }

    /// `None` for what no policy answers for.
    pub fn source(&self, arrival: &Arrival) -> Option<Source> {
        match arrival.step.and_then(Step::grant) {
            Some(grant) => Some(Source::of_a_grant(grant)),
            None => {
                let plan = arrival.step.map(|step| step.plan);
                Some(Source::of_another(self.index, plan, self.claim?))
            }
        }
    }

    pub fn record_of(&self, arrival: &Arrival, from: Option<String>) -> Option<Record> {
        let is_ours = arrival.step.is_none_or(|step| step.grant().is_some());
        let mut record = match self.note_of(arrival).filter(|_| is_ours) {
            Some(note) => note.clone(),
            None => self.new_record(arrival, from, self.source(arrival)?),
        };
        let earliest = self.ledger.last().map(|last| last.time);
        record.time = arrival.time.max(earliest.unwrap_or_default());
        record.plan = arrival.step.map(|step| step.plan.meta.name.clone());
        record.plan_uid = arrival.step.map(|step| step.plan.meta.uid.clone());
        Some(record)
    }

    pub fn new_record(&self, arrival: &Arrival, from: Option<String>, source: Source) -> Record {
        Record {
            time: arrival.time,
            namespace: self.index.input.namespace.to_owned(),
            package: self.package.to_owned(),
            from,
            to: arrival.name.to_owned(),
            version: arrival.version.cloned(),
            approved_by: source.approved_by,
            policy: source.policy.to_string(),
            generation: source.generation,
            revision: source.revision(self.policies),
            expedited: source.expedited,
            reason: source.reason,
            changes: None,
            digest: source.digest,
            outcome: Outcome::InProgress,
            plan: None,
            plan_uid: None,
            csv_uid: None,
        }
    }
}
