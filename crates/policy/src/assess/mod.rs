//! Compares one policy with the cluster, one kind of object at a time.

mod catalog;
mod context;
mod crd_users;
pub(crate) mod group;
mod operator;
mod plan;
mod removal;
mod resolution;
mod subscription;
mod summary;

use plangate_api::{Kind, ObjectKey, status::ConditionStatus};
use serde_json::json;

use self::{context::AssessContext, group::Groups};
use crate::{
    assessment::{Assessment, ObjectCompliance},
    condition::{CATALOG, CRD, CSV, DEPLOYMENT, GROUP, MINOR_CHANNEL, PLAN, SUBSCRIPTION, VALID},
    evaluation::Evaluation,
    modes::make_manual,
    problem, recorded,
    resolved::Validity,
    with_objects::PolicyWithObjects,
    write::Write,
};

pub(crate) fn assess(
    evaluation: &Evaluation,
    groups: &Groups,
    policy: &PolicyWithObjects,
) -> Assessment {
    let (namespace, inventory, resolved) = (
        evaluation.input.namespace,
        evaluation.input.inventory,
        policy.resolved,
    );
    let subscription = policy.subscription();
    let mut out = Assessment {
        generation: resolved.generation,
        package: resolved.package.named().map(str::to_owned),
        operator_key: resolved
            .package
            .named()
            .zip(resolved.namespace.named())
            .map(|(p, n)| recorded::operator_key(p, n)),
        installed_csv: policy
            .provider
            .or(policy.installed())
            .map(|csv| csv.meta.name.clone()),
        pending_csv: subscription
            .and_then(|subscription| subscription.pending_csv())
            .map(str::to_owned),
        overlapping: policy.overlapping_names(),
        holds: plan::holds(evaluation, policy),
        provisional: resolved.package_query.is_some() && policy.package_lookup.is_none(),
        ..Assessment::default()
    };
    out.updates
        .extend(resolved.extensions.update(policy.status));
    match (&policy.validity, namespace) {
        (Validity::Pending(_), _) | (Validity::Valid(_), None) => out.provisional = true,
        (Validity::Invalid(problems), _) => {
            validation_only(&mut out, policy, namespace, problem::summary(problems))
        }
        (Validity::Valid(validated), Some(namespace)) => {
            let ctx = AssessContext {
                evaluation,
                policy,
                validated,
                namespace,
                inventory,
            };
            out.set_condition(VALID, true, "PolicyValidated", "the policy is valid");
            if resolved.must_have {
                must_have(&ctx, groups, &mut out)
            } else {
                removal::assess(&ctx, &mut out)
            }
            summary::assess(&ctx, &mut out);
        }
    }
    if !resolved.enforced || evaluation.paused_by.is_some() || resolved.closing(inventory).is_some()
    {
        out.write = None;
    }
    // Whatever else is going on, OLM must not approve by itself what a claim restricts.
    if resolved.enforced && (evaluation.decision.restricted || evaluation.paused_by.is_some()) {
        // The API server may refuse a change to the spec for ever, which would leave OLM approving.
        // So `Manual` gets a patch of its own, unless the wanted one has only marks beside it.
        let mends_it = |write: &Write| {
            write.kind == Kind::Subscription
                && !write.reported
                && resolved.must_have
                && policy.provider.is_none()
        };
        let alone = policy.subscriptions.len() == 1;
        if !(alone && out.write.as_ref().is_some_and(mends_it)) {
            out.write = policy
                .subscriptions
                .iter()
                .copied()
                .find_map(make_manual)
                .or(out.write);
        }
    }
    out
}

fn must_have(ctx: &AssessContext, groups: &Groups, out: &mut Assessment) {
    if ctx.inventory.namespace(ctx.namespace).is_none() {
        let message = format!(
            "spec.subscription.namespace: the namespace {} does not exist",
            ctx.namespace
        );
        out.set_condition(VALID, false, "InvalidPolicySpec", message);
        out.want(
            Write::create(
                Kind::Namespace,
                ObjectKey::cluster_scoped(ctx.namespace),
                json!({}),
            )
            .unreported(),
        );
    }
    if let Some(provider) = ctx.policy.provider {
        operator::provided(ctx, provider, out);
    } else {
        group::assess(ctx, groups, out);
        subscription::assess(ctx, out);
        plan::assess(ctx, out);
        operator::assess(ctx, out);
        catalog::health(ctx, out);
    }
    catalog::deprecations(ctx, out);
    catalog::minor_channels(ctx, out);
}

/// An invalid policy looks at nothing.
fn validation_only(
    out: &mut Assessment,
    policy: &PolicyWithObjects,
    namespace: Option<&str>,
    problem: String,
) {
    const UNCHECKED: &str = "not checked, because the policy is invalid";
    out.validation_only = true;
    out.set_condition(VALID, false, "InvalidPolicySpec", problem);
    for r#type in [GROUP, SUBSCRIPTION, PLAN, CATALOG, summary::AVAILABLE] {
        out.set_condition(
            r#type,
            ConditionStatus::Unknown,
            "InvalidPolicySpec",
            UNCHECKED,
        );
    }
    out.set_condition(CSV, false, "RelevantCSVNotFound", UNCHECKED);
    out.set_condition(CRD, true, "RelevantCRDNotFound", UNCHECKED);
    out.set_condition(DEPLOYMENT, true, "NoRelevantDeployments", UNCHECKED);
    out.set_condition(MINOR_CHANNEL, true, "Skipped", UNCHECKED);
    out.set_condition(
        summary::PROGRESSING,
        false,
        "InvalidPolicySpec",
        "nothing is done while the policy is invalid",
    );
    if !policy.resolved.must_have {
        removal::not_applicable(out);
    }
    out.relate_absent(
        Kind::ClusterServiceVersion,
        ObjectKey::new(namespace.unwrap_or_default(), "-"),
        ObjectCompliance::Inapplicable,
        UNCHECKED,
    );
}
