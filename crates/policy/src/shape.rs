//! Checks a value against a JSON schema, in words that name the field.

use std::sync::LazyLock;

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::LabelSelector};
use plangate_api::text::{cut, list};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::problem::Problem;

pub(crate) static SPEC: LazyLock<Value> = LazyLock::new(|| {
    plangate_api::crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        .take()
});

/// Without `config`, which has a schema of its own so that policies without one never pay for
/// building it.
pub(crate) static SUBSCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    json!({"type": "object", "required": ["name"], "properties": {
        "name": text,
        "namespace": text,
        "channel": text,
        "source": text,
        "sourceNamespace": text,
        "startingCSV": text,
        "config": {},
    }})
});

pub(crate) static GROUP: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    json!({"type": "object", "required": ["name"], "properties": {
        "name": text, "namespace": text, "serviceAccountName": text,
        "targetNamespaces": {"type": "array", "items": text},
        "selector": schema_of::<LabelSelector>(),
        "staticProvidedAPIs": {"type": "boolean"},
        "upgradeStrategy": {
            "type": "string",
            "enum": ["", "Default", "TechPreviewUnsafeFailForward"],
        },
    }})
});

pub(crate) static CONFIG: LazyLock<Value> = LazyLock::new(|| {
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    json!({"type": "object", "properties": {
        "nodeSelector": texts, "annotations": texts,
        "selector": schema_of::<LabelSelector>(),
        "tolerations": schema_of::<Vec<core::Toleration>>(),
        "resources": schema_of::<core::ResourceRequirements>(),
        "envFrom": schema_of::<Vec<core::EnvFromSource>>(),
        "env": schema_of::<Vec<core::EnvVar>>(),
        "volumes": schema_of::<Vec<core::Volume>>(),
        "volumeMounts": schema_of::<Vec<core::VolumeMount>>(),
        "affinity": schema_of::<core::Affinity>(),
    }})
});

fn schema_of<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// Whether text with `{{` in it is yet to be rendered, and so could become anything.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TemplateState {
    Unrendered,
    Literal,
}

/// Everything in `value` that `schema` does not allow. `null` counts as absent.
pub(crate) fn check(
    value: &Value,
    schema: &Value,
    path: &str,
    braces: TemplateState,
) -> Vec<Problem> {
    let mut checker = Checker {
        braces,
        problems: Vec::new(),
    };
    checker.value(value, schema, path);
    checker.problems
}

struct Checker {
    braces: TemplateState,
    problems: Vec<Problem>,
}

impl Checker {
    fn is_open(&self, text: &str) -> bool {
        self.braces == TemplateState::Unrendered && text.contains("{{")
    }

    fn value(&mut self, value: &Value, schema: &Value, path: &str) {
        let quantity = schema.get("x-kubernetes-int-or-string").is_some();
        let complaint = match (schema["type"].as_str(), value) {
            (_, Value::String(text)) if self.is_open(text) => return,
            (Some("object"), Value::Object(fields)) => return self.object(fields, schema, path),
            (Some("array"), Value::Array(items)) => {
                for (at, item) in items.iter().enumerate() {
                    self.value(item, &schema["items"], &format!("{path}[{at}]"));
                }
                return;
            }
            (Some("string"), Value::String(text)) => match schema["enum"].as_array() {
                Some(choices) if !choices.contains(value) => {
                    let choices = || {
                        choices
                            .iter()
                            .filter_map(Value::as_str)
                            .filter(|choice| !choice.is_empty())
                    };
                    format!(
                        "{text:?} is not one of {}{}",
                        list(choices()),
                        suggestion(text, choices())
                    )
                }
                _ => return,
            },
            (Some("boolean"), Value::Bool(_)) => return,
            (Some("integer"), Value::Number(number)) if number.is_i64() => return,
            (None, Value::String(_) | Value::Number(_)) => return,
            (None, _) if !quantity => return,
            // The number is not shown: 4.10 has become 4.1 by now.
            (Some("string"), Value::Number(_)) => {
                "must be text, but YAML reads it as a number; put it in quotes".into()
            }
            (Some("string"), Value::Bool(_)) => {
                "must be text, but YAML reads it as true or false; put it in quotes".into()
            }
            (Some("string"), _) => "must be text".into(),
            (Some("array"), _) => "must be a list".into(),
            (Some("object"), _) => "must be a map of fields".into(),
            (Some("boolean"), _) => "must be true or false".into(),
            (Some(_), _) => "must be a whole number".into(),
            (None, _) => "must be a number or a quantity such as 500m".into(),
        };
        self.problems.push(Problem::new(path, complaint));
    }

    fn object(&mut self, fields: &Map<String, Value>, schema: &Value, path: &str) {
        let known = schema["properties"].as_object();
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let path = format!("{path}.{}", key.escape_debug());
            match known
                .and_then(|known| known.get(key))
                .or(schema.get("additionalProperties"))
            {
                Some(schema) => self.value(value, schema, &path),
                None if self.is_open(key) => {}
                None => {
                    // A schema that lists no fields allows any.
                    if let Some(known) = known {
                        let hint = suggestion(key, known.keys().map(String::as_str));
                        self.problems
                            .push(Problem::new(path, format!("unknown field{hint}")));
                    }
                }
            }
        }
        let required = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        for key in required.filter(|key| fields.get(*key).is_none_or(Value::is_null)) {
            self.problems
                .push(Problem::new(format!("{path}.{key}"), "is required"));
        }
    }
}

fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let word = cut(word.to_lowercase(), 64);
    let scored = known.map(|candidate| {
        (
            strsim::damerau_levenshtein(&word, &candidate.to_lowercase()),
            candidate,
        )
    });
    let nearest = scored
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= 1 + word.len() / 4);
    nearest
        .map(|(_, candidate)| format!("; did you mean {candidate}?"))
        .unwrap_or_default()
}
