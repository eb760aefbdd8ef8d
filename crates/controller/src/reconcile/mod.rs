//! One reconcile of one namespace: evaluate, make the next writes, and again, until nothing is
//! left.
//!
//! `step::next_step` is a pure function from a view of the index to what to do next, and
//! `reconciler` carries that out. Each round decides only once it holds a permit to send a request,
//! so no write waits in line on an old decision.

mod error;
mod fights;
mod holds;
mod inspections;
mod job;
mod key;
mod log;
mod outcome;
mod plan_jobs;
mod policy_jobs;
mod reconciler;
mod retries;
mod state;
mod step;
mod tasks;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use self::reconciler::Reconciler;
