//! Policies and clusters in a few words. The operator is `acorn`, in the namespace `ops`.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use plangate_api::{Inventory, Policy, Stored, keys, status::Status};
use plangate_policy::{
    Assessment, Evaluation, EvaluationInput, PackageCache, PolicyInput, ResolvedPolicy, Templates,
    Validity, evaluate, report, resolve, summary,
};
use plangate_template::{Answer, Lookups, Query};
use serde_json::{Value, json};

/// Sets each field that `patch` has, at any depth.
pub fn with(mut base: Value, patch: &Value) -> Value {
    let Some(fields) = patch.as_object().filter(|_| base.is_object()) else {
        return patch.clone();
    };
    for (key, value) in fields {
        base[key] = with(base[key].take(), value);
    }
    base
}

/// An enforced `musthave` policy in its first generation, with `patch` applied.
pub fn policy(patch: &Value) -> Policy {
    let subscription = json!({
        "name": "acorn",
        "namespace": "ops",
        "channel": "stable",
        "source": "main",
        "sourceNamespace": "olm",
    });
    let base = json!({
        "metadata": {"name": "acorn", "namespace": "policies", "uid": "1", "generation": 1},
        "spec": {
            "remediationAction": "enforce",
            "complianceType": "musthave",
            "upgradeApproval": "Automatic",
            "subscription": subscription,
        },
    });
    serde_json::from_str(&with(base, patch).to_string()).unwrap()
}

/// A cluster on which the object `slow` has not been found yet, and no other exists.
struct Bare;

impl Lookups for Bare {
    fn get(&self, query: &Query) -> Answer {
        if query.name.as_deref() == Some("slow") {
            Answer::Pending
        } else {
            Answer::Found(Arc::default())
        }
    }
}

pub fn resolved(policy: &Policy) -> ResolvedPolicy {
    resolve(
        policy,
        Templates::Render(&(Arc::new(Bare) as Arc<dyn Lookups>)),
        None,
    )
}

/// Empty unless it is invalid.
pub fn problems(resolved: &ResolvedPolicy) -> String {
    if let Validity::Invalid(problems) = &resolved.validity {
        summary(problems)
    } else {
        String::new()
    }
}

pub struct Cluster(pub Inventory);

impl Cluster {
    pub fn new() -> Self {
        Self(Inventory::default()).and::<plangate_api::olm::Namespace>("", "ops", json!({}))
    }

    pub fn and<T: Stored>(mut self, namespace: &str, name: &str, fields: Value) -> Self {
        let object = with(
            json!({"metadata": {"namespace": namespace, "name": name, "uid": name}}),
            &fields,
        );
        T::table(&mut self.0).insert(plangate_api::read(&object.to_string()).unwrap());
        self
    }

    /// Evaluates `ops` under one policy.
    pub fn evaluate<T>(&self, policy: &Policy, look: impl FnOnce(Evaluation) -> T) -> T {
        look(evaluate(EvaluationInput {
            inspections: &Default::default(),
            namespace: Some("ops"),
            inventory: &self.0,
            policies: &[PolicyInput {
                resolved: &resolved(policy),
                status: &policy.status,
            }],
            directory: &HashMap::new(),
            turn: &Default::default(),
            removed_claims: &[],
            catalog_packages: &PackageCache::new(),
            own_namespace: None,
            outdated_since: &HashMap::new(),
            now: Timestamp::UNIX_EPOCH,
        }))
    }

    pub fn assess(&self, policy: &Policy) -> Assessment {
        self.evaluate(policy, |evaluation| evaluation.assessments().remove(0).1)
    }

    /// The status that the policy gets here.
    pub fn status(&self, policy: &Policy) -> Status {
        let report = report(
            &policy.status,
            &self.assess(policy),
            Timestamp::UNIX_EPOCH,
            10,
        );
        report.map_or_else(|| policy.status.clone(), |report| report.status)
    }
}

/// The fields of a Subscription.
pub fn subscribing(package: &str, installed: &str) -> Value {
    json!({
        "spec": {"name": package, "installPlanApproval": "Manual"},
        "status": {"installedCSV": installed, "currentCSV": installed},
    })
}

/// The fields of a CSV, with any more properties.
pub fn providing(package: &str, version: &str, more: &[Value]) -> Value {
    let own = json!({"type": "olm.package", "value": {"packageName": package, "version": version}});
    let properties = json!({"properties": more.iter().chain([&own]).collect::<Vec<_>>()});
    json!({"metadata": {"annotations": {keys::OLM_PROPERTIES: properties.to_string()}}})
}
