//! Running approved plans, whoever made them.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::bundle::{Bundle, Defect, PROPERTIES};
use super::objects::operator_label;
use super::pass::{GENERATED_BY, Pass, condition, conditions};
use crate::api::tolerate;
use crate::json::{Object, now};
use crate::kind::{CRD, CSV, OPERATOR_GROUP, PLAN, SUBSCRIPTION};

/// How the CSV of a defective bundle remembers that it must not succeed.
pub(super) const DEFECT: &str = "example.com/defect";

impl Pass<'_> {
    pub async fn run_plans(&self) -> Result<()> {
        let due = |plan: &Arc<Value>| {
            plan["spec"]["approved"] == true
                && ["RequiresApproval", "Installing"].contains(&plan.text("/status/phase"))
        };
        for plan in self.all(PLAN).into_iter().filter(due) {
            let obstacle = match self.all(OPERATOR_GROUP).len() {
                0 => "no operator group found that is managing this namespace".to_owned(),
                1 => {
                    self.run_plan(&plan).await?;
                    continue;
                }
                count => format!(
                    "more than one operator group(s) are managing this namespace count={count}"
                ),
            };
            self.set_status(
                PLAN,
                &plan,
                installed(&plan, Some(("InstallCheckFailed", &obstacle))),
            )
            .await?;
        }
        Ok(())
    }

    async fn run_plan(&self, plan: &Arc<Value>) -> Result<()> {
        let started = plan["status"]["startTime"]
            .as_str()
            .map_or_else(now, str::to_owned);
        let plan = self
            .set_status(
                PLAN,
                plan,
                json!({"phase": "Installing", "startTime": started}),
            )
            .await?;
        if let Some(refusal) = self.refusal().await? {
            self.set_status(
                PLAN,
                &plan,
                json!({"message": format!("retrying execution due to error: {refusal}")}),
            )
            .await?;
            bail!("the plan is retried without end: {refusal}");
        }
        self.linger().await;
        let (mut steps, mut failure) = (plan.items("/status/plan").to_vec(), None);
        for step in &mut steps {
            match self.run_step(&plan, step).await? {
                Ok(status) => step["status"] = status.into(),
                Err(message) => {
                    failure = Some(message);
                    break;
                }
            }
        }
        // Subscriptions follow their CSVs before the plan is done.
        self.update_subscriptions().await?;
        self.linger().await;
        let Some(plan) = self.named(PLAN, plan.name()) else {
            return Ok(());
        };
        let status = installed(
            &plan,
            failure
                .as_deref()
                .map(|message| ("InstallComponentFailed", message)),
        );
        let phase = if failure.is_some() {
            "Failed"
        } else {
            "Complete"
        };
        self.set_status(
            PLAN,
            &plan,
            status.with(json!({"phase": phase, "plan": steps, "message": failure})),
        )
        .await
        .map(drop)
    }

    /// OLM runs a plan as the OperatorGroup's service account, if that names one.
    async fn refusal(&self) -> Result<Option<String>> {
        let groups = self.all(OPERATOR_GROUP);
        let Some(account) = groups
            .iter()
            .find_map(|group| group["spec"]["serviceAccountName"].as_str())
        else {
            return Ok(None);
        };
        let (namespace, resource, group) = (self.namespace, CSV.plural(), CSV.group());
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let right =
            json!({"verb": "create", "group": group, "resource": resource, "namespace": namespace});
        let refusal = format!(
            "{resource}.{group} is forbidden: User {user:?} cannot create resource {resource:?} in API group {group:?} \
             in the namespace {namespace:?}"
        );
        Ok((!self.api.as_user(&user, &[])?.may(right).await?).then_some(refusal))
    }

    /// The step's new status, or why it fails the plan. Only what plangate can see is really
    /// created.
    async fn run_step(&self, plan: &Value, step: &Value) -> Result<Result<&'static str, String>> {
        let resource = &step["resource"];
        let name = resource.text("/name");
        let created = match resource.text("/kind") {
            "Subscription" => {
                let manifest: Value = serde_json::from_str(resource.text("/manifest"))?;
                let marks = json!({"labels": {"olm.managed": "true"}, "annotations": {GENERATED_BY: plan.name()}});
                let subscription = SUBSCRIPTION
                    .object(self.namespace, name)
                    .spec(manifest["spec"].clone());
                self.create(SUBSCRIPTION, &subscription.with(json!({"metadata": marks})))
                    .await?
                    .is_some()
            }
            "ClusterServiceVersion" => match self.bundle_of(resource) {
                Some(bundle) if bundle.defect != Some(Defect::InvalidCsv) => {
                    self.create_csv(&bundle).await?
                }
                _ => {
                    return Ok(Err(format!(
                        "error creating csv {name}: ClusterServiceVersion {name:?} is invalid"
                    )));
                }
            },
            "CustomResourceDefinition" => self.create_crd(plan, step).await?,
            "Service" => {
                let cause = "spec.ports[0].port: Invalid value: 99999: must be between 1 and 65535, inclusive";
                return Ok(Err(format!(
                    "error updating service: {name}: Service {name:?} is invalid: {cause}"
                )));
            }
            _ => true,
        };
        Ok(Ok(if created { "Created" } else { "Present" }))
    }

    /// From its catalog, or for a plan written by hand from the step itself.
    fn bundle_of(&self, resource: &Value) -> Option<Bundle> {
        let manifest: Value = serde_json::from_str(resource.text("/manifest")).ok()?;
        let properties = manifest
            .annotation(PROPERTIES)
            .unwrap_or(manifest.text("/properties"));
        let described = || Bundle::from_properties_text(resource.text("/name"), properties);
        let replaces = manifest["replaces"]
            .as_str()
            .unwrap_or(manifest.text("/spec/replaces"));
        Some(
            self.catalogs
                .published(resource)
                .or_else(described)?
                .replaces(replaces),
        )
    }

    fn marks(&self, bundle: &Bundle) -> Value {
        json!({"metadata": {"labels": {"olm.managed": "true", operator_label(&bundle.package, self.namespace): ""}}})
    }

    async fn create_csv(&self, bundle: &Bundle) -> Result<bool> {
        let defect = json!({"metadata": {"annotations": {DEFECT: bundle.defect.map(|defect| format!("{defect:?}"))}}});
        Ok(self
            .create(
                CSV,
                &bundle
                    .csv_object(self.namespace)
                    .with(self.marks(bundle))
                    .with(defect),
            )
            .await?
            .is_some())
    }

    async fn create_crd(&self, plan: &Value, step: &Value) -> Result<bool> {
        let mut resources = plan
            .items("/status/plan")
            .iter()
            .map(|step| &step["resource"]);
        let owner = resources
            .find(|resource| resource["kind"] == CSV.kind && resource["name"] == step["resolving"]);
        let bundle = owner
            .and_then(|resource| self.bundle_of(resource))
            .context("a CRD step without its CSV")?;
        let name = step.text("/resource/name");
        let Some(crd) = bundle.crds().into_iter().find(|crd| crd.name() == name) else {
            return Ok(false);
        };
        let created =
            tolerate(409, self.api.create(&crd.with(self.marks(&bundle))).await)?.is_some();
        if !created {
            self.api.patch(CRD, "", name, self.marks(&bundle)).await?;
        }
        Ok(created)
    }
}

/// A plan's status with its `Installed` condition, given the reason and message of any failure.
fn installed(plan: &Value, failure: Option<(&str, &str)>) -> Value {
    let (reason, message) = failure.unwrap_or_default();
    let status = json!({"status": if failure.is_some() { "False" } else { "True" }});
    json!({"conditions": conditions(plan, &["Installed"], vec![condition("Installed", reason, message).with(status)])})
}
