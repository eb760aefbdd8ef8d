//! An `OperatorPolicy` as it is stored.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{kind::object, meta::Meta, spec::EXTENSION_FIELDS, status::Status};

/// The spec stays JSON text here: a policy that cannot be understood must still be seen, so that it
/// can veto.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Wire")]
pub struct Policy {
    pub meta: Meta,
    pub spec: Arc<str>,
    pub status: Status,
    /// Taken out of the status, of which it tells nothing.
    pub watch_marker: Option<String>,
    /// Those of plangate's own fields that `managedFields` says were written.
    pub written_extensions: Vec<&'static str>,
}

// Any spec and any status can be read, so only broken metadata is left.
object!(Policy, OperatorPolicy, |_, _| None);

#[derive(Deserialize)]
struct Wire {
    metadata: Box<RawValue>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ownership {
    managed_fields: Vec<Manager>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    fields_v1: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Value,
}

impl TryFrom<Wire> for Policy {
    type Error = serde_json::Error;

    fn try_from(wire: Wire) -> Result<Self, Self::Error> {
        let managers = serde_json::from_str::<Ownership>(wire.metadata.get())
            .unwrap_or_default()
            .managed_fields;
        let written = |field: &&str| {
            managers
                .iter()
                .any(|m| m.fields_v1.spec.get(format!("f:{field}")).is_some())
        };
        // A status that cannot be read is written afresh.
        let mut status: Status = wire
            .status
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default();
        Ok(Self {
            meta: serde_json::from_str(wire.metadata.get())?,
            spec: wire.spec.as_deref().map_or("{}", RawValue::get).into(),
            watch_marker: status.watch_marker.take(),
            status,
            written_extensions: EXTENSION_FIELDS.into_iter().filter(written).collect(),
        })
    }
}
