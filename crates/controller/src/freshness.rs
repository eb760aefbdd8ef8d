//! Makes sure that the cache has every policy change that the API server accepted before some moment.
//!
//! Watches lag independently, so a plan can be seen before the veto that was written ahead of it. One uncached list of
//! the policies' metadata settles that for every namespace that is waiting.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use plangate_api::{Kind, Meta, Name};
use serde::Deserialize;
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, timeout},
};

use crate::{
    cache::Cache,
    client::{DEADLINE, Error, Path},
    context::Context,
};

/// A watch that is still behind after this long is replaced.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Freshness {
    /// When the last check began, and how it ended. Held during a check, so that later callers share the next one.
    last: Mutex<Option<(Instant, Result<(), Error>)>>,
    /// When the last check that succeeded began.
    confirmed: parking_lot::Mutex<Option<Instant>>,
    changed: Notify,
    relist: Notify,
    /// The policies' CRD has changed, and the open watch may be one that still prunes by the old schema.
    schema_in_doubt: AtomicBool,
    just_listed: AtomicBool,
}

impl Freshness {
    pub fn relist(&self) -> &Notify {
        &self.relist
    }

    /// Another schema shows other fields of the same stored policies, and no watch tells of that.
    pub fn crd_changed(&self) {
        self.schema_in_doubt.store(true, Relaxed);
        self.relist.notify_one();
    }

    pub fn policies_listed(&self) {
        self.just_listed.store(true, Relaxed);
    }

    /// An API server that was slower than we to see the CRD change has answered by the old schema. It ends those
    /// watches once it has caught up, so the first one to be resumed is listed again.
    pub fn watch_opened(&self) {
        if !self.just_listed.swap(false, Relaxed) && self.schema_in_doubt.swap(false, Relaxed) {
            self.relist.notify_one();
        }
    }

    pub fn policies_changed(&self) {
        self.changed.notify_waiters();
    }

    pub fn is_confirmed(&self, as_of: Instant) -> bool {
        self.confirmed.lock().is_some_and(|began| began >= as_of)
    }

    pub async fn confirm(&self, context: &Context, as_of: Instant) -> Result<(), Error> {
        let mut last = self.last.lock().await;
        match &*last {
            _ if self.is_confirmed(as_of) => return Ok(()),
            Some((began, outcome)) if *began >= as_of => return outcome.clone(),
            _ => {}
        }
        let began = Instant::now();
        // The short deadline gets past a hung request; the long one is for a list that really takes that long.
        let slow = matches!(&*last, Some((_, Err(Error::TimedOut))));
        let path = Path::all(Kind::OperatorPolicy, "").metadata_only();
        let outcome = self.check(context, &if slow { path.heavy() } else { path }).await;
        if outcome.is_ok() {
            *self.confirmed.lock() = Some(began);
        }
        *last = Some((began, outcome.clone()));
        outcome
    }

    async fn check(&self, context: &Context, path: &Path) -> Result<(), Error> {
        let gap = Gap::measure(context, path).await?;
        let closed = || async {
            loop {
                let changed = self.changed.notified();
                if gap.is_closed(&context.cache.lock()) {
                    return;
                }
                changed.await;
            }
        };
        if timeout(WATCH_PATIENCE, closed()).await.is_ok() {
            return Ok(());
        }
        tracing::warn!("the watch on policies is behind; listing them again");
        self.relist.notify_one();
        timeout(DEADLINE, closed()).await.map_err(|_| Error::Unmet("the watch on policies is behind".into()))
    }
}

/// What the API server has and the cache has not.
#[derive(Default)]
struct Gap {
    /// With the version that the cache must reach.
    changed: Vec<(Name, u64)>,
    /// With their UIDs.
    deleted: Vec<(Name, String)>,
}

#[derive(Deserialize)]
struct Listed {
    metadata: Meta,
}

impl Gap {
    async fn measure(context: &Context, path: &Path) -> Result<Self, Error> {
        let (mut gap, mut listed, mut unreadable) = (Self::default(), HashSet::new(), None);
        let version = context.client.list_raw(path, usize::MAX, |item| match serde_json::from_str(item) {
            Ok(Listed { metadata }) => {
                let name = metadata.full_name();
                if !context.cache.lock().policies.get(&name).is_some_and(|entry| entry.is_current_with(&metadata)) {
                    gap.changed.push((name, metadata.revision()));
                }
                listed.insert(metadata.uid);
            }
            Err(error) => unreadable = Some(error),
        });
        let version: u64 = version.await?.parse().unwrap_or(u64::MAX);
        unreadable.map_or(Ok(()), Err)?;
        let cache = context.cache.lock();
        let known = cache.policies.values().map(|entry| &entry.policy.meta);
        let deleted = known.filter(|meta| meta.revision() <= version && !listed.contains(&meta.uid));
        gap.deleted = deleted.map(|meta| (meta.full_name(), meta.uid.clone())).collect();
        Ok(gap)
    }

    fn is_closed(&self, cache: &Cache) -> bool {
        let meta = |name| cache.policies.get(name).map(|entry| &entry.policy.meta);
        let reached = |name| cache.reached(Kind::OperatorPolicy).max(meta(name).map_or(0, Meta::revision));
        self.changed.iter().all(|(name, version)| reached(name) >= *version)
            && self.deleted.iter().all(|(name, uid)| meta(name).is_none_or(|meta| meta.uid != *uid))
    }
}
