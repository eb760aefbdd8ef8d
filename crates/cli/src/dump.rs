//! The objects of a dump, for inspecting upgrades. A dump cannot show that an object is absent.

use std::collections::HashMap;

use plangate_api::{Kind, ObjectKey};
use plangate_bundle::{Failure, ObjectValidator, VersionToValidate};
use plangate_k8s::upgrade::{Gap, Objects};
use serde_json::Value;

use crate::files::Source;

pub struct Dump<'a> {
    /// By API version and kind, then by namespace and name.
    objects: HashMap<[&'a str; 2], HashMap<[&'a str; 2], &'a Value>>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn missing(what: impl std::fmt::Display) -> Gap {
    Gap::Unchecked(format!("{what} (not in the dump)"))
}

impl<'a> Dump<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let mut objects = HashMap::<_, HashMap<_, _>>::new();
        for object in sources.iter().flat_map(|source| &source.objects) {
            let kind = [&object["apiVersion"], &object["kind"]].map(text);
            let name = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
            objects.entry(kind).or_default().insert(name, object);
        }
        Self { objects }
    }
}

impl Objects for Dump<'_> {
    async fn get(&self, kind: Kind, name: &ObjectKey) -> Result<Option<Value>, Gap> {
        let kind_name = kind.to_string();
        let of_kind = self.objects.get(&[kind.api_version(), &kind_name]);
        match of_kind.and_then(|all| all.get(&[&*name.namespace, &name.name])) {
            Some(object) => Ok(Some(Value::clone(object))),
            None => Err(missing(format_args!("{kind} {name}"))),
        }
    }

    async fn kubernetes_version(&self) -> Result<String, Gap> {
        Err(missing("the Kubernetes version"))
    }

    async fn first_rejected(&self, version: &VersionToValidate) -> Result<Option<Failure>, Gap> {
        let crd = ObjectKey::cluster_scoped(&*version.crd);
        let crd = self
            .get(Kind::CustomResourceDefinition, &crd)
            .await?
            .unwrap_or_default();
        let api_version = format!("{}/{}", version.group, version.version);
        let Some(existing) = self
            .objects
            .get(&[&*api_version, text(&crd["spec"]["names"]["kind"])])
        else {
            return Err(missing(format_args!("the existing {}", version.crd)));
        };
        let validator = ObjectValidator::new(version).map_err(|error| Gap::Stop(error.into()))?;
        let mut existing: Vec<_> = existing.iter().collect();
        existing.sort_by_key(|(name, _)| *name);
        Ok(existing
            .into_iter()
            .find_map(|(_, object)| validator.check(object)))
    }
}
