//! Each trouble in words, with its remedy. A test follows every remedy to the letter.

use plangate_api::{
    keys,
    olm::Subscription,
    status::{HoldReason, HoldStatus},
    text::{cut, list},
};
use plangate_resolver::{Blocker, Cause, Conflict, Failure, GIVE_UP_AFTER, resume, some_of};

use super::{Gap, Trouble, WayOut};

impl Trouble {
    /// As status and the command line show it for this Subscription, or for an operator that has
    /// none yet.
    pub fn describe(&self, subscription: Option<&Subscription>) -> HoldStatus {
        let pending = subscription.and_then(Subscription::pending_csv);
        let (csv, (message, remedy)) = match self {
            Self::Failed(failure, way_out) => (
                Some(&*failure.csv),
                (failed(failure), way_out.words(failure)),
            ),
            Self::Blocked {
                blocker,
                no_start_left,
            } => {
                let (message, remedy) = blocked(blocker, subscription);
                let tried = if *no_start_left {
                    "; no allowed startingCSV is left to try"
                } else {
                    ""
                };
                (pending, (format!("{message}{tried}"), remedy))
            }
            Self::Abandoned { subscription } => {
                let message = format!(
                    "OLM makes no plan in this namespace because of Subscription {subscription}, \
                     which plangate made for a policy that no longer asks for it"
                );
                let remedy = "none is needed: plangate deletes it, at the latest two minutes \
                              after the policy went";
                (pending, (message, remedy.into()))
            }
            Self::NoPath {
                policy,
                installed,
                desired,
                gap,
            } => {
                let message = format!(
                    "policy {policy} would take {desired}, but OLM offers no upgrade from \
                     {installed}"
                );
                let no_edge = format!("{message}, which the channel does not have");
                let add_an_edge =
                    format!("have the catalog's publisher add an edge from {installed}");
                let words = match gap {
                    Gap::OtherChannel(channel) => (
                        no_edge,
                        format!("first set spec.subscription.channel of {policy} to {channel}"),
                    ),
                    Gap::NoEdge => (no_edge, add_an_edge),
                    Gap::Unknown => (
                        format!(
                            "{message}: the channel has no edge from it, or the next version \
                             needs a dependency that is more than a step away, or its APIs clash \
                             with a neighbor's"
                        ),
                        format!(
                            "let the operators that {desired} requires upgrade; if they have, \
                             {add_an_edge}"
                        ),
                    ),
                };
                (Some(desired.as_str()), words)
            }
            Self::Unpacking { desired } => {
                let message = format!(
                    "OLM has offered no way to {desired} yet, and says that it is unpacking a \
                     bundle"
                );
                let remedy = "wait; OLM gives up after ten minutes if the cluster cannot pull the \
                              bundle image";
                (Some(desired.as_str()), (message, remedy.into()))
            }
        };
        HoldStatus {
            csv: csv.map(str::to_owned),
            reason: self.reason(),
            message,
            remedy,
            until: None,
        }
    }
}

fn failed(failure: &Failure) -> String {
    let Failure {
        csv,
        previous,
        cause,
        words,
        stops_the_namespace,
        ..
    } = failure;
    let what = match previous {
        Some(previous) => format!("the upgrade from {previous} to {csv}"),
        None => format!("the installation of {csv}"),
    };
    let how = match cause {
        Cause::CsvFailed => "has failed".into(),
        Cause::PlanFailed { plan } => format!("has failed in InstallPlan {plan}"),
        Cause::PlanGone => "has stopped halfway, and its InstallPlan is gone".into(),
        Cause::TimedOut => format!("has not succeeded in {} minutes", GIVE_UP_AFTER.as_mins()),
        Cause::CsvGone => format!("did not finish before {csv} was deleted"),
    };
    let quote = if words.is_empty() {
        String::new()
    } else {
        format!(" ({})", cut(words.clone(), 1024))
    };
    let effect = if *stops_the_namespace {
        "; OLM makes no plan in this namespace until that is mended"
    } else {
        ""
    };
    format!("{what} {how}{quote}{effect}")
}

impl WayOut {
    fn words(&self, failure: &Failure) -> String {
        let from = &failure.csv;
        let warning = match failure.changed_crds {
            Some(true) => {
                format!(
                    "; the CRDs have already changed to those of {from} and stay so: check first \
                     that they suit"
                )
            }
            None => format!(
                "; the CRDs may already have changed to those of {from}: check first that they \
                 suit"
            ),
            Some(false) => String::new(),
        };
        match self {
            Self::Recover {
                policy,
                to,
                must_allow,
            } => {
                let line = format!("recover: {{from: {from}, to: {to}}}");
                let add = match policy {
                    Some(policy) => format!("add {line} to the spec of {policy}"),
                    None => format!("write an enforced policy for its package with {line}"),
                };
                let allow = if *must_allow {
                    format!(", and {to} to its spec.versions")
                } else {
                    String::new()
                };
                let effect = match &failure.previous {
                    Some(previous) if previous != to => {
                        format!("deletes {from} and {previous}, and installs {to}")
                    }
                    Some(_) => format!("deletes {from}, and {to} runs again"),
                    None => format!("deletes {from}, and installs {to}"),
                };
                let warning = if warning.is_empty() {
                    warning
                } else {
                    format!("{warning} {to}")
                };
                format!(
                    "{add}{allow}; plangate then {effect}, with every CRD and its objects \
                     kept{warning}"
                )
            }
            Self::AwaitRelease => format!(
                "wait until the channel has another version that suits the policy and the \
                 operators that require this one, then add recover: {{from: {from}, to: that \
                 version}} to the policy"
            ),
            Self::UnderWay { to } => {
                format!("none is needed: plangate is putting {to} in its place")
            }
            Self::AfterOthers { package } => format!(
                "first follow the remedy for {}: until then OLM could not install anything in its \
                 place",
                package
                    .as_deref()
                    .unwrap_or(HoldReason::OlmBlocked.as_str())
            ),
            Self::Paused { namespace } => resume(namespace),
            Self::RemoveTheCause => {
                format!(
                    "remove the cause that the status of {from} gives; it may have run before, so \
                     recover leaves it alone"
                )
            }
            Self::Accept { plan } => format!(
                "{from} runs, but without what the remaining steps would have created; create \
                 that by hand, then delete InstallPlan {plan}, which loses only the record of the \
                 failure"
            ),
        }
    }
}

fn blocked(blocker: &Blocker, subscription: Option<&Subscription>) -> (String, String) {
    match blocker {
        Blocker::Closing => (
            "the namespace is being deleted, so nothing can be created there".into(),
            "wait until it is gone; an enforced policy then creates it again".into(),
        ),
        Blocker::NoGroup => (
            "the namespace has no OperatorGroup, so OLM installs nothing there".into(),
            "create one, or enforce the policy".into(),
        ),
        Blocker::TooManyGroups(names) => (
            format!(
                "the namespace has several OperatorGroups ({}), so OLM installs nothing there",
                some_of(names)
            ),
            format!(
                "delete all but one, such as OperatorGroup {}; only the scope stated there is lost",
                list(names.iter().skip(1))
            ),
        ),
        Blocker::Neighbor { package, csv } => (
            format!(
                "OLM installs nothing else in this namespace while its neighbor {package} is \
                 stuck at {csv}"
            ),
            format!("follow the remedy for {package}, which plangate status shows"),
        ),
        Blocker::Forbidden { plan, words } => (
            format!(
                "OLM is not allowed to carry out InstallPlan {plan}, and keeps trying ({words})"
            ),
            "grant the right that OLM names to the user that it names; OLM then goes on".into(),
        ),
        Blocker::NotUpgradeable { csv, old, words } => (
            format!(
                "{csv} waits because {old} says Upgradeable=False, and OLM makes no plan here \
                 meanwhile ({words})"
            ),
            format!("do what OperatorCondition {old} asks for, or wait until it says True"),
        ),
        Blocker::Vanished { csv, subscription } => (
            format!(
                "{csv} was deleted after its plan had completed, and OLM does not plan it again"
            ),
            format!(
                "delete Subscription {subscription}, which an enforced policy creates afresh; \
                 what the policy does not state of it is lost, and the CRDs and their objects stay"
            ),
        ),
        Blocker::UnpackFailed { words } => (
            format!(
                "OLM cannot unpack a bundle for this namespace, and makes no plan until it can \
                 ({words})"
            ),
            "see to it that the cluster can pull the bundle image; OLM tries again once the \
             failed Job in the catalog's namespace is gone"
                .into(),
        ),
        Blocker::Guarded => (
            format!(
                "OLM may not approve by itself in this namespace, which has the label {}",
                keys::GUARDED
            ),
            "enforce a policy for its package (see plangate adopt); a running plangate then \
             approves in OLM's place"
                .into(),
        ),
        Blocker::CatalogDown { catalog } => (
            format!(
                "OLM cannot read the catalog {catalog}, and resolves nothing in this namespace \
                 until it can"
            ),
            format!(
                "repair or delete CatalogSource {catalog}, even if no Subscription here uses it; \
                 deleting it ends all upgrades from it"
            ),
        ),
        Blocker::Unresolved {
            conflict, named, ..
        } => {
            let (cause, remedy) = unresolved(conflict);
            let message = if subscription.is_some_and(|own| named.contains(&own.meta.name)) {
                format!("OLM cannot resolve the Subscription: {cause}")
            } else if named.is_empty() {
                format!("OLM makes no plan in this namespace: {cause}")
            } else {
                format!(
                    "OLM makes no plan in this namespace because of the neighbor {}: {cause}",
                    some_of(named)
                )
            };
            (message, remedy)
        }
    }
}

fn unresolved(conflict: &Conflict) -> (String, String) {
    match conflict {
        Conflict::Missing {
            field,
            subscription,
        } => {
            let cause = match *field {
                "source" => "the catalog was not found",
                "name" => "the catalog has no such package",
                "channel" => "the package has no such channel",
                _ => "the channel has no such startingCSV",
            };
            (
                cause.into(),
                format!(
                    "correct the {field} of Subscription {subscription}, in its policy if it has \
                     one"
                ),
            )
        }
        Conflict::CutOff { csv, package } => (
            format!("{csv} belongs to no Subscription"),
            format!(
                "an enforced policy for the package {package} reconnects it within a minute; \
                 write one if there is none"
            ),
        ),
        Conflict::Stray { csv } => (
            format!("{csv} is there beside the CSV that its Subscription tracks"),
            format!(
                "delete ClusterServiceVersion {csv}; that version stops, and the CRDs and their \
                 objects stay"
            ),
        ),
        Conflict::Unmet(unmet) => {
            let needs: Vec<_> = unmet
                .iter()
                .map(|unmet| format!("{} requires {}", unmet.csv, unmet.what))
                .collect();
            (
                format!("{}, which cannot be had in one step", some_of(&needs)),
                "let that dependency upgrade until it fits; if no catalog has such a version, add \
                 one that does"
                    .into(),
            )
        }
        Conflict::SharedApi { api, newcomer } => (
            format!("two operators would provide the API {api}"),
            format!(
                "delete Subscription {newcomer}, after its policy if it has one; it has installed \
                 nothing, so nothing is lost"
            ),
        ),
        Conflict::Other(words) => (
            format!("it says: {words}"),
            "change the Subscriptions that OLM names so that they fit together".into(),
        ),
    }
}
