//! Decodes an object as leniently as OLM does.
//!
//! OLM reads CSVs, roles and bindings with Go's `encoding/json`, which takes `Rules` for `rules`
//! and `null` for an empty value. A stricter reader would miss permissions that OLM grants. So
//! the types that are decoded here name their fields in lower case.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::Error;

/// Their keys are data, not the names of fields.
const MAPS: [&str; 4] = ["annotations", "labels", "matchlabels", "nodeselector"];

/// `what` names the object in an error.
pub fn decode<T: DeserializeOwned>(what: &str, mut object: Value) -> Result<T, Error> {
    fold(&mut object).map_err(|cause| Error::unreadable(what, cause))?;
    serde_json::from_value(object).map_err(|cause| Error::unreadable(what, cause))
}

fn fold(value: &mut Value) -> Result<(), String> {
    match value {
        // A bare `-` under `apiGroups` means the core group.
        Value::Null => *value = "".into(),
        Value::Array(items) => {
            for item in items {
                fold(item)?;
            }
        }
        Value::Object(fields) => {
            let mut folded = Map::new();
            for (key, mut field) in std::mem::take(fields) {
                if field.is_null() {
                    continue;
                }
                // By way of upper case, since Go also takes the long s, U+017F, for an s.
                let name = key.to_uppercase().to_lowercase();
                if !MAPS.contains(&name.as_str()) {
                    fold(&mut field)?;
                }
                if folded.insert(name, field).is_some() {
                    return Err(format!(
                        "the key {key:?} is repeated in another letter case"
                    ));
                }
            }
            *fields = folded;
        }
        _ => {}
    }
    Ok(())
}
