//! When to delete a waiting plan so that OLM resolves again, and the marks that make that safe.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    marks,
    olm::Subscription,
    plan::{Phase, Plan},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Hold, JudgedCsv, JudgedPlan, Mark, Staleness,
    judge::RETARGET_MARGIN,
    regroup::PLANS_KEPT,
    scene::{Scene, recorded_offers},
};

/// OLM updates a shared plan's Subscriptions one by one, so every new plan looks outdated at first.
const OUTDATED_FOR: SignedDuration = SignedDuration::from_secs(10);
/// If OLM offers a withdrawn CSV again, it or the package server has an old copy of the catalog. OLM's lasts this long.
const WITHDRAWN_AGAIN_FOR: SignedDuration = SignedDuration::from_mins(5);
const OFFERS_KEPT: usize = 8;

pub(crate) enum Replan {
    /// With the reason.
    Now(String),
    At(Timestamp),
    /// Once this is recorded.
    After(Mark),
}

/// The stored form of [`marks::REPLANNED`]. The UID lets a deletion that a crash prevented go ahead afterwards.
#[derive(Deserialize, Serialize)]
pub(crate) struct Replanned {
    pub csv: String,
    pub head: String,
    pub plan: String,
}

pub(crate) fn last_replan(subscription: &Subscription) -> Option<Replanned> {
    serde_json::from_str(subscription.meta.annotations.get(marks::REPLANNED)?).ok()
}

/// The record of deleting this plan for this CSV.
fn replanned(subscription: &Subscription, csv: &str, head: &str, plan: &Plan) -> Replan {
    let record = Replanned {
        csv: csv.to_owned(),
        head: head.to_owned(),
        plan: plan.meta.uid.clone(),
    };
    Replan::After(Mark::new(
        subscription,
        marks::REPLANNED,
        Some(json!(record).to_string()),
    ))
}

pub(crate) fn replan(
    scene: &Scene,
    plan: &Plan,
    judged: &JudgedPlan,
    outdated: Option<Timestamp>,
) -> Option<Replan> {
    let referring: Vec<_> = scene
        .subscriptions
        .iter()
        .filter(|subscription| subscription.refers_to(plan))
        .collect();
    let waits = |s: &&Subscription| {
        !s.status.current_csv.is_empty() && scene.csv(&s.status.current_csv).is_none()
    };
    let safe = judged.delay.is_none()
        // OLM would forget the CSV along with the plan, and then fail the namespace for having it.
        && !referring.iter().any(|subscription| is_arriving(scene, plan, subscription))
        // An unreadable plan would come back as it is.
        && !judged.holds().any(|(_, hold)| matches!(hold, Hold::Unreadable { .. } | Hold::MalformedSubscription { .. } | Hold::Unpacking))
        // While resolution fails, a deleted plan is not made again.
        && scene.subscriptions.iter().all(|subscription| subscription.shows("ResolutionFailed").is_none())
        // OLM clears a reference to a deleted plan only where that changes the Subscription's conditions.
        && referring.iter().all(|subscription| subscription.shows("InstallPlanPending").is_some())
        && referring.iter().all(|subscription| !subscription.meta.annotations.has(marks::OLM_GENERATED_BY));
    if !safe || !referring.iter().any(waits) {
        return None;
    }
    if let Some(since) = outdated {
        return replace_outdated(scene, plan, judged, since);
    }
    referring
        .into_iter()
        .filter(waits)
        .find_map(|s| moved_on(scene, plan, judged.csv(&s.status.current_csv)?, s))
}

fn replace_outdated(
    scene: &Scene,
    plan: &Plan,
    judged: &JudgedPlan,
    since: Timestamp,
) -> Option<Replan> {
    let (mut due, mut unrecorded) = (since.checked_add(OUTDATED_FOR).ok()?, None);
    for (csv, hold) in judged.holds() {
        match hold {
            // Creation times are whole seconds: without the extra one, the next plan could be born outdated.
            Hold::Outdated(Staleness::Retargeted(at)) => {
                due = due.max(
                    at.checked_add(RETARGET_MARGIN + SignedDuration::from_secs(1))
                        .ok()?,
                );
            }
            Hold::Outdated(Staleness::Withdrawn(_)) => {
                let package = csv.package.as_deref()?;
                let subscription = scene.package(package).subscriptions.first()?;
                let head = scene.channel(package).map_or("", |channel| &channel.head);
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
    if due > scene.given.now {
        return Some(Replan::At(due));
    }
    let (csv, hold) = judged
        .holds()
        .find(|(_, hold)| matches!(hold, Hold::Outdated(_)))?;
    Some(unrecorded.unwrap_or_else(|| Replan::Now(hold.describe(&csv.name).message)))
}

/// Another plan has installed the Subscription's CSV, and OLM, which can take a minute, has not noted that yet.
fn is_arriving(scene: &Scene, plan: &Plan, subscription: &Subscription) -> bool {
    let ran =
        |part: &&Plan| part.split_from() == Some(&plan.meta.name) && part.phase == Phase::Complete;
    subscription.pending_csv().is_some_and(|csv| {
        scene.csv(csv).is_some()
            || scene
                .plans
                .iter()
                .filter(ran)
                .any(|part| part.csv(csv).is_some())
    })
}

/// The catalog has an allowed version past the refused one, which a new plan might reach directly.
fn moved_on(
    scene: &Scene,
    plan: &Plan,
    csv: &JudgedCsv,
    subscription: &Subscription,
) -> Option<Replan> {
    let Hold::VersionNotAllowed {
        later: Some(later), ..
    } = csv.hold()?
    else {
        return None;
    };
    let package = subscription.spec.package.as_str();
    scene.governors.get(package)?;
    let head = &scene.channel(package)?.head;
    match last_replan(subscription).filter(|last| last.csv == csv.name && last.head == *head) {
        Some(last) => (last.plan == plan.meta.uid).then(|| {
            Replan::Now(format!(
                "{} is refused, and the channel now has the allowed {later}",
                csv.name
            ))
        }),
        None => Some(replanned(subscription, &csv.name, head, plan)),
    }
}

/// When the plan that a generated Subscription refers to is deleted, OLM looks up the plan in `olm.generated-by`, and
/// the namespace can stop resolving for good. While that plan installs it, though, OLM needs the annotation.
pub(crate) fn release_generated(scene: &Scene) -> Vec<Mark> {
    let released = scene.subscriptions.iter().filter_map(|subscription| {
        let plan = subscription.meta.annotations.get(marks::OLM_GENERATED_BY)?;
        // A new one can be seen before its plan, but it has no conditions yet.
        let has_lost_its_plan = subscription.status.install_plan_ref.is_none()
            && !subscription.status.conditions.is_empty()
            && scene
                .given
                .inventory
                .plans
                .get(scene.given.namespace, plan)
                .is_none();
        if subscription.installed_csv().is_none() && !has_lost_its_plan {
            return None;
        }
        Some([
            Mark::new(subscription, marks::GENERATED_BY, Some(plan.to_owned())),
            Mark::new(subscription, marks::OLM_GENERATED_BY, None),
        ])
    });
    released.flatten().collect()
}

/// A time that cannot be read counts as now, and would go on doing so.
pub(crate) fn mend_retarget_times(scene: &Scene) -> Vec<Mark> {
    let damaged = scene
        .subscriptions
        .iter()
        .filter(|s| s.retargeted_at().is_some_and(|time| time.is_err()));
    damaged
        .map(|s| {
            Mark::new(
                s,
                marks::RETARGETED_AT,
                Some(format!("{:.0}", scene.given.now)),
            )
        })
        .collect()
}

/// Plans come and go, so the time from which an age counts is kept on the Subscription: always where a `minimumAge`
/// needs it, and for the age of a hold once its plan is about to be deleted or pruned.
pub(crate) fn record_offers(scene: &Scene, plans: &[JudgedPlan]) -> Vec<Mark> {
    let ages_count = scene
        .governors
        .values()
        .any(|governor| governor.rules.minimum_age.is_some());
    let may_lose_its_plan = |s: &Subscription| {
        let mut plans = plans.iter().filter(|plan| {
            plan.csv(&s.status.current_csv)
                .is_some_and(|c| c.hold().is_some())
        });
        plans.any(|plan| {
            scene.plans.len() > PLANS_KEPT || plan.holds().any(|(_, hold)| leads_to_a_replan(hold))
        })
    };
    let aging = |s: &&Subscription| match scene.governors.get(s.spec.package.as_str()) {
        Some(governor) => governor.rules.minimum_age.is_some() || may_lose_its_plan(s),
        None => ages_count && scene.may_be_dependency(&s.spec.package),
    };
    let record = |subscription: &Subscription| {
        let pending = subscription.pending_csv()?;
        let csv = plans
            .iter()
            .find_map(|plan| plan.csv(pending))
            .filter(|csv| csv.upgrade_from.is_some())?;
        let mut offers = recorded_offers(subscription);
        if offers.contains_key(pending) {
            return None;
        }
        while offers.len() >= OFFERS_KEPT {
            let oldest = offers.iter().min_by_key(|(_, since)| **since)?.0.clone();
            offers.remove(&oldest);
        }
        offers.insert(csv.name.clone(), csv.offered);
        Some(Mark::new(
            subscription,
            marks::OFFERED,
            Some(json!(offers).to_string()),
        ))
    };
    scene
        .subscriptions
        .iter()
        .filter(aging)
        .filter_map(record)
        .collect()
}

fn leads_to_a_replan(hold: &Hold) -> bool {
    // Every new plan is outdated for the Subscriptions that OLM has not reached yet.
    !matches!(hold, Hold::Outdated(Staleness::OtherCsv(_)))
        && matches!(
            hold,
            Hold::Outdated(_) | Hold::VersionNotAllowed { later: Some(_), .. }
        )
}
