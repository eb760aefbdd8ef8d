//! One write that a policy wants made.

use plangate_api::{Kind, Meta, Object, ObjectKey};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub kind: Kind,
    pub target: ObjectKey,
    pub operation: Operation,
    /// It repairs a violation, which must be on record before it. Marks and the approval mode are
    /// not reported.
    pub reported: bool,
    /// It can lead to something that cannot be undone, so the policies must first be known to be
    /// current.
    pub irreversible: bool,
    /// The body may hold a Secret's value, which the API server's errors could quote.
    pub sensitive: bool,
    /// It is a step of `recover`, which rests on the plans, the CSVs and the catalog.
    pub recovers: bool,
}

/// Patches are JSON merge patches. Whoever sends an operation must make `seen` its precondition.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Create(Value),
    Patch { seen: Seen, body: Value },
    PatchStatus { seen: Seen, body: Value },
    Delete { seen: Seen },
}

/// The object as it was when the write was decided on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Seen {
    pub uid: String,
    pub resource_version: String,
}

impl Seen {
    pub fn of(meta: &Meta) -> Self {
        Self {
            uid: meta.uid.clone(),
            resource_version: meta.resource_version.clone(),
        }
    }
}

impl Write {
    fn new(kind: Kind, target: ObjectKey, operation: Operation) -> Self {
        Self {
            kind,
            target,
            operation,
            reported: true,
            irreversible: false,
            sensitive: false,
            recovers: false,
        }
    }

    pub fn create(kind: Kind, target: ObjectKey, mut object: Value) -> Self {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.to_string().into();
        object["metadata"]["name"] = target.name.as_str().into();
        Self::new(kind, target, Operation::Create(object))
    }

    pub fn patch<T: Object>(object: &T, body: Value) -> Self {
        let seen = Seen::of(object.meta());
        Self::new(
            T::KIND,
            object.meta().full_name(),
            Operation::Patch { seen, body },
        )
    }

    pub fn patch_status<T: Object>(object: &T, status: Value) -> Self {
        let seen = Seen::of(object.meta());
        let body = json!({"status": status});
        Self::new(
            T::KIND,
            object.meta().full_name(),
            Operation::PatchStatus { seen, body },
        )
    }

    pub fn delete<T: Object>(object: &T) -> Self {
        let seen = Seen::of(object.meta());
        Self {
            irreversible: true,
            ..Self::new(
                T::KIND,
                object.meta().full_name(),
                Operation::Delete { seen },
            )
        }
    }

    pub(crate) fn unreported(self) -> Self {
        Self {
            reported: false,
            ..self
        }
    }
}

/// The merge patch that leaves exactly `desired` where `live` is.
pub(crate) fn replacing(live: &Value, desired: &Value) -> Value {
    let (Value::Object(live), Value::Object(desired)) = (live, desired) else {
        return desired.clone();
    };
    let dropped = live
        .keys()
        .filter(|key| !desired.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let set = desired.iter().map(|(key, value)| {
        (
            key.clone(),
            replacing(live.get(key).unwrap_or(&Value::Null), value),
        )
    });
    dropped.chain(set).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_removes_what_is_no_longer_stated_at_any_depth() {
        let live = json!({"nodeSelector": {"old": ""}, "env": [{"name": "A"}]});
        let patch = replacing(&live, &json!({"nodeSelector": {"new": ""}}));
        assert_eq!(
            patch,
            json!({"nodeSelector": {"old": null, "new": ""}, "env": null})
        );
    }
}
