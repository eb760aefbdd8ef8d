//! The OpenAPI schema of one version of a CRD.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// Keywords that have no bearing on which values are accepted and kept.
const IGNORED: [&str; 5] = [
    "description",
    "title",
    "example",
    "externalDocs",
    "x-kubernetes-map-type",
];

/// A schema as compact JSON, with its prose removed and its lists sorted.
///
/// Text takes a tenth of the room of a tree, and most schemas are never parsed again, because
/// they are equal in both versions.
#[derive(Clone, Debug, PartialEq)]
pub struct SchemaText(Arc<str>);

impl SchemaText {
    pub fn new(mut schema: Value) -> serde_json::Result<Self> {
        if schema.is_null() {
            schema = anything();
        }
        normalize(&mut schema);
        let text = Self(schema.to_string().into());
        drop(schema);
        if let Err(error) = serde_json::from_str::<Schema>(&text.0) {
            // The position is one in our compact text, which nobody else sees.
            let cause = error.to_string();
            let cause = cause
                .rsplit_once(" at line ")
                .map_or(&*cause, |(cause, _)| cause);
            return Err(serde::de::Error::custom(format!("in a schema, {cause}")));
        }
        Ok(text)
    }

    pub fn parse(&self) -> Schema {
        // `new` has parsed the same text.
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

fn anything() -> Value {
    json!({"x-kubernetes-preserve-unknown-fields": true, "nullable": true})
}

fn normalize(schema: &mut Value) {
    if schema.is_null() {
        *schema = Map::new().into();
    }
    let Value::Object(keywords) = schema else {
        return;
    };
    keywords.retain(|keyword, value| {
        let is_unset = value.is_null() || *value == false || *value == "";
        !IGNORED.contains(&keyword.as_str()) && (!is_unset || keyword == "default")
    });
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(normalize),
            ("additionalProperties", value @ Value::Bool(true)) => *value = anything(),
            ("items" | "additionalProperties" | "not", value) => normalize(value),
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(normalize);
                schemas.sort_by_cached_key(Value::to_string);
            }
            ("enum" | "required", Value::Array(values)) => {
                values.iter_mut().for_each(drop_zero_fractions);
                values.sort_by_cached_key(Value::to_string);
            }
            (_, value) => drop_zero_fractions(value),
        }
    }
}

/// A manifest's `1.0` comes back from the API server as `1`.
fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or_default();
            if float == (float as i64) as f64 {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Array,
    Boolean,
    Integer,
    Number,
    Object,
    String,
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    Map,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    r#type: Option<Type>,
    pub format: String,
    pub nullable: bool,
    pub default: Option<Value>,
    pub r#enum: Vec<Value>,
    pub pattern: String,

    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub exclusive_minimum: bool,
    pub exclusive_maximum: bool,
    pub multiple_of: Option<f64>,
    min_length: u64,
    max_length: Option<u64>,
    min_items: u64,
    max_items: Option<u64>,
    min_properties: u64,
    max_properties: Option<u64>,

    /// Boxed, since a map makes room for eleven values at a time.
    pub properties: BTreeMap<String, Box<Schema>>,
    pub required: BTreeSet<String>,
    pub additional_properties: Option<Box<Schema>>,
    pub items: Option<Box<Schema>>,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,

    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub keeps_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    pub embedded_resource: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub list_type: ListType,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_keys: BTreeSet<String>,
    #[serde(rename = "x-kubernetes-validations")]
    pub cel_rules: Vec<CelRule>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CelRule {
    pub rule: String,
}

impl Schema {
    /// The types that it accepts. Empty means any.
    pub fn types(&self) -> &[Type] {
        if self.int_or_string {
            &[Type::Integer, Type::String]
        } else {
            self.r#type.as_slice()
        }
    }

    /// The lower bounds on sizes, by keyword.
    pub fn min_sizes(&self) -> [(&'static str, u64); 3] {
        [
            ("minLength", self.min_length),
            ("minItems", self.min_items),
            ("minProperties", self.min_properties),
        ]
    }

    /// The upper bounds on sizes, by keyword.
    pub fn max_sizes(&self) -> [(&'static str, Option<u64>); 3] {
        [
            ("maxLength", self.max_length),
            ("maxItems", self.max_items),
            ("maxProperties", self.max_properties),
        ]
    }
}
