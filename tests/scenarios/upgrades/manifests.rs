//! Bundles from manifests, and short ways into JSON.

use anyhow::Result;
use plangate_bundle::{Content, Reader};
use serde_json::Value;

pub fn bundle(objects: impl IntoIterator<Item = Value>) -> Result<Content> {
    let mut reader = Reader::bundle();
    for object in objects {
        reader.add_object(object)?;
    }
    Ok(reader.finish()?)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
