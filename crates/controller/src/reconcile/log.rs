//! Words a write for the log, with what it has changed.

use plangate_api::text::{cut, list};
use plangate_policy::{Operation, Write};
use serde_json::Value;

const LONGEST_VALUE: usize = 120;

pub(super) fn describe(write: &Write) -> String {
    let Write { kind, target, .. } = write;
    let mut changes = Vec::new();
    let verb = match &write.operation {
        Operation::Delete { .. } => return format!("deleted {kind} {target}"),
        Operation::Create(object) => {
            add_changes("spec", &object["spec"], &mut changes);
            "created"
        }
        Operation::Patch { body, .. } | Operation::PatchStatus { body, .. } => {
            for (key, value) in body.as_object().into_iter().flatten() {
                add_changes(key, value, &mut changes);
            }
            "updated"
        }
    };
    if changes.is_empty() {
        return format!("{verb} {kind} {target}");
    }
    format!("{verb} {kind} {target}: {}", list(changes))
}

fn add_changes(path: &str, value: &Value, changes: &mut Vec<String>) {
    match value {
        // It can hold a Secret's value, in its keys too.
        _ if path == "spec.config" => changes.push(format!("{path} set")),
        Value::Null if path == "spec" => {}
        Value::Null => changes.push(format!("{path} removed")),
        Value::Object(fields) => {
            for (key, value) in fields {
                add_changes(&format!("{path}.{key}"), value, changes);
            }
        }
        Value::Array(items) => changes.push(format!("{path} has {} entries", items.len())),
        _ => changes.push(format!("{path}={}", cut(value.to_string(), LONGEST_VALUE))),
    }
}

#[cfg(test)]
mod tests {
    use plangate_api::olm::Subscription;
    use plangate_api::{Kind, ObjectKey};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_says_what_changed_and_never_shows_the_config() {
        let mut subscription = Subscription::default();
        (subscription.meta.namespace, subscription.meta.name) =
            ("operators".into(), "acorn".into());
        let config = json!({"annotations": {"hunter2": "hunter2"}});
        let spec = json!({"spec": {"channel": "fast", "config": config}});
        let unmark = json!({"metadata": {"labels": {"old": null}}});
        let name = subscription.meta.full_name();
        for (write, expected) in [
            (
                Write::patch(&subscription, spec.clone()),
                r#"updated Subscription operators/acorn: spec.channel="fast", spec.config set"#,
            ),
            (
                Write::create(Kind::Subscription, name, spec),
                r#"created Subscription operators/acorn: spec.channel="fast", spec.config set"#,
            ),
            (
                Write::patch(&subscription, unmark),
                "updated Subscription operators/acorn: metadata.labels.old removed",
            ),
            (
                Write::create(
                    Kind::Namespace,
                    ObjectKey::cluster_scoped("operators"),
                    json!({}),
                ),
                "created Namespace operators",
            ),
            (
                Write::delete(&subscription),
                "deleted Subscription operators/acorn",
            ),
        ] {
            assert_eq!(describe(&write), expected);
        }
    }
}
