//! Writes a policy's compliance records, its status, and its `Degraded` condition, in that order.
//!
//! Each status write has a precondition on the stored policy, so that status never moves backwards.
//! `Degraded` goes under a field manager of its own and alone, so that reporting an error rewrites
//! nothing else.

mod conditions;
mod report;

pub(crate) use self::report::StatusReporter;
