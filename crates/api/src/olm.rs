//! Slim views of Subscriptions, CSVs, OperatorGroups and what an installation consists of.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Meta, Name,
    bundle::{Bundle, Requirement, api_key},
    kind::object,
    marks,
    plan::Plan,
};

/// A condition as OLM writes it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

impl Condition {
    /// How a failed resolution says that a CSV belongs to no Subscription.
    pub const UNREFERENCED: &str = " exists and is not referenced";

    /// The CSVs of which it says that.
    pub fn unreferenced(&self) -> impl Iterator<Item = &str> {
        self.message.match_indices(Self::UNREFERENCED).filter_map(|(at, _)| self.message[..at].rsplit(' ').next())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Subscription {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: SubscriptionSpec,
    pub status: SubscriptionStatus,
    /// Only the metadata could be read, and perhaps the package; if not, its name stands for that.
    #[serde(skip)]
    pub malformed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionSpec {
    #[serde(rename = "name")]
    pub package: String,
    pub channel: String,
    pub source: String,
    pub source_namespace: String,
    #[serde(rename = "startingCSV")]
    pub starting_csv: String,
    pub install_plan_approval: String,
    pub config: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionStatus {
    #[serde(rename = "currentCSV")]
    pub current_csv: String,
    #[serde(rename = "installedCSV")]
    pub installed_csv: String,
    pub install_plan_ref: Option<PlanRef>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct PlanRef {
    pub name: String,
    pub uid: String,
}

impl Subscription {
    pub fn catalog(&self) -> Name {
        Name::new(&self.spec.source_namespace, &self.spec.source)
    }

    /// OLM takes anything but `Manual` as automatic.
    pub fn is_manual(&self) -> bool {
        self.spec.install_plan_approval == "Manual"
    }

    pub fn installed_csv(&self) -> Option<&str> {
        Some(self.status.installed_csv.as_str()).filter(|name| !name.is_empty())
    }

    /// The CSV that OLM has chosen and not yet installed.
    pub fn pending_csv(&self) -> Option<&str> {
        Some(self.status.current_csv.as_str()).filter(|name| !name.is_empty() && *name != self.status.installed_csv)
    }

    pub fn refers_to(&self, plan: &Plan) -> bool {
        let same = |to: &PlanRef| to.name == plan.meta.name && (to.uid.is_empty() || to.uid == plan.meta.uid);
        self.status.install_plan_ref.as_ref().is_some_and(same)
    }

    /// The condition of that type, if it is true.
    pub fn shows(&self, condition: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|c| c.r#type == condition && c.status == "True")
    }

    /// OLM generated it for a dependency, or another object owns it: no person subscribed by hand.
    pub fn is_derived(&self) -> bool {
        let annotations = &self.meta.annotations;
        annotations.has(marks::OLM_GENERATED_BY)
            || annotations.has(marks::GENERATED_BY)
            || !self.meta.owner_references.is_empty()
    }

    /// The policy that its annotation names. Anyone can write that, so it proves nothing alone.
    pub fn marked_by(&self) -> Option<Name> {
        self.meta.annotations.get(marks::MANAGED).and_then(Name::from_dotted)
    }

    pub fn carries_marks_of(&self, policy: &Name) -> bool {
        self.meta.labels.has(marks::MANAGED) && self.marked_by().as_ref() == Some(policy)
    }

    pub fn retargeted_at(&self) -> Option<Timestamp> {
        self.meta.annotations.get(marks::RETARGETED_AT)?.parse().ok()
    }
}

object!(Subscription, Subscription, |meta, raw| {
    let package = raw["spec"]["name"].as_str().unwrap_or(&meta.name).to_owned();
    let spec = SubscriptionSpec { package, ..SubscriptionSpec::default() };
    Some(Self { meta, spec, malformed: true, ..Self::default() })
});

/// A ClusterServiceVersion.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "WireCsv")]
pub struct Csv {
    pub meta: Meta,
    pub bundle: Bundle,
    pub replaces: String,
    pub deployments: Vec<String>,
    pub status: CsvStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CsvStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
}

impl Csv {
    /// OLM's label is cut to 63 characters, so it decides only for a CSV that names no package.
    pub fn belongs_to(&self, package: &str) -> bool {
        match self.bundle.package() {
            Some(own) => own == package,
            None => self.meta.labels.has(&marks::operator_label(package, &self.meta.namespace)),
        }
    }

    /// OLM copies a CSV into each namespace that its operator serves.
    pub fn is_copy(&self) -> bool {
        self.meta.labels.has(marks::OLM_COPIED_FROM) || self.status.reason == "Copied"
    }

    /// Whether its OperatorGroup makes the operator watch `namespace`.
    pub fn serves(&self, namespace: &str) -> bool {
        let refused = self.status.phase == "Failed" && self.status.reason.contains("OperatorGroup");
        let targets = self.meta.annotations.get(marks::OLM_TARGET_NAMESPACES);
        !refused && targets.is_some_and(|list| list.is_empty() || list.split(',').any(|target| target == namespace))
    }
}

object!(Csv, ClusterServiceVersion, |metadata, _| Some(WireCsv { metadata, ..WireCsv::default() }.into()));

impl From<WireCsv> for Csv {
    fn from(WireCsv { metadata: mut meta, spec, status }: WireCsv) -> Self {
        let bundle = match meta.annotations.take(marks::OLM_PROPERTIES) {
            Some(properties) => Bundle::from_properties(&properties),
            // Applied by hand, or older than the annotation.
            None => {
                let (crds, services) = (&spec.customresourcedefinitions, &spec.apiservicedefinitions);
                Bundle {
                    apis: crds.owned.iter().chain(&services.owned).map(WireApi::key).collect(),
                    requires: crds
                        .required
                        .iter()
                        .chain(&services.required)
                        .map(WireApi::key)
                        .map(Requirement::Api)
                        .collect(),
                    ..Bundle::default()
                }
            }
        };
        let deployments = spec.install.spec.deployments.into_iter().map(|deployment| deployment.name).collect();
        Self { meta, bundle, replaces: spec.replaces, deployments, status }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCsv {
    metadata: Meta,
    spec: WireCsvSpec,
    status: CsvStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCsvSpec {
    replaces: String,
    install: WireInstall,
    customresourcedefinitions: WireApis,
    apiservicedefinitions: WireApis,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireInstall {
    spec: WireStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStrategy {
    deployments: Vec<WireDeployment>,
}

#[derive(Deserialize)]
struct WireDeployment {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireApis {
    owned: Vec<WireApi>,
    required: Vec<WireApi>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireApi {
    name: String,
    group: Option<String>,
    version: String,
    kind: String,
}

impl WireApi {
    fn key(&self) -> String {
        let group_in_name = self.name.split_once('.').map_or("", |(_, group)| group);
        api_key(self.group.as_deref().unwrap_or(group_in_name), &self.version, &self.kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct OperatorGroup {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: Map<String, Value>,
}

object!(OperatorGroup, OperatorGroup);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Deployment {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub status: DeploymentStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploymentStatus {
    pub available_replicas: i64,
    pub unavailable_replicas: i64,
}

impl Deployment {
    pub fn is_available(&self) -> bool {
        self.status.available_replicas > 0 && self.status.unavailable_replicas == 0
    }
}

object!(Deployment, Deployment);

/// A CustomResourceDefinition.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Crd {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}

impl Crd {
    /// One label for each installation that uses it.
    pub fn operator_labels(&self) -> impl Iterator<Item = &str> {
        self.meta.labels.iter().map(|(key, _)| key).filter(|key| key.starts_with(marks::OLM_OPERATOR_PREFIX))
    }
}

object!(Crd, CustomResourceDefinition);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Namespace {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}

impl Namespace {
    /// Someone who types `True` or `yes` in an incident means it too, so only a plain no leaves plangate running.
    pub fn is_paused(&self) -> bool {
        let is_no =
            |value: &str| ["", "false", "no", "off", "0"].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
        self.meta.annotations.get(marks::PAUSED).is_some_and(|value| !is_no(value))
    }
}

object!(Namespace, Namespace);
