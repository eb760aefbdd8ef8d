//! The parts of the index, and the changes that concern it as a whole.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use plangate_api::{Inventory, Kind};
use plangate_resolver::Line;
use tokio::time::Instant;

use super::entry::{Entry, Unreported};
use super::histories::Histories;
use super::packages::Packages;
use super::policies::Policies;
use super::removed_claims::RemovedClaims;
use super::upgrades::Upgrades;
use super::watches::{Outage, Watches};
use crate::options::Options;
use crate::wake::{ReconcileKey, Wake};

pub(crate) type SharedIndex = Arc<Mutex<Index>>;

pub(crate) struct Index {
    pub options: Arc<Options>,
    pub inventory: Inventory,
    pub policies: Policies,
    pub removed_claims: RemovedClaims,
    pub packages: Packages,
    pub upgrades: Upgrades,
    /// `None` without `--max-concurrent-upgrades`.
    pub line: Option<Line>,
    /// The namespaces that have changed since it last moved.
    pub(super) unread_by_the_line: BTreeSet<String>,
    pub histories: Histories,
    pub watches: Watches,
    /// As of when it is known to have every change to every policy.
    pub policies_confirmed: Option<Instant>,
    /// By namespace: the plans that others have approved, until a reconcile has checked them.
    pub approved_by_others: HashMap<String, Vec<String>>,
    /// The time of the newest compliance record of any policy.
    pub(super) last_record: Timestamp,
    /// Reconciles wait for this, so that the first decisions are not made on half the picture.
    pub has_started: bool,
}

impl Index {
    pub fn new(options: Arc<Options>) -> Self {
        Self {
            line: options.max_concurrent_upgrades.map(Line::new),
            unread_by_the_line: BTreeSet::new(),
            histories: Histories::default(),
            options,
            inventory: Inventory::default(),
            policies: Policies::default(),
            removed_claims: RemovedClaims::default(),
            packages: Packages::default(),
            upgrades: Upgrades::default(),
            watches: Watches::default(),
            policies_confirmed: None,
            approved_by_others: HashMap::new(),
            last_record: Timestamp::UNIX_EPOCH,
            has_started: false,
        }
    }

    #[must_use]
    pub fn start(&mut self) -> Vec<Wake> {
        self.has_started = true;
        self.everywhere()
    }

    /// Forgets what this replica meant to report when it last led, and starts from what is stored.
    #[must_use]
    pub fn take_over(&mut self, now: Instant) -> Vec<Wake> {
        let names: Vec<_> = self.policies.names().cloned().collect();
        let mut wakes = self.everywhere();
        wakes.push(self.histories.forget(now));
        for name in names {
            if let Some(entry) = self.policies.get_mut(&name) {
                entry.unreported = Unreported::default();
            }
            wakes.push(Wake::Status(name));
        }
        wakes
    }

    /// A reconcile of every namespace in which there can be something to do.
    pub(super) fn everywhere(&self) -> Vec<Wake> {
        if !self.has_started {
            return Vec::new();
        }
        let subscriptions = self.inventory.subscriptions.iter();
        let subscribed = subscriptions.map(|subscription| &subscription.meta.namespace);
        let namespaces = self.policies.namespaces().chain(subscribed);
        let mut wakes: Vec<_> = namespaces.map(|name| Wake::namespace(name)).collect();
        if self.policies.any_aimed_at(None) {
            wakes.push(Wake::Reconcile(ReconcileKey::Unresolved));
        }
        wakes
    }

    /// Notes that a kind's watch has failed, or with `None` that it works.
    pub(super) fn set_outage(&mut self, kind: Kind, outage: Option<Outage>) -> Vec<Wake> {
        let was_stopped = self.watches.vital_outage().is_some();
        let lasting_before = self.watches.lasting_outage().cloned();
        self.watches.set_outage(kind, outage);

        let mut wakes = Vec::new();
        if was_stopped && self.watches.vital_outage().is_none() {
            wakes = self.everywhere();
        }
        // Every policy's `Degraded` condition names it.
        if self.watches.lasting_outage() != lasting_before.as_ref() {
            wakes.extend(self.policies.names().cloned().map(Wake::Status));
        }
        wakes
    }
}

/// A reconcile of the namespace at which the policy is aimed.
pub(super) fn reconcile_for(entry: &Entry) -> Wake {
    Wake::Reconcile(ReconcileKey::of(&entry.resolved))
}
