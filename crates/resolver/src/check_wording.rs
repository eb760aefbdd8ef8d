//! The message and the remedy of each hold that comes of an inspection.

use std::collections::BTreeMap;

use plangate_api::{ObjectKey, review::ReviewClass};
use plangate_bundle::{Excerpt, Failure};

use crate::inspection::Obstacle;

const SKIP: &str = "wait for a version that skips this one";

type Words = (String, String);

pub(crate) fn not_inspected(csv: &str, plan: &str, obstacle: &Obstacle) -> Words {
    let remedy = match obstacle {
        Obstacle::Forbidden { resource, name } if resource == "configmaps" => format!(
            "add {} to the chart's value upgradeChecks.catalogNamespaces",
            name.namespace
        ),
        Obstacle::Forbidden { resource, .. } => {
            format!("grant plangate get on {resource}, as its chart does")
        }
        Obstacle::Content(_) | Obstacle::ContentGone(_) => format!(
            "look at the bundle yourself, and if you trust it, approve InstallPlan {plan} by hand; \
             that installs all of its CSVs"
        ),
        Obstacle::Request(_) => "wait; plangate tries again".into(),
    };
    (format!("{csv} cannot be checked: {obstacle}"), remedy)
}

pub(crate) fn content_gone(csv: &str, config_map: &ObjectKey) -> Words {
    (
        format!("{csv} would fail: its content is gone from ConfigMap {config_map}"),
        "none is needed: plangate has OLM plan again, which unpacks the bundle anew".into(),
    )
}

pub(crate) fn would_fail(csv: &str, failure: &Failure) -> Words {
    let remedy = match failure {
        Failure::KubernetesTooOld { needed, .. } => {
            format!("upgrade the cluster to Kubernetes {needed}, or {SKIP}")
        }
        Failure::InstallModeUnsupported { .. } => {
            format!("change the OperatorGroup's targets to what both versions support, or {SKIP}")
        }
        Failure::StoredVersionRemoved { crd, version } => format!(
            "write every object of {crd} again in a version that stays, then remove {version} from \
             the CRD's status.storedVersions"
        ),
        Failure::ObjectRejected { crd, object, .. } => {
            format!("change {crd} {object} so that it fits the new schema; there may be others")
        }
        Failure::MinKubeVersionUnreadable { .. } | Failure::ScopeChanged { .. } => SKIP.into(),
    };
    (format!("{csv} would fail: {failure}"), remedy)
}

pub(crate) fn not_upgradeable(csv: &str, running: &str, message: &str) -> Words {
    (
        format!("{csv} waits because {running} says that it is not upgradeable: {message}"),
        format!(
            "do what the operator asks, or set Upgradeable to True in spec.overrides of \
             OperatorCondition {running}"
        ),
    )
}

pub(crate) fn needs_review(
    csv: &str,
    policy: &ObjectKey,
    namespace: &str,
    changes: &BTreeMap<ReviewClass, Excerpt>,
) -> Words {
    let mut message = format!("{csv} has changes that policy {policy} wants reviewed");
    for (class, excerpt) in changes {
        message += &format!(". {class}: {excerpt}");
    }
    let remedy = format!(
        "read plangate diff -n {namespace} {csv}, then add {csv} to spec.reviewed of {policy}"
    );
    (message, remedy)
}
