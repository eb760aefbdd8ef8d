//! A Kubernetes client for plain JSON objects.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use http::{Request, Response, header};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use crate::json::Object;
use crate::kind::{CRD, Kind, NAMESPACE};
use crate::wait::{eventually, patience};

/// The API server's refusal of a request.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Refusal {}

/// The HTTP status behind an error, if the API server refused.
pub fn refusal_code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.code)
}

/// Turns a refusal with this status into `None`.
pub fn tolerate<T>(code: u16, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if refusal_code(&error) == Some(code) => Ok(None),
        other => other.map(Some),
    }
}

/// An empty namespace means the whole cluster. Writes are validated strictly, as kubectl's are.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    config: std::sync::Arc<kube::Config>,
}

impl Api {
    pub fn new(config: kube::Config) -> Result<Self> {
        // Built by hand for TCP_NODELAY, and so that no proxy or retry comes between a test and the
        // server.
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = config.rustls_https_connector_with_connector(tcp)?;
        let service = tower::ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(config.extra_headers_layer()?)
            .option_layer(config.auth_layer()?)
            .map_err(tower::BoxError::from)
            .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(tls));
        Ok(Self {
            client: kube::Client::new(service, "default"),
            config: config.into(),
        })
    }

    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        Self::new(
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?,
        )
    }

    /// The same server as any other user, who need not exist.
    pub fn as_user(&self, user: &str, groups: &[&str]) -> Result<Self> {
        let mut config = (*self.config).clone();
        config.auth_info.impersonate = Some(user.to_owned());
        config.auth_info.impersonate_groups =
            Some(groups.iter().map(ToString::to_string).collect());
        Self::new(config)
    }

    /// The same server with a bearer token, or with no credentials.
    pub fn with_token(&self, token: Option<&str>) -> Result<Self> {
        let auth_info = kube::config::AuthInfo {
            token: token.map(Into::into),
            ..Default::default()
        };
        let mut config = (*self.config).clone();
        config.auth_info = auth_info;
        Self::new(config)
    }

    /// Any request, with the response left unread.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>> {
        Ok(self.client.send(request).await?)
    }

    /// Any request, answered as text.
    pub async fn request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<String> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type);
        let exchange = async {
            let response = self
                .send(
                    request
                        .header(header::USER_AGENT, "harness")
                        .body(body.into())?,
                )
                .await?;
            let status = response.status();
            let text = String::from_utf8(response.into_body().collect_bytes().await?.into())?;
            if status.is_success() {
                return Ok(text);
            }
            let parsed: Value = serde_json::from_str(&text).unwrap_or_default();
            let message = parsed["message"].as_str().map_or(text, str::to_owned);
            Err(anyhow::Error::new(Refusal {
                code: status.as_u16(),
                message,
            }))
        };
        let answer = tokio::time::timeout(patience(), exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()));
        answer.with_context(|| format!("{method} {path}"))
    }

    /// Any JSON request. A `PATCH` is a merge patch, and a null body is none.
    pub async fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let content_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            serde_json::to_vec(body)?
        };
        Ok(serde_json::from_str(
            &self.request(method, path, content_type, body).await?,
        )?)
    }

    pub async fn get(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Value> {
        self.call("GET", &kind.path(namespace, name), &Value::Null)
            .await
    }

    pub async fn find(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Option<Value>> {
        tolerate(404, self.get(kind, namespace, name).await)
    }

    pub async fn list(&self, kind: Kind<'_>, namespace: &str) -> Result<Vec<Value>> {
        // The first read of a new kind can be refused while its cache fills.
        let mut list = loop {
            match tolerate(429, self.get(kind, namespace, "").await)? {
                Some(list) => break list,
                None => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        };
        Ok(take_items(kind, &mut list))
    }

    /// Creates the object, and then gives it its status if it has one.
    pub async fn create(&self, object: &Value) -> Result<Value> {
        let (kind, namespace) = (Kind::of(object), object.namespace());
        let path = format!("{}?fieldValidation=Strict", kind.path(namespace, ""));
        let created = self.call("POST", &path, object).await?;
        match object.get("status") {
            Some(status) => {
                self.patch_status(kind, namespace, created.name(), status.clone())
                    .await
            }
            None => Ok(created),
        }
    }

    /// Server-side apply, forced: fields that an earlier call set and this one leaves out are
    /// removed.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let path = Kind::of(object).path(object.namespace(), object.name());
        let path = format!("{path}?fieldManager=harness&force=true&fieldValidation=Strict");
        let text = self
            .request(
                "PATCH",
                &path,
                "application/apply-patch+yaml",
                serde_json::to_vec(object)?,
            )
            .await?;
        Ok(serde_json::from_str(&text)?)
    }

    /// A JSON merge patch.
    pub async fn patch(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        patch: Value,
    ) -> Result<Value> {
        self.call(
            "PATCH",
            &format!("{}?fieldValidation=Strict", kind.path(namespace, name)),
            &patch,
        )
        .await
    }

    /// A JSON merge patch of `status`.
    pub async fn patch_status(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        status: Value,
    ) -> Result<Value> {
        self.call(
            "PATCH",
            &format!("{}/status", kind.path(namespace, name)),
            &json!({"status": status}),
        )
        .await
    }

    /// Deletes the object if it exists. An empty name deletes all of the kind in the namespace.
    pub async fn delete(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<()> {
        tolerate(
            404,
            self.call("DELETE", &kind.path(namespace, name), &Value::Null)
                .await,
        )
        .map(drop)
    }

    /// Creates the namespace unless it exists.
    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        tolerate(409, self.create(&NAMESPACE.object("", name)).await).map(drop)
    }

    /// Applies CRDs, and waits until their kinds can be read.
    pub async fn install_crds(&self, crds: &[Value]) -> Result<()> {
        for crd in crds {
            self.apply(crd).await?;
        }
        for crd in crds {
            self.await_crd(crd.name()).await?;
        }
        Ok(())
    }

    /// Waits until the kind of this CRD can be read.
    pub async fn await_crd(&self, name: &str) -> Result<()> {
        eventually(&format!("{name} to be served"), || async {
            let crd = self.get(CRD, "", name).await?;
            let (group, version) = (crd.text("/spec/group"), crd.text("/spec/versions/0/name"));
            let path = format!(
                "/apis/{group}/{version}/{}?resourceVersion=0",
                crd.text("/spec/names/plural")
            );
            self.call("GET", &path, &Value::Null).await.map(|_| true)
        })
        .await
    }

    /// A token of a ServiceAccount, good for a day.
    pub async fn service_account_token(&self, namespace: &str, name: &str) -> Result<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let reply = self
            .call(
                "POST",
                &path,
                &json!({"spec": {"expirationSeconds": 86_400}}),
            )
            .await?;
        Ok(reply.text("/status/token").to_owned())
    }

    /// Whether this client may do something, given as the `resourceAttributes` of an access review.
    pub async fn may(&self, attributes: Value) -> Result<bool> {
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let reply = self
            .call(
                "POST",
                "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                &review,
            )
            .await?;
        Ok(reply["status"]["allowed"] == true)
    }

    /// The watch events (`type` and `object`) after a resource version, until the server ends the
    /// watch.
    pub async fn watch(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        since: u64,
    ) -> Result<BoxStream<'static, Result<Value>>> {
        let path = format!(
            "{}?watch=true&resourceVersion={since}",
            kind.path(namespace, "")
        );
        let lines = self
            .client
            .request_stream(Request::get(path).body(Vec::new())?)
            .await?
            .lines();
        Ok(lines.map(|line| Ok(serde_json::from_str(&line?)?)).boxed())
    }
}

/// The items of a list, each with its kind: lists of built-in kinds leave that out.
pub(crate) fn take_items(kind: Kind, list: &mut Value) -> Vec<Value> {
    let items = list["items"]
        .as_array_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    items
        .into_iter()
        .map(|item| item.with(json!({"apiVersion": kind.api_version, "kind": kind.kind})))
        .collect()
}
