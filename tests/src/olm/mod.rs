//! A stand-in for OLM v0, written from recordings of the real one.
//!
//! Each namespace has a worker that makes a [`Pass`] whenever one of its objects or a catalog
//! changes. Like OLM it resolves a whole namespace at once; creates a plan, then its status, then
//! each Subscription's reference, then their conditions; and runs any approved plan. It ignores
//! `olm.constraint`, and fails a broken plan at once.

mod bundle;
mod catalog;
mod file_based;
mod install;
pub mod objects;
mod package_server;
mod pass;
mod resolve;
mod solver;
mod subscriptions;
mod unpack;
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

pub use self::bundle::{Bundle, Defect, Package, in_range};
pub use self::catalog::{Catalog, Catalogs, GLOBAL_NAMESPACE, Health};
pub use self::package_server::PackageServer;
use self::pass::Pass;
pub use self::unpack::{config_map_of, unpacked};
use crate::api::Api;
use crate::informer::Informer;
use crate::kind::{CSV, OPERATOR_GROUP, PLAN, SUBSCRIPTION};
use crate::process::Tasks;
use crate::wait::eventually;

/// How long a surplus plan lasts, which bounds the churn when more Subscriptions wait than plans
/// are kept.
const PRUNING_DELAY: Duration = Duration::from_secs(1);

struct Settings {
    paused: bool,
    pace: Duration,
    copy_into: Vec<String>,
}

struct Worker {
    /// Held during a pass.
    settings: tokio::sync::Mutex<Settings>,
    due: Notify,
    last_error: Mutex<Option<String>>,
}

#[derive(Clone)]
struct Shared {
    api: Api,
    informer: Arc<Informer>,
    catalogs: Catalogs,
    workers: Arc<Mutex<HashMap<String, Arc<Worker>>>>,
}

/// Runs until dropped.
pub struct Olm {
    pub packages: PackageServer,
    shared: Shared,
    wake: mpsc::UnboundedSender<String>,
    _tasks: Tasks,
}

impl Olm {
    pub async fn start(api: &Api, informer: Arc<Informer>) -> Result<Self> {
        let catalogs = Catalogs::default();
        let packages = PackageServer::start(api, &catalogs).await?;
        let (wake, mut woken) = mpsc::unbounded_channel::<String>();
        informer.listen(wake.clone());
        let shared = Shared {
            api: api.clone(),
            informer,
            catalogs,
            workers: Arc::default(),
        };
        let (dispatcher, mut tasks) = (shared.clone(), Tasks::new());
        tasks.spawn(async move {
            let (mut started, mut workers) = (std::collections::HashSet::new(), Tasks::new());
            while let Some(namespace) = woken.recv().await {
                dispatcher.worker(&namespace).due.notify_one();
                if started.insert(namespace.clone()) {
                    workers.spawn(dispatcher.clone().work(namespace));
                }
            }
        });
        let olm = Self {
            packages,
            shared,
            wake,
            _tasks: tasks,
        };
        olm.wake_where_visible(GLOBAL_NAMESPACE);
        Ok(olm)
    }

    /// Serves a catalog, or its new content.
    pub async fn publish(&self, catalog: Catalog) -> Result<()> {
        let namespace = catalog.namespace.clone();
        self.shared
            .catalogs
            .publish(&self.shared.api, catalog)
            .await?;
        self.wake_where_visible(&namespace);
        Ok(())
    }

    /// Stops serving a catalog, and deletes its CatalogSource.
    pub async fn withdraw(&self, namespace: &str, name: &str) -> Result<()> {
        self.shared
            .catalogs
            .withdraw(&self.shared.api, namespace, name)
            .await?;
        self.wake_where_visible(namespace);
        Ok(())
    }

    fn wake_where_visible(&self, catalog_namespace: &str) {
        let affected =
            |namespace: &String| [GLOBAL_NAMESPACE, namespace].contains(&catalog_namespace);
        for namespace in self
            .shared
            .informer
            .namespaces()
            .into_iter()
            .filter(affected)
        {
            let _ = self.wake.send(namespace);
        }
    }

    async fn configure(&self, namespace: &str, edit: impl FnOnce(&mut Settings)) {
        edit(&mut *self.shared.worker(namespace).settings.lock().await);
        let _ = self.wake.send(namespace.to_owned());
    }

    /// Once this returns, nothing is written in the namespace until [`Olm::resume`].
    pub async fn pause(&self, namespace: &str) {
        self.configure(namespace, |settings| settings.paused = true)
            .await;
    }

    pub async fn resume(&self, namespace: &str) {
        self.configure(namespace, |settings| settings.paused = false)
            .await;
    }

    /// Does all that is due in the namespace after the writes so far, even while paused, and
    /// returns when that is done.
    pub async fn settle(&self, namespace: &str) -> Result<()> {
        let (Shared { api, informer, .. }, worker) = (&self.shared, self.shared.worker(namespace));
        let settings = worker.settings.lock().await;
        let pass = self.shared.pass(namespace, &settings);
        eventually("the stand-in to settle", || async {
            if !informer
                .is_current(api, &[SUBSCRIPTION, PLAN, CSV, OPERATOR_GROUP], namespace)
                .await?
            {
                return Ok(false);
            }
            let mut before = None;
            while before.replace(informer.revision(namespace)) != before {
                pass.run().await?;
                pass.prune_plans().await?;
            }
            Ok(true)
        })
        .await
    }

    /// Sets how long each passing state of a plan lasts in the namespace; 20 ms by default.
    pub async fn set_pace(&self, namespace: &str, pace: Duration) {
        self.configure(namespace, |settings| settings.pace = pace)
            .await;
    }

    /// OLM copies the CSVs of all-namespaces operators everywhere; the stand-in only where asked,
    /// to save time.
    pub async fn copy_csvs(&self, from: &str, into: &str) {
        self.configure(from, |settings| settings.copy_into.push(into.to_owned()))
            .await;
    }

    /// Why the last pass over the namespace failed, if it did.
    pub fn last_error(&self, namespace: &str) -> Option<String> {
        self.shared.worker(namespace).last_error.lock().clone()
    }
}

impl Shared {
    fn worker(&self, namespace: &str) -> Arc<Worker> {
        let new = || {
            let settings = Settings {
                paused: false,
                pace: Duration::from_millis(20),
                copy_into: Vec::new(),
            };
            Arc::new(Worker {
                settings: settings.into(),
                due: Notify::new(),
                last_error: Mutex::default(),
            })
        };
        self.workers
            .lock()
            .entry(namespace.to_owned())
            .or_insert_with(new)
            .clone()
    }

    async fn work(self, namespace: String) {
        let (worker, mut surplus_since) = (self.worker(&namespace), None);
        loop {
            let outcome = self
                .run(
                    &namespace,
                    &*worker.settings.lock().await,
                    &mut surplus_since,
                )
                .await;
            *worker.last_error.lock() = outcome.as_ref().err().map(|error| format!("{error:#}"));
            if outcome.is_err() || surplus_since.is_some() {
                let _ =
                    tokio::time::timeout(Duration::from_millis(300), worker.due.notified()).await;
            } else {
                worker.due.notified().await;
            }
        }
    }

    fn pass<'a>(&'a self, namespace: &'a str, settings: &'a Settings) -> Pass<'a> {
        let Self {
            api,
            informer,
            catalogs,
            ..
        } = self;
        Pass {
            api,
            informer,
            catalogs,
            namespace,
            pace: settings.pace,
            copy_into: &settings.copy_into,
        }
    }

    async fn run(
        &self,
        namespace: &str,
        settings: &Settings,
        surplus_since: &mut Option<Instant>,
    ) -> Result<()> {
        if settings.paused {
            *surplus_since = None;
            return Ok(());
        }
        let pass = self.pass(namespace, settings);
        pass.run().await?;
        if pass.surplus_plans().is_empty() {
            *surplus_since = None;
        } else if surplus_since.get_or_insert_with(Instant::now).elapsed() > PRUNING_DELAY {
            *surplus_since = None;
            pass.prune_plans().await?;
        }
        Ok(())
    }
}
