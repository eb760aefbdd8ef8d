//! The engine's values: arguments, conversion from and to JSON, and size.

use gtmpl_ng::{NumberKind, Value};
use serde_json::Value as Json;

use crate::limits;

/// What a template function gives.
pub type Outcome = Result<Value, String>;

/// Exactly `N` arguments.
pub fn exactly<const N: usize>(arguments: &[Value]) -> Result<&[Value; N], String> {
    arguments
        .try_into()
        .map_err(|_| format!("takes {N} argument(s), not {}", arguments.len()))
}

/// Exactly `N` arguments, all strings.
pub fn texts<const N: usize>(arguments: &[Value]) -> Result<[&str; N], String> {
    let mut texts = [""; N];
    for (slot, argument) in texts.iter_mut().zip(exactly::<N>(arguments)?) {
        *slot = text(argument)?;
    }
    Ok(texts)
}

pub fn text(value: &Value) -> Result<&str, String> {
    match value {
        Value::String(text) => Ok(text),
        other => Err(expected("a string", other)),
    }
}

pub fn expected(wanted: &str, found: &Value) -> String {
    let found = match found {
        Value::String(_) => "a string",
        Value::Number(_) => "a number",
        Value::Bool(_) => "a boolean",
        Value::Array(_) => "a list",
        Value::Map(_) => "a map",
        _ => "a missing value",
    };
    format!("expected {wanted}, not {found}")
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::from),
        Json::String(text) => Value::String(text.clone()),
        Json::Array(items) => Value::Array(items.iter().map(from_json).collect()),
        Json::Object(map) => Value::Map(
            map.iter()
                .map(|(key, value)| (key.clone(), from_json(value)))
                .collect(),
        ),
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => Json::Bool(*flag),
        Value::Number(number) => match number.kind() {
            NumberKind::Signed(number) => number.into(),
            NumberKind::Unsigned(number) => number.into(),
            NumberKind::Float(number) => number.into(),
        },
        Value::String(text) => Json::String(text.clone()),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            entries
                .into_iter()
                .map(|(key, value)| (key.clone(), to_json(value)))
                .collect()
        }
        _ => Json::Null,
    }
}

/// How much some values hold.
#[derive(Clone, Copy, Default)]
pub struct Size {
    /// In strings and keys.
    pub bytes: usize,
    pub values: usize,
    maps: usize,
}

impl Size {
    /// Fails on values that nest too deep.
    pub fn of(values: &[Value]) -> Result<Self, String> {
        let mut size = Self::default();
        for value in values {
            size.add(value, 0)?;
        }
        Ok(size)
    }

    /// Roughly what the allocator hands out for them.
    pub fn memory(self) -> usize {
        self.bytes + 96 * self.values + 256 * self.maps
    }

    fn add(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        if depth > limits::VALUE_DEPTH {
            return Err(format!(
                "a value is nested more than {} deep",
                limits::VALUE_DEPTH
            ));
        }
        self.values += 1;
        match value {
            Value::String(text) => self.bytes += text.len(),
            Value::Array(items) => {
                for item in items {
                    self.add(item, depth + 1)?;
                }
            }
            Value::Map(map) => {
                self.maps += 1;
                for (key, item) in map {
                    self.bytes += key.len();
                    self.add(item, depth + 1)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Refuses text of `length` bytes before it is made.
pub fn fits(length: usize) -> Result<(), String> {
    if length > limits::TEXT {
        Err(format!("the text could exceed {} KiB", limits::TEXT / 1024))
    } else {
        Ok(())
    }
}
