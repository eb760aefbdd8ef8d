//! What state an operator is in. Holds, conditions, metrics and the commands all read this, and it
//! needs no policy.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    Inventory, keys,
    olm::{Csv, CsvStatus, Subscription},
    plan::{Phase, Plan},
};

use crate::index::{DecisionInput, PackageIndex};

/// A CSV or a plan that has not succeeded after this long counts as failed.
pub const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// A healthy CSV can pass through `Failed`, and its plan can be seen after it.
const PASSING: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// No CSV has succeeded yet. With when that will count as a failure, once OLM has begun.
    Installing {
        deadline: Option<Timestamp>,
    },
    Upgrading {
        deadline: Option<Timestamp>,
    },
    Healthy {
        since: Option<Timestamp>,
    },
    /// Its CSV has succeeded before, but does not run now, or is gone.
    Down,
    Failed(Failure),
}

/// An upgrade or a first install that OLM will not finish by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub csv: String,
    /// The CSV that it was to replace, while that is there.
    pub previous: Option<String>,
    pub cause: Cause,
    /// OLM's own words.
    pub words: String,
    pub since: Option<Timestamp>,
    /// Whether the CSV has ever run. `None` when that cannot be told any more.
    pub has_succeeded: Option<bool>,
    /// Whether its CRDs were applied. `None` when its plan is gone.
    pub changed_crds: Option<bool>,
    /// The old CSV belongs to no Subscription now, for which OLM fails the whole namespace.
    pub stops_the_namespace: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    CsvFailed,
    PlanFailed {
        plan: String,
    },
    /// The CSV lacks what it needs, and no plan is left to create that.
    PlanGone,
    TimedOut,
    /// It was deleted before it had replaced the old one.
    CsvGone,
}

impl State {
    /// In one word, as the command line shows it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Installing { .. } => "Installing",
            Self::Upgrading { .. } => "Upgrading",
            Self::Healthy { .. } => "Healthy",
            Self::Down => "Down",
            Self::Failed(_) => "Failed",
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self {
            Some(failure)
        } else {
            None
        }
    }

    /// When it changes by the passing of time alone.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self {
            Self::Installing { deadline } | Self::Upgrading { deadline } => *deadline,
            _ => None,
        }
    }
}

/// One Subscription beside the CSVs of its package.
struct Installation<'a> {
    index: &'a PackageIndex<'a>,
    subscription: &'a Subscription,
    /// Without those that are on their way out.
    csvs: Vec<&'a Csv>,
}

/// For an operator outside the namespace that is being decided.
pub fn state_of(inventory: &Inventory, subscription: &Subscription, now: Timestamp) -> State {
    let input = DecisionInput::bare(&subscription.meta.namespace, inventory, now);
    state(&PackageIndex::new(input), subscription)
}

pub(crate) fn state(index: &PackageIndex, subscription: &Subscription) -> State {
    let staying = |csv: &&Csv| !csv.meta.is_deleting() && csv.status.phase != "Deleting";
    let csvs = index
        .package(&subscription.spec.package)
        .csvs
        .iter()
        .copied()
        .filter(staying)
        .collect();
    let installation = Installation {
        index,
        subscription,
        csvs,
    };
    if let Some(failure) = installation
        .lost_csv()
        .or_else(|| installation.stopped_before_the_csv())
    {
        return State::Failed(failure);
    }
    let running = subscription
        .pending_csv()
        .filter(|csv| index.csv(csv).is_none())
        .and_then(|csv| running_plan(index, csv));
    let deadline = running
        .filter(|plan| !is_forbidden(plan))
        .and_then(|plan| after(plan.started, GIVE_UP_AFTER));
    match installation.newest() {
        None if subscription.installed_csv().is_some() && running.is_none() => State::Down,
        None => State::Installing { deadline },
        Some(_) if running.is_some() => State::Upgrading { deadline },
        Some(_) if let Some(due) = installation.is_ahead_of_its_csv() => State::Upgrading {
            deadline: Some(due),
        },
        Some(csv) => installation.state_of(csv),
    }
}

/// The approved plan that is putting this CSV in place.
pub(crate) fn running_plan<'a>(index: &PackageIndex<'a>, csv: &str) -> Option<&'a Plan> {
    index
        .plans
        .iter()
        .find(|plan| plan.is_running() && plan.csv(csv).is_some())
}

/// OLM gives up on other errors after a minute, but retries this one without end.
pub(crate) fn is_forbidden(plan: &Plan) -> bool {
    plan.is_running() && plan.problem.contains(" forbidden")
}

/// The plan that failed with this CSV in it, unless another has been run for it since.
pub(crate) fn failed_plan<'a>(
    index: &PackageIndex<'a>,
    subscription: &Subscription,
    csv: &str,
) -> Option<&'a Plan> {
    let tried = |plan: &&Plan| {
        plan.approved || (plan.phase == Phase::Failed && subscription.refers_to(plan))
    };
    let plans = index
        .plans
        .iter()
        .filter(|plan| plan.csv(csv).is_some())
        .filter(tried);
    let last = plans.max_by_key(|plan| {
        (
            plan.is_running(),
            plan.generation,
            plan.meta.creation_timestamp,
        )
    });
    last.filter(|plan| plan.phase == Phase::Failed)
}

fn after(start: Option<Timestamp>, wait: SignedDuration) -> Option<Timestamp> {
    start?.checked_add(wait).ok()
}

impl<'a> Installation<'a> {
    fn csv(&self, name: &str) -> Option<&'a Csv> {
        self.csvs.iter().copied().find(|csv| csv.meta.name == name)
    }

    fn successor(&self, old: &Csv) -> Option<&'a Csv> {
        self.csvs
            .iter()
            .copied()
            .find(|csv| csv.replaces == old.meta.name && csv.meta.name != old.meta.name)
    }

    /// OLM notes a CSV in the Subscription some seconds after it has created it.
    fn newest(&self) -> Option<&'a Csv> {
        let status = &self.subscription.status;
        let is_tracked =
            |csv: &Csv| [&status.current_csv, &status.installed_csv].contains(&&csv.meta.name);
        self.csvs
            .iter()
            .copied()
            .max_by_key(|csv| (self.successor(csv).is_none(), is_tracked(csv)))
    }

    /// What `csv` was to replace.
    fn previous(&self, csv: &str) -> Option<&'a Csv> {
        let replaced = self.csv(csv).map(|csv| &csv.replaces);
        let mut others = self
            .csvs
            .iter()
            .copied()
            .filter(|other| other.meta.name != csv);
        others.find(|other| replaced.is_none_or(|name| *name == other.meta.name))
    }

    fn failure(&self, csv: &str, cause: Cause, words: &str, since: Option<Timestamp>) -> Failure {
        let (new, previous) = (self.csv(csv), self.previous(csv));
        let approved = self
            .index
            .plans
            .iter()
            .filter(|plan| plan.approved)
            .filter_map(|plan| plan.csv(csv));
        let owns_none = new
            .or(previous)
            .is_some_and(|csv| csv.bundle.apis.is_empty());
        // OLM deletes the old CSV as soon as the new one has succeeded.
        let old_one_waits =
            previous.is_some_and(|old| ["Replacing", "Succeeded"].contains(&&*old.status.phase));
        Failure {
            csv: csv.to_owned(),
            previous: previous.map(|old| old.meta.name.clone()),
            cause,
            words: words.to_owned(),
            since,
            has_succeeded: new.map_or(Some(false), |new| {
                new.status.has_succeeded.or(old_one_waits.then_some(false))
            }),
            changed_crds: approved
                .map(|csv| csv.applied_crds)
                .max()
                .or(owns_none.then_some(false)),
            stops_the_namespace: previous.is_some()
                && (new.is_some() || self.subscription.installed_csv() == Some(csv)),
        }
    }

    /// The new CSV was deleted, by hand or as the first step of a recovery, and the rest is not
    /// back in order.
    fn lost_csv(&self) -> Option<Failure> {
        let subscription = self.subscription;
        let lost_track = subscription
            .installed_csv()
            .filter(|name| self.csv(name).is_none());
        let stranded = self
            .csvs
            .iter()
            .find(|csv| csv.status.phase == "Replacing" && self.successor(csv).is_none());
        let awaits_in_vain = |csv: &str| {
            let mut plans = self.index.plans.iter();
            subscription.status.current_csv == csv
                && plans.any(|plan| plan.approved && subscription.refers_to(plan))
        };
        let csv = match (
            subscription.meta.annotations.get(keys::RECOVERING),
            stranded,
        ) {
            (Some(csv), _) if self.csv(csv).is_some() => return None,
            (Some(csv), _) if stranded.is_some() || lost_track.is_some() || awaits_in_vain(csv) => {
                csv
            }
            // "being replaced by csv: <name>"
            (_, Some(old)) => lost_track.or(old.status.message.rsplit(' ').next())?,
            _ if self.is_ahead_of_its_csv()? <= self.index.input.now => lost_track?,
            _ => return None,
        };
        Some(self.failure(
            csv,
            Cause::CsvGone,
            "",
            stranded.and_then(|old| old.status.since),
        ))
    }

    /// The Subscription names a later CSV than the one that is there. That passes if the watch on
    /// CSVs is only behind, but OLM can also write an old status over a recovery. Returns from when
    /// it counts as lasting.
    fn is_ahead_of_its_csv(&self) -> Option<Timestamp> {
        let ([present], installed) = (&self.csvs[..], self.subscription.installed_csv()?) else {
            return None;
        };
        let named = self
            .index
            .plans
            .iter()
            .find_map(|plan| plan.csv(installed)?.bundle.version())?;
        if present.bundle.version()? >= named {
            return None;
        }
        after(self.subscription.status.last_updated, PASSING)
    }

    /// Its plan has failed or stalled before it could create the CSV.
    fn stopped_before_the_csv(&self) -> Option<Failure> {
        let csv = self
            .subscription
            .pending_csv()
            .filter(|csv| self.csv(csv).is_none())?;
        if let Some(plan) = running_plan(self.index, csv).filter(|plan| !is_forbidden(plan)) {
            let deadline = after(plan.started, GIVE_UP_AFTER)
                .filter(|deadline| *deadline <= self.index.input.now)?;
            return Some(self.failure(csv, Cause::TimedOut, &plan.problem, Some(deadline)));
        }
        self.plan_failure(csv)
    }

    /// Steps run in order, so a plan that stopped at another operator's step is not this one's
    /// fault.
    fn plan_failure(&self, csv: &str) -> Option<Failure> {
        let plan = failed_plan(self.index, self.subscription, csv)?;
        let is_at_fault = match &plan.stopped_at {
            Some(stopped_at) => stopped_at == csv,
            None => plan.csv(csv).is_some_and(|own| !own.finished) || plan.csvs.len() == 1,
        };
        let cause = Cause::PlanFailed {
            plan: plan.meta.name.clone(),
        };
        is_at_fault.then(|| self.failure(csv, cause, &plan.problem, plan.started))
    }

    fn state_of(&self, csv: &Csv) -> State {
        let (name, status) = (&csv.meta.name, &csv.status);
        let previous = self.previous(name);
        if let Some(failure) = self.plan_failure(name) {
            return State::Failed(failure);
        } else if status.phase == "Succeeded" {
            return State::Healthy {
                since: status.since,
            };
        } else if status.has_succeeded == Some(true) && previous.is_none() {
            return State::Down;
        }
        let began = status.released.or(csv.meta.creation_timestamp);
        let has_a_plan = self
            .index
            .plans
            .iter()
            .any(|plan| plan.approved && plan.csv(name).is_some());
        // OLM holds a CSV back for these reasons for as long as they last, so waiting is no
        // failure.
        let is_held_back = status.reason == CsvStatus::NOT_UPGRADEABLE
            || CsvStatus::GROUPLESS.contains(&&*status.reason);
        let mut due = Vec::new();
        if !is_held_back {
            if status.phase == "Failed" {
                due.push((after(status.since.or(began), PASSING), Cause::CsvFailed));
            }
            if status.phase == "Pending" && status.reason == "RequirementsNotMet" && !has_a_plan {
                due.push((after(began, PASSING), Cause::PlanGone));
            }
            due.push((after(began, GIVE_UP_AFTER), Cause::TimedOut));
        }
        let deadline = due.iter().filter_map(|(at, _)| *at).min();
        let is_past = |at: Option<Timestamp>| at.is_some_and(|at| at <= self.index.input.now);
        match due.into_iter().find(|(at, _)| is_past(*at)) {
            Some((_, cause)) => State::Failed(self.failure(name, cause, &status.message, deadline)),
            None if previous.is_some() => State::Upgrading { deadline },
            None => State::Installing { deadline },
        }
    }
}
