//! Everything that the evaluation of one namespace depends on.

use std::collections::HashMap;

use jiff::Timestamp;
use plangate_api::{
    Inventory, ObjectKey, Stored, Table,
    olm::{Csv, Subscription},
    plan::Plan,
    status::Status,
};
use plangate_resolver::{Inspections, RemovedClaim, Turn};

use crate::{catalog_packages::PackageCache, resolved::ResolvedPolicy};

/// A policy with its namespace filled in by [`ResolvedPolicy::locate`], and its newest status.
#[derive(Clone, Copy)]
pub struct PolicyInput<'a> {
    pub resolved: &'a ResolvedPolicy,
    pub status: &'a Status,
}

/// Every policy of the cluster, by name.
pub trait Directory {
    fn find(&self, name: &ObjectKey) -> Option<PolicyInput<'_>>;
}

impl Directory for HashMap<&ObjectKey, PolicyInput<'_>> {
    fn find(&self, name: &ObjectKey) -> Option<PolicyInput<'_>> {
        self.get(name).copied()
    }
}

#[derive(Clone, Copy)]
pub struct EvaluationInput<'a> {
    /// `None` assesses the policies whose namespace is not known. It has no objects and no plans.
    pub namespace: Option<&'a str>,
    pub inventory: &'a Inventory,
    /// At least those aimed at this namespace and those whose namespace is not known. Others are
    /// ignored.
    pub policies: &'a [PolicyInput<'a>],
    /// For the policies that `after` names.
    pub directory: &'a dyn Directory,
    pub turn: &'a Turn,
    /// The claims on this namespace that the controller has lately seen go.
    pub removed_claims: &'a [RemovedClaim],
    pub catalog_packages: &'a PackageCache,
    /// The answers to `Decision::needs`.
    pub inspections: &'a Inspections,
    /// The Namespace whose pause applies everywhere.
    pub own_namespace: Option<&'a str>,
    /// `Decision::outdated_since` of the evaluation before.
    pub outdated_since: &'a HashMap<String, Timestamp>,
    pub now: Timestamp,
}

impl<'a> EvaluationInput<'a> {
    fn here<T: Stored>(&self, table: &'a Table<T>) -> &'a [T] {
        self.namespace
            .map_or(&[], |namespace| table.in_namespace(namespace))
    }

    pub(crate) fn subscriptions(&self) -> &'a [Subscription] {
        self.here(&self.inventory.subscriptions)
    }

    pub(crate) fn csvs(&self) -> &'a [Csv] {
        self.here(&self.inventory.csvs)
    }

    pub(crate) fn plans(&self) -> &'a [Plan] {
        self.here(&self.inventory.plans)
    }

    pub(crate) fn subscription(&self, name: &str) -> Option<&'a Subscription> {
        self.inventory.subscriptions.get(self.namespace?, name)
    }

    pub(crate) fn csv(&self, name: &str) -> Option<&'a Csv> {
        self.inventory.csvs.get(self.namespace?, name)
    }

    pub(crate) fn plan(&self, name: &str) -> Option<&'a Plan> {
        self.inventory.plans.get(self.namespace?, name)
    }
}
