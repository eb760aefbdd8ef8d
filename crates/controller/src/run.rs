//! Wires the controller's parts together, starts them, and stops them in order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plangate_k8s::Client;
use plangate_policy::Validity;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::admin::{Probes, Scraper, serve};
use crate::catalogs::Catalogs;
use crate::events::Events;
use crate::fence::Fence;
use crate::historian::Historian;
use crate::index::{Index, SharedIndex};
use crate::ingest::Ingest;
use crate::inspector::{Inspector, Lane};
use crate::leader::{Elector, Leadership};
use crate::metrics::Metrics;
use crate::options::Options;
use crate::queue::Queue;
use crate::reconcile::Reconciler;
use crate::status::StatusReporter;
use crate::templates::{RENDERERS, Templates};
use crate::wake::Topic;
use crate::work::Work;
use crate::writer::Writer;

const STATUS_REQUESTS: usize = 8;
const EVENT_REQUESTS: usize = 4;
const HISTORY_REQUESTS: usize = 16;
const CATALOGS_AT_ONCE: usize = 4;
/// How long the first reconciles wait for templates and catalogs. An unresolved policy would turn
/// its neighbors to `Manual` and back at every start.
const FIRST_RESOLUTION: Duration = Duration::from_secs(3);
const SHUTDOWN_STEP: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error(transparent)]
    Client(#[from] plangate_k8s::Error),
    #[error("a part of the controller has stopped")]
    Stopped,
}

/// Runs until `shutdown` is ready.
pub async fn run(
    client: Client,
    options: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), RunError> {
    let (options, metrics) = (Arc::new(options), Metrics::new());
    let counted = metrics.clone();
    let client = client.observed(move |verb, code| counted.request(verb, code));
    let (parts, probes, scraper) = wire(&client, &options, &metrics);

    let mut tasks = JoinSet::new();
    if let Some(address) = options.metrics_address {
        tasks.spawn(serve(listen(address).await?, move |path| {
            scraper.page(path)
        }));
    }
    if let Some(address) = options.probe_address {
        tasks.spawn(serve(listen(address).await?, move |path| probes.page(path)));
    }
    let (version, leader_elect) = (env!("CARGO_PKG_VERSION"), options.leader_elect);
    tracing::info!(version, leader_elect, "starting");
    parts.ingest.spawn(&mut tasks);
    for lane in [Lane::Small, Lane::Large] {
        tasks.spawn(parts.inspector.clone().run(lane));
    }

    let leadership = &parts.leadership;
    let elector = match leader_elect {
        true => Some(Elector::new(
            client.separate()?,
            options,
            leadership.clone(),
            metrics,
        )),
        false => None,
    };
    let lead = async {
        if let Some(elector) = &elector {
            return elector.run(|| parts.take_over()).await;
        }
        leadership.lead_unopposed();
        parts.take_over();
        std::future::pending().await
    };
    tasks.spawn(parts.clone().work_off_queues());
    let outcome = tokio::select! {
        () = shutdown => Ok(()),
        () = lead => Err(RunError::Stopped),
        _ = tasks.join_next() => Err(RunError::Stopped),
    };

    tracing::info!("shutting down");
    leadership.resign();
    // A write that may still land keeps the Lease ours until it expires.
    let drained = timeout(SHUTDOWN_STEP, parts.reconciler.drain()).await;
    if drained.is_ok()
        && let Some(elector) = elector
    {
        timeout(SHUTDOWN_STEP, elector.release()).await.ok();
    }
    outcome
}

async fn listen(address: SocketAddr) -> Result<TcpListener, RunError> {
    let listener = TcpListener::bind(address).await;
    listener.map_err(|error| RunError::Listen(address, error))
}

/// Only this module knows them all. Each part is given the few that it uses.
struct Parts {
    index: SharedIndex,
    work: Arc<Work>,
    leadership: Arc<Leadership>,
    ingest: Ingest,
    templates: Arc<Templates>,
    catalogs: Arc<Catalogs>,
    inspector: Arc<Inspector>,
    reconciler: Arc<Reconciler>,
    reporter: Arc<StatusReporter>,
    events: Arc<Events>,
    historian: Arc<Historian>,
}

fn wire(
    client: &Client,
    options: &Arc<Options>,
    metrics: &Arc<Metrics>,
) -> (Arc<Parts>, Probes, Scraper) {
    let index = Arc::new(Mutex::new(Index::new(options.clone())));
    let (work, leadership) = (Work::new(), Arc::new(Leadership::default()));
    let writer = Arc::new(Writer {
        client: client.clone(),
        leadership: leadership.clone(),
        index: index.clone(),
        work: work.clone(),
    });
    let templates = Templates::new(client.clone(), index.clone(), work.clone());
    let fence = Arc::new(Fence::new(&writer, templates.clone()));
    let events = Arc::new(Events {
        writer: writer.clone(),
        index: index.clone(),
        work: work.clone(),
        leadership: leadership.clone(),
        metrics: metrics.clone(),
        queue: Queue::default(),
    });
    let reporter = Arc::new(StatusReporter {
        writer: writer.clone(),
        events: events.clone(),
        index: index.clone(),
        work: work.clone(),
        leadership: leadership.clone(),
        metrics: metrics.clone(),
        retries: Mutex::default(),
    });
    let probes = Probes {
        index: index.clone(),
        work: work.clone(),
        leadership: leadership.clone(),
        fence: fence.clone(),
    };
    let scraper = Scraper {
        client: client.clone(),
        index: index.clone(),
        leadership: leadership.clone(),
        metrics: metrics.clone(),
        reporter: reporter.clone(),
    };
    let parts = Parts {
        ingest: Ingest {
            client: client.clone(),
            index: index.clone(),
            work: work.clone(),
            metrics: metrics.clone(),
        },
        catalogs: Arc::new(Catalogs {
            client: client.clone(),
            index: index.clone(),
            work: work.clone(),
            metrics: metrics.clone(),
            backoffs: Mutex::default(),
        }),
        inspector: Arc::new(Inspector {
            client: client.clone(),
            index: index.clone(),
            work: work.clone(),
            large: Mutex::default(),
            gathered: Mutex::default(),
            last_plan: Default::default(),
        }),
        historian: Arc::new(Historian {
            writer: writer.clone(),
            metrics: metrics.clone(),
            backoffs: Mutex::default(),
        }),
        reconciler: Arc::new(Reconciler::new(&writer, fence, events.clone(), metrics)),
        index,
        work,
        leadership,
        templates,
        reporter,
        events,
    };
    (Arc::new(parts), probes, scraper)
}

impl Parts {
    fn take_over(&self) {
        self.reconciler.forget_everything();
        self.work.wake(self.index.lock().take_over(Instant::now()));
    }

    async fn work_off_queues(self: Arc<Self>) {
        let Self {
            work,
            reconciler,
            reporter,
            events,
            catalogs,
            templates,
            historian,
            ..
        } = &*self;
        let reconciles = async {
            self.wait_for_the_whole_picture().await;
            // Its own permits bound what they send.
            work.reconciles
                .run(usize::MAX, |key, asked| {
                    reconciler.clone().reconcile(key, asked)
                })
                .await;
        };
        tokio::join!(
            reconciles,
            work.statuses
                .run(STATUS_REQUESTS, |policy, _| reporter.clone().report(policy)),
            events
                .queue
                .run(EVENT_REQUESTS, |event, _| events.clone().send(event)),
            work.catalogs
                .run(CATALOGS_AT_ONCE, |query, _| catalogs.clone().refresh(query)),
            work.histories
                .run(HISTORY_REQUESTS, |task, _| historian.clone().run(task)),
            work.renders
                .run(RENDERERS, |policy, _| templates.clone().render(policy)),
        );
    }

    async fn wait_for_the_whole_picture(&self) {
        let is_listed = || self.index.lock().watches.are_all_listed();
        self.work.until(Topic::Startup, is_listed).await;
        let is_resolved = || {
            let index = self.index.lock();
            !index
                .policies
                .iter()
                .any(|it| matches!(it.resolved.validity, Validity::Pending(_)))
        };
        timeout(
            FIRST_RESOLUTION,
            self.work.until(Topic::Startup, is_resolved),
        )
        .await
        .ok();

        let mut index = self.index.lock();
        tracing::info!(
            policies = index.policies.names().len(),
            "the caches are synced"
        );
        self.work.wake(index.start());
    }
}
