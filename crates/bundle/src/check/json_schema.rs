//! Translates a CRD's schema into a JSON Schema that rejects only what OLM's validation rejects.
//!
//! OLM applies no defaults, prunes nothing, and checks neither CEL rules nor list keys, so those
//! have no translation. Formats and `multipleOf` are left out, since Go has its own idea of them.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::pattern::Pattern;
use crate::content::{Schema, Type};

/// Takes the place of `pattern`. Its value is an index into [`Translation::patterns`].
pub const PATTERN_KEYWORD: &str = "goPattern";
/// Further patterns of one schema are not checked, which bounds the memory that they take.
const MAX_PATTERNS: usize = 200;

#[derive(Default)]
pub struct Translation {
    pub patterns: Vec<Option<Pattern>>,
    indexes: HashMap<String, usize>,
    /// How often the result was made more lenient than the original.
    omissions: usize,
}

impl Translation {
    /// It consumes the schema, so that the two are never both in memory in full.
    pub fn translate(&mut self, schema: Schema) -> Value {
        let mut keywords = Map::new();
        self.add_values(&schema, &mut keywords);

        if !schema.required.is_empty() {
            keywords.insert("required".into(), json!(schema.required));
        }
        let mut properties = Map::new();
        for (name, field) in schema.properties {
            properties.insert(name, self.translate(*field));
        }
        if !properties.is_empty() {
            keywords.insert("properties".into(), properties.into());
        }
        if let Some(values) = schema.additional_properties {
            keywords.insert("additionalProperties".into(), self.translate(*values));
        }
        if let Some(items) = schema.items {
            keywords.insert("items".into(), self.translate(*items));
        }

        let mut all = self.translate_all(schema.all_of);
        if !schema.any_of.is_empty() {
            all.push(json!({"anyOf": self.translate_all(schema.any_of)}));
        }
        // Under `oneOf` and `not`, a more lenient schema could reject more.
        if !schema.one_of.is_empty() {
            let before = self.omissions;
            let alternatives = self.translate_all(schema.one_of);
            let keyword = if self.omissions == before {
                "oneOf"
            } else {
                "anyOf"
            };
            all.push(json!({keyword: alternatives}));
        }
        if let Some(not) = schema.not {
            let before = self.omissions;
            let not = self.translate(*not);
            if self.omissions == before {
                all.push(json!({"not": not}));
            }
        }
        // Kubernetes tests a null against the type and the enum only.
        if !all.is_empty() {
            keywords.insert("if".into(), json!({"type": "null"}));
            keywords.insert("else".into(), json!({"allOf": all}));
        }
        keywords.into()
    }

    fn translate_all(&mut self, schemas: Vec<Schema>) -> Vec<Value> {
        schemas
            .into_iter()
            .map(|schema| self.translate(schema))
            .collect()
    }

    fn add_values(&mut self, schema: &Schema, keywords: &mut Map<String, Value>) {
        let mut add = |keyword: &str, value: Value| keywords.insert(keyword.into(), value);
        let mut types: Vec<_> = schema.types().iter().map(Type::to_string).collect();
        // Kubernetes' type check lets a list pass for a string that has a format.
        if schema.types() == [Type::String] && !schema.format.is_empty() {
            types.push("array".into());
        }
        if schema.nullable && !types.is_empty() {
            types.push("null".into());
        }
        if !types.is_empty() {
            add("type", types.into());
        }
        if !schema.r#enum.is_empty() {
            let mut values = schema.r#enum.clone();
            values.dedup();
            add("enum", values.into());
        }
        if let Some(bound) = schema.minimum {
            add(
                if schema.exclusive_minimum {
                    "exclusiveMinimum"
                } else {
                    "minimum"
                },
                bound.into(),
            );
        }
        if let Some(bound) = schema.maximum {
            add(
                if schema.exclusive_maximum {
                    "exclusiveMaximum"
                } else {
                    "maximum"
                },
                bound.into(),
            );
        }
        for (keyword, size) in schema.min_sizes() {
            if size > 0 {
                add(keyword, size.into());
            }
        }
        for (keyword, size) in schema.max_sizes() {
            if let Some(size) = size {
                add(keyword, size.into());
            }
        }
        if let Some(index) = self.index_of(&schema.pattern) {
            add(PATTERN_KEYWORD, index.into());
        }

        // Kubernetes finds a null in no enum, even one that lists it.
        let is_lenient = !schema.pattern.is_empty()
            || !schema.format.is_empty()
            || schema.multiple_of.is_some()
            || schema.r#enum.contains(&Value::Null);
        self.omissions += usize::from(is_lenient);
    }

    fn index_of(&mut self, pattern: &str) -> Option<usize> {
        let is_new = !pattern.is_empty() && !self.indexes.contains_key(pattern);
        if is_new && self.patterns.len() < MAX_PATTERNS {
            self.indexes.insert(pattern.to_owned(), self.patterns.len());
            self.patterns.push(Pattern::new(pattern));
        }
        let index = *self.indexes.get(pattern)?;
        self.patterns[index].is_some().then_some(index)
    }
}
