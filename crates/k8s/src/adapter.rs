//! Sends the requests that kube makes by itself, for a watcher or for discovery, through our
//! client.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryFutureExt};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::Body;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::client::{Client, DEADLINE, Verb, next_chunk, read_body};
use crate::error::Error;

/// What an answer must keep to.
#[derive(Clone)]
pub(crate) struct Expectations {
    pub list_deadline: Duration,
    /// Of an answer that is not a watch.
    pub max_bytes: usize,
    /// When the API server is asked to end a watch.
    pub watch_length: Duration,
    /// Is notified whenever a watch has opened, of which kube says nothing.
    pub watch_opened: Arc<Notify>,
}

impl Default for Expectations {
    fn default() -> Self {
        Self {
            list_deadline: DEADLINE,
            max_bytes: usize::MAX,
            // Spread out, so that watches that began together are not renewed together.
            watch_length: Duration::from_secs(fastrand::u64(80..95)),
            watch_opened: Arc::default(),
        }
    }
}

pub(crate) fn adapt(client: &Client, expected: Expectations) -> kube::Client {
    let (client, namespace) = (client.clone(), client.namespace());
    let service = tower::service_fn(move |request: Request<Body>| {
        let (client, expected) = (client.clone(), expected.clone());
        async move {
            // kube's `Api` tags each request with the name of its method.
            let (verb, deadline) = match request.extensions().get::<&str>() {
                Some(&"watch") => (Verb::Watch, DEADLINE),
                Some(&"list") => (Verb::List, expected.list_deadline),
                _ => (Verb::Get, DEADLINE),
            };
            let sent = Instant::now();
            let body = client.send(verb, request, deadline).await?;
            let body = if verb == Verb::Watch {
                expected.watch_opened.notify_one();
                StreamBody::new(watch_body(body, sent, expected.watch_length).left_stream())
            } else {
                StreamBody::new(whole_body(body, expected.max_bytes).right_stream())
            };
            Ok::<_, Error>(Response::new(body))
        }
    });
    kube::Client::new(service, namespace)
}

trait Frames: Stream<Item = Result<Frame<Bytes>, Error>> + Send {}
impl<S: Stream<Item = Result<Frame<Bytes>, Error>> + Send> Frames for S {}

/// In one frame. kube would gather many, and the memory of small pieces does not go back to the
/// system.
fn whole_body(body: Body, max_bytes: usize) -> impl Frames {
    let whole = read_body(body, max_bytes).map_ok(|bytes| Frame::data(bytes.into()));
    futures::stream::once(whole)
}

/// Fails unless the watch runs its full length. kube would resume one that was cut off or went
/// silent without a word, but what answers next may be a server whose etcd was restored.
fn watch_body(body: Body, sent: Instant, length: Duration) -> impl Frames {
    // kube gives up on a silent watch five seconds after its length.
    let silence = length + Duration::from_secs(3);
    futures::stream::try_unfold(body, move |mut body| async move {
        match next_chunk(&mut body, silence).await {
            Ok(Some(chunk)) => Ok(Some((Frame::data(chunk), body))),
            Ok(None) if sent.elapsed() + Duration::from_secs(1) >= length => Ok(None),
            Err(Error::TimedOut) => Err(Error::TimedOut),
            Ok(None) | Err(_) => Err(Error::WatchEnded),
        }
    })
}
