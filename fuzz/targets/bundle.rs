//! No text panics the reading, comparing or checking of bundles, and none gets through to a
//! terminal as anything but text.
//!
//! The input is the old bundle's files, a form feed, and the new bundle's. Files end with `\0`.
#![no_main]

use plangate_bundle::{Content, Error, ObjectValidator, Reader, Source, Targets, compare};
use serde_json::json;

fn read(mut reader: Reader, files: &str) -> Result<Content, Error> {
    for file in files.split('\0') {
        reader.add_file("file", file.as_bytes())?;
    }
    reader.finish()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (old, new) = text.split_once('\x0c').unwrap_or((text, text));

    let resource = json!({"kind": "ClusterServiceVersion", "manifest": old});
    let plan = json!({"status": {"plan": [{"resolving": "a", "resource": resource}]}});
    if let Ok(Source::ConfigMap(reference)) = Source::of(&plan, "a") {
        let metadata = json!({"annotations": {"olm.contentEncoding": "gzip+base64"}});
        let _ = reference.read(&json!({"metadata": metadata, "binaryData": {"file": new}}));
    }

    let (Ok(old), Ok(new)) = (read(Reader::installed(), old), read(Reader::bundle(), new)) else {
        return;
    };
    let unchanged = compare(&new, &new, Targets::AllNamespaces);
    assert!(unchanged.review.is_empty(), "{}", unchanged.to_text());

    let comparison = compare(&old, &new, Targets::AllNamespaces);
    let shown = comparison.to_text() + &comparison.to_markdown();
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n'));
    let summary = comparison.summary();
    std::hint::black_box(summary.prerequisites.check_kubernetes("v1.30.0"));
    for version in &comparison.versions_to_validate {
        let validator = ObjectValidator::new(version).unwrap();
        std::hint::black_box(validator.check(&json!({"a": "ab", "b": [1, null], "c": {"d": 1.5}})));
    }
});
