//! One namespace, indexed by package.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use jiff::Timestamp;
use plangate_api::{
    Inventory,
    catalog::{CatalogPackage, Channel},
    keys,
    olm::{Csv, Subscription},
    plan::Plan,
};

use crate::{
    claim::Claim,
    inspection::Inspections,
    order::{Turn, Waits},
    package::{GoverningPolicy, Package},
    vetoes,
    vetoes::RemovedClaim,
};

/// Everything that a decision depends on.
#[derive(Clone, Copy)]
pub struct DecisionInput<'a> {
    pub namespace: &'a str,
    pub inventory: &'a Inventory,
    /// Those aimed at other namespaces are ignored.
    pub claims: &'a [Claim],
    /// Those of this namespace that the controller saw go.
    pub removed_claims: &'a [RemovedClaim],
    /// The Namespace whose annotation pauses plangate here.
    pub paused_by: Option<&'a str>,
    pub listings: &'a Listings<'a>,
    /// The answers to [`Decision::needs`](crate::Decision::needs).
    pub inspections: &'a Inspections,
    pub waits: &'a Waits,
    pub turn: &'a Turn,
    /// By plan UID: [`Decision::outdated_since`](crate::Decision::outdated_since) of the decision
    /// before.
    pub outdated_since: &'a HashMap<String, Timestamp>,
    pub now: Timestamp,
}

impl<'a> DecisionInput<'a> {
    /// With nothing but the namespace's objects, which is enough to tell its operators' states.
    pub fn bare(namespace: &'a str, inventory: &'a Inventory, now: Timestamp) -> Self {
        static LISTINGS: LazyLock<Listings> = LazyLock::new(HashMap::new);
        static OUTDATED: LazyLock<HashMap<String, Timestamp>> = LazyLock::new(HashMap::new);
        static INSPECTIONS: Inspections = Inspections::new();
        static WAITS: Waits = Waits::new();
        Self {
            namespace,
            inventory,
            claims: &[],
            removed_claims: &[],
            paused_by: None,
            listings: &LISTINGS,
            inspections: &INSPECTIONS,
            waits: &WAITS,
            turn: &Turn::Unlimited,
            outdated_since: &OUTDATED,
            now,
        }
    }
}

/// Whether OLM must not approve by itself beside any claim here: the guard would refuse it, or it
/// would take no turn.
pub fn every_claim_restricts(inventory: &Inventory, namespace: &str, has_a_limit: bool) -> bool {
    has_a_limit
        || inventory
            .namespace(namespace)
            .is_some_and(|it| it.is_guarded())
}

/// By package, where the package server has answered for its Subscription's catalog.
pub type Listings<'a> = HashMap<&'a str, Listing<'a>>;

/// What a catalog has of the channel that a Subscription follows.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    /// `None` if it has no such package.
    pub catalog_package: Option<&'a CatalogPackage>,
    /// `None` if it has no such package or channel.
    pub channel: Option<&'a Channel>,
    /// When the package server was asked. An answer from before a CSV was offered says nothing
    /// about it.
    pub asked: Timestamp,
}

pub(crate) struct PackageIndex<'a> {
    pub input: DecisionInput<'a>,
    pub subscriptions: &'a [Subscription],
    pub csvs: &'a [Csv],
    pub plans: &'a [Plan],
    /// By package.
    pub governors: BTreeMap<&'a str, GoverningPolicy<'a>>,
    /// Those that could concern this namespace, sorted by policy.
    pub claims: Vec<&'a Claim>,
    /// By package: the claims that are gone and still veto.
    pub removed: BTreeMap<String, RemovedClaim>,
    pub lapsed_veto: Option<Claim>,
    /// Some claim keeps OLM from approving by itself.
    pub restricted: bool,
    packages: HashMap<&'a str, Package<'a>>,
    /// Claims whose package or namespace is not known, sorted by policy.
    unresolved: Vec<&'a Claim>,
}

static NOTHING: Package<'static> = Package {
    subscriptions: Vec::new(),
    csvs: Vec::new(),
    claims: Vec::new(),
};

impl<'a> PackageIndex<'a> {
    pub fn new(input: DecisionInput<'a>) -> Self {
        let DecisionInput {
            namespace,
            inventory,
            ..
        } = input;
        let subscriptions = inventory.subscriptions.in_namespace(namespace);
        let csvs = inventory.csvs.in_namespace(namespace);
        let mut packages: HashMap<&str, Package> = HashMap::new();
        for subscription in subscriptions {
            packages
                .entry(&subscription.spec.package)
                .or_default()
                .subscriptions
                .push(subscription);
        }
        for csv in csvs {
            if let Some(package) = csv.bundle.package() {
                packages.entry(package).or_default().csvs.push(csv);
            } else if let Some(subscription) = subscriptions
                .iter()
                .find(|s| csv.belongs_to(&s.spec.package))
            {
                packages
                    .entry(&subscription.spec.package)
                    .or_default()
                    .csvs
                    .push(csv);
            }
        }
        let here = |claim: &&Claim| {
            claim
                .namespace
                .as_ref()
                .is_none_or(|target| target == namespace)
        };
        let mut claims: Vec<_> = input.claims.iter().filter(here).collect();
        claims.sort_by_key(|claim| &claim.policy);
        let mut unresolved = Vec::new();
        for &claim in &claims {
            match &claim.package {
                Some(package) if claim.is_exact() => {
                    packages.entry(package).or_default().claims.push(claim)
                }
                _ => unresolved.push(claim),
            }
        }
        let removed = vetoes::standing(subscriptions, input.removed_claims, &packages, input.now);
        let mut governors = BTreeMap::new();
        for (name, package) in &packages {
            if let Ok(governing) = package.governing()
                && !removed.contains_key(*name)
            {
                governors.insert(*name, governing);
            }
        }
        let mut index = Self {
            input,
            subscriptions,
            csvs,
            plans: inventory.plans.in_namespace(namespace),
            governors,
            claims,
            removed,
            lapsed_veto: vetoes::lapsed_veto(subscriptions),
            restricted: false,
            packages,
            unresolved,
        };
        index.restricted = index.removed.values().any(|removed| removed.restricted)
            || index
                .claims
                .iter()
                .any(|claim| index.is_restricted_by(claim));
        index
    }

    /// A policy that only lacks its namespace concerns just those that have its package.
    pub fn is_restricted_by(&self, claim: &Claim) -> bool {
        match (&claim.package, &claim.namespace) {
            (Some(package), None) => self.packages.contains_key(package.as_str()),
            _ => {
                let input = self.input;
                let has_a_limit = *input.turn != Turn::Unlimited;
                claim.restricts()
                    || every_claim_restricts(input.inventory, input.namespace, has_a_limit)
            }
        }
    }

    pub fn channel(&self, package: &str) -> Option<&'a Channel> {
        self.input.listings.get(package)?.channel
    }

    pub fn package(&self, name: &str) -> &Package<'a> {
        self.packages.get(name).unwrap_or(&NOTHING)
    }

    /// The first claim that could turn out to be for this package.
    pub fn unresolved_claim(&self, package: &str) -> Option<&'a Claim> {
        self.unresolved
            .iter()
            .copied()
            .find(|claim| claim.package.as_ref().is_none_or(|name| name == package))
    }

    /// No policy speaks for the package, and no person subscribed to it by hand.
    pub fn may_be_dependency(&self, name: &str) -> bool {
        let package = self.package(name);
        package.claims.is_empty()
            && self.unresolved_claim(name).is_none()
            && !self.removed.contains_key(name)
            && package
                .subscriptions
                .iter()
                .all(|subscription| subscription.is_derived())
    }

    pub fn csv(&self, name: &str) -> Option<&'a Csv> {
        self.input.inventory.csvs.get(self.input.namespace, name)
    }

    /// When the CSV was first listed or on offer: as recorded on its Subscription, or the creation of the
    /// oldest plan with it.
    pub fn offered(&self, csv: &str, subscription: Option<&Subscription>) -> Timestamp {
        let planned = self
            .plans
            .iter()
            .filter(|plan| plan.csv(csv).is_some())
            .filter_map(|p| p.meta.creation_timestamp);
        let recorded =
            subscription.and_then(|subscription| recorded_offers(subscription).remove(csv));
        planned.chain(recorded).min().unwrap_or(self.input.now)
    }
}

pub(crate) fn recorded_offers(subscription: &Subscription) -> BTreeMap<String, Timestamp> {
    let record = subscription.meta.annotations.get(keys::OFFERED);
    record
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}
