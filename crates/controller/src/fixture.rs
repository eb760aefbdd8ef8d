//! Objects and an index in a few words. The operator is `acorn`, in the namespace `operators`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use plangate_api::olm::{Csv, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{ObjectKey, keys};
use plangate_k8s::{Change, View};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::index::{Index, Indexed};
use crate::now::Now;
use crate::options::Options;
use crate::wake::Wake;

pub const NAMESPACE: &str = "operators";
pub const SECOND: Duration = Duration::from_secs(1);

pub fn options() -> Arc<Options> {
    Arc::new(Options {
        leader_elect: true,
        own_namespace: "plangate".into(),
        lease_duration: 12 * SECOND,
        metrics_address: None,
        probe_address: None,
        policy_namespaces: Vec::new(),
        default_namespace: None,
        max_concurrent_upgrades: None,
        history_length: 10,
        host_name: "host".into(),
    })
}

/// The wall clock stands at the moment when every object was created.
pub fn now() -> Now {
    Now {
        wall: Timestamp::UNIX_EPOCH,
        instant: Instant::now(),
    }
}

pub fn policy_name(name: &str) -> ObjectKey {
    ObjectKey::new("policies", name)
}

pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn object(namespace: &str, name: &str, revision: u64) -> Value {
    json!({"metadata": {
        "namespace": namespace,
        "name": name,
        "uid": name,
        "resourceVersion": revision.to_string(),
        "generation": 1,
        "creationTimestamp": Timestamp::UNIX_EPOCH,
    }})
}

pub fn namespace(name: &str, revision: u64) -> Value {
    with(
        object("", name, revision),
        json!({"metadata": {"namespace": null}}),
    )
}

pub fn paused(namespace: Value) -> Value {
    with(
        namespace,
        json!({"metadata": {"annotations": {keys::PAUSED: "true"}}}),
    )
}

/// It is enforced, and allows 1.0.0 and 1.1.0 of the package of its name.
pub fn policy(name: &str, revision: u64) -> Value {
    let spec = json!({
        "remediationAction": "enforce",
        "complianceType": "musthave",
        "upgradeApproval": "Automatic",
        "versions": [format!("{name}.v1.0.0"), format!("{name}.v1.1.0")],
        "subscription": {
            "name": name,
            "namespace": NAMESPACE,
            "channel": "stable",
            "source": "main",
            "sourceNamespace": "olm",
        },
    });
    with(object("policies", name, revision), json!({"spec": spec}))
}

/// The policy's next generation, with this merged into its spec.
pub fn edited(policy: Value, spec: Value) -> Value {
    with(policy, json!({"metadata": {"generation": 2}, "spec": spec}))
}

/// It is governed, has installed 1.0.0, and waits for 1.1.0 on the plan `install-1`.
pub fn subscription(revision: u64) -> Value {
    let fields = json!({
        "metadata": {"labels": {keys::MANAGED: ""}, "annotations": {keys::MANAGED: "policies.acorn"}},
        "spec": {
            "name": "acorn",
            "channel": "stable",
            "source": "main",
            "sourceNamespace": "olm",
            "installPlanApproval": "Manual",
        },
        "status": {
            "installedCSV": "acorn.v1.0.0",
            "currentCSV": "acorn.v1.1.0",
            "installPlanRef": {"name": "install-1"},
        },
    });
    with(object(NAMESPACE, "acorn", revision), fields)
}

fn properties(version: &str) -> String {
    let package = json!({"packageName": "acorn", "version": version});
    json!({"properties": [{"type": "olm.package", "value": package}]}).to_string()
}

pub fn csv(version: &str, revision: u64) -> Value {
    let fields = json!({
        "metadata": {"annotations": {keys::OLM_PROPERTIES: properties(version)}},
        "status": {"phase": "Succeeded"},
    });
    with(
        object(NAMESPACE, &format!("acorn.v{version}"), revision),
        fields,
    )
}

/// It waits for approval.
pub fn plan(name: &str, version: &str, revision: u64) -> Value {
    let csv = format!("acorn.v{version}");
    let resource = json!({
        "kind": "ClusterServiceVersion",
        "name": csv,
        "sourceName": "main",
        "sourceNamespace": "olm",
        "manifest": json!({"properties": properties(version)}).to_string(),
    });
    let status =
        json!({"phase": "RequiresApproval", "plan": [{"resolving": csv, "resource": resource}]});
    with(object(NAMESPACE, name, revision), json!({"status": status}))
}

pub fn read<T: View>(object: &Value) -> T {
    T::read(&object.to_string()).unwrap()
}

pub fn listed<T: View>(objects: &[Value]) -> Change<T> {
    Change::Listed {
        objects: objects.iter().map(read).collect(),
        began: Instant::now(),
    }
}

impl Index {
    /// As the watch shows it.
    pub fn see<T: Indexed>(&mut self, object: &Value) -> Vec<Wake> {
        self.apply(Change::<T>::Applied(read(object)), now())
    }

    pub fn see_policy(&mut self, policy: &Value) -> Vec<Wake> {
        self.apply_policy(Change::Applied(read(policy)), now())
    }

    /// `acorn` runs 1.0.0, and its plan for 1.1.0 is allowed. No resource version is above 10.
    pub fn with_an_allowed_upgrade() -> Self {
        let mut index = Self::new(options());
        index.see::<Namespace>(&namespace(NAMESPACE, 10));
        index.see::<OperatorGroup>(&object(NAMESPACE, "group", 10));
        index.see::<Csv>(&csv("1.0.0", 10));
        index.see::<Subscription>(&subscription(10));
        index.see::<Plan>(&plan("install-1", "1.1.0", 10));
        index.see_policy(&policy("acorn", 10));
        let _ = index.apply_histories(Vec::new(), Instant::now());
        assert!(!index.start().is_empty());
        index
    }
}
