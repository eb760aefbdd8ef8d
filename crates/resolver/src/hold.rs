//! Every reason for which a planned CSV is not approved.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plangate_api::{ObjectKey, review::ReviewClass, status::HoldReason};
use plangate_bundle::{Excerpt, Failure};
use semver::Version;

use crate::{
    inspection::Obstacle,
    order::{Congestion, Wait},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    /// The plan does not tell its package and version.
    Unreadable {
        plan: String,
    },
    MalformedSubscription {
        name: String,
    },
    /// An OLM before v0.25 has made the plan, and has yet to unpack the bundle.
    Unpacking,
    /// The one to keep comes first.
    DuplicateSubscriptions {
        names: Vec<String>,
    },
    OverlappingPolicies {
        policies: Vec<ObjectKey>,
    },
    Outdated(Staleness),
    InvalidPolicy {
        policy: ObjectKey,
        problem: String,
    },
    UnresolvedPolicy {
        policy: ObjectKey,
        waiting_for: String,
    },
    Forbidden {
        policy: ObjectKey,
    },
    /// Its Subscription is missing, unmarked, or not as the policy states.
    NotGoverned {
        policy: ObjectKey,
        why: String,
    },
    ProvidedElsewhere {
        policy: ObjectKey,
        namespace: String,
        subscription: Option<String>,
    },
    VersionNotAllowed {
        policy: ObjectKey,
        version: Version,
        refusal: Refusal,
        /// A higher version of the channel that the policy does allow.
        later: Option<String>,
        /// What would hold it even if it were allowed.
        also: Option<Box<Hold>>,
    },
    UpgradesDisabled {
        policy: ObjectKey,
        also: Option<Box<Hold>>,
    },
    /// `until` is later than `of_age` when no window is open then.
    TooYoung {
        policy: ObjectKey,
        of_age: Timestamp,
        until: Timestamp,
    },
    OutsideWindow {
        policy: ObjectKey,
        until: Timestamp,
    },
    /// `shares_the_plan`: the other's upgrade is in this very plan.
    WaitsForOther {
        policy: ObjectKey,
        wait: Box<Wait>,
        shares_the_plan: bool,
    },
    /// With no end while the installed version is not healthy.
    Soaking {
        policy: ObjectKey,
        until: Option<Timestamp>,
    },
    WaitsForTurn(Congestion),
    /// Its inspection has yet to be made.
    Unchecked {
        policy: ObjectKey,
    },
    NotInspected {
        policy: ObjectKey,
        plan: String,
        obstacle: Obstacle,
    },
    /// OLM does not unpack a bundle when it runs a plan, so it would fail.
    ContentGone {
        policy: ObjectKey,
        config_map: ObjectKey,
    },
    WouldFail {
        policy: ObjectKey,
        failure: Box<Failure>,
    },
    /// By the OperatorCondition of the running CSV.
    NotUpgradeable {
        policy: ObjectKey,
        running: String,
        message: String,
    },
    NeedsReview {
        policy: ObjectKey,
        namespace: String,
        changes: BTreeMap<ReviewClass, Excerpt>,
    },
    DependencyNotAllowed(Unrequested),
    /// `automatic`: its own Subscription says `Automatic`.
    NoPolicy {
        automatic: bool,
    },
    /// It would pass as a dependency, had no policy ever claimed its Subscription. With the
    /// annotations that show it.
    OnceClaimed {
        parent: ObjectKey,
        subscription: String,
        annotations: Vec<&'static str>,
    },
    /// The policy that claimed its package is gone, and may be about to come back.
    PolicyRemoved {
        policy: ObjectKey,
        until: Timestamp,
    },
    /// The policy, or its operator, is in this Namespace, which is being deleted.
    Closing {
        policy: ObjectKey,
        namespace: String,
    },
    /// With the Namespace that carries the annotation.
    Paused {
        namespace: String,
    },
    PlanInProgress {
        plan: String,
    },
    /// It is allowed, but shares its plan with CSVs that are held.
    SharedPlan {
        plan: String,
        held: Vec<String>,
        policy: ObjectKey,
        splitting: bool,
        obstacle: Option<String>,
    },
}

/// How a version comes to be refused, which decides what a person can do about it.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// It is neither listed nor in range. With the listed CSVs that the channel lacks.
    Unlisted { missing: Vec<String> },
    /// By `!=` or `recover`.
    Banned,
    /// OLM jumps to it, past these allowed CSVs. With a channel that leads to one of them, if there
    /// is one.
    JumpsOver {
        skipped: Vec<String>,
        channel: Option<String>,
    },
}

/// How a plan differs from what the Subscriptions now want.
#[derive(Clone, Debug, PartialEq)]
pub enum Staleness {
    /// The plan would create a Subscription for a package that has this one by now.
    Subscribed(String),
    /// The Subscription wants this CSV instead, or none.
    OtherCsv(Option<String>),
    OtherCatalog(ObjectKey),
    /// Another plan has installed this CSV of the package meanwhile, which the planned one would
    /// not replace.
    Overtaken(String),
    NoSubscription,
    /// Planned too close to our change of the Subscription's channel, catalog or `startingCSV` at
    /// this time.
    Retargeted(Timestamp),
    /// The Subscription's channel in this catalog does not list it any more.
    Withdrawn(ObjectKey),
}

/// Why a CSV that another one requires is not allowed for that reason.
#[derive(Clone, Debug, PartialEq)]
pub enum Unrequested {
    /// The policy says `dependencies: None`. For an `upgrade`, `Required` may not be enough.
    Refused { policy: ObjectKey, upgrade: bool },
    /// It is an upgrade that comes without its parent, and the policy does not say
    /// `dependencies: Follow`.
    NotFollowed { policy: ObjectKey },
    /// Its Subscription has an owner, and the policy's `parts` do not name its package.
    NotAPart { policy: ObjectKey, package: String },
    /// Only this held CSV requires it.
    ParentHeld { csv: String },
}

impl Hold {
    pub fn reason(&self) -> HoldReason {
        match self {
            Self::Unreadable { .. } | Self::MalformedSubscription { .. } => HoldReason::Unreadable,
            Self::Unpacking => HoldReason::Unpacking,
            Self::DuplicateSubscriptions { .. } => HoldReason::DuplicateSubscriptions,
            Self::OverlappingPolicies { .. } => HoldReason::OverlappingPolicies,
            Self::Outdated(_) => HoldReason::Outdated,
            Self::InvalidPolicy { .. } => HoldReason::InvalidPolicy,
            Self::UnresolvedPolicy { .. } => HoldReason::UnresolvedPolicy,
            Self::Forbidden { .. } => HoldReason::Forbidden,
            Self::NotGoverned { .. } => HoldReason::NotGoverned,
            Self::ProvidedElsewhere { .. } => HoldReason::ProvidedElsewhere,
            Self::VersionNotAllowed {
                refusal: Refusal::JumpsOver { .. },
                ..
            } => HoldReason::NoUpgradePath,
            Self::VersionNotAllowed { .. } => HoldReason::VersionNotAllowed,
            Self::UpgradesDisabled { .. } => HoldReason::UpgradesDisabled,
            Self::TooYoung { .. } => HoldReason::TooYoung,
            Self::OutsideWindow { .. } => HoldReason::OutsideWindow,
            Self::WaitsForOther { .. } => HoldReason::WaitsForOther,
            Self::Soaking { .. } => HoldReason::Soaking,
            Self::WaitsForTurn(_) => HoldReason::WaitsForTurn,
            Self::Unchecked { .. } => HoldReason::Unchecked,
            Self::NotInspected { .. } => HoldReason::Unreadable,
            Self::ContentGone { .. } | Self::WouldFail { .. } => HoldReason::WouldFail,
            Self::NotUpgradeable { .. } => HoldReason::NotUpgradeable,
            Self::NeedsReview { .. } => HoldReason::NeedsReview,
            Self::DependencyNotAllowed(_) => HoldReason::DependencyNotAllowed,
            Self::NoPolicy { .. } | Self::OnceClaimed { .. } => HoldReason::NoPolicy,
            Self::PolicyRemoved { .. } | Self::Closing { .. } => HoldReason::PolicyRemoved,
            Self::Paused { .. } => HoldReason::Paused,
            Self::PlanInProgress { .. } => HoldReason::PlanInProgress,
            Self::SharedPlan { .. } => HoldReason::SharedPlan,
        }
    }

    /// Whether somebody asked for this hold, so that it is nothing to be alerted about.
    pub fn is_deliberate(&self) -> bool {
        match self {
            Self::VersionNotAllowed { refusal, .. } => {
                matches!(refusal, Refusal::Unlisted { .. } | Refusal::Banned)
            }
            Self::WaitsForOther {
                wait,
                shares_the_plan,
                ..
            } => wait.why.is_expected() && !shares_the_plan,
            Self::Soaking { until, .. } => until.is_some(),
            Self::WaitsForTurn(congestion) => congestion.failed.is_empty(),
            Self::UpgradesDisabled { .. }
            | Self::TooYoung { .. }
            | Self::OutsideWindow { .. }
            | Self::DependencyNotAllowed(_)
            | Self::Forbidden { .. }
            | Self::Paused { .. } => true,
            _ => false,
        }
    }

    /// Whether it rests on something that no watch follows, and so calls for another inspection.
    pub fn may_pass_unseen(&self) -> bool {
        matches!(
            self,
            Self::NotInspected { .. }
                | Self::ContentGone { .. }
                | Self::WouldFail { .. }
                | Self::NotUpgradeable { .. }
        )
    }

    /// When it ends by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::TooYoung { until, .. }
            | Self::OutsideWindow { until, .. }
            | Self::PolicyRemoved { until, .. } => Some(*until),
            Self::WaitsForOther { wait, .. } => wait.why.until(),
            Self::Soaking { until, .. } => *until,
            Self::Unreadable { .. }
            | Self::WaitsForTurn(_)
            | Self::MalformedSubscription { .. }
            | Self::Unpacking
            | Self::DuplicateSubscriptions { .. }
            | Self::OverlappingPolicies { .. }
            | Self::Outdated(_)
            | Self::InvalidPolicy { .. }
            | Self::UnresolvedPolicy { .. }
            | Self::Forbidden { .. }
            | Self::NotGoverned { .. }
            | Self::ProvidedElsewhere { .. }
            | Self::VersionNotAllowed { .. }
            | Self::UpgradesDisabled { .. }
            | Self::Unchecked { .. }
            | Self::NotInspected { .. }
            | Self::ContentGone { .. }
            | Self::WouldFail { .. }
            | Self::NotUpgradeable { .. }
            | Self::NeedsReview { .. }
            | Self::DependencyNotAllowed(_)
            | Self::NoPolicy { .. }
            | Self::OnceClaimed { .. }
            | Self::Closing { .. }
            | Self::Paused { .. }
            | Self::PlanInProgress { .. }
            | Self::SharedPlan { .. } => None,
        }
    }

    /// The policy behind it, where there is exactly one.
    pub fn policy(&self) -> Option<&ObjectKey> {
        match self {
            Self::InvalidPolicy { policy, .. }
            | Self::UnresolvedPolicy { policy, .. }
            | Self::Forbidden { policy }
            | Self::NotGoverned { policy, .. }
            | Self::ProvidedElsewhere { policy, .. }
            | Self::VersionNotAllowed { policy, .. }
            | Self::UpgradesDisabled { policy, .. }
            | Self::TooYoung { policy, .. }
            | Self::OutsideWindow { policy, .. }
            | Self::WaitsForOther { policy, .. }
            | Self::Soaking { policy, .. }
            | Self::Unchecked { policy }
            | Self::NotInspected { policy, .. }
            | Self::ContentGone { policy, .. }
            | Self::WouldFail { policy, .. }
            | Self::NotUpgradeable { policy, .. }
            | Self::NeedsReview { policy, .. }
            | Self::SharedPlan { policy, .. }
            | Self::PolicyRemoved { policy, .. }
            | Self::Closing { policy, .. }
            | Self::OnceClaimed { parent: policy, .. }
            | Self::DependencyNotAllowed(
                Unrequested::Refused { policy, .. }
                | Unrequested::NotFollowed { policy }
                | Unrequested::NotAPart { policy, .. },
            ) => Some(policy),
            Self::Unreadable { .. }
            | Self::MalformedSubscription { .. }
            | Self::Unpacking
            | Self::DuplicateSubscriptions { .. }
            | Self::OverlappingPolicies { .. }
            | Self::Outdated(_)
            | Self::WaitsForTurn(_)
            | Self::DependencyNotAllowed(Unrequested::ParentHeld { .. })
            | Self::NoPolicy { .. }
            | Self::Paused { .. }
            | Self::PlanInProgress { .. } => None,
        }
    }
}
