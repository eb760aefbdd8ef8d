//! Which writes a round makes: the policies' own first, then what the resolver says of plans, then its marks.

use std::collections::{BTreeMap, HashSet};

use plangate_api::{Kind, Name};
use plangate_policy::{Assessment, Operation, Write};
use serde_json::{Value, json};

use super::{Pass, conclude::Outcome, memory::Attempt, plans::PlanStep};
use crate::cache::Cache;

pub(super) struct Job {
    pub attempt: Attempt,
    pub task: Task,
}

pub(super) enum Task {
    /// With the policy and its assessment, if the write is reported.
    Write(Write, Option<(Name, Box<Assessment>)>),
    Plan(Box<PlanStep>),
}

impl Job {
    fn write(write: Write, policies: Vec<(Name, i64)>, assessed: Option<(Name, Box<Assessment>)>) -> Self {
        let (Operation::Create(body) | Operation::Patch(body) | Operation::PatchStatus(body) | Operation::Delete(body)) =
            &write.operation;
        let version = body.get("preconditions").unwrap_or(&body["metadata"])["resourceVersion"]
            .as_str()
            .unwrap_or_default()
            .into();
        let deletion = matches!(write.operation, Operation::Delete(_));
        Self {
            attempt: Attempt { what: write.summary(), version, policies, deletion },
            task: Task::Write(write, assessed),
        }
    }

    pub fn is_irreversible(&self) -> bool {
        match &self.task {
            Task::Write(write, _) => write.irreversible,
            Task::Plan(_) => true,
        }
    }

    pub fn creates(&self) -> Option<Kind> {
        match &self.task {
            Task::Write(Write { kind, operation: Operation::Create(_), .. }, _) => Some(*kind),
            _ => None,
        }
    }

    pub fn reported(&self) -> Option<(&Name, &Assessment)> {
        match &self.task {
            Task::Write(_, Some((policy, assessment))) => Some((policy, assessment)),
            _ => None,
        }
    }
}

impl Pass {
    /// The jobs of the first group that has any due, and the names of those that are waiting out a setback.
    pub(super) fn due_jobs(&self, cache: &Cache, outcome: &Outcome) -> (Vec<Job>, HashSet<String>) {
        let everyone = || {
            outcome.claims.iter().filter(|claim| claim.is_exact()).map(|c| (c.policy.clone(), c.generation)).collect()
        };
        let policies = || {
            let own = outcome.assessments.iter().filter_map(|(policy, assessment)| {
                let write = assessment.write.clone()?;
                let assessed = write.reported.then(|| (policy.clone(), Box::new(assessment.clone())));
                Some(Job::write(write, vec![(policy.clone(), assessment.generation)], assessed))
            });
            own.collect()
        };
        let plans =
            || outcome.decision.action.iter().filter_map(|action| self.plan_job(cache, action, &everyone)).collect();
        let marks = || {
            let mut annotations = BTreeMap::<_, Value>::new();
            for mark in &outcome.decision.marks {
                annotations.entry(&mark.subscription).or_default()[mark.key] = json!(mark.value);
            }
            let patches = annotations.into_iter().filter_map(|(name, annotations)| {
                let subscription = cache.inventory.subscriptions.get(&self.namespace, name)?;
                Some(Job::write(
                    Write::patch(subscription, json!({"metadata": {"annotations": annotations}})),
                    everyone(),
                    None,
                ))
            });
            patches.collect()
        };
        let releases = || outcome.releases.iter().map(|write| Job::write(write.clone(), Vec::new(), None)).collect();
        let memory = cache.memories.get(&self.namespace);
        let mut waiting = HashSet::new();
        for group in [&policies as &dyn Fn() -> Vec<Job>, &plans, &marks, &releases] {
            let (wait, due): (Vec<_>, Vec<_>) =
                group().into_iter().partition(|job| memory.is_some_and(|m| m.must_wait(&job.attempt)));
            waiting.extend(wait.into_iter().map(|job| job.attempt.what));
            if !due.is_empty() {
                return (due, waiting);
            }
        }
        (Vec::new(), waiting)
    }
}
