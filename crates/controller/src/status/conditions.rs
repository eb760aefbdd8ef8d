//! Fits the conditions that are about to be written to those that are stored.

use jiff::Timestamp;
use plangate_api::status::{Condition, Status};
use plangate_policy::{ConditionUpdate, DEGRADED, condition};

use crate::index::{Entry, Index};

/// `status` as it is to follow the stored one.
pub(super) fn following(stored: &Status, mut status: Status, now: Timestamp) -> Status {
    for next in &mut status.conditions {
        retime(stored.condition(&next.r#type), next, now);
    }
    // A new policy's first status carries it, which saves a write.
    let stored_degraded = stored.condition(DEGRADED).cloned();
    put(
        &mut status,
        stored_degraded.unwrap_or_else(|| degraded(None, None, now)),
    );
    status
}

/// A condition's time was worked out from a status that need not be the stored one: one write can
/// carry a change and its reversal, and another replica's last write can land in between.
fn retime(stored: Option<&Condition>, next: &mut Condition, now: Timestamp) {
    let Some(stored) = stored else { return };
    let since = &stored.last_transition_time;
    if stored.status == next.status {
        next.last_transition_time.clone_from(since);
    } else if next.last_transition_time < *since {
        next.last_transition_time = format!("{now:.0}").max(since.clone());
    }
}

/// The `Degraded` condition to write, unless the stored one will do. `own_failure` is what has just
/// gone wrong in reporting.
pub(super) fn next_degraded(
    index: &Index,
    entry: &Entry,
    own_failure: Option<String>,
    now: Timestamp,
) -> Option<Condition> {
    let stored = entry.policy.status.condition(DEGRADED);
    let outage = index.watches.lasting_outage().map(|it| it.message.clone());
    let failure = entry.unreported.failure.clone().or(outage).or(own_failure);
    // A policy that has no status yet gets the condition with its first one.
    let awaits_status =
        entry.policy.status.compliant.is_none() || entry.unreported.status.is_some();
    if failure.is_none() && (!index.has_started || (stored.is_none() && awaits_status)) {
        return None;
    }
    let wanted = degraded(stored, failure, now);
    (stored != Some(&wanted)).then_some(wanted)
}

fn degraded(stored: Option<&Condition>, failure: Option<String>, now: Timestamp) -> Condition {
    let update = match failure {
        Some(failure) => {
            let message = format!("{failure}; plangate keeps trying");
            ConditionUpdate::new(DEGRADED, true, "PassFailed", message)
        }
        None => ConditionUpdate::new(DEGRADED, false, "AsExpected", "the last pass succeeded"),
    };
    condition(stored, &update, now)
}

pub(super) fn put(status: &mut Status, condition: Condition) {
    status
        .conditions
        .retain(|other| other.r#type != condition.r#type);
    status.conditions.reserve_exact(1);
    status.conditions.push(condition);
    status.conditions.sort_by(|a, b| a.r#type.cmp(&b.r#type));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conditions_time_moves_only_with_its_status_and_never_backwards() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let made = |status: bool, second| {
            condition(
                None,
                &ConditionUpdate::new("Available", status, "Reason", "words"),
                at(second),
            )
        };
        for (status, second, expected) in [(true, 30, 20), (false, 30, 30), (false, 10, 40)] {
            let mut next = made(status, second);
            retime(Some(&made(true, 20)), &mut next, at(40));
            assert_eq!(next, made(status, expected));
        }
    }
}
