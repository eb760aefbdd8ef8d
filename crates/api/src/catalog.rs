//! Slim views of CatalogSources and of the PackageManifests that tell what they offer.

use std::cmp::Reverse;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Deserializer};

use crate::{
    kind::object,
    meta::{Meta, ObjectKey},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CatalogSource {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub status: CatalogStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogStatus {
    pub connection_state: Option<Connection>,
}

/// OLM reconnects whenever a catalog's content is replaced, so a change here means that the offer
/// may have changed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Connection {
    pub address: String,
    pub last_connect: Option<String>,
    pub last_observed_state: String,
}

impl CatalogSource {
    pub fn last_connect(&self) -> Option<Timestamp> {
        self.status
            .connection_state
            .as_ref()?
            .last_connect
            .as_ref()?
            .parse()
            .ok()
    }

    pub fn is_ready(&self) -> bool {
        self.status
            .connection_state
            .as_ref()
            .is_some_and(|connection| connection.last_observed_state == "READY")
    }
}

object!(CatalogSource, CatalogSource);

/// What one catalog offers of one package.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PackageManifest {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub status: CatalogPackage,
}

object!(PackageManifest, PackageManifest, |_, _| None);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogPackage {
    pub catalog_source: String,
    pub catalog_source_namespace: String,
    pub default_channel: String,
    pub deprecation: Option<Deprecation>,
    #[serde(deserialize_with = "null_as_empty")]
    pub channels: Vec<Channel>,
}

impl CatalogPackage {
    pub fn catalog(&self) -> ObjectKey {
        ObjectKey::new(&self.catalog_source_namespace, &self.catalog_source)
    }

    /// The channel of that name, or the default one for an empty name.
    pub fn channel(&self, name: &str) -> Option<&Channel> {
        let name = if name.is_empty() {
            &self.default_channel
        } else {
            name
        };
        self.channels.iter().find(|channel| channel.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub name: String,
    #[serde(rename = "currentCSV")]
    pub head: String,
    #[serde(rename = "currentCSVDesc")]
    pub head_description: HeadDescription,
    pub deprecation: Option<Deprecation>,
    #[serde(deserialize_with = "null_as_empty")]
    pub entries: Vec<Entry>,
}

impl Channel {
    pub fn entry(&self, csv: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == csv)
    }

    /// Orders CSVs from old to new. A PackageManifest has no edges, so this goes by version, except
    /// among those with the same three numbers: the head is last, and a rebuild such as `2.7.0-11`
    /// follows `2.7.0`.
    pub fn rank<'a>(&self, csv: &'a str, version: Option<&'a Version>) -> impl Ord + use<'a> {
        let numbers = version.map(|version| (version.major, version.minor, version.patch));
        let is_rebuild =
            version.is_some_and(|version| version.pre.starts_with(|c: char| c.is_ascii_digit()));
        (numbers, csv == self.head, is_rebuild, version, csv)
    }

    /// Newest first.
    pub fn newest_first(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|entry| Reverse(self.rank(&entry.name, entry.version.as_ref())));
        entries
    }

    pub fn is_newer(&self, entry: &Entry, csv: &str, version: &Version) -> bool {
        self.rank(&entry.name, entry.version.as_ref()) > self.rank(csv, Some(version))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct HeadDescription {
    pub annotations: HeadAnnotations,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct HeadAnnotations {
    #[serde(rename = "operatorframework.io/suggested-namespace")]
    pub suggested_namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub name: String,
    #[serde(deserialize_with = "version_if_readable")]
    pub version: Option<Version>,
    pub deprecation: Option<Deprecation>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Deprecation {
    pub message: String,
}

/// No schema stands between the package server and us, so Go's empty lists arrive as `null`.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let mut items = Option::<Vec<T>>::deserialize(deserializer)?.unwrap_or_default();
    items.shrink_to_fit();
    Ok(items)
}

fn version_if_readable<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Version>, D::Error> {
    Ok(String::deserialize(deserializer)?.parse().ok())
}
