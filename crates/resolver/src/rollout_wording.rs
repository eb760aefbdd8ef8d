//! The holds of a rollout in words, each as a message and a remedy.

use jiff::Timestamp;
use plangate_api::{ObjectKey, text::list_some};

use crate::order::{Congestion, Unready, Wait};

const NAMED: usize = 8;

pub(crate) fn waits_for_other(
    csv: &str,
    policy: &ObjectKey,
    Wait { other, why }: &Wait,
    shares_the_plan: bool,
) -> (String, String) {
    let remove = format!("remove {other} from spec.after of {policy}");
    let wait = format!("wait, or {remove}");
    let mend = format!("mend what the status of {other} reports, or {remove}");
    let (which, remedy) = match why {
        Unready::NoSuchPolicy => (
            "which does not exist".into(),
            format!("apply {other}, or {remove}"),
        ),
        Unready::Cycle(path) => (
            format!(
                "which waits for it in turn: the cycle is {}",
                list_some(path.iter(), NAMED)
            ),
            remove,
        ),
        Unready::NotUnderstood => ("which is invalid or not resolved".into(), mend),
        Unready::NoOperator => ("which has no operator of its own".into(), remove),
        Unready::NotInstalled { .. } => ("whose operator is not installed".into(), mend),
        Unready::Unhealthy => ("whose operator is not healthy".into(), mend),
        Unready::Upgrading { .. } => ("whose operator is being upgraded".into(), wait),
        Unready::Soaking { until } => (format!("whose operator soaks until {until}"), wait),
        Unready::CatalogUnread { .. } => (
            "whose catalog may have an upgrade that the package server has yet to tell of".into(),
            wait,
        ),
        Unready::UpgradeToTake { csv, splits } if shares_the_plan => (
            format!("whose {} is in the same InstallPlan", csv.name),
            match splits {
                true => format!("wait for that to be split off; if it cannot be, {remove}"),
                false => format!("set spec.sharedPlans of {other} to Split, or {remove}"),
            },
        ),
        Unready::UpgradeToTake { csv, .. } => (
            format!("whose operator has yet to upgrade to {}", csv.name),
            wait,
        ),
    };
    (format!("{csv} comes after policy {other}, {which}"), remedy)
}

pub(crate) fn soaking(csv: &str, policy: &ObjectKey, until: Option<Timestamp>) -> (String, String) {
    let message = format!(
        "{csv} waits until the installed version has been healthy for the soak of policy {policy}"
    );
    match until {
        Some(until) => (
            format!("{message}, which is at {until}"),
            format!("wait, or lower spec.soak of {policy}"),
        ),
        None => (
            format!("{message}; it is not healthy now"),
            format!("wait for it to recover, or remove spec.soak from {policy}"),
        ),
    }
}

/// It names no place in the line, or each approval would rewrite every status.
pub(crate) fn waits_for_turn(csv: &str, congestion: &Congestion) -> (String, String) {
    let Congestion { limit, failed } = congestion;
    let message = format!("{csv} waits for its turn: the limit of upgrades under way is {limit}");
    let raise = "raise the controller's --max-concurrent-upgrades";
    if failed.is_empty() {
        return (message, format!("wait, or {raise}"));
    }
    let failed = list_some(failed.iter(), NAMED);
    (
        format!("{message}, and failed ones have taken every turn: {failed}"),
        format!("follow the remedy for one of {failed}, or {raise}"),
    )
}
