//! Reading and editing Kubernetes objects as plain JSON.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

/// Short cuts on objects. What is absent reads as empty, and paths are JSON pointers.
pub trait Object {
    fn text(&self, pointer: &str) -> &str;
    fn items(&self, pointer: &str) -> &[Value];
    /// The status condition of this type, or null.
    fn condition(&self, kind: &str) -> &Value;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    /// With a JSON merge patch applied.
    fn with(self, patch: Value) -> Value;

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn resource_version(&self) -> u64 {
        self.text("/metadata/resourceVersion")
            .parse()
            .unwrap_or_default()
    }

    /// With a JSON merge patch applied to `spec`.
    fn spec(self, patch: Value) -> Value
    where
        Self: Sized,
    {
        self.with(json!({"spec": patch}))
    }

    fn named(self, name: &str) -> Value
    where
        Self: Sized,
    {
        self.with(json!({"metadata": {"name": name}}))
    }
}

fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    // `Value::pointer` allocates for every segment, which shows in a debug build.
    pointer
        .split('/')
        .skip(1)
        .fold(value, |value, key| match value {
            Value::Array(items) => key
                .parse()
                .ok()
                .and_then(|index: usize| items.get(index))
                .unwrap_or(&Value::Null),
            _ => &value[key],
        })
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        at(self, pointer).as_str().unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        at(self, pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn condition(&self, kind: &str) -> &Value {
        self.items("/status/conditions")
            .iter()
            .find(|condition| condition["type"] == kind)
            .unwrap_or(&Value::Null)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

/// The documents of a YAML text, without the empty ones.
pub fn parse_yaml(text: &str) -> Result<Vec<Value>> {
    let documents: Result<Vec<_>, _> = serde_yaml::Deserializer::from_str(text)
        .map(Value::deserialize)
        .collect();
    Ok(documents?
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

/// The documents of a YAML file.
pub fn read_yaml(path: impl AsRef<Path>) -> Result<Vec<Value>> {
    let path = path.as_ref();
    let read = || parse_yaml(&std::fs::read_to_string(path)?);
    read().with_context(|| format!("reading {}", path.display()))
}

/// The time as Kubernetes writes it.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
