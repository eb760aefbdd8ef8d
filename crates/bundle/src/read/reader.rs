//! Takes in objects one at a time, so that only one is ever held whole.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{digest::Digest, document};
use crate::content::{Budget, Content, Crd, Csv, ObjectKind, Origin, Properties, Property};
use crate::content::{Rbac, Scope, Word};
use crate::error::{Error, one_line};
use crate::limits;

/// Builds a [`Content`]. After an error, what `finish` returns is incomplete.
pub struct Reader {
    origin: Origin,
    pub(super) csv: Option<Csv>,
    pub(super) rbac: Rbac,
    crds: BTreeMap<Word, Crd>,
    objects: BTreeSet<(ObjectKind, Word)>,
    metadata: Vec<Property>,
    partly_read: Vec<String>,
    digest: Digest,
    budget: Budget,
    files: usize,
    text_bytes: usize,
    /// Counted apart from the text, since YAML's aliases can make it far larger.
    json_bytes: usize,
}

impl Reader {
    /// For the files or manifests of a bundle.
    pub fn bundle() -> Self {
        Self::new(Origin::Bundle)
    }

    /// For what is installed: the live CSV, and those of the new bundle's
    /// [objects](Content::objects) that exist. Each needs its `kind`, which the items of a list
    /// from the API server can lack.
    pub fn installed() -> Self {
        Self::new(Origin::Cluster)
    }

    fn new(origin: Origin) -> Self {
        Self {
            origin,
            csv: None,
            rbac: Rbac::default(),
            crds: BTreeMap::new(),
            objects: BTreeSet::new(),
            metadata: Vec::new(),
            partly_read: Vec::new(),
            digest: Digest::default(),
            budget: Budget::default(),
            files: 0,
            text_bytes: 0,
            json_bytes: 0,
        }
    }

    /// Adds the first document of a YAML or JSON file.
    ///
    /// OLM skips a file that it cannot parse. Here that is an error, because OLM's parser accepts
    /// more than ours, and so might apply the file.
    pub fn add_file(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.files += 1;
        if self.files > limits::FILES {
            return Err(Error::TooManyFiles);
        }
        add_size(&mut self.text_bytes, bytes.len())?;
        let document = document::parse(name, bytes)?;
        if document.is_followed {
            self.partly_read.push(one_line(name));
        }
        self.add_object(document.value)
    }

    /// A value with no `kind` counts only if it is a bundle's list of properties or dependencies.
    pub fn add_object(&mut self, object: Value) -> Result<(), Error> {
        if !object["kind"].is_string() {
            // These are not part of the digest, since OLM applies none of them.
            add_size(&mut self.json_bytes, Digest::default().add(&object))?;
            self.metadata.extend(Property::from_metadata(object));
            return Ok(());
        }
        add_size(&mut self.json_bytes, self.digest.add(&object))?;
        if object["kind"] == "ClusterServiceVersion" {
            if self.csv.is_some() {
                return Err(Error::SeveralCsvs);
            }
            self.csv = Some(Csv::read(object, &mut self.budget)?);
            return Ok(());
        }
        // Like OLM, go by the kind alone, whatever the API group.
        let Ok(kind) = ObjectKind::deserialize(&object["kind"]) else {
            return Ok(());
        };
        let name = object["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let name = Word::try_from(name)
            .map_err(|cause| Error::unreadable(&format!("a {kind:?}"), cause))?;
        if !name.is_empty() {
            self.objects.insert((kind, name.clone()));
        }
        match kind {
            ObjectKind::CustomResourceDefinition => self.add_crd(name, object),
            ObjectKind::ClusterRole | ObjectKind::Role => {
                self.rbac.add_role(kind, name, object, &mut self.budget)
            }
            ObjectKind::ClusterRoleBinding => self.rbac.add_binding(Scope::Cluster, &name, object),
            ObjectKind::RoleBinding => self.rbac.add_binding(Scope::Namespace, &name, object),
        }
    }

    fn add_crd(&mut self, name: Word, object: Value) -> Result<(), Error> {
        let what = format!("the CRD {name}");
        let crd =
            Crd::read(object, self.origin).map_err(|cause| Error::unreadable(&what, cause))?;
        if self.crds.get(&name).is_some_and(|earlier| *earlier != crd) {
            return Err(Error::unreadable(
                &what,
                "it is there twice, and the two differ",
            ));
        }
        self.crds.insert(name, crd);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Content, Error> {
        let csv = self.csv.ok_or(Error::NoCsv)?;
        let (grants, outside_grants) = self.rbac.grants(&csv, self.origin, &mut self.budget)?;
        Ok(Content {
            digest: self.digest.finish(),
            partly_read: self.partly_read,
            origin: self.origin,
            properties: Properties::new(&csv, self.metadata),
            csv,
            crds: self.crds,
            grants,
            outside_grants,
            objects: self.objects,
        })
    }
}

fn add_size(total: &mut usize, bytes: usize) -> Result<(), Error> {
    *total += bytes;
    if *total > limits::BUNDLE_MIB << 20 {
        return Err(Error::BundleTooLarge);
    }
    Ok(())
}
