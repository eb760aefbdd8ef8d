//! Takes, renews and releases the Lease.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::PostParams;
use parking_lot::Mutex;
use plangate_api::{Kind, ObjectKey};
use plangate_k8s::{Change, Client, Collection, Error, View, WriteRequest, requests, watch};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::lease::{NAME, Observed, revision, state_the_limit};
use super::term::{Leadership, Term};
use crate::metrics::{FailedStep, Metrics};
use crate::options::Options;

pub(crate) struct Elector {
    client: Client,
    options: Arc<Options>,
    leadership: Arc<Leadership>,
    metrics: Arc<Metrics>,
    pub(super) identity: String,
    /// `None` until the first list.
    observed: Mutex<Option<Observed>>,
    changed: Notify,
    relist: Notify,
}

impl Elector {
    /// The client should be its own, so that no other request can hold up a renewal.
    pub fn new(
        client: Client,
        options: Arc<Options>,
        leadership: Arc<Leadership>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            identity: format!("{}_{:08x}", options.host_name, fastrand::u32(..)),
            client,
            options,
            leadership,
            metrics,
            observed: Mutex::default(),
            changed: Notify::new(),
            relist: Notify::new(),
        }
    }

    /// Never returns. `take_over` is called as each term begins, before any other task can write.
    pub async fn run(&self, take_over: impl Fn()) {
        let watching = watch(&self.client, self.collection(), &self.relist, |change| {
            self.take_in(change);
        });
        tokio::join!(watching, self.campaign(take_over));
    }

    fn collection(&self) -> Collection {
        Collection::one(
            Kind::Lease,
            &ObjectKey::new(&self.options.own_namespace, NAME),
        )
    }

    fn take_in(&self, change: Change<Lease>) {
        match change {
            // Whatever its version, since a restored etcd has lower ones.
            Change::Listed { mut objects, .. } => self.replace(objects.pop()),
            Change::Applied(lease) => self.keep_if_newer(lease),
            Change::Deleted(_) => self.replace(None),
            Change::Broken(error) if !error.is_expired_watch() => {
                tracing::warn!(error = ?error.to_string(), "cannot watch the Lease");
                if !self.leadership.leads() {
                    let trouble = format!("cannot watch the Lease: {error}");
                    self.leadership.set_trouble(Some(trouble));
                }
            }
            Change::Broken(_) | Change::Watching => {}
        }
    }

    /// The answer to a renewal can be ahead of the watch.
    fn keep_if_newer(&self, lease: Lease) {
        let known = self
            .observed
            .lock()
            .as_ref()
            .and_then(|it| revision(&it.lease));
        if revision(&lease) > known {
            self.replace(Some(lease));
        }
    }

    fn replace(&self, lease: Option<Lease>) {
        let mut observed = self.observed.lock();
        let before = observed.as_ref().map(|it| revision(&it.lease));
        let next = Observed::next(observed.take(), lease, Instant::now());
        if before != Some(revision(&next.lease)) {
            self.changed.notify_one();
        }
        *observed = Some(next);
    }

    async fn campaign(&self, take_over: impl Fn()) {
        let length = self.options.lease_duration;
        loop {
            let observed = self.observed.lock().clone();
            let Some(observed) = observed else {
                self.changed.notified().await;
                continue;
            };
            if let Some(expiry) = observed.held_by_another_until(&self.identity, length) {
                self.leadership.enter(Term::Standby);
                tokio::select! {
                    biased;
                    () = self.changed.notified() => {
                        self.leadership.set_trouble(None);
                        continue;
                    }
                    () = sleep_until(expiry) => {}
                }
            }
            let renewed = Instant::now();
            if let Err(error) = self.write(&observed, Some(&self.identity)).await {
                self.report(&error);
                sleep((length / 12).max(error.retry_after())).await;
                continue;
            }
            let led = self.leadership.leads();
            self.leadership.set_trouble(None);
            self.leadership.enter(Term::Leading { renewed, length });
            if !led && self.leadership.leads() {
                tracing::info!(identity = self.identity, "leading");
                take_over();
            }
            sleep_until(renewed + length / 6).await;
        }
    }

    fn report(&self, error: &Error) {
        let trouble = format!("cannot write the Lease: {error}");
        self.leadership.set_trouble(Some(trouble));
        if error.is_conflict() {
            self.relist.notify_one();
        } else {
            self.metrics.error(FailedStep::Lease);
            let leading = self.leadership.leads();
            tracing::warn!(error = ?error.to_string(), leading, "cannot write the Lease");
        }
    }

    /// Writes the Lease, provided that it is still as it was observed.
    async fn write(&self, observed: &Observed, holder: Option<&str>) -> Result<(), Error> {
        let length = self.options.lease_duration;
        let mut lease = observed.held_by(holder, length, Timestamp::now());
        state_the_limit(&mut lease, self.options.max_concurrent_upgrades);
        let leases = requests(Kind::Lease, Some(&self.options.own_namespace))?;
        let (params, body) = (PostParams::default(), serde_json::to_vec(&lease)?);
        let request = match lease.metadata.resource_version {
            Some(_) => leases.replace(NAME, &params, body),
            None => leases.create(&params, body),
        };
        let answer = self.client.write(WriteRequest::new(request)?, length / 3);
        self.keep_if_newer(Lease::read(&answer.await?)?);
        Ok(())
    }

    /// Lets a standby take over at once. No write of ours may still be in flight.
    pub async fn release(&self) {
        if self.try_to_release().await.is_ok() {
            return;
        }
        // A renewal may have been under way, whose outcome only a fresh look can tell.
        if let Ok(mut list) = self.client.list(&self.collection()).await {
            self.replace(list.items.pop());
        }
        self.try_to_release().await.ok();
    }

    async fn try_to_release(&self) -> Result<(), Error> {
        let observed = self.observed.lock().clone();
        if let Some(ours) = observed.filter(|it| it.holder() == Some(&self.identity)) {
            self.write(&ours, None).await?;
            tracing::info!("handed over the Lease");
        }
        Ok(())
    }
}
