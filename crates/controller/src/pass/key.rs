//! What tells one write from another, for retries and for counting repeats.

use std::fmt;

use plangate_api::{Kind, Name};
use plangate_policy::{Operation, Write};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum WriteKey {
    /// With its verb, and whose it is: two purposes can write to one object, and each has its own backoff.
    Object {
        purpose: Purpose,
        verb: &'static str,
        kind: Kind,
        target: Name,
    },
    Approve(Name),
    Split(Name),
    DeletePlan(Name),
    Regroup {
        subscription: Name,
    },
    /// A read, but it fails and is retried like a write.
    DescribeCrd(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Policy(Name),
    Guard,
    Annotations,
    Release,
}

impl WriteKey {
    pub fn of(purpose: Purpose, write: &Write) -> Self {
        let verb = match write.operation {
            Operation::Create(_) => "create",
            Operation::Patch { .. } | Operation::PatchStatus { .. } => "update",
            Operation::Delete { .. } => "delete",
        };
        Self::Object {
            purpose,
            verb,
            kind: write.kind,
            target: write.target.clone(),
        }
    }

    pub fn is_deletion(&self) -> bool {
        matches!(
            self,
            Self::DeletePlan(_) | Self::Object { verb: "delete", .. }
        )
    }
}

impl fmt::Display for WriteKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object {
                verb, kind, target, ..
            } => write!(f, "{verb} {kind} {target}"),
            Self::Approve(plan) => write!(f, "approve InstallPlan {plan}"),
            Self::Split(plan) => write!(f, "split InstallPlan {plan}"),
            Self::DeletePlan(plan) => write!(f, "delete InstallPlan {plan}"),
            Self::Regroup { subscription } => write!(
                f,
                "refer Subscription {subscription} to a newer InstallPlan"
            ),
            Self::DescribeCrd(name) => write!(f, "read CustomResourceDefinition {name}"),
        }
    }
}
