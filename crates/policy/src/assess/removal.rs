//! A `mustnothave` policy. It deletes in the order Subscription, CSV, CRDs, OperatorGroup.

use std::collections::HashMap;

use plangate_api::{
    Kind, Object,
    olm::Crd,
    spec::{GroupRemoval, Removal},
};

use super::{
    context::AssessContext,
    crd_users::{Use, other_use},
    group, operator, plan,
};
use crate::{
    assessment::{Assessment, ObjectCompliance},
    condition::{CATALOG, DEPLOYMENT, MINOR_CHANNEL, PLAN},
    recorded,
    recorded::ObjectState,
    resolved::Validity,
    with_objects::PolicyWithObjects,
    write::Write,
};

const BY_REMOVAL_BEHAVIOR: &str = "removalBehavior says so";

pub(super) fn assess(ctx: &AssessContext, out: &mut Assessment) {
    let (policy, removal) = (ctx.policy, &ctx.validated.removal);
    let spared = spared(ctx);
    let keep = |behavior| {
        spared
            .clone()
            .or((behavior == Removal::Keep).then(|| BY_REMOVAL_BEHAVIOR.to_owned()))
    };
    let subscription_kept = keep(removal.subscriptions);
    if policy.subscriptions.is_empty() {
        out.relate_absent(
            Kind::Subscription,
            ctx.here(policy.package),
            true,
            "absent as expected",
        );
    }
    remove(&policy.subscriptions, |_| subscription_kept.clone(), out);
    let csv_kept = keep(removal.cluster_service_versions);
    if policy.csvs.is_empty() {
        out.relate_absent(
            Kind::ClusterServiceVersion,
            ctx.here("-"),
            true,
            "absent as expected",
        );
    }
    remove(&policy.csvs, |_| csv_kept.clone(), out);
    match &operator::crds(ctx)[..] {
        [] => operator::no_crds(out),
        crds => remove_crds(ctx, crds, keep(removal.custom_resource_definitions), out),
    }
    let stays = (subscription_kept.is_some() && !policy.subscriptions.is_empty())
        || (csv_kept.is_some() && !policy.csvs.is_empty());
    operator_group(
        ctx,
        spared.or(stays.then(|| "the operator is kept".into())),
        out,
    );

    if plan::relevant(ctx).next().is_none() {
        plan::none_found(ctx, out);
    } else {
        out.set_condition(
            PLAN,
            true,
            "InstallPlanNotApplicable",
            "InstallPlans are not checked under mustnothave",
        );
        for plan in plan::relevant(ctx) {
            out.relate(plan, true, "not checked under mustnothave");
        }
    }
    let deployments = policy.csvs.iter().flat_map(|csv| &csv.deployments);
    for deployment in
        deployments.filter_map(|name| ctx.inventory.deployments.get(ctx.namespace, name))
    {
        out.relate(deployment, true, "not checked under mustnothave");
    }
    if let Some(subscription) = policy.subscription() {
        out.relate_absent(
            Kind::CatalogSource,
            subscription.catalog(),
            true,
            "not checked under mustnothave",
        );
    }
    out.set_condition(
        MINOR_CHANNEL,
        true,
        "Skipped",
        "channels are not checked under mustnothave",
    );
    not_applicable(out);
}

pub(super) fn not_applicable(out: &mut Assessment) {
    out.set_condition(
        DEPLOYMENT,
        true,
        "DeploymentNotApplicable",
        "Deployments are not checked under mustnothave",
    );
    out.set_condition(
        CATALOG,
        false,
        "CatalogSourceNotApplicable",
        "the CatalogSource is not checked under mustnothave",
    );
}

/// Why nothing at all may be deleted: the policy states versions, and this installation is not
/// shown to be one of them.
fn spared(ctx: &AssessContext) -> Option<String> {
    let (policy, versions) = (ctx.policy, &ctx.validated.rules.versions);
    if versions.allow_any() {
        return None;
    }
    let outside = |name: &str| format!("{name} is not among the versions that the policy forbids");
    if !policy.csvs.is_empty() {
        let other = policy
            .csvs
            .iter()
            .find(|csv| !versions.contain(&csv.meta.name, csv.bundle.version()));
        return other.map(|csv| outside(&csv.meta.name));
    }
    if let Some(name) = policy
        .subscription()
        .and_then(|s| s.installed_csv().or(s.pending_csv()))
    {
        let planned = plan::relevant(ctx).find_map(|plan| plan.csv(name)?.bundle.version());
        return (!versions.contain(name, planned)).then(|| outside(name));
    }
    let under_way = recorded::removal_under_way(policy.status, policy.resolved.generation);
    (!under_way).then(|| "none of the versions that the policy forbids is installed".into())
}

/// Reports on the objects of one kind, and wants the first deleted that nothing keeps.
fn remove<T: Object>(
    objects: &[&T],
    kept_because: impl Fn(&T) -> Option<String>,
    out: &mut Assessment,
) {
    let kind = T::KIND;
    let (mut present, mut deleting, mut kept) = (false, false, None);
    for object in objects.iter().copied() {
        if let Some(why) = kept_because(object) {
            out.relate(
                object,
                ObjectCompliance::Kept,
                format!("kept, because {why}"),
            );
            kept.get_or_insert(why);
        } else if object.meta().is_deleting() {
            out.relate(object, false, "being deleted");
            deleting = true;
        } else {
            out.relate(object, false, "found, and should not exist");
            out.want(Write::delete(object));
            present = true;
        }
    }
    match kept {
        _ if present => out.set_condition_of(
            kind,
            false,
            ObjectState::Present,
            format!("the operator's {kind} is present"),
        ),
        _ if deleting => out.set_condition_of(
            kind,
            false,
            ObjectState::Deleting,
            format!("the operator's {kind} is being deleted"),
        ),
        Some(why) => out.set_condition_of(
            kind,
            true,
            ObjectState::Kept,
            format!("the operator's {kind} is kept, because {why}"),
        ),
        None => out.set_condition_of(
            kind,
            true,
            ObjectState::NotPresent,
            format!("the operator's {kind} is not present"),
        ),
    }
}

fn remove_crds(ctx: &AssessContext, crds: &[&Crd], kept: Option<String>, out: &mut Assessment) {
    if kept.is_some() {
        return remove(crds, |_| kept.clone(), out);
    }
    let uses: HashMap<_, _> = crds
        .iter()
        .filter_map(|crd| Some((&crd.meta.name, other_use(ctx, crd)?)))
        .collect();
    remove(crds, |crd| uses.get(&crd.meta.name).map(Use::words), out);
    let undescribed = uses
        .iter()
        .filter(|(_, found)| matches!(found, Use::KindNeeded))
        .map(|(name, _)| *name)
        .min();
    if let Some(name) = undescribed {
        out.undescribed_crd = Some(name.clone());
        out.set_condition_of(
            Kind::CustomResourceDefinition,
            false,
            ObjectState::Present,
            "the operator's CustomResourceDefinition is present",
        );
    }
}

fn operator_group(ctx: &AssessContext, operator_kept: Option<String>, out: &mut Assessment) {
    let (inventory, package) = (ctx.inventory, ctx.policy.package);
    let groups = inventory.groups.in_namespace(ctx.namespace);
    let wanted_here = |other: &PolicyWithObjects| {
        other.resolved.enforced
            && other.resolved.must_have
            && matches!(other.validity, Validity::Valid(_))
            && other.provider.is_none()
    };
    let in_use = inventory
        .subscriptions
        .in_namespace(ctx.namespace)
        .iter()
        .any(|other| other.spec.package != package)
        || inventory
            .csvs
            .in_namespace(ctx.namespace)
            .iter()
            .any(|other| !other.belongs_to(package))
        || ctx.evaluation.policies.iter().any(wanted_here);
    let kept = match ctx.validated.removal.operator_groups {
        GroupRemoval::Keep => Some(BY_REMOVAL_BEHAVIOR.into()),
        GroupRemoval::DeleteIfUnused if in_use => {
            Some("another operator in the namespace uses it".into())
        }
        GroupRemoval::DeleteIfUnused => operator_kept,
    };
    match groups {
        [_, _, ..] => group::too_many(groups, out),
        [group] if kept.is_some() || group::is_named_right(ctx, group) => {
            let owned = !group.meta.owner_references.is_empty();
            remove(
                &[group],
                |_| {
                    kept.clone()
                        .or(owned.then(|| "another object owns it".into()))
                },
                out,
            );
        }
        _ => {
            out.set_condition_of(
                Kind::OperatorGroup,
                true,
                ObjectState::NotPresent,
                "the operator's OperatorGroup is not present",
            );
            out.relate_absent(
                Kind::OperatorGroup,
                group::wanted_name(ctx),
                true,
                "absent as expected",
            );
        }
    }
}
