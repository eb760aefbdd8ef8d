//! A `mustnothave` policy. It deletes in the order Subscription, CSV, CRDs, OperatorGroup.

use std::collections::HashMap;

use plangate_api::{
    Kind, Object,
    olm::Crd,
    spec::{GroupRemoval, Removal},
};

use super::{
    case::Case,
    crd_users::{Use, other_use},
    group, operator, plan,
};
use crate::{
    assessment::{Assessment, Bearing},
    condition::{CATALOG, DEPLOYMENT, MINOR_CHANNEL, PLAN},
    reading::State,
    recorded,
    recorded::ObjectState,
    subject::Subject,
    write::Write,
};

const BY_REMOVAL_BEHAVIOR: &str = "removalBehavior says so";

pub(super) fn assess(case: &Case, out: &mut Assessment) {
    let (subject, removal) = (case.subject, &case.intent.removal);
    let spared = spared(case);
    let keep = |behavior| {
        spared
            .clone()
            .or((behavior == Removal::Keep).then(|| BY_REMOVAL_BEHAVIOR.to_owned()))
    };
    let subscription_kept = keep(removal.subscriptions);
    if subject.subscriptions.is_empty() {
        out.relate_absent(
            Kind::Subscription,
            case.here(subject.package),
            true,
            "absent as expected",
        );
    }
    remove(&subject.subscriptions, |_| subscription_kept.clone(), out);
    let csv_kept = keep(removal.cluster_service_versions);
    if subject.csvs.is_empty() {
        out.relate_absent(
            Kind::ClusterServiceVersion,
            case.here("-"),
            true,
            "absent as expected",
        );
    }
    remove(&subject.csvs, |_| csv_kept.clone(), out);
    match &operator::crds(case)[..] {
        [] => operator::no_crds(out),
        crds => remove_crds(case, crds, keep(removal.custom_resource_definitions), out),
    }
    let stays = (subscription_kept.is_some() && !subject.subscriptions.is_empty())
        || (csv_kept.is_some() && !subject.csvs.is_empty());
    operator_group(
        case,
        spared.or(stays.then(|| "the operator is kept".into())),
        out,
    );

    if plan::relevant(case).next().is_none() {
        plan::none_found(case, out);
    } else {
        out.find(
            PLAN,
            true,
            "InstallPlanNotApplicable",
            "InstallPlans are not checked under mustnothave",
        );
        for plan in plan::relevant(case) {
            out.relate(plan, true, "not checked under mustnothave");
        }
    }
    let deployments = subject.csvs.iter().flat_map(|csv| &csv.deployments);
    for deployment in
        deployments.filter_map(|name| case.inventory.deployments.get(case.namespace, name))
    {
        out.relate(deployment, true, "not checked under mustnothave");
    }
    if let Some(subscription) = subject.subscription() {
        out.relate_absent(
            Kind::CatalogSource,
            subscription.catalog(),
            true,
            "not checked under mustnothave",
        );
    }
    out.find(
        MINOR_CHANNEL,
        true,
        "Skipped",
        "channels are not checked under mustnothave",
    );
    not_applicable(out);
}

pub(super) fn not_applicable(out: &mut Assessment) {
    out.find(
        DEPLOYMENT,
        true,
        "DeploymentNotApplicable",
        "Deployments are not checked under mustnothave",
    );
    out.find(
        CATALOG,
        false,
        "CatalogSourceNotApplicable",
        "the CatalogSource is not checked under mustnothave",
    );
}

/// Why nothing at all may be deleted: the policy states versions, and this installation is not
/// shown to be one of them.
fn spared(case: &Case) -> Option<String> {
    let (subject, versions) = (case.subject, &case.intent.rules.versions);
    if versions.allow_any() {
        return None;
    }
    let outside = |name: &str| format!("{name} is not among the versions that the policy forbids");
    if !subject.csvs.is_empty() {
        let other = subject
            .csvs
            .iter()
            .find(|csv| !versions.contain(&csv.meta.name, csv.bundle.version()));
        return other.map(|csv| outside(&csv.meta.name));
    }
    if let Some(name) = subject
        .subscription()
        .and_then(|s| s.installed_csv().or(s.pending_csv()))
    {
        let planned = plan::relevant(case).find_map(|plan| plan.csv(name)?.bundle.version());
        return (!versions.contain(name, planned)).then(|| outside(name));
    }
    let under_way = recorded::removal_under_way(subject.status, subject.reading.generation);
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
            out.relate(object, Bearing::Kept, format!("kept, because {why}"));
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
        _ if present => out.find_of(
            kind,
            false,
            ObjectState::Present,
            format!("the operator's {kind} is present"),
        ),
        _ if deleting => out.find_of(
            kind,
            false,
            ObjectState::Deleting,
            format!("the operator's {kind} is being deleted"),
        ),
        Some(why) => out.find_of(
            kind,
            true,
            ObjectState::Kept,
            format!("the operator's {kind} is kept, because {why}"),
        ),
        None => out.find_of(
            kind,
            true,
            ObjectState::NotPresent,
            format!("the operator's {kind} is not present"),
        ),
    }
}

fn remove_crds(case: &Case, crds: &[&Crd], kept: Option<String>, out: &mut Assessment) {
    if kept.is_some() {
        return remove(crds, |_| kept.clone(), out);
    }
    let uses: HashMap<_, _> = crds
        .iter()
        .filter_map(|crd| Some((&crd.meta.name, other_use(case, crd)?)))
        .collect();
    remove(crds, |crd| uses.get(&crd.meta.name).map(Use::words), out);
    let undescribed = uses
        .iter()
        .filter(|(_, found)| matches!(found, Use::KindNeeded))
        .map(|(name, _)| *name)
        .min();
    if let Some(name) = undescribed {
        out.undescribed_crd = Some(name.clone());
        out.find_of(
            Kind::CustomResourceDefinition,
            false,
            ObjectState::Present,
            "the operator's CustomResourceDefinition is present",
        );
    }
}

fn operator_group(case: &Case, operator_kept: Option<String>, out: &mut Assessment) {
    let (inventory, package) = (case.inventory, case.subject.package);
    let groups = inventory.groups.in_namespace(case.namespace);
    let wanted_here = |other: &Subject| {
        other.reading.enforced
            && other.reading.must_have
            && matches!(other.state, State::Valid(_))
            && other.provider.is_none()
    };
    let in_use = inventory
        .subscriptions
        .in_namespace(case.namespace)
        .iter()
        .any(|other| other.spec.package != package)
        || inventory
            .csvs
            .in_namespace(case.namespace)
            .iter()
            .any(|other| !other.belongs_to(package))
        || case.evaluation.subjects.iter().any(wanted_here);
    let kept = match case.intent.removal.operator_groups {
        GroupRemoval::Keep => Some(BY_REMOVAL_BEHAVIOR.into()),
        GroupRemoval::DeleteIfUnused if in_use => {
            Some("another operator in the namespace uses it".into())
        }
        GroupRemoval::DeleteIfUnused => operator_kept,
    };
    match groups {
        [_, _, ..] => group::too_many(groups, out),
        [group] if kept.is_some() || group::is_named_right(case, group) => {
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
            out.find_of(
                Kind::OperatorGroup,
                true,
                ObjectState::NotPresent,
                "the operator's OperatorGroup is not present",
            );
            out.relate_absent(
                Kind::OperatorGroup,
                group::wanted_name(case),
                true,
                "absent as expected",
            );
        }
    }
}
