//! An allowed upgrade that OLM does not offer. OLM itself says nothing of that.

use jiff::{SignedDuration, Timestamp};
use plangate_api::olm::Subscription;
use plangate_resolver::{GIVE_UP_AFTER, Operator, State, better_channel, upgrades};

use crate::{
    evaluation::Evaluation,
    trouble::{Gap, Trouble, Troubles},
    with_objects::PolicyWithObjects,
};

/// OLM limits its own request rate, so it gets this long after the last thing that could make it
/// plan.
const OLM_GETS: SignedDuration = SignedDuration::from_mins(1);

/// The upgrades that the policy would take, newest first. `None` unless the operator is healthy and
/// its channel known.
pub(super) fn desired(
    evaluation: &Evaluation,
    policy: &PolicyWithObjects,
    operator: &Operator,
) -> Option<Vec<String>> {
    let (rules, installed) = (policy.rules()?, policy.installed()?);
    let channel = policy
        .listing(&evaluation.input)?
        .channel
        .filter(|channel| !channel.entries.is_empty())?;
    if !matches!(operator.state, State::Healthy { .. }) {
        return None;
    }
    let version = installed.bundle.version()?;
    Some(if rules.upgrades {
        upgrades(rules, channel, (&installed.meta.name, version))
    } else {
        Vec::new()
    })
}

pub(super) fn check(
    evaluation: &Evaluation,
    policy: &PolicyWithObjects,
    desired: &str,
    troubles: &mut Troubles,
) -> Option<()> {
    let (subscription, rules, installed) =
        (policy.subscription()?, policy.rules()?, policy.installed()?);
    let (input, decision) = (&evaluation.input, &evaluation.decision);
    let is_offered = subscription
        .pending_csv()
        .is_some_and(|csv| input.plans().iter().any(|plan| plan.csv(csv).is_some()));
    // OLM resolves nothing while any operator of the namespace has two CSVs.
    let is_busy = decision
        .operators
        .values()
        .any(|operator| matches!(operator.state, State::Upgrading { .. }));
    if is_offered
        || is_busy
        || policy.csvs.len() > 1
        || !rules.subscription.differences(subscription).is_empty()
    {
        return None;
    }
    let quiet_since = quiet_since(evaluation, subscription);
    let [due, unpacked] = [OLM_GETS, GIVE_UP_AFTER]
        .map(|wait| quiet_since.checked_add(wait).unwrap_or(Timestamp::MAX));
    if input.now < due {
        troubles.wake_at = Some(due);
    } else if input.now < unpacked && is_unpacking(evaluation, subscription, quiet_since) {
        troubles.wake_at = Some(unpacked);
        troubles.holding.push(Trouble::Unpacking {
            desired: desired.to_owned(),
        });
    } else {
        let (listing, name) = (policy.listing(input)?, &installed.meta.name);
        let gap = match listing.channel?.entry(name) {
            Some(_) => Gap::Unknown,
            None => better_channel(
                rules,
                listing.catalog_package?,
                listing.channel?,
                (name, installed.bundle.version()?),
            )
            .map_or(Gap::NoEdge, Gap::OtherChannel),
        };
        let policy = policy.resolved.name.clone();
        troubles.holding.push(Trouble::NoPath {
            policy,
            installed: name.clone(),
            desired: desired.to_owned(),
            gap,
        });
    }
    Some(())
}

/// The last change to its catalog, its Subscription or its CSV.
fn quiet_since(evaluation: &Evaluation, subscription: &Subscription) -> Timestamp {
    let (inventory, catalog) = (evaluation.input.inventory, subscription.catalog());
    let csv = evaluation.input.csv(&subscription.status.installed_csv);
    let changes = [
        inventory
            .catalogs
            .get(&catalog.namespace, &catalog.name)
            .and_then(|catalog| catalog.last_connect()),
        subscription.status.last_updated,
        subscription.retargeted_at().and_then(Result::ok),
        csv.and_then(|csv| csv.status.since.or(csv.meta.creation_timestamp)),
    ];
    let mut changes: Vec<_> = changes.into();
    // OLM last failed over a neighbor's upgrade, and has yet to see that this is over.
    if subscription.shows("ResolutionFailed").is_some() {
        changes.extend(evaluation.input.csvs().iter().map(|csv| csv.status.since));
        changes.extend(
            evaluation
                .input
                .subscriptions()
                .iter()
                .map(|other| other.status.last_updated),
        );
    }
    changes.into_iter().flatten().max().unwrap_or_default()
}

/// OLM leaves the condition standing while the plan that it unpacked for waits.
fn is_unpacking(evaluation: &Evaluation, subscription: &Subscription, since: Timestamp) -> bool {
    let mut plans = evaluation.input.plans().iter();
    subscription.shows("BundleUnpacking").is_some()
        && plans.all(|plan| plan.meta.creation_timestamp < Some(since))
}
