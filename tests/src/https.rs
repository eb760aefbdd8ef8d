//! A small HTTPS server on loopback, for the fault proxy and the package server.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, Uri, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::{TlsAcceptor, rustls};

use crate::process::Tasks;

pub(crate) type Reply = Response<UnsyncBoxBody<Bytes, anyhow::Error>>;

/// The self-signed certificate of every server that this process starts.
pub(crate) static IDENTITY: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> = LazyLock::new(|| {
    rcgen::generate_simple_self_signed(["127.0.0.1".to_owned(), "localhost".to_owned()])
        .expect("the names are valid")
});

/// Serves until dropped.
pub(crate) struct Server {
    pub port: u16,
    _tasks: Tasks,
}

impl Server {
    /// An error from `handle` closes the connection without a reply.
    pub async fn start<H, F>(handle: H) -> Result<Self>
    where
        H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        let key = PrivateKeyDer::Pkcs8(IDENTITY.signing_key.serialize_der().into());
        #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![IDENTITY.cert.der().clone()], key)?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let mut tasks = Tasks::new();
        tasks.spawn(async move {
            let mut connections = Tasks::new();
            while let Ok((socket, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (acceptor, service) =
                    (acceptor.clone(), hyper::service::service_fn(handle.clone()));
                connections.spawn(async move {
                    let _ = socket.set_nodelay(true);
                    if let Ok(stream) = acceptor.accept(socket).await {
                        let http = hyper::server::conn::http1::Builder::new();
                        let _ = http.serve_connection(TokioIo::new(stream), service).await;
                    }
                });
            }
        });
        Ok(Self {
            port,
            _tasks: tasks,
        })
    }
}

pub(crate) fn reply(code: u16, body: &Value) -> Result<Reply> {
    let body = Full::from(body.to_string())
        .map_err(|never| match never {})
        .boxed_unsync();
    Ok(Response::builder()
        .status(code)
        .header(header::CONTENT_TYPE, "application/json")
        .body(body)?)
}

/// The API server's way to say no.
pub(crate) fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {},
        "status": "Failure", "code": code, "reason": reason, "message": message,
    })
}

/// What a Kubernetes request is about, in the words of RBAC. Absent parts are empty.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub verb: String,
    /// With its subresource, as in `installplans/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub query: BTreeMap<String, String>,
}

impl Target {
    pub(crate) fn parse(method: &str, uri: &Uri) -> Self {
        let query: BTreeMap<_, _> = form_urlencoded::parse(uri.query().unwrap_or("").as_bytes())
            .into_owned()
            .collect();
        let segments: Vec<_> = uri.path().split('/').skip(1).collect();
        let (namespace, rest) = match &segments[..] {
            ["api", _, "namespaces", namespace, rest @ ..]
            | ["apis", _, _, "namespaces", namespace, rest @ ..]
                if !rest.is_empty() =>
            {
                (*namespace, rest)
            }
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => ("", rest),
            _ => ("", &[][..]),
        };
        let (resource, name) = match rest {
            [] => (String::new(), ""),
            [resource] => (resource.to_string(), ""),
            [resource, name] => (resource.to_string(), *name),
            [resource, name, part, ..] => (format!("{resource}/{part}"), *name),
        };
        let verb = match method {
            "GET"
                if query
                    .get("watch")
                    .is_some_and(|watch| watch == "true" || watch == "1") =>
            {
                "watch"
            }
            "GET" if name.is_empty() => "list",
            "POST" => "create",
            "PUT" => "update",
            other => other,
        };
        Self {
            verb: verb.to_lowercase(),
            resource,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            query,
        }
    }

    pub fn is(&self, verb: &str, resource: &str) -> bool {
        self.verb == verb && self.resource == resource
    }

    /// The write by which plangate makes sure that its watch on policies is current.
    pub fn is_marker(&self) -> bool {
        self.query
            .get("fieldManager")
            .is_some_and(|manager| manager == "plangate-marker")
    }

    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }
}
