//! What a policy claims when it is invalid, or its templates are not resolved.

use plangate_api::{keys, olm::Subscription};
use plangate_policy::{Operation, Target, Validity};
use serde_json::{Value, json};

use crate::fixture::*;

const FAILING: &str = r#"{{ fromConfigMap "a" "absent" "c" }}"#;
const WAITING: &str = r#"{{ fromConfigMap "a" "slow" "c" }}"#;

/// `package/namespace`, where `*` could be anything; `None` if it claims nothing.
fn claim(subscription: &Value, was_valid: bool) -> Option<String> {
    let mut edited = policy(&json!({"spec": {"subscription": subscription}}));
    if was_valid {
        edited.status = Cluster::new().status(&policy(&json!({})));
    }
    let resolved = resolved(&edited);
    assert!(
        !matches!(resolved.validity, Validity::Valid(_)),
        "{subscription}"
    );
    let [package, namespace] =
        [&resolved.package, &resolved.namespace].map(|target| Target::named(target).unwrap_or("*"));
    resolved.claims().then(|| format!("{package}/{namespace}"))
}

#[test]
fn a_policy_claims_whatever_it_could_turn_out_to_mean_and_no_more() {
    for (subscription, expected) in [
        (json!({"chanel": "typo"}), Some("acorn/ops")),
        (json!({"channel": FAILING}), Some("acorn/ops")),
        (json!({"channel": WAITING}), Some("acorn/ops")),
        (
            json!({"name": r#"{{ "birch" }}"#, "config": {"env": FAILING}}),
            Some("birch/ops"),
        ),
        (json!({"name": FAILING}), Some("*/ops")),
        (json!({"name": "{{hub .Package hub}}"}), Some("*/ops")),
        (json!({"namespace": WAITING}), Some("acorn/*")),
        (json!({"namespace": "Not A Name"}), Some("acorn/*")),
        (json!({"namespace": null, FAILING: "ops"}), Some("acorn/*")),
        (json!({"name": WAITING, "namespace": WAITING}), Some("*/*")),
        (
            json!({"name": "Acorn_Operator"}),
            Some("Acorn_Operator/ops"),
        ),
        (json!({"name": null}), None),
    ] {
        assert_eq!(
            claim(&subscription, false).as_deref(),
            expected,
            "{subscription}"
        );
    }
}

#[test]
fn a_spoiled_name_keeps_the_last_claim_but_only_in_the_stated_namespace() {
    for (subscription, expected) in [
        (json!({"name": null}), Some("acorn/ops")),
        (json!({"name": ""}), Some("acorn/ops")),
        (json!({"name": 7}), Some("acorn/ops")),
        (json!({"name": "acorn "}), Some("acorn/ops")),
        (json!({"name": "Acorn"}), Some("acorn/ops")),
        (json!({"name": "{{ (dict).missing }}"}), Some("acorn/ops")),
        (json!({"name": null, "namespace": null}), Some("acorn/ops")),
        // A tenant can write its own policy's status, which must not lead into another's namespace.
        (json!({"name": null, "namespace": "tenant"}), None),
        (
            json!({"name": "Acorn", "namespace": "tenant"}),
            Some("Acorn/tenant"),
        ),
    ] {
        assert_eq!(
            claim(&subscription, true).as_deref(),
            expected,
            "{subscription}"
        );
    }
}

#[test]
fn the_first_write_of_a_restricting_policy_sets_its_subscription_manual_and_nothing_else() {
    let marks =
        json!({"labels": {keys::MANAGED: ""}, "annotations": {keys::MANAGED: "policies.acorn"}});
    let automatic =
        json!({"metadata": marks, "spec": {"name": "acorn", "installPlanApproval": "Automatic"}});
    let cluster = Cluster::new().and::<Subscription>("ops", "sub", automatic);
    for spec in [
        json!({
            "versions": ["acorn.v1.0.0"],
            "subscription": {"config": {"nodeSelector": {"a": "b"}}},
        }),
        json!({"complianceType": "mustnothave"}),
        json!({"versions": [WAITING]}),
        json!({"subscription": {"chanel": "typo"}}),
        json!({"subscription": {"name": FAILING}}),
        json!({"subscription": {"namespace": FAILING}}),
    ] {
        for (action, expected) in [
            ("enforce", vec![json!({"installPlanApproval": "Manual"})]),
            ("inform", vec![]),
        ] {
            let policy =
                policy(&json!({"spec": with(spec.clone(), &json!({"remediationAction": action}))}));
            let patched: Vec<_> = cluster.evaluate(&policy, |evaluation| {
                let own = evaluation
                    .assessments()
                    .into_iter()
                    .filter_map(|(_, assessment)| assessment.write);
                let spec = |write: plangate_policy::Write| match write.operation {
                    Operation::Patch { mut body, .. } => body["spec"].take(),
                    other => panic!("{other:?}"),
                };
                own.chain(evaluation.releases(|_| true)).map(spec).collect()
            });
            assert_eq!(patched, expected, "{action} {spec}");
        }
    }
}

#[test]
fn a_spec_that_cannot_be_read_vetoes_whatever_part_of_it_is_at_fault() {
    let deep = format!("{}{}", "[".repeat(130), "]".repeat(130));
    for spec in [
        json!({"subscription": {"config": {"env": "DEEP"}}}),
        json!({"subscription": {"name": "DEEP"}}),
        json!({"subscription": "DEEP"}),
        json!({"remediationAction": "DEEP"}),
        json!({"versions": "DEEP"}),
        json!("DEEP"),
    ] {
        let mut spoiled = policy(&json!({"spec": spec}));
        spoiled.spec = spoiled.spec.replace("\"DEEP\"", &deep).into();
        spoiled.status = Cluster::new().status(&policy(&json!({})));
        let resolved = resolved(&spoiled);
        assert_eq!(resolved.exact_claim(), Some(("ops", "acorn")), "{spec}");
        assert!(problems(&resolved).contains("nested too deeply"), "{spec}");
    }
}
