//! Finds each operator's troubles.

mod path;
mod way_out;

use std::collections::BTreeMap;

use plangate_api::olm::Subscription;
use plangate_resolver::{Blocker, Conflict, Failure, Start};

use crate::{
    abandoned,
    evaluation::Evaluation,
    resolved::Validity,
    trouble::{Trouble, Troubles},
    with_objects::PolicyWithObjects,
};

/// By Subscription; only those that have any, or soon may.
pub(crate) fn troubles(evaluation: &Evaluation) -> BTreeMap<String, Troubles> {
    let mut all = BTreeMap::new();
    for subscription in evaluation.input.subscriptions() {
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

fn of(
    evaluation: &Evaluation,
    subscription: &Subscription,
    policy: Option<&PolicyWithObjects>,
) -> Troubles {
    let mut troubles = Troubles::default();
    let Some(operator) = evaluation.decision.operators.get(&subscription.meta.name) else {
        return troubles;
    };
    // OLM copies the config into a Deployment, and quotes the API server's refusal of that.
    let may_quote_a_secret = policy.is_some_and(|policy| match &policy.validity {
        Validity::Valid(validated) => validated.sensitive,
        Validity::Invalid(_) | Validity::Pending(_) => policy.resolved.templated,
    });
    if let Some(failure) = operator.state.failure() {
        let words = if may_quote_a_secret {
            String::new()
        } else {
            failure.words.clone()
        };
        let way_out = way_out::way_out(evaluation, subscription, policy, failure);
        troubles.holding.push(Trouble::Failed(
            Failure {
                words,
                ..failure.clone()
            },
            way_out,
        ));
    }
    let desired = policy.and_then(|policy| path::desired(evaluation, policy, operator));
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
        // An operator that has nothing left to install loses nothing while a neighbor blocks OLM.
        let is_done =
            desired.as_ref().is_some_and(Vec::is_empty) && blocker.is_a_neighbors(subscription);
        if is_done {
            troubles.harmless.push(trouble);
        } else {
            troubles.holding.push(trouble);
        }
    }
    if let Some((policy, desired)) =
        policy.zip(desired.as_ref().and_then(|desired| desired.first()))
        && operator.blockers.is_empty()
    {
        path::check(evaluation, policy, desired, &mut troubles);
    }
    troubles
}
