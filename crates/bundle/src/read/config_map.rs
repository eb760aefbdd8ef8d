//! Reads the ConfigMap into which OLM unpacks a bundle image.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::bufread::MultiGzDecoder;
use serde_json::Value;

use super::reader::Reader;
use crate::content::{Content, ObjectKind};
use crate::error::{Error, one_line};
use crate::limits;

/// The ConfigMap that a plan's steps point to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigMapReference {
    /// These two are text from the plan. Escape them in a request's path.
    pub namespace: String,
    pub name: String,
    pub(super) csv: String,
    pub(super) properties: String,
    /// The objects that the plan has a step for.
    pub(super) planned: BTreeSet<(ObjectKind, String)>,
}

impl ConfigMapReference {
    /// Reads the ConfigMap, given as the API server's JSON.
    pub fn read(&self, config_map: &Value) -> Result<Content, Error> {
        self.read_within(config_map, usize::MAX)
    }

    /// Gives up with [`Error::BundleTooLarge`] before it parses more than this much text.
    pub fn read_within(&self, config_map: &Value, mut room: usize) -> Result<Content, Error> {
        let encoding = &config_map["metadata"]["annotations"]["olm.contentEncoding"];
        let is_compressed = encoding == "gzip+base64";
        // OLM reads one of the two fields, and ignores the other.
        let files = &config_map[if is_compressed { "binaryData" } else { "data" }];
        let mut reader = Reader::bundle();
        for (name, text) in files.as_object().into_iter().flatten() {
            let text = text.as_str().unwrap_or_default();
            let bytes = match is_compressed {
                true => Cow::from(
                    decompress(text, room).map_err(|cause| Error::unreadable(name, cause))?,
                ),
                false => Cow::from(text.as_bytes()),
            };
            room = room.checked_sub(bytes.len()).ok_or(Error::BundleTooLarge)?;
            reader.add_file(name, &bytes)?;
        }

        match &mut reader.csv {
            // OLM overwrites the annotation, so what the bundle has there does not count.
            Some(csv) if *csv.name == self.csv => {
                csv.catalog_properties = Some(self.properties.clone());
            }
            _ => {
                return Err(Error::Gone {
                    csv: one_line(&self.csv),
                });
            }
        }
        // A role that OLM will not apply must not stand in for the cluster's role of that name.
        reader
            .rbac
            .retain_roles(|kind, name| self.planned.contains(&(kind, name.to_owned())));
        reader.finish()
    }
}

fn decompress(text: &str, room: usize) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    // The outer base64 is the API's, for binary data. The inner one is OLM's.
    let mut inner = BASE64_STANDARD.decode(text)?;
    inner.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    let compressed = BASE64_STANDARD.decode(inner)?;
    let mut bytes = Vec::new();
    MultiGzDecoder::new(compressed.as_slice())
        .take(limits::FILE_READ_BYTES.min((room as u64).saturating_add(1)))
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
