//! Reads as much of an object as can be read.
//!
//! The API server stores values that are nested deeper than a parser should follow. One such value
//! must not hide the fields beside it, which say what the object is about.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

/// How many levels of fields are tried one by one.
const LEVELS: usize = 3;

pub struct Partial {
    /// With `null` in place of whatever cannot be read.
    pub value: Value,
    /// The paths of those places, such as `.subscription.config`. The empty path is the whole.
    pub lost: Vec<String>,
}

pub fn read_partly(json: &str) -> Partial {
    let mut lost = Vec::new();
    Partial {
        value: read(json, "", LEVELS, &mut lost),
        lost,
    }
}

fn read(json: &str, path: &str, levels: usize, lost: &mut Vec<String>) -> Value {
    if let Ok(value) = serde_json::from_str(json) {
        return value;
    }
    match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
        Ok(fields) if levels > 0 => {
            let mut object = serde_json::Map::new();
            for (key, raw) in fields {
                let value = read(
                    raw.get(),
                    &format!("{path}.{}", key.escape_debug()),
                    levels - 1,
                    lost,
                );
                object.insert(key, value);
            }
            object.into()
        }
        _ => {
            lost.push(path.to_owned());
            Value::Null
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_is_too_deep_is_lost_alone() {
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let Partial { value, lost } =
            read_partly(&format!(r#"{{"a": 1, "b": {{"c": 2, "d": {deep}}}}}"#));
        assert_eq!(
            (value, lost),
            (
                json!({"a": 1, "b": {"c": 2, "d": null}}),
                vec![".b.d".to_owned()]
            )
        );
        assert_eq!(read_partly("{").lost, [""]);
    }
}
