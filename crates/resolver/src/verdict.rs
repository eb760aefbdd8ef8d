//! What was decided of each CSV and each plan.

use jiff::Timestamp;
use plangate_api::ObjectKey;
use semver::Version;
use serde::Serialize;

use crate::hold::Hold;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Already in the namespace, so the plan leaves it as it is.
    Present,
    Allowed(Grant),
    Held(Hold),
}

/// Which policy allowed a CSV. Its JSON form is stored on the approved plan.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Grant {
    pub policy: ObjectKey,
    pub generation: i64,
    #[serde(rename = "as")]
    pub basis: Basis,
    /// Of the content that was judged, for a CSV that was inspected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// What the checks could not look at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// Set if `expedite` applies, with its reason or the empty text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expedited: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// By the package's own policy.
    Policy,
    Dependency,
    Neighbor,
}

impl Grant {
    pub fn message(&self, csv: &str) -> String {
        let policy = &self.policy;
        match self.basis {
            Basis::Policy if self.expedited.is_some() => {
                format!("{csv} is allowed and expedited by policy {policy}")
            }
            Basis::Policy => format!("{csv} is allowed by policy {policy}"),
            Basis::Dependency => format!("{csv} is allowed as a dependency by policy {policy}"),
            Basis::Neighbor => {
                format!("{csv} is allowed as an Automatic neighbor by policy {policy}")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct JudgedCsv {
    pub name: String,
    pub package: Option<String>,
    pub version: Option<Version>,
    /// The name of its package's Subscription.
    pub subscription: Option<String>,
    /// The CSV that it would replace. `None` for a first install.
    pub upgrade_from: Option<String>,
    /// When it was first on offer in this namespace.
    pub offered: Timestamp,
    /// The CSVs of the same plan that it requires, as positions in [`JudgedPlan::csvs`].
    pub requires: Vec<usize>,
    pub verdict: Verdict,
    /// What other gates have against it, when a gate gave the verdict.
    pub further_holds: Vec<Hold>,
}

impl JudgedCsv {
    pub fn hold(&self) -> Option<&Hold> {
        if let Verdict::Held(hold) = &self.verdict {
            Some(hold)
        } else {
            None
        }
    }

    pub fn grant(&self) -> Option<&Grant> {
        if let Verdict::Allowed(grant) = &self.verdict {
            Some(grant)
        } else {
            None
        }
    }
}

/// A plan that awaits approval and that a Subscription refers to.
#[derive(Clone, Debug, PartialEq)]
pub struct JudgedPlan {
    pub name: String,
    /// Sorted by name.
    pub csvs: Vec<JudgedCsv>,
    /// What keeps the whole plan waiting, whatever its CSVs' verdicts: the pause, or another plan
    /// that is running.
    pub delay: Option<Hold>,
    /// Set when some CSVs are allowed and others held.
    pub part: Option<Part>,
}

/// What of a held plan could be installed alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// The largest allowed part that is whole, with the grant for each CSV. Empty when there is
    /// none.
    pub csvs: Vec<(String, Grant)>,
    /// The allowed CSVs that must stay behind, and why.
    pub left_out: Vec<(String, String)>,
    /// A policy that allows one of the part's CSVs says `sharedPlans: Split`.
    pub asked_for: bool,
}

impl JudgedPlan {
    pub fn csv(&self, name: &str) -> Option<&JudgedCsv> {
        self.csvs
            .binary_search_by(|csv| csv.name.as_str().cmp(name))
            .ok()
            .map(|at| &self.csvs[at])
    }

    pub fn holds(&self) -> impl Iterator<Item = (&JudgedCsv, &Hold)> {
        self.csvs.iter().filter_map(|csv| Some((csv, csv.hold()?)))
    }

    pub fn grants(&self) -> impl Iterator<Item = (&JudgedCsv, &Grant)> {
        self.csvs.iter().filter_map(|csv| Some((csv, csv.grant()?)))
    }

    /// Nothing is held, something is allowed, and nothing delays it.
    pub fn passes(&self) -> bool {
        self.delay.is_none() && self.holds().next().is_none() && self.grants().next().is_some()
    }

    /// OLM has to make it again before anything in it can be approved.
    pub(crate) fn needs_replacing(&self) -> bool {
        self.holds()
            .any(|(_, hold)| matches!(hold, Hold::Outdated(_) | Hold::ContentGone { .. }))
    }

    pub fn is_outdated(&self) -> bool {
        self.holds()
            .any(|(_, hold)| matches!(hold, Hold::Outdated(_)))
    }

    /// Why this plan does not install the CSV now. An allowed CSV waits too when it shares a held
    /// plan.
    pub fn why_waiting(&self, csv: &JudgedCsv) -> Option<Hold> {
        match &csv.verdict {
            Verdict::Present => None,
            Verdict::Held(hold) => Some(hold.clone()),
            Verdict::Allowed(grant) => self.delay.clone().or_else(|| {
                let held: Vec<_> = self.holds().map(|(csv, _)| csv.name.clone()).collect();
                let obstacle = self
                    .part
                    .iter()
                    .flat_map(|part| &part.left_out)
                    .find(|(name, _)| *name == csv.name);
                (!held.is_empty()).then(|| Hold::SharedPlan {
                    plan: self.name.clone(),
                    held,
                    policy: grant.policy.clone(),
                    splitting: self.part.as_ref().is_some_and(|part| part.asked_for),
                    obstacle: obstacle.map(|(_, why)| why.clone()),
                })
            }),
        }
    }
}
