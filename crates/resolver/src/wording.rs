//! Each hold in words, with its remedy. A test follows every remedy to the letter.

use plangate_api::{
    ObjectKey, keys,
    status::HoldStatus,
    text::{list, list_some},
};
use semver::Version;

use crate::{
    check_wording,
    hold::{Hold, Refusal, Staleness, Unrequested},
    rollout_wording,
    verdict::JudgedCsv,
};

/// The first few of a list that can be long.
pub fn some_of(names: &[String]) -> String {
    list_some(names.iter(), 8)
}

impl JudgedCsv {
    /// One of its holds, with what else the gates have against it.
    pub fn describe(&self, hold: &Hold) -> HoldStatus {
        let mut status = hold.describe(&self.name);
        let is_told = |further: &Hold| match hold {
            Hold::Outdated(_) | Hold::UpgradesDisabled { .. } | Hold::Unchecked { .. } => true,
            _ if matches!(further, Hold::OutsideWindow { .. }) => {
                let mut all = self.further_holds.iter().chain([hold]);
                all.any(|it| matches!(it, Hold::TooYoung { .. }))
            }
            _ => false,
        };
        for further in self.further_holds.iter().filter(|it| !is_told(it)) {
            let words = (status.message, status.remedy);
            (status.message, status.remedy) = besides(words, Some(further), &self.name);
        }
        status
    }
}

impl Hold {
    /// The hold as status and the command line show it.
    pub fn describe(&self, csv: &str) -> HoldStatus {
        let (message, remedy) = self.words(csv);
        HoldStatus {
            csv: Some(csv.to_owned()),
            reason: self.reason(),
            message,
            remedy,
            until: self.until().map(|until| until.to_string()),
        }
    }

    fn words(&self, csv: &str) -> (String, String) {
        match self {
            Self::Unreadable { plan } => (
                format!("the package and version of {csv} cannot be read from its plan"),
                format!(
                    "correct the bundle so that it and its catalog give it one name, package and \
                     version, then delete InstallPlan {plan}; nothing is lost, and OLM plans again"
                ),
            ),
            Self::MalformedSubscription { name } => (
                format!("{csv} is asked for by Subscription {name}, which cannot be read"),
                format!("correct Subscription {name}"),
            ),
            Self::Unpacking => (
                format!("OLM has not unpacked the bundle of {csv} yet"),
                "wait; OLM gives up after ten minutes if the cluster cannot pull the bundle image"
                    .into(),
            ),
            Self::DuplicateSubscriptions { names } => (
                format!(
                    "the package of {csv} has several Subscriptions: {}",
                    list(names)
                ),
                format!(
                    "delete Subscription {}; only its own settings are lost, and the operator \
                     stays",
                    list(names.iter().skip(1))
                ),
            ),
            Self::OverlappingPolicies { policies } => (
                format!(
                    "several enforced policies claim the package of {csv}: {}",
                    list(policies)
                ),
                "set spec.remediationAction of all but one to inform; a pin among those lasts two \
                 more minutes"
                    .into(),
            ),
            Self::Outdated(staleness) => (
                format!("the plan is outdated for {csv}: {}", staleness.words()),
                "none is needed: plangate has OLM plan again if a Subscription keeps waiting on \
                 this plan"
                    .into(),
            ),
            Self::InvalidPolicy { policy, problem } => (
                format!("{csv} is held by policy {policy}, which is invalid: {problem}"),
                format!("correct {policy}"),
            ),
            Self::UnresolvedPolicy {
                policy,
                waiting_for,
            } => (
                format!("{csv} may be claimed by policy {policy}, which waits for {waiting_for}"),
                format!("wait, or state the package and namespace in {policy}"),
            ),
            Self::Forbidden { policy } => (
                format!("{csv} is forbidden by the mustnothave policy {policy}"),
                lift_the_veto(policy),
            ),
            Self::NotGoverned { policy, why } => (
                format!("{csv} is claimed by policy {policy}, but {why}"),
                format!(
                    "plangate mends this by itself; if it stays, see the conditions of {policy}"
                ),
            ),
            Self::ProvidedElsewhere {
                policy,
                namespace,
                subscription,
            } => (
                format!(
                    "{csv} is not needed by policy {policy}: the operator already runs in \
                     namespace {namespace}"
                ),
                match subscription {
                    Some(name) => format!(
                        "delete Subscription {name}; it has installed nothing, so nothing is lost"
                    ),
                    None => lift_the_veto(policy),
                },
            ),
            Self::VersionNotAllowed {
                policy,
                version,
                refusal,
                later,
                also,
            } => besides(
                refusal.words(csv, version, policy, later.as_deref()),
                also.as_deref(),
                csv,
            ),
            Self::UpgradesDisabled { policy, also } => {
                let message =
                    format!("{csv} is an upgrade, and policy {policy} says upgradeApproval: None");
                besides(
                    (
                        message,
                        format!("set spec.upgradeApproval of {policy} to Automatic"),
                    ),
                    also.as_deref(),
                    csv,
                )
            }
            Self::TooYoung {
                policy,
                of_age,
                until,
            } => {
                let message =
                    format!("{csv} has not been on offer for the minimumAge of policy {policy}");
                if of_age == until {
                    (
                        format!("{message}; it waits until {until}"),
                        format!("wait, or lower spec.minimumAge of {policy}"),
                    )
                } else {
                    (
                        format!(
                            "{message} before {of_age}, and the first upgrade window after that \
                             opens at {until}"
                        ),
                        format!(
                            "wait, or lower spec.minimumAge and change spec.upgradeWindows of \
                             {policy}"
                        ),
                    )
                }
            }
            Self::OutsideWindow { policy, until } => (
                format!(
                    "{csv} waits for the next upgrade window of policy {policy}, which opens at \
                     {until}"
                ),
                format!("wait, or change spec.upgradeWindows of {policy}"),
            ),
            Self::WaitsForOther {
                policy,
                wait,
                shares_the_plan,
            } => rollout_wording::waits_for_other(csv, policy, wait, *shares_the_plan),
            Self::Soaking { policy, until } => rollout_wording::soaking(csv, policy, *until),
            Self::WaitsForTurn(congestion) => rollout_wording::waits_for_turn(csv, congestion),
            Self::Unchecked { .. } => (
                format!("plangate has yet to read what {csv} changes"),
                "wait; large bundles are read one at a time".into(),
            ),
            Self::NotInspected { plan, obstacle, .. } => {
                check_wording::not_inspected(csv, plan, obstacle)
            }
            Self::ContentGone { config_map, .. } => check_wording::content_gone(csv, config_map),
            Self::WouldFail { failure, .. } => check_wording::would_fail(csv, failure),
            Self::NotUpgradeable {
                running, message, ..
            } => check_wording::not_upgradeable(csv, running, message),
            Self::NeedsReview {
                policy,
                namespace,
                changes,
            } => check_wording::needs_review(csv, policy, namespace, changes),
            Self::DependencyNotAllowed(why) => why.words(csv),
            Self::OnceClaimed {
                parent,
                subscription,
                annotations,
            } => (
                format!(
                    "no policy allows {csv}, and since a policy once claimed it, it does not pass \
                     as a dependency of {parent}"
                ),
                format!(
                    "write a policy for it, or hand it back to its parent: remove the annotation \
                     {} from Subscription {subscription}",
                    annotations.join(" and ")
                ),
            ),
            Self::PolicyRemoved { policy, until } => (
                format!(
                    "{csv} was claimed by policy {policy}, whose veto outlives it until {until:.0}"
                ),
                format!("wait, or apply {policy} again"),
            ),
            Self::Closing { policy, namespace } => (
                format!(
                    "{csv} is claimed by policy {policy}, which allows nothing while the \
                     namespace {namespace} is being deleted"
                ),
                format!("wait until {namespace} is gone, then apply the policy again"),
            ),
            Self::NoPolicy { automatic } => {
                let or = if *automatic {
                    ", or set neighbors: AllowAutomatic in a policy for this namespace"
                } else {
                    ""
                };
                (
                    format!("no policy allows {csv}"),
                    format!("write a policy for its package (see plangate adopt){or}"),
                )
            }
            Self::Paused { namespace } => (
                format!("{csv} waits because plangate is paused"),
                resume(namespace),
            ),
            Self::PlanInProgress { plan } => (
                format!(
                    "{csv} waits for InstallPlan {plan}, which is approved and has not finished"
                ),
                format!("wait; if it never finishes, see the status of {plan}"),
            ),
            Self::SharedPlan {
                plan,
                held,
                policy,
                splitting,
                obstacle,
            } => {
                let held = some_of(held);
                let message =
                    format!("{csv} is allowed, but shares InstallPlan {plan} with the held {held}");
                let release = format!("follow the remedy for {held}");
                match obstacle {
                    Some(why) => (
                        format!("{message}; it cannot be split off, as {why}"),
                        release,
                    ),
                    None if *splitting => (message, "none is needed: it is being split off".into()),
                    None => (
                        message,
                        format!("{release}, or set spec.sharedPlans of {policy} to Split"),
                    ),
                }
            }
        }
    }
}

/// The remedy for a pause.
pub fn resume(namespace: &str) -> String {
    format!(
        "remove the annotation {} from Namespace {namespace}",
        keys::PAUSED
    )
}

fn lift_the_veto(policy: &ObjectKey) -> String {
    format!(
        "if it is wanted here after all, delete policy {policy}; its veto ends two minutes later"
    )
}

/// Adds a further cause, without which the remedy would only lead to the next hold.
fn besides(
    (message, remedy): (String, String),
    also: Option<&Hold>,
    csv: &str,
) -> (String, String) {
    let Some((further, its_remedy)) = also.map(|hold| hold.words(csv)) else {
        return (message, remedy);
    };
    (
        format!("{message}; besides, {further}"),
        format!("{remedy}; then {its_remedy}"),
    )
}

impl Refusal {
    fn words(
        &self,
        csv: &str,
        version: &Version,
        policy: &ObjectKey,
        later: Option<&str>,
    ) -> (String, String) {
        let refused = format!("{csv} is not allowed by policy {policy}");
        let step =
            later.map(|later| format!("; {later} is, but OLM has to pass through {csv} first"));
        let step = step.unwrap_or_default();
        match self {
            Self::Unlisted { missing } => {
                let lacking = match missing.is_empty() {
                    true => String::new(),
                    false => format!(
                        "; the policy lists {}, which the channel does not have",
                        some_of(missing)
                    ),
                };
                (
                    format!("{refused}{step}{lacking}"),
                    format!(
                        "add {csv} to spec.versions of {policy}, or let its spec.versionRange \
                         include {version}"
                    ),
                )
            }
            Self::Banned => (
                format!("{refused}, which bans it by name{step}"),
                format!("wait for a release that skips {csv}; plangate then has OLM plan again"),
            ),
            Self::JumpsOver { skipped, channel } => (
                format!(
                    "{refused}, and OLM jumps to it past the allowed {}",
                    some_of(skipped)
                ),
                match channel {
                    Some(channel) => {
                        format!("set spec.subscription.channel of {policy} to {channel}")
                    }
                    None => format!(
                        "have the catalog's publisher add a channel that ends at {}, and set \
                         spec.subscription.channel of {policy} to it",
                        list(skipped.first())
                    ),
                },
            ),
        }
    }
}

impl Unrequested {
    fn words(&self, csv: &str) -> (String, String) {
        match self {
            Self::Refused { policy, upgrade } => (
                format!("{csv} is a dependency, and policy {policy} says dependencies: None"),
                format!(
                    "write a policy for it, or set spec.dependencies of {policy} to {}",
                    if *upgrade { "Follow" } else { "Required" }
                ),
            ),
            Self::NotFollowed { policy } => (
                format!(
                    "{csv} upgrades a dependency of the operator of policy {policy}, which is not \
                     itself upgraded"
                ),
                format!("write a policy for it, or set spec.dependencies of {policy} to Follow"),
            ),
            Self::NotAPart { policy, package } => (
                format!(
                    "{csv} comes from a Subscription that has an owner, but policy {policy} does \
                     not list it as a part"
                ),
                format!(
                    "if that operator installs it, add parts: [{package:?}] to the spec of \
                     {policy}"
                ),
            ),
            Self::ParentHeld { csv: parent } => (
                format!("{csv} has no policy, and {parent}, which requires it, is held"),
                format!("follow the remedy for {parent}"),
            ),
        }
    }
}

impl Staleness {
    fn words(&self) -> String {
        match self {
            Self::Subscribed(name) => {
                format!("it would create a second Subscription beside {name}")
            }
            Self::OtherCsv(Some(desired)) => format!("its Subscription now wants {desired}"),
            Self::OtherCsv(None) => "its Subscription does not ask for it".into(),
            Self::OtherCatalog(catalog) => {
                format!("its Subscription now uses the catalog {catalog}")
            }
            Self::Withdrawn(catalog) => {
                format!("its channel in the catalog {catalog} no longer lists it")
            }
            Self::Overtaken(csv) => {
                format!("it would not replace {csv}, which was installed after it was made")
            }
            Self::NoSubscription => "its Subscription is gone".into(),
            Self::Retargeted(at) => {
                format!("its Subscription's channel, catalog or startingCSV was changed at {at}")
            }
        }
    }
}
