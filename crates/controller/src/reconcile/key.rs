//! What tells one write from another, for retries and for counting repeats.

use std::fmt;

use plangate_api::text::digest;
use plangate_api::{Kind, ObjectKey, keys};
use plangate_policy::{Operation, Write};
use plangate_resolver::Claim;
use serde_json::Value;

/// One thing that a reconcile means to do.
#[derive(Clone, Debug)]
pub(super) struct Attempt {
    pub key: WriteKey,
    /// Of the objects that it was decided on. A newer one ends the wait after a conflict.
    pub resource_versions: Vec<String>,
    /// The same for a write that is made again because it was undone.
    pub content: String,
    /// On whose behalf it is made. An edit ends the wait after a failure.
    pub policies: Vec<PolicyGeneration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PolicyGeneration {
    pub policy: ObjectKey,
    pub generation: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum WriteKey {
    /// Two purposes can write to one object, and each has its own backoff.
    Object {
        purpose: Purpose,
        verb: Verb,
        kind: Kind,
        target: ObjectKey,
    },
    Approve(ObjectKey),
    Split(ObjectKey),
    DeletePlan(ObjectKey),
    RepointSubscription {
        subscription: ObjectKey,
    },
    /// A read, but it fails and is retried like a write.
    ReadCrd(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Policy(ObjectKey),
    Guard,
    Annotations,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verb {
    Create,
    Update,
    Delete,
}

impl Attempt {
    pub fn new(key: WriteKey, write: &Write, policies: Vec<PolicyGeneration>) -> Self {
        let body = match &write.operation {
            Operation::Create(body)
            | Operation::Patch { body, .. }
            | Operation::PatchStatus { body, .. } => body,
            Operation::Delete { .. } => &Value::Null,
        };
        Self {
            key,
            resource_versions: Vec::from_iter(seen_version(write)),
            content: content(body),
            policies,
        }
    }

    pub fn is_for(&self, policy: &ObjectKey) -> bool {
        self.policies.iter().any(|it| it.policy == *policy)
    }
}

/// The resource version that is the write's precondition.
pub(super) fn seen_version(write: &Write) -> Option<String> {
    match &write.operation {
        Operation::Create(_) => None,
        Operation::Patch { seen, .. }
        | Operation::PatchStatus { seen, .. }
        | Operation::Delete { seen } => Some(seen.resource_version.clone()),
    }
}

/// Leaves out the times, which differ at every write.
fn content(body: &Value) -> String {
    let without = |part: &Value, key: &str| {
        let mut fields = part.as_object().cloned().unwrap_or_default();
        fields.remove(key);
        Value::from(fields).to_string()
    };
    digest([
        &*body["spec"].to_string(),
        &body["metadata"]["labels"].to_string(),
        &without(&body["metadata"]["annotations"], keys::RETARGETED_AT),
        &without(&body["status"], "lastUpdated"),
    ])
}

impl PolicyGeneration {
    pub fn of(claim: &Claim) -> Self {
        Self {
            policy: claim.policy.clone(),
            generation: claim.generation,
        }
    }
}

impl WriteKey {
    pub fn of(purpose: Purpose, write: &Write) -> Self {
        let verb = match write.operation {
            Operation::Create(_) => Verb::Create,
            Operation::Patch { .. } | Operation::PatchStatus { .. } => Verb::Update,
            Operation::Delete { .. } => Verb::Delete,
        };
        let (kind, target) = (write.kind, write.target.clone());
        Self::Object {
            purpose,
            verb,
            kind,
            target,
        }
    }

    pub fn is_deletion(&self) -> bool {
        matches!(
            self,
            Self::DeletePlan(_)
                | Self::Object {
                    verb: Verb::Delete,
                    ..
                }
        )
    }
}

/// It completes "cannot …".
impl fmt::Display for WriteKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object {
                verb, kind, target, ..
            } => match verb {
                Verb::Create => write!(f, "create {kind} {target}"),
                Verb::Update => write!(f, "update {kind} {target}"),
                Verb::Delete => write!(f, "delete {kind} {target}"),
            },
            Self::Approve(plan) => write!(f, "approve InstallPlan {plan}"),
            Self::Split(plan) => write!(f, "split InstallPlan {plan}"),
            Self::DeletePlan(plan) => write!(f, "delete InstallPlan {plan}"),
            Self::RepointSubscription { subscription } => {
                write!(
                    f,
                    "refer Subscription {subscription} to a newer InstallPlan"
                )
            }
            Self::ReadCrd(name) => write!(f, "read CustomResourceDefinition {name}"),
        }
    }
}
