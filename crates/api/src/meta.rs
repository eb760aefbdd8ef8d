//! The part of an object's metadata that is read.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::keys;

/// A namespace and a name. Displays as `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn cluster_scoped(name: impl Into<String>) -> Self {
        Self::new(String::new(), name)
    }

    /// `None` for a cluster-scoped object.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    /// A policy's name as it stands in the managed annotation.
    pub fn dotted(&self) -> String {
        format!("{}.{}", self.namespace, self.name)
    }

    /// The reverse of [`ObjectKey::dotted`]. A namespace has no dot; a name may.
    pub fn from_dotted(text: &str) -> Option<Self> {
        text.split_once('.')
            .map(|(namespace, name)| Self::new(namespace, name))
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}

impl Serialize for ObjectKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub generate_name: String,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: KeptKeys,
    pub annotations: KeptKeys,
    pub owner_references: Vec<Owner>,
}

impl Meta {
    pub fn full_name(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// The resource version as a number. Those of one kind are ordered.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// Labels or annotations, less those that nothing reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeptKeys(Box<[(Box<str>, Box<str>)]>);

impl KeptKeys {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Box<str>> {
        let mut pairs = std::mem::take(&mut self.0).into_vec();
        let taken = pairs
            .iter()
            .position(|(name, _)| &**name == key)
            .map(|at| pairs.remove(at).1);
        self.0 = pairs.into();
        taken
    }
}

impl<'de> Deserialize<'de> for KeptKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = Option::<BTreeMap<Box<str>, Option<Box<str>>>>::deserialize(deserializer)?;
        let read = all
            .into_iter()
            .flatten()
            .filter(|(key, _)| keys::is_read(key));
        Ok(Self(
            read.map(|(key, value)| (key, value.unwrap_or_default()))
                .collect(),
        ))
    }
}

impl Serialize for KeptKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
