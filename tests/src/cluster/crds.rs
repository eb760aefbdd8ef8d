//! CRDs for OLM's kinds.

use anyhow::Result;
use serde_json::{Value, json};

use crate::json::{Object, read_yaml};
use crate::kind::{CATALOG_SOURCE, CRD, CSV, Kind, OPERATOR_GROUP, PLAN, SUBSCRIPTION};
use crate::outside::{self, outside};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OlmCrds {
    Absent,
    /// Ours: they accept any content, malformed objects included, and are quick to load.
    #[default]
    Schemaless,
    /// OLM's own, with their validation and defaults. They are not part of the checkout.
    Real,
    /// Schemaless, for want of the real ones. A suite that runs on these says so.
    Fallback,
}

impl OlmCrds {
    /// Where OLM's own are among the outside files.
    pub(crate) const FOLDER: &str = "olm/crds";

    /// OLM's own if `PLANGATE_OUTSIDE` is set.
    pub fn strictest() -> Self {
        match outside::folder() {
            Some(_) => Self::Real,
            None => Self::Fallback,
        }
    }

    pub fn manifests(self) -> Result<Vec<Value>> {
        let kinds = [SUBSCRIPTION, PLAN, CSV, CATALOG_SOURCE, OPERATOR_GROUP];
        match self {
            Self::Absent => Ok(Vec::new()),
            Self::Schemaless | Self::Fallback => Ok(kinds.map(schemaless_crd).into()),
            Self::Real => {
                let folder = outside(Self::FOLDER)?;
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
