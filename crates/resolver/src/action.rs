//! What a decision asks the controller to write.

use plangate_api::olm::Subscription;

use crate::verdict::Grant;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Approve {
        plan: String,
        grants: Vec<(String, Grant)>,
    },
    /// Create, fill and approve the plan `name` with these CSVs of `plan`. The same part always has
    /// the same name.
    Split {
        plan: String,
        name: String,
        grants: Vec<(String, Grant)>,
    },
    /// Delete a plan so that OLM resolves again.
    Replan { plan: String, why: String },
    /// Have a Subscription wait on this newer plan, which holds its CSV too.
    RepointSubscription { subscription: String, plan: String },
    /// Delete a split plan that was never approved and is no longer wanted.
    Discard { plan: String },
}

/// An annotation to set on a Subscription, or with no value to remove.
#[derive(Clone, Debug, PartialEq)]
pub struct AnnotationPatch {
    pub subscription: String,
    pub key: &'static str,
    pub value: Option<String>,
}

impl AnnotationPatch {
    pub(crate) fn new(
        subscription: &Subscription,
        key: &'static str,
        value: Option<String>,
    ) -> Self {
        Self {
            subscription: subscription.meta.name.clone(),
            key,
            value,
        }
    }
}
