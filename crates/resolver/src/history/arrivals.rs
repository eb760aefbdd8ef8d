//! Finds the installs and upgrades that have no record yet.

use jiff::Timestamp;
use plangate_api::{
    history::{Outcome, Record},
    olm::Csv,
    plan::CsvStep,
};

use super::operator::{Arrival, Operator, Step, is_about_as_late};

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
}

/// The CSV that was left running.
fn running_after(record: &Record) -> Option<&str> {
    match record.outcome {
        Outcome::Failed => record.from.as_deref(),
        _ => Some(&record.to),
    }
}
