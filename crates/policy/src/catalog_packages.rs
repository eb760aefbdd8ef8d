//! What the catalogs offer, as far as it has been asked for.

use std::collections::HashMap;

use jiff::Timestamp;
use plangate_api::{ObjectKey, catalog::CatalogPackage, text::list};

use crate::{target::Target, validated::is_dns_name};

/// One question to the package server. Every part is a DNS name, and so is safe in a path or a
/// selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackageQuery {
    /// Where to list. A namespace sees its own catalogs and the global ones.
    pub namespace: String,
    /// The catalog's name, where the policy states it.
    pub source: Option<String>,
    /// Only the catalogs of `namespace` itself count.
    pub local_only: bool,
    pub package: String,
}

impl PackageQuery {
    pub(crate) fn new(
        package: &str,
        source: &Target,
        source_namespace: &Target,
        namespace: &Target,
    ) -> Option<Self> {
        is_dns_name(package).then(|| Self {
            namespace: source_namespace
                .named()
                .or(namespace.named())
                .unwrap_or("default")
                .to_owned(),
            source: source.named().map(str::to_owned),
            local_only: source_namespace.named().is_some(),
            package: package.to_owned(),
        })
    }

    /// Whether an offer of this catalog answers the question.
    pub fn covers(&self, catalog: &ObjectKey) -> bool {
        self.source
            .as_ref()
            .is_none_or(|source| *source == catalog.name)
            && (!self.local_only || catalog.namespace == self.namespace)
    }
}

/// A key that is absent has not been answered yet.
pub type PackageCache = HashMap<PackageQuery, Answered>;

#[derive(Clone, Debug)]
pub struct Answered {
    pub package_lookup: PackageLookup,
    /// When the request began, by the API server's clock.
    pub asked: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PackageLookup {
    /// One for each catalog that has the package.
    Known(Vec<CatalogPackage>),
    /// The package server did not answer, with the reason.
    Failed(String),
}

impl PackageLookup {
    pub fn from_catalog(&self, catalog: &ObjectKey) -> Option<&CatalogPackage> {
        let Self::Known(catalog_packages) = self else {
            return None;
        };
        catalog_packages
            .iter()
            .find(|catalog_package| catalog_package.catalog() == *catalog)
    }

    /// The one offer that defaults can come from, or why there is none.
    pub fn sole(&self, package: &str) -> Result<&CatalogPackage, String> {
        match self {
            Self::Failed(why) => Err(format!("the catalogs cannot be read: {why}")),
            Self::Known(catalog_packages) => match &catalog_packages[..] {
                [catalog_package] => Ok(catalog_package),
                [] => Err(format!(
                    "no catalog that fits the policy offers the package {package}"
                )),
                _ => Err(format!(
                    "several catalogs offer the package {package} ({}); choose one with source \
                     and sourceNamespace",
                    list(catalog_packages.iter().map(CatalogPackage::catalog))
                )),
            },
        }
    }
}
