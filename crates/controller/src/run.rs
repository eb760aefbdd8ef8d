//! Starts the controller's tasks, and stops them in order.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use plangate_policy::State;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::{
    client::{self, Client},
    context::{Context, Options, PASS_REQUESTS},
    leadership::Elector,
    lookups, notices, offers, pass, reports,
    serve::{Endpoint, serve},
    watches,
};

const STATUS_REQUESTS: usize = 8;
const EVENT_REQUESTS: usize = 4;
const PACKAGE_REQUESTS: usize = 4;
/// How long the first passes wait for templates and catalogs. An unresolved policy would turn its neighbors to
/// `Manual` and back at every start.
const FIRST_RESOLUTION: Duration = Duration::from_secs(3);
const SHUTDOWN_STEP: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error(transparent)]
    Client(#[from] client::Error),
    #[error("a part of the controller has stopped")]
    Stopped,
}

/// Runs until `shutdown` is ready.
pub async fn run(
    client: Client,
    options: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), RunError> {
    let context = Arc::new(Context::new(options, client));
    let (options, mut tasks) = (&context.options, JoinSet::new());
    for (address, endpoint) in [
        (options.metrics_address, Endpoint::Metrics),
        (options.probe_address, Endpoint::Probes),
    ] {
        if let Some(address) = address {
            let listener = TcpListener::bind(address)
                .await
                .map_err(|error| RunError::Listen(address, error))?;
            tasks.spawn(serve(context.clone(), listener, endpoint));
        }
    }
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        leader_elect = options.leader_elect,
        "starting"
    );
    watches::spawn(&context, &mut tasks);
    tasks.spawn(work(context.clone()));
    let elector = options
        .leader_elect
        .then(|| Elector::new(context.clone()))
        .transpose()?;
    let lead = async {
        match &elector {
            Some(elector) => elector.run().await,
            None => {
                context.leadership.lead_unopposed();
                std::future::pending().await
            }
        }
    };
    let outcome = tokio::select! {
        () = shutdown => Ok(()),
        () = lead => Err(RunError::Stopped),
        _ = tasks.join_next() => Err(RunError::Stopped),
    };
    tracing::info!("shutting down");
    context.leadership.resign();
    // A write that may still land keeps the Lease ours until it expires.
    let drained = timeout(SHUTDOWN_STEP, context.permits.acquire_many(PASS_REQUESTS)).await;
    if let Some(elector) = elector.filter(|_| drained.is_ok()) {
        timeout(SHUTDOWN_STEP, elector.release()).await.ok();
    }
    outcome
}

async fn work(context: Arc<Context>) {
    let passes = async {
        wait_for_the_whole_picture(&context).await;
        context
            .passes
            .run(usize::MAX, |namespace, asked| {
                pass::pass(context.clone(), namespace, asked)
            })
            .await;
    };
    tokio::join!(
        passes,
        context
            .reports
            .run(STATUS_REQUESTS, |policy, _| reports::report(
                context.clone(),
                policy
            )),
        context
            .notices
            .run(EVENT_REQUESTS, |notice, _| notices::send(
                context.clone(),
                notice
            )),
        context
            .shelves
            .run(PACKAGE_REQUESTS, |shelf, _| offers::refresh(
                context.clone(),
                shelf
            )),
        context
            .renders
            .run(lookups::RENDERERS, |policy, _| lookups::render(
                context.clone(),
                policy
            )),
    );
}

async fn wait_for_the_whole_picture(context: &Context) {
    while !context.cache.lock().is_synced() {
        context.listed.notified().await;
    }
    let patience = Instant::now() + FIRST_RESOLUTION;
    let unresolved = || {
        context
            .cache
            .lock()
            .policies
            .values()
            .any(|entry| matches!(entry.reading.state, State::Pending(_)))
    };
    while unresolved() && Instant::now() < patience {
        sleep(Duration::from_millis(10)).await;
    }
    let mut cache = context.cache.lock();
    cache.started = true;
    tracing::info!(policies = cache.policies.len(), "the caches are synced");
    cache.decide_everywhere(context);
}
