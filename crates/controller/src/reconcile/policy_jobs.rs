//! The jobs that the policies want: on Subscriptions, OperatorGroups and what a removal deletes.

use std::collections::BTreeMap;

use plangate_policy::Write;
use serde_json::{Value, json};

use super::job::{Job, Read, Sequel, Task, unconfirmed};
use super::key::{Attempt, PolicyGeneration, Purpose, WriteKey};
use super::outcome::Outcome;
use super::view::NamespaceView;

/// Guards come first: until they are in place, OLM approves by itself.
pub(super) fn for_policies(view: NamespaceView, outcome: &Outcome) -> Vec<Job> {
    let mut jobs = Vec::new();
    if let Some((veto, writes)) = &outcome.guards {
        for write in writes {
            jobs.extend(job(
                view,
                Purpose::Guard,
                write,
                vec![veto.clone()],
                Sequel::Log,
            ));
        }
    }
    for (policy, assessment) in &outcome.assessments {
        let policies = || {
            let (policy, generation) = (policy.clone(), assessment.generation);
            vec![PolicyGeneration { policy, generation }]
        };
        if let Some(name) = &assessment.undescribed_crd {
            let attempt = Attempt {
                key: WriteKey::ReadCrd(name.clone()),
                resource_versions: Vec::new(),
                content: String::new(),
                policies: policies(),
            };
            jobs.push(Job {
                attempt,
                task: Task::Read(Read::Crd(name.clone())),
            });
        }
        if let Some(write) = &assessment.write {
            let sequel = match write.reported {
                true => Sequel::Report(policy.clone(), Box::new(assessment.clone())),
                false => Sequel::Log,
            };
            jobs.extend(job(
                view,
                Purpose::Policy(policy.clone()),
                write,
                policies(),
                sequel,
            ));
        }
    }
    jobs
}

/// One patch for each Subscription whose annotations the resolver wants changed.
pub(super) fn for_annotations(view: NamespaceView, outcome: &Outcome) -> Vec<Job> {
    let mut by_subscription = BTreeMap::<_, Value>::new();
    for mark in &outcome.decision.annotation_patches {
        by_subscription.entry(&mark.subscription).or_default()[mark.key] = json!(mark.value);
    }
    let mut jobs = Vec::new();
    for (name, annotations) in by_subscription {
        let Some(subscription) = view.subscription(name) else {
            continue;
        };
        let write = Write::patch(
            subscription,
            json!({"metadata": {"annotations": annotations}}),
        );
        jobs.extend(job(
            view,
            Purpose::Annotations,
            &write,
            outcome.claimants(),
            Sequel::Log,
        ));
    }
    jobs
}

/// For the Subscriptions whose policies are gone.
pub(super) fn for_releases(view: NamespaceView, outcome: &Outcome) -> Vec<Job> {
    let release = |write| job(view, Purpose::Release, write, Vec::new(), Sequel::Log);
    outcome.releases.iter().filter_map(release).collect()
}

fn job(
    view: NamespaceView,
    purpose: Purpose,
    write: &Write,
    policies: Vec<PolicyGeneration>,
    sequel: Sequel,
) -> Option<Job> {
    let attempt = Attempt::new(WriteKey::of(purpose, write), write, policies);
    let task = Task::Write(unconfirmed(view, write.clone(), &attempt)?, sequel);
    Some(Job { attempt, task })
}
