//! What follows from a CSV: its phase, its Deployments and its copies. Also the cluster's garbage
//! collection.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::bundle::Bundle;
use super::install::DEFECT;
use super::objects::{NOT_UPGRADEABLE, operator_label, owner_reference};
use super::pass::{COPIED_FROM, Pass, condition, conditions};
use crate::json::{Object, now};
use crate::kind::{CSV, DEPLOYMENT, OPERATOR_GROUP, PLAN};

type Phase = (&'static str, &'static str, String);

/// OLM's record of a CSV's phases keeps this many.
const PHASES_KEPT: usize = 20;

impl Pass<'_> {
    /// Deletes plans and Deployments whose owners are all gone.
    pub async fn collect_garbage(&self) -> Result<()> {
        for kind in [PLAN, DEPLOYMENT] {
            for object in self.all(kind) {
                let owners = object.items("/metadata/ownerReferences");
                if !owners.is_empty()
                    && owners
                        .iter()
                        .all(|owner| self.informer.was_deleted(owner.text("/uid")))
                {
                    self.delete(kind, &object).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn describe_groups(&self) -> Result<()> {
        let groups = self.all(OPERATOR_GROUP);
        for group in &groups {
            let message = "Multiple OperatorGroup found in the same namespace";
            let crowded = (groups.len() > 1).then(|| {
                condition(
                    "MultipleOperatorGroup",
                    "MultipleOperatorGroupsFound",
                    message,
                )
            });
            let conditions = conditions(
                group,
                &["MultipleOperatorGroup"],
                crowded.into_iter().collect(),
            );
            self.set_status(
                OPERATOR_GROUP,
                group,
                json!({"namespaces": targets(group), "conditions": conditions}),
            )
            .await?;
        }
        Ok(())
    }

    pub async fn run_csvs(&self) -> Result<()> {
        let installed = self.installed();
        for (csv, bundle) in &installed {
            let replaced = installed
                .iter()
                .any(|(other, _)| other.text("/spec/replaces") == csv.name());
            // OLM never takes `Replacing` back, even when the replacement is deleted.
            let is_stranded = csv.text("/status/phase") == "Replacing";
            if !replaced && !is_stranded && csv["metadata"]["deletionTimestamp"].is_null() {
                self.run_csv(csv, bundle).await?;
            }
        }
        self.copy_csvs().await
    }

    async fn run_csv(&self, csv: &Arc<Value>, bundle: &Bundle) -> Result<()> {
        let groups = self.all(OPERATOR_GROUP);
        let mut csv = csv.clone();
        if let [group] = &groups[..] {
            let annotations = json!({
                "olm.operatorGroup": group.name(),
                "olm.operatorNamespace": self.namespace,
                "olm.targetNamespaces": targets(group).join(","),
            });
            csv = self
                .patch(CSV, &csv, json!({"metadata": {"annotations": annotations}}))
                .await?;
        }
        let old = self.named(CSV, csv.text("/spec/replaces"));
        let objection = old.as_ref().and_then(|old| old.annotation(NOT_UPGRADEABLE));
        let objection = objection.map(|why| {
            (
                "Pending",
                "OperatorConditionNotUpgradeable",
                format!("operator is not upgradeable: {why}"),
            )
        });
        let phase = match objection.or_else(|| obstacle(&csv, &groups)) {
            Some(phase) => phase,
            None => self.deploy(&csv, bundle).await?,
        };
        let csv = self.set_phase(&csv, phase).await?;
        if let Some(old) = old {
            self.set_phase(
                &old,
                (
                    "Replacing",
                    "BeingReplaced",
                    format!("being replaced by csv: {}", csv.name()),
                ),
            )
            .await?;
            if csv.text("/status/phase") == "Succeeded"
                && old["metadata"]["deletionTimestamp"].is_null()
            {
                self.delete(CSV, &old).await?;
            }
        }
        Ok(())
    }

    async fn set_phase(
        &self,
        csv: &Arc<Value>,
        (phase, reason, message): Phase,
    ) -> Result<Arc<Value>> {
        if [csv.text("/status/phase"), csv.text("/status/reason")] == [phase, reason] {
            return Ok(csv.clone());
        }
        let entered = json!({"phase": phase, "reason": reason, "message": message, "lastTransitionTime": now()});
        let record: Vec<_> = csv
            .items("/status/conditions")
            .iter()
            .chain([&entered])
            .collect();
        let kept = json!({"conditions": record[record.len().saturating_sub(PHASES_KEPT)..]});
        self.set_status(CSV, csv, entered.with(kept)).await
    }

    /// Also plays the kubelet, once for each CSV: after that a test may do with the Deployment what
    /// it likes.
    async fn deploy(&self, csv: &Value, bundle: &Bundle) -> Result<Phase> {
        let ready = !matches!(csv.annotation(DEFECT), Some("NeverReady" | "Slow"));
        for wanted in csv.items("/spec/install/spec/deployments") {
            let name = wanted.text("/name");
            let labels = json!({
                "olm.managed": "true",
                "olm.owner": csv.name(),
                "olm.owner.kind": CSV.kind,
                "olm.owner.namespace": self.namespace,
                operator_label(&bundle.package, self.namespace): "",
            });
            let owned =
                json!({"metadata": {"labels": labels, "ownerReferences": [owner_reference(csv)]}});
            let object = DEPLOYMENT
                .object(self.namespace, name)
                .with(owned)
                .spec(wanted["spec"].clone());
            let known = self
                .named(DEPLOYMENT, name)
                .filter(|known| known["status"]["replicas"].is_number());
            let takes_over = |owner: &Value| {
                owner["name"] == csv["spec"]["replaces"]
                    || self.informer.was_deleted(owner.text("/uid"))
            };
            if known.is_none_or(|known| {
                known
                    .items("/metadata/ownerReferences")
                    .iter()
                    .all(takes_over)
            }) {
                let deployment = self
                    .informer
                    .wrote(DEPLOYMENT, self.api.apply(&object).await?);
                self.set_status(
                    DEPLOYMENT,
                    &deployment,
                    deployment_status(&deployment, ready),
                )
                .await?;
            }
            let is_up = ready
                || self
                    .named(DEPLOYMENT, name)
                    .is_some_and(|live| live["status"]["availableReplicas"] == 1);
            if !is_up && csv.annotation(DEFECT) == Some("Slow") {
                return Ok((
                    "Installing",
                    "InstallWaiting",
                    format!("installing: waiting for deployment {name}"),
                ));
            } else if !is_up {
                let cause = format!("deployment {name:?} exceeded its progress deadline");
                let message =
                    format!("install failed: deployment {name} not ready before timeout: {cause}");
                return Ok(("Failed", "InstallCheckFailed", message));
            }
        }
        Ok((
            "Succeeded",
            "InstallSucceeded",
            "install strategy completed with no errors".to_owned(),
        ))
    }

    async fn copy_csvs(&self) -> Result<()> {
        for into in self.copy_into {
            let everywhere = |csv: &Value| csv.annotation("olm.targetNamespaces") == Some("");
            let originals: Vec<_> = self
                .all(CSV)
                .into_iter()
                .filter(|csv| everywhere(csv))
                .collect();
            for csv in originals
                .iter()
                .filter(|csv| self.informer.object(CSV, into, csv.name()).is_none())
            {
                self.create(CSV, &copy(csv, into)).await?;
            }
            for copy in self.informer.objects(CSV, into) {
                let orphaned = !originals.iter().any(|csv| csv.name() == copy.name());
                if orphaned && copy.label(COPIED_FROM) == Some(self.namespace) {
                    self.delete(CSV, &copy).await?;
                }
            }
        }
        Ok(())
    }
}

/// The empty name stands for all namespaces. A selector is taken to choose the group's own.
fn targets(group: &Value) -> Vec<&str> {
    match group.items("/spec/targetNamespaces") {
        [] if group["spec"]["selector"].is_null() => vec![""],
        [] => vec![group.namespace()],
        listed => listed.iter().filter_map(Value::as_str).collect(),
    }
}

fn obstacle(csv: &Value, groups: &[Arc<Value>]) -> Option<Phase> {
    let group = match groups {
        [] => {
            return Some((
                "Failed",
                "NoOperatorGroup",
                "csv in namespace with no operatorgroups".to_owned(),
            ));
        }
        [group] => group,
        _ => {
            let message = "csv created in namespace with multiple operatorgroups, can't pick one automatically";
            return Some(("Failed", "TooManyOperatorGroups", message.to_owned()));
        }
    };
    let (mode, watched) = match targets(group)[..] {
        [""] => ("AllNamespaces", "all namespaces"),
        [only] if only == csv.namespace() => ("OwnNamespace", "own namespace"),
        [_] => ("SingleNamespace", "one namespace"),
        _ => ("MultiNamespace", "several namespaces"),
    };
    if !csv
        .items("/spec/installModes")
        .iter()
        .any(|offered| offered["type"] == mode && offered["supported"] == true)
    {
        let message =
            format!("{mode} InstallModeType not supported, cannot configure to watch {watched}");
        return Some(("Failed", "UnsupportedOperatorGroup", message));
    }
    let message = "one or more requirements couldn't be found";
    (csv.annotation(DEFECT) == Some("BrokenStep"))
        .then(|| ("Pending", "RequirementsNotMet", message.to_owned()))
}

fn deployment_status(deployment: &Value, ready: bool) -> Value {
    let (available, status, reason) = if ready {
        (1, "True", "MinimumReplicasAvailable")
    } else {
        (0, "False", "MinimumReplicasUnavailable")
    };
    json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": 1,
        "updatedReplicas": 1,
        "readyReplicas": available,
        "availableReplicas": available,
        "unavailableReplicas": 1 - available,
        "conditions": [{"type": "Available", "status": status, "reason": reason, "lastTransitionTime": now()}],
    })
}

fn copy(csv: &Value, into: &str) -> Value {
    let annotations = csv["metadata"]["annotations"]
        .clone()
        .with(json!({"olm.targetNamespaces": null}));
    let message = format!(
        "The operator is running in {} but is managing this namespace",
        csv.namespace()
    );
    CSV.object(into, csv.name()).with(json!({
        "metadata": {"labels": {COPIED_FROM: csv.namespace(), "olm.managed": "true"}, "annotations": annotations},
        "spec": csv["spec"],
        "status": {"phase": csv["status"]["phase"], "reason": "Copied", "message": message},
    }))
}
