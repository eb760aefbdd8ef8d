//! Reads objects once.

use kube::api::{GetParams, ObjectList};
use kube::client::Body;
use plangate_api::{Kind, ObjectKey};

use crate::client::{Client, DEADLINE, Verb, read_body};
use crate::collection::{Collection, check_segment};
use crate::error::Error;
use crate::view::{View, Wire};

pub struct List<T> {
    /// Without those that cannot be read.
    pub items: Vec<T>,
    /// The list's resource version, or 0 if that is not a number.
    pub revision: u64,
}

/// One answer of a list.
pub(crate) struct Page<T> {
    pub list: List<T>,
    /// What asks for the next one.
    pub next: Option<String>,
}

impl Client {
    pub async fn list<T: View>(&self, collection: &Collection) -> Result<List<T>, Error> {
        let _turn = collection.turn().await;
        let (mut items, mut kept_bytes, mut token) = (Vec::new(), 0, None);
        loop {
            let Page { list, next } = self.page::<T>(collection, token).await?;
            kept_bytes += list.items.iter().map(T::bytes).sum::<usize>();
            if kept_bytes > collection.kept_bytes() {
                return Err(Error::TooLarge);
            }
            items.extend(list.items);
            if next.is_none() {
                return Ok(List {
                    items,
                    revision: list.revision,
                });
            }
            token = next;
        }
    }

    pub(crate) async fn page<T: View>(
        &self,
        collection: &Collection,
        token: Option<String>,
    ) -> Result<Page<T>, Error> {
        let requests = collection.requests()?;
        let mut params = collection.list_params();
        params.continue_token = token;
        let request = if collection.metadata_only {
            requests.list_metadata(&params)?
        } else {
            requests.list(&params)?
        };
        let sent = self.send(Verb::List, request.map(Body::from), collection.deadline);
        let text = read_body(sent.await?, collection.page_bytes()).await?;
        let page: ObjectList<Wire<T>> = serde_json::from_slice(&text)?;
        let version = page.metadata.resource_version.unwrap_or_default();
        Ok(Page {
            list: List {
                items: page
                    .items
                    .into_iter()
                    .filter_map(|item| item.view)
                    .collect(),
                revision: version.parse().unwrap_or_default(),
            },
            next: page.metadata.continue_.filter(|token| !token.is_empty()),
        })
    }

    pub async fn get<T: View>(&self, kind: Kind, name: &ObjectKey) -> Result<T, Error> {
        self.get_within(kind, name, usize::MAX).await
    }

    pub(crate) async fn get_within<T: View>(
        &self,
        kind: Kind,
        name: &ObjectKey,
        max_bytes: usize,
    ) -> Result<T, Error> {
        check_segment(&name.name)?;
        let requests = Collection::of(kind).within(name.namespace()).requests()?;
        let request = requests.get(&name.name, &GetParams::default())?;
        let body = self.send(Verb::Get, request.map(Body::from), DEADLINE);
        let text = read_body(body.await?, max_bytes).await?;
        Ok(T::read(&String::from_utf8_lossy(&text))?)
    }
}
