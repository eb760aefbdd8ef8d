//! Takes, renews and releases the Lease.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use plangate_api::{Kind, Name};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};

use super::Term;
use crate::{
    client::{Client, Error, Path, Verb},
    context::Context,
    reflector::{Change, Reflector},
};

const LEASE: &str = "plangate";

fn revision(lease: &Value) -> Option<u64> {
    lease["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

pub(crate) struct Elector {
    context: Arc<Context>,
    /// Its own, so that no other request can hold up a renewal.
    client: Client,
    identity: String,
    /// The newest state of the Lease that is known (`Null` if there is none), and when it was learned.
    seen: Mutex<Option<(Value, Instant)>>,
    changed: Notify,
    relist: Notify,
}

impl Elector {
    pub fn new(context: Arc<Context>) -> Result<Self, Error> {
        let identity = format!("{}_{:08x}", context.options.host_name, fastrand::u32(..));
        Ok(Self {
            client: context.client.separate()?,
            context,
            identity,
            seen: Mutex::default(),
            changed: Notify::new(),
            relist: Notify::new(),
        })
    }

    pub async fn run(&self) {
        let path = Path::all(Kind::Lease, &self.context.options.own_namespace).named(LEASE);
        let read = |json: &str| serde_json::from_str(json).ok();
        let reflector = Reflector {
            client: &self.client,
            path,
            read,
            cached: false,
            max_bytes: usize::MAX,
            relist: &self.relist,
        };
        let watch = reflector.run(|change| match change {
            Change::Listed(mut leases, _) => self.replace(leases.pop().unwrap_or_default()),
            Change::Applied(lease) => self.see(lease),
            Change::Deleted(_) => self.replace(Value::Null),
            Change::Broken(error) if error.code() != Some(410) => {
                tracing::warn!(error = ?error.to_string(), "cannot watch the Lease");
                if !self.context.leadership.leads() {
                    self.context
                        .leadership
                        .note_trouble(Some(format!("cannot watch the Lease: {error}")));
                }
            }
            Change::Broken(_) | Change::Resumed => {}
        });
        tokio::join!(watch, self.campaign());
    }

    /// The answer to a renewal can be ahead of the watch.
    fn see(&self, lease: Value) {
        if self
            .seen
            .lock()
            .as_ref()
            .is_none_or(|(known, _)| revision(&lease) > revision(known))
        {
            self.replace(lease);
        }
    }

    /// Takes it whatever its version, since a restored etcd has lower ones.
    fn replace(&self, mut lease: Value) {
        let mut seen = self.seen.lock();
        match &*seen {
            Some((known, _)) if revision(&lease) == revision(known) => return,
            // The holder of a deleted Lease may still be writing, so it is waited out like any other.
            Some((known, _)) if lease.is_null() => lease = json!({"spec": known["spec"]}),
            _ => {}
        }
        *seen = Some((lease, Instant::now()));
        self.changed.notify_one();
    }

    async fn campaign(&self) {
        let (leadership, length) = (
            &self.context.leadership,
            self.context.options.lease_duration,
        );
        loop {
            let seen = self.seen.lock().clone();
            let Some((lease, learned)) = seen else {
                self.changed.notified().await;
                continue;
            };
            let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
            if !holder.is_empty() && holder != self.identity {
                leadership.enter(Term::Standby);
                let seconds = lease["spec"]["leaseDurationSeconds"]
                    .as_u64()
                    .unwrap_or(length.as_secs())
                    .min(3600);
                tokio::select! {
                    biased;
                    () = self.changed.notified() => {
                        leadership.note_trouble(None);
                        continue;
                    }
                    () = sleep_until(learned + Duration::from_secs(seconds)) => {}
                }
            }
            let sent = Instant::now();
            match self.put(lease, &self.identity).await {
                Ok(()) => {
                    let led = leadership.leads();
                    leadership.note_trouble(None);
                    leadership.enter(Term::Renewed(sent, length));
                    if !led && leadership.leads() {
                        tracing::info!(identity = self.identity, "leading");
                        self.context.cache.lock().take_over(&self.context);
                    }
                    sleep_until(sent + length / 6).await;
                }
                Err(error) => {
                    leadership.note_trouble(Some(format!("cannot write the Lease: {error}")));
                    if matches!(error.code(), Some(404 | 409)) {
                        self.relist.notify_one();
                    } else {
                        self.context.metrics.error("lease");
                        tracing::warn!(error = ?error.to_string(), leading = leadership.leads(), "cannot write the Lease");
                    }
                    sleep((length / 12).max(error.retry_after())).await;
                }
            }
        }
    }

    /// Writes the Lease, provided that it is still as it was seen.
    async fn put(&self, mut lease: Value, holder: &str) -> Result<(), Error> {
        let (namespace, length) = (
            &self.context.options.own_namespace,
            self.context.options.lease_duration,
        );
        let (spec, now) = (&mut lease["spec"], format!("{:.6}", Timestamp::now()));
        if spec["holderIdentity"] != holder && !holder.is_empty() {
            spec["acquireTime"] = now.as_str().into();
            spec["leaseTransitions"] = spec["leaseTransitions"]
                .as_i64()
                .map_or(0, |count| count + 1)
                .into();
        }
        spec["holderIdentity"] = holder.into();
        spec["leaseDurationSeconds"] = (length.as_secs_f64().ceil() as u64).into();
        spec["renewTime"] = now.into();
        lease["metadata"]["name"] = LEASE.into();
        let (verb, path) = match lease["metadata"].get("resourceVersion") {
            Some(_) => (
                Verb::Update,
                Path::one(Kind::Lease, &Name::new(namespace, LEASE)),
            ),
            None => (Verb::Create, Path::all(Kind::Lease, namespace)),
        };
        self.see(serde_json::from_str(
            &self.client.write(verb, path, &lease, length / 3).await?,
        )?);
        Ok(())
    }

    /// Lets a standby take over at once. No write of ours may still be in flight.
    pub async fn release(&self) {
        // The second try is for a renewal that was under way, and whose outcome only a fresh look can tell.
        for fresh in [false, true] {
            if fresh {
                let path = Path::all(Kind::Lease, &self.context.options.own_namespace).named(LEASE);
                self.client
                    .list_raw(&path, usize::MAX, |json| {
                        self.see(serde_json::from_str(json).unwrap_or_default())
                    })
                    .await
                    .ok();
            }
            let held = self
                .seen
                .lock()
                .clone()
                .filter(|(lease, _)| lease["spec"]["holderIdentity"] == *self.identity);
            let Some((lease, _)) = held else { return };
            if self.put(lease, "").await.is_ok() {
                return tracing::info!("handed over the Lease");
            }
        }
    }
}
