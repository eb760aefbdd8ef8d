//! Subscriptions that plangate created for a policy that no longer wants them, and for which
//! nothing was ever approved. One for a mistyped package fails its whole namespace.

use jiff::Timestamp;
use plangate_api::{Name, marks, olm::Subscription};
use plangate_resolver::VETO_OUTLIVES_POLICY;
use serde_json::json;

use crate::{aim::Aim, evaluation::Evaluation, reading::State, write::Write};

pub(crate) enum Fate {
    /// Its policy is aimed at another package or namespace now.
    Corrected,
    /// Its policy is gone, and may be about to come back. With when it goes, once that is recorded.
    Orphaned(Option<Timestamp>),
}

/// With the policy that created it. `None` for a Subscription that stays.
pub(crate) fn fate(evaluation: &Evaluation, subscription: &Subscription) -> Option<(Name, Fate)> {
    let (given, package) = (&evaluation.given, subscription.spec.package.as_str());
    let namespace = &subscription.meta.namespace;
    let annotations = &subscription.meta.annotations;
    if subscription.installed_csv().is_some() {
        return None;
    }
    let creator = Name::from_dotted(annotations.get(marks::CREATED_BY)?)?;
    let is_ever = |aim: &Aim, name: &str| aim.known().is_none_or(|aim| aim == name);
    let mut readings = given.policies.iter().map(|member| member.reading);
    let is_wanted = readings.clone().any(|reading| {
        (reading.name == creator || reading.package != Aim::Unstated)
            && is_ever(&reading.package, package)
            && is_ever(&reading.namespace, namespace)
    });
    let approved = given.plans().iter().filter(|plan| plan.approved);
    let has_begun = approved
        .flat_map(|plan| &plan.csvs)
        .any(|csv| csv.bundle.package().is_none_or(|name| name == package))
        || given.csvs().iter().any(|csv| csv.belongs_to(package))
        || annotations.has(marks::RECOVERING);
    // Whoever made it Automatic has taken it over.
    let is_ours =
        subscription.is_manual() && !subscription.malformed && !subscription.meta.is_deleting();
    if is_wanted || has_begun || !is_ours {
        return None;
    }
    let fate = match readings.find(|reading| reading.name == creator) {
        Some(reading) if reading.enforced && matches!(reading.state, State::Valid(_)) => {
            Fate::Corrected
        }
        _ => {
            let since = annotations
                .get(marks::ABANDONED_AT)
                .and_then(|time| time.parse::<Timestamp>().ok());
            Fate::Orphaned(since.and_then(|since| since.checked_add(VETO_OUTLIVES_POLICY).ok()))
        }
    };
    Some((creator, fate))
}

pub(crate) fn is_going(evaluation: &Evaluation, subscription: &str) -> bool {
    let subscription = evaluation.given.subscription(subscription);
    subscription.is_some_and(|subscription| fate(evaluation, subscription).is_some())
}

/// When the next one goes.
pub(crate) fn wake_at(evaluation: &Evaluation) -> Option<Timestamp> {
    let due = evaluation
        .given
        .subscriptions()
        .iter()
        .filter_map(|subscription| match fate(evaluation, subscription)? {
            (_, Fate::Orphaned(due)) => due,
            (_, Fate::Corrected) => None,
        });
    due.filter(|due| *due > evaluation.given.now).min()
}

pub(crate) fn write(
    evaluation: &Evaluation,
    subscription: &Subscription,
    in_scope: impl Fn(&Name) -> bool,
) -> Option<Write> {
    let now = evaluation.given.now;
    let mark = |time: Option<String>| {
        Write::patch(
            subscription,
            json!({"metadata": {"annotations": {marks::ABANDONED_AT: time}}}),
        )
    };
    match fate(evaluation, subscription) {
        _ if evaluation.paused_by.is_some() => None,
        None => subscription
            .meta
            .annotations
            .has(marks::ABANDONED_AT)
            .then(|| mark(None)),
        Some((creator, _)) if !in_scope(&creator) => None,
        Some((_, Fate::Corrected)) => Some(Write::delete(subscription)),
        Some((_, Fate::Orphaned(None))) => Some(mark(Some(now.to_string()))),
        Some((_, Fate::Orphaned(Some(due)))) => (due <= now).then(|| Write::delete(subscription)),
    }
}
