//! Checks a CSV against the cluster's version and the OperatorGroup.

use std::collections::BTreeSet;

use serde::Serialize;

use super::failure::Failure;
use crate::compare::Comparison;
use crate::content::{InstallMode, Word};
use crate::error::one_line;

/// What a CSV needs of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prerequisites {
    min_kube_version: Word,
    install_modes: BTreeSet<InstallMode>,
}

impl Comparison {
    /// Those of the new CSV.
    pub fn prerequisites(&self) -> Prerequisites {
        Prerequisites {
            min_kube_version: self.new_min_kube_version.clone(),
            install_modes: self.new_install_modes.clone(),
        }
    }
}

impl Prerequisites {
    pub fn depend_on_kubernetes(&self) -> bool {
        !self.min_kube_version.is_empty()
    }

    /// `running` is the API server's `gitVersion`, such as `v1.31.4+k3s1`.
    pub fn check_kubernetes(&self, running: &str) -> Option<Failure> {
        if !self.depend_on_kubernetes() {
            return None;
        }
        let stated = one_line(&self.min_kube_version);
        let Some(needed) = release_numbers(&self.min_kube_version) else {
            return Some(Failure::MinKubeVersionUnreadable { stated });
        };
        if needed <= release_numbers(running)? {
            return None;
        }
        Some(Failure::KubernetesTooOld {
            needed: stated,
            running: one_line(running),
        })
    }

    /// `namespace` is the operator's, and `targets` is its OperatorGroup's `status.namespaces`.
    pub fn check_install_mode(&self, namespace: &str, targets: &[String]) -> Option<Failure> {
        let mut needed = Vec::new();
        match targets {
            // OLM has not looked at the group yet, or it selects nothing. No bundle is at fault.
            [] => {}
            [only] if only.is_empty() => needed.push(InstallMode::AllNamespaces),
            [only] if only == namespace => {}
            [_] => needed.push(InstallMode::SingleNamespace),
            _ => needed.push(InstallMode::MultiNamespace),
        }
        if targets.iter().any(|target| target == namespace) {
            needed.push(InstallMode::OwnNamespace);
        }
        let mode = needed
            .into_iter()
            .find(|mode| !self.install_modes.contains(mode))?;
        Some(Failure::InstallModeUnsupported { mode })
    }
}

/// Suffixes never decide: OLM drops the server's, and one on `minKubeVersion` only lowers it within
/// its release. The semver crate would refuse leading zeros, which OLM accepts.
fn release_numbers(version: &str) -> Option<[u64; 3]> {
    let release = version
        .strip_prefix('v')
        .unwrap_or(version)
        .split(['-', '+'])
        .next()?;
    let numbers: Option<Vec<u64>> = release.split('.').map(|part| part.parse().ok()).collect();
    numbers?.try_into().ok()
}
