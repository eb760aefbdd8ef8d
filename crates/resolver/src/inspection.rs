//! What a gate asks to have read about an upgrade, and the answer.

use std::collections::BTreeMap;

use plangate_api::{ObjectKey, review::ReviewClass};
use plangate_bundle::{Excerpt, Failure};

/// One CSV of one plan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UpgradeKey {
    pub plan: ObjectKey,
    pub csv: String,
}

/// An upgrade to inspect, with all that the answer depends on and that a watch can tell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Upgrade {
    pub key: UpgradeKey,
    /// The plan's resource version.
    pub plan_version: String,
    /// The installed CSV. `None` for a new dependency.
    pub from: Option<String>,
    /// The OperatorGroup's `status.namespaces`.
    pub targets: Vec<String>,
}

pub type Inspections = BTreeMap<UpgradeKey, Inspection>;

#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub upgrade: Upgrade,
    pub outcome: Result<Findings, Obstacle>,
}

/// All that is kept of a bundle: a few kB at most.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Of the content. `None` where a command could not look at it.
    pub digest: Option<String>,
    /// Why OLM would fail on it.
    pub failures: Vec<Failure>,
    /// What the running operator says against any upgrade.
    pub not_upgradeable: Option<String>,
    pub changes: BTreeMap<ReviewClass, Excerpt>,
    /// What could not be looked at, each with why.
    pub unchecked: Vec<String>,
}

/// Why an upgrade could not be inspected.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("its content is gone from ConfigMap {0}")]
    ContentGone(ObjectKey),
    #[error("there is no right to get {resource} {name}")]
    Forbidden { resource: String, name: ObjectKey },
    #[error("{0}")]
    Content(plangate_bundle::Error),
    #[error("{0}")]
    Request(String),
}
