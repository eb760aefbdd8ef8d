//! The generated CRD.

use plangate_api::{crd, spec::EXTENSION_FIELDS, yaml};
use serde_json::Value;

#[test]
fn the_charts_copy_is_the_generated_crd() {
    let chart = yaml::parse(include_str!("../../../charts/plangate/files/crd.yaml")).unwrap();
    assert!(
        chart == crd(),
        "run: cargo run -p plangate -- crd > charts/plangate/files/crd.yaml"
    );
}

fn schema() -> Value {
    crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}

#[test]
fn every_field_has_a_description() {
    fn walk(schema: &Value, path: &str) {
        let fields = schema.get("items").unwrap_or(schema)["properties"].as_object();
        for (name, field) in fields.into_iter().flatten() {
            assert!(field["description"].is_string(), "{path}.{name}");
            walk(field, &format!("{path}.{name}"));
        }
    }
    walk(&schema(), "");
}

/// A default would make every such field look given both in the spec and in the annotation.
#[test]
fn plangates_own_fields_have_no_stored_default() {
    for name in EXTENSION_FIELDS {
        let field = &schema()["properties"]["spec"]["properties"][name];
        assert!(
            field.is_object() && field.get("default").is_none(),
            "{name}: {field}"
        );
    }
}

/// The loss of a field under config-policy-controller's CRD is noticed only if it is listed as
/// plangate's own.
#[test]
fn every_field_is_either_config_policy_controllers_or_listed_as_plangates_own() {
    let theirs = "complianceConfig complianceType operatorGroup remediationAction removalBehavior \
                  severity subscription upgradeApproval versions";
    let mut known: Vec<_> = theirs.split(' ').chain(EXTENSION_FIELDS).collect();
    known.sort_unstable();
    let schema = schema();
    assert_eq!(
        schema["properties"]["spec"]["properties"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        known
    );
}
