//! One operator's ledger, beside all that its namespace shows of it.

use std::cell::OnceCell;
use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    history::Record,
    olm::Subscription,
    plan::{Plan, PlannedCsv},
};
use semver::Version;

use super::ledger::{Change, Ledger};
use super::source::{PolicyMetadata, StoredGrant, stored_grants};
use crate::{claim::Claim, index::PackageIndex};

/// Times come from OLM's clock and the API server's, and in whole seconds.
const CLOCKS_DIFFER_BY: SignedDuration = SignedDuration::from_mins(1);

/// A CSV of an approved plan.
pub(super) struct Step<'a> {
    pub plan: &'a Plan,
    pub csv: &'a PlannedCsv,
    /// The plan's, which are read at most once.
    pub grants: &'a OnceCell<Option<HashMap<String, StoredGrant>>>,
}

/// A CSV that has come, or is about to.
pub(super) struct Arrival<'a> {
    pub name: &'a str,
    pub version: Option<&'a Version>,
    pub replaces: &'a str,
    pub time: Timestamp,
    pub step: Option<&'a Step<'a>>,
}

pub(super) struct Operator<'a, 'p> {
    pub index: &'a PackageIndex<'a>,
    pub policies: PolicyMetadata<'p>,
    pub package: &'a str,
    /// Its own, or that of the operator that it is a dependency of.
    pub claim: Option<&'a Claim>,
    /// In the order in which they ran.
    pub steps: &'a [Step<'a>],
    pub ledger: Ledger,
    pub changes: Vec<Change>,
}

impl<'a> Operator<'a, '_> {
    pub fn amend(&mut self, edit: impl FnOnce(&mut Record)) {
        self.changes.extend(self.ledger.amend(edit));
    }

    pub fn subscription(&self) -> Option<&'a Subscription> {
        self.index
            .package(self.package)
            .subscriptions
            .first()
            .copied()
    }
}

impl Step<'_> {
    pub fn grant(&self) -> Option<&StoredGrant> {
        let grants = self.grants.get_or_init(|| stored_grants(self.plan));
        grants.as_ref()?.get(&self.csv.name)
    }
}

pub(super) fn is_about_as_late(time: Timestamp, other: Timestamp) -> bool {
    other.duration_since(time) <= CLOCKS_DIFFER_BY
}
