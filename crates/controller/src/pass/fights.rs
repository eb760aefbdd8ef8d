//! Writes that another writer keeps undoing. plangate slows down, and names that writer for as long as it lasts.

use std::{collections::HashMap, time::Duration};

use plangate_api::{Name, marks, text::digest};
use serde_json::Value;
use tokio::time::Instant;

use super::{key::WriteKey, memory::Attempt};

/// This many equal writes in a row are a fight.
const REPEATS: u32 = 6;
/// From then on, one write in this time.
const PACE: Duration = Duration::from_secs(5);
/// It is over once the write has not been needed for this long.
const OVER_AFTER: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Fights(HashMap<WriteKey, Fight>);

struct Fight {
    content: String,
    count: u32,
    last: Instant,
    policies: Vec<(Name, i64)>,
    /// The other writer's field manager.
    rival: Option<String>,
}

impl Fights {
    fn repeated(&self, attempt: &Attempt) -> Option<&Fight> {
        self.0
            .get(&attempt.what)
            .filter(|fight| fight.content == attempt.content && fight.last.elapsed() < OVER_AFTER)
    }

    pub fn must_wait(&self, attempt: &Attempt) -> bool {
        self.repeated(attempt)
            .is_some_and(|fight| fight.count >= REPEATS && fight.last.elapsed() < PACE)
    }

    /// Whether it is worth a request to learn who has undone the write. Making it again erases that.
    pub fn is_brewing(&self, attempt: &Attempt) -> bool {
        self.repeated(attempt)
            .is_some_and(|fight| fight.count + 2 >= REPEATS)
    }

    /// Returns what to tell, if this write has turned it into a fight.
    pub fn wrote(&mut self, attempt: &Attempt, rival: Option<String>) -> Option<String> {
        let before = self.repeated(attempt);
        let fight = Fight {
            content: attempt.content.clone(),
            count: before.map_or(1, |fight| fight.count.saturating_add(1)),
            last: Instant::now(),
            policies: attempt.policies.clone(),
            rival: rival.or_else(|| before?.rival.clone()),
        };
        let news = (fight.count == REPEATS).then(|| fight.words(&attempt.what));
        self.0.insert(attempt.what.clone(), fight);
        news
    }

    pub fn forget_old_ones(&mut self) {
        self.0.retain(|_, fight| fight.last.elapsed() < OVER_AFTER);
    }

    fn raging(&self) -> impl Iterator<Item = (&WriteKey, &Fight)> {
        self.0.iter().filter(|(_, fight)| fight.count >= REPEATS)
    }

    pub fn about(&self, policy: &Name) -> Option<String> {
        let concerning = self
            .raging()
            .filter(|(_, fight)| fight.policies.iter().any(|(name, _)| name == policy));
        concerning.map(|(what, fight)| fight.words(what)).min()
    }

    /// When one may be written again, or is over.
    pub fn next_change(&self) -> Option<Instant> {
        let next = |fight: &Fight| {
            fight.last
                + if fight.last.elapsed() < PACE {
                    PACE
                } else {
                    OVER_AFTER
                }
        };
        self.raging().map(|(_, fight)| next(fight)).min()
    }
}

impl Fight {
    fn words(&self, what: &WriteKey) -> String {
        let rival = self.rival.as_ref().map_or("something".into(), |name| {
            format!("the field manager {name:?}")
        });
        format!(
            "cannot {what}: {rival} keeps undoing the change; stop it from managing these fields"
        )
    }
}

/// What tells a write from the next one to the same object, leaving out what differs every time.
pub(super) fn content(body: &Value) -> String {
    let mut annotations = body["metadata"]["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    annotations.remove(marks::RETARGETED_AT);
    let mut status = body["status"].as_object().cloned().unwrap_or_default();
    status.remove("lastUpdated");
    let parts = [
        &body["spec"],
        &body["metadata"]["labels"],
        &annotations.into(),
        &status.into(),
    ]
    .map(Value::to_string);
    digest(parts.iter().map(String::as_str))
}

/// Of the object's other field managers, the one that owns a field of the patch, or else the one that wrote last.
pub(super) fn rival(object: &Value, patch: &Value) -> Option<String> {
    let entries = object["metadata"]["managedFields"]
        .as_array()?
        .iter()
        .filter(|entry| entry["manager"] != "plangate");
    let rank = |entry: &&Value| {
        (
            owns(&entry["fieldsV1"], patch),
            entry["subresource"].is_null(),
            entry["time"].as_str().map(str::to_owned),
        )
    };
    entries.max_by_key(rank)?["manager"]
        .as_str()
        .map(str::to_owned)
}

fn owns(fields: &Value, patch: &Value) -> bool {
    let Some(patched) = patch.as_object() else {
        return true;
    };
    patched.iter().any(|(key, value)| {
        fields
            .get(format!("f:{key}"))
            .is_some_and(|fields| owns(fields, value))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn attempt(content: &str) -> Attempt {
        let (what, policies) = (
            WriteKey::Approve(Name::new("", "it")),
            vec![(Name::new("policies", "acorn"), 1)],
        );
        Attempt {
            what,
            version: String::new(),
            content: content.into(),
            policies,
        }
    }

    #[test]
    fn only_equal_writes_in_a_row_are_a_fight() {
        let (mut fights, policy) = (Fights::default(), Name::new("policies", "acorn"));
        for content in ["a", "b"].repeat(20) {
            assert_eq!(fights.wrote(&attempt(content), None), None);
        }
        for count in 1..=REPEATS {
            assert!(!fights.must_wait(&attempt("a")) && fights.about(&policy).is_none());
            fights.wrote(&attempt("a"), (count == 2).then(|| "argocd".into()));
        }
        assert!(fights.must_wait(&attempt("a")) && !fights.must_wait(&attempt("b")));
        assert!(
            fights
                .about(&policy)
                .unwrap()
                .contains(r#""argocd" keeps undoing"#)
        );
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
