//! The look-ups that policies use, with their answers, within one budget for all.

use std::collections::{HashMap, HashSet};

use plangate_api::ObjectKey;
use plangate_template::{Answer, LookupError, Query};

/// `W` is what keeps an answer current. It is dropped with the look-up's last policy.
pub(super) struct Answers<W> {
    lookups: HashMap<Query, Lookup<W>>,
    by_policy: HashMap<ObjectKey, HashSet<Query>>,
    bytes: usize,
    budget: usize,
}

pub(super) struct Lookup<W> {
    pub answer: Answer,
    pub watch: W,
    policies: HashSet<ObjectKey>,
    bytes: usize,
}

/// What follows from a new answer.
#[derive(Default)]
pub(super) struct Consequences {
    /// The policies to render again.
    pub policies: Vec<ObjectKey>,
    /// The look-ups that had to make room, and whose watches must let go of what they hold.
    pub refused: Vec<Query>,
}

impl<W> Answers<W> {
    pub fn new(budget: usize) -> Self {
        Self {
            lookups: HashMap::new(),
            by_policy: HashMap::new(),
            bytes: 0,
            budget,
        }
    }

    pub fn get_mut(&mut self, query: &Query) -> Option<&mut Lookup<W>> {
        self.lookups.get_mut(query)
    }

    pub fn used_by(&self, policy: &ObjectKey) -> Vec<Query> {
        self.by_policy
            .get(policy)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Notes that the policy uses the look-up. `watch` is called if it is the first to.
    pub fn ask(&mut self, policy: &ObjectKey, query: &Query, watch: impl FnOnce() -> W) -> Answer {
        let lookup = self.lookups.entry(query.clone()).or_insert_with(|| Lookup {
            answer: Answer::Pending,
            watch: watch(),
            policies: HashSet::new(),
            bytes: 0,
        });
        lookup.policies.insert(policy.clone());
        self.by_policy
            .entry(policy.clone())
            .or_default()
            .insert(query.clone());
        lookup.answer.clone()
    }

    /// The policy uses only these from now on.
    pub fn retain(&mut self, policy: &ObjectKey, used: &[Query]) {
        let Some(queries) = self.by_policy.get_mut(policy) else {
            return;
        };
        for query in queries.extract_if(|query| !used.contains(query)) {
            let Some(lookup) = self.lookups.get_mut(&query) else {
                continue;
            };
            lookup.policies.remove(policy);
            if lookup.policies.is_empty() {
                self.bytes -= lookup.bytes;
                self.lookups.remove(&query);
            }
        }
        if queries.is_empty() {
            self.by_policy.remove(policy);
        }
    }

    /// Past the budget the largest look-up is refused, so that it cannot take small ones with it.
    pub fn set(&mut self, query: &Query, answer: Answer) -> Consequences {
        let mut consequences = Consequences::default();
        let bytes = size(&answer);
        while let Some(known) = self.lookups.get(query)
            && self.bytes - known.bytes + bytes > self.budget
        {
            let others = self
                .lookups
                .iter()
                .filter(|(other, it)| *other != query && it.bytes > bytes);
            let largest = others
                .max_by_key(|(_, it)| it.bytes)
                .map_or(query, |(other, _)| other);
            let largest = largest.clone();
            let refusal = Answer::Failed(LookupError::OverBudget);
            self.replace(&largest, refusal, &mut consequences);
            consequences.refused.push(largest);
            if consequences.refused.last() == Some(query) {
                return consequences;
            }
        }
        self.replace(query, answer, &mut consequences);
        consequences
    }

    fn replace(&mut self, query: &Query, answer: Answer, consequences: &mut Consequences) {
        let Some(lookup) = self.lookups.get_mut(query) else {
            return;
        };
        if lookup.answer != answer {
            consequences
                .policies
                .extend(lookup.policies.iter().cloned());
        }
        let bytes = size(&answer);
        self.bytes = self.bytes - lookup.bytes + bytes;
        (lookup.answer, lookup.bytes) = (answer, bytes);
    }
}

pub(super) fn size(answer: &Answer) -> usize {
    match answer {
        Answer::Found(objects) => objects.iter().map(|json| json.len()).sum(),
        Answer::Pending | Answer::Failed(_) => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(name: &str) -> Query {
        Query {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            namespace: None,
            name: Some(name.into()),
            selector: None,
            metadata_only: false,
        }
    }

    fn found(bytes: usize) -> Answer {
        Answer::Found(["x".repeat(bytes).into()].into())
    }

    fn policy(name: &str) -> ObjectKey {
        ObjectKey::new("policies", name)
    }

    #[test]
    fn past_the_budget_the_largest_lookup_is_refused_and_stays_so() {
        for (sizes, refused) in [
            (&[("a", 50), ("b", 50)][..], ""),
            (&[("a", 50), ("b", 51)], "b"),
            (&[("a", 90), ("b", 5), ("c", 6)], "a"),
            (&[("a", 90), ("b", 20), ("a", 90)], "a"),
            (&[("a", 60), ("b", 60), ("b", 60)], "b"),
            (&[("a", 60), ("b", 60), ("a", 10), ("b", 60)], ""),
        ] {
            let mut answers = Answers::new(100);
            for (name, bytes) in sizes {
                answers.ask(&policy(name), &query(name), || ());
                answers.set(&query(name), found(*bytes));
                assert!(answers.bytes <= 100);
            }
            for (name, _) in sizes {
                let answer = answers.ask(&policy(name), &query(name), || ());
                let is_refused = answer == Answer::Failed(LookupError::OverBudget);
                assert_eq!(is_refused, *name == refused, "{name} of {sizes:?}");
            }
        }
    }

    #[test]
    fn a_lookup_ends_with_its_last_policy_and_gives_its_room_back() {
        let mut answers = Answers::new(100);
        for name in ["first", "second"] {
            answers.ask(&policy(name), &query("a"), || ());
        }
        assert_eq!(answers.set(&query("a"), found(80)).policies.len(), 2);
        assert!(answers.set(&query("a"), found(80)).policies.is_empty());
        answers.retain(&policy("first"), &[]);
        assert_eq!(answers.bytes, 80);
        answers.retain(&policy("second"), &[]);
        assert!(answers.bytes == 0 && answers.lookups.is_empty() && answers.by_policy.is_empty());
    }
}
