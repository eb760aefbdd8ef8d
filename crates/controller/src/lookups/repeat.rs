//! Repeats look-ups before something irreversible, since their watches can lag like any other.

use std::{collections::HashMap, sync::Arc};

use plangate_api::Name;
use plangate_policy::{Aim, Reading, State};
use plangate_template::{self as template, Answer, Query};
use tokio::{sync::Mutex, time::Instant};

use super::{fetch_lookup, read_off_thread, start};
use crate::{cache::Cache, client::Error, context::Context};

/// When a look-up was last repeated, and with what answer. Held during a request, so that later callers share the next.
#[derive(Clone, Default)]
pub(super) struct Repeated(Arc<Mutex<Option<(Instant, Answer)>>>);

impl Repeated {
    /// From a request that began no earlier than `as_of`.
    async fn answer(&self, context: &Context, query: &Query, as_of: Instant) -> Answer {
        let mut last = self.0.lock().await;
        match last.as_ref().filter(|(began, _)| *began >= as_of) {
            Some((_, answer)) => answer.clone(),
            None => {
                let _request = context.lookups.requests.acquire().await;
                last.insert((Instant::now(), fetch_lookup(&context.client, query).await))
                    .1
                    .clone()
            }
        }
    }
}

/// Answers that were fetched for one rendering.
struct Fetched(HashMap<Query, Answer>);

impl template::Lookups for Fetched {
    fn get(&self, query: &Query) -> Answer {
        self.0.get(query).cloned().unwrap_or(Answer::Pending)
    }
}

/// The policies whose look-ups a write in this namespace rests on. The invalid and unresolved ones veto anyway.
/// A package that has no policy here could get one from anywhere, if a template aims it: `everywhere` includes those.
pub(crate) fn relied_on(cache: &Cache, namespace: &str, everywhere: bool) -> Vec<Name> {
    let here = cache
        .homes
        .get(namespace)
        .into_iter()
        .flatten()
        .filter_map(|name| cache.policies.get(name));
    let elsewhere = everywhere.then(|| {
        cache
            .policies
            .values()
            .filter(|entry| entry.reading.namespace_is_templated)
    });
    let is_relied_on = |reading: &&Reading| {
        reading.templated && reading.enforced && matches!(reading.state, State::Valid(_))
    };
    let readings = here
        .chain(elsewhere.into_iter().flatten())
        .map(|entry| &entry.reading);
    readings
        .filter(is_relied_on)
        .map(|reading| reading.name.clone())
        .collect()
}

/// Checks that a policy means the same when its look-ups are made afresh: a pin that is kept in a ConfigMap must not
/// be overtaken by a plan either.
pub(crate) async fn confirm(
    context: &Arc<Context>,
    name: &Name,
    as_of: Instant,
) -> Result<(), Error> {
    let stored = context
        .cache
        .lock()
        .policies
        .get(name)
        .map(|entry| (entry.policy.clone(), entry.reading.clone()));
    let Some((policy, judged)) = stored else {
        return Ok(());
    };
    let used: HashMap<_, _> = (context.lookups.followed.lock().iter())
        .filter(|(_, followed)| followed.policies.contains(name))
        .map(|(query, followed)| (query.clone(), followed.repeated.clone()))
        .collect();
    let mut answers = HashMap::new();
    for (query, repeated) in &used {
        answers.insert(query.clone(), repeated.answer(context, query, as_of).await);
    }
    let (fresh, _) =
        read_off_thread(context, policy, judged.clone(), Arc::new(Fetched(answers))).await;
    let same_aim = fresh.package == judged.package
        && (fresh.namespace == Aim::Unstated || fresh.namespace == judged.namespace);
    if same_aim && fresh.state == judged.state {
        return Ok(());
    }
    // Should a watch have died without a word, a new one mends that.
    for (query, followed) in context
        .lookups
        .followed
        .lock()
        .iter_mut()
        .filter(|(query, _)| used.contains_key(query))
    {
        std::mem::replace(&mut followed.task, start(context, query)).abort();
    }
    Err(Error::conflict(&format!(
        "what policy {name} looks up has changed, or cannot be read"
    )))
}
