//! Makes holds known beyond the policies' status: in the metrics, and as Events where there is
//! none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use plangate_api::status::{HoldReason, HoldStatus};
use plangate_policy::Trouble;
use plangate_resolver::{Decision, Hold, JudgedCsv};

use super::outcome::Outcome;
use super::view::NamespaceView;
use crate::events::{Event, EventReason};
use crate::metrics::Held;

/// A namespace's holds as its last reconcile left them.
#[derive(Default)]
pub(super) struct Holds {
    pub current: Arc<[Held]>,
    /// By package: its held CSV and since when, kept while OLM replaces the plan.
    first_held: HashMap<String, (String, Timestamp)>,
    /// The IDs of the Events about holds that still stand.
    announced: HashSet<String>,
}

impl Holds {
    /// Whether a verdict has kept the package's CSV waiting.
    pub fn has_held(&self, package: &str) -> bool {
        self.current
            .iter()
            .any(|it| !it.transient && it.package == package)
    }

    /// Returns the Events about holds that are new, and that no policy's status tells of.
    pub fn update(&mut self, view: NamespaceView, outcome: &Outcome) -> Vec<Event> {
        self.first_held.retain(|package, (csv, _)| {
            let mut subscriptions = view.subscriptions().iter();
            subscriptions.any(|it| it.spec.package == *package && it.installed_csv() != Some(csv))
        });
        let claimed = outcome
            .exact_claims()
            .filter_map(|claim| claim.package.as_deref());
        let claimed: HashSet<_> = claimed.collect();
        let (mut current, mut events) = (Vec::new(), Vec::new());
        // Where no policy is enforced, plans are none of our business.
        if !claimed.is_empty() {
            let waiting = waiting_csvs(&outcome.decision);
            for (csv, hold) in &waiting {
                current.push(self.held(csv, hold));
            }
            current.extend(self.troubled(outcome, &claimed, view.now.wall));
            events = unclaimed_holds(view, outcome, &waiting, &claimed);
        }
        self.current = current.into();

        let known = std::mem::take(&mut self.announced);
        let mut news = Vec::new();
        for event in events {
            if self.announced.insert(event.id()) && !known.contains(&event.id()) {
                news.push(event);
            }
        }
        news
    }

    fn held(&mut self, csv: &JudgedCsv, hold: &Hold) -> Held {
        let package = csv.package.clone().unwrap_or_default();
        let since = match self.first_held.get(&package) {
            Some((name, since)) if *name == csv.name => csv.offered.min(*since),
            _ => csv.offered,
        };
        self.first_held
            .insert(package.clone(), (csv.name.clone(), since));
        Held {
            package,
            reason: hold.reason(),
            deliberate: hold.is_deliberate(),
            transient: is_transient(hold),
            since,
        }
    }

    /// The operators that something other than a verdict keeps from going on.
    fn troubled(&self, outcome: &Outcome, claimed: &HashSet<&str>, now: Timestamp) -> Vec<Held> {
        let mut starts = HashMap::new();
        for troubles in outcome.troubles.values() {
            for trouble in &troubles.holding {
                let since = match trouble {
                    Trouble::Failed(failure, _) => failure.since,
                    _ => None,
                };
                starts.insert((troubles.package.as_str(), trouble.reason()), since);
            }
        }
        // A policy can be blocked before it has a Subscription.
        for (_, assessment) in &outcome.assessments {
            if let Some(package) = assessment.package.as_deref()
                && claimed.contains(package)
                && assessment
                    .holds
                    .iter()
                    .any(|it| it.reason == HoldReason::OlmBlocked)
            {
                starts.insert((package, HoldReason::OlmBlocked), None);
            }
        }
        let before = self
            .current
            .iter()
            .map(|it| ((it.package.as_str(), it.reason), it.since));
        let before: HashMap<_, _> = before.collect();
        let mut troubled = Vec::new();
        for (key @ (package, reason), since) in starts {
            let since = before.get(&key).copied().into_iter().chain(since).min();
            troubled.push(Held {
                package: package.to_owned(),
                reason,
                deliberate: false,
                transient: true,
                since: since.unwrap_or(now),
            });
        }
        troubled
    }
}

/// An Event on the Subscription of each operator that has no policy, and waits or has failed.
fn unclaimed_holds(
    view: NamespaceView,
    outcome: &Outcome,
    waiting: &[(&JudgedCsv, Hold)],
    claimed: &HashSet<&str>,
) -> Vec<Event> {
    let mut events = Vec::new();
    let mut announce = |subscription: &str, hold: HoldStatus| {
        if let Some(subscription) = view.subscription(subscription) {
            let message = format!("{}; to release it, {}", hold.message, hold.remedy);
            events.push(Event::new(subscription, EventReason::Held, message));
        }
    };
    for (csv, hold) in waiting {
        let is_claimed = csv
            .package
            .as_deref()
            .is_some_and(|it| claimed.contains(it));
        if !is_claimed
            && !is_transient(hold)
            && let Some(subscription) = &csv.subscription
        {
            announce(subscription, csv.describe(hold));
        }
    }
    for (subscription, troubles) in &outcome.troubles {
        for trouble in &troubles.holding {
            if matches!(trouble, Trouble::Failed(..)) && !claimed.contains(&*troubles.package) {
                announce(subscription, trouble.describe(None));
            }
        }
    }
    events
}

/// Each package's CSV that waits, with the reason from the newest plan that is not outdated. A
/// superseded CSV in an old plan does not wait: its successor does.
fn waiting_csvs(decision: &Decision) -> Vec<(&JudgedCsv, Hold)> {
    let mut plans: Vec<_> = decision.plans.iter().collect();
    plans.sort_by_cached_key(|plan| plan.is_outdated());
    let (mut packages, mut waiting) = (HashSet::new(), Vec::new());
    for plan in plans {
        for csv in &plan.csvs {
            if let Some(hold) = plan.why_waiting(csv)
                && packages.insert(csv.package.as_ref().unwrap_or(&csv.name))
            {
                waiting.push((csv, hold));
            }
        }
    }
    waiting
}

/// A hold that comes and goes in the normal course of things, and is no news.
fn is_transient(hold: &Hold) -> bool {
    use HoldReason::{Outdated, PlanInProgress, Unchecked, Unpacking, UnresolvedPolicy};
    matches!(
        hold.reason(),
        Outdated | PlanInProgress | UnresolvedPolicy | Unpacking | Unchecked
    )
}
