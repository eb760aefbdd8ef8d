//! When to delete a waiting plan so that OLM resolves again.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    keys,
    olm::Subscription,
    plan::{Phase, Plan},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    action::AnnotationPatch,
    hold::{Hold, Staleness},
    index::PackageIndex,
    verdict::{JudgedCsv, JudgedPlan},
};

/// OLM updates a shared plan's Subscriptions one by one, so every new plan looks outdated at first.
const OUTDATED_FOR: SignedDuration = SignedDuration::from_secs(10);
/// If OLM offers a withdrawn CSV again, it or the package server has an old copy of the catalog.
/// OLM's lasts this long.
const WITHDRAWN_AGAIN_FOR: SignedDuration = SignedDuration::from_mins(5);
/// Stands for the channel's head in the record of a replan that the catalog had no part in.
const CONTENT_GONE: &str = "(content gone)";
/// OLM can still make a plan for the old channel shortly after a Subscription has changed.
pub(crate) const RETARGET_MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub(crate) enum Replan {
    /// With the reason.
    Now(String),
    At(Timestamp),
    /// Once this is recorded.
    After(AnnotationPatch),
}

/// The stored form of [`keys::REPLANNED`]. The UID lets a deletion that a crash prevented go ahead
/// afterwards.
#[derive(Deserialize, Serialize)]
pub(crate) struct Replanned {
    pub csv: String,
    pub head: String,
    pub plan: String,
}

pub(crate) fn last_replan(subscription: &Subscription) -> Option<Replanned> {
    serde_json::from_str(subscription.meta.annotations.get(keys::REPLANNED)?).ok()
}

/// The record of deleting this plan for this CSV.
fn replanned(subscription: &Subscription, csv: &str, head: &str, plan: &Plan) -> Replan {
    let record = Replanned {
        csv: csv.to_owned(),
        head: head.to_owned(),
        plan: plan.meta.uid.clone(),
    };
    Replan::After(AnnotationPatch::new(
        subscription,
        keys::REPLANNED,
        Some(json!(record).to_string()),
    ))
}

pub(crate) fn replan(
    index: &PackageIndex,
    plan: &Plan,
    judged: &JudgedPlan,
    outdated: Option<Timestamp>,
) -> Option<Replan> {
    let referring: Vec<_> = index
        .subscriptions
        .iter()
        .filter(|subscription| subscription.refers_to(plan))
        .collect();
    let waits = |s: &&Subscription| {
        !s.status.current_csv.is_empty() && index.csv(&s.status.current_csv).is_none()
    };
    if !is_safe_to_delete(index, plan, judged, &referring) || !referring.iter().any(waits) {
        return None;
    }
    if let Some(since) = outdated {
        return replace_outdated(index, plan, judged, &referring, since);
    }
    referring
        .into_iter()
        .filter(waits)
        .find_map(|s| moved_on(index, plan, judged.csv(&s.status.current_csv)?, s))
}

/// `referring` are the Subscriptions that refer to the plan.
fn is_safe_to_delete(
    index: &PackageIndex,
    plan: &Plan,
    judged: &JudgedPlan,
    referring: &[&Subscription],
) -> bool {
    // An unreadable plan would come back as it is.
    let is_unreadable = judged.holds().any(|(_, hold)| {
        matches!(
            hold,
            Hold::Unreadable { .. } | Hold::MalformedSubscription { .. } | Hold::Unpacking
        )
    });
    // While resolution fails, a deleted plan is not made again.
    let resolution_fails = index
        .subscriptions
        .iter()
        .any(|subscription| subscription.shows("ResolutionFailed").is_some());
    let survives_it = |subscription: &&Subscription| {
        // OLM would forget an arriving CSV along with the plan, then fail the namespace for having
        // it.
        !is_arriving(index, plan, subscription)
// OLM clears a reference to a deleted plan only where that changes the conditions.
&& subscription.shows("InstallPlanPending").is_some()
&& !subscription.meta.annotations.has(keys::OLM_GENERATED_BY)
    };
    judged.delay.is_none()
        && !is_unreadable
        && !resolution_fails
        && referring.iter().all(survives_it)
}

fn replace_outdated(
    index: &PackageIndex,
    plan: &Plan,
    judged: &JudgedPlan,
    referring: &[&Subscription],
    since: Timestamp,
) -> Option<Replan> {
    let (mut due, mut unrecorded) = (since.checked_add(OUTDATED_FOR).ok()?, None);
    for (csv, hold) in judged.holds() {
        match hold {
            // Creation times are whole seconds: without the extra one, the next plan could be born
            // outdated.
            Hold::Outdated(Staleness::Retargeted(at)) => {
                due = due.max(
                    at.checked_add(RETARGET_MARGIN + SignedDuration::from_secs(1))
                        .ok()?,
                );
            }
            Hold::Outdated(Staleness::Withdrawn(_)) | Hold::ContentGone { .. } => {
                let package = csv.package.as_deref()?;
                // A new dependency has no Subscription of its own yet.
                let own = index.package(package).subscriptions.first();
                let subscription = own.or(referring.first())?;
                let head = match hold {
                    Hold::ContentGone { .. } => CONTENT_GONE,
                    _ => index.channel(package).map_or("", |channel| &channel.head),
                };
                match last_replan(subscription)
                    .filter(|last| last.csv == csv.name && last.head == head)
                {
                    Some(last) if last.plan == plan.meta.uid => {}
                    Some(_) => due = due.max(since.checked_add(WITHDRAWN_AGAIN_FOR).ok()?),
                    None => unrecorded = Some(replanned(subscription, &csv.name, head, plan)),
                }
            }
            _ => {}
        }
    }
    if due > index.input.now {
        return Some(Replan::At(due));
    }
    let (csv, hold) = judged
        .holds()
        .find(|(_, hold)| matches!(hold, Hold::Outdated(_) | Hold::ContentGone { .. }))?;
    Some(unrecorded.unwrap_or_else(|| Replan::Now(hold.describe(&csv.name).message)))
}

/// Another plan has installed the Subscription's CSV, and OLM, which can take a minute, has not
/// noted that yet.
fn is_arriving(index: &PackageIndex, plan: &Plan, subscription: &Subscription) -> bool {
    let ran =
        |part: &&Plan| part.split_from() == Some(&plan.meta.name) && part.phase == Phase::Complete;
    subscription.pending_csv().is_some_and(|csv| {
        index.csv(csv).is_some()
            || index
                .plans
                .iter()
                .filter(ran)
                .any(|part| part.csv(csv).is_some())
    })
}

/// The catalog has a version past the one that is refused or would fail, which a new plan might
/// reach directly.
fn moved_on(
    index: &PackageIndex,
    plan: &Plan,
    csv: &JudgedCsv,
    subscription: &Subscription,
) -> Option<Replan> {
    let package = subscription.spec.package.as_str();
    index.governors.get(package)?;
    let (name, head) = (&csv.name, &index.channel(package)?.head);
    let why = match csv.hold()? {
        Hold::VersionNotAllowed {
            later: Some(later), ..
        } => {
            format!("{name} is refused, and the channel now has the allowed {later}")
        }
        Hold::WouldFail { .. } if head != name => {
            format!("{name} would fail, and the channel now has {head}")
        }
        _ => return None,
    };
    match last_replan(subscription).filter(|last| last.csv == csv.name && last.head == *head) {
        Some(last) => (last.plan == plan.meta.uid).then_some(Replan::Now(why)),
        None => Some(replanned(subscription, &csv.name, head, plan)),
    }
}
