//! Asks OLM's package server what the catalogs offer.

use std::collections::BTreeMap;

use futures::StreamExt;
use plangate_api::Inventory;
use plangate_api::Kind;
use plangate_api::catalog::{CatalogPackage, PackageManifest};
use plangate_policy::{PackageLookup, PackageQuery};

use crate::client::Client;
use crate::collection::Collection;
use crate::error::Error;

/// For more packages than this, one list of the whole catalog is cheaper than a request for each.
const ASKED_BY_NAME: usize = 8;
const BATCHES_AT_ONCE: usize = 4;

pub type PackageAnswer = (PackageQuery, Result<PackageLookup, Error>);

/// Questions that one list can answer. There is at least one.
pub struct Batch(Vec<PackageQuery>);

/// Groups the questions by the catalogs that they are about. A namespace sees its own catalogs and
/// the global ones, so all that have none of their own get the same answers. Without an
/// inventory that shows the catalogs, any namespace may have some.
pub fn batches(
    keys: impl IntoIterator<Item = PackageQuery>,
    inventory: Option<&Inventory>,
) -> Vec<Batch> {
    let has_catalogs = |namespace: &str| {
        let Some(inventory) = inventory else {
            return true;
        };
        // A Subscription can tell of a catalog before its own watch does.
        let mut subscriptions = inventory.subscriptions.in_namespace(namespace).iter();
        !inventory.catalogs.in_namespace(namespace).is_empty()
            || subscriptions.any(|subscription| subscription.spec.source_namespace == namespace)
    };
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    for key in keys {
        let is_alone = key.local_only || has_catalogs(&key.namespace);
        let namespace = is_alone.then(|| key.namespace.clone());
        let catalogs = (namespace, key.source.clone(), key.local_only);
        batches.entry(catalogs).or_default().push(key);
    }
    batches.into_values().map(Batch).collect()
}

pub async fn fetch(client: &Client, batches: Vec<Batch>) -> Vec<PackageAnswer> {
    let answers = futures::stream::iter(batches).map(|batch| answer(client, batch));
    answers.buffer_unordered(BATCHES_AT_ONCE).concat().await
}

async fn answer(client: &Client, Batch(keys): Batch) -> Vec<PackageAnswer> {
    let catalog_packages = offers_by_package(client, &keys).await;
    let mut answers = Vec::new();
    for key in keys {
        let answer = match &catalog_packages {
            Ok(catalog_packages) => {
                Ok(PackageLookup::Known(catalog_packages[&key.package].clone()))
            }
            Err(error) => Err(error.clone()),
        };
        answers.push((key, answer));
    }
    answers
}

/// With an entry for each package that is asked about.
async fn offers_by_package(
    client: &Client,
    keys: &[PackageQuery],
) -> Result<BTreeMap<String, Vec<CatalogPackage>>, Error> {
    let first = &keys[0];
    let mut labels = Vec::new();
    if let Some(source) = &first.source {
        labels.push(format!("catalog={source}"));
    }
    if first.local_only {
        labels.push(format!("catalog-namespace={}", first.namespace));
    }
    let mut all = Collection::of(Kind::PackageManifest).within(Some(&first.namespace));
    if !labels.is_empty() {
        all = all.labelled(labels.join(","));
    }

    let packages = keys.iter().map(|key| (key.package.clone(), Vec::new()));
    let mut catalog_packages: BTreeMap<_, _> = packages.collect();
    let lists = if catalog_packages.len() > ASKED_BY_NAME {
        vec![all.large()]
    } else {
        catalog_packages
            .keys()
            .map(|name| all.clone().named(name))
            .collect()
    };
    for list in lists {
        for PackageManifest { meta, status } in client.list(&list).await?.items {
            if let Some(catalog_packages) = catalog_packages.get_mut(&meta.name)
                && first.covers(&status.catalog())
            {
                catalog_packages.push(status);
            }
        }
    }
    for catalog_packages in catalog_packages.values_mut() {
        catalog_packages.sort_by_key(CatalogPackage::catalog);
    }
    Ok(catalog_packages)
}
