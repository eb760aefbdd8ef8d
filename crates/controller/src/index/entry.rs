//! One policy: as it is stored, what it means, and what is still to be reported of it.

use std::collections::VecDeque;

use jiff::Timestamp;
use plangate_api::status::Status;
use plangate_api::{Meta, Policy, keys};
use plangate_policy::ResolvedPolicy;
use tokio::time::Instant;

pub(crate) struct Entry {
    pub policy: Policy,
    /// With its namespace filled in from its status or the catalog, if it states none.
    pub resolved: ResolvedPolicy,
    /// For a policy that states no namespace: what it resolved to before that was filled in.
    pub(super) unlocated: Option<Box<ResolvedPolicy>>,
    /// As of when fresh answers to its look-ups are known to give `resolved`.
    pub lookups_confirmed: Option<Instant>,
    pub unreported: Unreported,
}

/// What reconciles have found and the cluster does not show yet.
#[derive(Default)]
pub(crate) struct Unreported {
    pub status: Option<Box<Status>>,
    /// Compliance records for a hub, oldest first.
    pub records: VecDeque<(Timestamp, String)>,
    /// Why the last reconcile failed for this policy.
    pub failure: Option<String>,
}

impl Entry {
    pub(super) fn new(policy: Policy, resolved: ResolvedPolicy) -> Self {
        Self {
            policy,
            resolved,
            unlocated: None,
            lookups_confirmed: None,
            unreported: Unreported::default(),
        }
    }

    /// The newest status, written or not.
    pub fn status(&self) -> &Status {
        self.unreported
            .status
            .as_deref()
            .unwrap_or(&self.policy.status)
    }

    /// Whether a stored policy with this metadata means the same.
    pub fn is_current_with(&self, meta: &Meta) -> bool {
        let known = &self.policy.meta;
        let same_annotation = |key| known.annotations.get(key) == meta.annotations.get(key);
        known.uid == meta.uid
            && known.generation == meta.generation
            && same_annotation(keys::SPEC)
            && same_annotation(keys::DISABLE_TEMPLATES)
    }

    /// The spec is compared too, since another CRD can drop fields without a new generation.
    pub fn means_the_same_as(&self, policy: &Policy) -> bool {
        self.is_current_with(&policy.meta) && self.policy.spec == policy.spec
    }

    /// Returns whether somebody else has changed the status.
    pub(super) fn replace_policy(&mut self, policy: Policy) -> bool {
        let (old, new) = (&self.policy.status, &policy.status);
        // A hub removes the verdict to ask for a new record.
        let is_reset = old.compliant.is_some() && new.compliant.is_none();
        let has_changed = is_reset || (self.unreported.status.is_none() && old != new);
        if is_reset && let Some(unwritten) = &mut self.unreported.status {
            unwritten.compliant = None;
        }
        self.policy = policy;
        has_changed
    }
}
