//! Which writes a round makes: the policies' own first, then what the resolver says of plans, then its marks.

use std::collections::{BTreeMap, HashSet};

use plangate_api::Name;
use plangate_policy::{Assessment, Write};
use serde_json::{Value, json};

use super::{
    Pass,
    conclude::Outcome,
    facts::{Fact, Facts},
    fights,
    key::{Purpose, WriteKey},
    memory::Attempt,
    plans::PlanStep,
};
use crate::cache::Cache;

pub(super) struct Job {
    pub attempt: Attempt,
    pub task: Task,
    pub rests_on: Facts,
}

pub(super) enum Task {
    /// With the policy and its assessment, if the write is reported.
    Write(Write, Option<(Name, Box<Assessment>)>),
    Plan(Box<PlanStep>),
    /// Learn the kind of the CRD of this name.
    DescribeCrd(String),
}

impl Job {
    pub fn is_irreversible(&self) -> bool {
        self.rests_on.contains(&Fact::Policies)
    }

    pub fn reported(&self) -> Option<(&Name, &Assessment)> {
        match &self.task {
            Task::Write(_, Some((policy, assessment))) => Some((policy, assessment)),
            _ => None,
        }
    }
}

impl Pass {
    /// The jobs of the first group that has any due, and the keys of those that are waiting out a setback.
    pub(super) fn due_jobs(
        &self,
        cache: &Cache,
        outcome: &Outcome,
    ) -> (Vec<Job>, HashSet<WriteKey>) {
        let memory = cache.memories.get(&self.namespace);
        let must_wait = |job: &Job| memory.is_some_and(|memory| memory.must_wait(&job.attempt));
        let mut waiting = HashSet::new();
        let mut due = |jobs: Vec<Job>| {
            let (wait, due): (Vec<_>, Vec<_>) = jobs.into_iter().partition(must_wait);
            waiting.extend(wait.into_iter().map(|job| job.attempt.what));
            due
        };
        let mut jobs = due(self.policy_jobs(cache, outcome));
        for action in &outcome.decision.actions {
            if !jobs.is_empty() {
                break;
            }
            let Some(job) = self.plan_job(cache, outcome, action) else {
                continue;
            };
            // After a conflict the decision itself is in doubt, and with it the next best action.
            let is_in_doubt = memory.is_some_and(|memory| memory.met_a_conflict(&job.attempt.what));
            jobs = due(vec![job]);
            if is_in_doubt {
                break;
            }
        }
        if jobs.is_empty() {
            jobs = due(self.annotation_jobs(cache, outcome));
        }
        if jobs.is_empty() {
            let release =
                |write: &Write| self.write_job(cache, Purpose::Release, write.clone(), Vec::new());
            jobs = due(outcome.releases.iter().map(release).collect());
        }
        (jobs, waiting)
    }

    /// Guards come first: until they are in place, OLM approves by itself.
    fn policy_jobs(&self, cache: &Cache, outcome: &Outcome) -> Vec<Job> {
        let mut jobs = Vec::new();
        if let Some((veto, writes)) = &outcome.guards {
            jobs.extend(
                writes
                    .iter()
                    .map(|w| self.write_job(cache, Purpose::Guard, w.clone(), vec![veto.clone()])),
            );
        }
        for (policy, assessment) in &outcome.assessments {
            let policies = || vec![(policy.clone(), assessment.generation)];
            if let Some(name) = &assessment.undescribed_crd {
                let what = WriteKey::DescribeCrd(name.clone());
                let attempt = Attempt {
                    what,
                    version: String::new(),
                    content: String::new(),
                    policies: policies(),
                };
                jobs.push(Job {
                    attempt,
                    task: Task::DescribeCrd(name.clone()),
                    rests_on: Facts::new(),
                });
            }
            if let Some(write) = &assessment.write {
                let mut job = self.write_job(
                    cache,
                    Purpose::Policy(policy.clone()),
                    write.clone(),
                    policies(),
                );
                if let Task::Write(Write { reported: true, .. }, assessed) = &mut job.task {
                    *assessed = Some((policy.clone(), Box::new(assessment.clone())));
                }
                jobs.push(job);
            }
        }
        jobs
    }

    fn annotation_jobs(&self, cache: &Cache, outcome: &Outcome) -> Vec<Job> {
        let mut annotations = BTreeMap::<_, Value>::new();
        for mark in &outcome.decision.marks {
            annotations.entry(&mark.subscription).or_default()[mark.key] = json!(mark.value);
        }
        let patches = annotations.into_iter().filter_map(|(name, annotations)| {
            let subscription = cache.inventory.subscriptions.get(&self.namespace, name)?;
            let write = Write::patch(
                subscription,
                json!({"metadata": {"annotations": annotations}}),
            );
            Some(self.write_job(cache, Purpose::Annotations, write, outcome.claimants()))
        });
        patches.collect()
    }

    fn write_job(
        &self,
        cache: &Cache,
        purpose: Purpose,
        write: Write,
        policies: Vec<(Name, i64)>,
    ) -> Job {
        let body = &super::write::body(&write.operation);
        let version = &body.get("preconditions").unwrap_or(&body["metadata"])["resourceVersion"];
        Job {
            rests_on: self.facts_for_write(cache, &write, &policies),
            attempt: Attempt {
                what: WriteKey::of(purpose, &write),
                version: version.as_str().unwrap_or_default().into(),
                content: fights::content(body),
                policies,
            },
            task: Task::Write(write, None),
        }
    }
}
