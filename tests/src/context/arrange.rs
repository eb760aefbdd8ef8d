//! Starting points that many scenarios share.

use anyhow::Result;
use serde_json::Value;

use super::TestContext;
use crate::json::Object;
use crate::olm::{Bundle, Package};

impl TestContext {
    /// Publishes bundles, and gives the namespace an OperatorGroup that targets it alone.
    pub async fn prepare(&self, bundles: impl IntoIterator<Item = Bundle>) -> Result<()> {
        self.create_group().await?;
        self.publish(bundles).await
    }

    /// Applies a policy, and waits until it has installed a version.
    pub async fn install(&self, policy: &Value, package: &Package, version: &str) -> Result<()> {
        self.apply(policy).await?;
        self.installed(package, version).await
    }

    /// Installs 1.0.0 under a policy that allows nothing else, and waits until the published 1.1.0
    /// is held.
    pub async fn hold_an_upgrade(&self, package: &Package) -> Result<()> {
        self.install(&self.pinned(package, &["1.0.0"]), package, "1.0.0")
            .await?;
        self.held(&package.name, &package.csv("1.1.0"), "VersionNotAllowed")
            .await
            .map(drop)
    }

    /// A further namespace of the scenario's, with a catalog of its own.
    pub async fn another(&self, name: &str) -> Result<Self> {
        Self::new(self.env.clone(), &self.unique(name), false).await
    }

    /// Plays the kubelet for a Deployment that the stand-in has left unavailable.
    pub async fn make_available(&self, package: &Package) -> Result<()> {
        let status = serde_json::json!({"readyReplicas": 1, "availableReplicas": 1, "unavailableReplicas": 0});
        self.patch_status(crate::DEPLOYMENT, &self.ns, &package.name, status)
            .await
            .map(drop)
    }

    /// Takes a CSV out of the catalog.
    pub async fn withdraw(&self, csv: &str) -> Result<()> {
        self.edit_catalog(|catalog| catalog.bundles.retain(|bundle| bundle.name != csv))
            .await
    }

    /// Sets or, with `false`, removes the pause on a Namespace.
    pub async fn set_paused(&self, namespace: &str, paused: bool) -> Result<Value> {
        let annotations = serde_json::json!({"plangate/paused": paused.then_some("true")});
        self.patch(
            crate::NAMESPACE,
            "",
            namespace,
            serde_json::json!({"metadata": {"annotations": annotations}}),
        )
        .await
    }

    /// Subscribes without a policy, and waits until OLM has installed 1.0.0 by itself.
    pub async fn install_by_hand(&self, package: &Package) -> Result<()> {
        let automatic = serde_json::json!({"installPlanApproval": "Automatic"});
        self.create(&self.subscription(package).spec(automatic))
            .await?;
        self.installed(package, "1.0.0").await?;
        self.olm().settle(&self.ns).await
    }

    /// Makes the package's policy allow these versions only.
    pub async fn move_pin(&self, package: &Package, versions: &[&str]) -> Result<Value> {
        self.edit_policy(
            package,
            serde_json::json!({"versions": self.pinned(package, versions)["spec"]["versions"]}),
        )
        .await
    }
}
