//! Plans come and go, so the time from which an age counts is kept on the Subscription.

use jiff::Timestamp;
use plangate_api::{catalog::Entry, keys, olm::Subscription};
use serde_json::json;

use crate::{
    action::AnnotationPatch,
    hold::{Hold, Staleness},
    index::{PackageIndex, recorded_offers},
    repoint::PLANS_KEPT,
    verdict::JudgedPlan,
};

/// Of the versions that a channel lists past the installed one, the nearest this many are noted.
const LISTED_KEPT: usize = 64;
/// Besides those.
const OTHERS_KEPT: usize = 8;

/// Always where a `minimumAge` needs it, and for the age of a hold once its plan is about to be
/// deleted or pruned.
pub(crate) fn record_offers(index: &PackageIndex, plans: &[JudgedPlan]) -> Vec<AnnotationPatch> {
    let ages_count = index
        .governors
        .values()
        .any(|governing| governing.rules.minimum_age.is_some());
    let mut patches = Vec::new();
    for subscription in index.subscriptions {
        let package = subscription.spec.package.as_str();
        let listed = match index.governors.get(package) {
            Some(governing) if governing.rules.minimum_age.is_some() => {
                listed_upgrades(index, subscription).unwrap_or_default()
            }
            Some(_) if may_lose_its_plan(index, plans, subscription) => Vec::new(),
            None if ages_count && index.may_be_dependency(package) => Vec::new(),
            _ => continue,
        };
        patches.extend(record(index, plans, subscription, &listed));
    }
    patches
}

fn listed_upgrades<'a>(
    index: &PackageIndex<'a>,
    subscription: &Subscription,
) -> Option<Vec<&'a str>> {
    let channel = index.channel(&subscription.spec.package)?;
    let installed = index.csv(subscription.installed_csv()?)?;
    let version = installed.bundle.version()?;
    let is_newer = |entry: &&Entry| channel.is_newer(entry, &installed.meta.name, version);
    let newer = channel.newest_first().into_iter().rev().filter(is_newer);
    Some(newer.take(LISTED_KEPT).map(|it| it.name.as_str()).collect())
}

/// `None` unless the pending upgrade or one of the `listed` has yet to be noted.
fn record(
    index: &PackageIndex,
    plans: &[JudgedPlan],
    subscription: &Subscription,
    listed: &[&str],
) -> Option<AnnotationPatch> {
    let pending = subscription
        .pending_csv()
        .and_then(|pending| plans.iter().find_map(|plan| plan.csv(pending)))
        .filter(|csv| csv.upgrade_from.is_some())
        .map(|csv| csv.name.as_str());
    let mut offers = recorded_offers(subscription);
    let coming: Vec<_> = listed.iter().copied().chain(pending).collect();
    if coming.iter().all(|csv| offers.contains_key(*csv)) {
        return None;
    }
    let mut others: Vec<_> = offers.clone().into_iter().collect();
    others.retain(|(csv, _)| !coming.contains(&csv.as_str()));
    others.sort_by_key(|(_, since)| *since);
    for (csv, _) in others.iter().rev().skip(OTHERS_KEPT) {
        offers.remove(csv);
    }
    for csv in coming {
        // In whole seconds, like a plan's creation.
        let since = index.offered(csv, Some(subscription)).as_second();
        offers.insert(csv.to_owned(), Timestamp::from_second(since).ok()?);
    }
    let value = Some(json!(offers).to_string());
    Some(AnnotationPatch::new(subscription, keys::OFFERED, value))
}

fn may_lose_its_plan(
    index: &PackageIndex,
    plans: &[JudgedPlan],
    subscription: &Subscription,
) -> bool {
    let mut holding = plans.iter().filter(|plan| {
        plan.csv(&subscription.status.current_csv)
            .is_some_and(|csv| csv.hold().is_some())
    });
    holding.any(|plan| {
        index.plans.len() > PLANS_KEPT || plan.holds().any(|(_, hold)| leads_to_a_replan(hold))
    })
}

fn leads_to_a_replan(hold: &Hold) -> bool {
    // Every new plan is outdated for the Subscriptions that OLM has not reached yet.
    !matches!(hold, Hold::Outdated(Staleness::OtherCsv(_)))
        && matches!(
            hold,
            Hold::Outdated(_) | Hold::VersionNotAllowed { later: Some(_), .. }
        )
}
