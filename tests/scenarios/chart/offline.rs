//! What needs no cluster: rendering, refusals of bad values, alert rules and workflows.

use std::fs;

use plangate_tests::*;

use crate::render::{
    everything, nothing, of_kind, output_of, payload, policy_value, render, render_with,
};

type Test = fn() -> Result<()>;

macro_rules! named {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}

pub const ALL: &[(&str, Test)] = named![
    the_chart_passes_lint_and_has_the_version_of_the_binary,
    unsafe_or_misspelled_values_are_refused_with_the_cause,
    an_old_cluster_must_list_its_policy_namespaces,
    by_default_two_spread_replicas_run_under_a_budget_with_no_fixed_user,
    every_manifest_of_a_payload_names_every_profile,
    the_crd_and_policies_are_rendered_unchanged_and_never_as_hooks,
    the_alerts_pass_their_unit_tests,
    the_workflows_pass_actionlint,
];

fn the_chart_passes_lint_and_has_the_version_of_the_binary() -> Result<()> {
    output_of(
        "helm",
        &["lint", "--strict", "charts/plangate"],
        repository(),
    )?;
    let chart = &read_yaml(repository().join("charts/plangate/Chart.yaml"))?[0];
    assert_eq!(
        [chart.text("/version"), chart.text("/appVersion")],
        [env!("CARGO_PKG_VERSION"); 2]
    );
    Ok(())
}

fn refused(values: &Value, flags: &[&str], cause: &str) -> Result<()> {
    let error = render_with(values, flags)
        .err()
        .with_context(|| format!("{values} is accepted"))?;
    ensure!(
        error.to_string().contains(cause),
        "{values} is not refused for {cause:?}: {error}"
    );
    Ok(())
}

fn unsafe_or_misspelled_values_are_refused_with_the_cause() -> Result<()> {
    let cases = [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"serviceMonitor": {"enable": true}}), "enable"),
        (
            json!({"policies": [policy_value("a").with(json!({"namspace": "b"}))]}),
            "namspace",
        ),
        (
            json!({"templateLookups": {"extraRules": [{"apiGroups": [""], "resources": ["a"], "verbs": ["*"]}]}}),
            "verbs",
        ),
        (json!({"policyNamespaces": ["a,b"]}), "policyNamespaces"),
        (
            json!({"admissionPolicy": {"enabled": false}}),
            "admissionPolicy.enabled=false needs policyNamespaces",
        ),
        (
            json!({"crds": {"install": false}}),
            "crds.install=false needs policyNamespaces",
        ),
        (
            json!({"policies": [policy_value("a"), policy_value("a")]}),
            "lists plangate/a twice",
        ),
        (
            json!({"policies": [policy_value("a")], "policyNamespaces": ["b"]}),
            "plangate/a would do nothing",
        ),
        (
            payload().with(json!({"releasePayload": {"profiles": []}})),
            "retired needs releasePayload.profiles",
        ),
    ];
    cases
        .iter()
        .try_for_each(|(values, cause)| refused(values, &[], cause))
}

fn an_old_cluster_must_list_its_policy_namespaces() -> Result<()> {
    refused(
        &json!({}),
        &["--kube-version=1.29.9"],
        "needs Kubernetes 1.30",
    )?;
    let objects = render_with(&nothing(), &["--kube-version=1.29.9"])?;
    let arguments = of_kind(&objects, "Deployment")?.items("/spec/template/spec/containers/0/args");
    assert!(
        arguments.contains(&json!("--policy-namespaces=plangate")),
        "{arguments:?}"
    );
    // Managed clusters report versions that read as prereleases.
    of_kind(
        &render_with(&json!({}), &["--kube-version=v1.30.0-eks-1"])?,
        "ValidatingAdmissionPolicy",
    )
    .map(drop)
}

fn by_default_two_spread_replicas_run_under_a_budget_with_no_fixed_user() -> Result<()> {
    let objects = render(&json!({}))?;
    let deployment = &of_kind(&objects, "Deployment")?["spec"];
    let budget = &of_kind(&objects, "PodDisruptionBudget")?["spec"];
    let pod = &deployment["template"]["spec"];
    assert_eq!(
        (&deployment["replicas"], &budget["maxUnavailable"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(budget["selector"], deployment["selector"]);
    assert_eq!(
        pod["topologySpreadConstraints"][0]["labelSelector"],
        deployment["selector"]
    );
    assert_eq!(
        pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"],
        true
    );
    for fixed in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!pod.to_string().contains(fixed), "{fixed} is set");
    }
    assert!(of_kind(&render(&json!({"replicas": 1}))?, "PodDisruptionBudget").is_err());
    Ok(())
}

fn every_manifest_of_a_payload_names_every_profile() -> Result<()> {
    let objects = render(&everything().with(payload()))?;
    of_kind(&objects, CRD.kind)?;
    for object in &objects {
        for profile in payload().items("/releasePayload/profiles") {
            let key = format!("include.release.openshift.io/{}", profile.text(""));
            assert_eq!(
                object.annotation(&key),
                Some("true"),
                "{key} on {}",
                object["kind"]
            );
        }
    }
    let tombstones = objects
        .iter()
        .filter(|object| object.annotation("release.openshift.io/delete") == Some("true"));
    let tombstones: Vec<_> = tombstones
        .map(|object| (object.text("/kind"), object.namespace(), object.name()))
        .collect();
    assert_eq!(
        tombstones,
        [
            ("ConfigMap", RELEASE, "retired"),
            ("ClusterRole", "", "retired")
        ]
    );
    assert!(
        !json!(render(&everything())?)
            .to_string()
            .contains("release.openshift.io")
    );
    Ok(())
}

fn the_crd_and_policies_are_rendered_unchanged_and_never_as_hooks() -> Result<()> {
    let objects = render(&everything())?;
    let (crd, generated) = (
        of_kind(&objects, CRD.kind)?,
        read_yaml(repository().join("charts/plangate/files/crd.yaml"))?,
    );
    assert_eq!(crd["spec"], generated[0]["spec"]);
    assert_eq!(
        crd.label("policy.open-cluster-management.io/policy-type"),
        Some("template")
    );
    assert_eq!(
        of_kind(&objects, POLICY.kind)?["spec"],
        policy_value("first")["spec"]
    );
    assert!(
        objects
            .iter()
            .all(|object| object.annotation("helm.sh/hook").is_none())
    );
    Ok(())
}

fn the_alerts_pass_their_unit_tests() -> Result<()> {
    let (scratch, objects) = (
        Scratch::new()?,
        render(&json!({"prometheusRule": {"enabled": true}}))?,
    );
    let (rules, cases) = (
        &of_kind(&objects, "PrometheusRule")?["spec"],
        include_str!("alert-cases.yaml"),
    );
    fs::write(scratch.path().join("rules.yaml"), rules.to_string())?;
    fs::write(scratch.path().join("cases.yaml"), cases)?;
    output_of("promtool", &["test", "rules", "cases.yaml"], scratch.path())?;
    let manual = fs::read_to_string(repository().join("docs/operations.md"))?;
    for alert in rules
        .items("/groups/0/rules")
        .iter()
        .map(|rule| rule.text("/alert"))
    {
        assert!(
            cases.contains(alert) && manual.contains(alert),
            "{alert} lacks a test or a remedy"
        );
    }
    Ok(())
}

fn the_workflows_pass_actionlint() -> Result<()> {
    output_of(
        "actionlint",
        &[
            ".github/workflows/ci.yaml",
            ".github/workflows/release.yaml",
        ],
        repository(),
    )
    .map(drop)
}
