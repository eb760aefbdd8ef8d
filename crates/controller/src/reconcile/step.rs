//! The pure heart of a reconcile: from a view of the index to the next step.

use std::collections::{BTreeMap, HashSet};

use tokio::time::Instant;

use super::job::{Job, Task};
use super::key::{Attempt, WriteKey};
use super::outcome::Outcome;
use super::plan_jobs::PlanJobs;
use super::policy_jobs;
use super::state::{DueSince, NamespaceState, Progress};
use super::view::NamespaceView;
use crate::proof::{Confirmed, Doubt, Fact, Unconfirmed};

/// A reconcile that has not settled by then reports what it has found, and starts afresh later.
pub(super) const ROUNDS: usize = 48;

#[derive(Debug)]
pub(super) enum Step {
    /// Make these requests, side by side.
    Run(Vec<Job<Confirmed>>),
    /// These attempts must wait until each fact is current as of its moment.
    Confirm(BTreeMap<Fact, Instant>, Vec<Attempt>),
    /// These attempts cannot be made while a watch is down, for this reason.
    Postpone(Vec<Attempt>, String),
    /// Report the outcome.
    Done {
        /// What is wanted and has to wait.
        waiting: HashSet<WriteKey>,
        /// Some of that is due, and has found no round.
        is_cut_short: bool,
    },
}

pub(super) struct Round {
    pub outcome: Outcome,
    pub step: Step,
    /// For the next round's [`Progress`].
    pub due_since: DueSince,
}

pub(super) fn next_step(view: NamespaceView, state: &NamespaceState, progress: &Progress) -> Round {
    let outcome = Outcome::of(view, &state.outdated_since);
    let (jobs, mut waiting) = due_jobs(view, state, progress, &outcome);
    let mut due_since = DueSince::new();
    let step = if jobs.is_empty() || progress.rounds >= ROUNDS {
        let is_cut_short = !jobs.is_empty();
        waiting.extend(jobs.into_iter().map(|job| job.attempt.key));
        Step::Done {
            waiting,
            is_cut_short,
        }
    } else {
        run_or_confirm(view, progress, jobs, &mut due_since)
    };
    Round {
        outcome,
        step,
        due_since,
    }
}

/// The jobs of the first group that has any due, and the keys of those that must wait. The
/// policies' own writes come first, then what the resolver says of plans, then its annotations.
fn due_jobs(
    view: NamespaceView,
    state: &NamespaceState,
    progress: &Progress,
    outcome: &Outcome,
) -> (Vec<Job>, HashSet<WriteKey>) {
    let mut waiting = HashSet::new();
    let mut due_among = |jobs: Vec<Job>| {
        let mut due = Vec::new();
        for job in jobs {
            if state.retries.must_wait(&job.attempt, view)
                || state.fights.must_wait(&job.attempt, view.now.instant)
            {
                waiting.insert(job.attempt.key);
            } else {
                due.push(job);
            }
        }
        due
    };
    let mut jobs = due_among(policy_jobs::for_policies(view, outcome));
    let plans = PlanJobs {
        view,
        state,
        progress,
        outcome,
    };
    for action in &outcome.decision.actions {
        if !jobs.is_empty() {
            break;
        }
        let Some(job) = plans.job_for(action) else {
            continue;
        };
        // After a conflict the decision itself is in doubt, and with it the next best action.
        let is_in_doubt = state.retries.met_a_conflict(&job.attempt.key);
        jobs = due_among(vec![job]);
        if is_in_doubt {
            break;
        }
    }
    if jobs.is_empty() {
        jobs = due_among(policy_jobs::for_annotations(view, outcome));
    }
    if jobs.is_empty() {
        jobs = due_among(policy_jobs::for_releases(view, outcome));
    }
    (jobs, waiting)
}

/// Runs the jobs whose facts are all current; with none such, has the facts made so.
fn run_or_confirm(
    view: NamespaceView,
    progress: &Progress,
    jobs: Vec<Job>,
    due_since: &mut DueSince,
) -> Step {
    let latest_cause = latest_cause(view, progress);
    let (mut ready, mut unconfirmed, mut stale) = (Vec::new(), Vec::new(), BTreeMap::new());
    let (mut postponed, mut outage) = (Vec::new(), None);
    for Job { attempt, task } in jobs {
        // A job keeps its moment from round to round, or a busy namespace would outrun every check.
        let id = (attempt.key.clone(), attempt.policies.clone());
        let as_of = progress.due_since.get(&id).copied().unwrap_or(latest_cause);
        due_since.insert(id, as_of);
        match confirm(view, task, as_of) {
            Ok(task) => ready.push(Job { attempt, task }),
            Err(Doubt::Stale(facts)) => {
                for fact in facts {
                    let moment = stale.entry(fact).or_insert(as_of);
                    *moment = as_of.max(*moment);
                }
                unconfirmed.push(attempt);
            }
            Err(Doubt::WatchDown(why)) => {
                outage = Some(why);
                postponed.push(attempt);
            }
        }
    }
    match outage {
        Some(why) => Step::Postpone(postponed, why),
        None if ready.is_empty() => Step::Confirm(stale, unconfirmed),
        None => Step::Run(ready),
    }
}

/// The earliest moment that is surely after whatever has called for a job that is new in this
/// round. The earlier it is, the more checks of other namespaces can serve this one too.
fn latest_cause(view: NamespaceView, progress: &Progress) -> Instant {
    if progress
        .outcome_lasts_until
        .is_some_and(|at| at <= view.now.wall)
    {
        return view.now.instant;
    }
    view.last_news
        .map_or(progress.checks_since, |at| at.max(progress.checks_since))
}

fn confirm(
    view: NamespaceView,
    task: Task<Unconfirmed>,
    as_of: Instant,
) -> Result<Task<Confirmed>, Doubt> {
    Ok(match task {
        Task::Write(write, sequel) => Task::Write(write.confirm(view.index, as_of)?, sequel),
        Task::Read(read) => Task::Read(read),
    })
}
