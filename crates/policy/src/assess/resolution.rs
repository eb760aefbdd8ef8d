//! OLM's failures to resolve and unpack, in plain words, and the repair of a Subscription cut off from its CSV.
//!
//! OLM copies each failure to every Subscription of the namespace and shuffles its clauses, so quoting it would
//! blame the wrong policy and flood the history.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    Kind,
    olm::{Condition, Csv, Subscription},
    text::{cut, list},
};
use serde_json::json;

use super::{Case, plan::blocked, token};
use crate::{
    Assessment, Write,
    assessment::{REPAIR_WINDOW, SUBSCRIPTION},
};

/// OLM often mends an unreferenced CSV by itself, so it gets this long.
const REPAIR_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// What OLM says, and then the cause and the remedy. The first that fits is taken.
const CAUSES: [(&str, &str, &str); 8] = [
    (
        Condition::UNREFERENCED,
        "a CSV in the namespace belongs to no Subscription",
        "delete that CSV, or enforce its policy, which reconnects it",
    ),
    ("no operators found from catalog", "the catalog was not found", "correct source and sourceNamespace"),
    ("no operators found in package", "the catalog has no such package", "correct the name or the source"),
    ("no operators found in channel", "the package has no such channel", "correct the channel"),
    ("no operators found with name", "the channel has no such startingCSV", "correct startingCSV or the channel"),
    (" provide ", "two operators would provide the same API", "remove one of them"),
    (
        "requires an operator",
        "a dependency cannot be had at the version needed",
        "add a catalog that has it, or let it upgrade",
    ),
    ("", "its constraints cannot be met", "see the Subscription's ResolutionFailed condition"),
];

/// Reports on a Subscription that is as the policy states. Returns the repair, once it is due.
pub(super) fn assess(case: &Case, subscription: &Subscription, out: &mut Assessment) -> Option<Write> {
    let now = case.evaluation.given.now;
    let planned: Option<Timestamp> =
        case.subject.status.subscription_intervention_time.as_ref().and_then(|time| time.parse().ok());
    out.intervention = planned.filter(|time| now.duration_since(*time) < REPAIR_WINDOW);
    let failure = subscription.shows("ResolutionFailed").filter(|failure| !is_stale(case, failure));
    let mut matches = |message: &'static str| {
        out.find_of(Kind::Subscription, true, "Matches", message);
        out.relate(subscription, true, "found as expected");
    };
    let Some(failure) = failure else {
        matches("the Subscription is as the policy wants it");
        // OLM raises the same condition when it loses a race over a new plan, tries again, and leaves it standing.
        let lasting = |failure: &&Condition| failure.reason != "EnsureInstallPlanFailed";
        if let Some(failure) = subscription.shows("BundleUnpackFailed").filter(lasting) {
            let words = cut(failure.message.split(". ").next().unwrap_or_default().to_owned(), 300);
            let message =
                format!("OLM cannot unpack a bundle for this namespace, and makes no plan until it can ({words})");
            blocked(
                out,
                message,
                "check that the cluster can pull the bundle image, then delete the failed Job in the catalog's namespace",
            );
        }
        return None;
    };
    if !failure.reason.eq_ignore_ascii_case("ConstraintsNotSatisfiable") {
        other_failure(subscription, failure, out);
        return None;
    }
    let (_, cause, remedy) = CAUSES.into_iter().find(|(words, ..)| failure.message.contains(words))?;
    if !concerns(case, &failure.message, subscription) {
        matches("the Subscription is as the policy wants it, but a neighbor keeps OLM from resolving the namespace");
        let all = case.inventory.subscriptions.in_namespace(case.namespace).iter();
        let culprits = list(all.filter(|other| concerns(case, &failure.message, other)).map(|other| &other.meta.name));
        let who = if culprits.is_empty() { "a neighbor".into() } else { format!("the neighbor {culprits}") };
        blocked(
            out,
            format!("OLM makes no plan in this namespace because of {who}: {cause}"),
            format!("for that neighbor, {remedy}"),
        );
        return None;
    }
    let message = format!("OLM cannot resolve the Subscription: {cause}");
    out.find(SUBSCRIPTION, false, "ConstraintsNotSatisfiable", format!("{message}; {remedy}"));
    out.relate(subscription, false, "ConstraintsNotSatisfiable");
    blocked(out, message, remedy);
    let orphan = orphan(case, subscription, failure).filter(|_| case.subject.reading.enforced)?;
    let due =
        *out.intervention.get_or_insert(Timestamp::from_second(now.as_second()).ok()?.checked_add(REPAIR_DELAY).ok()?);
    let name = &orphan.meta.name;
    let status = json!({"currentCSV": name, "installedCSV": name, "lastUpdated": format!("{now:.0}")});
    (now >= due).then(|| Write::patch_status(subscription, status))
}

fn other_failure(subscription: &Subscription, failure: &Condition, out: &mut Assessment) {
    let catalog = failure.message.split_once("catalogsource ").and_then(|(_, rest)| rest.split(':').next());
    let (message, remedy) = match catalog {
        Some(catalog) => (
            format!("OLM cannot read the catalog {catalog}, and resolves nothing in this namespace until it can"),
            "repair or delete that CatalogSource, even if no Subscription here uses it",
        ),
        None => (
            format!("OLM cannot resolve the namespace: {}", cut(failure.message.clone(), 1024)),
            "see the log of OLM's catalog operator",
        ),
    };
    let reason = token(&failure.reason, "ResolutionFailed");
    out.find(SUBSCRIPTION, false, reason.clone(), format!("{message}; {remedy}"));
    out.relate(subscription, false, reason);
    blocked(out, message, remedy);
}

/// Whether OLM's message names this Subscription or its package.
fn concerns(case: &Case, message: &str, subscription: &Subscription) -> bool {
    let words: Vec<_> = message.split(|c: char| c.is_whitespace() || c == ',').collect();
    words.windows(2).any(|pair| {
        let name = pair[1].trim_end_matches(':');
        let name = name.strip_prefix(case.namespace).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name);
        (pair[0] == "subscription" && name == subscription.meta.name)
            || (pair[0] == "package" && name == subscription.spec.package)
    })
}

/// A healthy upgrade can raise the failure for the old CSV, and OLM may leave it there long after.
fn is_stale(case: &Case, failure: &Condition) -> bool {
    let (csvs, subscriptions) = (&case.inventory.csvs, case.inventory.subscriptions.in_namespace(case.namespace));
    let settled = |name: &str| {
        csvs.get(case.namespace, name).is_none()
            || csvs.in_namespace(case.namespace).iter().any(|csv| csv.replaces == name)
            || subscriptions.iter().any(|s| s.status.installed_csv == name || s.status.current_csv == name)
    };
    failure.unreferenced().next().is_some() && failure.unreferenced().all(settled)
}

/// The CSV of the policy's own package that the Subscription should be pointed to: it has no CSV at all, or lost its
/// plan just as this one replaced the CSV that it still names.
fn orphan<'a>(case: &Case<'a, '_>, subscription: &Subscription, failure: &Condition) -> Option<&'a Csv> {
    let (installed, current) = (&subscription.status.installed_csv, &subscription.status.current_csv);
    let gone = |name: &str| case.inventory.csvs.get(case.namespace, name).is_none();
    let cut_off = |csv: &&Csv| match installed.is_empty() {
        true => current.is_empty(),
        false => csv.replaces == *installed && gone(installed) && gone(current),
    };
    let named = |csv: &&Csv| failure.unreferenced().any(|name| name == csv.meta.name) && !csv.meta.is_deleting();
    case.subject.csvs.iter().copied().find(named).filter(cut_off)
}
