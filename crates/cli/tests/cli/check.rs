use serde_json::{Value, json};

use crate::{data, list, plangate, policy, repository};

fn in_hub_policy(policy: Value, action: Option<&str>) -> Value {
    json!({"kind": "Policy", "spec": {"remediationAction": action, "policy-templates": [{"objectDefinition": policy}]}})
}

#[test]
fn policies_are_found_bare_in_lists_and_wrapped_and_other_kinds_are_skipped() {
    let objects = [
        policy("acorn", json!({})),
        in_hub_policy(policy("birch", json!({})), None),
        json!({"kind": "AddOnTemplate", "spec": {"manifests": [policy("cedar", json!({}))]}}),
        json!({"kind": "Event", "involvedObject": {"kind": "OperatorPolicy", "name": "a reference"}}),
    ];
    let ran = plangate("check -f -", list(objects));
    assert_eq!(
        (ran.status, ran.out.as_str()),
        (0, "3 policies: 3 valid, 0 invalid, 0 not evaluated\n")
    );
}

#[test]
fn each_error_names_the_file_the_policy_and_the_field() {
    for (patch, expected) in [
        (
            json!({"spec": {"versionrange": "1"}}),
            "spec.versionrange: unknown field; did you mean versionRange?",
        ),
        (
            json!({"spec": {"versions": [">=1.2"]}}),
            "spec.versions[0]: ",
        ),
        (
            json!({"spec": {"minimumAge": "3 days"}}),
            "spec.minimumAge: ",
        ),
        (
            json!({"spec": {"versions": ["{{ nope }}"]}}),
            "spec.versions[0]: unknown function",
        ),
        (
            json!({"spec": {"versions": ["{{hub .Name hub}}"]}}),
            "spec.versions[0]: a hub template",
        ),
        (json!({"spec": null}), "spec.subscription: is required"),
        (
            json!({"versions": []}),
            "versions: unknown field; should it be indented under spec?",
        ),
        (
            json!({"apiVersion": "policy.open-cluster-management.io/v1"}),
            "apiVersion: must be ",
        ),
        (
            json!({"kind": "OperatorPolcy"}),
            "kind: must be OperatorPolicy",
        ),
        (
            json!({"metadata": {"annotations": {"plangate/spec": "minimumAg: 1h"}}}),
            "metadata.annotations.plangate/spec",
        ),
        (
            json!({"metadata": {"annotations": {"plangate/spec": "[']',".repeat(40_000)}}}),
            "metadata.annotations.plangate/spec: is longer than 16 KiB",
        ),
        (
            json!({"metadata": {"labels": {"wave": 1}}}),
            "metadata.labels.wave: must be text",
        ),
    ] {
        let ran = plangate("check -f -", policy("acorn", patch).to_string());
        assert!(
            ran.out
                .contains(&format!("standard input: policies/acorn: {expected}")),
            "{}{}",
            ran.out,
            ran.err
        );
        assert_eq!(ran.status, 1);
    }
}

#[test]
fn what_yaml_reads_as_a_number_or_a_boolean_is_never_taken_for_text() {
    for (from, to, field) in [
        ("\"1.x\"", "1.10", "spec.versionRange"),
        (
            "channel: stable",
            "channel: 4.10",
            "spec.subscription.channel",
        ),
        (
            "channel: stable",
            "config: {env: [{name: DEBUG, value: on}]}",
            "spec.subscription.config.env[0].value",
        ),
    ] {
        let file = data("policies.yaml").replacen(from, to, 1);
        for command in ["check -f -", "explain -f dump.yaml -f -"] {
            let ran = plangate(command, &file);
            assert!(
                ran.status == 1 && ran.out.contains(&format!("{field}: must be text")),
                "{}",
                ran.out
            );
        }
    }
}

#[test]
fn two_enforced_policies_for_one_operator_are_found() {
    let again = |patch: Value| {
        let mut policy = policy("acorn", patch);
        policy["metadata"]["name"] = json!("again");
        policy
    };
    let informing = || again(json!({"spec": {"remediationAction": "inform"}}));
    for (other, overlaps) in [
        (again(json!({})), true),
        (in_hub_policy(informing(), Some("enforce")), true),
        (informing(), false),
        (
            again(json!({"spec": {"subscription": {"namespace": "elsewhere"}}})),
            false,
        ),
        (policy("acorn", json!({})), false),
    ] {
        let ran = plangate("check -f policies.yaml -f -", other.to_string());
        assert_eq!(
            ran.out
                .contains("is also enforced by policies/acorn (policies.yaml)"),
            overlaps,
            "{}",
            ran.out
        );
        assert_eq!(ran.status, i32::from(overlaps));
    }
}

#[test]
fn a_template_is_evaluated_unless_it_needs_a_cluster_or_a_hub() {
    let channel = |text: &str| {
        policy(
            "acorn",
            json!({"spec": {"subscription": {"channel": text}}}),
        )
    };
    for (object, evaluated) in [
        (channel(r#"{{ "STABLE" | lower }}"#), true),
        (channel(r#"{{ fromClusterClaim "channel" }}"#), false),
        (
            in_hub_policy(channel("{{hub .ManagedClusterLabels.channel hub}}"), None),
            false,
        ),
        (
            in_hub_policy(
                policy(
                    "acorn",
                    json!({"spec": {"severity": "{{hub .Severity hub}}"}}),
                ),
                None,
            ),
            false,
        ),
    ] {
        let ran = plangate("check -o json -f -", object.to_string());
        assert_eq!(
            (ran.status, &ran.json()["policies"][0]["evaluated"]),
            (0, &json!(evaluated)),
            "{}",
            ran.out
        );
    }
}

#[test]
fn of_the_examples_only_the_one_with_mistakes_is_invalid() {
    let folder = repository().join("crates/cli/tests/data");
    let files = folder.read_dir().unwrap().map(Result::unwrap);
    for file in files.filter(|file| {
        !["dump.yaml", "history.yaml"]
            .map(Into::into)
            .contains(&file.file_name())
    }) {
        let cause = match file.file_name().to_str().unwrap() {
            "mistakes.yaml" => "did you mean channel?",
            _ => " 0 invalid",
        };
        let ran = plangate("check -f -", std::fs::read(file.path()).unwrap());
        assert!(
            ran.out.contains(cause) && !ran.out.contains("0 policies"),
            "{file:?}: {}{}",
            ran.out,
            ran.err
        );
    }
}

#[test]
fn a_cycle_of_after_is_invalid_and_a_name_outside_the_files_is_not() {
    let policies = [("a", "b"), ("b", "a"), ("c", "a"), ("d", "elsewhere/e")]
        .map(|(name, other)| policy(name, json!({"spec": {"after": [other]}})));
    let ran = plangate("check -f -", list(policies));
    let cycle = "makes a cycle: policies/a, policies/b, policies/a";
    assert!(
        ran.out.contains(cycle) && ran.out.contains("2 valid, 2 invalid"),
        "{}",
        ran.out
    );
}
