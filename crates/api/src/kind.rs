//! The kinds that plangate knows, and how an object of one is read.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::meta::Meta;

/// A kind that plangate reads or writes. The `Debug` form is the kind's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    CatalogSource,
    ClusterRole,
    ClusterRoleBinding,
    ClusterServiceVersion,
    ConfigMap,
    CustomResourceDefinition,
    Deployment,
    Event,
    InstallPlan,
    Lease,
    Namespace,
    OperatorCondition,
    OperatorGroup,
    OperatorPolicy,
    PackageManifest,
    Role,
    RoleBinding,
    Subscription,
}

impl Kind {
    pub fn api_version(self) -> &'static str {
        match self {
            Self::CatalogSource
            | Self::ClusterServiceVersion
            | Self::InstallPlan
            | Self::Subscription => "operators.coreos.com/v1alpha1",
            Self::CustomResourceDefinition => "apiextensions.k8s.io/v1",
            Self::Deployment => "apps/v1",
            Self::ConfigMap | Self::Event | Self::Namespace => "v1",
            Self::ClusterRole | Self::ClusterRoleBinding | Self::Role | Self::RoleBinding => {
                "rbac.authorization.k8s.io/v1"
            }
            Self::OperatorCondition => "operators.coreos.com/v2",
            Self::Lease => "coordination.k8s.io/v1",
            Self::OperatorGroup => "operators.coreos.com/v1",
            Self::OperatorPolicy => "policy.open-cluster-management.io/v1beta1",
            Self::PackageManifest => "packages.operators.coreos.com/v1",
        }
    }

    pub fn plural(self) -> String {
        match self {
            Self::OperatorPolicy => "operatorpolicies".into(),
            _ => format!("{self}s").to_lowercase(),
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

/// A slim view of one kind.
pub trait Object: DeserializeOwned + Clone + Send + Sync + 'static {
    const KIND: Kind;

    fn meta(&self) -> &Meta;

    /// What stands in for a malformed object. Ignoring one would leave its last good state in a
    /// cache.
    fn salvage(meta: Meta, raw: &Value) -> Option<Self>;
}

/// Reads one object from JSON, so that a malformed one fails alone.
pub fn read<T: Object>(json: &str) -> Result<T, serde_json::Error> {
    serde_json::from_str(json).or_else(|error| {
        let raw = crate::json::read_partly(json).value;
        T::salvage(Meta::deserialize(&raw["metadata"])?, &raw).ok_or(error)
    })
}

/// Implements [`Object`] for a view that has a `meta` field. Unless told otherwise, it salvages the
/// metadata alone.
macro_rules! object {
    ($view:ty, $kind:ident) => {
        object!($view, $kind, |meta, _| Some(Self {
            meta,
            ..Self::default()
        }));
    };
    ($view:ty, $kind:ident, $salvage:expr) => {
        impl $crate::kind::Object for $view {
            const KIND: $crate::kind::Kind = $crate::kind::Kind::$kind;

            fn meta(&self) -> &$crate::meta::Meta {
                &self.meta
            }

            #[allow(
                clippy::needless_update,
                reason = "some views are nothing but metadata"
            )]
            fn salvage(meta: $crate::meta::Meta, raw: &serde_json::Value) -> Option<Self> {
                let salvage: fn($crate::meta::Meta, &serde_json::Value) -> Option<Self> = $salvage;
                salvage(meta, raw)
            }
        }
    };
}
pub(crate) use object;
