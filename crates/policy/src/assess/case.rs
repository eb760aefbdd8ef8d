//! What each part of an assessment works from.

use plangate_api::{Inventory, Name};

use crate::{evaluation::Evaluation, intent::Intent, subject::Subject};

/// A valid policy in its namespace.
pub(super) struct Case<'a, 'b> {
    pub evaluation: &'b Evaluation<'a>,
    pub subject: &'b Subject<'a>,
    pub intent: &'b Intent,
    pub namespace: &'a str,
    pub inventory: &'a Inventory,
}

impl Case<'_, '_> {
    pub fn here(&self, name: &str) -> Name {
        Name::new(self.namespace, name)
    }
}
