//! Answers a template's look-up.
//!
//! A query can be computed from a Secret, so it is never logged, and the API server's words about
//! it are never shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::api::GroupVersionKind;
use kube::discovery::{self, verbs};
use plangate_api::ObjectKey;
use plangate_policy::is_dns_name;
use plangate_template::{Answer, LOOKUP_BYTES, LookupError, Query};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::Semaphore;

use crate::adapter::{Expectations, adapt};
use crate::client::Client;
use crate::collection::{Collection, Limit};
use crate::error::Error;
use crate::view::View;

const PAGE_SIZE: u32 = 250;
/// A page has `managedFields`, which can be as large as the rest.
const PAGE_BYTES: usize = 2 * LOOKUP_BYTES;
/// Look-ups without a name that are being listed at one time.
const LISTS_AT_ONCE: usize = 2;

/// An object as JSON text, without `managedFields`.
#[derive(Clone, Debug)]
pub struct Found {
    pub name: ObjectKey,
    pub json: Arc<str>,
}

impl View for Found {
    fn read(json: &str) -> serde_json::Result<Self> {
        type Fields<'a> = BTreeMap<String, &'a RawValue>;
        let mut object: Fields = serde_json::from_str(json)?;
        let metadata = object.get("metadata").map_or("{}", |raw| raw.get());
        let mut metadata: Fields = serde_json::from_str(metadata)?;
        metadata.remove("managedFields");
        let text = |key: &str| match metadata.get(key) {
            Some(raw) => serde_json::from_str::<String>(raw.get()),
            None => Ok(String::new()),
        };
        let name = ObjectKey::new(text("namespace")?, text("name")?);
        let metadata = to_raw_value(&metadata)?;
        object.insert("metadata".into(), &metadata);
        let json = serde_json::to_string(&object)?.into();
        Ok(Self { name, json })
    }

    fn bytes(&self) -> usize {
        self.json.len()
    }
}

/// Where a query's objects are.
pub enum Source {
    Watchable(Collection),
    /// PackageManifests, for one, can only be listed.
    Listable(Collection),
    /// Its namespace has a name that none can have.
    Nowhere,
}

#[derive(Clone)]
pub struct LookupClient {
    pub client: Client,
    turns: Arc<Semaphore>,
}

impl LookupClient {
    pub fn new(client: Client) -> Self {
        let turns = Arc::new(Semaphore::new(LISTS_AT_ONCE));
        Self { client, turns }
    }

    /// Answers it once, from the latest state.
    pub async fn fetch(&self, query: &Query) -> Answer {
        match self.discover(query).await {
            Ok(source) => self.list(&source).await,
            Err(error) => Answer::Failed(error.into()),
        }
    }

    pub async fn list(&self, source: &Source) -> Answer {
        let (Source::Watchable(collection) | Source::Listable(collection)) = source else {
            return Answer::Found(Arc::default());
        };
        match self.client.list::<Found>(collection).await {
            Ok(mut list) => {
                list.items.sort_by(|a, b| a.name.cmp(&b.name));
                Answer::Found(list.items.into_iter().map(|it| it.json).collect())
            }
            Err(error) => Answer::Failed(error.into()),
        }
    }

    pub async fn discover(&self, query: &Query) -> Result<Source, Error> {
        let api_version = query.api_version.as_str();
        // kube puts these into a path as they are.
        if !api_version.splitn(2, '/').all(is_dns_name) {
            return Err(Error::NoSuchKind);
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = GroupVersionKind::gvk(group, version, &query.kind);
        let client = adapt(&self.client, Expectations::default());
        let (resource, capabilities) = discovery::pinned_kind(&client, &kind).await?;

        let mut collection = Collection::new(resource, PAGE_SIZE);
        if capabilities.scope == discovery::Scope::Namespaced {
            if query
                .namespace
                .as_deref()
                .is_some_and(|it| !is_dns_name(it))
            {
                return Ok(Source::Nowhere);
            }
            collection = collection.within(query.namespace.as_deref());
        }
        if let Some(name) = &query.name {
            collection = collection.named(name);
        }
        if let Some(selector) = &query.selector {
            collection = collection.labelled(selector);
        }
        if query.metadata_only {
            collection = collection.metadata_only();
        }
        collection.limit = Some(Limit {
            page_bytes: PAGE_BYTES,
            kept_bytes: LOOKUP_BYTES,
            turns: query.name.is_none().then(|| self.turns.clone()),
        });
        if capabilities.supports_operation(verbs::WATCH) {
            Ok(Source::Watchable(collection))
        } else {
            Ok(Source::Listable(collection))
        }
    }
}

impl From<Error> for LookupError {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused { code: 403, .. } => Self::Forbidden,
            Error::Refused { code: 404, .. } | Error::NoSuchKind => Self::NoSuchKind,
            Error::Refused { code: 400, .. } | Error::BadRequest(_) => Self::InvalidQuery,
            Error::Refused { code, .. } => Self::Refused(code),
            Error::TooLarge => Self::TooLarge,
            _ => Self::Unreachable,
        }
    }
}
