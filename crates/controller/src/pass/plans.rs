//! The writes to InstallPlans: approving, splitting and deleting.
//!
//! A split takes three rounds, each on a fresh decision: create, fill, approve. Its name follows from its content, so
//! a pass after a crash carries on with the same plan, or discards it.

use std::collections::BTreeMap;

use plangate_api::{Inventory, Kind, Name, marks, plan::Plan, text::list};
use plangate_policy::{Evaluation, Write};
use plangate_resolver::{Action, Grant};
use serde_json::{Value, json};

use super::{
    Memory, Pass,
    conclude::Outcome,
    jobs::{Job, Task},
    key::WriteKey,
    memory::Attempt,
};
use crate::{
    cache::Cache,
    client::{Error, Path},
    notices::Notice,
};

pub(super) enum PlanStep {
    Approve(Write, Notice),
    Plain(Write),
    /// Copies these CSVs' steps from the source, which is read in full for it.
    Fill {
        split: Box<Plan>,
        source: Name,
        source_version: String,
        csvs: Vec<String>,
    },
    Delete(Write, Option<Notice>),
}

impl Pass {
    pub(super) fn plan_job(
        &self,
        cache: &Cache,
        outcome: &Outcome,
        action: &Action,
    ) -> Option<Job> {
        let named = |name: &str| Name::new(&self.namespace, name);
        let everyone = || outcome.claimants();
        let find = |name: &str| cache.inventory.plans.get(&self.namespace, name);
        let granting = |grants: &[(String, Grant)]| {
            grants
                .iter()
                .map(|(_, grant)| (grant.policy.clone(), grant.generation))
                .collect::<Vec<_>>()
        };
        let (what, plan, policies, step) = match action {
            Action::Approve { plan, grants } => (
                WriteKey::Approve(named(plan)),
                find(plan)?,
                granting(grants),
                self.approval(find(plan)?, grants),
            ),
            Action::Replan { plan, why } => {
                let notice = Notice::normal(
                    &self.context,
                    find(plan)?,
                    "Replanned",
                    format!("deleted so that OLM plans again: {why}"),
                );
                (
                    WriteKey::DeletePlan(named(plan)),
                    find(plan)?,
                    everyone(),
                    PlanStep::Delete(Write::delete(find(plan)?), Some(notice)),
                )
            }
            Action::Discard { plan } => (
                WriteKey::DeletePlan(named(plan)),
                find(plan)?,
                everyone(),
                PlanStep::Delete(Write::delete(find(plan)?), None),
            ),
            Action::Regroup { subscription, plan } => {
                let subscription = cache
                    .inventory
                    .subscriptions
                    .get(&self.namespace, subscription)?;
                let write = Write::patch_status(subscription, reference_to(find(plan)?));
                (
                    WriteKey::Regroup {
                        subscription: subscription.meta.full_name(),
                    },
                    find(plan)?,
                    everyone(),
                    PlanStep::Plain(write),
                )
            }
            Action::Split { plan, name, grants } => {
                let source = find(plan)?;
                let csvs: Vec<_> = grants.iter().map(|(csv, _)| csv.clone()).collect();
                let step = match find(name) {
                    None => PlanStep::Plain(self.empty_split(source, name, &csvs)),
                    // Whatever it holds from before is not trusted, and is written over.
                    Some(split)
                        if self.filled.as_ref() == Some(&split.meta.uid)
                            && is_part_of(split, source, &csvs) =>
                    {
                        self.approval(split, grants)
                    }
                    Some(split) => {
                        let (source, source_version) = (
                            source.meta.full_name(),
                            source.meta.resource_version.clone(),
                        );
                        PlanStep::Fill {
                            split: Box::new(split.clone()),
                            source,
                            source_version,
                            csvs,
                        }
                    }
                };
                (WriteKey::Split(named(plan)), source, granting(grants), step)
            }
        };
        let split_version = if let Action::Split { name, .. } = action {
            find(name).map(|split| split.meta.revision())
        } else {
            None
        };
        let version = format!("{} {split_version:?}", plan.meta.resource_version);
        let attempt = Attempt {
            what,
            version,
            content: plan.meta.uid.clone(),
            policies,
        };
        let rests_on = self.facts_for_action(cache, outcome, action, &attempt.policies);
        Some(Job {
            attempt,
            task: Task::Plan(Box::new(step)),
            rests_on,
        })
    }

    /// One request sets `approved` and records why, provided that the plan is still as it was judged.
    fn approval(&self, plan: &Plan, grants: &[(String, Grant)]) -> PlanStep {
        let record: BTreeMap<_, _> = grants.iter().map(|(csv, grant)| (csv, grant)).collect();
        let patch = json!({"metadata": {"annotations": {marks::APPROVAL: json!(record).to_string()}}, "spec": {"approved": true}});
        let why = list(grants.iter().map(|(csv, grant)| {
            format!("{} (generation {})", grant.message(csv), grant.generation)
        }));
        let notice = match plan.split_from() {
            Some(source) => Notice::normal(
                &self.context,
                plan,
                "Split",
                format!("approved as the allowed part of {source}: {why}"),
            ),
            None => Notice::normal(&self.context, plan, "Approved", format!("approved: {why}")),
        };
        PlanStep::Approve(Write::patch(plan, patch), notice)
    }

    /// It has the source's owners and generation, so that OLM cleans it up like a plan of its own.
    fn empty_split(&self, source: &Plan, name: &str, csvs: &[String]) -> Write {
        let plan = json!({
            "metadata": {"annotations": {marks::SPLIT_FROM: source.meta.name}, "ownerReferences": source.meta.owner_references},
            "spec": {"approval": "Manual", "approved": false, "clusterServiceVersionNames": csvs, "generation": source.generation},
        });
        Write::create(Kind::InstallPlan, Name::new(&self.namespace, name), plan)
    }

    /// Returns the UID of the plan that it has filled, if that was the step.
    pub(super) async fn act(&self, step: Box<PlanStep>) -> Result<Option<String>, Error> {
        match *step {
            PlanStep::Approve(write, notice) => match self.write(&write).await {
                Ok(approved) => {
                    self.announce_approval(notice, approved.annotations.has(marks::SPLIT_FROM))
                }
                Err(error) => {
                    let mut cache = self.context.cache.lock();
                    cache
                        .memories
                        .entry(self.namespace.clone())
                        .or_default()
                        .unconfirmed
                        .insert(write.target.name, notice);
                    return Err(error);
                }
            },
            PlanStep::Plain(write) => drop(self.write(&write).await?),
            PlanStep::Fill {
                split,
                source,
                source_version,
                csvs,
            } => {
                let source = self
                    .context
                    .client
                    .get(&Path::one(Kind::InstallPlan, &source))
                    .await?;
                if source["metadata"]["resourceVersion"] != *source_version {
                    return Err(Error::conflict("the plan has changed since it was judged"));
                }
                return Ok(Some(
                    self.write(&Write::patch_status(
                        &*split,
                        part_of(&source["status"], &csvs),
                    ))
                    .await?
                    .uid,
                ));
            }
            PlanStep::Delete(write, notice) => {
                self.write(&write).await?;
                match notice {
                    Some(notice) => {
                        self.context.metrics.replans.inc();
                        notice.announce(&self.context);
                    }
                    None => {
                        tracing::info!(plan = %write.target, "deleted a split plan that is no longer wanted")
                    }
                }
            }
        }
        Ok(None)
    }

    fn announce_approval(&self, notice: Notice, split: bool) {
        self.context.metrics.approval(split);
        self.context
            .cache
            .lock()
            .memories
            .entry(self.namespace.clone())
            .or_default()
            .unconfirmed
            .remove(notice.object_name());
        notice.announce(&self.context);
    }

    /// Announces the approvals that were only seen through the watch: ours whose answer was lost, and those that others
    /// made against a policy.
    pub(super) fn announce_approvals(
        &self,
        inventory: &Inventory,
        memory: &mut Memory,
        evaluation: &Evaluation,
    ) {
        let find = |name: &str| inventory.plans.get(&self.namespace, name);
        for (name, notice) in memory
            .unconfirmed
            .extract_if(|name, _| find(name).is_none_or(|plan| plan.approved))
        {
            if let Some(plan) =
                find(&name).filter(|plan| plan.meta.annotations.has(marks::APPROVAL))
            {
                self.context.metrics.approval(plan.split_from().is_some());
                notice.announce(&self.context);
            }
        }
        for plan in memory
            .approved_by_others
            .drain(..)
            .filter_map(|name| find(&name))
        {
            let objections = evaluation.objections(&plan.meta.name);
            if !objections.is_empty() {
                let why = list(
                    objections
                        .iter()
                        .map(|(csv, hold)| hold.describe(csv).message),
                );
                self.context.metrics.against_policy.inc();
                Notice::warning(
                    &self.context,
                    plan,
                    "ApprovedAgainstPolicy",
                    format!("approved by someone else, although {why}"),
                )
                .announce(&self.context);
            }
        }
    }
}

/// The part of a Subscription's status that names its plan; OLM keeps it in two forms.
fn reference_to(plan: &Plan) -> Value {
    let (name, uid) = (&plan.meta.name, &plan.meta.uid);
    json!({
        "installPlanRef": {"name": name, "uid": uid, "resourceVersion": plan.meta.resource_version},
        "installplan": {"name": name, "uuid": uid},
        "installPlanGeneration": plan.generation,
    })
}

/// Whether the split plan holds exactly these CSVs, each as it was judged in the source.
fn is_part_of(split: &Plan, source: &Plan, csvs: &[String]) -> bool {
    split.awaits_approval()
        && split
            .csvs
            .iter()
            .map(Some)
            .eq(csvs.iter().map(|name| source.csv(name)))
}

/// The status of a plan that installs only these CSVs.
fn part_of(status: &Value, csvs: &[String]) -> Value {
    let only = |list: &str, key: &str| -> Vec<&Value> {
        let entries = status[list].as_array().into_iter().flatten();
        entries
            .filter(|entry| csvs.iter().any(|csv| entry[key] == **csv))
            .collect()
    };
    json!({
        "phase": "RequiresApproval",
        "catalogSources": status["catalogSources"].as_array().cloned().unwrap_or_default(),
        "plan": only("plan", "resolving"),
        "bundleLookups": only("bundleLookups", "identifier"),
    })
}
