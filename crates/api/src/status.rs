//! The status of an `OperatorPolicy`. The doc comments are what `kubectl explain` shows.

use std::{borrow::Cow, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Most of a status is constant text, which thousands of policies then share.
pub type Text = Cow<'static, str>;

/// What plangate last found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Whether the cluster is as the policy wants it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Compliant", "NonCompliant", "Pending", "Terminating"]))]
    pub compliant: Option<Text>,

    /// The generation of the policy that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The operator's package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,

    /// The ClusterServiceVersion that is installed.
    #[serde(rename = "installedCSV", skip_serializing_if = "Option::is_none")]
    pub installed_csv: Option<String>,

    /// The ClusterServiceVersion that OLM wants to install next.
    #[serde(rename = "pendingCSV", skip_serializing_if = "Option::is_none")]
    pub pending_csv: Option<String>,

    /// Why the operator waits: its own CSV first, then the held CSVs that share its InstallPlan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HoldStatus>,

    /// One condition for each thing that is checked, sorted by type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The objects that were checked, sorted by kind and name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related_objects: Vec<RelatedObject>,

    /// Recent compliance messages, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Record>,

    /// OLM's key for this installation: package.namespace, cut to 63 characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_subscription_label: Option<String>,

    /// When several enforced policies name one operator: all of them, as name.namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlapping_policies: Vec<String>,

    /// When plangate will reconnect the Subscription to a CSV that OLM finds unreferenced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub subscription_intervention_time: Option<String>,

    /// A random value. Before an approval, plangate writes one and waits to see it, to be sure that
    /// it has seen every earlier change to any policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch_marker: Option<String>,
}

impl Status {
    pub fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.r#type == r#type)
    }
}

/// One reason for which a ClusterServiceVersion is not being installed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HoldStatus {
    /// The ClusterServiceVersion that waits. Absent when OLM has not chosen one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub csv: Option<String>,
    /// The cause in one word.
    #[schemars(with = "String")]
    pub reason: HoldReason,
    /// The cause in full, with the policy behind it.
    pub message: String,
    /// What would release it.
    pub remedy: String,
    /// When the hold ends by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub until: Option<String>,
}

/// The cause of a hold in one word. The words are a stored format, and metric labels.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize,
)]
pub enum HoldReason {
    Unreadable,
    Unpacking,
    DuplicateSubscriptions,
    OverlappingPolicies,
    Outdated,
    InvalidPolicy,
    UnresolvedPolicy,
    Forbidden,
    NotGoverned,
    ProvidedElsewhere,
    NoUpgradePath,
    VersionNotAllowed,
    UpgradesDisabled,
    TooYoung,
    OutsideWindow,
    WaitsForOther,
    Soaking,
    WaitsForTurn,
    Unchecked,
    WouldFail,
    NotUpgradeable,
    NeedsReview,
    DependencyNotAllowed,
    NoPolicy,
    PolicyRemoved,
    Paused,
    PlanInProgress,
    SharedPlan,
    UpgradeFailed,
    OlmBlocked,
    /// Read from a status that another release wrote. This one gives it to no hold.
    #[default]
    #[serde(other)]
    Unknown,
}

impl HoldReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreadable => "Unreadable",
            Self::Unpacking => "Unpacking",
            Self::DuplicateSubscriptions => "DuplicateSubscriptions",
            Self::OverlappingPolicies => "OverlappingPolicies",
            Self::Outdated => "Outdated",
            Self::InvalidPolicy => "InvalidPolicy",
            Self::UnresolvedPolicy => "UnresolvedPolicy",
            Self::Forbidden => "Forbidden",
            Self::NotGoverned => "NotGoverned",
            Self::ProvidedElsewhere => "ProvidedElsewhere",
            Self::NoUpgradePath => "NoUpgradePath",
            Self::VersionNotAllowed => "VersionNotAllowed",
            Self::UpgradesDisabled => "UpgradesDisabled",
            Self::TooYoung => "TooYoung",
            Self::OutsideWindow => "OutsideWindow",
            Self::WaitsForOther => "WaitsForOther",
            Self::Soaking => "Soaking",
            Self::WaitsForTurn => "WaitsForTurn",
            Self::Unchecked => "Unchecked",
            Self::WouldFail => "WouldFail",
            Self::NotUpgradeable => "NotUpgradeable",
            Self::NeedsReview => "NeedsReview",
            Self::DependencyNotAllowed => "DependencyNotAllowed",
            Self::NoPolicy => "NoPolicy",
            Self::PolicyRemoved => "PolicyRemoved",
            Self::Paused => "Paused",
            Self::PlanInProgress => "PlanInProgress",
            Self::SharedPlan => "SharedPlan",
            Self::UpgradeFailed => "UpgradeFailed",
            Self::OlmBlocked => "OlmBlocked",
            Self::Unknown => "Unknown",
        }
    }
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One aspect of the policy's state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What was checked.
    pub r#type: Text,
    /// True, False or Unknown.
    pub status: ConditionStatus,
    /// The finding in one word.
    #[schemars(
        length(min = 1, max = 1024),
        pattern(r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$")
    )]
    pub reason: Text,
    /// The finding in full.
    #[schemars(length(max = 32768))]
    pub message: Text,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// Not set; see status.observedGeneration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

/// An object that was checked.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RelatedObject {
    /// Which object. The name - stands for one that does not exist.
    #[serde(default)]
    pub object: ObjectRef,
    /// Compliant, NonCompliant or Inapplicable. Absent for an object that removalBehavior keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant: Option<Text>,
    /// What was found.
    #[serde(default)]
    pub reason: Text,
    /// More about an object that exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<ObjectProperties>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    /// The object's API group and version.
    #[serde(default)]
    pub api_version: Text,
    /// The object's kind.
    #[serde(default)]
    pub kind: Text,
    /// The object's name and namespace.
    #[serde(default)]
    pub metadata: ObjectName,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ObjectName {
    /// The object's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The object's namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectProperties {
    /// The object's UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Whether this policy created the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_by_policy: Option<bool>,
}

/// A compliance message and its time.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// When it was recorded, to the microsecond.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("format" = "date-time"))]
    pub last_timestamp: String,
    /// The message of the Compliant condition at that time.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub message: Arc<str>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reason_from_another_release_leaves_the_status_readable() {
        let hold = |reason| json!({"reason": reason, "message": "", "remedy": ""});
        let stored = json!({"holds": [hold("TooYoung"), hold("NotInventedYet")]});
        let status = Status::deserialize(stored).unwrap();
        let reasons: Vec<_> = status.holds.iter().map(|hold| hold.reason).collect();
        assert_eq!(reasons, [HoldReason::TooYoung, HoldReason::Unknown]);
    }
}
