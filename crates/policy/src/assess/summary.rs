//! `Available` and `Progressing`, which sum up the other findings.

use plangate_api::{
    status::{HoldReason, HoldStatus},
    text::list,
};
use plangate_resolver::{Blocker, resume};

use super::{context::AssessContext, operator, subscription::is_being_installed};
use crate::{
    assessment::Assessment,
    recorded::ObjectState,
    trouble::{Trouble, WayOut},
};

pub(super) const AVAILABLE: &str = "Available";
pub(super) const PROGRESSING: &str = "Progressing";

pub(super) fn assess(ctx: &AssessContext, out: &mut Assessment) {
    available(ctx, out);
    progressing(ctx, out);
}

fn available(ctx: &AssessContext, out: &mut Assessment) {
    let policy = ctx.policy;
    // During an upgrade the old CSV serves until the new one has succeeded.
    let csvs = || policy.csvs.iter().copied().chain(policy.provider);
    let mut installed =
        csvs().filter(|csv| matches!(csv.status.phase.as_str(), "Succeeded" | "Replacing"));
    let running = installed
        .clone()
        .find(|csv| operator::unavailable(ctx, csv).is_empty());
    let expected = |otherwise| {
        if running.is_some() == policy.resolved.must_have {
            "AsExpected"
        } else {
            otherwise
        }
    };
    match (running, installed.next(), csvs().next()) {
        (Some(csv), ..) => out.set_condition(
            AVAILABLE,
            true,
            expected("StillRunning"),
            format!("{} is running", csv.meta.name),
        ),
        (_, Some(csv), _) => {
            let message = format!(
                "these Deployments are unavailable: {}",
                list(operator::unavailable(ctx, csv))
            );
            out.set_condition(
                AVAILABLE,
                false,
                expected("DeploymentsUnavailable"),
                message,
            );
        }
        (.., Some(csv)) => out.set_condition(
            AVAILABLE,
            false,
            expected("NotReady"),
            format!("{} has not succeeded", csv.meta.name),
        ),
        _ => out.set_condition(
            AVAILABLE,
            false,
            expected("NotInstalled"),
            "the operator is not installed",
        ),
    }
}

fn progressing(ctx: &AssessContext, out: &mut Assessment) {
    let policy = ctx.policy;
    let subscription = policy.subscription();

    let troubles = match (subscription, policy.rules()) {
        (Some(subscription), Some(_)) => ctx.evaluation.troubles.get(&subscription.meta.name),
        _ => None,
    };
    let closing = ctx.evaluation.decision.blocker == Some(Blocker::Closing);
    let writing = policy.resolved.enforced
        && !closing
        && out.write.as_ref().is_some_and(|write| write.reported);
    let starting = policy
        .csvs
        .iter()
        .any(|csv| !matches!(csv.status.phase.as_str(), "Succeeded" | "Failed"));
    let expecting = policy.provider.is_none()
        && subscription.is_some_and(|s| s.installed_csv().is_none() || s.pending_csv().is_some());
    let is_own = |hold: &&HoldStatus| {
        hold.csv == out.pending_csv
            || hold.reason == HoldReason::NoUpgradePath && out.pending_csv.is_none()
    };
    let counts = |hold: &HoldStatus| {
        !writing && (hold.reason == HoldReason::OlmBlocked || !is_being_installed(ctx))
    };
    let own_hold = out
        .holds
        .iter()
        .find(is_own)
        .filter(|hold| counts(hold))
        .cloned();
    if let Some(namespace) = ctx.evaluation.paused_by
        && policy.resolved.enforced
    {
        let remedy = resume(namespace);
        out.set_condition(
            PROGRESSING,
            false,
            "Paused",
            format!("plangate is paused; to resume, {remedy}"),
        );
        if out
            .holds
            .iter()
            .all(|hold| hold.reason != HoldReason::Paused)
        {
            let message = "plangate is paused, and changes nothing here".into();
            out.holds.push(HoldStatus {
                csv: None,
                reason: HoldReason::Paused,
                message,
                remedy,
                until: None,
            });
        }
    } else if !policy.resolved.must_have {
        if writing
            || out
                .updates
                .iter()
                .any(|update| ObjectState::Deleting.is_stated_by(update.r#type, &update.reason))
        {
            out.set_condition(
                PROGRESSING,
                true,
                "Removing",
                "the operator is being removed",
            );
        } else {
            out.set_condition(PROGRESSING, false, "AsExpected", "nothing is under way");
        }
    } else if let Some(failed @ Trouble::Failed(_, way_out)) =
        troubles.and_then(|troubles| troubles.holding.first())
    {
        // Another controller's CRD drops the holds, so the remedy is here too.
        let HoldStatus {
            message,
            remedy,
            reason,
            ..
        } = failed.describe(subscription);
        match way_out {
            WayOut::UnderWay { to } => out.set_condition(
                PROGRESSING,
                true,
                "Recovering",
                format!("{to} is being put in place"),
            ),
            _ => out.set_condition(
                PROGRESSING,
                false,
                reason.as_str(),
                format!("{message}; {remedy}"),
            ),
        }
    } else if let Some(HoldStatus {
        reason, message, ..
    }) = own_hold
    {
        let reason = match reason {
            HoldReason::OlmBlocked | HoldReason::NoUpgradePath => reason.as_str(),
            _ => "Held",
        };
        out.set_condition(PROGRESSING, false, reason, message);
    } else if !(writing || starting || expecting || is_being_installed(ctx)) {
        match troubles.and_then(|troubles| troubles.harmless.first().or(troubles.holding.first())) {
            Some(trouble) => out.set_condition(
                PROGRESSING,
                false,
                HoldReason::OlmBlocked.as_str(),
                trouble.describe(subscription).message,
            ),
            None => out.set_condition(PROGRESSING, false, "AsExpected", "nothing is under way"),
        }
    } else if policy.installed().is_some() && (out.pending_csv.is_some() || policy.csvs.len() > 1) {
        out.set_condition(
            PROGRESSING,
            true,
            "Upgrading",
            "the operator is being upgraded",
        );
    } else {
        out.set_condition(
            PROGRESSING,
            true,
            "Installing",
            "the operator is being installed",
        );
    }
}
