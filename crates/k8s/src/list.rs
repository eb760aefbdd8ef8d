//! Reads objects once.

use kube::api::{GetParams, ObjectList};
use kube::client::Body;
use plangate_api::{Kind, ObjectKey};

use crate::client::{Client, DEADLINE, Verb, read_body};
use crate::collection::Collection;
use crate::error::Error;
use crate::view::{View, Wire};

pub struct List<T> {
    /// Without those that cannot be read.
    pub items: Vec<T>,
    /// The list's resource version, or 0 if that is not a number.
    pub revision: u64,
}

impl Client {
    pub async fn list<T: View>(&self, collection: &Collection) -> Result<List<T>, Error> {
        let _turn = collection.turn().await;
        let requests = collection.requests()?;
        let mut params = collection.list_params();
        let (mut items, mut kept_bytes) = (Vec::new(), 0);
        loop {
            let request = if collection.metadata_only {
                requests.list_metadata(&params)?
            } else {
                requests.list(&params)?
            };
            let sent = self.send(Verb::List, request.map(Body::from), collection.deadline);
            let text = read_body(sent.await?, collection.page_bytes()).await?;
            let page: ObjectList<Wire<T>> = serde_json::from_slice(&text)?;
            for view in page.items.into_iter().filter_map(|item| item.view) {
                kept_bytes += view.bytes();
                items.push(view);
            }
            if kept_bytes > collection.kept_bytes() {
                return Err(Error::TooLarge);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page.metadata.resource_version.unwrap_or_default();
                let revision = version.parse().unwrap_or_default();
                return Ok(List { items, revision });
            }
        }
    }

    pub async fn get<T: View>(&self, kind: Kind, name: &ObjectKey) -> Result<T, Error> {
        let requests = Collection::of(kind).within(name.namespace()).requests()?;
        let request = requests.get(&name.name, &GetParams::default())?;
        let body = self.send(Verb::Get, request.map(Body::from), DEADLINE);
        let text = read_body(body.await?, usize::MAX).await?;
        Ok(T::read(&String::from_utf8_lossy(&text))?)
    }
}
