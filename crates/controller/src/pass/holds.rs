//! Makes a namespace's holds known beyond the policies' status: in the metrics, and as Events where there is no policy.

use std::collections::{HashMap, HashSet};

use plangate_api::{
    Inventory,
    status::{HoldReason, HoldStatus},
};
use plangate_policy::Trouble;
use plangate_resolver::{Decision, Hold, JudgedCsv};

use super::{Memory, Pass, conclude::Outcome, memory::Held};
use crate::notices::Notice;

impl Pass {
    pub(super) fn note_holds(&self, inventory: &Inventory, memory: &mut Memory, outcome: &Outcome) {
        let claims = outcome.claims.iter().filter(|claim| claim.is_exact());
        let claimed: HashSet<_> = claims
            .filter_map(|claim| claim.package.as_deref())
            .collect();
        let before: HashMap<_, _> = memory
            .held
            .drain(..)
            .map(|held| ((held.package, held.reason), held.since))
            .collect();
        let subscriptions = inventory.subscriptions.in_namespace(&self.namespace);
        memory.first_held.retain(|package, (csv, _)| {
            subscriptions
                .iter()
                .any(|s| s.spec.package == *package && s.installed_csv() != Some(csv))
        });
        let already_announced = std::mem::take(&mut memory.announced);
        // Where no policy is enforced, plans are none of our business.
        if claimed.is_empty() {
            return;
        }
        let mut announce = |name: &str, said: HoldStatus| {
            let Some(subscription) = inventory.subscriptions.get(&self.namespace, name) else {
                return;
            };
            let message = format!("{}; to release it, {}", said.message, said.remedy);
            let notice = Notice::warning(&self.context, subscription, "Held", message);
            if memory.announced.insert(notice.id()) && !already_announced.contains(&notice.id()) {
                notice.announce(&self.context);
            }
        };

        for (csv, hold) in waits(&outcome.decision) {
            let (package, passing) = (csv.package.clone().unwrap_or_default(), is_passing(&hold));
            if let Some(name) = csv
                .subscription
                .as_ref()
                .filter(|_| !claimed.contains(&*package) && !passing)
            {
                announce(name, hold.describe(&csv.name));
            }
            let known = memory
                .first_held
                .get(&package)
                .filter(|(name, _)| *name == csv.name);
            let since = known.map_or(csv.offered, |(_, since)| csv.offered.min(*since));
            memory
                .first_held
                .insert(package.clone(), (csv.name.clone(), since));
            let (reason, deliberate) = (hold.reason().as_str().into(), hold.is_deliberate());
            memory.held.push(Held {
                package,
                reason,
                deliberate,
                passing,
                since,
            });
        }

        let mut troubled = HashMap::new();
        for (name, troubles) in &outcome.troubles {
            for trouble in &troubles.holding {
                let failure = if let Trouble::Failed(failure, _) = trouble {
                    Some(failure)
                } else {
                    None
                };
                if failure.is_some() && !claimed.contains(&*troubles.package) {
                    announce(name, trouble.describe(None));
                }
                troubled.insert(
                    (troubles.package.clone(), trouble.reason().as_str().into()),
                    failure.and_then(|it| it.since),
                );
            }
        }
        // A policy can be blocked before it has a Subscription.
        for (_, found) in outcome
            .assessments
            .iter()
            .filter(|(_, it)| it.holds.iter().any(|h| h.reason == HoldReason::OlmBlocked))
        {
            let package = found
                .package
                .as_deref()
                .filter(|package| claimed.contains(package));
            troubled
                .extend(package.map(|package| ((package.to_owned(), "OlmBlocked".into()), None)));
        }
        for (key, since) in troubled {
            let since = before.get(&key).copied().into_iter().chain(since).min();
            let (since, (package, reason)) =
                (since.unwrap_or_else(|| self.context.client.now()), key);
            memory.held.push(Held {
                package,
                reason,
                deliberate: false,
                passing: true,
                since,
            });
        }
        memory.held.shrink_to_fit();
    }
}

/// Each CSV that waits, once, with the reason from the newest plan that is not outdated.
fn waits(decision: &Decision) -> Vec<(&JudgedCsv, Hold)> {
    let (current, outdated): (Vec<_>, Vec<_>) =
        decision.plans.iter().partition(|plan| !plan.is_outdated());
    let mut seen = HashSet::new();
    let csvs = current
        .into_iter()
        .chain(outdated)
        .flat_map(|plan| plan.csvs.iter().map(move |csv| (plan, csv)));
    // Of one package, a superseded CSV in an old plan does not wait: its successor does.
    let waiting = csvs.filter_map(|(plan, csv)| Some((csv, plan.why_waiting(csv)?)));
    waiting
        .filter(|(csv, _)| seen.insert(csv.package.as_ref().unwrap_or(&csv.name)))
        .collect()
}

/// A hold that comes and goes in the normal course of things, and is no news.
fn is_passing(hold: &Hold) -> bool {
    matches!(
        hold,
        Hold::Outdated(_)
            | Hold::PlanInProgress { .. }
            | Hold::UnresolvedPolicy { .. }
            | Hold::Unpacking
    )
}
