//! What keeps an operator from where its policy wants it, other than a verdict on a plan.

mod path;
mod wording;

use std::collections::BTreeMap;

use jiff::Timestamp;
use plangate_api::{
    Name,
    olm::Subscription,
    status::{HoldReason, HoldStatus},
};
use plangate_resolver::{Blocker, Conflict, Failure, Start};

pub use self::path::Gap;
use crate::{Evaluation, State, WayOut, abandoned, recovery, subject::Subject};

#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    Failed(Failure, WayOut),
    /// `no_start_left`: plangate has tried every allowed `startingCSV`.
    Blocked {
        blocker: Blocker,
        no_start_left: bool,
    },
    /// OLM fails the namespace over a Subscription that plangate made for a policy that no longer wants it.
    Abandoned {
        subscription: String,
    },
    /// The policy would take `wanted`, and OLM offers nothing.
    NoPath {
        policy: Name,
        installed: String,
        wanted: String,
        gap: Gap,
    },
    /// As `NoPath`, but OLM says that it is unpacking a bundle.
    Unpacking {
        wanted: String,
    },
}

impl Trouble {
    pub fn reason(&self) -> HoldReason {
        match self {
            Self::Failed(..) => HoldReason::UpgradeFailed,
            Self::Blocked { .. } | Self::Abandoned { .. } => HoldReason::OlmBlocked,
            Self::NoPath { .. } => HoldReason::NoUpgradePath,
            Self::Unpacking { .. } => HoldReason::Unpacking,
        }
    }

    pub fn blocked(blocker: &Blocker) -> Self {
        Self::Blocked {
            blocker: blocker.clone(),
            no_start_left: false,
        }
    }
}

/// The troubles of one Subscription's operator, a failure first.
#[derive(Clone, Debug, Default)]
pub struct Troubles {
    pub package: String,
    pub holding: Vec<Trouble>,
    /// Neighbors' troubles that would hold it, but it has nothing to install.
    pub harmless: Vec<Trouble>,
    /// When they change by the passing of time alone.
    pub wake_at: Option<Timestamp>,
}

/// By Subscription; only those that have any, or soon may.
pub(crate) fn find(evaluation: &Evaluation) -> BTreeMap<String, Troubles> {
    let mut all = BTreeMap::new();
    for subscription in evaluation.given.subscriptions() {
        let troubles = of(
            evaluation,
            subscription,
            evaluation.subject_for(&subscription.spec.package),
        );
        if !troubles.holding.is_empty()
            || !troubles.harmless.is_empty()
            || troubles.wake_at.is_some()
        {
            all.insert(
                subscription.meta.name.clone(),
                Troubles {
                    package: subscription.spec.package.clone(),
                    ..troubles
                },
            );
        }
    }
    all
}

fn of(evaluation: &Evaluation, subscription: &Subscription, subject: Option<&Subject>) -> Troubles {
    let mut troubles = Troubles::default();
    let Some(operator) = evaluation.decision.operators.get(&subscription.meta.name) else {
        return troubles;
    };
    // OLM copies the config into a Deployment, and quotes the API server's refusal of that.
    let may_quote_a_secret = subject.is_some_and(|subject| match &subject.state {
        State::Valid(intent) => intent.sensitive,
        State::Invalid(_) | State::Pending(_) => subject.reading.templated,
    });
    if let Some(failure) = operator.state.failure() {
        let words = if may_quote_a_secret {
            String::new()
        } else {
            failure.words.clone()
        };
        let way_out = recovery::way_out(evaluation, subscription, subject, failure);
        troubles.holding.push(Trouble::Failed(
            Failure {
                words,
                ..failure.clone()
            },
            way_out,
        ));
    }
    let wanted = subject.and_then(|subject| path::wanted(evaluation, subject, operator));
    for blocker in &operator.blockers {
        let trouble = match blocker {
            Blocker::Unresolved {
                conflict:
                    Conflict::Missing {
                        subscription: name, ..
                    },
                ..
            } if abandoned::is_going(evaluation, name) => Trouble::Abandoned {
                subscription: name.clone(),
            },
            Blocker::Unresolved { .. } if evaluation.decision.start == Some(Start::NoneLeft) => {
                Trouble::Blocked {
                    blocker: blocker.clone(),
                    no_start_left: true,
                }
            }
            _ => Trouble::blocked(blocker),
        };
        let is_done =
            wanted.as_ref().is_some_and(Vec::is_empty) && blocker.is_a_neighbors(subscription);
        if is_done {
            &mut troubles.harmless
        } else {
            &mut troubles.holding
        }
        .push(trouble);
    }
    if let Some((subject, wanted)) = subject.zip(wanted.as_ref().and_then(|wanted| wanted.first()))
        && operator.blockers.is_empty()
    {
        path::check(evaluation, subject, wanted, &mut troubles);
    }
    troubles
}

impl Evaluation<'_> {
    /// Why the Subscription's operator waits, in the order in which status and the command line show it.
    pub fn holds_on(&self, subscription: &Subscription) -> Vec<HoldStatus> {
        let troubles = self
            .troubles
            .get(&subscription.meta.name)
            .map_or(&[][..], |troubles| &troubles.holding);
        let mut holds: Vec<_> = troubles
            .iter()
            .map(|trouble| trouble.describe(Some(subscription)))
            .collect();
        let after_a_failure = usize::from(matches!(troubles.first(), Some(Trouble::Failed(..))));
        holds.splice(
            after_a_failure..after_a_failure,
            self.verdict_on(subscription),
        );
        holds
    }

    /// Why the Subscription's pending CSV is not being approved.
    pub fn verdict_on(&self, subscription: &Subscription) -> Option<HoldStatus> {
        let pending = subscription.pending_csv()?;
        let plan = self.decision.waiting_plan(pending)?;
        Some(plan.why_waiting(plan.csv(pending)?)?.describe(pending))
    }
}
