//! The gates for `after`, `soak` and the turn.

use jiff::Timestamp;

use crate::{
    candidate::{Candidate, Outcome, Timing},
    hold::Hold,
    order::{Turn, Unready},
    state::{State, state},
    verdict::Basis,
};

pub(crate) fn after_the_others(candidate: &Candidate) -> Outcome {
    let wait = candidate.index.input.waits.get(&candidate.claim.policy);
    let (Some(wait), Some(_)) = (wait, candidate.waiting_rules()) else {
        return Outcome::Pass;
    };
    let shares_the_plan = match &wait.why {
        Unready::UpgradeToTake { csv, .. } => {
            csv.namespace == candidate.plan.meta.namespace
                && candidate.plan.csv(&csv.name).is_some()
        }
        _ => false,
    };
    Outcome::Hold(Hold::WaitsForOther {
        policy: candidate.policy(),
        wait: Box::new(wait.clone()),
        shares_the_plan,
    })
}

pub(crate) fn soaked(candidate: &Candidate) -> Outcome {
    let Some(soak) = candidate.waiting_rules().and_then(|rules| rules.soak) else {
        return Outcome::Pass;
    };
    let index = candidate.index;
    let package = index.package(candidate.csv.package.as_deref().unwrap_or_default());
    let until = match package.subscriptions.first().map(|it| state(index, it)) {
        Some(State::Healthy { since: Some(since) }) => {
            Some(since.checked_add(soak).unwrap_or(Timestamp::MAX))
        }
        _ => None,
    };
    if until.is_some_and(|until| until <= index.input.now) {
        return Outcome::Pass;
    }
    Outcome::Hold(Hold::Soaking {
        policy: candidate.policy(),
        until,
    })
}

pub(crate) fn has_its_turn(candidate: &Candidate) -> Outcome {
    let Turn::Denied(congestion) = candidate.index.input.turn else {
        return Outcome::Pass;
    };
    let comes_with_another =
        candidate.basis == Basis::Dependency && candidate.timing == Timing::Exempt;
    if candidate.csv.upgrade_from.is_none() || comes_with_another || candidate.expedite().is_some()
    {
        return Outcome::Pass;
    }
    Outcome::Hold(Hold::WaitsForTurn(congestion.clone()))
}
