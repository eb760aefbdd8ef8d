//! The Subscription of a `musthave` policy: created or adopted, kept matching, marked, and given
//! its approval mode.

use plangate_api::{
    Kind,
    catalog::Channel,
    keys,
    olm::Subscription,
    plan::{Plan, PlannedCsv},
    status::ConditionStatus,
    text::list,
};
use plangate_resolver::{Start, has_begun};
use serde_json::{Value, json};

use super::{context::AssessContext, resolution};
use crate::{
    assessment::Assessment,
    condition::GROUP,
    modes::record_claim,
    recorded::ObjectState,
    recovery,
    with_objects::PolicyWithObjects,
    write::{Write, replacing},
};

const KIND: Kind = Kind::Subscription;

pub(super) fn assess(ctx: &AssessContext, out: &mut Assessment) {
    match ctx.policy.subscriptions[..] {
        [] => missing(ctx, out),
        [subscription] if subscription.malformed => {
            out.set_condition_of(
                KIND,
                false,
                ObjectState::Mismatch,
                "the Subscription is malformed; correct it or delete it",
            );
            out.relate(subscription, false, "malformed");
        }
        [subscription] => existing(ctx, subscription, out),
        ref several => {
            let names = list(several.iter().map(|subscription| &subscription.meta.name));
            out.set_condition_of(
                KIND,
                false,
                ObjectState::Mismatch,
                format!("the package has several Subscriptions ({names}); delete all but one"),
            );
            for subscription in several {
                out.relate(*subscription, false, "one of several");
            }
        }
    }
}

fn missing(ctx: &AssessContext, out: &mut Assessment) {
    let PolicyWithObjects {
        package,
        catalog_package,
        resolved,
        package_lookup,
        ..
    } = ctx.policy;
    out.relate_absent(KIND, ctx.here(package), false, "not found");
    if let Some(namesake) = ctx.inventory.subscriptions.get(ctx.namespace, package) {
        let other = &namesake.spec.package;
        let message = format!(
            "the Subscription is missing, and its name is taken by one for the package {other:?}"
        );
        return out.set_condition_of(KIND, false, ObjectState::Missing, message);
    }
    // OLM runs that step even if the package has been subscribed to since, and two Subscriptions
    // fail the namespace.
    if let Some((plan, _)) = installing(ctx).find(|(_, csv)| csv.subscribes) {
        let message = format!(
            "the Subscription is missing; InstallPlan {} is about to create it",
            plan.meta.name
        );
        return out.set_condition_of(KIND, false, ObjectState::Missing, message);
    }
    out.set_condition_of(
        KIND,
        false,
        ObjectState::Missing,
        "the Subscription is missing",
    );
    let rules = &ctx.validated.rules;
    let desired = &rules.subscription;
    let chooses_start = desired.starting_csv.is_none() && !rules.allow_any();
    if out
        .condition(GROUP)
        .is_none_or(|group| group.status != ConditionStatus::True)
        || (chooses_start && package_lookup.is_none())
    {
        return;
    }
    let channel = desired
        .channel
        .as_ref()
        .or(catalog_package.map(|catalog_package| &catalog_package.default_channel));
    let catalog_namespace =
        catalog_package.map(|catalog_package| &catalog_package.catalog_source_namespace);
    let mut spec = json!({
        "name": package,
        "channel": channel,
        "source": desired.source.as_ref().or(catalog_package.map(|catalog_package| &catalog_package.catalog_source)),
        "sourceNamespace": desired.source_namespace.as_ref().or(catalog_namespace),
        "installPlanApproval": "Manual",
    });
    let newest = catalog_package
        .zip(channel)
        .and_then(|(catalog_package, name)| rules.newest_allowed(catalog_package.channel(name)?));
    if let Some(start) = &desired.starting_csv {
        spec["startingCSV"] = start.as_str().into();
    } else if chooses_start && let Some(newest) = newest {
        spec["startingCSV"] = newest.name.as_str().into();
    }
    if let Some(config) = &desired.config {
        spec["config"] = config.clone();
    }
    let policy = resolved.name.dotted();
    let metadata = json!({
        "labels": {keys::MANAGED: ""},
        "annotations": {keys::MANAGED: policy, keys::CREATED_BY: policy},
    });
    let write = Write::create(
        KIND,
        ctx.here(package),
        json!({"metadata": metadata, "spec": spec}),
    );
    out.want(Write {
        sensitive: ctx.validated.sensitive,
        ..write
    });
}

fn existing(ctx: &AssessContext, subscription: &Subscription, out: &mut Assessment) {
    let mut changes = ctx.validated.rules.subscription.differences(subscription);
    let differs = !changes.is_empty();
    let mut repair = None;
    if differs {
        let fields = list(changes.iter().map(|(field, _)| field));
        out.set_condition_of(
            KIND,
            false,
            ObjectState::Mismatch,
            format!("the Subscription differs from the policy in {fields}"),
        );
        out.relate(subscription, false, "differs from the policy");
    } else {
        repair = resolution::assess(ctx, subscription, out);
    }
    if subscription.meta.is_deleting() {
        return;
    }
    // OLM links a Subscription that it has just generated to its CSV through startingCSV.
    if subscription.meta.annotations.has(keys::OLM_GENERATED_BY)
        && subscription.status.current_csv.is_empty()
    {
        changes.retain(|(field, _)| *field != "startingCSV");
    }
    let mut patch = json!({});
    if let Some(Start::Again {
        subscription: name,
        csv,
        clashes,
    }) = &ctx.evaluation.decision.start
        && *name == subscription.meta.name
    {
        changes.push(("startingCSV", csv.as_str().into()));
        patch["metadata"]["annotations"][keys::CLASHES] = clashes.as_str().into();
    } else if let Some(csv) = better_start(ctx, subscription) {
        changes.push(("startingCSV", csv.into()));
    } else if subscription.installed_csv().is_some()
        && subscription.meta.annotations.has(keys::CLASHES)
    {
        patch["metadata"]["annotations"][keys::CLASHES] = Value::Null;
    }
    for (field, value) in &changes {
        patch["spec"][field] = if *field == "config" {
            replacing(&subscription.spec.config, value)
        } else {
            value.clone()
        };
    }
    if changes.iter().any(|(field, _)| *field != "config") {
        patch["metadata"]["annotations"][keys::RETARGETED_AT] =
            format!("{:.0}", ctx.evaluation.input.now).into();
    }
    let policy = &ctx.policy.resolved.name;
    if !subscription.carries_marks_of(policy) || subscription.meta.annotations.has(keys::MANUAL_FOR)
    {
        patch["metadata"]["labels"][keys::MANAGED] = "".into();
        patch["metadata"]["annotations"][keys::MANAGED] = policy.dotted().into();
        record_claim(subscription, &mut patch);
    }
    let automatic = ctx.policy.installed().is_some() && !ctx.evaluation.decision.restricted;
    // OLM drops installedCSV for a moment during some upgrades; that is no reason to flip the mode
    // back and forth.
    let stays_automatic = !subscription.is_manual()
        && !ctx.policy.csvs.is_empty()
        && !ctx.evaluation.decision.restricted;
    let mode = if automatic || stays_automatic {
        "Automatic"
    } else {
        "Manual"
    };
    let flips = subscription.is_manual() != (mode == "Manual");
    if flips {
        patch["spec"]["installPlanApproval"] = mode.into();
        record_claim(subscription, &mut patch);
    }
    if patch != json!({}) {
        // Under Automatic, OLM acts on the change without asking.
        let irreversible = mode == "Automatic" && (flips || differs);
        out.want(Write {
            reported: differs,
            irreversible,
            sensitive: ctx.validated.sensitive,
            ..Write::patch(subscription, patch)
        });
    }
    if let Some(write) =
        recovery::next_step(ctx.evaluation, subscription, &ctx.validated.rules).or(repair)
    {
        out.want(write);
    }
}

/// Until something is installed, a start that the policy refuses, or that the channel lacks, is
/// chosen again.
fn better_start<'a>(ctx: &AssessContext<'a, '_>, subscription: &Subscription) -> Option<&'a str> {
    let rules = &ctx.validated.rules;
    let has_csv = !ctx.policy.csvs.is_empty();
    let begun = has_begun(subscription, has_csv, ctx.evaluation.input.plans());
    if rules.subscription.starting_csv.is_some() || begun {
        return None;
    }
    let channel: &Channel = ctx.policy.catalog_package?.channel(
        rules
            .subscription
            .channel
            .as_ref()
            .unwrap_or(&subscription.spec.channel),
    )?;
    let choices = [
        &subscription.spec.starting_csv,
        &subscription.status.current_csv,
        &channel.head,
    ];
    let choice = choices.into_iter().find(|name| !name.is_empty())?;
    let entry = channel.entry(choice);
    if entry.is_some_and(|entry| rules.allow(&entry.name, entry.version.as_ref())) {
        return None;
    }
    // An unpinned policy leaves the choice to OLM, which may know of a newer head than we do.
    if rules.allow_any() && subscription.spec.starting_csv.is_empty() {
        return None;
    }
    Some(&rules.newest_allowed(channel)?.name)
}

/// Whether an approved plan is putting a CSV of the policy's package in place.
pub(super) fn is_being_installed(ctx: &AssessContext) -> bool {
    installing(ctx).next().is_some()
}

fn installing<'a>(ctx: &'a AssessContext) -> impl Iterator<Item = (&'a Plan, &'a PlannedCsv)> {
    let running = ctx
        .inventory
        .plans
        .in_namespace(ctx.namespace)
        .iter()
        .filter(|plan| plan.is_running());
    let planned = running.flat_map(|plan| plan.csvs.iter().map(move |csv| (plan, csv)));
    planned.filter(|(_, csv)| csv.bundle.package() == Some(ctx.policy.package))
}
