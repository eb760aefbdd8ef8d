//! What OLM's failure to resolve means for one Subscription, and the repair of one that is cut off
//! from its CSV.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{Kind, olm::Subscription};
use plangate_resolver::{Blocker, Conflict};
use serde_json::json;

use super::context::AssessContext;
use crate::{
    assessment::{Assessment, REPAIR_WINDOW},
    condition::{SUBSCRIPTION, token},
    recorded,
    recorded::ObjectState,
    trouble::Trouble,
    write::Write,
};

/// OLM often mends an unreferenced CSV by itself, so it gets this long.
const REPAIR_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// Reports on a Subscription that is as the policy states. Returns the repair, once it is due.
pub(super) fn assess(
    ctx: &AssessContext,
    subscription: &Subscription,
    out: &mut Assessment,
) -> Option<Write> {
    let now = ctx.evaluation.input.now;
    let planned = recorded::intervention_time(ctx.policy.status);
    out.intervention = planned.filter(|time| now.duration_since(*time) < REPAIR_WINDOW);
    let operator = ctx
        .evaluation
        .decision
        .operators
        .get(&subscription.meta.name);
    let is_unresolved = |blocker: &&Blocker| {
        matches!(
            blocker,
            Blocker::Unresolved { .. } | Blocker::CatalogDown { .. }
        )
    };
    let blocker = operator.and_then(|operator| operator.blockers.iter().find(is_unresolved));
    let is_a_neighbors = |blocker: &Blocker| match blocker {
        Blocker::Unresolved { named, reason, .. } => {
            reason.eq_ignore_ascii_case(UNSATISFIABLE) && !named.contains(&subscription.meta.name)
        }
        _ => false,
    };
    let Some(blocker) = blocker.filter(|blocker| !is_a_neighbors(blocker)) else {
        let message = match blocker {
            Some(_) => {
                "the Subscription is as the policy wants it, but a neighbor keeps OLM from \
                 resolving the namespace"
            }
            None => "the Subscription is as the policy wants it",
        };
        out.set_condition_of(Kind::Subscription, true, ObjectState::Matches, message);
        out.relate(subscription, true, "found as expected");
        return None;
    };
    let said = Trouble::blocked(blocker).describe(Some(subscription));
    let reason = match subscription
        .shows("ResolutionFailed")
        .map_or("", |failure| &failure.reason)
    {
        reason if reason.eq_ignore_ascii_case(UNSATISFIABLE) => UNSATISFIABLE.into(),
        reason => token(reason, "ResolutionFailed"),
    };
    out.set_condition(
        SUBSCRIPTION,
        false,
        reason.clone(),
        format!("{}; {}", said.message, said.remedy),
    );
    out.relate(subscription, false, reason);

    let Blocker::Unresolved {
        conflict: Conflict::CutOff { csv, package },
        ..
    } = blocker
    else {
        return None;
    };
    if package != ctx.policy.package || !ctx.policy.resolved.enforced {
        return None;
    }
    // The status keeps whole seconds.
    let second = Timestamp::from_second(now.as_second()).ok()?;
    let due = *out
        .intervention
        .get_or_insert(second.checked_add(REPAIR_DELAY).ok()?);
    let status =
        json!({"currentCSV": csv, "installedCSV": csv, "lastUpdated": format!("{now:.0}")});
    (now >= due).then(|| Write::patch_status(subscription, status))
}

const UNSATISFIABLE: &str = "ConstraintsNotSatisfiable";
