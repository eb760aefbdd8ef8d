//! Lets kube list and watch slim views in place of whole objects.

use std::borrow::Cow;
use std::fmt;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Resource;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use plangate_api::catalog::{CatalogSource, PackageManifest};
use plangate_api::history::History;
use plangate_api::olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{Meta, Policy};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// What is kept of an object.
pub trait View: Clone + Send + Sync + 'static {
    fn read(json: &str) -> serde_json::Result<Self>;

    /// Where it has one, which saves reading the object a second time.
    fn resource_version(&self) -> Option<&str> {
        None
    }

    /// What it counts against a collection's limit.
    fn bytes(&self) -> usize {
        0
    }
}

macro_rules! slim_views {
    ($($view:ty),*) => {$(
        impl View for $view {
            fn read(json: &str) -> serde_json::Result<Self> {
                plangate_api::read(json)
            }

            fn resource_version(&self) -> Option<&str> {
                Some(&self.meta.resource_version)
            }
        }
    )*};
}

slim_views!(
    CatalogSource,
    Crd,
    Csv,
    Deployment,
    Namespace,
    OperatorGroup
);
slim_views!(History, PackageManifest, Plan, Policy, Subscription);

impl View for Meta {
    fn read(json: &str) -> serde_json::Result<Self> {
        Ok(serde_json::from_str::<WithMetadata<Self>>(json)?.metadata)
    }

    fn resource_version(&self) -> Option<&str> {
        Some(&self.resource_version)
    }
}

impl View for Lease {
    fn read(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }
}

impl View for Value {
    fn read(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }
}

#[derive(Deserialize)]
struct WithMetadata<T> {
    metadata: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

/// A view as a kube resource. Reading it never fails: one object that kube could not parse would
/// fail its whole list, and with it every policy's veto.
#[derive(Clone)]
pub(crate) struct Wire<T, const METADATA_ONLY: bool = false> {
    /// Only the resource version, from which kube resumes a watch.
    metadata: Box<ObjectMeta>,
    /// `None` for an object of which nothing can be read.
    pub view: Option<T>,
}

impl<'de, T: View, const METADATA_ONLY: bool> Deserialize<'de> for Wire<T, METADATA_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let view = match T::read(json) {
            Ok(view) => Some(view),
            Err(error) => {
                let view = std::any::type_name::<T>();
                tracing::warn!(view, ?error, "ignoring a malformed object");
                None
            }
        };
        let resource_version = match view.as_ref().and_then(T::resource_version) {
            Some(version) => Some(version.to_owned()),
            None => resource_version_of(json),
        };
        let metadata = Box::new(ObjectMeta {
            resource_version,
            ..ObjectMeta::default()
        });
        Ok(Self { metadata, view })
    }
}

fn resource_version_of(json: &str) -> Option<String> {
    let object: WithMetadata<Version> = serde_json::from_str(json).ok()?;
    Some(object.metadata.resource_version)
}

impl<T, const METADATA_ONLY: bool> fmt::Debug for Wire<T, METADATA_ONLY> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.resource_version.fmt(f)
    }
}

impl<T, const METADATA_ONLY: bool> Resource for Wire<T, METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
