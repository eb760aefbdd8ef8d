//! Sends a write, with a deadline that the API server knows too.

use std::time::Duration;

use http::{HeaderValue, Method, header};
use kube::client::Body;
use kube::core::{Request, request};
use plangate_api::Kind;

use crate::client::{Client, Verb, read_body};
use crate::collection::{api_resource, requests_for};
use crate::error::Error;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// kube's builder of requests about one kind.
pub fn requests(kind: Kind, namespace: Option<&str>) -> Result<Request, Error> {
    requests_for(&api_resource(kind), namespace)
}

/// A write as kube has built it.
pub struct WriteRequest(http::Request<Vec<u8>>);

impl WriteRequest {
    pub fn new(built: Result<http::Request<Vec<u8>>, request::Error>) -> Result<Self, Error> {
        Ok(Self(built?))
    }

    /// Asks for only the written object's metadata in return.
    pub fn metadata_only(mut self) -> Self {
        let accept = HeaderValue::from_static(METADATA);
        self.0.headers_mut().insert(header::ACCEPT, accept);
        self
    }
}

impl Client {
    /// Returns the answer's JSON. The API server gives up when we do, so a write cannot land after
    /// its sender has stopped leading.
    pub async fn write(&self, request: WriteRequest, deadline: Duration) -> Result<String, Error> {
        let WriteRequest(mut request) = request;
        let verb = match *request.method() {
            Method::POST => Verb::Create,
            Method::PUT => Verb::Update,
            Method::DELETE => Verb::Delete,
            _ => Verb::Patch,
        };
        // kube's parameters for writes have no timeout.
        let separator = if request.uri().query().is_some() {
            '&'
        } else {
            '?'
        };
        let millis = deadline.as_millis().max(1);
        let uri = format!("{}{separator}timeout={millis}ms", request.uri());
        let invalid = |error: http::uri::InvalidUri| request::Error::BuildRequest(error.into());
        *request.uri_mut() = uri.parse().map_err(invalid)?;

        let body = self.send(verb, request.map(Body::from), deadline).await?;
        let text = read_body(body, usize::MAX).await?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}
