//! Carries one operator's history on from its last record.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    ObjectKey,
    history::{Approver, Outcome, Record, TEXT_LIMIT},
    olm::{Csv, Subscription},
    plan::{CsvStep, Phase, Plan, PlannedCsv},
    text::cut,
};
use semver::Version;

use super::ledger::{Change, Ledger};
use super::source::{PolicyMetadata, Source, StoredGrant, stored_grants, text};
use crate::{
    claim::Claim,
    decision::Decision,
    index::PackageIndex,
    inspection::UpgradeKey,
    state::state,
    verdict::{Grant, JudgedCsv},
};

/// Times come from OLM's clock and the API server's, and in whole seconds.
const CLOCKS_DIFFER_BY: SignedDuration = SignedDuration::from_mins(1);

/// A CSV of an approved plan.
pub(super) struct Step<'a> {
    pub plan: &'a Plan,
    pub csv: &'a PlannedCsv,
    /// The plan's, which are read at most once.
    pub grants: &'a OnceCell<Option<HashMap<String, StoredGrant>>>,
}

/// A CSV that has come, or is about to.
struct Arrival<'a> {
    name: &'a str,
    version: Option<&'a Version>,
    replaces: &'a str,
    time: Timestamp,
    step: Option<&'a Step<'a>>,
}

pub(super) struct Operator<'a, 'p> {
    pub index: &'a PackageIndex<'a>,
    pub policies: PolicyMetadata<'p>,
    pub package: &'a str,
    /// Its own, or that of the operator that it is a dependency of.
    pub claim: Option<&'a Claim>,
    /// In the order in which they ran.
    pub steps: &'a [Step<'a>],
    pub ledger: Ledger,
    pub changes: Vec<Change>,
}

impl<'a> Operator<'a, '_> {
    pub fn record_what_has_happened(&mut self) {
        self.follow_the_last();
        for step in self.steps {
            if !self.ledger.plans.contains(&step.plan.meta.uid) {
                self.take_in_plan(step);
            }
        }
        let mut csvs = self.index.package(self.package).csvs.clone();
        csvs.sort_by_key(|csv| (csv.meta.creation_timestamp, csv.bundle.version()));
        for csv in csvs {
            self.take_in_csv(csv);
        }
    }

    fn take_in_plan(&mut self, step: &'a Step<'a>) {
        let Step { plan, csv, .. } = step;
        let arrival = Arrival {
            name: &csv.name,
            version: csv.bundle.version(),
            replaces: &csv.replaces,
            time: plan.ran_at().unwrap_or(self.index.input.now),
            step: Some(step),
        };
        let last = self.ledger.last().filter(|last| last.to == csv.name);
        if let Some(last) = last.filter(|last| last.plan_uid.is_none())
            && is_about_as_late(arrival.time, last.time)
        {
            // Its CSV was seen first.
            let record = self.record_of(&arrival, last.from.clone());
            return self.amend(|last| {
                if let Some(record) = record.filter(|it| it.approved_by != last.approved_by) {
                    *last = Record {
                        time: last.time,
                        outcome: last.outcome,
                        csv_uid: last.csv_uid.take(),
                        ..record
                    };
                }
                last.plan = Some(plan.meta.name.clone());
                last.plan_uid = Some(plan.meta.uid.clone());
            });
        }
        // OLM repeats a CSV in later plans, and each of them can be approved.
        let present = self.index.csv(&csv.name).map(|it| &it.meta.uid);
        let is_a_repeat = last.is_some_and(|last| {
            last.outcome == Outcome::InProgress || last.csv_uid.as_ref() == present
        });
        let installs_it = match csv.step {
            _ if self.note_of(&arrival).is_some() && step.grant().is_some() => true,
            CsvStep::Created => !is_a_repeat,
            CsvStep::NotRun => !is_a_repeat && present.is_none(),
            CsvStep::Present => false,
        };
        if installs_it {
            self.append_if_new(&arrival);
        }
    }

    fn take_in_csv(&mut self, csv: &'a Csv) {
        let last = self.ledger.last();
        if csv.meta.is_deleting()
            || last.is_some_and(|it| it.csv_uid.as_ref() == Some(&csv.meta.uid))
        {
            return;
        }
        let time = csv.meta.creation_timestamp.unwrap_or_default();
        let made_it = |step: &&Step| {
            step.csv.name == csv.meta.name
                && !self.ledger.plans.contains(&step.plan.meta.uid)
                && step
                    .plan
                    .ran_at()
                    .is_some_and(|at| is_about_as_late(time, at))
        };
        self.append_if_new(&Arrival {
            name: &csv.meta.name,
            version: csv.bundle.version(),
            replaces: &csv.replaces,
            time,
            step: self.steps.iter().find(made_it),
        });
    }

    fn append_if_new(&mut self, arrival: &Arrival) {
        if !self.is_new(arrival) {
            return;
        }
        let from = self.replaced_by(arrival);
        if let Some(from) = &from {
            self.fill_the_gap(from, arrival.time);
        }
        if let Some(record) = self.record_of(arrival, from) {
            self.append(record);
        }
    }

    /// Whether it came after the last record, or with none after its policy.
    fn is_new(&self, arrival: &Arrival) -> bool {
        if self.note_of(arrival).is_some() {
            return true;
        }
        let Some(last) = self.ledger.last() else {
            let since = self
                .source(arrival)
                .and_then(|it| it.policy_created(self.policies));
            return since.is_some_and(|since| arrival.time >= since);
        };
        arrival.time > last.time
            || (arrival.version > last.version.as_ref()
                && is_about_as_late(arrival.time, last.time))
    }

    /// The CSV that was replaced can be all that shows of an upgrade whose plan has been pruned.
    fn fill_the_gap(&mut self, replaced: &str, before: Timestamp) {
        let (last, csv) = (self.ledger.last(), self.index.csv(replaced));
        let noted = self.ledger.approving().filter(|note| note.to == replaced);
        let created = csv.and_then(|csv| csv.meta.creation_timestamp);
        let known_time = created.or(noted.map(|note| note.time));
        let arrival = Arrival {
            name: replaced,
            version: csv.and_then(|csv| csv.bundle.version()),
            replaces: "",
            time: known_time.unwrap_or(before),
            step: None,
        };
        let is_unseen = match last {
            Some(last) => last.to != replaced && last.from.as_deref() != Some(replaced),
            None => known_time.is_some() && self.is_new(&arrival),
        };
        if !is_unseen {
            return;
        }
        let from = last.and_then(running_after).map(str::to_owned);
        if let Some(record) = self.record_of(&arrival, from) {
            self.append(record);
        }
    }

    /// What the arrival upgrades. `replaces` alone cannot tell: first installs have it too.
    fn replaced_by(&self, arrival: &Arrival) -> Option<String> {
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

    /// What plangate wrote down before it approved this, if it did.
    fn note_of(&self, arrival: &Arrival) -> Option<&Record> {
        let note = self.ledger.approving()?;
        (note.to == arrival.name && is_about_as_late(arrival.time, note.time)).then_some(note)
    }

    /// `None` for what no policy answers for.
    fn source(&self, arrival: &Arrival) -> Option<Source> {
        match arrival.step.and_then(Step::grant) {
            Some(grant) => Some(Source::of_a_grant(grant)),
            None => {
                let plan = arrival.step.map(|step| step.plan);
                Some(Source::of_another(self.index, plan, self.claim?))
            }
        }
    }

    fn record_of(&self, arrival: &Arrival, from: Option<String>) -> Option<Record> {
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

    fn new_record(&self, arrival: &Arrival, from: Option<String>, source: Source) -> Record {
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

    fn append(&mut self, record: Record) {
        // OLM plans no further while a package has two CSVs, and deletes the old one only once the
        // new one has succeeded.
        self.amend(|last| {
            let has_led_on = last.from.is_some() && record.from.as_ref() == Some(&last.to);
            last.outcome = match last.outcome {
                Outcome::InProgress | Outcome::Unknown if has_led_on => Outcome::Succeeded,
                Outcome::InProgress => Outcome::Unknown,
                known => known,
            };
        });
        if self
            .ledger
            .approving()
            .is_some_and(|note| note.to == record.to)
        {
            self.set_note(None);
        }
        self.changes.push(self.ledger.append(record));
        self.follow_the_last();
    }

    /// Ties the last record to its CSV, and says how it has gone.
    fn follow_the_last(&mut self) {
        let Some(last) = self.ledger.last() else {
            return;
        };
        let is_its_own = |csv: &&Csv| match &last.csv_uid {
            Some(uid) => *uid == csv.meta.uid,
            None => !csv.meta.is_deleting(),
        };
        let csv = self.index.csv(&last.to).filter(is_its_own);
        if last.outcome == Outcome::Succeeded {
            return;
        }
        let state = self.subscription().map(|it| state(self.index, it));
        let failure = state.as_ref().and_then(|state| state.failure());
        let mut plans = self.index.plans.iter();
        let plan = plans.find(|plan| Some(&plan.meta.uid) == last.plan_uid.as_ref());
        let is_coming = plan.is_some_and(|plan| plan.is_running() || last.csv_uid.is_none());
        let outcome = match csv {
            _ if failure.is_some_and(|it| it.csv == last.to) => Outcome::Failed,
            Some(csv) if csv.status.has_succeeded == Some(true) => Outcome::Succeeded,
            None if plan.is_some_and(|plan| plan.phase == Phase::Failed) => Outcome::Failed,
            None if last.outcome == Outcome::InProgress && !is_coming => Outcome::Unknown,
            _ => last.outcome,
        };
        self.amend(|last| {
            last.outcome = outcome;
            if let Some(csv) = csv {
                last.csv_uid = Some(csv.meta.uid.clone());
            }
        });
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

    fn set_note(&mut self, note: Option<Record>) {
        self.ledger.approving = note.map(Arc::new);
        self.changes
            .push(Change::Approving(self.ledger.approving.clone()));
    }

    fn amend(&mut self, edit: impl FnOnce(&mut Record)) {
        self.changes.extend(self.ledger.amend(edit));
    }

    fn subscription(&self) -> Option<&'a Subscription> {
        self.index
            .package(self.package)
            .subscriptions
            .first()
            .copied()
    }
}

impl Step<'_> {
    fn grant(&self) -> Option<&StoredGrant> {
        let grants = self.grants.get_or_init(|| stored_grants(self.plan));
        grants.as_ref()?.get(&self.csv.name)
    }
}

/// The CSV that was left running.
fn running_after(record: &Record) -> Option<&str> {
    match record.outcome {
        Outcome::Failed => record.from.as_deref(),
        _ => Some(&record.to),
    }
}

fn is_about_as_late(time: Timestamp, other: Timestamp) -> bool {
    other.duration_since(time) <= CLOCKS_DIFFER_BY
}
