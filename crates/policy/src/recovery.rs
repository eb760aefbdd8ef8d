//! `spec.recover`: the way out of a failed upgrade, and its steps.
//!
//! ```text
//! mark ─► delete `from` ─► wake the old CSV, or delete it too ─► reset the Subscription ─► delete the plan ─► unmark
//! ```
//!
//! Each step follows from what the cluster shows, so a pass after a crash carries on. None touches a CRD or its objects.

use plangate_api::{
    Name,
    bundle::Requirement,
    marks,
    olm::{Csv, Subscription},
    plan::{Phase, Plan},
    spec::Recover,
};
use plangate_resolver::{Blocker, Cause, Failure, Rules, State};
use semver::Version;
use serde_json::{Value, json};

use crate::{Evaluation, Write, subject::Subject};

/// What can be done about a failure.
#[derive(Clone, Debug, PartialEq)]
pub enum WayOut {
    /// Write `recover`. `must_allow`: the version rules do not allow `to` yet.
    Recover {
        policy: Option<Name>,
        to: String,
        must_allow: bool,
    },
    /// There is no version to go to.
    AwaitRelease,
    UnderWay {
        to: String,
    },
    /// A reinstall would leave the operator down, since something else stops the namespace too: this package's failure,
    /// or what another hold names.
    AfterOthers {
        package: Option<String>,
    },
    Paused {
        namespace: String,
    },
    /// The CSV may have run, and have changed the operator's data.
    RemoveTheCause,
    /// The CSV runs, although a later step of this plan failed.
    Accept {
        plan: String,
    },
}

pub(crate) fn way_out(
    evaluation: &Evaluation,
    subscription: &Subscription,
    subject: Option<&Subject>,
    failure: &Failure,
) -> WayOut {
    let csv = |name: &str| evaluation.given.csv(name);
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
    let Some((subject, rules)) = subject
        .filter(|s| s.reading.enforced)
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
    let channel = subject
        .listing(&evaluation.given)
        .and_then(|listing| listing.channel);
    if let Some(Recover { to, .. }) = rules
        .recover
        .as_ref()
        .filter(|recover| recover.from == failure.csv)
    {
        let goes_back = failure.previous.as_ref() == Some(to);
        // Nothing is deleted for a version that could not be installed.
        let version = match previous.filter(|_| goes_back) {
            Some(old) => Some(old.bundle.version()),
            None => channel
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
            let has_begun = subscription.meta.annotations.has(marks::RECOVERING);
            if !goes_back
                && !has_begun
                && (package.is_some() || is_blocked_otherwise(evaluation, subscription))
            {
                return WayOut::AfterOthers { package };
            }
            return WayOut::UnderWay { to: to.clone() };
        }
    }
    let policy = Some(subject.reading.name.clone());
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

/// A neighbor that came in the failed plan may require the new version. With an older one, OLM could not resolve.
fn suits_its_dependents(evaluation: &Evaluation, package: &str, version: Option<&Version>) -> bool {
    let csvs = evaluation.given.csvs().iter();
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
        .given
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
        let subject = evaluation
            .subject_for(&other.spec.package)
            .filter(|subject| subject.reading.enforced);
        if !subject
            .and_then(Subject::rules)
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

/// The next step for a Subscription that is as its policy states.
pub(crate) fn next_step(
    evaluation: &Evaluation,
    subscription: &Subscription,
    rules: &Rules,
) -> Option<Write> {
    let troubles = evaluation
        .troubles
        .get(&subscription.meta.name)
        .map(|troubles| &troubles.holding);
    let write = match troubles.and_then(|troubles| troubles.first()) {
        Some(crate::Trouble::Failed(failure, WayOut::UnderWay { to })) => {
            replace(evaluation, subscription, failure, to)?
        }
        Some(crate::Trouble::Failed(..)) => return None,
        _ => tidy_up(evaluation, subscription, rules)?,
    };
    Some(Write {
        irreversible: true,
        recovers: true,
        ..write.unreported()
    })
}

fn plans_with<'a>(evaluation: &Evaluation<'a>, csv: &str) -> impl Iterator<Item = &'a Plan> {
    let plans = evaluation.given.plans().iter();
    plans.filter(move |plan| plan.csv(csv).is_some() && !plan.meta.is_deleting())
}

fn replace(
    evaluation: &Evaluation,
    subscription: &Subscription,
    failure: &Failure,
    to: &str,
) -> Option<Write> {
    let (given, from) = (&evaluation.given, failure.csv.as_str());
    let goes_back = failure.previous.as_deref() == Some(to);
    let annotations = &subscription.meta.annotations;
    if annotations.get(marks::RECOVERING) != Some(from)
        || (!goes_back && subscription.spec.starting_csv != to)
    {
        let mut patch = json!({"metadata": {"annotations": {marks::RECOVERING: from}}});
        if !goes_back {
            patch["spec"]["startingCSV"] = to.into();
        }
        // OLM would point the Subscription at that plan again.
        if let Some(plan) = annotations.get(marks::OLM_GENERATED_BY) {
            patch["metadata"]["annotations"][marks::GENERATED_BY] = plan.into();
            patch["metadata"]["annotations"][marks::OLM_GENERATED_BY] = Value::Null;
        }
        return Some(Write::patch(subscription, patch));
    }
    // A plan that still runs could create the CSV again. One that gets on is left to install its other operators.
    if let Some(plan) = plans_with(evaluation, from).find(|plan| plan.is_running()) {
        return (!plan.problem.is_empty() || failure.cause == Cause::TimedOut)
            .then(|| Write::delete(plan));
    }
    let csv = |name: &str| given.csv(name);
    let previous = failure.previous.as_deref().and_then(csv);
    if let Some(unwanted) = csv(from).or(previous.filter(|_| !goes_back)) {
        return (!unwanted.meta.is_deleting()).then(|| Write::delete(unwanted));
    }
    // OLM's finalizer removes the cluster-wide rights of a CSV, and must not meet those of the next.
    let mut csvs = given.csvs().iter();
    if csvs.any(|csv| csv.meta.is_deleting() && csv.belongs_to(&subscription.spec.package)) {
        return None;
    }
    let now = format!("{:.0}", given.now);
    if let Some(old) = previous.filter(|old| old.status.phase == "Replacing") {
        let message = format!("plangate has gone back from {from}");
        let status = json!({"phase": "Pending", "reason": "NeedsReinstall", "message": message, "lastTransitionTime": now});
        return Some(Write::patch_status(old, status));
    }
    let running = goes_back.then_some(to);
    let status = if !goes_back && subscription.status.current_csv == to {
        // OLM has planned the reinstall already.
        json!({"installedCSV": null, "lastUpdated": now})
    } else {
        json!({
            "installedCSV": running, "currentCSV": running, "state": running.map(|_| "AtLatestKnown"),
            "installPlanRef": null, "installplan": null, "conditions": null, "lastUpdated": now,
        })
    };
    Some(Write::patch_status(subscription, status))
}

/// Operators whose steps came after the failed one wait on that plan until it is gone.
fn tidy_up(evaluation: &Evaluation, subscription: &Subscription, rules: &Rules) -> Option<Write> {
    let from = subscription.meta.annotations.get(marks::RECOVERING)?;
    let is_gone = evaluation.given.csv(from).is_none();
    let failed = plans_with(evaluation, from).find(|plan| plan.phase == Phase::Failed);
    if let Some(plan) = failed.filter(|_| is_gone && rules.recover_from(from)) {
        return Some(Write::delete(plan));
    }
    // OLM can write an old status over the reset, so the mark stays until the operator runs.
    let operator = evaluation.decision.operators.get(&subscription.meta.name)?;
    let is_over = matches!(operator.state, State::Healthy { .. }) || !rules.recover_from(from);
    is_over.then(|| {
        Write::patch(
            subscription,
            json!({"metadata": {"annotations": {marks::RECOVERING: null}}}),
        )
    })
}
