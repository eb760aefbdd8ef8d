//! The inspections that reconciles have asked for, and their findings.

use std::collections::BTreeMap;
use std::time::Duration;

use plangate_api::ObjectKey;
use plangate_k8s::Backoff;
use plangate_resolver::{Findings, Inspection, Inspections, Obstacle, Upgrade, UpgradeKey};
use tokio::time::Instant;

use crate::wake::{Topic, Wake};

/// The waits between inspections of a held upgrade are this many times those of a failed request.
const SLOWER: u32 = 4;
/// They are also this many times what the last one took, so that many cannot keep a core busy.
const RESTS_PER_EFFORT: u32 = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Upgrades {
    pub inspections: Inspections,
    requests: BTreeMap<UpgradeKey, Request>,
}

struct Request {
    upgrade: Upgrade,
    /// Set from when an inspection is asked for until one has answered that.
    open_since: Option<Instant>,
    /// When the last inspection of this very upgrade began.
    last_began: Option<Instant>,
    again_at: Instant,
    backoff: Backoff,
}

impl Upgrades {
    /// Has the upgrade inspected, unless that is under way. Returns since when it has been.
    pub fn ask(&mut self, upgrade: &Upgrade, now: Instant) -> (Instant, Option<Wake>) {
        if let Some(known) = self.requests.get(&upgrade.key)
            && known.upgrade == *upgrade
            && let Some(since) = known.open_since
        {
            return (since, None);
        }
        let request = Request {
            upgrade: upgrade.clone(),
            open_since: Some(now),
            last_began: None,
            again_at: now,
            backoff: Backoff::default(),
        };
        self.requests.insert(upgrade.key.clone(), request);
        (now, Some(Wake::Inspect(upgrade.key.clone())))
    }

    pub fn ask_again(&mut self, key: &UpgradeKey, now: Instant) -> Option<Wake> {
        self.requests.get_mut(key)?.open_since.get_or_insert(now);
        Some(Wake::Inspect(key.clone()))
    }

    /// When a held upgrade is due for another inspection. `None` while one is under way.
    pub fn again_at(&self, key: &UpgradeKey) -> Option<Instant> {
        let request = self.requests.get(key)?;
        request.open_since.is_none().then_some(request.again_at)
    }

    pub fn asked(&self, key: &UpgradeKey) -> Option<&Upgrade> {
        self.requests.get(key).map(|request| &request.upgrade)
    }

    pub fn last_began(&self, key: &UpgradeKey) -> Option<Instant> {
        self.requests.get(key)?.last_began
    }

    #[must_use]
    pub fn answer(
        &mut self,
        upgrade: Upgrade,
        outcome: Result<Findings, Obstacle>,
        began: Instant,
        now: Instant,
    ) -> Vec<Wake> {
        let Some(request) = self.requests.get_mut(&upgrade.key) else {
            return Vec::new();
        };
        // Another is on its way, or one that began later has ended first.
        if request.upgrade != upgrade || request.last_began > Some(began) {
            return Vec::new();
        }
        let took = now - request.open_since.take().unwrap_or(began);
        let wait = (request.backoff.next_wait() * SLOWER).max(took * RESTS_PER_EFFORT);
        request.again_at = now + wait.min(LONGEST_WAIT);
        request.last_began = Some(began);
        let wakes = vec![
            Wake::namespace(&upgrade.key.plan.namespace),
            Wake::Waiters(Topic::Upgrades),
        ];
        self.inspections
            .insert(upgrade.key.clone(), Inspection { upgrade, outcome });
        wakes
    }

    /// For a plan that no longer waits.
    pub(super) fn forget(&mut self, plan: &ObjectKey) -> Option<Wake> {
        let first = UpgradeKey {
            plan: plan.clone(),
            csv: String::new(),
        };
        let from_there = self.requests.range(first..).map(|(key, _)| key);
        let keys: Vec<_> = from_there
            .take_while(|key| key.plan == *plan)
            .cloned()
            .collect();
        for key in &keys {
            self.requests.remove(key);
            self.inspections.remove(key);
        }
        (!keys.is_empty()).then_some(Wake::Waiters(Topic::Upgrades))
    }
}
