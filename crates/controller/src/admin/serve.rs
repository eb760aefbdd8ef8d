//! A small HTTP server for text.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

const CONNECTIONS: usize = 64;
const CONNECTION_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
pub(crate) enum Page {
    Ok,
    Metrics(String),
    /// With why.
    Unavailable(String),
    NotFound,
}

/// `page` runs on the controller's one thread, so the probes also fail when that is blocked.
pub(crate) async fn serve(
    listener: TcpListener,
    page: impl Fn(&str) -> Page + Send + Sync + 'static,
) {
    let (slots, page) = (Arc::new(Semaphore::new(CONNECTIONS)), Arc::new(page));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let page = page.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(response(page(request.uri().path()))))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            timeout(CONNECTION_TIME, connection).await.ok();
            drop(slot);
        });
    }
}

fn response(page: Page) -> Response<Full<Bytes>> {
    const TEXT: &str = "text/plain; charset=utf-8";
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let (status, content_type, body) = match page {
        Page::Ok => (StatusCode::OK, TEXT, "ok\n".into()),
        Page::Metrics(text) => (StatusCode::OK, OPEN_METRICS, text),
        Page::Unavailable(why) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n")),
        Page::NotFound => (StatusCode::NOT_FOUND, TEXT, "not found\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
