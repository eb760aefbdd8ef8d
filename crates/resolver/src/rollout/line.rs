//! Who may start an upgrade next, under `--max-concurrent-upgrades`.
//!
//! A namespace whose upgrade lacks only its turn says so on the Subscription, with the time. So the
//! order, like what is under way, can be read from the cluster after any restart.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use plangate_api::{Inventory, ObjectKey, keys, olm::Subscription};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::under_way::{UnderWay, under_way};
use crate::{
    action::AnnotationPatch,
    index::{DecisionInput, PackageIndex},
    order::{Congestion, Turn},
};

/// Approvals are made one at a time, in order. One that takes longer than this keeps its turn, and
/// the next goes past it.
const HOLDS_UP_THE_NEXT: SignedDuration = SignedDuration::from_secs(10);

/// The stored form of [`keys::READY`].
#[derive(Deserialize, Serialize)]
struct Ready {
    csv: String,
    since: Timestamp,
}

fn ready_since(subscription: &Subscription) -> Option<Timestamp> {
    let ready: Ready =
        serde_json::from_str(subscription.meta.annotations.get(keys::READY)?).ok()?;
    (subscription.pending_csv() == Some(&ready.csv)).then_some(ready.since)
}

/// Marks the Subscriptions of these names as ready, and no others.
pub(crate) fn ready_marks(input: DecisionInput, ready: &[String]) -> Vec<AnnotationPatch> {
    let mut patches = Vec::new();
    for subscription in input.inventory.subscriptions.in_namespace(input.namespace) {
        let csv = subscription.pending_csv();
        let value = match csv.filter(|_| ready.contains(&subscription.meta.name)) {
            Some(_) if ready_since(subscription).is_some() => continue,
            Some(csv) => {
                let (csv, since) = (csv.to_owned(), input.now);
                Some(json!(Ready { csv, since }).to_string())
            }
            None if subscription.meta.annotations.has(keys::READY) => None,
            None => continue,
        };
        patches.push(AnnotationPatch::new(subscription, keys::READY, value));
    }
    patches
}

pub struct Line {
    limit: usize,
    /// By namespace; none is empty.
    under_way: BTreeMap<String, Vec<UnderWay>>,
    ready_since: BTreeMap<String, Timestamp>,
    /// The same, in order.
    waiting: BTreeSet<(Timestamp, String)>,
    /// Those that have been given a turn and may be using it this moment, with since when.
    granted: Vec<(String, Timestamp)>,
}

impl Line {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            under_way: BTreeMap::new(),
            ready_since: BTreeMap::new(),
            waiting: BTreeSet::new(),
            granted: Vec::new(),
        }
    }

    /// Reads one namespace afresh.
    pub fn update(&mut self, inventory: &Inventory, namespace: &str, now: Timestamp) {
        let index = PackageIndex::new(DecisionInput::bare(namespace, inventory, now));
        let upgrades = under_way(&index);
        let has_used_a_turn =
            upgrades.len() > self.under_way.remove(namespace).map_or(0, |it| it.len());
        if !upgrades.is_empty() {
            self.under_way.insert(namespace.to_owned(), upgrades);
        }

        // A paused namespace keeps its marks, and with them its place for later.
        let is_paused = inventory
            .namespace(namespace)
            .is_some_and(|it| it.is_paused());
        let since = index.subscriptions.iter().filter_map(ready_since).min();
        let since = since.filter(|_| !is_paused);
        let before = self.ready_since.remove(namespace);
        if let Some(before) = before {
            self.waiting.remove(&(before, namespace.to_owned()));
        }
        if let Some(since) = since {
            self.ready_since.insert(namespace.to_owned(), since);
            self.waiting.insert((since, namespace.to_owned()));
        }
        if has_used_a_turn || since != before {
            self.granted.retain(|(name, _)| name != namespace);
        }
    }

    /// Gives the next in line its turn, if one is free.
    pub fn advance(&mut self, now: Timestamp) {
        let is_approving =
            |(_, since): &(_, Timestamp)| now.duration_since(*since) < HOLDS_UP_THE_NEXT;
        if self.granted.len() >= self.free() || self.granted.iter().any(is_approving) {
            return;
        }
        let next = self.waiting().find(|name| self.place_of(name).is_none());
        if let Some(name) = next.map(str::to_owned) {
            self.granted.push((name, now));
        }
    }

    /// Those that were granted one and may use it, since somebody else can have taken a turn too.
    pub fn may_start(&self) -> impl Iterator<Item = &str> {
        let granted = self.granted.iter().take(self.free());
        granted.map(|(name, _)| name.as_str())
    }

    pub fn turn(&self, namespace: &str) -> Turn {
        self.turn_at(self.place_of(namespace))
    }

    /// As [`Self::turn`] will be once the controller has gone down the line.
    pub fn forecast(&self, namespace: &str) -> Turn {
        let ahead = self.waiting().take_while(|name| *name != namespace);
        self.turn_at(Some(ahead.take(self.limit).count()))
    }

    /// In order.
    pub fn waiting(&self) -> impl Iterator<Item = &str> {
        self.waiting.iter().map(|(_, name)| name.as_str())
    }

    /// With their namespaces.
    pub fn under_way(&self) -> impl Iterator<Item = (&str, &UnderWay)> {
        let namespaces = self.under_way.iter();
        namespaces.flat_map(|(name, all)| all.iter().map(move |it| (name.as_str(), it)))
    }

    pub fn congestion(&self) -> Congestion {
        let failed = self
            .under_way()
            .filter_map(|(namespace, it)| Some(ObjectKey::new(namespace, it.failed.as_ref()?)));
        let mut failed: Vec<_> = failed.collect();
        if failed.len() < self.limit {
            failed.clear();
        }
        Congestion {
            limit: self.limit,
            failed,
        }
    }

    pub fn free(&self) -> usize {
        self.limit.saturating_sub(self.under_way().count())
    }

    fn place_of(&self, namespace: &str) -> Option<usize> {
        self.granted.iter().position(|(name, _)| name == namespace)
    }

    fn turn_at(&self, place: Option<usize>) -> Turn {
        if place.is_some_and(|place| place < self.free()) {
            Turn::Granted
        } else {
            Turn::Denied(self.congestion())
        }
    }
}
