//! A scripted API server, for tests with paused time and no cluster.

use std::convert::Infallible;

use bytes::Bytes;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::channel::oneshot;
use http::{Method, Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::Config;
use kube::client::Body;
use serde_json::{Value, json};

use crate::client::Client;

type Chunk = Result<Frame<Bytes>, Infallible>;

/// The requests of a client, in the order in which it makes them.
pub struct Server(UnboundedReceiver<Call>);

/// One request. It fails if it is dropped, and hangs for as long as it is kept unanswered.
pub struct Call {
    pub method: Method,
    pub uri: String,
    pub body: Value,
    reply: oneshot::Sender<Response<StreamBody<UnboundedReceiver<Chunk>>>>,
}

/// An answer that is being sent. It ends when this is dropped.
pub struct OpenAnswer(UnboundedSender<Chunk>);

pub fn connect() -> (Client, Server) {
    let (calls, received) = unbounded();
    let service = tower::service_fn(move |request: Request<Body>| {
        let calls = calls.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.unwrap_or_default();
            let (reply, response) = oneshot::channel();
            let call = Call {
                method: head.method,
                uri: head.uri.to_string(),
                body: serde_json::from_slice(&body).unwrap_or_default(),
                reply,
            };
            calls.unbounded_send(call).ok();
            response.await
        }
    });
    let config = Config::new(http::Uri::default());
    let client = Client::new(kube::Client::new(service, "default"), config);
    (client, Server(received))
}

impl Server {
    pub async fn next(&mut self) -> Call {
        self.0.next().await.expect("a client is left")
    }

    /// The next request, if one has been made.
    pub fn waiting(&mut self) -> Option<Call> {
        self.0.try_recv().ok()
    }
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.uri.contains("watch=true")
    }

    pub fn open(self, code: u16) -> OpenAnswer {
        let (chunks, body) = unbounded();
        let response = Response::builder().status(code).body(StreamBody::new(body));
        self.reply.send(response.expect("a valid status")).ok();
        OpenAnswer(chunks)
    }

    pub fn answer(self, code: u16, body: &Value) {
        self.open(code).send(body);
    }

    pub fn list(self, revision: u64, items: &[Value]) {
        let metadata = json!({"resourceVersion": revision.to_string()});
        self.answer(200, &json!({"metadata": metadata, "items": items}));
    }
}

impl OpenAnswer {
    pub fn send(&self, body: &Value) {
        self.send_text(format!("{body}\n"));
    }

    /// The type comes first, as the API server writes it.
    pub fn event(&self, r#type: &str, object: &Value) {
        self.send_text(format!("{{\"type\":\"{type}\",\"object\":{object}}}\n"));
    }

    fn send_text(&self, text: String) {
        self.0.unbounded_send(Ok(Frame::data(text.into()))).ok();
    }
}
