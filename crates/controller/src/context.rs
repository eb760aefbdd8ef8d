//! What every part of the controller shares.

use std::{net::SocketAddr, time::Duration};

use parking_lot::Mutex;
use plangate_api::Name;
use serde::Serialize;
use tokio::sync::{Notify, Semaphore};

use crate::{
    cache::Cache,
    client::{Client, Error, Path, Verb},
    freshness::Freshness,
    leadership::Leadership,
    lookups::Lookups,
    metrics::Metrics,
    notices::Notice,
    offers::Shelf,
    queue::Queue,
};

/// Requests in flight on behalf of namespaces.
pub(crate) const PASS_REQUESTS: u32 = 24;

#[derive(Clone, Debug)]
pub struct Options {
    pub leader_elect: bool,
    /// Holds the Lease, and pauses plangate everywhere when it is annotated.
    pub own_namespace: String,
    pub lease_duration: Duration,
    pub metrics_address: Option<SocketAddr>,
    pub probe_address: Option<SocketAddr>,
    /// The namespaces whose policies count. Empty means all.
    pub policy_namespaces: Vec<String>,
    /// For an operator whose policy and catalog name no namespace.
    pub default_namespace: Option<String>,
    pub history_length: usize,
    pub host_name: String,
}

impl Options {
    pub(crate) fn in_scope(&self, policy: &Name) -> bool {
        self.policy_namespaces.is_empty() || self.policy_namespaces.contains(&policy.namespace)
    }
}

pub(crate) struct Context {
    pub options: Options,
    pub client: Client,
    pub cache: Mutex<Cache>,
    /// Some kind has been listed.
    pub listed: Notify,
    /// The package server has answered, or has failed to.
    pub packages_read: Notify,
    pub freshness: Freshness,
    pub leadership: Leadership,
    pub lookups: Lookups,
    pub metrics: Metrics,
    pub permits: Semaphore,
    /// Namespaces to decide.
    pub passes: Queue<String>,
    /// Policies whose status is to be written.
    pub reports: Queue<Name>,
    /// Policies whose templates are to be rendered.
    pub renders: Queue<Name>,
    /// Catalogs to ask the package server about.
    pub shelves: Queue<Shelf>,
    pub notices: Queue<Notice>,
}

impl Context {
    pub fn new(options: Options, client: Client) -> Self {
        Self {
            metrics: Metrics::new(client.requests.clone()),
            options,
            client,
            cache: Mutex::default(),
            listed: Notify::new(),
            packages_read: Notify::new(),
            freshness: Freshness::default(),
            leadership: Leadership::default(),
            lookups: Lookups::default(),
            permits: Semaphore::new(PASS_REQUESTS as usize),
            passes: Queue::default(),
            reports: Queue::default(),
            renders: Queue::default(),
            shelves: Queue::default(),
            notices: Queue::default(),
        }
    }

    /// Every write goes through here. Leadership is read at the last moment, and bounds how long the write may take.
    pub async fn write(
        &self,
        verb: Verb,
        path: Path,
        body: &impl Serialize,
    ) -> Result<String, Error> {
        let deadline = self
            .leadership
            .write_deadline()
            .ok_or_else(|| Error::Unmet("this replica no longer leads".into()))?;
        self.client.write(verb, path, body, deadline).await
    }

    /// Status and Events give way to approvals, though not for ever.
    pub async fn give_way(&self) {
        self.passes.idle(Duration::from_secs(1)).await;
    }
}
