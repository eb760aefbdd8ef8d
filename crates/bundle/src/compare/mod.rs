//! Compares two versions of an operator.

mod crds;
mod permissions;
mod schemas;
mod sensitive;
mod webhooks;

use std::collections::BTreeSet;

use plangate_api::review::ReviewClass;
use serde::Serialize;

pub use self::{
    crds::{CrdChange, CrdEvent, SchemaChange, VersionToValidate},
    permissions::{AddedPermissions, Targets},
    schemas::SchemaCause,
    sensitive::Sensitivity,
    webhooks::{WebhookChange, WebhookEvent},
};
use crate::content::{Content, InstallMode, Word};

/// What an upgrade changes. As JSON, it is what `plangate diff -o json` prints.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The names of the CSVs.
    pub from: Word,
    pub to: Word,
    /// Of the new content.
    pub digest: String,
    /// The classes of change that it has.
    pub review: BTreeSet<ReviewClass>,
    #[serde(flatten)]
    pub permissions: AddedPermissions,
    pub crd_changes: Vec<CrdChange>,
    pub schema_changes: Vec<SchemaChange>,
    /// How many more there are than [the limit](crate::limits::SCHEMA_CHANGES).
    pub schema_changes_omitted: usize,
    /// Where existing objects could make OLM fail. After most upgrades there is nowhere to look.
    pub versions_to_validate: Vec<VersionToValidate>,
    pub webhook_changes: Vec<WebhookChange>,
    pub images: SetChange,
    pub requirements: SetChange,
    pub install_modes: Option<Changed<BTreeSet<InstallMode>>>,
    pub min_kube_version: Option<Changed<Word>>,
    #[serde(rename = "maxOpenShiftVersion")]
    pub max_openshift_version: Option<Changed<String>>,
    /// The new CSV's, whether they changed or not.
    #[serde(skip)]
    pub(crate) new_install_modes: BTreeSet<InstallMode>,
    #[serde(skip)]
    pub(crate) new_min_kube_version: Word,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Changed<T> {
    pub from: T,
    pub to: T,
}

fn changed<T: Clone + PartialEq>(from: &T, to: &T) -> Option<Changed<T>> {
    (from != to).then(|| Changed {
        from: from.clone(),
        to: to.clone(),
    })
}

#[derive(Debug, Serialize)]
pub struct SetChange {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl SetChange {
    fn new(old: &BTreeSet<String>, new: &BTreeSet<String>) -> Self {
        Self {
            added: new.difference(old).cloned().collect(),
            removed: old.difference(new).cloned().collect(),
        }
    }
}

pub fn compare(old: &Content, new: &Content, targets: Targets) -> Comparison {
    let crds = crds::compare(old, new);
    let mut comparison = Comparison {
        from: old.csv.name.clone(),
        to: new.csv.name.clone(),
        digest: new.digest.clone(),
        review: BTreeSet::new(),
        permissions: permissions::compare(old, new, targets),
        crd_changes: crds.changes,
        schema_changes: crds.schema_changes,
        schema_changes_omitted: crds.omitted,
        versions_to_validate: crds.to_validate,
        webhook_changes: webhooks::compare(&old.csv.webhooks, &new.csv.webhooks),
        images: SetChange::new(&old.csv.images, &new.csv.images),
        requirements: SetChange::new(&old.properties.requirements, &new.properties.requirements),
        install_modes: changed(&old.csv.install_modes, &new.csv.install_modes),
        min_kube_version: changed(&old.csv.min_kube_version, &new.csv.min_kube_version),
        max_openshift_version: changed(
            &old.properties.max_openshift_version,
            &new.properties.max_openshift_version,
        ),
        new_install_modes: new.csv.install_modes.clone(),
        new_min_kube_version: new.csv.min_kube_version.clone(),
    };
    for class in ReviewClass::ALL {
        if comparison.has(class) {
            comparison.review.insert(class);
        }
    }
    comparison
}

impl Comparison {
    fn has(&self, class: ReviewClass) -> bool {
        match class {
            ReviewClass::SensitivePermissions => !self.permissions.sensitive.is_empty(),
            ReviewClass::Permissions => !self.permissions.is_empty(),
            ReviewClass::CrdVersions => self.crd_changes.iter().any(CrdChange::needs_review),
            ReviewClass::CrdSchemas => {
                self.schema_changes_omitted > 0
                    || self.schema_changes.iter().any(SchemaChange::needs_review)
            }
            ReviewClass::Webhooks => self.webhook_changes.iter().any(WebhookChange::needs_review),
        }
    }
}
