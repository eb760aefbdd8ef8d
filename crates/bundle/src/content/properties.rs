//! What a bundle requires of other bundles and of OpenShift.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::csv::Csv;
use crate::error::one_line;

#[derive(Debug, Default)]
pub struct Properties {
    pub max_openshift_version: String,
    /// Each in words, which are the same wherever the requirement is stated.
    pub requirements: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Property {
    r#type: String,
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lists {
    properties: Vec<Property>,
    dependencies: Vec<Property>,
}

impl Property {
    /// The entries of `properties.yaml` or `dependencies.yaml`. Any other document has none.
    pub fn from_metadata(document: Value) -> Vec<Self> {
        let Lists {
            mut properties,
            dependencies,
        } = serde_json::from_value(document).unwrap_or_default();
        for mut dependency in dependencies {
            if dependency.r#type != "olm.constraint" {
                dependency.r#type.push_str(".required");
            }
            properties.push(dependency);
        }
        properties
    }
}

impl Properties {
    /// OLM goes by the catalog's properties, so where they are known the bundle's own do not count.
    pub fn new(csv: &Csv, mut listed: Vec<Property>) -> Self {
        if let Some(json) = &csv.catalog_properties {
            listed = serde_json::from_str::<Lists>(json)
                .unwrap_or_default()
                .properties;
        } else if let Some(json) = &csv.declared_properties {
            listed.extend(serde_json::from_str::<Vec<Property>>(json).unwrap_or_default());
        }

        let mut properties = Self::default();
        for required in &csv.required_apis {
            properties.requirements.insert(api(
                required.group(),
                &required.version,
                &required.kind,
            ));
        }
        for Property { r#type, value } in &listed {
            let field = |name: &str| value[name].as_str().unwrap_or_default();
            let requirement = match r#type.as_str() {
                "olm.maxOpenShiftVersion" => {
                    // It is written with quotes or without.
                    properties.max_openshift_version =
                        one_line(value.to_string().trim_matches('"'));
                    continue;
                }
                // `dependencies.yaml` has the range in `version`.
                "olm.package.required" => format!(
                    "the package {} {}",
                    field("packageName"),
                    value["versionRange"].as_str().unwrap_or(field("version"))
                ),
                "olm.gvk.required" => api(field("group"), field("version"), field("kind")),
                "olm.label.required" => format!("the label {}", field("label")),
                "olm.constraint" => format!("the constraint {value}"),
                _ => continue,
            };
            properties.requirements.insert(requirement);
        }
        properties
    }
}

fn api(group: &str, version: &str, kind: &str) -> String {
    if group.is_empty() {
        format!("the API {version} {kind}")
    } else {
        format!("the API {group}/{version} {kind}")
    }
}
