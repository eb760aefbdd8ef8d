//! Catalogs, and the set of them that a cluster is served.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use parking_lot::RwLock;
use serde_json::{Value, json};

use super::bundle::Bundle;
use super::unpack::unpacked;
use crate::api::Api;
use crate::json::{Object, now};
use crate::kind::CATALOG_SOURCE;

/// Catalogs in this namespace are offered in every other.
pub const GLOBAL_NAMESPACE: &str = "olm";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Ready,
    /// Its CatalogSource reports `TRANSIENT_FAILURE`, but resolution goes on.
    Unhealthy,
    /// As `Unhealthy`, and resolution fails wherever it is visible: everywhere, for a global
    /// catalog.
    Unreachable,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub namespace: String,
    pub name: String,
    /// Oldest first: the last of a channel is its head.
    pub bundles: Vec<Bundle>,
    /// By package; otherwise the default channel is that of its first bundle.
    pub default_channels: BTreeMap<String, String>,
    /// Messages by `package` or `package/channel`.
    pub deprecations: BTreeMap<String, String>,
    pub health: Health,
}

impl Catalog {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// Each bundle becomes the head of its channel.
    pub fn add(&mut self, bundles: impl IntoIterator<Item = Bundle>) {
        for mut bundle in bundles {
            if bundle.replaces.is_none() {
                let head = self.channel(&bundle.package, &bundle.channel).next();
                bundle.replaces = Some(head.map(|head| head.name.clone()).unwrap_or_default());
            }
            self.bundles.push(Bundle {
                source: self.name.clone(),
                source_namespace: self.namespace.clone(),
                ..bundle
            });
        }
    }

    pub fn with_bundles(mut self, bundles: impl IntoIterator<Item = Bundle>) -> Self {
        self.add(bundles);
        self
    }

    /// The bundle of a CSV, with its predecessor and source filled in.
    pub fn bundle(&self, csv: &str) -> Option<&Bundle> {
        self.bundles.iter().find(|bundle| bundle.name == csv)
    }

    pub(super) fn packages(&self) -> BTreeSet<&str> {
        self.bundles
            .iter()
            .map(|bundle| bundle.package.as_str())
            .collect()
    }

    pub(super) fn channels(&self, package: &str) -> BTreeSet<&str> {
        self.bundles
            .iter()
            .filter(|bundle| bundle.package == package)
            .map(|bundle| bundle.channel.as_str())
            .collect()
    }

    /// Head first.
    pub fn channel<'a>(
        &'a self,
        package: &str,
        channel: &str,
    ) -> impl Iterator<Item = &'a Bundle> + use<'a> {
        let entries = self
            .bundles
            .iter()
            .rev()
            .filter(|bundle| bundle.package == package && bundle.channel == channel);
        entries.collect::<Vec<_>>().into_iter()
    }

    pub(super) fn default_channel(&self, package: &str) -> Option<&str> {
        let first = || {
            self.bundles
                .iter()
                .find(|bundle| bundle.package == package)
                .map(|bundle| &bundle.channel)
        };
        self.default_channels
            .get(package)
            .or_else(first)
            .map(String::as_str)
    }
}

#[derive(Default)]
struct Served {
    catalogs: BTreeMap<(String, String), Arc<Catalog>>,
    /// A plan stays runnable after its bundle has left the catalog.
    ever_published: BTreeMap<[String; 3], Bundle>,
    revision: u32,
}

/// The catalogs of one cluster, read by the package server and the stand-in.
#[derive(Clone, Default)]
pub struct Catalogs(Arc<RwLock<Served>>);

impl Catalogs {
    /// Serves a catalog or its new content, and says so in its CatalogSource. Its namespace must
    /// exist.
    pub async fn publish(&self, api: &Api, catalog: Catalog) -> Result<()> {
        let (namespace, name) = (catalog.namespace.clone(), catalog.name.clone());
        self.unpack_news(api, &catalog).await?;
        let state = if catalog.health == Health::Ready {
            "READY"
        } else {
            "TRANSIENT_FAILURE"
        };
        let address = {
            let mut served = self.0.write();
            for bundle in &catalog.bundles {
                served.ever_published.insert(
                    [&namespace, &name, &bundle.name].map(String::clone),
                    bundle.clone(),
                );
            }
            served
                .catalogs
                .insert((namespace.clone(), name.clone()), catalog.into());
            served.revision += 1;
            format!("{name}-{}.example.com:50051", served.revision)
        };
        let spec = json!({"sourceType": "grpc", "address": address, "displayName": name, "publisher": "Example"});
        api.apply(&CATALOG_SOURCE.object(&namespace, &name).spec(spec))
            .await?;
        let connection =
            json!({"address": address, "lastObservedState": state, "lastConnect": now()});
        api.patch_status(
            CATALOG_SOURCE,
            &namespace,
            &name,
            json!({"connectionState": connection}),
        )
        .await
        .map(drop)
    }

    /// OLM unpacks a bundle when it first resolves it. Here that comes sooner, so that a plan which
    /// a test writes by hand has its content too.
    async fn unpack_news(&self, api: &Api, catalog: &Catalog) -> Result<()> {
        let mut news = BTreeMap::new();
        for bundle in catalog.bundles.iter().filter(|bundle| !bundle.inline) {
            let key = [&catalog.namespace, &catalog.name, &bundle.name].map(String::clone);
            let known = self
                .0
                .read()
                .ever_published
                .get(&key)
                .map(|it| it.manifests(""));
            if known != Some(bundle.manifests("")) {
                news.insert(&bundle.name, unpacked(bundle));
            }
        }
        let news: Vec<_> = news.into_values().collect();
        for some in news.chunks(16) {
            try_join_all(some.iter().map(|config_map| api.apply(config_map))).await?;
        }
        Ok(())
    }

    /// Stops serving a catalog, and deletes its CatalogSource.
    pub async fn withdraw(&self, api: &Api, namespace: &str, name: &str) -> Result<()> {
        self.0
            .write()
            .catalogs
            .remove(&(namespace.to_owned(), name.to_owned()));
        api.delete(CATALOG_SOURCE, namespace, name).await
    }

    /// The global catalogs and the namespace's own; all of them for the empty namespace.
    pub(super) fn visible_in(&self, namespace: &str) -> Vec<Arc<Catalog>> {
        let visible = |catalog: &&Arc<Catalog>| {
            namespace.is_empty()
                || [namespace, GLOBAL_NAMESPACE].contains(&catalog.namespace.as_str())
        };
        self.0
            .read()
            .catalogs
            .values()
            .filter(visible)
            .cloned()
            .collect()
    }

    /// The bundle behind the resource of a plan's step.
    pub(super) fn published(&self, resource: &Value) -> Option<Bundle> {
        let key = ["/sourceNamespace", "/sourceName", "/name"]
            .map(|field| resource.text(field).to_owned());
        self.0.read().ever_published.get(&key).cloned()
    }
}

/// The catalog that a Subscription names.
pub(super) fn source_of<'a>(
    catalogs: &'a [Arc<Catalog>],
    subscription: &Value,
) -> Option<&'a Catalog> {
    let (namespace, name) = (
        subscription.text("/spec/sourceNamespace"),
        subscription.text("/spec/source"),
    );
    catalogs
        .iter()
        .map(Arc::as_ref)
        .find(|catalog| catalog.namespace == namespace && catalog.name == name)
}

/// The channel that a Subscription follows.
pub(super) fn channel_of<'a>(catalog: &'a Catalog, subscription: &'a Value) -> &'a str {
    let default = || catalog.default_channel(subscription.text("/spec/name"));
    subscription["spec"]["channel"]
        .as_str()
        .filter(|name| !name.is_empty())
        .or_else(default)
        .unwrap_or_default()
}
