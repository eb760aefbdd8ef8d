//! What an operator bundle is, provides and requires, read from OLM's properties.

use std::collections::HashSet;

use semver::Version;
use serde::Deserialize;
use serde_json::value::RawValue;

pub use crate::bundle_range::BundleRange;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle {
    /// `None` when the properties name no package and version, or several.
    pub release: Option<Release>,
    /// Provided APIs, each as `group/version/kind`.
    pub apis: Vec<String>,
    pub labels: Vec<String>,
    pub requires: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub package: String,
    pub version: Version,
}

/// A test that one single bundle of the namespace must pass.
#[derive(Clone, Debug, PartialEq)]
pub enum Requirement {
    Package {
        name: String,
        range: BundleRange,
        range_text: String,
    },
    Api(String),
    Label(String),
    All(Vec<Requirement>),
    Any(Vec<Requirement>),
    /// Passes when none of these does.
    Not(Vec<Requirement>),
    /// A CEL rule, or something that cannot be read.
    Opaque,
}

impl Bundle {
    /// Reads `{"properties":[{"type":…,"value":…}]}`. Text that is not of that shape gives a bundle
    /// with no release.
    pub fn from_properties(json: &str) -> Self {
        let Ok(list) = serde_json::from_str::<Properties>(json) else {
            return Self {
                requires: vec![Requirement::Opaque],
                ..Self::default()
            };
        };
        let mut bundle = Self::default();
        let mut releases = Vec::new();
        // OLM lists most requirements twice.
        let mut seen = HashSet::new();
        for Property { r#type, value } in &list.properties {
            let Some(value) = value.filter(|value| seen.insert((r#type, value.get()))) else {
                continue;
            };
            let required = match r#type.as_str() {
                "olm.package" => {
                    releases.push(parse::<PackageValue>(value).and_then(PackageValue::release));
                    continue;
                }
                "olm.gvk" => {
                    bundle.apis.extend(parse(value).map(Gvk::key));
                    continue;
                }
                "olm.label" => {
                    bundle
                        .labels
                        .extend(parse::<LabelValue>(value).map(|value| value.label));
                    continue;
                }
                "olm.package.required" => parse(value).map(PackageValue::requirement),
                "olm.gvk.required" => parse(value).map(Gvk::key).map(Requirement::Api),
                "olm.label.required" => {
                    parse::<LabelValue>(value).map(|value| Requirement::Label(value.label))
                }
                "olm.constraint" => parse(value).map(Constraint::requirement),
                _ => continue,
            };
            bundle
                .requires
                .push(required.unwrap_or(Requirement::Opaque));
        }
        releases.dedup();
        if releases.len() == 1 {
            bundle.release = releases.pop().flatten();
        }
        bundle.apis.shrink_to_fit();
        bundle.requires.shrink_to_fit();
        bundle
    }

    pub fn package(&self) -> Option<&str> {
        self.release
            .as_ref()
            .map(|release| release.package.as_str())
    }

    pub fn version(&self) -> Option<&Version> {
        self.release.as_ref().map(|release| &release.version)
    }
}

pub(crate) fn api_key(group: &str, version: &str, kind: &str) -> String {
    format!("{group}/{version}/{kind}")
}

fn parse<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

#[derive(Deserialize)]
struct Properties<'a> {
    #[serde(borrow, default)]
    properties: Vec<Property<'a>>,
}

#[derive(Deserialize)]
struct Property<'a> {
    r#type: String,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PackageValue {
    package_name: String,
    version: String,
    version_range: String,
}

impl PackageValue {
    fn release(self) -> Option<Release> {
        let version = self.version.parse().ok()?;
        (!self.package_name.is_empty()).then_some(Release {
            package: self.package_name,
            version,
        })
    }

    fn requirement(self) -> Requirement {
        match BundleRange::parse(&self.version_range) {
            Some(range) => Requirement::Package {
                name: self.package_name,
                range,
                range_text: self.version_range,
            },
            None => Requirement::Opaque,
        }
    }
}

#[derive(Deserialize)]
struct Gvk {
    #[serde(default)]
    group: String,
    version: String,
    kind: String,
}

impl Gvk {
    fn key(self) -> String {
        api_key(&self.group, &self.version, &self.kind)
    }
}

#[derive(Deserialize)]
struct LabelValue {
    label: String,
}

#[derive(Deserialize)]
struct Constraint {
    gvk: Option<Gvk>,
    package: Option<PackageValue>,
    all: Option<Compound>,
    any: Option<Compound>,
    not: Option<Compound>,
}

#[derive(Deserialize)]
struct Compound {
    #[serde(default)]
    constraints: Vec<Constraint>,
}

impl Constraint {
    /// Where several members are set, OLM takes the first in this order.
    fn requirement(self) -> Requirement {
        let each = |compound: Compound| {
            compound
                .constraints
                .into_iter()
                .map(Self::requirement)
                .collect()
        };
        match self {
            Self { gvk: Some(gvk), .. } => Requirement::Api(gvk.key()),
            Self {
                package: Some(package),
                ..
            } => package.requirement(),
            Self { all: Some(all), .. } => Requirement::All(each(all)),
            Self { any: Some(any), .. } => Requirement::Any(each(any)),
            Self { not: Some(not), .. } => Requirement::Not(each(not)),
            _ => Requirement::Opaque,
        }
    }
}
