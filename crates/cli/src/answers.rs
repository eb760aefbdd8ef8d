//! The look-ups that templates have asked for, each with its answer once it has been made.

use std::collections::BTreeMap;
use std::sync::Mutex;

use plangate_template::{Answer, Lookups, Query};

#[derive(Default)]
pub struct Answers(Mutex<BTreeMap<Query, Option<Answer>>>);

impl Answers {
    fn all(&self) -> std::sync::MutexGuard<'_, BTreeMap<Query, Option<Answer>>> {
        self.0
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn give(&self, query: Query, answer: Answer) {
        self.all().insert(query, Some(answer));
    }

    pub fn open(&self) -> Vec<Query> {
        self.all()
            .iter()
            .filter(|(_, answer)| answer.is_none())
            .map(|(query, _)| query.clone())
            .collect()
    }
}

impl Lookups for Answers {
    fn get(&self, query: &Query) -> Answer {
        self.all()
            .entry(query.clone())
            .or_default()
            .clone()
            .unwrap_or(Answer::Pending)
    }
}
