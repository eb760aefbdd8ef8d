//! A cluster whose OperatorPolicy CRD is config-policy-controller's.

use anyhow::Result;
use serde_json::{Value, json};

use super::crds::schemaless_crd;
use crate::api::Api;
use crate::json::{Object, parse_yaml};
use crate::kind::{CRD, POLICY};

/// It drops the fields that the real one drops.
pub fn peer_crd_stand_in() -> Result<Value> {
    let mut crd = schemaless_crd(POLICY);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        parse_yaml(include_str!("peer-schema.yaml"))?.remove(0);
    Ok(crd)
}

impl Api {
    pub async fn replace_policy_crd(&self, crd: &Value) -> Result<()> {
        let patch = json!([{"op": "replace", "path": "/spec", "value": crd["spec"]}]);
        let (path, body) = (CRD.path("", crd.name()), patch.to_string().into());
        self.request("PATCH", &path, "application/json-patch+json", body)
            .await
            .map(drop)
    }
}
