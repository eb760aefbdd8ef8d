//! Finds the CRDs and versions that come and go, and the versions whose schemas change.

use serde::Serialize;

use super::schemas::{self, SchemaCause};
use crate::content::{Content, Crd, CrdVersion, SchemaText, Word};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CrdChange {
    pub crd: Word,
    /// Empty where the event is about the whole CRD.
    pub version: Word,
    pub event: CrdEvent,
}

/// The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CrdEvent {
    ScopeChanged,
    StoredVersionRemoved,
    ServedVersionRemoved,
    VersionNoLongerServed,
    /// The bundle no longer has it. OLM leaves the CRD and its objects on the cluster.
    CrdDropped,
    StorageVersionChanged,
    UnservedVersionRemoved,
    VersionServedAgain,
    VersionAdded,
    CrdAdded,
}

impl CrdChange {
    pub fn needs_review(&self) -> bool {
        use CrdEvent::*;
        matches!(
            self.event,
            ScopeChanged | StoredVersionRemoved | ServedVersionRemoved | VersionNoLongerServed
        )
    }
}

#[derive(Debug, Serialize)]
pub struct SchemaChange {
    pub crd: Word,
    pub version: Word,
    /// As in `.spec.ports[*].name`, with `.*` for a map's values. Empty for the whole object.
    pub path: String,
    pub cause: SchemaCause,
    /// The new bounds, pattern, rules or the like.
    pub detail: String,
}

impl SchemaChange {
    /// The operator writes the status itself, so a change there matters only if it can stop OLM.
    pub fn needs_review(&self) -> bool {
        let top_field = self.path.split(['.', '[']).nth(1);
        if top_field == Some("status") {
            return self.cause.is_validated_by_olm();
        }
        self.cause != SchemaCause::DefaultChanged
    }
}

/// A version whose objects OLM will validate, and might find invalid. List them in all namespaces,
/// and give each to an [`ObjectValidator`](crate::ObjectValidator).
#[derive(Clone, Debug, Serialize)]
pub struct VersionToValidate {
    pub crd: Word,
    /// These three are text from the bundle. Escape them in a request's path.
    pub group: Word,
    pub version: Word,
    pub plural: Word,
    #[serde(skip)]
    pub(crate) schema: SchemaText,
}

#[derive(Default)]
pub struct Found {
    pub changes: Vec<CrdChange>,
    pub schema_changes: Vec<SchemaChange>,
    pub omitted: usize,
    pub to_validate: Vec<VersionToValidate>,
}

pub fn compare(old: &Content, new: &Content) -> Found {
    let mut found = Found::default();
    for (name, after) in &new.crds {
        match old.crds.get(name) {
            Some(before) => {
                found.compare_versions(name, before, after);
                found.compare_schemas(name, before, after);
            }
            None => found.add(name, &Word::default(), CrdEvent::CrdAdded),
        }
    }
    // On a cluster, only the CRDs of the new bundle are fetched. The old CSV names the others.
    let disowned = old.csv.owned_crds.difference(&new.csv.owned_crds);
    for name in old
        .crds
        .keys()
        .chain(disowned.filter(|name| !old.crds.contains_key(name)))
    {
        if !new.crds.contains_key(name) {
            found.add(name, &Word::default(), CrdEvent::CrdDropped);
        }
    }
    found.changes.sort_by_key(|change| change.event);
    found
}

impl Found {
    fn add(&mut self, crd: &Word, version: &Word, event: CrdEvent) {
        self.changes.push(CrdChange {
            crd: crd.clone(),
            version: version.clone(),
            event,
        });
    }

    fn compare_versions(&mut self, crd: &Word, old: &Crd, new: &Crd) {
        if old.namespaced != new.namespaced {
            self.add(crd, &Word::default(), CrdEvent::ScopeChanged);
        }
        if old.storage != new.storage {
            self.add(crd, &new.storage, CrdEvent::StorageVersionChanged);
        }
        for (version, before) in &old.versions {
            let event = match new.versions.get(version) {
                None if old.stored.contains(version) => CrdEvent::StoredVersionRemoved,
                None if before.served => CrdEvent::ServedVersionRemoved,
                None => CrdEvent::UnservedVersionRemoved,
                Some(after) if before.served == after.served => continue,
                Some(_) if before.served => CrdEvent::VersionNoLongerServed,
                Some(_) => CrdEvent::VersionServedAgain,
            };
            self.add(crd, version, event);
        }
        for version in new
            .versions
            .keys()
            .filter(|name| !old.versions.contains_key(name))
        {
            self.add(crd, version, CrdEvent::VersionAdded);
        }
    }

    fn compare_schemas(&mut self, crd: &Word, old: &Crd, new: &Crd) {
        // An object that was written in one version can be invalid in another, upgrade or not.
        let mut schemas = old.versions.values().map(|version| &version.schema);
        let first = schemas.next();
        let versions_differ = schemas.any(|schema| Some(schema) != first);

        for (version, after) in &new.versions {
            let Some(before) = old.versions.get(version) else {
                continue;
            };
            let is_stricter = self.compare_schema(crd, version, before, after);
            // OLM only warns about invalid objects if the new CRD has a conversion webhook.
            let can_fail = before.served && after.served && !new.has_conversion_webhook;
            if can_fail && (is_stricter || versions_differ) {
                self.to_validate.push(VersionToValidate {
                    crd: crd.clone(),
                    group: new.group.clone(),
                    version: version.clone(),
                    plural: new.plural.clone(),
                    schema: after.schema.clone(),
                });
            }
        }
    }

    /// Returns whether OLM's validation can refuse an object that the old schema accepted.
    fn compare_schema(
        &mut self,
        crd: &Word,
        version: &Word,
        old: &CrdVersion,
        new: &CrdVersion,
    ) -> bool {
        if old.schema == new.schema {
            return false;
        }
        schemas::compare(
            &old.schema.parse(),
            &new.schema.parse(),
            &mut |path, cause, detail| {
                if self.schema_changes.len() == limits::SCHEMA_CHANGES {
                    self.omitted += 1;
                    return;
                }
                let (crd, version) = (crd.clone(), version.clone());
                self.schema_changes.push(SchemaChange {
                    crd,
                    version,
                    path,
                    cause,
                    detail,
                });
            },
        )
    }
}
