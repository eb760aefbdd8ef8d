//! Where an inspection gets its objects from.

use plangate_api::{Kind, ObjectKey};
use plangate_bundle::{Failure, VersionToValidate};
use plangate_resolver::Obstacle;
use serde_json::Value;

/// Why an inspection ends without findings.
#[derive(Debug, PartialEq)]
pub enum Stop {
    Obstacle(Obstacle),
    /// It takes more than [`Objects::room`].
    NoRoom,
}

impl From<plangate_bundle::Error> for Stop {
    fn from(error: plangate_bundle::Error) -> Self {
        Self::Obstacle(Obstacle::Content(error))
    }
}

/// Why a question has no answer.
#[derive(Debug, PartialEq)]
pub enum Gap {
    /// The inspection goes on without it, and says so in these words.
    Unchecked(String),
    Stop(Stop),
}

pub trait Objects: Sync {
    /// `None` if there is no such object.
    fn get(
        &self,
        kind: Kind,
        name: &ObjectKey,
    ) -> impl Future<Output = Result<Option<Value>, Gap>> + Send;

    /// The API server's `gitVersion`.
    fn kubernetes_version(&self) -> impl Future<Output = Result<String, Gap>> + Send;

    /// The first existing object that the version's new schema rejects.
    fn first_rejected(
        &self,
        version: &VersionToValidate,
    ) -> impl Future<Output = Result<Option<Failure>, Gap>> + Send;

    /// How many bytes a bundle's text, or any one answer, may have. `None` leaves only the limits
    /// of every bundle.
    fn room(&self) -> Option<usize> {
        None
    }
}
