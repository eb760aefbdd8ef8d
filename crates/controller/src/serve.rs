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
            std::future::ready(Ok::<_, Infallible>(answer(
                &context,
                endpoint,
                request.uri().path(),
                STUCK,
            )))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move { drop((timeout(CONNECTION_TIME, connection).await, slot)) });
    }
}

fn answer(
    context: &Context,
    endpoint: Endpoint,
    path: &str,
    stuck: Duration,
) -> Response<Full<Bytes>> {
    const TEXT: &str = "text/plain; charset=utf-8";
    let probe = |trouble: Option<&str>| match trouble {
        Some(trouble) => (
            StatusCode::SERVICE_UNAVAILABLE,
            TEXT,
            format!("{trouble}\n"),
        ),
        None => (StatusCode::OK, TEXT, "ok\n".into()),
    };
    let (status, content_type, body) = match (endpoint, path) {
        (Endpoint::Metrics, "/metrics") => match scrape(context) {
            Ok(text) => (
                StatusCode::OK,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
                text,
            ),
            Err(_) => probe(Some("cannot encode the metrics")),
        },
        (Endpoint::Probes, "/readyz") => {
            let stall = context
                .leadership
                .stall(context.options.lease_duration)
                .or_else(|| context.freshness.stall());
            probe(context.cache.lock().unreadiness().or(stall.as_deref()))
        }
        (Endpoint::Probes, "/healthz") => {
            let longest = context
                .passes
                .longest_run()
                .max(context.reports.longest_run())
                .max(context.renders.longest_run());
            probe((longest > stuck).then_some("a pass is stuck"))
        }
        _ => (StatusCode::NOT_FOUND, TEXT, "not found\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static(content_type),
    );
    response
}

#[cfg(test)]
mod tests {
    use tokio::sync::Notify;

    use super::*;
    use crate::{client::Client, context::Options};

    /// Its client is never used.
    fn context() -> Context {
        let mut config = kube::Config::new(http::Uri::from_static("https://127.0.0.1:1"));
        config.root_cert = Some(Vec::new());
        let options = Options {
            leader_elect: false,
            own_namespace: "plangate".into(),
            lease_duration: Duration::from_secs(15),
            metrics_address: None,
            probe_address: None,
            policy_namespaces: Vec::new(),
            default_namespace: None,
            history_length: 10,
            host_name: "host".into(),
        };
        Context::new(options, Client::new(config, Default::default()).unwrap())
    }

    #[tokio::test]
    async fn healthz_fails_for_as_long_as_a_pass_is_stuck() {
        let (context, release, limit) =
            (context(), Arc::new(Notify::new()), Duration::from_millis(1));
        let health = |limit| answer(&context, Endpoint::Probes, "/healthz", limit).status();
        let work = context
            .passes
            .run(1, |_, _| release.clone().notified_owned());
        let probes = async {
            assert_eq!(health(limit), StatusCode::OK);
            context.passes.push("operators".into());
            while health(limit) != StatusCode::SERVICE_UNAVAILABLE {
                sleep(limit).await;
            }
            assert_eq!(health(STUCK), StatusCode::OK);
            release.notify_one();
            context.passes.idle(STUCK).await;
            assert_eq!(health(limit), StatusCode::OK);
        };
        tokio::select! {
            () = work => unreachable!("a queue runs for ever"),
            outcome = timeout(Duration::from_secs(60), probes) => outcome.unwrap(),
        }
    }
}
