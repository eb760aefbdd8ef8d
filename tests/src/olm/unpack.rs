//! The ConfigMaps that bundle images are unpacked into.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzEncoder};
use serde_json::{Value, json};

use super::bundle::Bundle;
use crate::json::Object;
use crate::kind::CONFIG_MAP;

/// Take the bundle from a catalog.
pub fn unpacked(bundle: &Bundle) -> Value {
    let manifests = bundle.manifests("placeholder");
    let files = manifests.iter().map(|it| it.to_string().into_bytes());
    config_map_of(&bundle.source_namespace, &bundle.name, files)
}

/// A ConfigMap with these files, encoded as OLM's unpack Job does.
pub fn config_map_of(
    namespace: &str,
    name: &str,
    files: impl IntoIterator<Item = Vec<u8>>,
) -> Value {
    let mut data = json!({});
    for (number, file) in files.into_iter().enumerate() {
        let mut compressed = Vec::new();
        let mut encoder = GzEncoder::new(&file[..], Compression::default());
        encoder
            .read_to_end(&mut compressed)
            .expect("it reads from memory");
        let text = BASE64_STANDARD.encode(BASE64_STANDARD.encode(compressed));
        data[format!("manifest-{number}.yaml")] = text.into();
    }
    CONFIG_MAP.object(namespace, name).with(json!({
        "metadata": {"annotations": {"olm.contentEncoding": "gzip+base64"}},
        "binaryData": data,
    }))
}
