//! What the catalogs offer, as far as it has been asked for.

use std::collections::HashMap;

use jiff::Timestamp;
use plangate_api::{Name, catalog::Offer, text::list};

use crate::{aim::Aim, intent::is_dns_name};

/// One question to the package server. Every part is a DNS name, and so is safe in a path or a
/// selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OfferKey {
    /// Where to list. A namespace sees its own catalogs and the global ones.
    pub namespace: String,
    /// The catalog's name, where the policy states it.
    pub source: Option<String>,
    /// Only the catalogs of `namespace` itself count.
    pub local_only: bool,
    pub package: String,
}

impl OfferKey {
    pub(crate) fn new(
        package: &str,
        source: &Aim,
        source_namespace: &Aim,
        namespace: &Aim,
    ) -> Option<Self> {
        is_dns_name(package).then(|| Self {
            namespace: source_namespace
                .known()
                .or(namespace.known())
                .unwrap_or("default")
                .to_owned(),
            source: source.known().map(str::to_owned),
            local_only: source_namespace.known().is_some(),
            package: package.to_owned(),
        })
    }

    /// Whether an offer of this catalog answers the question.
    pub fn covers(&self, catalog: &Name) -> bool {
        self.source
            .as_ref()
            .is_none_or(|source| *source == catalog.name)
            && (!self.local_only || catalog.namespace == self.namespace)
    }
}

/// A key that is absent has not been answered yet.
pub type Offers = HashMap<OfferKey, Answered>;

#[derive(Clone, Debug)]
pub struct Answered {
    pub availability: Availability,
    /// When the request began, by the API server's clock.
    pub asked: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    /// One for each catalog that has the package.
    Known(Vec<Offer>),
    /// The package server did not answer, with the reason.
    Failed(String),
}

impl Availability {
    pub fn from_catalog(&self, catalog: &Name) -> Option<&Offer> {
        let Self::Known(offers) = self else {
            return None;
        };
        offers.iter().find(|offer| offer.catalog() == *catalog)
    }

    /// The one offer that defaults can come from, or why there is none.
    pub fn sole(&self, package: &str) -> Result<&Offer, String> {
        match self {
            Self::Failed(why) => Err(format!("the catalogs cannot be read: {why}")),
            Self::Known(offers) => match &offers[..] {
                [offer] => Ok(offer),
                [] => Err(format!(
                    "no catalog that fits the policy offers the package {package}"
                )),
                _ => Err(format!(
                    "several catalogs offer the package {package} ({}); choose one with source \
                     and sourceNamespace",
                    list(offers.iter().map(Offer::catalog))
                )),
            },
        }
    }
}
