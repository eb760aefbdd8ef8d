//! The steps of `spec.recover`.
//!
//! ```text
//! mark ─► delete `from` ─► wake the old CSV, or delete it too
//!      ─► reset the Subscription ─► delete the plan ─► unmark
//! ```
//!
//! Each step follows from what the cluster shows, so a pass after a crash carries on. None touches
//! a CRD or its objects.

use plangate_api::{
    keys,
    olm::Subscription,
    plan::{Phase, Plan},
};
use plangate_resolver::{Cause, Failure, Rules, State};
use serde_json::{Value, json};

use crate::{
    evaluation::Evaluation,
    trouble::{Trouble, WayOut},
    write::Write,
};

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
        Some(Trouble::Failed(failure, WayOut::UnderWay { to })) => {
            replace(evaluation, subscription, failure, to)?
        }
        Some(Trouble::Failed(..)) => return None,
        _ => tidy_up(evaluation, subscription, rules)?,
    };
    Some(Write {
        irreversible: true,
        recovers: true,
        ..write.unreported()
    })
}

fn plans_with<'a>(evaluation: &Evaluation<'a>, csv: &str) -> impl Iterator<Item = &'a Plan> {
    let plans = evaluation.input.plans().iter();
    plans.filter(move |plan| plan.csv(csv).is_some() && !plan.meta.is_deleting())
}

fn replace(
    evaluation: &Evaluation,
    subscription: &Subscription,
    failure: &Failure,
    to: &str,
) -> Option<Write> {
    let (input, from) = (&evaluation.input, failure.csv.as_str());
    let goes_back = failure.previous.as_deref() == Some(to);
    let annotations = &subscription.meta.annotations;
    if annotations.get(keys::RECOVERING) != Some(from)
        || (!goes_back && subscription.spec.starting_csv != to)
    {
        let mut patch = json!({"metadata": {"annotations": {keys::RECOVERING: from}}});
        if !goes_back {
            patch["spec"]["startingCSV"] = to.into();
        }
        // OLM would point the Subscription at that plan again.
        if let Some(plan) = annotations.get(keys::OLM_GENERATED_BY) {
            patch["metadata"]["annotations"][keys::GENERATED_BY] = plan.into();
            patch["metadata"]["annotations"][keys::OLM_GENERATED_BY] = Value::Null;
        }
        return Some(Write::patch(subscription, patch));
    }
    // A plan that still runs could create the CSV again. One that gets on is left to install its
    // other operators.
    if let Some(plan) = plans_with(evaluation, from).find(|plan| plan.is_running()) {
        return (!plan.problem.is_empty() || failure.cause == Cause::TimedOut)
            .then(|| Write::delete(plan));
    }
    let csv = |name: &str| input.csv(name);
    let previous = failure.previous.as_deref().and_then(csv);
    let superseded = if goes_back { None } else { previous };
    if let Some(unwanted) = csv(from).or(superseded) {
        return (!unwanted.meta.is_deleting()).then(|| Write::delete(unwanted));
    }
    // OLM's finalizer removes the cluster-wide rights of a CSV, and must not meet those of the
    // next.
    let mut csvs = input.csvs().iter();
    if csvs.any(|csv| csv.meta.is_deleting() && csv.belongs_to(&subscription.spec.package)) {
        return None;
    }
    let now = format!("{:.0}", input.now);
    if let Some(old) = previous.filter(|old| old.status.phase == "Replacing") {
        let message = format!("plangate has gone back from {from}");
        let status = json!({
            "phase": "Pending",
            "reason": "NeedsReinstall",
            "message": message,
            "lastTransitionTime": now,
        });
        return Some(Write::patch_status(old, status));
    }
    let running = goes_back.then_some(to);
    let status = if !goes_back && subscription.status.current_csv == to {
        // OLM has planned the reinstall already.
        json!({"installedCSV": null, "lastUpdated": now})
    } else {
        json!({
            "installedCSV": running,
            "currentCSV": running,
            "state": running.map(|_| "AtLatestKnown"),
            "installPlanRef": null, "installplan": null, "conditions": null, "lastUpdated": now,
        })
    };
    Some(Write::patch_status(subscription, status))
}

/// Operators whose steps came after the failed one wait on that plan until it is gone.
fn tidy_up(evaluation: &Evaluation, subscription: &Subscription, rules: &Rules) -> Option<Write> {
    let from = subscription.meta.annotations.get(keys::RECOVERING)?;
    let is_gone = evaluation.input.csv(from).is_none();
    let failed = plans_with(evaluation, from).find(|plan| plan.phase == Phase::Failed);
    if let Some(plan) = failed
        && is_gone
        && rules.recover_from(from)
    {
        return Some(Write::delete(plan));
    }
    // OLM can write an old status over the reset, so the mark stays until the operator runs.
    let operator = evaluation.decision.operators.get(&subscription.meta.name)?;
    let is_over = matches!(operator.state, State::Healthy { .. }) || !rules.recover_from(from);
    is_over.then(|| {
        Write::patch(
            subscription,
            json!({"metadata": {"annotations": {keys::RECOVERING: null}}}),
        )
    })
}
