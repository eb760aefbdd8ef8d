//! The one place that calls `serde_yaml`, which is archived upstream.

use serde::Serialize;
use serde_json::Value;

/// Text that is not YAML, or a value that YAML cannot hold.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] serde_yaml::Error);

/// Reads one document.
pub fn parse(text: &str) -> Result<Value, Error> {
    Ok(serde_yaml::from_str(text)?)
}

/// Writes one document.
pub fn print(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_yaml::to_string(value)?)
}
