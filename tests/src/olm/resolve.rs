//! Making plans, in OLM's order of writes.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::bundle::Defect;
use super::objects::{install_plan, owner_reference, referring_to};
use super::pass::{GENERATED_BY, Pass, condition, conditions};
use super::solver::{Problem, Solution};
use super::unpack::unpacked;
use crate::api::tolerate;
use crate::json::Object;
use crate::kind::{OPERATOR_GROUP, PLAN, SUBSCRIPTION};

/// OLM keeps this many plans in a namespace.
const KEPT_PLANS: usize = 5;

const UNPACK_FAILURE: &str =
    "Bundle unpacking failed - DeadlineExceeded: Job was active longer than specified deadline.";

impl Pass<'_> {
    pub async fn resolve(&self) -> Result<()> {
        let subscriptions = self.all(SUBSCRIPTION);
        let referring = |subscription: &Value| !subscription["status"]["installPlanRef"].is_null();
        let pending = |s: &Arc<Value>| referring(s) && s.text("/status/state") == "UpgradePending";
        // A generated Subscription that has lost its plan, and cannot get it back, stops the
        // namespace in silence.
        let wedged = subscriptions
            .iter()
            .any(|s| !referring(s) && s.annotation(GENERATED_BY).is_some());
        if self.all(OPERATOR_GROUP).len() != 1 || subscriptions.iter().all(pending) || wedged {
            return Ok(());
        }
        let existing: Vec<_> = self
            .installed()
            .into_iter()
            .map(|(_, bundle)| bundle)
            .collect();
        let catalogs = &self.catalogs.visible_in(self.namespace);
        let problem = Problem {
            namespace: self.namespace,
            subscriptions: &subscriptions,
            existing: &existing,
            catalogs,
        };
        let failure = match problem.solve() {
            Ok(solution) => self.offer(&subscriptions, &solution).await?,
            Err(failure) => Some(condition(
                "ResolutionFailed",
                failure.reason,
                &failure.message,
            )),
        };
        for subscription in self.all(SUBSCRIPTION) {
            let owned = ["ResolutionFailed", "BundleUnpackFailed"];
            let status = json!({"conditions": conditions(&subscription, &owned, failure.iter().cloned().collect())});
            self.set_status(SUBSCRIPTION, &subscription, status).await?;
        }
        Ok(())
    }

    /// Makes a plan if some Subscription's next CSV has changed. Returns the condition that says
    /// why it could not.
    async fn offer(
        &self,
        subscriptions: &[Arc<Value>],
        solution: &Solution,
    ) -> Result<Option<Value>> {
        if solution
            .subscribed
            .iter()
            .chain(&solution.dependencies)
            .any(|b| b.defect == Some(Defect::FailedUnpack))
        {
            return Ok(Some(condition(
                "BundleUnpackFailed",
                "BundleUnpackFailed",
                UNPACK_FAILURE,
            )));
        }
        let next = |s: &Value| {
            solution
                .subscribed
                .iter()
                .find(|bundle| bundle.package == s.text("/spec/name"))
        };
        let moved = subscriptions
            .iter()
            .filter_map(|s| Some((s, &next(s)?.name)));
        let moved: Vec<_> = moved
            .filter(|(s, csv)| s.text("/status/currentCSV") != *csv)
            .collect();
        if moved.is_empty() {
            return Ok(None);
        }
        // A ConfigMap that has gone comes back only here.
        for bundle in solution.subscribed.iter().chain(&solution.dependencies) {
            if !bundle.inline {
                tolerate(409, self.api.create(&unpacked(bundle)).await)?;
            }
        }
        let (plan, status) = self.draft(subscriptions, solution);
        // The plan can be out of date by the time that it exists.
        self.linger().await;
        let Some(plan) = self.create(PLAN, &plan).await? else {
            return Ok(None);
        };
        self.linger().await;
        let Some(plan) = tolerate(409, self.set_status(PLAN, &plan, status).await)? else {
            let message = format!(
                "error ensuring InstallPlan: {} has been modified",
                plan.name()
            );
            return Ok(Some(condition(
                "BundleUnpackFailed",
                "EnsureInstallPlanFailed",
                &message,
            )));
        };
        for (subscription, csv) in moved {
            self.linger().await;
            let write = self.api.patch_status(
                SUBSCRIPTION,
                self.namespace,
                subscription.name(),
                referring_to(&plan, csv),
            );
            tolerate(404, write.await)?.map(|written| self.informer.wrote(SUBSCRIPTION, written));
        }
        self.linger().await;
        Ok(None)
    }

    /// A plan, and apart from it the status that it gets later.
    fn draft(&self, subscriptions: &[Arc<Value>], solution: &Solution) -> (Value, Value) {
        let plans = self.all(PLAN);
        let generations = plans.iter().map(|plan| &plan["spec"]["generation"]);
        let generations = generations.chain(
            subscriptions
                .iter()
                .map(|s| &s["status"]["installPlanGeneration"]),
        );
        let generation = generations.filter_map(Value::as_u64).max().unwrap_or(0) + 1;
        let owners: Vec<_> = subscriptions
            .iter()
            .map(|subscription| owner_reference(subscription))
            .collect();
        let mut plan = install_plan(self.namespace, &solution.subscribed, &solution.dependencies)
            .with(json!({"metadata": {"ownerReferences": owners}, "spec": {"generation": generation}}));
        if subscriptions
            .iter()
            .all(|s| s.text("/spec/installPlanApproval") != "Manual")
        {
            plan = plan
                .with(json!({"spec": {"approval": "Automatic", "approved": true}, "status": {"phase": "Installing"}}));
        }
        let status = plan["status"].take();
        (plan.with(json!({"status": null})), status)
    }

    pub async fn prune_plans(&self) -> Result<()> {
        for plan in self.surplus_plans() {
            self.delete(PLAN, &plan).await?;
        }
        Ok(())
    }

    /// The plans of the lowest generations, pending or not, beyond the number that OLM keeps.
    pub fn surplus_plans(&self) -> Vec<Arc<Value>> {
        let mut plans = self.all(PLAN);
        plans.sort_by_key(|plan| {
            (
                plan["spec"]["generation"].as_u64(),
                plan.text("/metadata/creationTimestamp").to_owned(),
            )
        });
        plans.truncate(plans.len().saturating_sub(KEPT_PLANS));
        plans
    }
}
