//! The running operator of a `musthave` policy: its CSV, CRDs and Deployments. None of them is ever
//! written.

use plangate_api::{
    Kind, ObjectKey, keys,
    olm::{Crd, Csv},
    text::{cut, list},
};

use super::{context::AssessContext, subscription::is_being_installed};
use crate::{
    assessment::{Assessment, ObjectCompliance, passes},
    condition::{CATALOG, CRD, CSV, DEPLOYMENT, GROUP, PLAN, SUBSCRIPTION, token},
    recorded::ObjectState,
    write::Write,
};

pub(super) fn assess(ctx: &AssessContext, out: &mut Assessment) {
    match ctx.policy.installed() {
        Some(csv) => {
            installed(ctx, csv, out);
            deployments(ctx, csv, out);
        }
        None => not_installed(ctx, out),
    }
    let crds = crds(ctx);
    if crds.is_empty() {
        return no_crds(out);
    }
    out.set_condition(
        CRD,
        true,
        "RelevantCRDFound",
        "the operator's CRDs are present",
    );
    for crd in crds {
        out.relate(crd, true, "found as expected");
    }
}

pub(super) fn crds<'a>(ctx: &AssessContext<'a, '_>) -> Vec<&'a Crd> {
    ctx.inventory
        .crds
        .indexed(&keys::operator_label(ctx.policy.package, ctx.namespace))
        .collect()
}

pub(super) fn no_crds(out: &mut Assessment) {
    out.set_condition(
        CRD,
        true,
        "RelevantCRDNotFound",
        "the operator has no CRDs on the cluster",
    );
    out.relate_absent(
        Kind::CustomResourceDefinition,
        ObjectKey::cluster_scoped("-"),
        ObjectCompliance::Inapplicable,
        "none found",
    );
}

fn not_installed(ctx: &AssessContext, out: &mut Assessment) {
    const KIND: Kind = Kind::ClusterServiceVersion;
    out.set_condition_of(
        KIND,
        false,
        ObjectState::Missing,
        "the operator's ClusterServiceVersion is missing",
    );
    let registered = ctx
        .policy
        .subscription()
        .is_some_and(|subscription| subscription.installed_csv().is_some());
    if registered || ctx.policy.csvs.is_empty() {
        out.relate_absent(KIND, ctx.here(ctx.policy.package), false, "not found");
    } else {
        for csv in &ctx.policy.csvs {
            out.relate(*csv, false, "not the Subscription's installed CSV");
        }
    }
    out.set_condition(
        DEPLOYMENT,
        true,
        "NoRelevantDeployments",
        "without a ClusterServiceVersion there are no Deployments to check",
    );
    out.relate_absent(
        Kind::Deployment,
        ctx.here("-"),
        ObjectCompliance::Inapplicable,
        "no ClusterServiceVersion",
    );
}

/// Reports a CSV that the version rules refuse. Returns whether they allow it.
fn check_version(ctx: &AssessContext, csv: &Csv, out: &mut Assessment) -> bool {
    let allowed = ctx
        .validated
        .rules
        .allow(&csv.meta.name, csv.bundle.version());
    if !allowed {
        out.set_condition(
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

fn state(ctx: &AssessContext, csv: &Csv) -> String {
    let words = match csv.status.message.as_str() {
        "" => "OLM has not looked at it yet",
        // OLM copies the config into a Deployment, and quotes the API server's refusal of that
        // here.
        _ if ctx.validated.sensitive && csv.status.phase != "Succeeded" => {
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

fn installed(ctx: &AssessContext, csv: &Csv, out: &mut Assessment) {
    if check_version(ctx, csv, out) {
        let (succeeded, reason) = (
            csv.status.phase == "Succeeded",
            token(&csv.status.reason, "Unknown"),
        );
        out.set_condition(CSV, succeeded, reason.clone(), state(ctx, csv));
        out.relate(csv, succeeded, reason);
    }
}

/// The names of the CSV's Deployments that are missing, scaled down or short of replicas.
pub(super) fn unavailable<'a>(ctx: &AssessContext, csv: &'a Csv) -> Vec<&'a String> {
    let available = |name: &String| {
        ctx.inventory
            .deployments
            .get(&csv.meta.namespace, name)
            .is_some_and(|d| d.is_available())
    };
    csv.deployments
        .iter()
        .filter(|name| !available(name))
        .collect()
}

fn deployments(ctx: &AssessContext, csv: &Csv, out: &mut Assessment) {
    let tolerated = passes(ctx.validated.compliance.deployments_unavailable);
    let mut any = false;
    for name in &csv.deployments {
        let deployment = ctx.inventory.deployments.get(ctx.namespace, name);
        any |= deployment.is_some();
        match deployment {
            Some(deployment) if deployment.is_available() => {
                out.relate(deployment, true, "available")
            }
            Some(deployment) => out.relate(deployment, tolerated, "unavailable"),
            None => out.relate_absent(Kind::Deployment, ctx.here(name), tolerated, "not found"),
        }
    }
    let unavailable = unavailable(ctx, csv);
    // A CSV that has not got as far as its Deployments already fails on its own condition.
    if !any && (csv.deployments.is_empty() || csv.status.phase != "Succeeded") {
        out.set_condition(
            DEPLOYMENT,
            true,
            "NoExistingDeployments",
            "none of the operator's Deployments exists",
        );
    } else if unavailable.is_empty() {
        out.set_condition(
            DEPLOYMENT,
            true,
            "DeploymentsAvailable",
            "the operator's Deployments are available",
        );
    } else {
        out.set_condition(
            DEPLOYMENT,
            tolerated,
            "DeploymentsUnavailable",
            format!("these Deployments are unavailable: {}", list(unavailable)),
        );
    }
}

/// The operator already serves this namespace from another, so nothing is created here.
pub(super) fn provided(ctx: &AssessContext, csv: &Csv, out: &mut Assessment) {
    let message = format!(
        "the operator is already provided from namespace {}",
        csv.meta.namespace
    );
    for r#type in [GROUP, SUBSCRIPTION, PLAN, CRD, DEPLOYMENT, CATALOG] {
        out.set_condition(
            r#type,
            r#type != CATALOG,
            "ExistingInstallation",
            message.clone(),
        );
    }
    if check_version(ctx, csv, out) {
        let succeeded = csv.status.phase == "Succeeded";
        out.set_condition(CSV, succeeded, "Copied", state(ctx, csv));
        out.relate_absent(
            Kind::ClusterServiceVersion,
            ctx.here(&csv.meta.name),
            succeeded,
            "Copied",
        );
    }
    out.lists_everything = true;
    for group in ctx.inventory.groups.in_namespace(ctx.namespace) {
        out.relate(group, true, "not needed");
    }
    let policy = ctx.policy.resolved.name.dotted();
    match ctx.policy.subscription() {
        Some(subscription) => {
            out.relate(subscription, true, "not needed");
            let ours = subscription.meta.annotations.get(keys::CREATED_BY) == Some(&policy);
            if ours
                && subscription.installed_csv().is_none()
                && !subscription.meta.is_deleting()
                && !is_being_installed(ctx)
            {
                out.want(Write::delete(subscription).unreported());
            }
        }
        None => out.relate_absent(
            Kind::Subscription,
            ctx.here(ctx.policy.package),
            true,
            "not needed",
        ),
    }
}
