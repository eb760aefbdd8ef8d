//! Keeping each Subscription's status in step with its plan, its CSV and its catalog.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::catalog::{Catalog, channel_of, source_of};
use super::objects::{operator_label, referring_to};
use super::pass::{GENERATED_BY, Pass, condition, conditions};
use crate::json::Object;
use crate::kind::{CSV, PLAN, SUBSCRIPTION};

const OWNED: [&str; 8] = [
    "CatalogSourcesUnhealthy",
    "InstallPlanPending",
    "InstallPlanFailed",
    "InstallPlanMissing",
    "PackageDeprecated",
    "ChannelDeprecated",
    "BundleDeprecated",
    "Deprecated",
];

impl Pass<'_> {
    pub async fn update_subscriptions(&self) -> Result<()> {
        let catalogs = self.catalogs.visible_in(self.namespace);
        for subscription in self.all(SUBSCRIPTION) {
            let label = operator_label(subscription.text("/spec/name"), self.namespace);
            let labeled = json!({"metadata": {"labels": {label: ""}}});
            let subscription = self.patch(SUBSCRIPTION, &subscription, labeled).await?;
            let subscription = self
                .update(&subscription, source_of(&catalogs, &subscription))
                .await?;
            self.link_to_generating_plan(&subscription).await?;
        }
        self.label_plans().await
    }

    async fn update(
        &self,
        subscription: &Arc<Value>,
        catalog: Option<&Catalog>,
    ) -> Result<Arc<Value>> {
        let current = subscription.text("/status/currentCSV");
        let settled = self.named(CSV, current).is_some();
        let mut status = match current {
            "" => json!({}),
            _ if settled => json!({"state": "AtLatestKnown", "installedCSV": current}),
            _ => json!({"state": "UpgradePending"}),
        };
        let mut wanted = vec![catalog_health(subscription, catalog)];
        wanted.extend(
            catalog
                .map(|catalog| deprecations(subscription, catalog))
                .unwrap_or_default(),
        );
        let was_waiting = ["InstallPlanPending", "InstallPlanFailed"]
            .iter()
            .any(|c| !subscription.condition(c).is_null());
        match subscription.text("/status/installPlanRef/name") {
            "" => {}
            // OLM clears the reference to a deleted plan only along with a condition, so this one
            // is left dangling.
            name if self.named(PLAN, name).is_none() && !was_waiting && !settled => {}
            name => match self.referred_plan(subscription, name).await? {
                Some(plan) => wanted.extend(plan_condition(&plan)),
                None if settled => wanted.push(condition(
                    "InstallPlanMissing",
                    "ReferencedInstallPlanNotFound",
                    "",
                )),
                None => {
                    status = json!({"state": null, "currentCSV": null, "installPlanRef": null, "installplan": null})
                }
            },
        }
        status["conditions"] = conditions(subscription, &OWNED, wanted);
        self.set_status(SUBSCRIPTION, subscription, status).await
    }

    async fn referred_plan(&self, subscription: &Value, name: &str) -> Result<Option<Arc<Value>>> {
        match self
            .informer
            .was_deleted(subscription.text("/status/installPlanRef/uid"))
        {
            true => Ok(None),
            false => self.fetch(PLAN, name).await,
        }
    }

    /// Works only while that plan exists and the dependency has not moved past its starting CSV.
    async fn link_to_generating_plan(&self, subscription: &Arc<Value>) -> Result<()> {
        let starting = subscription.text("/spec/startingCSV");
        if subscription["status"]["installPlanRef"].is_null()
            && ["", starting].contains(&subscription.text("/status/installedCSV"))
            && let Some(plan) = subscription
                .annotation(GENERATED_BY)
                .and_then(|name| self.named(PLAN, name))
        {
            let status = referring_to(&plan, starting).with(json!({"installPlanGeneration": null}));
            let linked = self.set_status(SUBSCRIPTION, subscription, status).await?;
            self.update(
                &linked,
                source_of(&self.catalogs.visible_in(self.namespace), &linked),
            )
            .await?;
        }
        Ok(())
    }

    /// A plan carries the label of each operator whose Subscription refers to it now.
    async fn label_plans(&self) -> Result<()> {
        let subscriptions = self.all(SUBSCRIPTION);
        for plan in self
            .all(PLAN)
            .iter()
            .filter(|plan| !plan["status"].is_null())
        {
            let referring = subscriptions
                .iter()
                .filter(|s| s.text("/status/installPlanRef/name") == plan.name());
            let wanted: BTreeSet<_> = referring
                .map(|s| operator_label(s.text("/spec/name"), self.namespace))
                .collect();
            let present = plan["metadata"]["labels"]
                .as_object()
                .into_iter()
                .flat_map(|labels| labels.keys());
            let labels: serde_json::Map<_, _> = (present
                .filter(|key| key.starts_with("operators.coreos.com/")))
            .chain(&wanted)
            .map(|key| (key.clone(), wanted.contains(key).then_some("").into()))
            .collect();
            self.patch(PLAN, plan, json!({"metadata": {"labels": labels}}))
                .await?;
        }
        Ok(())
    }
}

fn plan_condition(plan: &Value) -> Option<Value> {
    let installed = plan.condition("Installed");
    match plan.text("/status/phase") {
        "Complete" => None,
        "Failed" => Some(condition(
            "InstallPlanFailed",
            installed.text("/reason"),
            installed.text("/message"),
        )),
        phase => Some(condition(
            "InstallPlanPending",
            phase,
            installed.text("/message"),
        )),
    }
}

fn catalog_health(subscription: &Value, catalog: Option<&Catalog>) -> Value {
    let kind = "CatalogSourcesUnhealthy";
    if catalog.is_some() {
        let healthy = condition(
            kind,
            "AllCatalogSourcesHealthy",
            "all available catalogsources are healthy",
        );
        return healthy.with(json!({"status": "False"}));
    }
    let (namespace, name) = (
        subscription.text("/spec/sourceNamespace"),
        subscription.text("/spec/source"),
    );
    condition(
        kind,
        "UnhealthyCatalogSourceFound",
        &format!("targeted catalogsource {namespace}/{name} missing"),
    )
}

/// They appear only after the install.
fn deprecations(subscription: &Value, catalog: &Catalog) -> Vec<Value> {
    let (package, installed) = (
        subscription.text("/spec/name"),
        subscription.text("/status/installedCSV"),
    );
    let channel = channel_of(catalog, subscription);
    let levels = [
        ("Package", package, catalog.deprecations.get(package)),
        (
            "Channel",
            channel,
            catalog.deprecations.get(&format!("{package}/{channel}")),
        ),
        (
            "Bundle",
            installed,
            catalog
                .bundle(installed)
                .and_then(|bundle| bundle.deprecation.as_ref()),
        ),
    ];
    if installed.is_empty() {
        return Vec::new();
    }
    let mut found: Vec<_> = levels
        .into_iter()
        .filter_map(|(level, name, message)| {
            let message = format!("olm.{}/{name}: {}", level.to_lowercase(), message?);
            Some(condition(&format!("{level}Deprecated"), "", &message))
        })
        .collect();
    let summary = found
        .iter()
        .map(|condition| condition.text("/message"))
        .collect::<Vec<_>>()
        .join("; ");
    if !summary.is_empty() {
        found.push(condition("Deprecated", "", &summary));
    }
    found
}
