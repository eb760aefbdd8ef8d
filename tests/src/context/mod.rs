//! One scenario's share of a cluster: a namespace, a catalog, and packages that no other scenario
//! uses.

mod arrange;
mod commands;
mod observe;
mod remedies;
mod report;
mod restore;
mod statuses;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use self::remedies::says;
pub use self::restore::Backup;
use crate::cluster::{Cluster, RELEASE};
use crate::controller::{Controller, ControllerOptions};
use crate::json::Object;
use crate::kind::{Kind, PLAN, POLICY, SUBSCRIPTION};
use crate::olm::{Bundle, Catalog, GLOBAL_NAMESPACE, Olm, Package, objects};
use crate::proxy::Proxy;
use crate::test_env::{OlmBackend, TestEnv};
use crate::wait::eventually;

/// Dereferences to the [`Cluster`], and through it to an administrator's [`Api`](crate::Api).
#[derive(Clone)]
pub struct TestContext {
    /// The namespace of the scenario's policies and operators. It exists, and has no OperatorGroup.
    pub ns: String,
    pub env: Arc<TestEnv>,
    namespaced: bool,
    state: Arc<State>,
}

struct State {
    catalog: Mutex<Catalog>,
    controllers: Mutex<Vec<Arc<Controller>>>,
    refusals_expected: AtomicBool,
}

impl std::ops::Deref for TestContext {
    type Target = Cluster;
    fn deref(&self) -> &Cluster {
        &self.env.cluster
    }
}

impl TestContext {
    /// The controllers of a `namespaced` context see its namespace only.
    pub async fn new(env: Arc<TestEnv>, namespace: &str, namespaced: bool) -> Result<Self> {
        env.cluster.create_namespace(namespace).await?;
        let source = match &env.olm {
            OlmBackend::StandIn(_) => namespace,
            OlmBackend::Real(real) => &real.source,
        };
        let state = State {
            catalog: Catalog::new(GLOBAL_NAMESPACE, source).into(),
            controllers: Mutex::new(env.controller.iter().cloned().collect()),
            refusals_expected: false.into(),
        };
        Ok(Self {
            ns: namespace.to_owned(),
            env,
            namespaced,
            state: state.into(),
        })
    }

    /// A name that no other scenario uses, for another namespace or anything cluster-wide.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.ns)
    }

    pub fn packages<const N: usize>(&self, names: [&str; N]) -> [Package; N] {
        names.map(|name| Package::new(self.unique(name)))
    }

    /// The scenario's own global catalog, as last published.
    pub fn catalog(&self) -> Catalog {
        self.state.catalog.lock().clone()
    }

    /// Adds bundles to the scenario's catalog.
    pub async fn publish(&self, bundles: impl IntoIterator<Item = Bundle>) -> Result<()> {
        self.edit_catalog(|catalog| catalog.add(bundles)).await
    }

    pub async fn edit_catalog(&self, edit: impl FnOnce(&mut Catalog)) -> Result<()> {
        edit(&mut self.state.catalog.lock());
        match &self.env.olm {
            OlmBackend::StandIn(olm) => olm.publish(self.catalog()).await,
            OlmBackend::Real(real) => real.publish(self, &self.ns, &self.catalog()).await,
        }
    }

    /// The stand-in, to pause it or to serve further catalogs.
    pub fn olm(&self) -> &Olm {
        match &self.env.olm {
            OlmBackend::StandIn(olm) => olm,
            OlmBackend::Real(_) => {
                panic!("this scenario steers the stand-in, so it cannot run on real OLM")
            }
        }
    }

    pub fn has_real_olm(&self) -> bool {
        matches!(self.env.olm, OlmBackend::Real(_))
    }

    /// See [`objects::policy`]; it is not applied yet.
    pub fn policy(&self, package: &Package) -> Value {
        objects::policy(&self.ns, package, &self.catalog())
    }

    /// A policy that allows these versions only; it is not applied yet.
    pub fn pinned(&self, package: &Package, versions: &[&str]) -> Value {
        let names: Vec<_> = versions
            .iter()
            .map(|version| package.csv(version))
            .collect();
        self.policy(package).spec(json!({"versions": names}))
    }

    /// See [`objects::subscription`]; it is not created yet.
    pub fn subscription(&self, package: &Package) -> Value {
        objects::subscription(&self.ns, package, &self.catalog())
    }

    /// Creates an OperatorGroup that targets the scenario's namespace.
    pub async fn create_group(&self) -> Result<Value> {
        self.create(&objects::operator_group(&self.ns)).await
    }

    /// Merges into the spec of the policy that is named after a package.
    pub async fn edit_policy(&self, package: &Package, spec: Value) -> Result<Value> {
        self.patch(POLICY, &self.ns, &package.name, json!({"spec": spec}))
            .await
    }

    /// Approves a plan as a person would.
    pub async fn approve(&self, plan: &Value) -> Result<Value> {
        self.patch(
            PLAN,
            plan.namespace(),
            plan.name(),
            json!({"spec": {"approved": true}}),
        )
        .await
    }

    /// For a paused stand-in: writes a plan for published CSVs, and has their packages'
    /// Subscriptions wait on it.
    pub async fn offer(&self, csvs: &[&str]) -> Result<Value> {
        let catalog = self.catalog();
        let bundles: Vec<_> = csvs
            .iter()
            .map(|csv| catalog.bundle(csv).expect("it is published").clone())
            .collect();
        let generation = self.list(PLAN, &self.ns).await?.len() + 1;
        let plan =
            objects::install_plan(&self.ns, &bundles, &[]).spec(json!({"generation": generation}));
        let plan = self.create(&plan).await?;
        for subscription in self.list(SUBSCRIPTION, &self.ns).await? {
            if let Some(bundle) = bundles
                .iter()
                .find(|bundle| bundle.package == subscription.text("/spec/name"))
            {
                let status = objects::waiting_on(&plan, &bundle.name);
                self.patch_status(SUBSCRIPTION, &self.ns, subscription.name(), status)
                    .await?;
            }
        }
        Ok(plan)
    }

    /// The controller that was started last, by the suite or by this scenario.
    pub fn controller(&self) -> Arc<Controller> {
        self.state
            .controllers
            .lock()
            .last()
            .expect("no controller has been started")
            .clone()
    }

    /// The namespace that this scenario's controllers take for their own, and keep their Lease in.
    pub fn controller_namespace(&self) -> String {
        if self.namespaced {
            self.unique("controller")
        } else {
            RELEASE.to_owned()
        }
    }

    /// A new fault proxy, for rules that must be in force before a controller starts.
    pub async fn new_proxy(&self) -> Result<Arc<Proxy>> {
        Ok(Proxy::start(self, self.namespaced.then_some(&self.ns))
            .await?
            .into())
    }

    /// Starts a replica behind a fault proxy of its own, and waits until it is ready. It ends with
    /// the scenario.
    pub async fn start_controller(&self, flags: &[&str]) -> Result<Arc<Controller>> {
        let controller = self
            .spawn_controller(self.new_proxy().await?, flags)
            .await?;
        controller.ready().await?;
        Ok(controller)
    }

    /// Starts a replica behind this proxy, without waiting for it.
    pub async fn spawn_controller(
        &self,
        proxy: Arc<Proxy>,
        flags: &[&str],
    ) -> Result<Arc<Controller>> {
        if self.namespaced && self.state.controllers.lock().is_empty() {
            self.create_controller_namespace().await?;
        }
        let options = ControllerOptions {
            proxy: Some(proxy),
            namespace: Some(self.controller_namespace()),
            flags: Vec::new(),
        };
        let controller = Arc::new(Controller::spawn(self, options.flags(flags)).await?);
        self.state.controllers.lock().push(controller.clone());
        Ok(controller)
    }

    /// Grants the controller in its namespace whatever the chart grants it in the release's
    /// namespace.
    async fn create_controller_namespace(&self) -> Result<()> {
        let namespace = self.controller_namespace();
        self.create_namespace(&namespace).await?;
        let mut granted = false;
        for kind in
            ["Role", "RoleBinding"].map(|kind| Kind::new("rbac.authorization.k8s.io/v1", kind))
        {
            for mut object in self.list(kind, RELEASE).await? {
                object["metadata"] = json!({"name": object.name(), "namespace": namespace});
                granted = self.apply(&object).await.map(|_| true)?;
            }
        }
        let account = self.as_user(&format!("system:serviceaccount:{RELEASE}:{RELEASE}"), &[])?;
        let lease = json!({"verb": "create", "group": "coordination.k8s.io", "resource": "leases", "namespace": namespace});
        eventually("the copied roles to take effect", || async {
            Ok(!granted || account.may(lease.clone()).await?)
        })
        .await
    }

    /// By default a scenario fails if RBAC refuses the controller anything. A scenario that causes
    /// a refusal says so here, and needs a cluster of its own, since a refusal is blamed on
    /// whichever scenario ends next.
    pub fn expect_refusals(&self) {
        self.state.refusals_expected.store(true, Ordering::SeqCst);
    }

    /// Stops the scenario's controllers, and reports what went wrong behind its back.
    pub(crate) fn finish(&self) -> Result<()> {
        let controllers = self.state.controllers.lock().clone();
        for controller in controllers
            .iter()
            .skip(usize::from(self.env.controller.is_some()))
        {
            controller.kill();
        }
        if let Some(controller) = controllers
            .iter()
            .find(|controller| controller.log().contains("panicked at"))
        {
            anyhow::bail!("the controller panicked:\n{}", controller.log_tail(15));
        }
        self.walk_statuses()?;
        let refusals: Vec<_> = self
            .env
            .new_refusals()?
            .into_iter()
            .map(|entry| entry.target)
            .collect();
        let expected = self.state.refusals_expected.load(Ordering::SeqCst);
        anyhow::ensure!(
            expected || refusals.is_empty(),
            "the chart does not grant the controller {:#?}",
            refusals[0]
        );
        Ok(())
    }
}
