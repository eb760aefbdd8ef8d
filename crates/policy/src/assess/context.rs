//! What each part of an assessment works from.

use plangate_api::{Inventory, ObjectKey};

use crate::{evaluation::Evaluation, validated::ValidatedSpec, with_objects::PolicyWithObjects};

/// A valid policy in its namespace.
pub(super) struct AssessContext<'a, 'b> {
    pub evaluation: &'b Evaluation<'a>,
    pub policy: &'b PolicyWithObjects<'a>,
    pub validated: &'b ValidatedSpec,
    pub namespace: &'a str,
    pub inventory: &'a Inventory,
}

impl AssessContext<'_, '_> {
    pub fn here(&self, name: &str) -> ObjectKey {
        ObjectKey::new(self.namespace, name)
    }
}
