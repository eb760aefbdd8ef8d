//! OLM's objects and policies in their real shapes, for the stand-in and for tests that write them
//! by hand.

use serde_json::{Value, json};

use super::bundle::{Bundle, Defect, Package};
use super::catalog::Catalog;
use crate::json::Object;
use crate::kind::{CSV, Kind, OPERATOR_GROUP, PLAN, POLICY, SUBSCRIPTION};

fn subscription_spec(package: &Package, catalog: &Catalog) -> Value {
    json!({"name": package.name, "channel": "stable", "source": catalog.name, "sourceNamespace": catalog.namespace})
}

/// An enforced `musthave` policy, named after its package and living beside it, that allows any
/// version of `stable`.
pub fn policy(namespace: &str, package: &Package, catalog: &Catalog) -> Value {
    POLICY.object(namespace, &package.name).spec(json!({
        "remediationAction": "enforce",
        "complianceType": "musthave",
        "upgradeApproval": "Automatic",
        "subscription": subscription_spec(package, catalog).with(json!({"namespace": namespace})),
    }))
}

/// A `Manual` Subscription to `stable`, named after its package.
pub fn subscription(namespace: &str, package: &Package, catalog: &Catalog) -> Value {
    let spec = subscription_spec(package, catalog).with(json!({"installPlanApproval": "Manual"}));
    SUBSCRIPTION.object(namespace, &package.name).spec(spec)
}

/// An OperatorGroup that targets its own namespace.
pub fn operator_group(namespace: &str) -> Value {
    OPERATOR_GROUP
        .object(namespace, "group")
        .spec(json!({"targetNamespaces": [namespace]}))
}

/// A CSV that has installed.
pub fn installed_csv(namespace: &str, bundle: &Bundle) -> Value {
    bundle.csv_object(namespace).with(json!({
        "metadata": {"labels": {operator_label(&bundle.package, namespace): ""}},
        "status": {"phase": "Succeeded", "reason": "InstallSucceeded", "message": "install strategy completed with no errors"},
    }))
}

/// On a CSV: has the stand-in act as if its operator said `Upgradeable=False`.
pub const NOT_UPGRADEABLE: &str = "example.com/not-upgradeable";

/// The label that OLM puts on everything that belongs to one operator.
pub fn operator_label(package: &str, namespace: &str) -> String {
    let key: String = format!("{package}.{namespace}").chars().take(63).collect();
    format!(
        "operators.coreos.com/{}",
        key.trim_end_matches(['.', '_', '-'])
    )
}

pub fn owner_reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": false, "blockOwnerDeletion": false,
    })
}

/// A plan with a generated name that waits for approval. Take its bundles from a catalog, which
/// gives them a source; it also subscribes to those in `dependencies`.
/// [`Api::create`](crate::Api::create) writes it and then its status.
pub fn install_plan(namespace: &str, bundles: &[Bundle], dependencies: &[Bundle]) -> Value {
    let all = || bundles.iter().chain(dependencies);
    let subscribing = dependencies
        .iter()
        .map(|bundle| subscription_step(namespace, bundle));
    let mut sources: Vec<_> = all().map(|bundle| &bundle.source).collect();
    sources.sort();
    sources.dedup();
    let lookups: Vec<_> = all().filter(|bundle| !bundle.inline).map(lookup).collect();
    PLAN.object(namespace, "").with(json!({
        "metadata": {"name": null, "generateName": "install-"},
        "spec": {
            "approval": "Manual",
            "approved": false,
            "generation": 1,
            "clusterServiceVersionNames": all().map(|bundle| &bundle.name).collect::<Vec<_>>(),
        },
        "status": {
            "phase": "RequiresApproval",
            "catalogSources": sources,
            "bundleLookups": Some(lookups).filter(|lookups| !lookups.is_empty()),
            "plan": subscribing.chain(all().flat_map(|bundle| steps(namespace, bundle))).collect::<Vec<_>>(),
        },
    }))
}

/// The names of the CSVs in a plan's steps, sorted.
pub fn planned_csvs(plan: &Value) -> Vec<String> {
    let steps = plan
        .items("/status/plan")
        .iter()
        .filter(|step| step.text("/resource/kind") == CSV.kind);
    let mut names: Vec<_> = steps
        .map(|step| step.text("/resource/name").to_owned())
        .collect();
    names.sort();
    names
}

/// The part of a Subscription's status that refers to a created plan for a CSV.
pub fn referring_to(plan: &Value, csv: &str) -> Value {
    let named = json!({"apiVersion": PLAN.api_version, "kind": PLAN.kind, "name": plan.name()});
    let version = &plan["metadata"]["resourceVersion"];
    json!({
        "state": "UpgradePending",
        "currentCSV": csv,
        "installPlanGeneration": plan["spec"]["generation"],
        "installPlanRef": named.clone().with(json!({"namespace": plan.namespace(), "uid": plan.uid(), "resourceVersion": version})),
        "installplan": named.with(json!({"uuid": plan.uid()})),
        "lastUpdated": crate::json::now(),
    })
}

/// The whole status of a Subscription that waits for a created plan to be approved.
pub fn waiting_on(plan: &Value, csv: &str) -> Value {
    let pending =
        json!({"type": "InstallPlanPending", "status": "True", "reason": "RequiresApproval"});
    referring_to(plan, csv).with(json!({"conditions": [pending]}))
}

fn step(bundle: &Bundle, kind: Kind, name: &str, manifest: &Value) -> Value {
    json!({
        "resolving": bundle.name,
        "status": "Unknown",
        "resource": {
            "group": kind.group(), "version": kind.version(), "kind": kind.kind, "name": name,
            "sourceName": bundle.source, "sourceNamespace": bundle.source_namespace,
            "manifest": manifest.to_string(),
        },
    })
}

fn subscription_step(namespace: &str, bundle: &Bundle) -> Value {
    let name = format!(
        "{}-{}-{}-{}",
        bundle.package, bundle.channel, bundle.source, bundle.source_namespace
    );
    let manifest = json!({
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "source": bundle.source, "sourceNamespace": bundle.source_namespace, "name": bundle.package,
            "channel": bundle.channel, "startingCSV": bundle.name, "installPlanApproval": "Automatic",
        },
        "status": {"lastUpdated": null},
    });
    step(bundle, SUBSCRIPTION, &name, &manifest)
}

fn steps(namespace: &str, bundle: &Bundle) -> Vec<Value> {
    let mut objects = bundle.manifests(namespace);
    let broken = |defect| {
        let service =
            Kind::new("v1", "Service").object(namespace, &format!("{}-metrics", bundle.package));
        (bundle.defect == Some(defect)).then_some(service)
    };
    objects.extend(broken(Defect::BrokenStep));
    objects.push(Kind::new("v1", "ServiceAccount").object(namespace, &bundle.package));
    objects.extend(broken(Defect::BrokenLastStep));
    // An image is unpacked into a ConfigMap, and its steps only point there.
    let unpacked = json!({
        "kind": "ConfigMap", "name": bundle.name, "namespace": bundle.source_namespace,
        "catalogSourceName": bundle.source, "catalogSourceNamespace": bundle.source_namespace,
        "replaces": bundle.predecessor(), "properties": bundle.properties_text(),
    });
    let manifest = |object| if bundle.inline { object } else { &unpacked };
    objects
        .iter()
        .map(|object| step(bundle, Kind::of(object), object.name(), manifest(object)))
        .collect()
}

fn lookup(bundle: &Bundle) -> Value {
    json!({
        "identifier": bundle.name,
        "path": bundle.image(),
        "catalogSourceRef": {"name": bundle.source, "namespace": bundle.source_namespace},
        "replaces": bundle.predecessor(),
        "properties": bundle.properties_text(),
    })
}
