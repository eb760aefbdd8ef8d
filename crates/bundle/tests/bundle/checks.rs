use plangate_bundle::{Failure, InstallMode::*, ObjectValidator, Prerequisites};

use crate::*;

fn prerequisites(spec: Value) -> Prerequisites {
    upgrade(&[bare_csv()], &[csv(spec)]).summary().prerequisites
}

#[test]
fn min_kube_version_is_compared_as_olm_compares_it() {
    for (stated, running, expected) in [
        ("", "v1.30.0", ""),
        ("1.30.0", "v1.30.0-eks-1", ""),
        ("v1.9.0", "v1.30.0+k3s1", ""),
        ("1.30.0-0", "v1.30.0", ""),
        ("1.99.0", "unknown", ""),
        (
            "1.30.1",
            "v1.30.0",
            "it needs Kubernetes 1.30.1, and the cluster runs v1.30.0",
        ),
        (
            "1.100.0-0",
            "v1.30.0",
            "it needs Kubernetes 1.100.0-0, and the cluster runs v1.30.0",
        ),
        (
            "1.20",
            "v1.30.0",
            "its minKubeVersion \"1.20\" is not of the form 1.2.3",
        ),
    ] {
        let failure = prerequisites(json!({"minKubeVersion": stated})).check_kubernetes(running);
        let message = failure
            .map(|failure| failure.to_string())
            .unwrap_or_default();
        assert!(message.starts_with(expected), "{stated}: {message}");
        assert_eq!(
            message.is_empty(),
            expected.is_empty(),
            "{stated}: {message}"
        );
    }
}

#[test]
fn the_operator_groups_targets_decide_which_install_modes_are_needed() {
    for (targets, needed) in [
        (vec![], vec![]),
        (vec![""], vec![AllNamespaces]),
        (vec!["own"], vec![OwnNamespace]),
        (vec!["a"], vec![SingleNamespace]),
        (vec!["a", "b"], vec![MultiNamespace]),
        (vec!["a", "own"], vec![MultiNamespace, OwnNamespace]),
    ] {
        let targets: Vec<_> = targets.into_iter().map(String::from).collect();
        let modes = [AllNamespaces, MultiNamespace, OwnNamespace, SingleNamespace];
        for lacking in modes {
            let listed = modes.map(|mode| json!({"type": mode, "supported": mode != lacking}));
            let failure = Failure::InstallModeUnsupported { mode: lacking };
            assert_eq!(
                prerequisites(json!({"installModes": listed})).check_install_mode("own", &targets),
                needed.contains(&lacking).then_some(failure),
            );
        }
    }
}

fn failure(schema: &str, spec: &str) -> Option<Failure> {
    let schema =
        json!({"required": ["spec"], "properties": {"spec": parse(&format!("{{{schema}}}"))}});
    let comparison = upgrade(
        &[bare_csv(), crd("v1", &json!({}))],
        &[bare_csv(), crd("v1", &schema)],
    );
    let validator = ObjectValidator::new(&comparison.versions_to_validate[0]).unwrap();
    validator.check(&json!({"metadata": {"namespace": "shop", "name": "db"}, "spec": parse(spec)}))
}

#[test]
fn an_object_is_rejected_only_if_olm_is_certain_to_reject_it() {
    for (schema, spec, is_rejected) in [
        ("type: integer, maximum: 3", "3", false),
        ("type: integer, maximum: 3", "4", true),
        ("type: string", "null", true),
        ("type: string, nullable: true, not: {}", "null", false),
        ("x-kubernetes-int-or-string: true", "a", false),
        ("x-kubernetes-int-or-string: true", "true", true),
        // OLM neither defaults nor prunes, and runs no CEL.
        ("required: [a], properties: {a: {default: 1}}", "{}", true),
        ("type: object, properties: {}", "{unknown: 1}", false),
        ("x-kubernetes-validations: [{rule: 'false'}]", "1", false),
        ("x-kubernetes-list-type: set", "[1, 1]", false),
        ("pattern: '^[a-z]+$'", "ab", false),
        ("pattern: '^[a-z]+$'", "aB", true),
        // Go accepts these, and Rust's engine alone would not.
        (r"pattern: '^\W$'", "é", false),
        ("pattern: '^[a[b]]$'", "'a]'", false),
        ("not: {format: ipv4}", "a", false),
        ("oneOf: [{format: ipv4}, {format: ipv6}]", "'::1'", false),
        ("oneOf: [{minimum: 1}, {minimum: 2}]", "3", true),
        ("$ref: '#/nowhere', enum: [a, a]", "a", false),
    ] {
        assert_eq!(
            failure(schema, spec).is_some(),
            is_rejected,
            "{spec} under {schema}"
        );
    }
}

#[test]
fn a_rejection_names_the_object_and_the_field_but_not_the_value() {
    for rule in [
        "maxLength: 3",
        "pattern: '^a'",
        "enum: [a]",
        "type: integer",
        "not: {}",
    ] {
        let schema = format!("properties: {{key: {{{rule}}}}}");
        let message = failure(&schema, "{key: hunter2}").unwrap().to_string();
        assert!(message.contains("shop/db: at /spec/key, "), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn objects_are_needed_only_where_olm_validates_them() {
    let (loose, strict) = (json!({}), json!({"required": ["spec"]}));
    let needed = |old: &Value, new: &Value| {
        let comparison = upgrade(&[bare_csv(), old.clone()], &[bare_csv(), new.clone()]);
        let versions = comparison.versions_to_validate.iter();
        versions
            .map(|version| version.version.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let old = crd("v1 v2 -v3", &loose);
    let mut new = crd("v1 -v2 v3 v4", &strict);
    assert_eq!(needed(&old, &old), "");
    assert_eq!(needed(&old, &new), "v1");
    new["spec"]["conversion"] = json!({"strategy": "Webhook"});
    assert_eq!(needed(&old, &new), "");

    let mut uneven = crd("v1 v2", &loose);
    uneven["spec"]["versions"][1]["schema"]["openAPIV3Schema"] = strict;
    assert_eq!(needed(&uneven, &uneven), "v1 v2");
}
