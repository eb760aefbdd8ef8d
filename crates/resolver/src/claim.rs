//! What an enforced policy means for approvals.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    ObjectKey,
    catalog::{Channel, Entry},
    olm::Subscription,
    review::ReviewClass,
    spec::{Dependencies, Neighbors, Recover, SharedPlans},
};
use semver::Version;
use serde_json::Value;

use crate::{
    equivalence,
    range::VersionRange,
    verdict::{Basis, Grant, JudgedCsv},
    window::Window,
};

/// An enforced policy's say over one package in one namespace. It needs no label.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub policy: ObjectKey,
    pub generation: i64,
    /// `None` while it could turn out to be any package.
    pub package: Option<String>,
    /// `None` while it could turn out to be any namespace.
    pub namespace: Option<String>,
    pub claim_kind: ClaimKind,
    /// The Namespace that is being deleted, and takes the policy or its operator with it. Its
    /// policies go in any order, so none of them grants.
    pub closing: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClaimKind {
    /// A valid `musthave` policy.
    Wants(Arc<Rules>),
    /// A valid `musthave` policy whose operator already serves this namespace from the one named.
    ProvidedFrom(String, Arc<Rules>),
    /// A `mustnothave` policy.
    Forbids(SharedPlans),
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

    pub(crate) fn grant(&self, basis: Basis) -> Grant {
        Grant {
            policy: self.policy.clone(),
            generation: self.generation,
            basis,
            digest: None,
            unchecked: Vec::new(),
            expedited: None,
        }
    }

    /// Whether it asks for this CSV, which it allows, to be split off a held plan.
    pub(crate) fn splits(&self, csv: &JudgedCsv) -> bool {
        match &self.claim_kind {
            // A recovery has taken the operator down, so it must not wait for its neighbors.
            ClaimKind::Wants(rules)
                if rules
                    .recover
                    .as_ref()
                    .is_some_and(|r| r.to == csv.name && csv.upgrade_from.is_none()) =>
            {
                true
            }
            ClaimKind::Wants(rules) => rules.shared_plans == SharedPlans::Split,
            ClaimKind::Forbids(shared_plans) => *shared_plans == SharedPlans::Split,
            ClaimKind::ProvidedFrom(..) | ClaimKind::Invalid(_) | ClaimKind::Unresolved(_) => false,
        }
    }

    /// Whether OLM must be kept from approving plans by itself.
    pub fn restricts(&self) -> bool {
        match &self.claim_kind {
            ClaimKind::Wants(rules) | ClaimKind::ProvidedFrom(_, rules) => rules.restrict(),
            ClaimKind::Forbids(_) | ClaimKind::Invalid(_) | ClaimKind::Unresolved(_) => true,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub subscription: DesiredSubscription,
    pub versions: Versions,
    /// `upgradeApproval: Automatic`.
    pub upgrades: bool,
    pub minimum_age: Option<SignedDuration>,
    pub windows: Vec<Window>,
    pub after: Vec<ObjectKey>,
    pub soak: Option<SignedDuration>,
    pub expedite: Option<Box<Expedite>>,
    pub dependencies: Dependencies,
    pub parts: Parts,
    pub shared_plans: SharedPlans,
    pub neighbors: Neighbors,
    pub review: BTreeSet<ReviewClass>,
    pub reviewed: BTreeSet<String>,
    pub recover: Option<Recover>,
}

impl Rules {
    /// Every field is named, so that none can be added without deciding whether it restricts.
    pub fn restrict(&self) -> bool {
        let Self {
            versions,
            upgrades,
            minimum_age,
            windows,
            after,
            soak,
            expedite: _,
            dependencies,
            recover,
            review,
            reviewed: _,
            subscription: _,
            parts: _,
            shared_plans: _,
            neighbors: _,
        } = self;
        !versions.allow_any()
            || !upgrades
            || minimum_age.is_some()
            || !windows.is_empty()
            || !after.is_empty()
            || soak.is_some()
            || *dependencies == Dependencies::None
            || recover.is_some()
            || !review.is_empty()
    }

    pub fn upgrade_at_any_time(&self) -> bool {
        self.upgrades
            && self.minimum_age.is_none()
            && self.windows.is_empty()
            && self.after.is_empty()
            && self.soak.is_none()
    }

    /// The version rules: listed, in range, or the policy's own `startingCSV`; and not
    /// `recover.from`.
    pub fn allow(&self, csv: &str, version: Option<&Version>) -> bool {
        (self.versions.contain(csv, version)
            || self.subscription.starting_csv.as_deref() == Some(csv))
            && !self.recover_from(csv)
    }

    pub fn allow_any(&self) -> bool {
        self.versions.allow_any() && self.recover.is_none()
    }

    pub fn recover_from(&self, csv: &str) -> bool {
        self.recover
            .as_ref()
            .is_some_and(|recover| recover.from == csv)
    }

    /// Whether it is refused by name, so that nobody should be told to allow it.
    pub fn ban(&self, csv: &str, version: Option<&Version>) -> bool {
        let is_excluded = self
            .versions
            .range
            .as_ref()
            .zip(version)
            .is_some_and(|(range, version)| range.bans(version));
        self.recover_from(csv) || (is_excluded && !self.allow(csv, version))
    }

    /// Newest first.
    pub fn allowed<'a>(&self, channel: &'a Channel) -> Vec<&'a Entry> {
        let mut entries = channel.newest_first();
        entries.retain(|entry| self.allow(&entry.name, entry.version.as_ref()));
        entries
    }

    /// The channel's highest version that the version rules allow.
    pub fn newest_allowed<'a>(&self, channel: &'a Channel) -> Option<&'a Entry> {
        let allowed = channel
            .entries
            .iter()
            .filter(|entry| self.allow(&entry.name, entry.version.as_ref()));
        allowed.max_by_key(|entry| channel.rank(&entry.name, entry.version.as_ref()))
    }
}

/// `spec.expedite`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expedite {
    /// Every version up to the fix.
    pub versions: VersionRange,
    pub until: Timestamp,
    pub reason: Option<String>,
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

    pub fn contain(&self, csv: &str, version: Option<&Version>) -> bool {
        self.allow_any()
            || self.names.iter().any(|name| name == csv)
            || self
                .range
                .as_ref()
                .zip(version)
                .is_some_and(|(range, version)| range.contains(version))
    }
}

/// `spec.parts`: names of packages, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parts(pub Vec<String>);

impl Parts {
    pub fn contain(&self, package: &str) -> bool {
        self.0.iter().any(|pattern| fits(pattern, package))
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((front, last)) = pattern.rsplit_once('*') else {
        return pattern == name;
    };
    let mut pieces = front.split('*');
    let Some(mut rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else {
            return false;
        };
        rest = after;
    }
    rest.ends_with(last)
}

/// What a policy states of its Subscription. What it leaves out is never compared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DesiredSubscription {
    pub channel: Option<String>,
    pub source: Option<String>,
    pub source_namespace: Option<String>,
    pub starting_csv: Option<String>,
    pub config: Option<Value>,
    /// `recover.to`, at which a reinstall starts whatever `starting_csv` says.
    pub restart_at: Option<String>,
}

impl DesiredSubscription {
    /// The fields of `spec` that differ from what is stated, with the stated values.
    pub fn differences(&self, subscription: &Subscription) -> Vec<(&'static str, Value)> {
        let live = &subscription.spec;
        let restarts = self.restart_at.as_ref() == Some(&live.starting_csv);
        let starting_csv = if restarts { &None } else { &self.starting_csv };
        let mut differences = Vec::new();
        for (field, stated, live) in [
            ("channel", &self.channel, &live.channel),
            ("source", &self.source, &live.source),
            (
                "sourceNamespace",
                &self.source_namespace,
                &live.source_namespace,
            ),
            ("startingCSV", starting_csv, &live.starting_csv),
        ] {
            if let Some(stated) = stated
                && stated != live
            {
                differences.push((field, stated.as_str().into()));
            }
        }
        if let Some(stated) = &self.config
            && !equivalence::same(stated, &live.config)
        {
            differences.push(("config", stated.clone()));
        }
        differences
    }
}
