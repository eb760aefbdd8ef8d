//! Asks for the inspections that a decision calls for.

use std::time::Duration;

use plangate_api::ObjectKey;
use plangate_resolver::{Decision, UpgradeKey};
use tokio::time::Instant;

use crate::index::Index;
use crate::wake::Wake;

/// Most inspections take a moment, and a status that told of each would only flicker.
const UNREPORTED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Asked {
    pub wakes: Vec<Wake>,
    /// Until then, the decision is about to change and not worth reporting.
    pub provisional_until: Option<Instant>,
    /// When a held upgrade is next due for another inspection.
    pub next: Option<Instant>,
}

pub(super) fn ask(index: &mut Index, namespace: &str, decision: &Decision, now: Instant) -> Asked {
    let mut asked = Asked::default();
    let mut oldest = None;
    for upgrade in &decision.needs {
        let (since, wake) = index.upgrades.ask(upgrade, now);
        asked.wakes.extend(wake);
        oldest = oldest.into_iter().chain([since]).min();
    }
    asked.provisional_until = oldest
        .map(|since| since + UNREPORTED_FOR)
        .filter(|until| *until > now);

    for plan in &decision.plans {
        for (csv, _) in plan.holds().filter(|(_, hold)| hold.may_pass_unseen()) {
            let key = UpgradeKey {
                plan: ObjectKey::new(namespace, &plan.name),
                csv: csv.name.clone(),
            };
            match index.upgrades.again_at(&key) {
                Some(due) if due <= now => asked.wakes.extend(index.upgrades.ask_again(&key, now)),
                due => asked.next = asked.next.into_iter().chain(due).min(),
            }
        }
    }
    asked
}
