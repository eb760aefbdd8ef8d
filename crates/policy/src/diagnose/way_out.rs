//! What can be done about a failed upgrade, and whether `spec.recover` may go ahead.

use plangate_api::{
    bundle::Requirement,
    keys,
    olm::{Csv, Subscription},
    spec::Recover,
};
use plangate_resolver::{Blocker, Cause, Failure};
use semver::Version;

use crate::{evaluation::Evaluation, trouble::WayOut, with_objects::PolicyWithObjects};

pub(crate) fn way_out(
    evaluation: &Evaluation,
    subscription: &Subscription,
    policy: Option<&PolicyWithObjects>,
    failure: &Failure,
) -> WayOut {
    let csv = |name: &str| evaluation.input.csv(name);
    match &failure.cause {
        Cause::PlanFailed { plan }
            if csv(&failure.csv).is_some_and(|csv| csv.status.phase == "Succeeded") =>
        {
            return WayOut::Accept { plan: plan.clone() };
        }
        _ if failure.has_succeeded != Some(false) => return WayOut::RemoveTheCause,
        _ => {}
    }
    let previous = failure.previous.as_deref().and_then(csv);
    let fits = |version: Option<&Version>| {
        suits_its_dependents(evaluation, &subscription.spec.package, version)
    };
    let Some((policy, rules)) = policy
        .filter(|s| s.resolved.enforced)
        .and_then(|s| Some((s, s.rules()?)))
    else {
        let recover = |old: &Csv| WayOut::Recover {
            policy: None,
            to: old.meta.name.clone(),
            must_allow: false,
        };
        return previous
            .filter(|old| fits(old.bundle.version()))
            .map_or(WayOut::AwaitRelease, recover);
    };
    let channel = policy
        .listing(&evaluation.input)
        .and_then(|listing| listing.channel);
    if let Some(Recover { to, .. }) = rules
        .recover
        .as_ref()
        .filter(|recover| recover.from == failure.csv)
    {
        let goes_back = failure.previous.as_ref() == Some(to);
        // Nothing is deleted for a version that could not be installed.
        let version = match previous {
            Some(old) if goes_back => Some(old.bundle.version()),
            _ => channel
                .and_then(|channel| channel.entry(to))
                .map(|entry| entry.version.as_ref()),
        };
        if version.is_some_and(|version| rules.allow(to, version) && (goes_back || fits(version))) {
            if let Some(namespace) = evaluation.paused_by {
                return WayOut::Paused {
                    namespace: namespace.to_owned(),
                };
            }
            let package = stuck_neighbor(evaluation, subscription);
            let has_begun = subscription.meta.annotations.has(keys::RECOVERING);
            if !goes_back
                && !has_begun
                && (package.is_some() || is_blocked_otherwise(evaluation, subscription))
            {
                return WayOut::AfterOthers { package };
            }
            return WayOut::UnderWay { to: to.clone() };
        }
    }
    let policy = Some(policy.resolved.name.clone());
    if let Some(old) = previous.filter(|old| {
        !rules.ban(&old.meta.name, old.bundle.version()) && fits(old.bundle.version())
    }) {
        let must_allow = !rules.allow(&old.meta.name, old.bundle.version());
        return WayOut::Recover {
            policy,
            to: old.meta.name.clone(),
            must_allow,
        };
    }
    let others = channel
        .map(|channel| rules.allowed(channel))
        .unwrap_or_default();
    match others
        .into_iter()
        .find(|entry| entry.name != failure.csv && fits(entry.version.as_ref()))
    {
        Some(entry) => WayOut::Recover {
            policy,
            to: entry.name.clone(),
            must_allow: false,
        },
        None => WayOut::AwaitRelease,
    }
}

/// A neighbor that came in the failed plan may require the new version. With an older one, OLM
/// could not resolve.
fn suits_its_dependents(evaluation: &Evaluation, package: &str, version: Option<&Version>) -> bool {
    let csvs = evaluation.input.csvs().iter();
    csvs.flat_map(|csv| &csv.bundle.requires)
        .all(|requirement| match requirement {
            Requirement::Package { name, range, .. } if name == package => {
                version.is_none_or(|it| range.contains(it))
            }
            _ => true,
        })
}

/// Another package whose failure stops the namespace, and that no policy recovers from.
fn stuck_neighbor(evaluation: &Evaluation, own: &Subscription) -> Option<String> {
    for other in evaluation
        .input
        .subscriptions()
        .iter()
        .filter(|other| other.spec.package != own.spec.package)
    {
        let state = evaluation
            .decision
            .operators
            .get(&other.meta.name)
            .map(|operator| &operator.state);
        let Some(failure) = state
            .and_then(|state| state.failure())
            .filter(|it| it.stops_the_namespace)
        else {
            continue;
        };
        let policy = evaluation
            .subject_for(&other.spec.package)
            .filter(|policy| policy.resolved.enforced);
        if !policy
            .and_then(PolicyWithObjects::rules)
            .is_some_and(|rules| rules.recover_from(&failure.csv))
        {
            return Some(other.spec.package.clone());
        }
    }
    None
}

fn is_blocked_otherwise(evaluation: &Evaluation, subscription: &Subscription) -> bool {
    let operator = evaluation.decision.operators.get(&subscription.meta.name);
    let mut blockers = operator.into_iter().flat_map(|operator| &operator.blockers);
    blockers.any(|blocker| {
        !matches!(
            blocker,
            Blocker::Neighbor { .. } | Blocker::Forbidden { .. }
        )
    })
}
