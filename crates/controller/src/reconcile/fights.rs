//! Writes that another writer keeps undoing. plangate slows down, and names that writer meanwhile.

use std::collections::HashMap;
use std::time::Duration;

use plangate_api::ObjectKey;
use serde_json::Value;
use tokio::time::Instant;

use super::key::{Attempt, WriteKey};
use crate::writer::FIELD_MANAGER;

/// This many equal writes in a row are a fight.
const REPEATS: u32 = 6;
/// From then on, one write in this time.
const PACE: Duration = Duration::from_secs(5);
/// It is over once the write has not been needed for this long.
const OVER_AFTER: Duration = Duration::from_secs(15);

/// Boxed, since most namespaces have one, and a map reserves room for four.
#[derive(Default)]
pub(super) struct Fights(HashMap<WriteKey, Box<Fight>>);

struct Fight {
    attempt: Attempt,
    count: u32,
    last: Instant,
    /// The other writer's field manager.
    rival: Option<String>,
}

impl Fights {
    fn repeated(&self, attempt: &Attempt, now: Instant) -> Option<&Fight> {
        let fight = &**self.0.get(&attempt.key)?;
        (fight.attempt.content == attempt.content && now - fight.last < OVER_AFTER).then_some(fight)
    }

    pub fn must_wait(&self, attempt: &Attempt, now: Instant) -> bool {
        let fight = self.repeated(attempt, now);
        fight.is_some_and(|fight| fight.count >= REPEATS && now - fight.last < PACE)
    }

    /// Whether it is worth a request to learn who has undone the write. Making it again erases
    /// that.
    pub fn is_brewing(&self, attempt: &Attempt, now: Instant) -> bool {
        self.repeated(attempt, now)
            .is_some_and(|fight| fight.count + 2 >= REPEATS)
    }

    /// Returns what to tell, if this write has turned it into a fight.
    pub fn wrote(
        &mut self,
        attempt: Attempt,
        rival: Option<String>,
        now: Instant,
    ) -> Option<String> {
        let before = self.repeated(&attempt, now);
        let fight = Fight {
            count: before.map_or(1, |fight| fight.count.saturating_add(1)),
            rival: rival.or_else(|| before?.rival.clone()),
            attempt,
            last: now,
        };
        let news = (fight.count == REPEATS).then(|| fight.message());
        self.0.insert(fight.attempt.key.clone(), Box::new(fight));
        news
    }

    pub fn forget_old_ones(&mut self, now: Instant) {
        self.0.retain(|_, fight| now - fight.last < OVER_AFTER);
    }

    fn ongoing(&self) -> impl Iterator<Item = &Fight> {
        self.0
            .values()
            .map(Box::as_ref)
            .filter(|fight| fight.count >= REPEATS)
    }

    pub fn about(&self, policy: &ObjectKey) -> Option<String> {
        let concerning = self.ongoing().filter(|fight| fight.attempt.is_for(policy));
        concerning.map(Fight::message).min()
    }

    /// When one may be written again, or is over.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        let next = |fight: &Fight| {
            fight.last
                + if now - fight.last < PACE {
                    PACE
                } else {
                    OVER_AFTER
                }
        };
        self.ongoing().map(next).min()
    }
}

impl Fight {
    fn message(&self) -> String {
        let rival = match &self.rival {
            Some(name) => format!("the field manager {name:?}"),
            None => "something".into(),
        };
        let what = &self.attempt.key;
        format!(
            "cannot {what}: {rival} keeps undoing the change; stop it from managing these fields"
        )
    }
}

/// Of the object's other field managers, the one that owns a field of the patch, or else the one
/// that wrote last.
pub(super) fn rival(object: &Value, patch: &Value) -> Option<String> {
    let entries = object["metadata"]["managedFields"].as_array()?;
    let others = entries
        .iter()
        .filter(|entry| entry["manager"] != FIELD_MANAGER);
    let likeliest = others.max_by_key(|entry| {
        let owns_a_field = owns(&entry["fieldsV1"], patch);
        (
            owns_a_field,
            entry["subresource"].is_null(),
            entry["time"].as_str(),
        )
    })?;
    likeliest["manager"].as_str().map(str::to_owned)
}

fn owns(fields: &Value, patch: &Value) -> bool {
    let Some(patched) = patch.as_object() else {
        return true;
    };
    patched.iter().any(|(key, value)| {
        let owned = fields.get(format!("f:{key}"));
        owned.is_some_and(|fields| owns(fields, value))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::reconcile::key::PolicyGeneration;

    fn attempt(content: &str) -> Attempt {
        let policy = ObjectKey::new("policies", "acorn");
        Attempt {
            key: WriteKey::Approve(ObjectKey::new("operators", "install-1")),
            resource_versions: Vec::new(),
            content: content.into(),
            policies: vec![PolicyGeneration {
                policy,
                generation: 1,
            }],
        }
    }

    #[test]
    fn only_equal_writes_in_a_row_are_a_fight() {
        let (mut fights, policy) = (Fights::default(), ObjectKey::new("policies", "acorn"));
        let now = Instant::now();
        for content in ["a", "b"].repeat(20) {
            assert_eq!(fights.wrote(attempt(content), None, now), None);
        }
        for count in 1..=REPEATS {
            assert!(!fights.must_wait(&attempt("a"), now) && fights.about(&policy).is_none());
            fights.wrote(attempt("a"), (count == 2).then(|| "argocd".into()), now);
        }
        assert!(fights.must_wait(&attempt("a"), now) && !fights.must_wait(&attempt("b"), now));
        assert!(
            fights
                .about(&policy)
                .unwrap()
                .contains(r#""argocd" keeps undoing"#)
        );
        assert!(!fights.must_wait(&attempt("a"), now + PACE));
        fights.forget_old_ones(now + OVER_AFTER);
        assert_eq!(fights.about(&policy), None);
    }

    #[test]
    fn the_rival_is_whoever_owns_the_field_or_else_wrote_last() {
        let entry = |manager, time, field: &str| json!({"manager": manager, "time": time, "fieldsV1": {"f:spec": {field: {}}}});
        let object = json!({"metadata": {"managedFields": [
            entry("flux", "1", "f:channel"), entry("kubectl", "2", "f:source"), entry("plangate", "3", "f:name"),
        ]}});
        assert_eq!(
            rival(&object, &json!({"spec": {"channel": "a"}})).as_deref(),
            Some("flux")
        );
        assert_eq!(
            rival(&object, &json!({"spec": {"name": "a"}})).as_deref(),
            Some("kubectl")
        );
    }
}
