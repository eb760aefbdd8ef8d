//! The objects that every contender is given: installed operators, their policies, and an upgrade
//! for each.

use plangate_tests::*;

/// The namespace of every policy, as a hub delivers them.
pub const POLICIES: &str = "policies";
pub const INSTALLED: &str = "1.0.0";
pub const UPGRADE: &str = "1.1.0";
pub const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
/// One operator in this many has a CSV of 100 kB and a plan of 100 steps.
const HEAVY_EVERY: usize = 10;
const PACKAGES_PER_CATALOG: usize = 250;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Fleet {
    pub size: usize,
    /// Copied CSVs, spread over the operators' namespaces.
    pub copies: usize,
    /// All operators share one namespace and one plan, instead of having one each.
    pub crowded: bool,
}

/// The operators of one namespace.
pub struct Tenant {
    pub namespace: String,
    pub operators: Vec<Operator>,
}

pub struct Operator {
    pub package: Package,
    pub namespace: String,
    /// Holds this operator's bundles only.
    catalog: Catalog,
    heavy: bool,
}

impl Fleet {
    pub fn operators(self) -> impl Iterator<Item = Operator> {
        (0..self.size).map(move |index| Operator::new(index, &self.namespace(index)))
    }

    fn namespace(self, index: usize) -> String {
        format!(
            "tenant-{:04}",
            if self.crowded { 0 } else { index % self.size }
        )
    }

    pub fn tenants(self) -> Vec<Tenant> {
        if self.crowded {
            return vec![Tenant {
                namespace: self.namespace(0),
                operators: self.operators().collect(),
            }];
        }
        self.operators().map(Tenant::from).collect()
    }

    pub fn catalogs(self) -> Vec<Catalog> {
        let operators: Vec<_> = self.operators().collect();
        let merge = |chunk: &[Operator]| Catalog {
            bundles: chunk
                .iter()
                .flat_map(|operator| operator.catalog.bundles.clone())
                .collect(),
            ..chunk[0].catalog.clone()
        };
        operators.chunks(PACKAGES_PER_CATALOG).map(merge).collect()
    }

    /// What OLM leaves in every namespace for an operator that serves them all.
    pub fn copied_csv(self, index: usize) -> Value {
        let bundle = Package::new(format!("global-{}", index / self.size)).bundle(INSTALLED);
        enlarged(bundle.csv_object(&self.namespace(index))).with(json!({
            "metadata": {"labels": {"olm.copiedFrom": "global-operators"}},
            "status": {"phase": "Succeeded", "reason": "Copied"},
        }))
    }
}

impl From<Operator> for Tenant {
    fn from(operator: Operator) -> Self {
        Self {
            namespace: operator.namespace.clone(),
            operators: vec![operator],
        }
    }
}

impl Tenant {
    pub fn group(&self) -> Value {
        let status = json!({"namespaces": [self.namespace], "lastUpdated": "2026-01-01T00:00:00Z"});
        objects::operator_group(&self.namespace).with(json!({"status": status}))
    }

    /// The plan that upgrades all of its operators.
    pub fn plan(&self) -> Value {
        let bundles: Vec<_> = self
            .operators
            .iter()
            .map(|operator| operator.bundle(UPGRADE).clone())
            .collect();
        let mut plan = objects::install_plan(&self.namespace, &bundles, &[]);
        let mut steps = plan.items("/status/plan").to_vec();
        for operator in self.operators.iter().filter(|operator| operator.heavy) {
            let own: Vec<_> = steps
                .iter()
                .filter(|step| step["resolving"] == operator.upgrade())
                .cloned()
                .collect();
            steps.extend((own.len()..100).map(|number| {
                let name = format!("{}-{number}", operator.package.name);
                own[0]
                    .clone()
                    .with(json!({"resource": {"group": "", "version": "v1", "kind": "Service", "name": name}}))
            }));
        }
        plan["status"]["plan"] = steps.into();
        plan
    }
}

impl Operator {
    pub fn new(index: usize, namespace: &str) -> Self {
        let package = Package::new(format!("operator-{index:04}"));
        let catalog = Catalog::new(
            GLOBAL_NAMESPACE,
            &format!("catalog-{}", index / PACKAGES_PER_CATALOG),
        );
        let catalog = catalog.with_bundles(package.bundles(&[INSTALLED, UPGRADE]));
        Self {
            package,
            namespace: namespace.to_owned(),
            catalog,
            heavy: index.is_multiple_of(HEAVY_EVERY),
        }
    }

    fn bundle(&self, version: &str) -> &Bundle {
        self.catalog
            .bundle(&self.package.csv(version))
            .expect("both versions are published")
    }

    pub fn upgrade(&self) -> String {
        self.package.csv(UPGRADE)
    }

    /// The installed CSV and its upgrade, as one entry of `versions`.
    pub fn both(&self) -> String {
        format!("{},{}", self.package.csv(INSTALLED), self.upgrade())
    }

    /// The part of a policy that allows these versions.
    pub fn pin(&self, versions: &[&str]) -> Value {
        json!({"spec": {"versions": versions.iter().map(|version| self.package.csv(version)).collect::<Vec<_>>()}})
    }

    /// Allows the upgrade, and carries the labels that a hub adds.
    pub fn policy(&self) -> Value {
        let labels = json!({
            "policy.open-cluster-management.io/cluster-name": POLICIES,
            "policy.open-cluster-management.io/cluster-namespace": POLICIES,
        });
        objects::policy(&self.namespace, &self.package, &self.catalog)
            .with(json!({"metadata": {"namespace": POLICIES, "labels": labels}}))
            .with(self.pin(&[INSTALLED, UPGRADE]))
    }

    fn labeled(&self, object: Value) -> Value {
        object.with(json!({"metadata": {"labels": {objects::operator_label(&self.package.name, &self.namespace): ""}}}))
    }

    pub fn subscription(&self) -> Value {
        self.labeled(objects::subscription(
            &self.namespace,
            &self.package,
            &self.catalog,
        ))
    }

    /// Its Subscription's status while the upgrade waits in this plan.
    pub fn waiting(&self, plan: &Value) -> Value {
        objects::waiting_on(plan, &self.upgrade())
            .with(json!({"installedCSV": self.package.csv(INSTALLED)}))
    }

    /// A patch of its Subscription's status, back to before the upgrade was offered.
    pub fn at_rest(&self) -> Value {
        json!({
            "state": "AtLatestKnown", "currentCSV": self.package.csv(INSTALLED),
            "installPlanRef": null, "installplan": null, "conditions": null,
        })
    }

    pub fn csv(&self) -> Value {
        let csv = objects::installed_csv(&self.namespace, self.bundle(INSTALLED));
        if self.heavy { enlarged(csv) } else { csv }
    }

    pub fn deployment(&self) -> Value {
        let csv = self.bundle(INSTALLED).csv_object(&self.namespace);
        self.labeled(DEPLOYMENT.object(&self.namespace, &self.package.name)).with(json!({
            "metadata": {"labels": {
                "olm.owner": csv.name(), "olm.owner.kind": CSV.kind, "olm.owner.namespace": self.namespace,
            }},
            "spec": csv["spec"]["install"]["spec"]["deployments"][0]["spec"],
            "status": {
                "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
                "conditions": [{"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"}],
            },
        }))
    }
}

/// The patch that marks a Subscription as governed by the policy of this name.
pub fn marks(policy: &str) -> Value {
    json!({"metadata": {"labels": {MANAGED: ""}, "annotations": {MANAGED: format!("{POLICIES}.{policy}")}}})
}

/// Brings a CSV to 100 kB with what makes real ones large: examples, a description, an icon and
/// RBAC rules.
fn enlarged(csv: Value) -> Value {
    let rule = |number| json!({"apiGroups": ["example.com"], "resources": [format!("kind{number}s")], "verbs": ["get"]});
    let permissions =
        json!([{"serviceAccountName": "operator", "rules": (0..60).map(rule).collect::<Vec<_>>()}]);
    csv.with(json!({
        "metadata": {"annotations": {"alm-examples": json!(vec![json!({"kind": "Widget"}); 1000]).to_string()}},
        "spec": {
            "description": "It runs widgets. ".repeat(2000),
            "icon": [{"mediatype": "image/png", "base64data": "AAAA".repeat(10_000)}],
            "install": {"spec": {"clusterPermissions": permissions}},
        },
    }))
}
