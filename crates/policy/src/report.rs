//! From an assessment and the last status to the next status, and the compliance record that goes
//! with it.

use jiff::Timestamp;
use plangate_api::{
    status::{Condition, ConditionStatus, Record, RelatedObject, Status, Text},
    text::cut,
};

use crate::{
    assessment::Assessment,
    condition::{
        CATALOG, CRD, CSV, ConditionUpdate, DEPLOYMENT, GROUP, MINOR_CHANNEL, PLAN, SUBSCRIPTION,
        VALID,
    },
    recorded,
};

/// The condition that tells whether the last pass failed. It is written apart from the rest.
pub const DEGRADED: &str = "Degraded";

/// In the order in which the `Compliant` message lists them.
const ALWAYS_COUNTED: [&str; 8] = [
    VALID,
    GROUP,
    SUBSCRIPTION,
    PLAN,
    CSV,
    CRD,
    DEPLOYMENT,
    CATALOG,
];
const MESSAGE_LIMIT: usize = 4096;

pub struct Report {
    pub status: Status,
    /// The message to send to the hub, stamped with the time that was passed in.
    pub record: Option<String>,
}

/// `None` when nothing has changed. `now` must be later than every record before, by a microsecond
/// at least.
pub fn report(
    previous: &Status,
    assessment: &Assessment,
    now: Timestamp,
    history_length: usize,
) -> Option<Report> {
    let mut conditions = previous.conditions.clone();
    for update in &assessment.updates {
        set(&mut conditions, update, now);
    }
    let (compliant, message) = overall(&conditions, assessment);
    let verdict = if compliant {
        "Compliant"
    } else {
        "NonCompliant"
    };
    set(
        &mut conditions,
        &ConditionUpdate::new(
            "Compliant",
            compliant,
            verdict,
            format!("{verdict}; {message}"),
        ),
        now,
    );
    conditions.shrink_to_fit();
    let mut status = Status {
        compliant: Some(verdict.into()),
        observed_generation: Some(assessment.generation),
        package: assessment.package.clone(),
        installed_csv: assessment.installed_csv.clone(),
        pending_csv: assessment.pending_csv.clone(),
        holds: assessment.holds.clone(),
        conditions,
        related_objects: related(&previous.related_objects, assessment),
        history: previous.history.clone(),
        resolved_subscription_label: assessment
            .operator_key
            .clone()
            .or(previous.resolved_subscription_label.clone()),
        overlapping_policies: assessment.overlapping.clone(),
        subscription_intervention_time: assessment.intervention.map(recorded::intervention_text),
        watch_marker: None,
    };
    let notable = status.compliant != previous.compliant
        || status.conditions != previous.conditions
        || status.related_objects != previous.related_objects
        || status.observed_generation != previous.observed_generation
        || status.overlapping_policies != previous.overlapping_policies;
    let record = match status.condition("Compliant") {
        Some(condition) if notable => Some(condition.message.to_string()),
        _ => None,
    };
    if let Some(message) = &record
        && previous
            .history
            .first()
            .is_none_or(|last| *last.message != **message)
    {
        // The hub skips an entry that has not exactly six fractional digits.
        status.history.reserve_exact(1);
        status.history.insert(
            0,
            Record {
                last_timestamp: format!("{now:.6}"),
                message: message.as_str().into(),
            },
        );
        status.history.truncate(history_length);
    }
    (status != *previous).then_some(Report { status, record })
}

/// The finding as a condition. Its time moves only with its status.
pub fn condition(
    previous: Option<&Condition>,
    update: &ConditionUpdate,
    now: Timestamp,
) -> Condition {
    let unchanged = previous.filter(|previous| previous.status == update.status);
    Condition {
        r#type: update.r#type.into(),
        status: update.status,
        reason: update.reason.clone(),
        message: fit_for_the_hub(&update.message),
        last_transition_time: unchanged.map_or_else(
            || format!("{now:.0}"),
            |was| was.last_transition_time.clone(),
        ),
        observed_generation: None,
    }
}

fn set(conditions: &mut Vec<Condition>, update: &ConditionUpdate, now: Timestamp) {
    let previous = conditions
        .iter()
        .position(|c| c.r#type == update.r#type)
        .map(|at| conditions.remove(at));
    let at = conditions.partition_point(|other| *other.r#type < *update.r#type);
    conditions.insert(at, condition(previous.as_ref(), update, now));
}

/// The hub takes these two phrases for its own, and would reset the status over and over.
fn fit_for_the_hub(message: &Text) -> Text {
    if message.len() <= MESSAGE_LIMIT
        && !message.contains("template-error")
        && !message.contains("Pending;")
    {
        return message.clone();
    }
    cut(
        message
            .replace("template-error", "template error")
            .replace("Pending;", "Pending,"),
        MESSAGE_LIMIT,
    )
    .into()
}

fn overall(conditions: &[Condition], assessment: &Assessment) -> (bool, String) {
    let counted =
        ALWAYS_COUNTED
            .iter()
            .chain(&assessment.also_counted)
            .take(if assessment.validation_only {
                1
            } else {
                usize::MAX
            });
    let (mut compliant, mut messages) = (true, Vec::new());
    for r#type in counted {
        let condition = conditions
            .iter()
            .find(|condition| condition.r#type == *r#type);
        let passing = condition
            .is_some_and(|condition| condition.status == ConditionStatus::from(*r#type != CATALOG));
        compliant &= passing;
        match condition {
            Some(_) if passing && *r#type == MINOR_CHANNEL => {}
            Some(condition) => messages.push(condition.message.clone()),
            None => messages.push(format!("{type} cannot be determined yet").into()),
        }
    }
    (compliant, messages.join(", "))
}

fn related(previous: &[RelatedObject], assessment: &Assessment) -> Vec<RelatedObject> {
    let found = &assessment.related;
    let mut entries = found.clone();
    if !assessment.lists_everything {
        let is_untouched =
            |old: &&RelatedObject| found.iter().all(|new| new.object.kind != old.object.kind);
        entries.extend(previous.iter().filter(is_untouched).cloned());
    }
    for properties in entries
        .iter_mut()
        .filter_map(|entry| entry.properties.as_mut())
    {
        let same = previous
            .iter()
            .filter_map(|old| old.properties.as_ref())
            .find(|old| old.uid == properties.uid);
        properties.created_by_policy = properties
            .created_by_policy
            .or(same.and_then(|old| old.created_by_policy));
    }
    entries.sort_by(|a, b| {
        (&a.object.kind, &a.object.metadata.name).cmp(&(&b.object.kind, &b.object.metadata.name))
    });
    entries.shrink_to_fit();
    entries
}
