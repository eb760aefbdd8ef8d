//! Requests that cost their sender little: typed or unread answers, a bounded number at a time.

use std::collections::HashMap;

use futures::{Stream, StreamExt, TryStreamExt, stream};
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

async fn open(api: &Api, path: &str, accept: &str) -> Result<Body> {
    let response = api.send(http::Request::get(path).header("accept", accept).body(Body::empty())?).await?;
    ensure!(response.status().is_success(), "GET {path}: {}", response.status());
    Ok(response.into_body())
}

pub async fn list<T: DeserializeOwned>(api: &Api, path: &str) -> Result<List<T>> {
    Ok(serde_json::from_slice(&open(api, path, JSON).await?.collect_bytes().await?)?)
}

/// Receives an answer without looking at it.
pub async fn drain(api: &Api, path: &str, accept: &str) -> Result<()> {
    Ok(open(api, path, accept).await?.into_data_stream().try_for_each(|_| async { Ok(()) }).await?)
}

pub async fn patch(api: &Api, path: &str, patch: &Value) -> Result<()> {
    api.request("PATCH", path, "application/merge-patch+json", serde_json::to_vec(patch)?).await.map(drop)
}

/// The objects of a kind that are added or changed after a resource version.
pub async fn watch<T: DeserializeOwned>(
    api: &Api,
    kind: Kind<'static>,
    since: &str,
) -> Result<impl Stream<Item = Result<T>> + Unpin + use<T>> {
    #[derive(Deserialize)]
    struct Event<T> {
        r#type: String,
        object: T,
    }
    let path = format!("{}?watch=true&timeoutSeconds=86400&resourceVersion={since}", kind.path("", ""));
    let chunks = open(api, &path, JSON).await?.into_data_stream().map_err(std::io::Error::other);
    let lines = futures::AsyncBufReadExt::lines(Box::pin(chunks).into_async_read());
    let read = |line: std::io::Result<String>| {
        let event: Event<T> = serde_json::from_str(&line?)?;
        ensure!(event.r#type != "ERROR", "the watch failed");
        Ok((event.r#type != "DELETED").then_some(event.object))
    };
    Ok(lines.filter_map(move |line| std::future::ready(read(line).transpose())))
}

pub async fn at_once<T, F: Future<Output = Result<()>>>(
    limit: usize,
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> F,
) -> Result<()> {
    stream::iter(items).map(Ok).try_for_each_concurrent(limit, work).await
}

/// The benchmark's own writes.
pub async fn for_each<T, F: Future<Output = Result<()>>>(
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> F,
) -> Result<()> {
    at_once(DRIVER_IN_FLIGHT, items, work).await
}
