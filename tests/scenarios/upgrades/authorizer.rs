//! A permission is added exactly when the API server refuses it to a holder of the old rules.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use plangate_bundle::{Content, Targets, compare};
use plangate_tests::Cluster;
use serde_json::{Value, json};

use crate::manifests::{bundle, items, text};

const SEEDS: u64 = 60;
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

const VERBS: &[&str] = &["get", "list", "*"];
const GROUPS: &[&str] = &["", "apps", "*"];
const RESOURCES: &[&str] = &[
    "pods", "pods/log", "pods/*", "jobs", "jobs/log", "*/log", "*",
];
const NAMES: &[&str] = &["one", "two", "*"];
const URLS: &[&str] = &["/a", "/a/b", "/ab", "/a*", "/a/*", "/a/**", "/*", "*"];

/// The rules of a CSV's `clusterPermissions` and `permissions`.
struct Rules {
    cluster: Vec<Value>,
    namespace: Vec<Value>,
}

pub async fn check(cluster: &Cluster) -> Result<()> {
    let nothing = Rules {
        cluster: Vec::new(),
        namespace: Vec::new(),
    }
    .bundle()?;
    let (mut allowed, mut refused) = (0, 0);
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (old, new) = (Rules::random(&mut rng), Rules::random(&mut rng));
        let user = format!("user-{seed}");
        grant(cluster, &user, "cluster", &old.cluster).await?;
        grant(cluster, &user, "namespace", &old.namespace).await?;

        let added = added(&old.bundle()?, &new.bundle()?);
        for permission in items(&self::added(&nothing, &new.bundle()?)) {
            let is_allowed = is_allowed(cluster, &user, permission).await?;
            ensure!(
                is_allowed != items(&added).contains(permission),
                "seed {seed}: the API server says {is_allowed} to {permission}"
            );
            *(if is_allowed {
                &mut allowed
            } else {
                &mut refused
            }) += 1;
        }
    }
    ensure!(
        allowed > 200 && refused > 200,
        "too one-sided: {allowed} allowed, {refused} refused"
    );
    Ok(())
}

fn added(old: &Content, new: &Content) -> Value {
    json!(compare(old, new, Targets::Unknown).permissions.for_operator)
}

impl Rules {
    fn random(rng: &mut Rng) -> Self {
        let mut cluster: Vec<_> = (0..rng.u8(1..4)).map(|_| resource_rule(rng)).collect();
        cluster.push(json!({"verbs": some(rng, VERBS), "nonResourceURLs": some(rng, URLS)}));
        let namespace = (0..rng.u8(0..3)).map(|_| resource_rule(rng)).collect();
        Self { cluster, namespace }
    }

    fn bundle(&self) -> Result<Content> {
        let strategy = json!({
            "clusterPermissions": [{"rules": self.cluster}],
            "permissions": [{"rules": self.namespace}],
        });
        bundle([json!({"kind": "ClusterServiceVersion", "spec": {"install": {"spec": strategy}}})])
    }
}

fn resource_rule(rng: &mut Rng) -> Value {
    json!({
        "verbs": some(rng, VERBS),
        "apiGroups": some(rng, GROUPS),
        "resources": some(rng, RESOURCES),
        "resourceNames": if rng.u8(..3) == 0 { some(rng, NAMES) } else { Vec::new() },
    })
}

fn some(rng: &mut Rng, words: &[&'static str]) -> Vec<&'static str> {
    (0..rng.u8(1..4))
        .map(|_| words[rng.usize(..words.len())])
        .collect()
}

/// Binds the rules to the user, and waits until the authorizer has seen that.
async fn grant(cluster: &Cluster, user: &str, scope: &str, rules: &[Value]) -> Result<()> {
    // The user's other binding could match the marker by wildcard, so a second user is asked about.
    let (name, witness) = (format!("{user}-{scope}"), format!("{user}-{scope}-witness"));
    let marker = json!({"verbs": ["mark"], "apiGroups": ["marker"], "resources": ["markers"]});
    let role = json!({"metadata": {"name": name}, "rules": ([rules, &[marker]].concat())});
    cluster
        .call("POST", &format!("{RBAC}/clusterroles"), &role)
        .await?;
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": user}, {"kind": "User", "name": witness}],
    });
    let bindings = match scope {
        "cluster" => format!("{RBAC}/clusterrolebindings"),
        _ => format!("{RBAC}/namespaces/default/rolebindings"),
    };
    cluster.call("POST", &bindings, &binding).await?;

    let marker = json!({"scope": scope, "group": "marker", "resource": "markers", "verb": "mark"});
    let deadline = Instant::now() + Duration::from_secs(30);
    while !is_allowed(cluster, &witness, &marker).await? {
        ensure!(Instant::now() < deadline, "{name} never took effect");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

/// A `*` is asked about as a plain name, which only a wildcard matches.
async fn is_allowed(cluster: &Cluster, user: &str, permission: &Value) -> Result<bool> {
    let (resource, verb) = (text(&permission["resource"]), &permission["verb"]);
    let mut spec = json!({"user": user});
    if resource.is_empty() {
        spec["nonResourceAttributes"] = json!({"verb": verb, "path": permission["name"]});
    } else {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        spec["resourceAttributes"] = json!({
            "namespace": if permission["scope"] == "cluster" { "" } else { "default" },
            "group": permission["group"],
            "resource": resource,
            "subresource": subresource,
            "name": permission["name"],
            "verb": verb,
        });
    }
    let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    let review = cluster
        .call("POST", reviews, &json!({"spec": spec}))
        .await?;
    Ok(review["status"]["allowed"] == true)
}
