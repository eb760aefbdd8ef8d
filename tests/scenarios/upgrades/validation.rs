//! OLM validates objects with the API server's own code, so the API server can judge our validator.

use anyhow::{Result, ensure};
use plangate_bundle::{ObjectValidator, Targets, compare};
use plangate_tests::{Cluster, refusal_code};
use serde_json::{Map, Value, json};

use crate::manifests::{bundle, items};

const CRD: &str = "samples.example.com";

/// Schemas on which the two must agree. None prunes or defaults, since OLM does neither.
fn exact_schemas() -> Value {
    let map = |rest: Value| {
        let mut schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json_patch::merge(&mut schema, &rest);
        schema
    };
    let a_or_b = json!([{"required": ["a"]}, {"required": ["b"]}]);
    let strings = json!({"type": "string"});
    json!([
        {"type": "boolean"},
        {"type": "integer", "minimum": 1, "maximum": 5, "exclusiveMaximum": true},
        {"type": "number", "minimum": 1, "exclusiveMinimum": true},
        {"type": "string", "minLength": 1, "maxLength": 2},
        {"type": "string", "enum": ["a", "ab"]},
        {"x-kubernetes-int-or-string": true},
        {"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, strings]},
        {"x-kubernetes-preserve-unknown-fields": true},
        {"type": "array", "minItems": 1, "maxItems": 1, "items": strings},
        {"type": "array", "items": {"type": "string", "nullable": true}},
        {"type": "array", "items": {"type": "string", "nullable": true, "enum": ["a"]}},
        {"type": "array", "items": {"type": "string", "nullable": true, "not": {"minLength": 9}}},
        {"type": "object", "maxProperties": 1, "additionalProperties": strings},
        map(json!({"required": ["a"]})),
        map(json!({"oneOf": a_or_b})),
        map(json!({"anyOf": a_or_b})),
        map(json!({"allOf": a_or_b})),
        map(json!({"not": {"required": ["b"]}})),
    ])
}

/// Schemas that we may apply only in part.
fn lenient_schemas() -> Value {
    let mut schemas = vec![
        json!({"type": "string", "format": "date-time"}),
        json!({"type": "string", "not": {"format": "ipv4"}}),
        json!({"type": "string", "not": {"pattern": "^a"}}),
        json!({"type": "string", "oneOf": [{"pattern": "^a"}, {"pattern": "^é"}]}),
        json!({"type": "number", "multipleOf": 0.5}),
    ];
    for pattern in [
        r"^[a-z]+$",
        r"^\w\W?$",
        r"^\S+$",
        r"^.$",
        r"^\pL+$",
        r"^[[:alpha:]]*$",
        r"^[a[b]]$",
        r"^[a&&b]$",
        r"^[+--]$",
        r"^a{1, 2}$",
        r"\<a",
        r"^\Qa.\E$",
        r"(?i)^AB$",
        r"a$",
    ] {
        schemas.push(json!({"type": "string", "pattern": pattern}));
    }
    schemas.into()
}

fn values() -> Value {
    json!([
        true, 0, 1, 5, 1.5, 2.0, "", "a", "ab", "abc", "éé", "é", "a]", "&", ",", "<a",
        "a.", "a\n", "a\u{b}", "a{1, 2}", [], ["a"], ["a", "b"], [null], [1], {}, {"a": "x"},
        {"b": 1}, {"a": "x", "b": "y"},
    ])
}

fn crd(schema: Value) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": CRD},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Sample", "plural": "samples"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

pub async fn check(cluster: &Cluster) -> Result<()> {
    let mut fields = Map::new();
    for (prefix, schemas) in [("exact", exact_schemas()), ("lenient", lenient_schemas())] {
        for (number, schema) in items(&schemas).iter().enumerate() {
            fields.insert(format!("{prefix}{number}"), schema.clone());
        }
    }
    let new = crd(json!({"type": "object", "properties": fields}));
    cluster.install_crds(std::slice::from_ref(&new)).await?;

    let csv = json!({"kind": "ClusterServiceVersion"});
    let (old, new) = (
        bundle([csv.clone(), crd(Value::Null)])?,
        bundle([csv, new])?,
    );
    let comparison = compare(&old, &new, Targets::Unknown);
    let validator = ObjectValidator::new(&comparison.versions_to_validate[0])?;

    for (field, schema) in &fields {
        for value in items(&values()) {
            let object = json!({
                "apiVersion": "example.com/v1",
                "kind": "Sample",
                "metadata": {"name": "sample"},
                field: value,
            });
            let samples = "/apis/example.com/v1/samples?dryRun=All";
            let is_rejected = match cluster.call("POST", samples, &object).await {
                Ok(_) => false,
                Err(error) if refusal_code(&error) == Some(422) => true,
                Err(error) => return Err(error),
            };
            let failure = validator.check(&object);
            let may_miss = is_rejected && field.starts_with("lenient");
            ensure!(
                failure.is_some() == is_rejected || may_miss,
                "{value} under {schema}: we say {failure:?}, and the API server does not"
            );
        }
    }
    Ok(())
}
