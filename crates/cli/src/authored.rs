//! Finds the policies in files: bare, or wrapped in a hub's `Policy` or any other object.

use anyhow::{Context, Result};
use plangate_api::{Kind, ObjectKey, Policy};
use plangate_policy::Problem;
use serde_json::{Value, json};

/// A file that holds a policy has one of these, in lowercase.
pub const CLUES: [&str; 2] = ["operatorpolicy", "upgradeapproval"];

/// A policy as it stands in a file.
pub struct Authored {
    pub object: Value,
    /// A hub delivers it: the hub resolves its hub templates first, and chooses its namespace.
    pub through_hub: bool,
    /// The object in the file came from a cluster, not from a person.
    pub dumped: bool,
}

/// The policies that one object of a file is or holds.
pub fn find(object: &Value) -> Vec<Authored> {
    let dumped = object["metadata"].get("uid").is_some();
    let mut found = Vec::new();
    let mut pending = vec![(object, None::<&Value>)];
    while let Some((value, hub_policy)) = pending.pop() {
        // Inside another object, the kind alone is only a reference to a policy.
        if is_policy(value) && (std::ptr::eq(value, object) || value.get("spec").is_some()) {
            let mut object = value.clone();
            let action = hub_policy
                .map(|policy| &policy["spec"]["remediationAction"])
                .filter(|a| a.is_string());
            if let Some((spec, action)) = object["spec"].as_object_mut().zip(action) {
                spec.insert("remediationAction".into(), action.clone());
            }
            found.push(Authored {
                object,
                through_hub: hub_policy.is_some(),
                dumped,
            });
            continue;
        }
        let hub_policy = hub_policy.or((value["kind"] == "Policy").then_some(value));
        match value {
            Value::Array(items) => {
                pending.extend(items.iter().rev().map(|item| (item, hub_policy)))
            }
            Value::Object(fields) => {
                pending.extend(fields.values().rev().map(|field| (field, hub_policy)))
            }
            _ => {}
        }
    }
    found
}

/// One whose kind is misspelled is told by its spec, so that it is reported and not skipped.
fn is_policy(value: &Value) -> bool {
    let spec = &value["spec"];
    value["kind"] == "OperatorPolicy"
        || (spec["subscription"].is_object() && spec["complianceType"].is_string())
}

impl Authored {
    pub fn name(&self) -> ObjectKey {
        let text = |field: &str| self.object["metadata"][field].as_str().unwrap_or_default();
        ObjectKey::new(text("namespace"), text("name"))
    }

    pub fn read(&self) -> Result<Policy> {
        // A file's status speaks of another generation once somebody has edited the spec beside it.
        let status = if self.dumped {
            &self.object["status"]
        } else {
            &Value::Null
        };
        let policy = json!({
            "metadata": self.object["metadata"],
            "spec": self.object["spec"],
            "status": status,
        });
        plangate_api::read(&policy.to_string())
            .with_context(|| format!("{} {}", Kind::OperatorPolicy, self.name()))
    }
}

/// What the API server would refuse before the controller saw the policy.
pub fn envelope_problems(object: &Value) -> Vec<Problem> {
    let kind = Kind::OperatorPolicy;
    let mut problems = Vec::new();
    for (field, expected) in [
        ("apiVersion", kind.api_version()),
        ("kind", &kind.to_string()),
    ] {
        if object[field] != expected {
            problems.push(Problem::new(field, format!("must be {expected}")));
        }
    }
    let metadata = &object["metadata"];
    for field in ["name", "namespace"] {
        let message = match &metadata[field] {
            Value::Null if field == "name" && metadata["generateName"].is_null() => {
                "is required".into()
            }
            Value::String(name) if !name.is_empty() && !plangate_policy::is_dns_name(name) => {
                format!("{name:?} is not a name of lowercase letters, digits, hyphens and dots")
            }
            Value::Null | Value::String(_) => continue,
            _ => "must be text; put it in quotes".into(),
        };
        problems.push(Problem::new(format!("metadata.{field}"), message));
    }
    for map in ["labels", "annotations"] {
        let entries = metadata[map].as_object().into_iter().flatten();
        let wrong = entries.filter(|(_, value)| !value.is_string() && !value.is_null());
        for (key, _) in wrong {
            problems.push(Problem::new(
                format!("metadata.{map}.{key}"),
                "must be text; put it in quotes",
            ));
        }
    }
    let fields = object
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    let unknown = fields.filter(|key| {
        !["apiVersion", "kind", "metadata", "spec", "status"].contains(&key.as_str())
    });
    problems.extend(
        unknown.map(|key| Problem::new(key, "unknown field; should it be indented under spec?")),
    );
    problems
}
