//! Slim views of Subscriptions, CSVs, OperatorGroups and what an installation consists of.

mod csv;
mod subscription;
mod upgradeable;

use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::{
    csv::{Csv, CsvStatus},
    subscription::{PlanRef, Subscription, SubscriptionSpec, SubscriptionStatus},
    upgradeable::objection_to_upgrades,
};
pub use crate::condition::Condition;
use crate::{keys, kind::object, meta::Meta};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct OperatorGroup {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: Map<String, Value>,
    pub status: GroupStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct GroupStatus {
    /// The targets as OLM has worked them out. One empty name stands for all.
    pub namespaces: Vec<String>,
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
    /// CRDs are watched as metadata, so this is known only of one that was fetched whole.
    pub spec: Option<CrdSpec>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct CrdSpec {
    pub names: CrdNames,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct CrdNames {
    pub kind: String,
}

impl Crd {
    /// The API server insists on the name `<plural>.<group>`.
    pub fn group(&self) -> &str {
        self.meta
            .name
            .split_once('.')
            .map_or("", |(_, group)| group)
    }

    pub fn kind(&self) -> Option<&str> {
        self.spec.as_ref().map(|spec| spec.names.kind.as_str())
    }

    /// One label for each installation that uses it.
    pub fn operator_labels(&self) -> impl Iterator<Item = &str> {
        self.meta
            .labels
            .iter()
            .map(|(key, _)| key)
            .filter(|key| key.starts_with(keys::OLM_OPERATOR_PREFIX))
    }
}

object!(Crd, CustomResourceDefinition);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Namespace {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}

impl Namespace {
    /// Exactly as the chart's admission policy selects it.
    pub fn is_guarded(&self) -> bool {
        self.meta.labels.get(keys::GUARDED) == Some("true")
    }

    /// Someone who types `True` or `yes` in an incident means it too, so only a plain no leaves
    /// plangate running.
    pub fn is_paused(&self) -> bool {
        let is_no = |value: &str| {
            ["", "false", "no", "off", "0"]
                .iter()
                .any(|no| value.trim().eq_ignore_ascii_case(no))
        };
        self.meta
            .annotations
            .get(keys::PAUSED)
            .is_some_and(|value| !is_no(value))
    }
}

object!(Namespace, Namespace);
