//! The Subscription of a `musthave` policy: created or adopted, kept matching, marked, and given
//! its approval mode.

use plangate_api::{
    Kind,
    catalog::Channel,
    marks,
    olm::Subscription,
    plan::{Plan, PlannedCsv},
    status::Truth,
    text::list,
};
use plangate_resolver::{Start, has_begun};
use serde_json::{Value, json};

use super::{case::Case, resolution};
use crate::{
    assessment::Assessment,
    condition::GROUP,
    modes::record_claim,
    recorded::ObjectState,
    recovery,
    subject::Subject,
    write::{Write, replacing},
};

const KIND: Kind = Kind::Subscription;

pub(super) fn assess(case: &Case, out: &mut Assessment) {
    match case.subject.subscriptions[..] {
        [] => missing(case, out),
        [subscription] if subscription.malformed => {
            out.find_of(
                KIND,
                false,
                ObjectState::Mismatch,
                "the Subscription is malformed; correct it or delete it",
            );
            out.relate(subscription, false, "malformed");
        }
        [subscription] => existing(case, subscription, out),
        ref several => {
            let names = list(several.iter().map(|subscription| &subscription.meta.name));
            out.find_of(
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

fn missing(case: &Case, out: &mut Assessment) {
    let Subject {
        package,
        offer,
        reading,
        availability,
        ..
    } = case.subject;
    out.relate_absent(KIND, case.here(package), false, "not found");
    if let Some(namesake) = case.inventory.subscriptions.get(case.namespace, package) {
        let other = &namesake.spec.package;
        let message = format!(
            "the Subscription is missing, and its name is taken by one for the package {other:?}"
        );
        return out.find_of(KIND, false, ObjectState::Missing, message);
    }
    // OLM runs that step even if the package has been subscribed to since, and two Subscriptions
    // fail the namespace.
    if let Some((plan, _)) = installing(case).find(|(_, csv)| csv.subscribes) {
        let message = format!(
            "the Subscription is missing; InstallPlan {} is about to create it",
            plan.meta.name
        );
        return out.find_of(KIND, false, ObjectState::Missing, message);
    }
    out.find_of(
        KIND,
        false,
        ObjectState::Missing,
        "the Subscription is missing",
    );
    let rules = &case.intent.rules;
    let wanted = &rules.subscription;
    let chooses_start = wanted.starting_csv.is_none() && !rules.allow_any();
    if out
        .finding(GROUP)
        .is_none_or(|group| group.status != Truth::True)
        || (chooses_start && availability.is_none())
    {
        return;
    }
    let channel = wanted
        .channel
        .as_ref()
        .or(offer.map(|offer| &offer.default_channel));
    let catalog_namespace = offer.map(|offer| &offer.catalog_source_namespace);
    let mut spec = json!({
        "name": package,
        "channel": channel,
        "source": wanted.source.as_ref().or(offer.map(|offer| &offer.catalog_source)),
        "sourceNamespace": wanted.source_namespace.as_ref().or(catalog_namespace),
        "installPlanApproval": "Manual",
    });
    let newest = offer
        .zip(channel)
        .and_then(|(offer, name)| rules.newest_allowed(offer.channel(name)?));
    if let Some(start) = &wanted.starting_csv {
        spec["startingCSV"] = start.as_str().into();
    } else if chooses_start && let Some(newest) = newest {
        spec["startingCSV"] = newest.name.as_str().into();
    }
    if let Some(config) = &wanted.config {
        spec["config"] = config.clone();
    }
    let policy = reading.name.dotted();
    let metadata = json!({
        "labels": {marks::MANAGED: ""},
        "annotations": {marks::MANAGED: policy, marks::CREATED_BY: policy},
    });
    let write = Write::create(
        KIND,
        case.here(package),
        json!({"metadata": metadata, "spec": spec}),
    );
    out.want(Write {
        sensitive: case.intent.sensitive,
        ..write
    });
}

fn existing(case: &Case, subscription: &Subscription, out: &mut Assessment) {
    let mut changes = case.intent.rules.subscription.differences(subscription);
    let differs = !changes.is_empty();
    let mut repair = None;
    if differs {
        let fields = list(changes.iter().map(|(field, _)| field));
        out.find_of(
            KIND,
            false,
            ObjectState::Mismatch,
            format!("the Subscription differs from the policy in {fields}"),
        );
        out.relate(subscription, false, "differs from the policy");
    } else {
        repair = resolution::assess(case, subscription, out);
    }
    if subscription.meta.is_deleting() {
        return;
    }
    // OLM links a Subscription that it has just generated to its CSV through startingCSV.
    if subscription.meta.annotations.has(marks::OLM_GENERATED_BY)
        && subscription.status.current_csv.is_empty()
    {
        changes.retain(|(field, _)| *field != "startingCSV");
    }
    let mut patch = json!({});
    if let Some(Start::Again {
        subscription: name,
        csv,
        clashes,
    }) = &case.evaluation.decision.start
        && *name == subscription.meta.name
    {
        changes.push(("startingCSV", csv.as_str().into()));
        patch["metadata"]["annotations"][marks::CLASHES] = clashes.as_str().into();
    } else if let Some(csv) = better_start(case, subscription) {
        changes.push(("startingCSV", csv.into()));
    } else if subscription.installed_csv().is_some()
        && subscription.meta.annotations.has(marks::CLASHES)
    {
        patch["metadata"]["annotations"][marks::CLASHES] = Value::Null;
    }
    for (field, value) in &changes {
        patch["spec"][field] = if *field == "config" {
            replacing(&subscription.spec.config, value)
        } else {
            value.clone()
        };
    }
    if changes.iter().any(|(field, _)| *field != "config") {
        patch["metadata"]["annotations"][marks::RETARGETED_AT] =
            format!("{:.0}", case.evaluation.given.now).into();
    }
    let policy = &case.subject.reading.name;
    if !subscription.carries_marks_of(policy)
        || subscription.meta.annotations.has(marks::MANUAL_FOR)
    {
        patch["metadata"]["labels"][marks::MANAGED] = "".into();
        patch["metadata"]["annotations"][marks::MANAGED] = policy.dotted().into();
        record_claim(subscription, &mut patch);
    }
    let automatic = case.subject.installed().is_some() && !case.evaluation.decision.restricted;
    // OLM drops installedCSV for a moment during some upgrades; that is no reason to flip the mode
    // back and forth.
    let stays_automatic = !subscription.is_manual()
        && !case.subject.csvs.is_empty()
        && !case.evaluation.decision.restricted;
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
            sensitive: case.intent.sensitive,
            ..Write::patch(subscription, patch)
        });
    }
    if let Some(write) =
        recovery::next_step(case.evaluation, subscription, &case.intent.rules).or(repair)
    {
        out.want(write);
    }
}

/// Until something is installed, a start that the policy refuses, or that the channel lacks, is
/// chosen again.
fn better_start<'a>(case: &Case<'a, '_>, subscription: &Subscription) -> Option<&'a str> {
    let rules = &case.intent.rules;
    let has_csv = !case.subject.csvs.is_empty();
    let begun = has_begun(subscription, has_csv, case.evaluation.given.plans());
    if rules.subscription.starting_csv.is_some() || begun {
        return None;
    }
    let channel: &Channel = case.subject.offer?.channel(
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
pub(super) fn is_being_installed(case: &Case) -> bool {
    installing(case).next().is_some()
}

fn installing<'a>(case: &'a Case) -> impl Iterator<Item = (&'a Plan, &'a PlannedCsv)> {
    let running = case
        .inventory
        .plans
        .in_namespace(case.namespace)
        .iter()
        .filter(|plan| plan.is_running());
    let planned = running.flat_map(|plan| plan.csvs.iter().map(move |csv| (plan, csv)));
    planned.filter(|(_, csv)| csv.bundle.package() == Some(case.subject.package))
}
