//! Whether this replica may write, by leader election on a Lease.
//!
//! Times are counted on each replica's own monotonic clock, as shares of the lease's length: the leader renews every
//! sixth, starts no write after two thirds without a renewal, and gives each write a deadline within nine tenths.
//! A standby takes over once the Lease has not changed for its whole length.

mod elector;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) use self::elector::Elector;
use crate::client::DEADLINE;

#[derive(Default)]
pub(crate) struct Leadership {
    term: Mutex<Term>,
    /// Since when this replica has neither held the Lease nor seen another renew it, and why.
    trouble: Mutex<Option<(Instant, String)>>,
}

#[derive(Clone, Copy, Default)]
enum Term {
    #[default]
    Standby,
    /// Leader election is off.
    Unopposed,
    /// With when the last successful renewal was sent, and the lease's length.
    Renewed(Instant, Duration),
    Resigned,
}

impl Leadership {
    pub fn leads(&self) -> bool {
        self.write_deadline().is_some()
    }

    /// How long a write that starts now may take. `None` when none may start.
    pub fn write_deadline(&self) -> Option<Duration> {
        match *self.term.lock() {
            Term::Standby | Term::Resigned => None,
            Term::Unopposed => Some(DEADLINE),
            Term::Renewed(at, length) => {
                let age = at.elapsed();
                (age < length * 2 / 3).then(|| DEADLINE.min(length * 9 / 10 - age))
            }
        }
    }

    /// Why this replica cannot lead although no other is seen to, if that has lasted for `patience`.
    pub fn stall(&self, patience: Duration) -> Option<String> {
        self.trouble
            .lock()
            .clone()
            .filter(|(since, _)| since.elapsed() > patience)
            .map(|(_, why)| why)
    }

    fn note_trouble(&self, why: Option<String>) {
        let mut trouble = self.trouble.lock();
        let since = trouble
            .as_ref()
            .map_or_else(Instant::now, |(since, _)| *since);
        *trouble = why.map(|why| (since, why));
    }

    pub fn lead_unopposed(&self) {
        self.enter(Term::Unopposed);
    }

    /// No write starts after this.
    pub fn resign(&self) {
        self.enter(Term::Resigned);
    }

    fn enter(&self, term: Term) {
        let mut current = self.term.lock();
        if !matches!(*current, Term::Resigned) {
            *current = term;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leader_that_cannot_renew_stops_writing_before_its_lease_ends() {
        let length = Duration::from_secs(3000);
        for (age, may_write) in [(0, true), (1990, true), (2000, false), (4000, false)] {
            let Some(renewed) = Instant::now().checked_sub(Duration::from_secs(age)) else {
                unreachable!("instants are signed")
            };
            let leadership = Leadership {
                term: Mutex::new(Term::Renewed(renewed, length)),
                ..Leadership::default()
            };
            assert_eq!(leadership.leads(), may_write, "after {age} s");
            assert!(
                leadership
                    .write_deadline()
                    .is_none_or(|deadline| Duration::from_secs(age) + deadline < length)
            );
        }
    }

    #[test]
    fn a_renewal_that_ends_after_the_resignation_changes_nothing() {
        let leadership = Leadership::default();
        leadership.resign();
        leadership.enter(Term::Renewed(Instant::now(), Duration::from_secs(15)));
        assert!(!leadership.leads());
    }
}
