//! A ClusterServiceVersion, reduced to its bundle, its Deployments and its phase.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    bundle::{Bundle, Requirement, api_key},
    keys,
    kind::object,
    meta::Meta,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "WireCsv")]
pub struct Csv {
    pub meta: Meta,
    pub bundle: Bundle,
    pub replaces: String,
    pub deployments: Vec<String>,
    /// The names of the CRDs that its spec requires. Its properties need not repeat them.
    pub required_crds: Vec<String>,
    pub status: CsvStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "WireStatus")]
pub struct CsvStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    /// When it entered this phase.
    pub since: Option<Timestamp>,
    /// When it stopped waiting for its predecessor or an OperatorGroup, if it ever had to.
    pub released: Option<Timestamp>,
    /// Whether it has ever succeeded. `None` when OLM's record of its phases does not reach back
    /// far enough.
    pub has_succeeded: Option<bool>,
}

/// OLM's record of a CSV's phases keeps this many.
const PHASES_KEPT: usize = 20;

impl CsvStatus {
    /// The reason of a CSV whose predecessor says `Upgradeable=False`.
    pub const NOT_UPGRADEABLE: &str = "OperatorConditionNotUpgradeable";
    /// The reasons of a CSV that is `Failed` only for as long as its namespace lacks its one
    /// OperatorGroup.
    pub const GROUPLESS: [&str; 2] = ["NoOperatorGroup", "TooManyOperatorGroups"];
}

impl From<WireStatus> for CsvStatus {
    fn from(
        WireStatus {
            phase,
            reason,
            message,
            last_transition_time,
            conditions,
        }: WireStatus,
    ) -> Self {
        let waited = |past: &WirePhase| {
            past.reason == Self::NOT_UPGRADEABLE || Self::GROUPLESS.contains(&&*past.reason)
        };
        let released = conditions
            .iter()
            .rposition(waited)
            .and_then(|at| conditions.get(at + 1)?.last_transition_time);
        let has_succeeded =
            if phase == "Succeeded" || conditions.iter().any(|past| past.phase == "Succeeded") {
                Some(true)
            } else {
                (1..PHASES_KEPT)
                    .contains(&conditions.len())
                    .then_some(false)
            };
        Self {
            phase,
            reason,
            message,
            since: last_transition_time,
            released,
            has_succeeded,
        }
    }
}

impl Csv {
    /// OLM's label is cut to 63 characters, so it decides only for a CSV that names no package.
    pub fn belongs_to(&self, package: &str) -> bool {
        match self.bundle.package() {
            Some(own) => own == package,
            None => self
                .meta
                .labels
                .has(&keys::operator_label(package, &self.meta.namespace)),
        }
    }

    /// OLM copies a CSV into each namespace that its operator serves.
    pub fn is_copy(&self) -> bool {
        self.meta.labels.has(keys::OLM_COPIED_FROM) || self.status.reason == "Copied"
    }

    /// Whether its OperatorGroup makes the operator watch `namespace`.
    pub fn serves(&self, namespace: &str) -> bool {
        let refused = self.status.phase == "Failed" && self.status.reason.contains("OperatorGroup");
        let targets = self.meta.annotations.get(keys::OLM_TARGET_NAMESPACES);
        !refused
            && targets.is_some_and(|list| {
                list.is_empty() || list.split(',').any(|target| target == namespace)
            })
    }
}

object!(Csv, ClusterServiceVersion, |metadata, _| {
    let has_properties = metadata.annotations.has(keys::OLM_PROPERTIES);
    let mut csv = Self::from(WireCsv {
        metadata,
        ..WireCsv::default()
    });
    if !has_properties {
        csv.bundle.requires.push(Requirement::Opaque);
    }
    Some(csv)
});

impl From<WireCsv> for Csv {
    fn from(
        WireCsv {
            metadata: mut meta,
            spec,
            status,
        }: WireCsv,
    ) -> Self {
        let bundle = match meta.annotations.take(keys::OLM_PROPERTIES) {
            Some(properties) => Bundle::from_properties(&properties),
            // Applied by hand, or older than the annotation.
            None => {
                let (crds, services) =
                    (&spec.customresourcedefinitions, &spec.apiservicedefinitions);
                Bundle {
                    apis: crds
                        .owned
                        .iter()
                        .chain(&services.owned)
                        .map(WireApi::key)
                        .collect(),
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
        let deployments = spec
            .install
            .spec
            .deployments
            .into_iter()
            .map(|deployment| deployment.name)
            .collect();
        let required_crds = spec
            .customresourcedefinitions
            .required
            .into_iter()
            .map(|crd| crd.name)
            .collect();
        Self {
            meta,
            bundle,
            replaces: spec.replaces,
            deployments,
            required_crds,
            status,
        }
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
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    phase: String,
    reason: String,
    message: String,
    last_transition_time: Option<Timestamp>,
    conditions: Vec<WirePhase>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WirePhase {
    phase: String,
    reason: String,
    last_transition_time: Option<Timestamp>,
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
        api_key(
            self.group.as_deref().unwrap_or(group_in_name),
            &self.version,
            &self.kind,
        )
    }
}
