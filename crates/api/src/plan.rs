//! An InstallPlan, reduced to the CSVs that it would install.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    bundle::Bundle,
    condition::Condition,
    keys,
    kind::object,
    meta::{Meta, ObjectKey},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Plan {
    pub meta: Meta,
    pub approved: bool,
    /// OLM has made it approved already.
    pub automatic: bool,
    /// OLM's count of the namespace's resolutions; not `metadata.generation`.
    pub generation: i64,
    pub phase: Phase,
    /// OLM's own words on why the plan has failed or cannot start.
    pub problem: String,
    /// When OLM began to run it.
    pub started: Option<Timestamp>,
    /// Of one that has failed or is retrying: the CSV whose step it stopped at.
    pub stopped_at: Option<String>,
    /// Sorted by name. Taken from the steps, which are what OLM runs.
    pub csvs: Vec<PlannedCsv>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    Planning,
    RequiresApproval,
    Installing,
    Complete,
    Failed,
    /// OLM has not written the status yet. Any write now makes it abandon the plan.
    #[default]
    #[serde(other)]
    Unset,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlannedCsv {
    pub name: String,
    pub catalog: ObjectKey,
    /// Has no release when the plan does not tell beyond doubt what this is.
    pub bundle: Bundle,
    /// On an upgrade the installed CSV, and on a first install the catalog's predecessor.
    pub replaces: String,
    pub step: CsvStep,
    /// The plan also creates a Subscription for it.
    pub subscribes: bool,
    /// All of its steps have run.
    pub finished: bool,
    /// A step of its CRDs has run.
    pub applied_crds: bool,
    /// It has no steps yet. OLM before v0.25 makes the plan first, and unpacks the bundle
    /// afterwards.
    pub unpacking: bool,
}

/// What the step that makes the CSV itself has done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CsvStep {
    #[default]
    NotRun,
    Created,
    /// The CSV was there already.
    Present,
}

impl Plan {
    pub fn awaits_approval(&self) -> bool {
        !self.approved && self.phase == Phase::RequiresApproval && !self.meta.is_deleting()
    }

    /// Approved, and neither complete nor failed.
    pub fn is_running(&self) -> bool {
        self.approved && !matches!(self.phase, Phase::Complete | Phase::Failed)
    }

    /// When OLM began to run it, as near as is known. `None` while it has yet to.
    pub fn ran_at(&self) -> Option<Timestamp> {
        let created = self.meta.creation_timestamp;
        self.started
            .or(created.filter(|_| self.approved && !self.is_running()))
    }

    /// The plan that plangate took this one from.
    pub fn split_from(&self) -> Option<&str> {
        self.meta.annotations.get(keys::SPLIT_FROM)
    }

    pub fn csv(&self, name: &str) -> Option<&PlannedCsv> {
        self.csvs
            .binary_search_by(|csv| csv.name.as_str().cmp(name))
            .ok()
            .map(|at| &self.csvs[at])
    }
}

object!(Plan, InstallPlan, |meta, raw| {
    Some(Self {
        approved: raw["spec"]["approved"] == true,
        phase: Phase::deserialize(&raw["status"]["phase"]).unwrap_or_default(),
        csvs: vec![PlannedCsv {
            name: meta.name.clone(),
            ..PlannedCsv::default()
        }],
        meta,
        ..Self::default()
    })
});

impl From<Wire> for Plan {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let csvs = planned_csvs(&status.plan, &status.bundle_lookups);
        let stalled = status
            .conditions
            .into_iter()
            .find(|c| c.r#type == "Installed" && c.status == "False");
        let problem = stalled
            .map(|condition| condition.message)
            .filter(|message| !message.is_empty());
        let problem = problem.unwrap_or(status.message);
        let has_stopped = spec.approved && (status.phase == Phase::Failed || !problem.is_empty());
        let stopped_at = status
            .plan
            .into_iter()
            .find(|step| has_stopped && !step.has_run())
            .map(|step| step.resolving);
        Self {
            started: status.start_time,
            stopped_at,
            meta: metadata,
            approved: spec.approved,
            automatic: spec.approval == "Automatic",
            generation: spec.generation,
            phase: status.phase,
            problem,
            csvs,
        }
    }
}

/// Whatever the plan would do that no readable CSV step accounts for becomes an entry with no
/// release, and so is held.
fn planned_csvs(steps: &[Step], lookups: &[Lookup]) -> Vec<PlannedCsv> {
    let lookups: HashMap<&str, &Lookup> = lookups
        .iter()
        .map(|lookup| (lookup.identifier.as_str(), lookup))
        .collect();
    let unreadable = |name: &str| PlannedCsv {
        name: name.to_owned(),
        finished: true,
        ..PlannedCsv::default()
    };
    let mut csvs: HashMap<&str, PlannedCsv> = HashMap::new();
    for Step {
        resolving,
        resource,
        status,
    } in steps
        .iter()
        .filter(|step| step.resource.kind == "ClusterServiceVersion")
    {
        let name = resource.name.as_str();
        let mut csv = PlannedCsv {
            catalog: ObjectKey::new(&resource.source_namespace, &resource.source_name),
            step: match status.as_str() {
                "Created" => CsvStep::Created,
                "Present" => CsvStep::Present,
                _ => CsvStep::NotRun,
            },
            ..unreadable(name)
        };
        if resolving == name
            && !csvs.contains_key(name)
            && let Ok(manifest) = serde_json::from_str::<Manifest>(&resource.manifest)
        {
            let properties = lookups.get(name).map(|lookup| lookup.properties.as_str());
            csv.bundle = bundle_of(name, &manifest, properties).unwrap_or_default();
            csv.replaces = manifest
                .replaces
                .or(manifest.spec.replaces)
                .unwrap_or_default();
        }
        csvs.insert(name, csv);
    }
    for step in steps {
        let csv = csvs
            .entry(&step.resolving)
            .or_insert_with(|| unreadable(&step.resolving));
        csv.finished &= step.has_run();
        csv.applied_crds |= step.resource.kind == "CustomResourceDefinition" && step.has_run();
        if step.resource.kind == "Subscription" {
            csv.subscribes = true;
            let manifest: Value = serde_json::from_str(&step.resource.manifest).unwrap_or_default();
            if manifest["spec"]["name"].as_str() != csv.bundle.package() {
                csv.bundle.release = None;
            }
        }
    }
    for (name, lookup) in lookups {
        let unpacking = lookup
            .conditions
            .iter()
            .any(|c| c.r#type == "BundleLookupPending" && c.status == "True");
        csvs.entry(name).or_insert_with(|| PlannedCsv {
            finished: false,
            unpacking,
            ..unreadable(name)
        });
    }
    let mut csvs: Vec<_> = csvs.into_values().collect();
    csvs.sort_by(|a, b| a.name.cmp(&b.name));
    csvs
}

/// The manifest is the CSV itself for an inline bundle, and a pointer to a ConfigMap for a bundle
/// image.
fn bundle_of(name: &str, manifest: &Manifest, lookup_properties: Option<&str>) -> Option<Bundle> {
    let Manifest {
        properties,
        metadata,
        ..
    } = manifest;
    if !metadata.name.is_empty() && metadata.name != name {
        return None;
    }
    let properties = properties
        .as_deref()
        .or(metadata.annotations.get(keys::OLM_PROPERTIES));
    properties
        .filter(|text| !text.is_empty())
        .or(lookup_properties)
        .map(Bundle::from_properties)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    properties: Option<String>,
    replaces: Option<String>,
    metadata: Meta,
    spec: ManifestSpec,
}

#[derive(Default, Deserialize)]
struct ManifestSpec {
    replaces: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: WireSpec,
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    approval: String,
    approved: bool,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    phase: Phase,
    message: String,
    start_time: Option<Timestamp>,
    conditions: Vec<Condition>,
    plan: Vec<Step>,
    bundle_lookups: Vec<Lookup>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    resolving: String,
    resource: Resource,
    status: String,
}

impl Step {
    /// OLM goes on to the next step while a CRD waits for its API.
    fn has_run(&self) -> bool {
        matches!(
            self.status.as_str(),
            "Created" | "Present" | "NotCreated" | "WaitingForApi"
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    kind: String,
    name: String,
    manifest: String,
    source_name: String,
    source_namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lookup {
    identifier: String,
    properties: String,
    conditions: Vec<Condition>,
}
