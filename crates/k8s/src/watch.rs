//! Keeps kube's watcher running on one collection, and starts a new one after every fault.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::Api;
use kube_runtime::watcher::{self, Event};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::adapter::{Expectations, adapt};
use crate::backoff::Backoff;
use crate::client::Client;
use crate::collection::Collection;
use crate::error::Error;
use crate::view::{View, Wire};

/// A list from the API server's cache has no pages, and kube holds it twice over. A larger one is
/// read in pages, although that can cost the API server more.
const LARGEST_CACHED_LIST: usize = 48 << 20;
/// A watcher that has lasted this long has worked, so the waits start over.
const HAS_WORKED: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub enum Change<T> {
    /// Everything that there is. After etcd is restored, resource versions can be lower than
    /// before.
    Listed {
        objects: Vec<T>,
        began: Instant,
    },
    Applied(T),
    Deleted(T),
    /// Changes are being missed until the next `Watching`.
    Broken(Error),
    /// The watch is open.
    Watching,
}

/// Reports every change to the collection, and never returns. `relist` makes it list again.
///
/// kube would resume a watch after a fault. But the server that answers next may have been restored
/// from a backup, or have another schema for the kind, and only a list tells.
pub async fn watch<T: View>(
    client: &Client,
    mut collection: Collection,
    relist: &Notify,
    mut report: impl FnMut(Change<T>),
) {
    let mut backoff = Backoff::default();
    loop {
        let began = Instant::now();
        // The coming list serves whoever has asked for one so far.
        relist.notified().now_or_never();
        let Err(error) = until_a_fault(client, &collection, relist, &mut report).await;
        if collection.cached && matches!(error, Error::TooLarge) {
            collection.cached = false;
            continue;
        }
        if began.elapsed() > HAS_WORKED {
            backoff = Backoff::default();
        }
        // kube's own backoff starts over with each list, so it never grows while lists fail.
        let wait = if error.is_expired_watch() {
            backoff.next_wait() / 8
        } else {
            backoff.after(&error)
        };
        report(Change::Broken(error));
        sleep(wait).await;
    }
}

async fn until_a_fault<T: View>(
    client: &Client,
    collection: &Collection,
    relist: &Notify,
    report: &mut impl FnMut(Change<T>),
) -> Result<std::convert::Infallible, Error> {
    // The watcher would not check the namespace.
    collection.requests()?;
    let expected = Expectations {
        list_deadline: collection.deadline,
        max_bytes: match collection.cached {
            true => LARGEST_CACHED_LIST,
            false => collection.page_bytes(),
        },
        ..Expectations::default()
    };
    let opened = expected.watch_opened.clone();
    let mut events = match collection.metadata_only {
        true => start::<T, true>(client, collection, expected),
        false => start::<T, false>(client, collection, expected),
    };
    report(first_list(collection, &mut events).await?);

    let mut put_off = Backoff::default();
    loop {
        let event = tokio::select! {
            biased;
            // Not before the list has arrived: who asks often would otherwise never get one.
            () = relist.notified() => return Err(Error::WatchEnded),
            () = opened.notified() => {
                report(Change::Watching);
                continue;
            }
            event = events.next() => event.ok_or(Error::WatchEnded)?,
        };
        match event {
            Ok(Event::Apply(Some(object))) => report(Change::Applied(object)),
            Ok(Event::Delete(Some(object))) => report(Change::Deleted(object)),
            Ok(_) => {}
            // A server that is busy, or is filling its cache, would not thank us for another list.
            Err(error) if error.code() == Some(429) => {
                let wait = put_off.after(&error);
                report(Change::Broken(error));
                sleep(wait).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// An event has no object if that cannot be read.
type Events<T> = BoxStream<'static, Result<Event<Option<T>>, Error>>;

async fn first_list<T: View>(
    collection: &Collection,
    events: &mut Events<T>,
) -> Result<Change<T>, Error> {
    let _turn = collection.turn().await;
    let (began, mut objects, mut kept_bytes) = (Instant::now(), Vec::new(), 0);
    loop {
        match events.try_next().await?.ok_or(Error::WatchEnded)? {
            Event::InitApply(Some(object)) => {
                kept_bytes += object.bytes();
                objects.push(object);
            }
            Event::InitDone => return Ok(Change::Listed { objects, began }),
            _ => {}
        }
        if kept_bytes > collection.kept_bytes() {
            return Err(Error::TooLarge);
        }
    }
}

fn start<T: View, const METADATA_ONLY: bool>(
    client: &Client,
    collection: &Collection,
    expected: Expectations,
) -> Events<T> {
    let seconds = u32::try_from(expected.watch_length.as_secs()).unwrap_or(u32::MAX);
    let config = collection.watcher_config().timeout(seconds);
    let (client, resource) = (adapt(client, expected), &collection.resource);
    let api: Api<Wire<T, METADATA_ONLY>> = match &collection.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, resource),
        None => Api::all_with(client, resource),
    };
    let events = watcher::watcher(api, config).map_ok(|event| match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(object.view),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(object.view),
        Event::Delete(object) => Event::Delete(object.view),
    });
    events.err_into().boxed()
}
