//! The kinds of object that the tests handle, and their paths.

use serde_json::{Value, json};

/// A kind of object. Name any other with [`Kind::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
}

pub const POLICY: Kind = Kind::new(
    "policy.open-cluster-management.io/v1beta1",
    "OperatorPolicy",
);
pub const SUBSCRIPTION: Kind = Kind::new("operators.coreos.com/v1alpha1", "Subscription");
pub const PLAN: Kind = Kind::new("operators.coreos.com/v1alpha1", "InstallPlan");
pub const CSV: Kind = Kind::new("operators.coreos.com/v1alpha1", "ClusterServiceVersion");
pub const CATALOG_SOURCE: Kind = Kind::new("operators.coreos.com/v1alpha1", "CatalogSource");
pub const OPERATOR_GROUP: Kind = Kind::new("operators.coreos.com/v1", "OperatorGroup");
pub const OPERATOR_CONDITION: Kind = Kind::new("operators.coreos.com/v2", "OperatorCondition");
pub const PACKAGE_MANIFEST: Kind = Kind::new("packages.operators.coreos.com/v1", "PackageManifest");
pub const CRD: Kind = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
pub const NAMESPACE: Kind = Kind::new("v1", "Namespace");
pub const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap");
pub const EVENT: Kind = Kind::new("v1", "Event");
pub const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease");

impl<'a> Kind<'a> {
    pub const fn new(api_version: &'a str, kind: &'a str) -> Self {
        Self { api_version, kind }
    }

    pub fn of(object: &'a Value) -> Self {
        Self::new(
            object["apiVersion"].as_str().unwrap_or_default(),
            object["kind"].as_str().unwrap_or_default(),
        )
    }

    pub fn group(self) -> &'a str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    pub fn version(self) -> &'a str {
        self.api_version
            .split_once('/')
            .map_or(self.api_version, |(_, version)| version)
    }

    pub fn plural(self) -> String {
        let singular = self.kind.to_lowercase();
        match singular.strip_suffix("cy") {
            Some(stem) => format!("{stem}cies"),
            None if singular.ends_with('s') => format!("{singular}es"),
            None => format!("{singular}s"),
        }
    }

    /// An empty namespace means the whole cluster, and an empty name the collection.
    pub fn path(self, namespace: &str, name: &str) -> String {
        let root = if self.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let scope = if namespace.is_empty() {
            String::new()
        } else {
            format!("/namespaces/{namespace}")
        };
        let slash = if name.is_empty() { "" } else { "/" };
        format!(
            "/{root}/{}{scope}/{}{slash}{name}",
            self.api_version,
            self.plural()
        )
    }

    /// An object of this kind with nothing but its name.
    pub fn object(self, namespace: &str, name: &str) -> Value {
        let mut object =
            json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": name}});
        if !namespace.is_empty() {
            object["metadata"]["namespace"] = namespace.into();
        }
        object
    }
}
