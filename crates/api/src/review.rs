//! The classes of change that a policy can reserve for a person's review.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A class of change that an upgrade can make.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
pub enum ReviewClass {
    /// A permission is added that can lead to further access, such as reading Secrets.
    SensitivePermissions,
    /// Any permission is added.
    Permissions,
    /// A served or stored version of a CRD goes, or a CRD's scope changes.
    #[serde(rename = "CRDVersions")]
    CrdVersions,
    /// A CRD's schema can reject or drop a value that was valid.
    #[serde(rename = "CRDSchemas")]
    CrdSchemas,
    /// A webhook is added, or intercepts more than before.
    Webhooks,
}

impl ReviewClass {
    pub const ALL: [Self; 5] = [
        Self::SensitivePermissions,
        Self::Permissions,
        Self::CrdVersions,
        Self::CrdSchemas,
        Self::Webhooks,
    ];
}

/// The name that a policy uses.
impl fmt::Display for ReviewClass {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
