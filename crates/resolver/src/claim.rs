//! What an enforced policy means for approvals.

use std::sync::Arc;

use jiff::SignedDuration;
use plangate_api::{
    Name,
    catalog::{Channel, Entry},
    olm::Subscription,
    spec::{Dependencies, Neighbors, SharedPlans},
};
use semver::Version;
use serde_json::Value;

use crate::{equivalence, range::VersionRange, window::Window};

/// An enforced policy's say over one package in one namespace. It needs no label.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub policy: Name,
    pub generation: i64,
    /// `None` while it could turn out to be any package.
    pub package: Option<String>,
    /// `None` while it could turn out to be any namespace.
    pub namespace: Option<String>,
    pub stance: Stance,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stance {
    /// A valid `musthave` policy.
    Wants(Arc<Rules>),
    /// A valid `musthave` policy whose operator already serves this namespace from the one named.
    ProvidedFrom(String, Arc<Rules>),
    /// A `mustnothave` policy.
    Forbids,
    /// With what is wrong.
    Invalid(String),
    /// With what it waits for.
    Unresolved(String),
}

impl Claim {
    /// Whether both package and namespace are known.
    pub fn is_exact(&self) -> bool {
        self.package.is_some() && self.namespace.is_some()
    }

    /// Whether OLM must be kept from approving plans by itself.
    pub fn restricts(&self) -> bool {
        match &self.stance {
            Stance::Wants(rules) | Stance::ProvidedFrom(_, rules) => rules.restrict(),
            Stance::Forbids | Stance::Invalid(_) | Stance::Unresolved(_) => true,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub subscription: Wanted,
    pub versions: Versions,
    /// `upgradeApproval: Automatic`.
    pub upgrades: bool,
    pub minimum_age: Option<SignedDuration>,
    pub windows: Vec<Window>,
    pub dependencies: Dependencies,
    pub shared_plans: SharedPlans,
    pub neighbors: Neighbors,
}

impl Rules {
    fn restrict(&self) -> bool {
        !self.versions.allow_any()
            || !self.upgrades
            || self.minimum_age.is_some()
            || !self.windows.is_empty()
            || self.dependencies == Dependencies::None
    }

    /// The version rules: listed, in range, or the policy's own `startingCSV`.
    pub fn allow(&self, csv: &str, version: Option<&Version>) -> bool {
        self.versions.allow_any()
            || self.versions.names.iter().any(|name| name == csv)
            || self.subscription.starting_csv.as_deref() == Some(csv)
            || self.versions.range.as_ref().zip(version).is_some_and(|(range, version)| range.contains(version))
    }

    /// The channel's highest version that the version rules allow.
    pub fn newest_allowed<'a>(&self, channel: &'a Channel) -> Option<&'a Entry> {
        let allowed = channel.entries.iter().filter(|entry| self.allow(&entry.name, entry.version.as_ref()));
        allowed.max_by_key(|entry| (&entry.version, &entry.name))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Versions {
    pub names: Vec<String>,
    pub range: Option<VersionRange>,
}

impl Versions {
    pub fn allow_any(&self) -> bool {
        (self.names.is_empty() && self.range.is_none()) || self.names.iter().any(|name| name == "*")
    }
}

/// What a policy states of its Subscription. What it leaves out is never compared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub channel: Option<String>,
    pub source: Option<String>,
    pub source_namespace: Option<String>,
    pub starting_csv: Option<String>,
    pub config: Option<Value>,
}

impl Wanted {
    /// The fields of `spec` that differ from what is stated, with the stated values.
    pub fn differences(&self, subscription: &Subscription) -> Vec<(&'static str, Value)> {
        let live = &subscription.spec;
        let texts = [
            ("channel", &self.channel, &live.channel),
            ("source", &self.source, &live.source),
            ("sourceNamespace", &self.source_namespace, &live.source_namespace),
            ("startingCSV", &self.starting_csv, &live.starting_csv),
        ];
        let texts = texts.into_iter().filter_map(|(field, stated, live)| {
            stated.as_deref().filter(|stated| stated != live).map(|stated| (field, stated.into()))
        });
        let config = self.config.as_ref().filter(|stated| !equivalence::same(stated, &live.config));
        texts.chain(config.map(|stated| ("config", stated.clone()))).collect()
    }
}
