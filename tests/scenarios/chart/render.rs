//! The chart as `helm template` and Argo CD see it, and the values that the tests share.

use std::path::Path;
use std::process::Command;

use plangate_tests::*;

/// Runs a program in a folder. If it fails, the error holds its output.
pub fn output_of(program: &str, arguments: &[&str], folder: &Path) -> Result<String> {
    let output = Command::new(tool(program)?)
        .args(arguments)
        .current_dir(folder)
        .output()?;
    let (stdout, stderr) = (
        String::from_utf8(output.stdout)?,
        String::from_utf8(output.stderr)?,
    );
    ensure!(
        output.status.success(),
        "{program} failed:\n{stdout}{stderr}"
    );
    Ok(stdout)
}

pub fn render_with(values: &Value, flags: &[&str]) -> Result<Vec<Value>> {
    let scratch = Scratch::new()?;
    let values = scratch
        .write("values.json", values.to_string())?
        .display()
        .to_string();
    let template = [
        "template",
        RELEASE,
        "charts/plangate",
        "--namespace",
        RELEASE,
        "--values",
        &values,
    ];
    parse_yaml(&output_of(
        "helm",
        &[&template, flags].concat(),
        repository(),
    )?)
}

pub fn render(values: &Value) -> Result<Vec<Value>> {
    render_with(values, &[])
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Result<&'a Value> {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .with_context(|| format!("no {kind} is rendered"))
}

/// An entry of the value `policies`.
pub fn policy_value(name: &str) -> Value {
    json!({"name": name, "spec": {
        "complianceType": "musthave",
        "upgradeApproval": "None",
        "subscription": {"name": name, "namespace": "operators", "channel": "{{ \"stable\" }}"},
    }})
}

/// Turns on every option that a live install takes.
pub fn everything() -> Value {
    json!({
        "image": {"digest": format!("sha256:{}", "0".repeat(64))},
        "imagePullSecrets": [{"name": "mirror"}],
        "policies": [policy_value("first"), policy_value("second")],
        "templateLookups": {"extraRules": [{"apiGroups": [""], "resources": ["secrets"]}]},
        "defaultOperatorNamespace": "operators",
        "tolerations": [{"key": "infra", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 1, "preference": {"matchExpressions": [{"key": "infra", "operator": "Exists"}]}},
        ]}},
        "priorityClassName": "system-cluster-critical",
        "podLabels": {"team": "platform"},
        "podAnnotations": {"example.com/note": "a: b"},
        "env": [{"name": "NO_PROXY", "value": ".svc"}],
        "commonLabels": {"cost-center": "1234"},
        "commonAnnotations": {"example.com/owner": "true"},
        "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true, "labels": {"release": "prometheus"}},
        "grafanaDashboard": {"enabled": true},
        "networkPolicy": {
            "enabled": true,
            "metricsFrom": [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}],
            "apiServerTo": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
        },
    })
}

/// Turns off everything that can be.
pub fn nothing() -> Value {
    json!({
        "crds": {"install": false},
        "admissionPolicy": {"enabled": false},
        "policyNamespaces": [RELEASE],
        "templateLookups": {"defaults": false},
        "replicas": 1,
        "spreadAcross": [],
    })
}

pub fn payload() -> Value {
    json!({"releasePayload": {
        "profiles": ["self-managed-high-availability", "single-node-developer"],
        "retired": [
            {"apiVersion": "v1", "kind": "ConfigMap", "namespace": RELEASE, "name": "retired"},
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": "retired"},
        ],
    }})
}

/// Stand-ins for the Prometheus Operator's CRDs.
pub fn monitoring_crds() -> [Value; 2] {
    ["ServiceMonitor", "PrometheusRule"]
        .map(|kind| schemaless_crd(Kind::new("monitoring.coreos.com/v1", kind)))
}
