//! Requests to the API server, each with a deadline and none retried.
//!
//! kube's own retries could land a write long after it was decided, and its typed lists hold the whole response in
//! memory. So only its connection and credentials are used.

mod error;
mod items;
mod path;

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, header};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::{
    Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use plangate_api::Object;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde_json::Value;
use tokio::time::timeout;

pub use self::{error::Error, path::Path};
use self::{error::unreachable, items::Items};

/// For one request, and for each piece of a list.
pub(crate) const DEADLINE: Duration = Duration::from_secs(10);
/// For a whole list, which the API server gathers before it sends the first byte.
const LIST_DEADLINE: Duration = Duration::from_secs(60);

/// A request's method and the type of its body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Create,
    Update,
    MergePatch,
    JsonPatch,
    Apply,
    Delete,
}

pub(crate) type RequestCounts = Family<[(&'static str, String); 2], Counter>;

pub struct Client {
    inner: kube::Client,
    config: Config,
    pub(crate) requests: RequestCounts,
    /// The API server's clock less ours, in seconds, where they differ by more than the header's precision.
    skew: AtomicI64,
}

impl Client {
    /// With no path, reads `KUBECONFIG`, the default file or the pod's credentials.
    pub async fn connect(
        kubeconfig: Option<&std::path::Path>,
        context: Option<String>,
    ) -> Result<Self, Error> {
        let failed = |error: &dyn std::error::Error| Error::Credentials(error.to_string());
        let options = KubeConfigOptions {
            context,
            ..KubeConfigOptions::default()
        };
        let mut config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| failed(&error))?;
                Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(|error| failed(&error))?
            }
            None if options.context.is_some() => Config::from_kubeconfig(&options)
                .await
                .map_err(|error| failed(&error))?,
            None => Config::infer().await.map_err(|error| failed(&error))?,
        };
        config.default_retry = false;
        config.headers.push((
            header::USER_AGENT,
            HeaderValue::from_static(concat!("plangate/", env!("CARGO_PKG_VERSION"))),
        ));
        Self::new(config, RequestCounts::default())
    }

    pub(crate) fn new(config: Config, requests: RequestCounts) -> Result<Self, Error> {
        let inner = kube::Client::try_from(config.clone())
            .map_err(|error| Error::Credentials(error.to_string()))?;
        Ok(Self {
            inner,
            config,
            requests,
            skew: AtomicI64::new(0),
        })
    }

    /// A client with the same credentials and connections of its own.
    pub(crate) fn separate(&self) -> Result<Self, Error> {
        Self::new(self.config.clone(), self.requests.clone())
    }

    /// The kubeconfig context's namespace, or the pod's.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// The time by the API server's clock, which stamps the plans that our own marks are compared with.
    pub fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        now.checked_add(SignedDuration::from_secs(self.skew.load(Ordering::Relaxed)))
            .unwrap_or(now)
    }

    fn note_clock(&self, headers: &HeaderMap, sent: Timestamp) {
        let date = headers
            .get(header::DATE)
            .and_then(|date| date.to_str().ok());
        let Some(theirs) = date.and_then(|date| {
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(date)
                .ok()
        }) else {
            return;
        };
        // Only a prompt answer tells when it was stamped.
        if Timestamp::now().duration_since(sent) < SignedDuration::from_secs(1) {
            let skew = theirs.duration_since(sent).as_secs();
            self.skew
                .store(if skew.abs() > 2 { skew } else { 0 }, Ordering::Relaxed);
        }
    }

    /// Sends a request, and returns the body of a successful response unread.
    async fn open(
        &self,
        verb: &'static str,
        method: Method,
        path: &Path,
        body: Option<(&str, Vec<u8>)>,
        deadline: Duration,
    ) -> Result<Body, Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(path.uri())
            .header(header::ACCEPT, path.accept(verb == "list"));
        if let Some((content_type, _)) = body {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let request = request.body(body.map_or_else(Body::empty, |(_, bytes)| bytes.into()));
        let request =
            request.map_err(|error| Error::Unmet(format!("cannot form a request: {error}")))?;
        let sent = Timestamp::now();
        let response = timeout(deadline, self.inner.send(request))
            .await
            .map_err(|_| Error::TimedOut)
            .and_then(|r| r.map_err(unreachable));
        let code = response.as_ref().map_or("error".into(), |response| {
            response.status().as_u16().to_string()
        });
        self.requests
            .get_or_create(&[("verb", verb.into()), ("code", code)])
            .inc();
        let (head, body) = response?.into_parts();
        self.note_clock(&head.headers, sent);
        if head.status.is_success() {
            return Ok(body);
        }
        let seconds = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let text = read_all(body).await.unwrap_or_default();
        Err(Error::from_status(
            head.status.as_u16(),
            &text,
            Duration::from_secs(seconds.unwrap_or(0)),
        ))
    }

    pub async fn get(&self, path: &Path) -> Result<Value, Error> {
        Ok(serde_json::from_slice(
            &read_all(self.open("get", Method::GET, path, None, DEADLINE).await?).await?,
        )?)
    }

    /// Returns the object as written. The API server is told the deadline, so that it gives up when we do.
    pub(crate) async fn write(
        &self,
        verb: Verb,
        path: Path,
        body: &impl serde::Serialize,
        deadline: Duration,
    ) -> Result<String, Error> {
        let (label, method, content_type) = match verb {
            Verb::Create => ("create", Method::POST, "application/json"),
            Verb::Update => ("update", Method::PUT, "application/json"),
            Verb::MergePatch => ("patch", Method::PATCH, "application/merge-patch+json"),
            Verb::JsonPatch => ("patch", Method::PATCH, "application/json-patch+json"),
            Verb::Apply => ("patch", Method::PATCH, "application/apply-patch+yaml"),
            Verb::Delete => ("delete", Method::DELETE, "application/json"),
        };
        let path = path.with("timeout", &format!("{}ms", deadline.as_millis().max(1)));
        let body = self
            .open(
                label,
                method,
                &path,
                Some((content_type, serde_json::to_vec(body)?)),
                deadline,
            )
            .await?;
        Ok(text(&read_all(body).await?)?.to_owned())
    }

    /// Hands each item of a list to `each` as it arrives, and returns the list's resource version.
    pub async fn list_raw(
        &self,
        path: &Path,
        max_bytes: usize,
        mut each: impl FnMut(&str),
    ) -> Result<String, Error> {
        let deadline = if path.is_heavy() {
            LIST_DEADLINE
        } else {
            DEADLINE
        };
        let mut body = self.open("list", Method::GET, path, None, deadline).await?;
        let (mut items, mut size) = (Items::default(), 0_usize);
        while let Some(chunk) = next_chunk(&mut body, DEADLINE).await? {
            size = size.saturating_add(chunk.len());
            if size > max_bytes {
                return Err(Error::TooLarge(max_bytes));
            }
            items.feed(&chunk, |item| text(item).map(&mut each))?;
        }
        let envelope: Value = serde_json::from_slice(items.envelope())?;
        Ok(envelope["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }

    /// The objects at `path` that can be read.
    pub async fn list<T: Object>(&self, path: &Path) -> Result<Vec<T>, Error> {
        let mut objects = Vec::new();
        self.list_raw(path, usize::MAX, |item| objects.extend(read_or_warn(item)))
            .await?;
        Ok(objects)
    }

    pub(crate) async fn watch(&self, path: &Path) -> Result<Body, Error> {
        self.open("watch", Method::GET, path, None, DEADLINE).await
    }
}

pub(crate) fn read_or_warn<T: Object>(json: &str) -> Option<T> {
    plangate_api::read(json)
        .inspect_err(|error| tracing::warn!(kind = %T::KIND, ?error, "ignoring a malformed object"))
        .ok()
}

pub(crate) fn text(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|error| Error::Unreadable(error.to_string()))
}

/// `None` at the end of the body.
pub(crate) async fn next_chunk(
    body: &mut Body,
    patience: Duration,
) -> Result<Option<Bytes>, Error> {
    let frame = timeout(patience, body.frame())
        .await
        .map_err(|_| Error::TimedOut)?
        .transpose()
        .map_err(unreachable)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn read_all(body: Body) -> Result<Bytes, Error> {
    timeout(DEADLINE, body.collect_bytes())
        .await
        .map_err(|_| Error::TimedOut)?
        .map_err(unreachable)
}
