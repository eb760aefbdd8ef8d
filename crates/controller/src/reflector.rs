//! Lists and then watches one collection, for as long as it is polled.
//!
//! kube's watcher holds each page of a list in memory, has no deadlines, and does not back off when lists fail.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::{
    backoff::Backoff,
    client::{Client, Error, Path, next_chunk, text},
};

/// The API server is asked to end each watch after about this many seconds, so a longer silence means a dead connection.
const WATCH_SECONDS: std::ops::Range<u64> = 80..95;
const SILENCE: Duration = Duration::from_secs(100);

pub(crate) enum Change<T> {
    /// Everything that there is, as of this resource version. After etcd is restored, that can be a lower one.
    Listed(Vec<T>, u64),
    Applied(T),
    Deleted(T),
    /// Changes are being missed until the next `Listed` or `Resumed`.
    Broken(Error),
    Resumed,
}

pub(crate) struct Reflector<'a, T> {
    pub client: &'a Client,
    pub path: Path,
    pub read: fn(&str) -> Option<T>,
    /// Lists may come from the API server's cache, which spares etcd.
    pub cached: bool,
    pub max_bytes: usize,
    /// Gives up on the watch, and lists afresh.
    pub relist: &'a Notify,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl<T> Reflector<'_, T> {
    pub async fn run(self, mut on: impl FnMut(Change<T>)) {
        let (mut version, mut listed, mut backoff) =
            (Some("0".to_owned()), false, Backoff::default());
        loop {
            let started = Instant::now();
            let attempt = async {
                if !listed {
                    // Should the cache be unable to serve that version, the next try asks for the latest.
                    version = Some(
                        self.list(version.take().filter(|_| self.cached), &mut on)
                            .await?,
                    );
                    listed = true;
                }
                self.watch(version.get_or_insert_default(), &mut on).await
            };
            let outcome = tokio::select! {
                outcome = attempt => outcome,
                () = self.relist.notified() => Err(Error::expired()),
            };
            if started.elapsed() > Duration::from_secs(5) {
                backoff = Backoff::default();
            }
            let wait = match outcome {
                Ok(()) => Duration::ZERO,
                Err(error) => {
                    // What answers next may be a restored server, which would resume from a version that it never had,
                    // or the same server with another schema. Only a list tells.
                    listed &= error.code() == Some(429);
                    let wait = if error.code() == Some(410) {
                        backoff.next() / 8
                    } else {
                        backoff.after(&error)
                    };
                    on(Change::Broken(error));
                    wait
                }
            };
            sleep(wait).await;
        }
    }

    pub async fn list(
        &self,
        not_older_than: Option<String>,
        on: &mut impl FnMut(Change<T>),
    ) -> Result<String, Error> {
        let path = not_older_than
            .iter()
            .fold(self.path.clone(), |path, version| {
                path.with("resourceVersion", version)
            });
        let mut objects = Vec::new();
        let version = self
            .client
            .list_raw(&path, self.max_bytes, |item| {
                objects.extend((self.read)(item))
            })
            .await?;
        on(Change::Listed(objects, version.parse().unwrap_or_default()));
        Ok(version)
    }

    /// Returns `Ok` only when the watch has run its full time.
    async fn watch(
        &self,
        version: &mut String,
        on: &mut impl FnMut(Change<T>),
    ) -> Result<(), Error> {
        let path = self
            .path
            .clone()
            .with("watch", "true")
            .with("allowWatchBookmarks", "true");
        let (seconds, opened) = (fastrand::u64(WATCH_SECONDS), Instant::now());
        let path = path
            .with("timeoutSeconds", &seconds.to_string())
            .with("resourceVersion", version);
        let mut body = self.client.watch(&path).await?;
        on(Change::Resumed);
        let mut line = Vec::new();
        loop {
            let chunk = match next_chunk(&mut body, SILENCE).await? {
                Some(chunk) => chunk,
                None if opened.elapsed().as_secs() + 1 >= seconds => return Ok(()),
                None => return Err(Error::expired()),
            };
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    *version = self.event(text(&std::mem::take(&mut line))?, on)?;
                }
            }
        }
    }

    /// Returns the resource version that the watch has reached.
    fn event(&self, line: &str, on: &mut impl FnMut(Change<T>)) -> Result<String, Error> {
        let Event { r#type, object } = serde_json::from_str(line)?;
        match r#type {
            "ERROR" => {
                return Err(Error::from_status(
                    500,
                    object.get().as_bytes(),
                    Duration::ZERO,
                ));
            }
            "BOOKMARK" => {}
            "DELETED" => (self.read)(object.get())
                .into_iter()
                .for_each(|object| on(Change::Deleted(object))),
            _ => (self.read)(object.get())
                .into_iter()
                .for_each(|object| on(Change::Applied(object))),
        }
        Ok(serde_json::from_str::<Versioned>(object.get())?
            .metadata
            .resource_version)
    }
}
