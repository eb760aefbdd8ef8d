//! The connection, and the one function through which every request goes.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::Config;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Status;
use tokio::time::timeout;

use crate::clock::Clock;
use crate::error::Error;
use crate::transport;

/// For an answer to begin, and for each further piece of it.
pub const DEADLINE: Duration = Duration::from_secs(10);
const USER_AGENT: &str = concat!("plangate/", env!("CARGO_PKG_VERSION"));
const LARGEST_ERROR: usize = 1 << 20;

/// What a request does, in the words of RBAC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

/// Is told of each request, with its status if it was answered.
type Observer = dyn Fn(Verb, Option<StatusCode>) + Send + Sync;

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    config: Arc<Config>,
    clock: Arc<Clock>,
    observer: Arc<Observer>,
}

impl Client {
    /// With no path, reads `KUBECONFIG`, the default file or the pod's credentials.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let options = KubeConfigOptions {
            context: context.map(str::to_owned),
            ..KubeConfigOptions::default()
        };
        let mut config = if let Some(path) = kubeconfig {
            let file = Kubeconfig::read_from(path).map_err(Error::credentials)?;
            let config = Config::from_custom_kubeconfig(file, &options).await;
            config.map_err(Error::credentials)?
        } else if context.is_some() {
            let config = Config::from_kubeconfig(&options).await;
            config.map_err(Error::credentials)?
        } else {
            Config::infer().await.map_err(Error::credentials)?
        };
        // A retry could land an approval long after it was decided.
        config.default_retry = false;
        let agent = HeaderValue::from_static(USER_AGENT);
        config.headers.push((header::USER_AGENT, agent));
        let inner = transport::open(&config).map_err(Error::credentials)?;
        Ok(Self::new(inner, config))
    }

    pub(crate) fn new(inner: kube::Client, config: Config) -> Self {
        Self {
            inner,
            config: Arc::new(config),
            clock: Arc::default(),
            observer: Arc::new(|_, _| {}),
        }
    }

    pub fn observed(
        self,
        observer: impl Fn(Verb, Option<StatusCode>) + Send + Sync + 'static,
    ) -> Self {
        let observer = Arc::new(observer);
        Self { observer, ..self }
    }

    /// A client with the same credentials, and connections of its own.
    pub fn separate(&self) -> Result<Self, Error> {
        let inner = transport::open(&self.config).map_err(Error::credentials)?;
        Ok(Self {
            inner,
            ..self.clone()
        })
    }

    /// The kubeconfig context's namespace, or the pod's.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// The time by the API server's clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Sends a request once, and returns the body of a successful answer unread.
    pub(crate) async fn send(
        &self,
        verb: Verb,
        request: Request<Body>,
        deadline: Duration,
    ) -> Result<Body, Error> {
        let sent = Timestamp::now();
        let response = match timeout(deadline, self.inner.send(request)).await {
            Ok(response) => response.map_err(Error::from),
            Err(_) => Err(Error::TimedOut),
        };
        (self.observer)(verb, response.as_ref().ok().map(|it| it.status()));
        let (head, body) = response?.into_parts();
        self.clock.adjust(&head.headers, sent);
        if head.status.is_success() {
            return Ok(body);
        }

        // kube's own error would lose this header.
        let retry_after = head.headers.get(header::RETRY_AFTER);
        let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
        let text = read_body(body, LARGEST_ERROR).await.unwrap_or_default();
        let status: Status = serde_json::from_slice(&text).unwrap_or_default();
        Err(Error::refused(
            status.with_code(head.status.as_u16()),
            Duration::from_secs(seconds.unwrap_or(0)),
        ))
    }
}

/// `None` at the end of the body.
pub(crate) async fn next_chunk(
    body: &mut Body,
    deadline: Duration,
) -> Result<Option<Bytes>, Error> {
    match timeout(deadline, body.frame()).await {
        Ok(Some(frame)) => Ok(Some(frame?.into_data().unwrap_or_default())),
        Ok(None) => Ok(None),
        Err(_) => Err(Error::TimedOut),
    }
}

pub(crate) async fn read_body(mut body: Body, max_bytes: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(&mut body, DEADLINE).await? {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(Error::TooLarge);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
