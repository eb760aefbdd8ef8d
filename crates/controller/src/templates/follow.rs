//! Answers one look-up again at every change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plangate_api::ObjectKey;
use plangate_k8s::lookup::{Found, LookupClient, Source};
use plangate_k8s::{Backoff, Change, Client, Collection, watch};
use plangate_template::{Answer, LOOKUP_BYTES, LookupError, Query};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::answers::size;

/// For kinds that cannot be watched.
const POLL: Duration = Duration::from_secs(60);

/// Never returns. `refused` tells it that its answer takes too much room to be kept.
pub(super) async fn follow(
    client: &LookupClient,
    query: &Query,
    refused: &Notify,
    publish: impl Fn(Answer),
) {
    let mut has_found = false;
    let mut publish = |answer: Answer| {
        // A passing fault takes nothing away.
        let is_passing = matches!(answer, Answer::Failed(error) if is_passing(error));
        if !(has_found && is_passing) {
            has_found |= matches!(answer, Answer::Found(_));
            publish(answer);
        }
    };
    let mut backoff = Backoff::default();
    loop {
        let wait = match client.discover(query).await {
            Ok(Source::Watchable(collection)) => {
                tokio::select! {
                    () = watch_objects(&client.client, collection, refused, &mut publish) => {}
                    () = refused.notified() => {}
                }
                backoff.next_wait()
            }
            Ok(source) => {
                publish(client.list(&source).await);
                POLL
            }
            Err(error) => {
                let wait = backoff.after(&error);
                publish(Answer::Failed(error.into()));
                wait
            }
        };
        sleep(wait).await;
    }
}

fn is_passing(error: LookupError) -> bool {
    matches!(error, LookupError::Unreachable | LookupError::Refused(_))
}

async fn watch_objects(
    client: &Client,
    collection: Collection,
    refused: &Notify,
    publish: &mut impl FnMut(Answer),
) {
    let mut objects = BTreeMap::<ObjectKey, Arc<str>>::new();
    let take_in = |change: Change<Found>| {
        match change {
            Change::Listed {
                objects: listed, ..
            } => {
                objects = listed.into_iter().map(|it| (it.name, it.json)).collect();
            }
            Change::Applied(found) => drop(objects.insert(found.name, found.json)),
            Change::Deleted(found) => drop(objects.remove(&found.name)),
            Change::Broken(error) => return publish(Answer::Failed(error.into())),
            Change::Watching => return,
        }
        let answer = Answer::Found(objects.values().cloned().collect());
        if size(&answer) > LOOKUP_BYTES {
            publish(Answer::Failed(LookupError::TooLarge));
            refused.notify_one();
        } else {
            publish(answer);
        }
    };
    watch(client, collection, &Notify::new(), take_in).await;
}
