//! Lists objects again, uncached, before a write that rests on them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use plangate_api::{
    Kind,
    olm::{Csv, Namespace, OperatorGroup, Subscription},
    plan::Plan,
};
use tokio::{
    sync::{Mutex, Semaphore},
    time::Instant,
};

use super::position;
use crate::{
    cache::{Scope, Watched},
    client::{Error, Path, read_or_warn},
    context::Context,
};

/// Lists of one kind that are in flight.
const REQUESTS: usize = 8;
/// About this many objects cost the API server as much to list as one more request does.
const OBJECTS_PER_REQUEST: usize = 16;

/// Held during a list, so that later callers share the next one. With when the last failed list began, and why.
type Turn = Mutex<Option<(Instant, Error)>>;

pub(super) struct Rechecks {
    turns: parking_lot::Mutex<HashMap<Scope, Weak<Turn>>>,
    requests: Semaphore,
}

impl Default for Rechecks {
    fn default() -> Self {
        Self {
            turns: parking_lot::Mutex::default(),
            requests: Semaphore::new(REQUESTS),
        }
    }
}

/// A caller's place in line for one scope.
struct Ticket<'a> {
    rechecks: &'a Rechecks,
    scope: &'a Scope,
    turn: Arc<Turn>,
}

impl<'a> Ticket<'a> {
    fn new(rechecks: &'a Rechecks, scope: &'a Scope) -> Self {
        let mut turns = rechecks.turns.lock();
        let turn = turns.get(scope).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(scope.clone(), Arc::downgrade(&turn));
        Self {
            rechecks,
            scope,
            turn,
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if Arc::strong_count(&self.turn) == 1 {
            self.rechecks.turns.lock().remove(self.scope);
        }
    }
}

/// Returns once the cache has everything of this kind and scope that the API server accepted before `as_of`.
pub(crate) async fn recheck(
    context: &Context,
    kind: Kind,
    scope: &Scope,
    as_of: Instant,
) -> Result<(), Error> {
    match kind {
        Kind::ClusterServiceVersion => recheck_kind::<Csv>(context, scope, as_of).await,
        Kind::InstallPlan => recheck_kind::<Plan>(context, scope, as_of).await,
        Kind::Namespace => recheck_kind::<Namespace>(context, scope, as_of).await,
        Kind::OperatorGroup => recheck_kind::<OperatorGroup>(context, scope, as_of).await,
        Kind::Subscription => recheck_kind::<Subscription>(context, scope, as_of).await,
        _ => Err(Error::Unmet(format!(
            "{} cannot be listed again",
            kind.plural()
        ))),
    }
}

async fn recheck_kind<T: Watched>(
    context: &Context,
    scope: &Scope,
    as_of: Instant,
) -> Result<(), Error> {
    let rechecks = &context.freshness.rechecks[position(T::KIND)];
    let is_done = || context.cache.lock().is_rechecked(T::KIND, scope, as_of);
    let ticket = Ticket::new(rechecks, scope);
    let mut failure = ticket.turn.lock().await;
    let request = rechecks.requests.acquire().await;
    if is_done() {
        return Ok(());
    }
    // When many namespaces wait, one list serves them all. Not of CSVs: the API server would decode every copy.
    let (waiting, objects) = (
        rechecks.turns.lock().len(),
        T::table(&mut context.cache.lock().inventory).count(),
    );
    let is_crowded = waiting > REQUESTS && waiting * OBJECTS_PER_REQUEST > objects;
    if !is_crowded || *scope == Scope::Cluster || T::KIND == Kind::ClusterServiceVersion {
        return list::<T>(context, scope, as_of, &mut failure).await;
    }
    let ticket = Ticket::new(rechecks, &Scope::Cluster);
    // Whoever wants the whole cluster holds that turn while waiting for a request.
    drop(request);
    let mut failure = ticket.turn.lock().await;
    if is_done() {
        Ok(())
    } else {
        list::<T>(context, &Scope::Cluster, as_of, &mut failure).await
    }
}

async fn list<T: Watched>(
    context: &Context,
    scope: &Scope,
    as_of: Instant,
    failure: &mut Option<(Instant, Error)>,
) -> Result<(), Error> {
    if let Some((_, error)) = failure.as_ref().filter(|(began, _)| *began >= as_of) {
        return Err(error.clone());
    }
    let path = match scope {
        Scope::Cluster => Path::inventory(T::KIND, ""),
        Scope::Namespace(name) if T::KIND == Kind::Namespace => {
            Path::inventory(T::KIND, "").named(name).light()
        }
        Scope::Namespace(name) => Path::inventory(T::KIND, name).light(),
    };
    let (began, reached) = (Instant::now(), context.cache.lock().reached(T::KIND));
    let mut objects = Vec::new();
    let version = context
        .client
        .list_raw(&path, usize::MAX, |item| {
            objects.extend(read_or_warn::<T>(item))
        })
        .await;
    let error = match version.map(|version| version.parse::<u64>().unwrap_or_default()) {
        Ok(revision) if revision >= reached => {
            context
                .cache
                .lock()
                .take_in_recheck(context, scope, objects, (began, revision));
            return Ok(());
        }
        Ok(_) => {
            context.freshness.start_over();
            Error::conflict("the API server has gone back in time")
        }
        Err(error) => error,
    };
    *failure = Some((began, error.clone()));
    Err(error)
}
