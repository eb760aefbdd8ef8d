//! CRDs for OLM's kinds.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::json::{Object, read_yaml};
use crate::kind::{CATALOG_SOURCE, CRD, CSV, Kind, OPERATOR_GROUP, PLAN, SUBSCRIPTION};
use crate::tools::shared;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OlmCrds {
    Absent,
    /// Ours: they accept any content, malformed objects included, and are quick to load.
    #[default]
    Schemaless,
    /// OLM's own, with their validation and defaults. They are not part of the checkout.
    Real,
}

impl OlmCrds {
    /// OLM's own where they are at hand.
    pub fn strictest() -> Self {
        if shared("olm/crds").is_some() {
            Self::Real
        } else {
            Self::Schemaless
        }
    }

    pub fn manifests(self) -> Result<Vec<Value>> {
        let kinds = [SUBSCRIPTION, PLAN, CSV, CATALOG_SOURCE, OPERATOR_GROUP];
        match self {
            Self::Absent => Ok(Vec::new()),
            Self::Schemaless => Ok(kinds.map(schemaless_crd).into()),
            Self::Real => {
                let folder =
                    shared("olm/crds").context("OLM's own CRDs are not beside the checkout")?;
                let read = |kind: Kind| {
                    read_yaml(folder.join(format!("{}_{}.yaml", kind.group(), kind.plural())))
                };
                Ok(kinds
                    .into_iter()
                    .map(read)
                    .collect::<Result<Vec<_>>>()?
                    .concat())
            }
        }
    }
}

/// A namespaced CRD with a status subresource that accepts any content.
pub fn schemaless_crd(kind: Kind) -> Value {
    CRD.object("", &format!("{}.{}", kind.plural(), kind.group())).spec(json!({
        "group": kind.group(),
        "scope": "Namespaced",
        "names": {"kind": kind.kind, "plural": kind.plural()},
        "versions": [{
            "name": kind.version(),
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }],
    }))
}
