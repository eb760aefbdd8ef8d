//! The metrics and probe endpoints.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    time::{sleep, timeout},
};

use crate::{context::Context, metrics::scrape};

/// Every request of a pass has a deadline, so one that takes this long is stuck.
const STUCK: Duration = Duration::from_secs(600);
const CONNECTIONS: usize = 64;
const CONNECTION_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(crate) enum Endpoint {
    Metrics,
    Probes,
}

/// The probes are answered on the controller's one thread, so they also fail when that is blocked.
pub(crate) async fn serve(context: Arc<Context>, listener: TcpListener, endpoint: Endpoint) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let context = context.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(&context, endpoint, request.uri().path())))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move { drop((timeout(CONNECTION_TIME, connection).await, slot)) });
    }
}

fn answer(context: &Context, endpoint: Endpoint, path: &str) -> Response<Full<Bytes>> {
    const TEXT: &str = "text/plain; charset=utf-8";
    let probe = |trouble: Option<&str>| match trouble {
        Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{trouble}\n")),
        None => (StatusCode::OK, TEXT, "ok\n".into()),
    };
    let (status, content_type, body) = match (endpoint, path) {
        (Endpoint::Metrics, "/metrics") => match scrape(context) {
            Ok(text) => (StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", text),
            Err(_) => probe(Some("cannot encode the metrics")),
        },
        (Endpoint::Probes, "/readyz") => probe(context.cache.lock().unreadiness()),
        (Endpoint::Probes, "/healthz") => {
            let longest =
                context.passes.longest_run().max(context.reports.longest_run()).max(context.renders.longest_run());
            probe((longest > STUCK).then_some("a pass is stuck"))
        }
        _ => (StatusCode::NOT_FOUND, TEXT, "not found\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}
