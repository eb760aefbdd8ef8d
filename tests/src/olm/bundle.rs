//! Invented operators: packages and their bundles.

use semver::Version;
use serde_json::{Value, json};

use crate::json::Object;
use crate::kind::{CRD, CSV};

/// The name of a package, from which its bundles and their names are made.
#[derive(Clone, Debug, PartialEq)]
pub struct Package {
    pub name: String,
}

impl Package {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    /// The name of the CSV of a version.
    pub fn csv(&self, version: &str) -> String {
        format!("{}.v{version}", self.name)
    }

    /// The name of the CRD that [`Bundle::with_api`] brings.
    pub fn crd(&self) -> String {
        crd_name(&self.api())
    }

    fn api(&self) -> Value {
        json!({"group": format!("{}.example.com", self.name), "kind": "Widget", "version": "v1"})
    }

    /// A bundle image in the channel `stable` that replaces the one before it there.
    pub fn bundle(&self, version: &str) -> Bundle {
        Bundle {
            name: self.csv(version),
            package: self.name.clone(),
            version: version.to_owned(),
            channel: "stable".to_owned(),
            install_modes: vec!["OwnNamespace", "SingleNamespace", "AllNamespaces"],
            annotations: json!({}),
            ..Bundle::default()
        }
    }

    pub fn bundles(&self, versions: &[&str]) -> Vec<Bundle> {
        versions
            .iter()
            .map(|version| self.bundle(version))
            .collect()
    }
}

/// What goes wrong with a bundle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defect {
    /// Its image cannot be unpacked, so no plan is made.
    FailedUnpack,
    /// The API server refuses its CSV, which fails the plan.
    InvalidCsv,
    /// A step after its CSV fails the plan, and the CSV stays `Pending`.
    BrokenStep,
    /// Its Deployment never becomes available, and the CSV ends `Failed`.
    NeverReady,
    /// Its last step fails the plan, and the CSV succeeds all the same.
    BrokenLastStep,
    /// Its CSV stays `Installing` until a test makes the Deployment available.
    Slow,
}

/// One entry of one channel. To put a bundle in two channels, add it twice.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    pub name: String,
    pub package: String,
    pub version: String,
    pub channel: String,
    /// `None` until a catalog fills in the entry before it; empty for no predecessor.
    pub replaces: Option<String>,
    pub skips: Vec<String>,
    pub skip_range: Option<String>,
    /// All but `olm.package`.
    pub extra_properties: Vec<Value>,
    pub inline: bool,
    pub annotations: Value,
    pub install_modes: Vec<&'static str>,
    /// Merged into its CSV's spec, and into that of each CRD.
    pub csv_spec: Option<Value>,
    pub crd_spec: Option<Value>,
    /// Roles and bindings beside its CSV.
    pub shipped: Vec<Value>,
    pub defect: Option<Defect>,
    pub deprecation: Option<String>,
    /// Its catalog, filled in by that.
    pub source: String,
    pub source_namespace: String,
}

impl Bundle {
    pub fn in_channel(self, channel: &str) -> Self {
        Self {
            channel: channel.to_owned(),
            ..self
        }
    }

    /// Gives its CSV a name that does not follow from the package.
    pub fn csv_named(self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..self
        }
    }

    pub fn replaces(self, csv: &str) -> Self {
        Self {
            replaces: Some(csv.to_owned()),
            ..self
        }
    }

    pub fn skips(mut self, csv: &str) -> Self {
        self.skips.push(csv.to_owned());
        self
    }

    pub fn skip_range(self, range: &str) -> Self {
        Self {
            skip_range: Some(range.to_owned()),
            ..self
        }
    }

    pub fn property(mut self, kind: &str, value: Value) -> Self {
        self.extra_properties
            .push(json!({"type": kind, "value": value}));
        self
    }

    pub fn requires(self, package: &Package, range: &str) -> Self {
        self.property(
            "olm.package.required",
            json!({"packageName": package.name, "versionRange": range}),
        )
    }

    /// Owns a CRD. Bundles have none unless asked, because CRDs are costly for the API server.
    pub fn with_api(self) -> Self {
        let api = Package::new(&self.package).api();
        self.property("olm.gvk", api)
    }

    pub fn requires_api(self, of: &Package) -> Self {
        self.property("olm.gvk.required", of.api())
    }

    /// The catalog holds its manifests, so plans do too.
    pub fn inline(self) -> Self {
        Self {
            inline: true,
            ..self
        }
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.annotations[key] = value.into();
        self
    }

    pub fn suggests_namespace(self, namespace: &str) -> Self {
        self.annotated("operatorframework.io/suggested-namespace", namespace)
    }

    pub fn install_modes(self, modes: &[&'static str]) -> Self {
        Self {
            install_modes: modes.to_vec(),
            ..self
        }
    }

    pub fn csv_spec(self, spec: Value) -> Self {
        Self {
            csv_spec: Some(spec),
            ..self
        }
    }

    /// It owns a CRD, with this merged into its spec.
    pub fn crd_spec(self, spec: Value) -> Self {
        Self {
            crd_spec: Some(spec),
            ..self.with_api()
        }
    }

    /// Its operator may `get` this resource of the core group, cluster-wide.
    pub fn reads(self, resource: &str) -> Self {
        let rule = json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
        let permissions = json!([{"serviceAccountName": self.package, "rules": [rule]}]);
        self.csv_spec(json!({"install": {"spec": {"clusterPermissions": permissions}}}))
    }

    pub fn ships(mut self, object: Value) -> Self {
        self.shipped.push(object);
        self
    }

    pub fn defect(self, defect: Defect) -> Self {
        Self {
            defect: Some(defect),
            ..self
        }
    }

    pub fn deprecated(self, message: &str) -> Self {
        Self {
            deprecation: Some(message.to_owned()),
            ..self
        }
    }

    pub(super) fn image(&self) -> String {
        let state = if self.defect == Some(Defect::FailedUnpack) {
            "missing"
        } else {
            "bundle"
        };
        format!(
            "registry.example.com/{}-{state}:v{}",
            self.package, self.version
        )
    }

    pub(super) fn predecessor(&self) -> &str {
        self.replaces.as_deref().unwrap_or_default()
    }

    pub(super) fn values<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.extra_properties
            .iter()
            .filter(move |property| property["type"] == kind)
            .map(|property| &property["value"])
    }

    pub(super) fn properties(&self) -> Vec<Value> {
        let own = json!({"type": "olm.package", "value": {"packageName": self.package, "version": self.version}});
        self.extra_properties.iter().cloned().chain([own]).collect()
    }

    /// As plans and CSVs carry them: JSON in a string.
    pub(super) fn properties_text(&self) -> String {
        json!({"properties": self.properties()}).to_string()
    }

    /// The bundle that a list of properties describes, if that names a package.
    pub(super) fn from_properties(name: &str, properties: &[Value]) -> Option<Self> {
        let own = &properties
            .iter()
            .find(|property| property["type"] == "olm.package")?["value"];
        let content = ["olm.package", "olm.bundle.object", "olm.csv.metadata"];
        let extra = properties
            .iter()
            .filter(|property| !content.contains(&property.text("/type")));
        let bundle = Package::new(own.text("/packageName"))
            .bundle(own.text("/version"))
            .csv_named(name);
        Some(Self {
            extra_properties: extra.cloned().collect(),
            ..bundle
        })
    }

    pub(super) fn from_properties_text(name: &str, text: &str) -> Option<Self> {
        Self::from_properties(
            name,
            serde_json::from_str::<Value>(text)
                .ok()?
                .items("/properties"),
        )
    }

    /// Whether an edge of the channel leads here from an installed bundle.
    pub(super) fn follows(&self, installed: &Self) -> bool {
        let in_skip_range = self
            .skip_range
            .as_ref()
            .is_some_and(|range| in_range(range, &installed.version));
        self.name != installed.name
            && (self.predecessor() == installed.name
                || self.skips.contains(&installed.name)
                || in_skip_range)
    }

    pub(super) fn install_mode_list(&self) -> Vec<Value> {
        self.install_modes
            .iter()
            .map(|mode| json!({"type": mode, "supported": true}))
            .collect()
    }

    /// Its CSV as a plan creates it, without status.
    pub fn csv_object(&self, namespace: &str) -> Value {
        let describe = |api: &Value| json!({"name": crd_name(api), "kind": api["kind"], "version": api["version"]});
        let labels = json!({"app": self.package});
        let container = json!({"name": "manager", "image": format!("registry.example.com/{}:v{}", self.package, self.version)});
        let annotations = self
            .annotations
            .clone()
            .with(json!({PROPERTIES: self.properties_text()}));
        CSV.object(namespace, &self.name).with(json!({"metadata": {"annotations": annotations}})).spec(json!({
            "displayName": self.package,
            "version": self.version,
            "replaces": self.replaces.as_deref().filter(|name| !name.is_empty()),
            "installModes": self.install_mode_list(),
            "customresourcedefinitions": {"owned": self.values("olm.gvk").map(describe).collect::<Vec<_>>()},
            "install": {"strategy": "deployment", "spec": {"deployments": [{
                "name": self.package.replace('.', "-"),
                "spec": {
                    "selector": {"matchLabels": labels},
                    "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
                },
            }]}},
        })).spec(self.csv_spec.clone().unwrap_or(json!({})))
    }

    /// Its CSV first.
    pub(super) fn manifests(&self, namespace: &str) -> Vec<Value> {
        [
            vec![self.csv_object(namespace)],
            self.crds(),
            self.shipped.clone(),
        ]
        .concat()
    }

    pub(super) fn crds(&self) -> Vec<Value> {
        let crd = |api: &Value| {
            CRD.object("", &crd_name(api)).spec(json!({
                "group": api["group"],
                "scope": "Namespaced",
                "names": {"kind": api["kind"], "plural": format!("{}s", api.text("/kind").to_lowercase())},
                "versions": [{
                    "name": api["version"], "served": true, "storage": true,
                    "schema": {"openAPIV3Schema": {"type": "object"}},
                }],
            })).spec(self.crd_spec.clone().unwrap_or(json!({})))
        };
        self.values("olm.gvk").map(crd).collect()
    }
}

/// The annotation in which a CSV carries its bundle's properties.
pub(super) const PROPERTIES: &str = "operatorframework.io/properties";

fn crd_name(api: &Value) -> String {
    format!(
        "{}s.{}",
        api.text("/kind").to_lowercase(),
        api.text("/group")
    )
}

/// Whether a version is in a range as bundles write them: comparisons joined by spaces and `||`.
pub fn in_range(range: &str, version: &str) -> bool {
    let Ok(version) = Version::parse(version) else {
        return false;
    };
    let holds = |comparison: &str| {
        let (operator, bound) =
            comparison.split_at(comparison.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        Version::parse(bound).is_ok_and(|bound| match operator {
            ">=" => version >= bound,
            "<=" => version <= bound,
            ">" => version > bound,
            "<" => version < bound,
            "!=" | "!" => version != bound,
            _ => version == bound,
        })
    };
    range
        .split("||")
        .any(|alternative| alternative.split_whitespace().all(holds))
}
