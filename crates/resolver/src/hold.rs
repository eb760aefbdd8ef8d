//! Every reason for which a CSV waits, with its words and its remedy.

use jiff::Timestamp;
use plangate_api::{Name, marks, status::HoldStatus, text::list};
use semver::Version;

#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    /// The plan does not tell its package and version, or its Subscription is malformed.
    Unreadable,
    DuplicateSubscriptions {
        names: Vec<String>,
    },
    OverlappingPolicies {
        policies: Vec<Name>,
    },
    Outdated(Staleness),
    InvalidPolicy {
        policy: Name,
        problem: String,
    },
    UnresolvedPolicy {
        policy: Name,
        waiting_for: String,
    },
    Forbidden {
        policy: Name,
    },
    /// Its Subscription is missing, unmarked, or not as the policy states.
    NotGoverned {
        policy: Name,
        why: String,
    },
    ProvidedElsewhere {
        policy: Name,
        namespace: String,
    },
    /// `later` is a higher version of the channel that the policy does allow.
    VersionNotAllowed {
        policy: Name,
        version: Version,
        later: Option<String>,
    },
    UpgradesDisabled {
        policy: Name,
    },
    TooYoung {
        policy: Name,
        until: Timestamp,
    },
    OutsideWindow {
        policy: Name,
        until: Timestamp,
    },
    DependencyNotAllowed(Unrequested),
    /// `automatic`: its own Subscription says `Automatic`.
    NoPolicy {
        automatic: bool,
    },
    /// It would pass as a dependency, had no policy ever claimed its Subscription. With the annotations that show it.
    OnceClaimed {
        parent: Name,
        subscription: String,
        annotations: Vec<&'static str>,
    },
    /// The policy that claimed its package is gone, and may be about to come back.
    PolicyRemoved {
        policy: Name,
        until: Timestamp,
    },
    /// The policy, or its operator, is in this Namespace, which is being deleted.
    Closing {
        policy: Name,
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
        policy: Name,
        splitting: bool,
        obstacle: Option<String>,
    },
}

/// How a plan differs from what the Subscriptions now want.
#[derive(Clone, Debug, PartialEq)]
pub enum Staleness {
    /// The plan would create a Subscription for a package that has this one by now.
    Subscribed(String),
    /// The Subscription wants this CSV instead, or none.
    OtherCsv(Option<String>),
    OtherCatalog(Name),
    NoSubscription,
    /// Planned too close to our change of the Subscription's channel, catalog or `startingCSV` at this time.
    Retargeted(Timestamp),
    /// The Subscription's channel in this catalog does not list it any more.
    Withdrawn(Name),
}

/// Why a CSV that another one requires is not allowed for that reason.
#[derive(Clone, Debug, PartialEq)]
pub enum Unrequested {
    /// The policy says `dependencies: None`.
    Refused { policy: Name },
    /// It is an upgrade that comes without its parent, and the policy does not say `dependencies: Follow`.
    NotFollowed { policy: Name },
    /// Its Subscription has an owner, and the policy's `parts` do not name its package.
    NotAPart { policy: Name, package: String },
    /// Only this held CSV requires it.
    ParentHeld { csv: String },
}

impl Hold {
    /// The cause in one word. These are a stored format, and metric labels.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unreadable => "Unreadable",
            Self::DuplicateSubscriptions { .. } => "DuplicateSubscriptions",
            Self::OverlappingPolicies { .. } => "OverlappingPolicies",
            Self::Outdated(_) => "Outdated",
            Self::InvalidPolicy { .. } => "InvalidPolicy",
            Self::UnresolvedPolicy { .. } => "UnresolvedPolicy",
            Self::Forbidden { .. } => "Forbidden",
            Self::NotGoverned { .. } => "NotGoverned",
            Self::ProvidedElsewhere { .. } => "ProvidedElsewhere",
            Self::VersionNotAllowed { .. } => "VersionNotAllowed",
            Self::UpgradesDisabled { .. } => "UpgradesDisabled",
            Self::TooYoung { .. } => "TooYoung",
            Self::OutsideWindow { .. } => "OutsideWindow",
            Self::DependencyNotAllowed(_) => "DependencyNotAllowed",
            Self::NoPolicy { .. } | Self::OnceClaimed { .. } => "NoPolicy",
            Self::PolicyRemoved { .. } | Self::Closing { .. } => "PolicyRemoved",
            Self::Paused { .. } => "Paused",
            Self::PlanInProgress { .. } => "PlanInProgress",
            Self::SharedPlan { .. } => "SharedPlan",
        }
    }

    /// Whether somebody asked for this hold, so that it is nothing to be alerted about.
    pub fn is_deliberate(&self) -> bool {
        matches!(
            self,
            Self::VersionNotAllowed { .. }
                | Self::UpgradesDisabled { .. }
                | Self::TooYoung { .. }
                | Self::OutsideWindow { .. }
                | Self::DependencyNotAllowed(_)
                | Self::Forbidden { .. }
                | Self::Paused { .. }
        )
    }

    /// When it ends by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::TooYoung { until, .. } | Self::OutsideWindow { until, .. } | Self::PolicyRemoved { until, .. } => {
                Some(*until)
            }
            _ => None,
        }
    }

    /// The policy behind it, where there is exactly one.
    pub fn policy(&self) -> Option<&Name> {
        match self {
            Self::InvalidPolicy { policy, .. }
            | Self::UnresolvedPolicy { policy, .. }
            | Self::Forbidden { policy }
            | Self::NotGoverned { policy, .. }
            | Self::ProvidedElsewhere { policy, .. }
            | Self::VersionNotAllowed { policy, .. }
            | Self::UpgradesDisabled { policy }
            | Self::TooYoung { policy, .. }
            | Self::OutsideWindow { policy, .. }
            | Self::SharedPlan { policy, .. }
            | Self::PolicyRemoved { policy, .. }
            | Self::Closing { policy, .. }
            | Self::OnceClaimed { parent: policy, .. }
            | Self::DependencyNotAllowed(
                Unrequested::Refused { policy }
                | Unrequested::NotFollowed { policy }
                | Unrequested::NotAPart { policy, .. },
            ) => Some(policy),
            _ => None,
        }
    }

    /// The hold in words, as status and the command line show it.
    pub fn describe(&self, csv: &str) -> HoldStatus {
        let (message, remedy) = self.words(csv);
        HoldStatus {
            csv: Some(csv.to_owned()),
            reason: self.reason().into(),
            message,
            remedy,
            until: self.until().map(|until| until.to_string()),
        }
    }

    fn words(&self, csv: &str) -> (String, String) {
        match self {
            Self::Unreadable => (
                format!("the package and version of {csv} cannot be read from its plan and Subscription"),
                "check that the catalog and the bundle give it the same name, or approve the plan by hand".into(),
            ),
            Self::DuplicateSubscriptions { names } => (
                format!("the package of {csv} has several Subscriptions: {}", list(names)),
                "delete all but one of them".into(),
            ),
            Self::OverlappingPolicies { policies } => (
                format!("several enforced policies claim the package of {csv}: {}", list(policies)),
                "delete all but one of them, or set the others to inform".into(),
            ),
            Self::Outdated(staleness) => (
                format!("the plan is outdated for {csv}: {}", staleness.words()),
                "none is needed: plangate has OLM plan again if a Subscription keeps waiting on this plan".into(),
            ),
            Self::InvalidPolicy { policy, problem } => {
                (format!("{csv} is held by policy {policy}, which is invalid: {problem}"), format!("correct {policy}"))
            }
            Self::UnresolvedPolicy { policy, waiting_for } => (
                format!("{csv} may be claimed by policy {policy}, which waits for {waiting_for}"),
                format!("wait, or state the package and namespace in {policy}"),
            ),
            Self::Forbidden { policy } => (
                format!("{csv} is forbidden by the mustnothave policy {policy}"),
                format!("delete {policy}, or remove what asks for this operator"),
            ),
            Self::NotGoverned { policy, why } => (
                format!("{csv} is claimed by policy {policy}, but {why}"),
                format!("plangate mends this by itself; if it stays, see the conditions of {policy}"),
            ),
            Self::ProvidedElsewhere { policy, namespace } => (
                format!("{csv} is not needed by policy {policy}: the operator already runs in namespace {namespace}"),
                "delete this Subscription, or the other installation".into(),
            ),
            Self::VersionNotAllowed { policy, version, later } => {
                let step = later.as_ref().map(|later| format!("; {later} is, but OLM has to pass through {csv} first"));
                (
                    format!("{csv} is not allowed by policy {policy}{}", step.unwrap_or_default()),
                    format!("add {csv} to spec.versions of {policy}, or let its spec.versionRange include {version}"),
                )
            }
            Self::UpgradesDisabled { policy } => (
                format!("{csv} is an upgrade, and policy {policy} says upgradeApproval: None"),
                format!("set spec.upgradeApproval of {policy} to Automatic"),
            ),
            Self::TooYoung { policy, until } => (
                format!("{csv} has not been on offer for the minimumAge of policy {policy}; it waits until {until}"),
                format!("wait, or lower spec.minimumAge of {policy}"),
            ),
            Self::OutsideWindow { policy, until } => (
                format!("{csv} waits for the next upgrade window of policy {policy}, which opens at {until}"),
                format!("wait, or change spec.upgradeWindows of {policy}"),
            ),
            Self::DependencyNotAllowed(Unrequested::Refused { policy }) => (
                format!("{csv} is a dependency, and policy {policy} says dependencies: None"),
                format!("write a policy for it, or set spec.dependencies of {policy} to Required"),
            ),
            Self::DependencyNotAllowed(Unrequested::NotFollowed { policy }) => (
                format!("{csv} upgrades a dependency of the operator of policy {policy}, which is not itself upgraded"),
                format!("write a policy for it, or set spec.dependencies of {policy} to Follow"),
            ),
            Self::DependencyNotAllowed(Unrequested::NotAPart { policy, package }) => (
                format!(
                    "{csv} comes from a Subscription that has an owner, but policy {policy} does not list it as a part"
                ),
                format!("if that operator installs it, add parts: [{package:?}] to the spec of {policy}"),
            ),
            Self::OnceClaimed { parent, subscription, annotations } => (
                format!(
                    "no policy allows {csv}, and since a policy once claimed it, it does not pass as a dependency of {parent}"
                ),
                format!(
                    "write a policy for it, or hand it back to its parent: remove the annotation {} from Subscription {subscription}",
                    annotations.join(" and ")
                ),
            ),
            Self::PolicyRemoved { policy, until } => (
                format!("{csv} was claimed by policy {policy}, whose veto outlives it until {until:.0}"),
                format!("wait, or apply {policy} again"),
            ),
            Self::Closing { policy, namespace } => (
                format!(
                    "{csv} is claimed by policy {policy}, which allows nothing while the namespace {namespace} is being deleted"
                ),
                format!("wait until {namespace} is gone, then apply the policy again"),
            ),
            Self::DependencyNotAllowed(Unrequested::ParentHeld { csv: parent }) => {
                (format!("{csv} has no policy, and {parent}, which requires it, is held"), format!("release {parent}"))
            }
            Self::NoPolicy { automatic } => {
                let or =
                    if *automatic { ", or set neighbors: AllowAutomatic in a policy for this namespace" } else { "" };
                (format!("no policy allows {csv}"), format!("write a policy for its package (see plangate adopt){or}"))
            }
            Self::Paused { namespace } => (
                format!("{csv} waits because plangate is paused"),
                format!("remove the annotation {} from Namespace {namespace}", marks::PAUSED),
            ),
            Self::PlanInProgress { plan } => (
                format!("{csv} waits for InstallPlan {plan}, which is approved and has not finished"),
                format!("wait; if it never finishes, see the status of {plan}"),
            ),
            Self::SharedPlan { plan, held, policy, splitting, obstacle } => {
                const NAMED: usize = 8;
                let more = if held.len() > NAMED { format!(" and {} more", held.len() - NAMED) } else { String::new() };
                let held = format!("{}{more}", list(held.iter().take(NAMED)));
                let message = format!("{csv} is allowed, but shares InstallPlan {plan} with the held {held}");
                match obstacle {
                    Some(why) => (format!("{message}; it cannot be split off, as {why}"), format!("release {held}")),
                    None if *splitting => (message, "none is needed: it is being split off".into()),
                    None => (message, format!("release {held}, or set spec.sharedPlans of {policy} to Split")),
                }
            }
        }
    }
}

impl Staleness {
    fn words(&self) -> String {
        match self {
            Self::Subscribed(name) => format!("it would create a second Subscription beside {name}"),
            Self::OtherCsv(Some(wanted)) => format!("its Subscription now wants {wanted}"),
            Self::OtherCsv(None) => "its Subscription does not ask for it".into(),
            Self::OtherCatalog(catalog) => format!("its Subscription now uses the catalog {catalog}"),
            Self::Withdrawn(catalog) => format!("its channel in the catalog {catalog} no longer lists it"),
            Self::NoSubscription => "its Subscription is gone".into(),
            Self::Retargeted(at) => format!("its Subscription's channel, catalog or startingCSV was changed at {at}"),
        }
    }
}
