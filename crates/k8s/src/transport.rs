//! kube's client, on connections that are tuned for many small requests.

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use tower::{BoxError, ServiceBuilder};

/// hyper would let each connection keep 400 kB for good after one long answer.
const BUFFER_BYTES: usize = 32 << 10;

pub(crate) fn open(config: &Config) -> kube::Result<kube::Client> {
    // Only kube's own stack can tunnel.
    if config.proxy_url.is_some() {
        return config.clone().try_into();
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // The first request of each connection would otherwise wait 40 ms for an acknowledgement.
    tcp.set_nodelay(true);
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER_BYTES)
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}
