//! The ways in which an approved upgrade fails.

use serde::Serialize;

use crate::compare::{Comparison, CrdEvent};
use crate::content::InstallMode;
use crate::error::one_line;

/// Its texts are short and printable, whatever the bundle holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "check", rename_all = "camelCase")]
pub enum Failure {
    #[error("it needs Kubernetes {needed}, and the cluster runs {running}")]
    KubernetesTooOld { needed: String, running: String },
    #[error("its minKubeVersion \"{stated}\" is not of the form 1.2.3, so OLM cannot read it")]
    MinKubeVersionUnreadable { stated: String },
    #[error("it does not support the install mode {mode:?}, which the OperatorGroup needs")]
    InstallModeUnsupported { mode: InstallMode },
    #[error("it removes {version} from the CRD {crd}, which lists it in status.storedVersions")]
    StoredVersionRemoved { crd: String, version: String },
    #[error("it changes the scope of the CRD {crd}, which Kubernetes does not allow")]
    ScopeChanged { crd: String },
    #[error("its schema for {crd} {version} rejects the existing object {object}: {cause}")]
    ObjectRejected {
        crd: String,
        version: String,
        object: String,
        cause: String,
    },
}

impl Comparison {
    /// The failures that the CRDs alone show.
    pub fn crd_failures(&self) -> impl Iterator<Item = Failure> {
        self.crd_changes.iter().filter_map(|change| {
            let (crd, version) = (one_line(&change.crd), one_line(&change.version));
            match change.event {
                CrdEvent::ScopeChanged => Some(Failure::ScopeChanged { crd }),
                CrdEvent::StoredVersionRemoved => {
                    Some(Failure::StoredVersionRemoved { crd, version })
                }
                _ => None,
            }
        })
    }
}
