//! The running operator of a `musthave` policy: its CSV, CRDs and Deployments. None of them is ever
//! written.

use plangate_api::{
    Kind, Name, marks,
    olm::{Crd, Csv},
    text::{cut, list},
};

use super::{case::Case, subscription::is_being_installed};
use crate::{
    assessment::{Assessment, Bearing, passes},
    condition::{CATALOG, CRD, CSV, DEPLOYMENT, GROUP, PLAN, SUBSCRIPTION, token},
    recorded::ObjectState,
    write::Write,
};

pub(super) fn assess(case: &Case, out: &mut Assessment) {
    match case.subject.installed() {
        Some(csv) => {
            installed(case, csv, out);
            deployments(case, csv, out);
        }
        None => not_installed(case, out),
    }
    let crds = crds(case);
    if crds.is_empty() {
        return no_crds(out);
    }
    out.find(
        CRD,
        true,
        "RelevantCRDFound",
        "the operator's CRDs are present",
    );
    for crd in crds {
        out.relate(crd, true, "found as expected");
    }
}

pub(super) fn crds<'a>(case: &Case<'a, '_>) -> Vec<&'a Crd> {
    case.inventory
        .crds
        .indexed(&marks::operator_label(case.subject.package, case.namespace))
        .collect()
}

pub(super) fn no_crds(out: &mut Assessment) {
    out.find(
        CRD,
        true,
        "RelevantCRDNotFound",
        "the operator has no CRDs on the cluster",
    );
    out.relate_absent(
        Kind::CustomResourceDefinition,
        Name::cluster_scoped("-"),
        Bearing::Inapplicable,
        "none found",
    );
}

fn not_installed(case: &Case, out: &mut Assessment) {
    const KIND: Kind = Kind::ClusterServiceVersion;
    out.find_of(
        KIND,
        false,
        ObjectState::Missing,
        "the operator's ClusterServiceVersion is missing",
    );
    let registered = case
        .subject
        .subscription()
        .is_some_and(|subscription| subscription.installed_csv().is_some());
    if registered || case.subject.csvs.is_empty() {
        out.relate_absent(KIND, case.here(case.subject.package), false, "not found");
    } else {
        for csv in &case.subject.csvs {
            out.relate(*csv, false, "not the Subscription's installed CSV");
        }
    }
    out.find(
        DEPLOYMENT,
        true,
        "NoRelevantDeployments",
        "without a ClusterServiceVersion there are no Deployments to check",
    );
    out.relate_absent(
        Kind::Deployment,
        case.here("-"),
        Bearing::Inapplicable,
        "no ClusterServiceVersion",
    );
}

/// Reports a CSV that the version rules refuse. Returns whether they allow it.
fn check_version(case: &Case, csv: &Csv, out: &mut Assessment) -> bool {
    let allowed = case
        .intent
        .rules
        .allow(&csv.meta.name, csv.bundle.version());
    if !allowed {
        out.find(
            CSV,
            false,
            "UnapprovedVersion",
            format!(
                "the installed {} is not a version that the policy allows",
                csv.meta.name
            ),
        );
        out.relate(csv, false, "UnapprovedVersion");
    }
    allowed
}

fn state(case: &Case, csv: &Csv) -> String {
    let words = match csv.status.message.as_str() {
        "" => "OLM has not looked at it yet",
        // OLM copies the config into a Deployment, and quotes the API server's refusal of that
        // here.
        _ if case.intent.sensitive && csv.status.phase != "Succeeded" => {
            "it has not succeeded; the config reads a Secret, so see the CSV's own status for the \
             cause"
        }
        message => message,
    };
    format!(
        "ClusterServiceVersion {}: {}",
        csv.meta.name,
        cut(words.to_owned(), 1024)
    )
}

fn installed(case: &Case, csv: &Csv, out: &mut Assessment) {
    if check_version(case, csv, out) {
        let (succeeded, reason) = (
            csv.status.phase == "Succeeded",
            token(&csv.status.reason, "Unknown"),
        );
        out.find(CSV, succeeded, reason.clone(), state(case, csv));
        out.relate(csv, succeeded, reason);
    }
}

/// The names of the CSV's Deployments that are missing, scaled down or short of replicas.
pub(super) fn unavailable<'a>(case: &Case, csv: &'a Csv) -> Vec<&'a String> {
    let available = |name: &String| {
        case.inventory
            .deployments
            .get(&csv.meta.namespace, name)
            .is_some_and(|d| d.is_available())
    };
    csv.deployments
        .iter()
        .filter(|name| !available(name))
        .collect()
}

fn deployments(case: &Case, csv: &Csv, out: &mut Assessment) {
    let tolerated = passes(case.intent.compliance.deployments_unavailable);
    let mut any = false;
    for name in &csv.deployments {
        let deployment = case.inventory.deployments.get(case.namespace, name);
        any |= deployment.is_some();
        match deployment {
            Some(deployment) if deployment.is_available() => {
                out.relate(deployment, true, "available")
            }
            Some(deployment) => out.relate(deployment, tolerated, "unavailable"),
            None => out.relate_absent(Kind::Deployment, case.here(name), tolerated, "not found"),
        }
    }
    let unavailable = unavailable(case, csv);
    // A CSV that has not got as far as its Deployments already fails on its own condition.
    if !any && (csv.deployments.is_empty() || csv.status.phase != "Succeeded") {
        out.find(
            DEPLOYMENT,
            true,
            "NoExistingDeployments",
            "none of the operator's Deployments exists",
        );
    } else if unavailable.is_empty() {
        out.find(
            DEPLOYMENT,
            true,
            "DeploymentsAvailable",
            "the operator's Deployments are available",
        );
    } else {
        out.find(
            DEPLOYMENT,
            tolerated,
            "DeploymentsUnavailable",
            format!("these Deployments are unavailable: {}", list(unavailable)),
        );
    }
}

/// The operator already serves this namespace from another, so nothing is created here.
pub(super) fn provided(case: &Case, csv: &Csv, out: &mut Assessment) {
    let message = format!(
        "the operator is already provided from namespace {}",
        csv.meta.namespace
    );
    for r#type in [GROUP, SUBSCRIPTION, PLAN, CRD, DEPLOYMENT, CATALOG] {
        out.find(
            r#type,
            r#type != CATALOG,
            "ExistingInstallation",
            message.clone(),
        );
    }
    if check_version(case, csv, out) {
        let succeeded = csv.status.phase == "Succeeded";
        out.find(CSV, succeeded, "Copied", state(case, csv));
        out.relate_absent(
            Kind::ClusterServiceVersion,
            case.here(&csv.meta.name),
            succeeded,
            "Copied",
        );
    }
    out.lists_everything = true;
    for group in case.inventory.groups.in_namespace(case.namespace) {
        out.relate(group, true, "not needed");
    }
    let policy = case.subject.reading.name.dotted();
    match case.subject.subscription() {
        Some(subscription) => {
            out.relate(subscription, true, "not needed");
            let ours = subscription.meta.annotations.get(marks::CREATED_BY) == Some(&policy);
            if ours
                && subscription.installed_csv().is_none()
                && !subscription.meta.is_deleting()
                && !is_being_installed(case)
            {
                out.want(Write::delete(subscription).unreported());
            }
        }
        None => out.relate_absent(
            Kind::Subscription,
            case.here(case.subject.package),
            true,
            "not needed",
        ),
    }
}
