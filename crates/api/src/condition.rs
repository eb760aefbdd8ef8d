//! The conditions of Subscriptions and InstallPlans.

use serde::{Deserialize, Serialize};

/// A condition as OLM writes it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

impl Condition {
    /// How a failed resolution says that a CSV belongs to no Subscription.
    const UNREFERENCED: &str = " exists and is not referenced";

    /// The CSVs of which it says that.
    pub fn unreferenced(&self) -> impl Iterator<Item = &str> {
        self.message
            .match_indices(Self::UNREFERENCED)
            .filter_map(|(at, _)| self.message[..at].rsplit(' ').next())
    }
}
