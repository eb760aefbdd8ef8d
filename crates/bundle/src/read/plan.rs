//! Finds the content that an InstallPlan would install for one of its CSVs.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{config_map::ConfigMapReference, document, reader::Reader};
use crate::content::{Content, ObjectKind};
use crate::error::{Error, one_line};

/// Where the content of a planned CSV is.
#[derive(Debug)]
pub enum Source {
    /// The bundle is an image. Fetch the ConfigMap, and give it to [`ConfigMapReference::read`].
    ConfigMap(ConfigMapReference),
    /// The steps held the manifests themselves.
    Inline(Box<Content>),
}

impl Source {
    /// `plan` is the whole InstallPlan, with its status.
    pub fn of(plan: &Value, csv: &str) -> Result<Self, Error> {
        let mut resources = Vec::new();
        for step in plan["status"]["plan"].as_array().into_iter().flatten() {
            // OLM makes up the Subscription of a dependency, which is no part of the bundle.
            if step["resolving"] == csv && step["resource"]["kind"] != "Subscription" {
                resources.push(&step["resource"]);
            }
        }
        let Some(first) = resources.first() else {
            return Err(Error::NoSteps { csv: one_line(csv) });
        };
        let pointer = Pointer::of(first);
        if resources
            .iter()
            .any(|resource| Pointer::of(resource) != pointer)
        {
            return Err(Error::MixedSteps { csv: one_line(csv) });
        }
        let Some(pointer) = pointer else {
            return Ok(Self::Inline(Box::new(read_inline(&resources)?)));
        };

        let mut planned = BTreeSet::new();
        for resource in resources {
            if let Ok(kind) = ObjectKind::deserialize(&resource["kind"]) {
                planned.insert((kind, text(resource, "name").to_owned()));
            }
        }
        Ok(Self::ConfigMap(ConfigMapReference {
            namespace: pointer.namespace,
            name: pointer.name,
            csv: csv.to_owned(),
            properties: pointer.properties,
            planned,
        }))
    }
}

fn read_inline(resources: &[&Value]) -> Result<Content, Error> {
    let mut reader = Reader::bundle();
    for resource in resources {
        let step = format!("the step for {}", text(resource, "name"));
        let manifest = document::parse(&step, text(resource, "manifest").as_bytes())?;
        let Value::Object(mut object) = manifest.value else {
            return Err(Error::unreadable(&step, "its manifest is not an object"));
        };
        // OLM goes by the step's kind, and leaves it out of the manifests that it makes itself.
        object.insert("kind".into(), resource["kind"].clone());
        reader.add_object(object.into())?;
    }
    reader.finish()
}

fn text<'a>(resource: &'a Value, field: &str) -> &'a str {
    resource[field].as_str().unwrap_or_default()
}

/// What a step has in place of a manifest when its bundle is an image.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pointer {
    kind: String,
    namespace: String,
    name: String,
    catalog_source_name: String,
    catalog_source_namespace: String,
    properties: String,
}

impl Pointer {
    /// A bundle can ship a ConfigMap of its own, so the kind alone does not tell.
    fn of(resource: &Value) -> Option<Self> {
        let pointer: Self = serde_json::from_str(text(resource, "manifest")).ok()?;
        let needed = [
            &pointer.namespace,
            &pointer.name,
            &pointer.catalog_source_name,
            &pointer.catalog_source_namespace,
        ];
        let is_complete = needed.iter().all(|field| !field.is_empty());
        (pointer.kind == "ConfigMap" && is_complete).then_some(pointer)
    }
}
