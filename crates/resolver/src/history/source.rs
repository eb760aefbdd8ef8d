//! Who approved a CSV, and which policy answers for it.

use std::collections::HashMap;

use jiff::Timestamp;
use plangate_api::{
    Meta, ObjectKey,
    history::{Approver, TEXT_LIMIT},
    keys,
    plan::Plan,
    text::cut,
};
use serde::Deserialize;

use crate::{claim::Claim, graph::Graph, index::PackageIndex};

/// Finds a policy's metadata by its name.
pub type PolicyMetadata<'a> = &'a dyn Fn(&ObjectKey) -> Option<&'a Meta>;

/// The part of a record that says on whose word it was installed.
pub(super) struct Source {
    pub approved_by: Approver,
    pub policy: ObjectKey,
    pub generation: i64,
    pub expedited: bool,
    pub reason: Option<String>,
    pub digest: Option<String>,
}

/// A [`Grant`](crate::Grant) as it is stored on a plan.
#[derive(Deserialize)]
pub(super) struct StoredGrant {
    policy: String,
    generation: i64,
    digest: Option<String>,
    expedited: Option<String>,
}

/// By CSV. `None` for a plan that plangate has not approved.
pub(super) fn stored_grants(plan: &Plan) -> Option<HashMap<String, StoredGrant>> {
    serde_json::from_str(plan.meta.annotations.get(keys::APPROVAL)?).ok()
}

pub(super) fn text(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.is_empty()).then(|| cut(text.to_owned(), TEXT_LIMIT))
}

impl Source {
    pub fn of_a_grant(grant: &StoredGrant) -> Self {
        let policy = cut(grant.policy.clone(), TEXT_LIMIT);
        let (namespace, name) = policy.split_once('/').unwrap_or_default();
        Self {
            approved_by: Approver::Plangate,
            policy: ObjectKey::new(namespace, name),
            generation: grant.generation,
            expedited: grant.expedited.is_some(),
            reason: grant.expedited.as_deref().and_then(text),
            digest: grant.digest.as_deref().and_then(text),
        }
    }

    /// For what somebody else has approved. Without its plan, the Subscriptions' modes tell who.
    pub fn of_another(index: &PackageIndex, plan: Option<&Plan>, claim: &Claim) -> Self {
        let reason = plan.and_then(|plan| text(plan.meta.annotations.get(keys::OVERRIDE)?));
        let is_by_olm = match plan {
            Some(plan) => plan.automatic && reason.is_none(),
            None => !index.subscriptions.iter().any(|it| it.is_manual()),
        };
        Self {
            approved_by: if is_by_olm {
                Approver::Olm
            } else {
                Approver::Other
            },
            policy: claim.policy.clone(),
            generation: claim.generation,
            expedited: false,
            reason,
            digest: None,
        }
    }

    /// That of a later generation would be another commit.
    pub fn revision(&self, policies: PolicyMetadata) -> Option<String> {
        let policy = policies(&self.policy).filter(|it| it.generation == self.generation)?;
        text(policy.annotations.get(keys::REVISION)?)
    }

    pub fn policy_created(&self, policies: PolicyMetadata) -> Option<Timestamp> {
        policies(&self.policy)?.creation_timestamp
    }
}

/// By package: the governing policy whose operator brings it in, as far as this plan and the
/// installed CSVs tell.
pub(super) fn parents<'a>(index: &PackageIndex<'a>, plan: &'a Plan) -> HashMap<&'a str, &'a Claim> {
    let (graph, mut parents) = (Graph::new(index, plan), HashMap::new());
    let mut seen = vec![false; graph.nodes.len()];
    for root in 0..graph.nodes.len() {
        let Some(governing) = graph.package(root).and_then(|it| index.governors.get(it)) else {
            continue;
        };
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            for &required in graph.edges(node) {
                if let Some(package) = graph.package(required)
                    && !seen[required]
                    && index.may_be_dependency(package)
                {
                    seen[required] = true;
                    parents.entry(package).or_insert(governing.claim);
                    pending.push(required);
                }
            }
        }
    }
    parents
}
