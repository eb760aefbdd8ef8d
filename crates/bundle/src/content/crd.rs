//! The parts of a CustomResourceDefinition that are compared.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{kinds::Origin, schema::SchemaText, word::Word};
use crate::limits;

#[derive(Debug, PartialEq)]
pub struct Crd {
    pub group: Word,
    pub plural: Word,
    pub namespaced: bool,
    pub has_conversion_webhook: bool,
    pub versions: BTreeMap<Word, CrdVersion>,
    /// The version that objects are written in.
    pub storage: Word,
    /// The versions that objects may have been written in. Only a cluster knows of earlier ones.
    pub stored: BTreeSet<Word>,
}

#[derive(Debug, PartialEq)]
pub struct CrdVersion {
    pub served: bool,
    pub schema: SchemaText,
}

impl Crd {
    pub fn read(mut object: Value, origin: Origin) -> serde_json::Result<Self> {
        let mut crd = Self {
            group: take(&mut object, "/spec/group")?,
            plural: take(&mut object, "/spec/names/plural")?,
            namespaced: object["spec"]["scope"] != "Cluster",
            has_conversion_webhook: object["spec"]["conversion"]["strategy"] == "Webhook",
            versions: BTreeMap::new(),
            storage: Word::default(),
            stored: BTreeSet::new(),
        };
        // apiextensions.k8s.io/v1beta1 can state the version and the schema once for the whole CRD.
        let common = SchemaText::new(take_value(&mut object, "/spec/validation/openAPIV3Schema"))?;
        let mut versions: Vec<Value> = take(&mut object, "/spec/versions")?;
        if let Some(name) = object["spec"]["version"].as_str()
            && versions.is_empty()
        {
            versions.push(json!({"name": name, "served": true, "storage": true}));
        }
        if versions.len() > limits::CRD_VERSIONS {
            let cause = format!("it has more than {} versions", limits::CRD_VERSIONS);
            return Err(serde::de::Error::custom(cause));
        }
        for mut version in versions {
            let name: Word = take(&mut version, "/name")?;
            if version["storage"] == true {
                crd.storage = name.clone();
                crd.stored.insert(name.clone());
            }
            let schema = match take_value(&mut version, "/schema/openAPIV3Schema") {
                Value::Null => common.clone(),
                own => SchemaText::new(own)?,
            };
            let served = version["served"] == true;
            crd.versions.insert(name, CrdVersion { served, schema });
        }
        // A manifest can have a status too, which the API server ignores.
        if origin == Origin::Cluster {
            crd.stored
                .extend(take::<Vec<Word>>(&mut object, "/status/storedVersions")?);
        }
        Ok(crd)
    }
}

fn take_value(object: &mut Value, pointer: &str) -> Value {
    object
        .pointer_mut(pointer)
        .map(Value::take)
        .unwrap_or_default()
}

fn take<T: Default + DeserializeOwned>(object: &mut Value, pointer: &str) -> serde_json::Result<T> {
    serde_json::from_value(take_value(object, pointer)).map(Option::unwrap_or_default)
}
