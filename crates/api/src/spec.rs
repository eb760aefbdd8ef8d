//! The spec of an `OperatorPolicy`. The doc comments are what `kubectl explain` shows.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::review::ReviewClass;

/// The fields that config-policy-controller's CRD lacks.
pub const EXTENSION_FIELDS: [&str; 13] = [
    "after",
    "dependencies",
    "expedite",
    "minimumAge",
    "neighbors",
    "parts",
    "recover",
    "review",
    "reviewed",
    "sharedPlans",
    "soak",
    "upgradeWindows",
    "versionRange",
];

const DURATION: &str = r"^([0-9]+(\.[0-9]+)?[wdhms])+$";
const PACKAGE_PATTERN: &str = r"^[A-Za-z0-9*._-]{1,253}$";
const TIME_OF_DAY: &str = r"^([01]?[0-9]|2[0-3]):[0-5][0-9]$";
const DAY: &str =
    "^(?i:mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?)$";

/// One operator: whether it must be there, and which of its versions may be installed, and when.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema, kube::CustomResource)]
#[serde(rename_all = "camelCase")]
#[allow(
    clippy::duplicated_attributes,
    reason = "each printer column states its type"
)]
#[kube(
    group = "policy.open-cluster-management.io",
    version = "v1beta1",
    kind = "OperatorPolicy",
    plural = "operatorpolicies",
    shortname = "oppol",
    namespaced,
    status = "crate::status::Status",
    doc = "OperatorPolicy installs or removes one OLM operator, and says which of its \
           InstallPlans may be approved.",
    label("policy.open-cluster-management.io/policy-type", "template"),
    printcolumn(name = "Package", type_ = "string", json_path = ".status.package"),
    printcolumn(name = "Compliant", type_ = "string", json_path = ".status.compliant"),
    printcolumn(
        name = "Installed",
        type_ = "string",
        json_path = ".status.installedCSV"
    ),
    printcolumn(name = "Pending", type_ = "string", json_path = ".status.pendingCSV"),
    printcolumn(
        name = "Waiting",
        type_ = "string",
        json_path = ".status.holds[0].reason"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Why",
        type_ = "string",
        json_path = ".status.holds[0].message",
        priority = 1
    )
)]
pub struct Spec {
    /// With enforce, plangate makes the cluster match this policy and approves the InstallPlans
    /// that it allows. With inform it only reports: the policy neither allows nor blocks anything.
    #[serde(default)]
    pub remediation_action: RemediationAction,

    /// Whether the operator must be installed (musthave) or absent (mustnothave).
    pub compliance_type: ComplianceType,

    /// How much a violation matters. It is only a label on the compliance metric.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = [
        "low", "Low", "medium", "Medium", "high", "High", "critical", "Critical"
    ]))]
    pub severity: Option<String>,

    /// The Subscription to keep: name (the package; required), namespace, channel, source,
    /// sourceNamespace, startingCSV and config. What is left out comes from the catalog when the
    /// Subscription is created. installPlanApproval may not be set: plangate manages it. Values may
    /// be Go templates.
    #[schemars(schema_with = "free_form")]
    pub subscription: Map<String, Value>,

    /// The OperatorGroup to keep: name (required), namespace, targetNamespaces, selector,
    /// serviceAccountName, staticProvidedAPIs and upgradeStrategy. Without it, any one
    /// OperatorGroup will do, and a namespace that has none gets one for all namespaces. Values may
    /// be Go templates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "free_form")]
    pub operator_group: Option<Map<String, Value>>,

    /// Automatic approves upgrades to allowed versions; None approves no upgrade. A first install
    /// of an allowed version is approved either way.
    pub upgrade_approval: UpgradeApproval,

    /// The ClusterServiceVersions that may be installed, by name, such as etcd.v1.4.2. An entry may
    /// be a comma-separated list or a Go template, and * allows any. subscription.startingCSV is
    /// allowed too. With neither versions nor versionRange, any version is allowed. Under
    /// mustnothave, the versions to delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,

    /// Versions that are allowed besides those in versions, such as ">=1.4 <1.7 !=1.5.2" or
    /// "1.4.x". It tests the bundle's version, not its name. A bound without a suffix ignores
    /// suffixes: 4.14.3-rhodf is in 4.14.x.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_range: Option<String>,

    /// What this policy allows of the operator's dependencies, where they have no policy of their
    /// own and nobody subscribed to them by hand. Required (the default): their first install, and
    /// upgrades that come in one plan with the operator. Follow: their other upgrades too. None:
    /// nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Dependencies>,

    /// The packages that this operator installs by creating Subscriptions that it owns, such as
    /// odf-*. Each entry is a name, in which * stands for any text. They count as its dependencies;
    /// other owned Subscriptions do not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(pattern(PACKAGE_PATTERN)))]
    pub parts: Vec<String>,

    /// What to do when OLM puts an allowed CSV into one InstallPlan with a held one. Wait holds
    /// both. Split creates and approves a plan with the allowed part alone, if every requirement is
    /// then still met. The default is Wait, and under mustnothave it is Split.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_plans: Option<SharedPlans>,

    /// One Manual Subscription makes OLM ask for approval for its whole namespace. AllowAutomatic
    /// approves the operators here that have no policy and whose own Subscription is Automatic.
    /// Hold (the default) holds them while any policy restricts this namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub neighbors: Option<Neighbors>,

    /// How long this cluster's catalog must have listed an upgrade before it is approved, such as
    /// 72h or 3d.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub minimum_age: Option<String>,

    /// Upgrades are approved only while one of these windows is open. With none, at any time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub upgrade_windows: Vec<UpgradeWindow>,

    /// The policies whose operators go first, each as name or namespace/name. An upgrade waits
    /// while one of them is unhealthy, upgrading or soaking, or has an allowed upgrade to take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub after: Vec<String>,

    /// How long the installed version must have been healthy before the next upgrade, such as 30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub soak: Option<String>,

    /// Lets an urgent fix skip minimumAge, upgradeWindows, after, soak and the wait for a turn. It
    /// allows no version, and lifts no check, review or pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expedite: Option<Expedite>,

    /// The classes of change that a person must see first. An upgrade that has one is held until
    /// its ClusterServiceVersion is in reviewed. SensitivePermissions and CRDVersions hold few.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub review: Vec<ReviewClass>,

    /// The ClusterServiceVersions whose changes a person has accepted, such as etcd.v1.5.0. This
    /// allows no version by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4096))]
    pub reviewed: Vec<String>,

    /// The way out of a failed upgrade. The ClusterServiceVersion from is refused from now on.
    /// Where it has failed, plangate deletes it and puts to in its place, if the version rules
    /// allow that. CRDs and their objects stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recover: Option<Recover>,

    /// What an enforced mustnothave policy deletes. Deleting a policy never uninstalls anything.
    #[serde(default)]
    pub removal_behavior: RemovalBehavior,

    /// Whether each of these situations makes the policy NonCompliant.
    #[serde(default)]
    pub compliance_config: ComplianceConfig,
}

/// A failed ClusterServiceVersion, and the one to run instead.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Recover {
    /// The one that has failed, such as etcd.v1.5.0.
    pub from: String,
    /// The one that it was replacing, which then runs again; or another of the channel, which is
    /// installed afresh.
    pub to: String,
}

/// The upgrades that are urgent.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Expedite {
    /// The version with the fix, such as 1.4.3. Every step up to it is urgent.
    pub up_to: String,
    /// When the urgency ends, such as "2030-01-05T00:00:00Z".
    pub until: String,
    /// Why. It goes into the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A time of the week in which upgrades may be approved.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeWindow {
    /// The days on which the window opens, such as Sat or saturday. With none, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(DAY)))]
    pub days: Vec<String>,

    /// When it opens, on the 24-hour clock, such as "22:00".
    #[schemars(pattern(TIME_OF_DAY))]
    pub start: String,

    /// How long it stays open, such as 4h or 90m. It may cross midnight.
    #[schemars(pattern(DURATION))]
    pub duration: String,

    /// An IANA time zone, such as Europe/Berlin. The default is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RemovalBehavior {
    /// DeleteIfUnused deletes the OperatorGroup unless another operator or an owner still needs it.
    pub operator_groups: GroupRemoval,
    /// Whether to delete the Subscription.
    pub subscriptions: Removal,
    /// Whether to delete the ClusterServiceVersion, which stops the operator.
    pub cluster_service_versions: Removal,
    /// Whether to delete the operator's CRDs, and with them every object of those kinds. CRDs that
    /// another installation uses are kept.
    pub custom_resource_definitions: Removal,
}

impl Default for RemovalBehavior {
    fn default() -> Self {
        Self {
            operator_groups: GroupRemoval::DeleteIfUnused,
            subscriptions: Removal::Delete,
            cluster_service_versions: Removal::Delete,
            custom_resource_definitions: Removal::Keep,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ComplianceConfig {
    /// The verdict when the CatalogSource is missing or unhealthy.
    pub catalog_source_unhealthy: Compliance,
    /// The verdict when one of the operator's Deployments is missing or unavailable.
    pub deployments_unavailable: Compliance,
    /// The verdict when an InstallPlan waits for approval, or OLM offers no way to an allowed
    /// upgrade.
    pub upgrades_available: Compliance,
    /// The verdict when the package, the channel or the installed version is deprecated.
    pub deprecations_present: Compliance,
    /// The verdict when the catalog has a channel for a newer minor release.
    pub minor_channel_upgrade_available: Compliance,
}

impl Default for ComplianceConfig {
    fn default() -> Self {
        Self {
            catalog_source_unhealthy: Compliance::Compliant,
            deployments_unavailable: Compliance::NonCompliant,
            upgrades_available: Compliance::Compliant,
            deprecations_present: Compliance::Compliant,
            minor_channel_upgrade_available: Compliance::Compliant,
        }
    }
}

macro_rules! choices {
    ($($(#[$attribute:meta])* $name:ident { $($body:tt)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
        $(#[$attribute])*
        pub enum $name { $($body)* }
    )*};
}

choices! {
    #[derive(Default)]
    #[serde(rename_all = "lowercase")]
    #[schemars(extend("enum" = ["inform", "Inform", "enforce", "Enforce"]))]
    RemediationAction {
        #[default] #[serde(alias = "Inform")] Inform,
        #[serde(alias = "Enforce")] Enforce
    }

    #[serde(rename_all = "lowercase")]
    ComplianceType { MustHave, MustNotHave }

    UpgradeApproval { None, Automatic }

    #[derive(Default)]
    Dependencies { None, #[default] Required, Follow }

    #[derive(Default)]
    SharedPlans { #[default] Wait, Split }

    #[derive(Default)]
    Neighbors { #[default] Hold, AllowAutomatic }

    Removal { Keep, Delete }

    GroupRemoval { Keep, DeleteIfUnused }

    Compliance { Compliant, NonCompliant }
}

/// Templates may stand anywhere inside, so the API server cannot check the content.
fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
