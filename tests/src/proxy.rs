//! A proxy in front of the real API server that records requests and injects faults.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use http::{Request, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api::Api;
use crate::https::{Reply, Server, Target, failure, reply};
use crate::wait::eventually;

/// The kinds of which a namespaced proxy shows one namespace only.
const NAMESPACED: [&str; 6] = [
    "operatorpolicies",
    "subscriptions",
    "installplans",
    "clusterserviceversions",
    "operatorgroups",
    "deployments",
];

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Keeps requests, and the events of watches that are already open, until the rule is dropped.
    Hold,
    /// Delays requests, and each batch of events of open watches.
    Delay(Duration),
    /// Never forwards the request and never answers.
    Hang,
    /// Answers with this status. A 429 carries `Retry-After: 1`.
    Status(u16),
    /// Forwards the request, and then closes the connection without the reply.
    DropReply,
}

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct RecordedRequest {
    pub target: Target,
    pub body: Value,
    pub at: Instant,
    /// The status of the reply, once there is one.
    pub code: Option<u16>,
}

struct Injection {
    matches: Box<dyn Fn(&Target) -> bool + Send + Sync>,
    fault: Fault,
    limit: usize,
    hits: AtomicUsize,
    /// Closed when the rule is dropped.
    lifted: watch::Sender<()>,
}

/// A fault in force, until this is dropped.
#[must_use = "the fault ends when the rule is dropped"]
pub struct Rule(Arc<Injection>);

impl Rule {
    pub fn hits(&self) -> usize {
        self.0.hits.load(Ordering::SeqCst).min(self.0.limit)
    }

    /// Waits until the fault has struck.
    pub async fn hit(&self) -> Result<()> {
        eventually(
            &format!("a request to meet the fault {:?}", self.0.fault),
            || async { Ok(self.hits() > 0) },
        )
        .await
    }
}

struct State {
    upstream: Api,
    only_namespace: Option<String>,
    rules: Mutex<Vec<Weak<Injection>>>,
    seen: Mutex<Vec<RecordedRequest>>,
    expiry: watch::Sender<()>,
}

pub struct Proxy {
    state: Arc<State>,
    server: Server,
}

impl Proxy {
    /// Clients keep their own credentials. With `only_namespace`, cluster-wide lists and watches of
    /// policies and OLM's objects show that namespace only, so that several controllers can share a
    /// cluster without meeting.
    pub async fn start(api: &Api, only_namespace: Option<&str>) -> Result<Self> {
        let state = Arc::new(State {
            upstream: api.with_token(None)?,
            only_namespace: only_namespace.map(str::to_owned),
            rules: Mutex::default(),
            seen: Mutex::default(),
            expiry: watch::Sender::new(()),
        });
        let serving = state.clone();
        let server = Server::start(move |request| serving.clone().handle(request)).await?;
        Ok(Self { state, server })
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.server.port)
    }

    /// Applies a fault to every matching request. The oldest matching rule wins.
    pub fn inject(
        &self,
        fault: Fault,
        matches: impl Fn(&Target) -> bool + Send + Sync + 'static,
    ) -> Rule {
        self.inject_times(usize::MAX, fault, matches)
    }

    /// Applies a fault to the next `limit` matching requests.
    pub fn inject_times(
        &self,
        limit: usize,
        fault: Fault,
        matches: impl Fn(&Target) -> bool + Send + Sync + 'static,
    ) -> Rule {
        let lifted = watch::Sender::new(());
        let rule = Arc::new(Injection {
            matches: Box::new(matches),
            fault,
            limit,
            hits: 0.into(),
            lifted,
        });
        self.state.rules.lock().push(Arc::downgrade(&rule));
        Rule(rule)
    }

    /// Ends every open watch with 410 Gone, dropping the events that it was holding.
    pub fn expire_watches(&self) {
        self.state.expiry.send_replace(());
    }

    pub fn requests(&self) -> Vec<RecordedRequest> {
        self.state.seen.lock().clone()
    }

    /// The requests that change something, apart from the Lease.
    pub fn writes(&self) -> Vec<RecordedRequest> {
        self.requests()
            .into_iter()
            .filter(|seen| seen.target.is_write() && seen.target.resource != "leases")
            .collect()
    }
}

impl State {
    /// Waits out any `Hold` or `Delay`, and returns a fault of another kind. Only those two apply
    /// to events.
    async fn meet(&self, target: &Target, is_event: bool) -> Option<Fault> {
        let (fault, mut lifted) = self
            .rules
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .find_map(|rule| {
                let applies = (!is_event || matches!(rule.fault, Fault::Hold | Fault::Delay(_)))
                    && (rule.matches)(target);
                (applies && rule.hits.fetch_add(1, Ordering::SeqCst) < rule.limit)
                    .then(|| (rule.fault, rule.lifted.subscribe()))
            })?;
        match fault {
            Fault::Hold => drop(lifted.changed().await),
            Fault::Delay(delay) => tokio::time::sleep(delay).await,
            other => return Some(other),
        }
        None
    }

    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let target = Target::parse(head.method.as_str(), &head.uri);
        let index = {
            let (mut seen, body) = (
                self.seen.lock(),
                serde_json::from_slice(&body).unwrap_or_default(),
            );
            seen.push(RecordedRequest {
                target: target.clone(),
                body,
                at: Instant::now(),
                code: None,
            });
            seen.len() - 1
        };
        let fault = self.meet(&target, false).await;
        match fault {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Status(code)) => {
                self.seen.lock()[index].code = Some(code);
                return injected(code);
            }
            _ => {}
        }
        if let Some(namespace) = &self.only_namespace
            && target.namespace.is_empty()
            && NAMESPACED.contains(&target.resource.as_str())
        {
            let (all, resource) = (format!("/{}", target.resource), &target.resource);
            head.uri = head
                .uri
                .to_string()
                .replacen(&all, &format!("/namespaces/{namespace}/{resource}"), 1)
                .parse()?;
        }
        head.headers.remove(header::HOST);
        head.headers.remove(header::ACCEPT_ENCODING);
        let (head, body) = self
            .upstream
            .send(Request::from_parts(head, body.into()))
            .await?
            .into_parts();
        self.seen.lock()[index].code = Some(head.status.as_u16());
        if matches!(fault, Some(Fault::DropReply)) {
            bail!("the reply is dropped");
        }
        let body = match target.verb == "watch" && head.status.is_success() {
            true => StreamBody::new(
                self.events(target, body)
                    .map(|lines| lines.map(Frame::data)),
            )
            .boxed_unsync(),
            false => body.map_err(anyhow::Error::from).boxed_unsync(),
        };
        Ok(Response::from_parts(head, body))
    }

    /// Passes a watch on in whole lines, so that it can be ended between any two.
    fn events(
        self: Arc<Self>,
        target: Target,
        body: kube::client::Body,
    ) -> impl futures::Stream<Item = Result<Bytes>> {
        let start = (
            self.expiry.subscribe(),
            self,
            target,
            body.into_data_stream(),
            BytesMut::new(),
        );
        futures::stream::unfold(Some(start), |open| async {
            let (mut expiry, state, target, mut chunks, mut buffer) = open?;
            let next = async {
                loop {
                    if let Some(end) = buffer.iter().rposition(|byte| *byte == b'\n') {
                        state.meet(&target, true).await;
                        return Some(Ok(buffer.split_to(end + 1).freeze()));
                    }
                    match chunks.next().await? {
                        Ok(chunk) => buffer.extend_from_slice(&chunk),
                        Err(error) => return Some(Err(error.into())),
                    }
                }
            };
            tokio::select! {
                biased;
                _ = expiry.changed() => {
                    let gone = json!({"type": "ERROR", "object": failure(410, "Expired", "too old resource version")});
                    Some((Ok(format!("{gone}\n").into()), None))
                }
                lines = next => Some((lines?, Some((expiry, state, target, chunks, buffer)))),
            }
        })
    }
}

fn injected(code: u16) -> Result<Reply> {
    let reason = match code {
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        _ => "InternalError",
    };
    let mut status = failure(code, reason, "injected by the fault proxy");
    if code != 429 {
        return reply(code, &status);
    }
    status["details"] = json!({"retryAfterSeconds": 1});
    let mut response = reply(code, &status)?;
    response.headers_mut().insert(header::RETRY_AFTER, 1.into());
    Ok(response)
}
