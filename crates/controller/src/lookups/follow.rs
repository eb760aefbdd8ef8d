//! Answers one look-up: once, or again at every change.
//!
//! A query can be computed from a Secret, so it is never logged, and the API server's words about it never shown.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use plangate_api::Name;
use plangate_template::{Answer, LookupError, Query};
use serde_json::Value;
use tokio::{sync::Notify, time::sleep};

use crate::{
    backoff::Backoff,
    client::{Client, Error, Path},
    context::Context,
    reflector::{Change, Reflector},
};

/// Of JSON, for what one look-up finds.
const MAX_BYTES: usize = 4 << 20;
/// For kinds that cannot be watched, such as PackageManifests.
const POLL: Duration = Duration::from_secs(60);

/// Answers a look-up once, for a command that does not stay to watch.
pub async fn fetch_lookup(client: &Client, query: &Query) -> Answer {
    let mut found = Found::default();
    let listed = async {
        let (path, _) = discover(client, query).await?;
        reflector(client, path, &Notify::new())
            .list(None, &mut |change| found.take_in(change))
            .await
    };
    listed
        .await
        .map_or_else(|error| failure(query, &error), |_| found.answer(query))
}

pub(super) async fn follow(context: Arc<Context>, query: Query) {
    let (mut backoff, mut found, relist) = (Backoff::default(), Found::default(), Notify::new());
    let (path, watchable) = loop {
        match discover(&context.client, &query).await {
            Ok(discovered) => break discovered,
            Err(error) => {
                context
                    .lookups
                    .answer(&context, &query, failure(&query, &error));
                sleep(backoff.after(&error)).await;
            }
        }
    };
    let mut answered = false;
    let mut on = |change| match change {
        Change::Resumed => {}
        // A passing fault takes nothing away.
        Change::Broken(error)
            if answered
                && !matches!(error.code(), Some(403 | 404))
                && !matches!(error, Error::TooLarge(_)) => {}
        Change::Broken(error) => context
            .lookups
            .answer(&context, &query, failure(&query, &error)),
        change => {
            answered = true;
            found.take_in(change);
            context
                .lookups
                .answer(&context, &query, found.answer(&query));
            if found.is_too_large() {
                // The list is refused before it is held, where the watch would let it grow.
                found = Found::default();
                relist.notify_one();
            }
        }
    };
    let reflector = reflector(&context.client, path, &relist);
    if watchable {
        return reflector.run(on).await;
    }
    loop {
        if let Err(error) = reflector.list(None, &mut on).await {
            on(Change::Broken(error));
        }
        sleep(POLL).await;
    }
}

fn reflector<'a>(
    client: &'a Client,
    path: Path,
    relist: &'a Notify,
) -> Reflector<'a, (Value, usize)> {
    let read = |json: &str| {
        let mut object: Value = serde_json::from_str(json).ok()?;
        object
            .get_mut("metadata")?
            .as_object_mut()?
            .remove("managedFields");
        Some((object, json.len()))
    };
    Reflector {
        client,
        path,
        read,
        cached: false,
        max_bytes: MAX_BYTES,
        relist,
    }
}

/// The path that answers the query, and whether it can be watched.
async fn discover(client: &Client, query: &Query) -> Result<(Path, bool), Error> {
    let api = client.get(&Path::api(&query.api_version)).await?;
    let is_it = |resource: &&Value| {
        resource["kind"] == *query.kind
            && resource["name"]
                .as_str()
                .is_some_and(|name| !name.contains('/'))
    };
    let resource = api["resources"]
        .as_array()
        .into_iter()
        .flatten()
        .find(is_it);
    let resource = resource.ok_or_else(|| Error::from_status(404, b"", Duration::ZERO))?;
    let namespace = if resource["namespaced"] == true {
        query.namespace.as_deref().unwrap_or_default()
    } else {
        ""
    };
    let mut path = Path::resources(
        &query.api_version,
        resource["name"].as_str().unwrap_or_default(),
        namespace,
    );
    if let Some(name) = &query.name {
        path = path.named(name);
    }
    if let Some(selector) = &query.selector {
        path = path.with("labelSelector", selector);
    }
    Ok((
        path,
        resource["verbs"]
            .as_array()
            .is_some_and(|verbs| verbs.contains(&"watch".into())),
    ))
}

fn failure(_: &Query, error: &Error) -> Answer {
    Answer::Failed(match error {
        Error::Refused { code: 403, .. } => LookupError::Forbidden,
        Error::Refused { code: 404, .. } => LookupError::NoSuchKind,
        Error::Refused { code: 400, .. } => LookupError::InvalidQuery,
        Error::Refused { code, .. } => LookupError::Refused(*code),
        Error::TooLarge(_) => LookupError::TooLarge,
        _ => LookupError::Unreachable,
    })
}

/// The objects that a look-up finds, by namespace and name, with their sizes.
#[derive(Default)]
struct Found(BTreeMap<Name, (Value, usize)>);

impl Found {
    fn take_in(&mut self, change: Change<(Value, usize)>) {
        let name = |object: &Value| {
            let text = |key| object["metadata"][key].as_str().unwrap_or_default();
            Name::new(text("namespace"), text("name"))
        };
        match change {
            Change::Listed(objects, _) => {
                self.0 = objects
                    .into_iter()
                    .map(|found| (name(&found.0), found))
                    .collect()
            }
            Change::Applied(found) => drop(self.0.insert(name(&found.0), found)),
            Change::Deleted((object, _)) => drop(self.0.remove(&name(&object))),
            Change::Broken(_) | Change::Resumed => {}
        }
    }

    fn is_too_large(&self) -> bool {
        self.0.values().map(|(_, size)| size).sum::<usize>() > MAX_BYTES
    }

    fn answer(&self, query: &Query) -> Answer {
        if self.is_too_large() {
            return failure(query, &Error::TooLarge(MAX_BYTES));
        }
        Answer::found(self.0.values().map(|(object, _)| object))
    }
}
