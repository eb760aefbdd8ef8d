//! This replica's standing, as the rest of the controller reads it.

use std::time::Duration;

use parking_lot::Mutex;
use plangate_k8s::DEADLINE;
use tokio::time::Instant;

#[derive(Default)]
pub(crate) struct Leadership {
    term: Mutex<Term>,
    /// Since when this replica has neither held the Lease nor seen another renew it, and why.
    trouble: Mutex<Option<(Instant, String)>>,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Term {
    #[default]
    Standby,
    /// Leader election is off.
    Unopposed,
    Leading {
        /// When the last renewal that succeeded was sent.
        renewed: Instant,
        length: Duration,
    },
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
            Term::Leading { renewed, length } => {
                let age = renewed.elapsed();
                (age < length * 2 / 3).then(|| DEADLINE.min(length * 9 / 10 - age))
            }
        }
    }

    /// Why this replica cannot lead although no other is seen to, if that has lasted this long.
    pub fn stall(&self, patience: Duration) -> Option<String> {
        let (since, why) = self.trouble.lock().clone()?;
        (since.elapsed() > patience).then_some(why)
    }

    pub fn lead_unopposed(&self) {
        self.enter(Term::Unopposed);
    }

    /// No write starts after this.
    pub fn resign(&self) {
        self.enter(Term::Resigned);
    }

    pub(super) fn enter(&self, term: Term) {
        let mut current = self.term.lock();
        if !matches!(*current, Term::Resigned) {
            *current = term;
        }
    }

    pub(super) fn set_trouble(&self, why: Option<String>) {
        let mut trouble = self.trouble.lock();
        let since = trouble
            .as_ref()
            .map_or_else(Instant::now, |(since, _)| *since);
        *trouble = why.map(|why| (since, why));
    }
}
