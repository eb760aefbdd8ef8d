//! The crate on bundles that are written here. `tests/scenarios/upgrades` has real ones.

mod checks;
mod crds;
mod limits;
mod permissions;
mod random;
mod reading;
mod reports;
mod schemas;
mod webhooks;

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use plangate_api::yaml;
use plangate_bundle::{Comparison, Content, Error, Reader, Source, Targets, compare};
use serde_json::{Value, json};

fn parse(text: &str) -> Value {
    yaml::parse(text).unwrap()
}

fn read(mut reader: Reader, objects: &[Value]) -> Result<Content, Error> {
    for object in objects {
        reader.add_object(object.clone())?;
    }
    reader.finish()
}

fn bundle(objects: &[Value]) -> Content {
    read(Reader::bundle(), objects).unwrap()
}

fn installed(objects: &[Value]) -> Content {
    read(Reader::installed(), objects).unwrap()
}

fn upgrade(old: &[Value], new: &[Value]) -> Comparison {
    compare(&bundle(old), &bundle(new), Targets::Unknown)
}

/// The review classes, joined by spaces.
fn classes(comparison: &Comparison) -> String {
    let names: Vec<_> = comparison.review.iter().map(ToString::to_string).collect();
    names.join(" ")
}

fn csv(spec: Value) -> Value {
    json!({
        "kind": "ClusterServiceVersion",
        "metadata": {"name": "acorn.v1", "namespace": "operators"},
        "spec": spec,
    })
}

fn bare_csv() -> Value {
    csv(json!({}))
}

/// Rules, each written as `VERBS GROUPS RESOURCES [NAMES]` or `VERBS URLS`, and joined by `;`.
/// Lists have commas, and the core group is `core`.
fn rules(text: &str) -> Value {
    let mut rules = Vec::new();
    for rule in text.split(';').filter(|rule| !rule.is_empty()) {
        let rule = rule.replace("core", "");
        let lists: Vec<Vec<_>> = rule
            .trim()
            .split(' ')
            .map(|list| list.split(',').collect())
            .collect();
        rules.push(match &lists[..] {
            [verbs, urls] => json!({"verbs": verbs, "nonResourceURLs": urls}),
            _ => json!({
                "verbs": lists[0],
                "apiGroups": lists[1],
                "resources": lists[2],
                "resourceNames": lists.get(3),
            }),
        });
    }
    rules.into()
}

fn csv_with_rules(cluster: &str, namespace: &str) -> Value {
    csv(json!({"install": {"spec": {
        "clusterPermissions": [{"serviceAccountName": "acorn", "rules": rules(cluster)}],
        "permissions": [{"serviceAccountName": "acorn", "rules": rules(namespace)}],
    }}}))
}

fn role(kind: &str, name: &str, text: &str) -> Value {
    json!({"kind": kind, "metadata": {"name": name}, "rules": rules(text)})
}

/// A binding of a ClusterRole to a subject in the operator's namespace, as in `User/ann`.
fn binding(kind: &str, role: &str, subject: &str) -> Value {
    let (subject_kind, name) = subject.split_once('/').unwrap();
    json!({
        "kind": kind,
        "metadata": {"name": role},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": subject_kind, "name": name, "namespace": "operators"}],
    })
}

/// Versions are joined by spaces. The first is the storage version; a leading `-` means unserved.
fn crd(versions: &str, schema: &Value) -> Value {
    let mut entries = Vec::new();
    for version in versions.split(' ') {
        entries.push(json!({
            "name": version.trim_start_matches('-'),
            "served": !version.starts_with('-'),
            "storage": entries.is_empty(),
            "schema": {"openAPIV3Schema": schema},
        }));
    }
    json!({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "nuts.example.com"},
        "spec": {
            "group": "example.com",
            "names": {"plural": "nuts"},
            "scope": "Namespaced",
            "versions": entries,
        },
    })
}

/// An upgrade that changes the schema of one top-level field.
fn field_upgrade(field: &str, old: Value, new: Value) -> Comparison {
    let side = |schema| {
        [
            bare_csv(),
            crd(
                "v1",
                &json!({"type": "object", "properties": {field: schema}}),
            ),
        ]
    };
    upgrade(&side(old), &side(new))
}

fn plan(steps: impl IntoIterator<Item = (Value, Value)>) -> Value {
    let mut plan = Vec::new();
    for (object, manifest) in steps {
        plan.push(json!({"resolving": "acorn.v1", "resource": {
            "kind": object["kind"],
            "name": object["metadata"]["name"],
            "manifest": manifest.to_string(),
        }}));
    }
    json!({"status": {"plan": plan}})
}

fn pointer() -> Value {
    json!({
        "kind": "ConfigMap",
        "namespace": "olm",
        "name": "abc",
        "catalogSourceName": "lab",
        "catalogSourceNamespace": "olm",
    })
}

/// Reads a ConfigMap for a plan that has a step for each of `planned`.
fn unpack(planned: &[Value], config_map: &Value) -> Result<Content, Error> {
    let plan = plan(planned.iter().map(|object| (object.clone(), pointer())));
    match Source::of(&plan, "acorn.v1")? {
        Source::ConfigMap(reference) => reference.read(config_map),
        Source::Inline(_) => panic!("the steps point to a ConfigMap"),
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn compressed_config_map(gzipped: &[Vec<u8>]) -> Value {
    let mut config_map =
        json!({"metadata": {"annotations": {"olm.contentEncoding": "gzip+base64"}}});
    for (number, file) in gzipped.iter().enumerate() {
        let twice = BASE64_STANDARD.encode(BASE64_STANDARD.encode(file));
        config_map["binaryData"][format!("{number}.yaml")] = twice.into();
    }
    config_map
}
