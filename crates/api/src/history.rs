//! The history's stored format: one ConfigMap for each operator, in plangate's own namespace.
//!
//! Each record is JSON under a key of its own, its number. So a write needs no read before it, and
//! can be repeated without harm.

use std::collections::BTreeMap;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{keys, kind::object, meta::Meta, review::ReviewClass};

/// The value of the label [`keys::HISTORY`].
pub const FORMAT: &str = "1";
/// For each operator.
pub const RECORDS_KEPT: u64 = 100;
/// In bytes, for each text of a record, so that a full history fits a ConfigMap.
pub const TEXT_LIMIT: usize = 512;
/// The key of the record of an approval that is about to be made. It is no part of the history
/// until the plan or its CSV shows that it was.
pub const APPROVING: &str = "approving";

pub fn key(number: u64) -> String {
    format!("{number:06}")
}

/// The label selector for every history.
pub fn selector() -> String {
    format!("{}={FORMAT}", keys::HISTORY)
}

/// One install or upgrade.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub time: Timestamp,
    pub namespace: String,
    pub package: String,
    /// `None` for an install.
    pub from: Option<String>,
    pub to: String,
    /// That of `to`.
    pub version: Option<Version>,
    pub approved_by: Approver,
    /// As `namespace/name`.
    pub policy: String,
    pub generation: i64,
    /// The policy's [`keys::REVISION`].
    pub revision: Option<String>,
    #[serde(default)]
    pub expedited: bool,
    /// Of `expedite`, or of [`keys::OVERRIDE`].
    pub reason: Option<String>,
    /// The gravest changes of each class. `None` where plangate has not compared the bundles.
    pub changes: Option<BTreeMap<ReviewClass, String>>,
    /// Of the content that was judged.
    pub digest: Option<String>,
    pub outcome: Outcome,
    /// `None` if it was gone before plangate saw it approved.
    pub plan: Option<String>,
    #[serde(rename = "planUID")]
    pub plan_uid: Option<String>,
    #[serde(rename = "csvUID")]
    pub csv_uid: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Approver {
    Plangate,
    Olm,
    Other,
}

impl Approver {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Plangate => "plangate",
            Self::Olm => "olm",
            Self::Other => "other",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Outcome {
    InProgress,
    Succeeded,
    Failed,
    /// Its CSV went, or never came, before it was seen to succeed or to fail.
    Unknown,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InProgress => "InProgress",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }
}

/// One operator's ConfigMap.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Wire")]
pub struct History {
    pub meta: Meta,
    /// By number. `None` for one that cannot be read.
    pub records: BTreeMap<u64, Option<Record>>,
    pub approving: Option<Record>,
}

object!(History, ConfigMap);

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl From<Wire> for History {
    fn from(Wire { metadata, data }: Wire) -> Self {
        let read = |text: &String| serde_json::from_str(text).ok();
        let mut records = BTreeMap::new();
        for (key, text) in &data {
            if let Ok(number) = key.parse::<u32>() {
                records.insert(number.into(), read(text));
            }
        }
        Self {
            meta: metadata,
            records,
            approving: data.get(APPROVING).and_then(read),
        }
    }
}
