//! Finds the policies in files: bare, or wrapped in a hub's `Policy` or any other object.

use anyhow::{Context, Result};
use plangate_api::{Kind, Name, Policy};
use serde_json::{Value, json};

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
            let action = hub_policy.map(|policy| &policy["spec"]["remediationAction"]).filter(|a| a.is_string());
            if let Some((spec, action)) = object["spec"].as_object_mut().zip(action) {
                spec.insert("remediationAction".into(), action.clone());
            }
            found.push(Authored { object, through_hub: hub_policy.is_some(), dumped });
            continue;
        }
        let hub_policy = hub_policy.or((value["kind"] == "Policy").then_some(value));
        match value {
            Value::Array(items) => pending.extend(items.iter().rev().map(|item| (item, hub_policy))),
            Value::Object(fields) => pending.extend(fields.values().rev().map(|field| (field, hub_policy))),
            _ => {}
        }
    }
    found
}

/// A kind in the wrong letter case is found too, so that it can be reported.
fn is_policy(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("OperatorPolicy"))
}

impl Authored {
    pub fn name(&self) -> Name {
        let text = |field: &str| self.object["metadata"][field].as_str().unwrap_or_default();
        Name::new(text("namespace"), text("name"))
    }

    pub fn read(&self) -> Result<Policy> {
        // A file's status speaks of another generation once somebody has edited the spec beside it.
        let status = if self.dumped { &self.object["status"] } else { &Value::Null };
        let policy = json!({"metadata": self.object["metadata"], "spec": self.object["spec"], "status": status});
        plangate_api::read(&policy.to_string()).with_context(|| format!("{} {}", Kind::OperatorPolicy, self.name()))
    }
}
