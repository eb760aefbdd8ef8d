//! Lists the objects of one kind again, uncached.

use std::marker::PhantomData;
use std::sync::Arc;

use plangate_api::Kind;
use plangate_k8s::{Client, Collection, Scope};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::error::{FenceError, relist_everything};
use crate::index::{Indexed, SharedIndex, WentBackInTime};
use crate::now::Now;
use crate::turns::{Turn, Turns};
use crate::work::Work;

/// Lists of one kind that are in flight.
const REQUESTS: usize = 8;
/// About this many objects cost the API server as much to list as one more request does.
const OBJECTS_PER_REQUEST: usize = 16;

pub(super) struct ObjectCheck<T> {
    client: Client,
    index: SharedIndex,
    work: Arc<Work>,
    /// Only a failure is left for the next caller. A success is in the index.
    turns: Turns<Scope, FenceError>,
    requests: Semaphore,
    kind: PhantomData<T>,
}

impl<T: Indexed> ObjectCheck<T> {
    pub fn new(client: &Client, index: &SharedIndex, work: &Arc<Work>) -> Self {
        Self {
            client: client.clone(),
            index: index.clone(),
            work: work.clone(),
            turns: Turns::default(),
            requests: Semaphore::new(REQUESTS),
            kind: PhantomData,
        }
    }

    pub async fn run(&self, scope: &Scope, as_of: Instant) -> Result<(), FenceError> {
        let is_current = || {
            self.index
                .lock()
                .watches
                .is_rechecked(T::KIND, scope, as_of)
        };
        let mut turn = self.turns.take(scope).await;
        let request = self.requests.acquire().await;
        if is_current() {
            return Ok(());
        }
        if *scope == Scope::Cluster || !self.is_crowded() {
            return Box::pin(self.list(scope, as_of, &mut turn)).await;
        }
        // Whoever wants the whole cluster holds that turn while it waits for a request.
        drop(request);
        let mut turn = self.turns.take(&Scope::Cluster).await;
        if is_current() {
            return Ok(());
        }
        Box::pin(self.list(&Scope::Cluster, as_of, &mut turn)).await
    }

    /// Whether so many namespaces wait that one list should serve them all.
    fn is_crowded(&self) -> bool {
        let waiting = self.turns.keys_in_use();
        let objects = T::table(&mut self.index.lock().inventory).count();
        // For all CSVs, the API server would decode every copy.
        T::KIND != Kind::ClusterServiceVersion
            && waiting > REQUESTS
            && waiting * OBJECTS_PER_REQUEST > objects
    }

    async fn list(
        &self,
        scope: &Scope,
        as_of: Instant,
        turn: &mut Turn<'_, Scope, FenceError>,
    ) -> Result<(), FenceError> {
        if let Some(error) = turn.left_since(as_of) {
            return Err(error);
        }
        let began = Instant::now();
        let outcome = self.list_into_index(scope, began).await;
        if let Err(error) = &outcome {
            turn.leave(began, error.clone());
        }
        outcome
    }

    async fn list_into_index(&self, scope: &Scope, began: Instant) -> Result<(), FenceError> {
        let reached = self.index.lock().watches.reached(T::KIND);
        let list = self
            .client
            .list::<T>(&Collection::inventory(T::KIND, scope))
            .await?;
        let now = Now::read(&self.client);
        match self
            .index
            .lock()
            .apply_recheck(scope, list, (began, reached), now)
        {
            Ok(wakes) => self.work.wake(wakes),
            Err(WentBackInTime) => {
                relist_everything(&self.work);
                return Err(FenceError::WentBackInTime);
            }
        }
        Ok(())
    }
}
