//! Requests that cost their sender little: typed or unread answers, a bounded number at a time.

use std::collections::HashMap;

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use kube::client::Body;
use plangate_tests::*;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

pub const JSON: &str = "application/json";
pub const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// How many writes the benchmark itself has in flight.
const DRIVER_IN_FLIGHT: usize = 24;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub resource_version: String,
    pub labels: HashMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
pub struct List<T> {
    pub metadata: Meta,
    pub items: Vec<T>,
}

#[derive(Deserialize)]
pub struct Item<Spec, Status = IgnoredAny> {
    pub metadata: Meta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

async fn open(api: &Api, path: &str, accept: &str) -> Result<Body> {
    let response = api
        .send(
            http::Request::get(path)
                .header("accept", accept)
                .body(Body::empty())?,
        )
        .await?;
    ensure!(
        response.status().is_success(),
        "GET {path}: {}",
        response.status()
    );
    Ok(response.into_body())
}

pub async fn list<T: DeserializeOwned>(api: &Api, path: &str) -> Result<List<T>> {
    Ok(serde_json::from_slice(
        &open(api, path, JSON).await?.collect_bytes().await?,
    )?)
}

/// Receives an answer without looking at it.
pub async fn drain(api: &Api, path: &str, accept: &str) -> Result<()> {
    let mut chunks = std::pin::pin!(open(api, path, accept).await?.into_data_stream());
    while chunks.try_next().await?.is_some() {}
    Ok(())
}

pub async fn patch(api: &Api, path: &str, patch: &Value) -> Result<()> {
    api.request(
        "PATCH",
        path,
        "application/merge-patch+json",
        serde_json::to_vec(patch)?,
    )
    .await
    .map(drop)
}

/// Passes on each object of a kind that is added or changed after a resource version. It ends only
/// with an error: a busy API server drops watches, and they are resumed.
pub async fn follow<Spec: DeserializeOwned, Status: DeserializeOwned + Default>(
    api: &Api,
    kind: Kind<'_>,
    mut since: String,
    mut changed: impl FnMut(Item<Spec, Status>),
) -> Result<()> {
    #[derive(Deserialize)]
    struct Event<T> {
        r#type: String,
        object: T,
    }
    loop {
        let path = format!("{}?watch=true&resourceVersion={since}", kind.path("", ""));
        let chunks = open(api, &path, JSON)
            .await?
            .into_data_stream()
            .map_err(std::io::Error::other);
        let mut lines = Box::pin(chunks).into_async_read().lines();
        while let Some(line) = lines.try_next().await? {
            let event: Event<Item<Spec, Status>> =
                serde_json::from_str(&line).with_context(|| line.clone())?;
            since.clone_from(&event.object.metadata.resource_version);
            if event.r#type != "DELETED" {
                changed(event.object);
            }
        }
    }
}

pub async fn at_once<T, F: Future<Output = Result<()>>>(
    limit: usize,
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> F,
) -> Result<()> {
    stream::iter(items)
        .map(Ok)
        .try_for_each_concurrent(limit, work)
        .await
}

/// The benchmark's own writes.
pub async fn concurrently<T, F: Future<Output = Result<()>>>(
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> F,
) -> Result<()> {
    at_once(DRIVER_IN_FLIGHT, items, work).await
}
