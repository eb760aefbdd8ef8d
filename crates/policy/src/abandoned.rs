//! Subscriptions that plangate created for a policy that no longer wants them, and for which
//! nothing was ever approved. One for a mistyped package fails its whole namespace.

use jiff::Timestamp;
use plangate_api::{ObjectKey, keys, olm::Subscription};
use plangate_resolver::VETO_OUTLIVES_POLICY;
use serde_json::json;

use crate::{evaluation::Evaluation, resolved::Validity, target::Target, write::Write};

pub(crate) enum Fate {
    /// Its policy is aimed at another package or namespace now.
    Corrected,
    /// Its policy is gone, and may be about to come back. With when it goes, once that is recorded.
    Orphaned(Option<Timestamp>),
}

/// With the policy that created it. `None` for a Subscription that stays.
pub(crate) fn fate(
    evaluation: &Evaluation,
    subscription: &Subscription,
) -> Option<(ObjectKey, Fate)> {
    let (input, package) = (&evaluation.input, subscription.spec.package.as_str());
    let namespace = &subscription.meta.namespace;
    let annotations = &subscription.meta.annotations;
    if subscription.installed_csv().is_some() {
        return None;
    }
    let creator = ObjectKey::from_dotted(annotations.get(keys::CREATED_BY)?)?;
    let is_ever = |target: &Target, name: &str| target.named().is_none_or(|target| target == name);
    let mut resolved_policies = input.policies.iter().map(|member| member.resolved);
    let is_wanted = resolved_policies.clone().any(|resolved| {
        (resolved.name == creator || resolved.package != Target::Omitted)
            && is_ever(&resolved.package, package)
            && is_ever(&resolved.namespace, namespace)
    });
    let approved = input.plans().iter().filter(|plan| plan.approved);
    let has_begun = approved
        .flat_map(|plan| &plan.csvs)
        .any(|csv| csv.bundle.package().is_none_or(|name| name == package))
        || input.csvs().iter().any(|csv| csv.belongs_to(package))
        || annotations.has(keys::RECOVERING);
    // Whoever made it Automatic has taken it over.
    let is_ours =
        subscription.is_manual() && !subscription.malformed && !subscription.meta.is_deleting();
    if is_wanted || has_begun || !is_ours {
        return None;
    }
    let fate = match resolved_policies.find(|resolved| resolved.name == creator) {
        Some(resolved) if resolved.enforced && matches!(resolved.validity, Validity::Valid(_)) => {
            Fate::Corrected
        }
        _ => {
            let since = annotations
                .get(keys::ABANDONED_AT)
                .and_then(|time| time.parse::<Timestamp>().ok());
            Fate::Orphaned(since.and_then(|since| since.checked_add(VETO_OUTLIVES_POLICY).ok()))
        }
    };
    Some((creator, fate))
}

pub(crate) fn is_going(evaluation: &Evaluation, subscription: &str) -> bool {
    let subscription = evaluation.input.subscription(subscription);
    subscription.is_some_and(|subscription| fate(evaluation, subscription).is_some())
}

/// When the next one goes.
pub(crate) fn wake_at(evaluation: &Evaluation) -> Option<Timestamp> {
    let due = evaluation
        .input
        .subscriptions()
        .iter()
        .filter_map(|subscription| match fate(evaluation, subscription)? {
            (_, Fate::Orphaned(due)) => due,
            (_, Fate::Corrected) => None,
        });
    due.filter(|due| *due > evaluation.input.now).min()
}

pub(crate) fn write(
    evaluation: &Evaluation,
    subscription: &Subscription,
    in_scope: impl Fn(&ObjectKey) -> bool,
) -> Option<Write> {
    let now = evaluation.input.now;
    let mark = |time: Option<String>| {
        Write::patch(
            subscription,
            json!({"metadata": {"annotations": {keys::ABANDONED_AT: time}}}),
        )
    };
    match fate(evaluation, subscription) {
        _ if evaluation.paused_by.is_some() => None,
        None => subscription
            .meta
            .annotations
            .has(keys::ABANDONED_AT)
            .then(|| mark(None)),
        Some((creator, _)) if !in_scope(&creator) => None,
        Some((_, Fate::Corrected)) => Some(Write::delete(subscription)),
        Some((_, Fate::Orphaned(None))) => Some(mark(Some(now.to_string()))),
        Some((_, Fate::Orphaned(Some(due)))) => (due <= now).then(|| Write::delete(subscription)),
    }
}
