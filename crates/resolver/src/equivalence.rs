//! Whether a stated value and a live one mean the same.
//!
//! OLM writes its objects back through Go types, which drops empty fields and respells quantities.
//! Taking that for a difference would make the two controllers overwrite each other forever.

use serde_json::{Map, Value};

/// The same but for list order, empty fields and the spelling of quantities.
pub fn same(a: &Value, b: &Value) -> bool {
    a == b || normal(a, Place::Field) == normal(b, Place::Field)
}

/// Whether the value states nothing at all.
pub fn is_empty(value: &Value) -> bool {
    normal(value, Place::Field).is_null()
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Field,
    /// In a map whose keys are the user's, where an empty value counts.
    Labels,
    Quantity,
}

fn normal(value: &Value, place: Place) -> Value {
    match value {
        Value::Object(fields) if place == Place::Labels && !fields.is_empty() => value.clone(),
        Value::Object(fields) => {
            let normalized = fields.iter().map(|(key, value)| {
                let place = match key.as_str() {
                    "annotations" | "labels" | "matchLabels" | "nodeSelector" => Place::Labels,
                    "divisor" | "limits" | "requests" | "sizeLimit" => Place::Quantity,
                    _ => place,
                };
                let value = normal(value, place);
                (
                    key.clone(),
                    if key == "divisor" && value == 0.0 {
                        Value::Null
                    } else {
                        value
                    },
                )
            });
            let kept: Map<_, _> = normalized.filter(|(_, value)| !value.is_null()).collect();
            if kept.is_empty() {
                Value::Null
            } else {
                kept.into()
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let mut items: Vec<_> = items.iter().map(|item| normal(item, place)).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::String(text) if place == Place::Quantity => {
            nanos(text).map_or_else(|| value.clone(), Value::from)
        }
        Value::Number(number) if place == Place::Quantity => {
            normal(&number.to_string().into(), place)
        }
        Value::String(text) if text.is_empty() => Value::Null,
        Value::Array(_) | Value::Bool(false) => Value::Null,
        _ => value.clone(),
    }
}

/// A Kubernetes quantity in billionths, which is as fine as they go.
fn nanos(text: &str) -> Option<f64> {
    let (number, suffix) = text.split_at(
        text.trim_end_matches(|c: char| c.is_ascii_alphabetic())
            .len(),
    );
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .position(|unit| *unit == suffix);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .iter()
        .position(|unit| *unit == suffix);
    let scale = match (decimal, binary) {
        (Some(power), _) => 1000_f64.powi(power as i32),
        (_, Some(power)) => 1024_f64.powi(power as i32 + 1) * 1e9,
        _ => return None,
    };
    // Twelve digits hide the rounding of the product.
    format!("{:.11e}", number.parse::<f64>().ok()? * scale)
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_olm_respells_is_no_difference() {
        for (stated, live) in [
            (
                json!({"resources": {"limits": {"cpu": 0.5}}}),
                json!({"resources": {"limits": {"cpu": "500m"}}}),
            ),
            (
                json!({"requests": {"memory": "1.5Gi"}}),
                json!({"requests": {"memory": "1536Mi"}}),
            ),
            (
                json!({"requests": {"cpu": "1.1"}}),
                json!({"requests": {"cpu": "1100m"}}),
            ),
            (
                json!({"env": [{"name": "A", "value": ""}]}),
                json!({"env": [{"name": "A"}], "resources": {}}),
            ),
            (
                json!({"mounts": [{"readOnly": false, "name": "a"}]}),
                json!({"mounts": [{"name": "a"}]}),
            ),
            (
                json!({"ref": {"resource": "cpu"}}),
                json!({"ref": {"resource": "cpu", "divisor": "0"}}),
            ),
            (json!(["a", "b"]), json!(["b", "a"])),
            (json!({"nodeSelector": {}}), Value::Null),
        ] {
            assert!(same(&stated, &live), "{stated} and {live}");
        }
    }

    #[test]
    fn real_differences_stay() {
        for (stated, live) in [
            (
                json!({"nodeSelector": {"infra": ""}}),
                json!({"nodeSelector": {"worker": ""}}),
            ),
            (
                json!({"env": [{"name": "A", "value": "1.10"}]}),
                json!({"env": [{"name": "A", "value": "1.1"}]}),
            ),
            (
                json!({"limits": {"memory": "1G"}}),
                json!({"limits": {"memory": "1Gi"}}),
            ),
            (json!({"limits": {"cpu": "0"}}), json!({})),
            (json!({"tolerationSeconds": 0}), json!({})),
        ] {
            assert!(!same(&stated, &live), "{stated} and {live}");
        }
    }
}
