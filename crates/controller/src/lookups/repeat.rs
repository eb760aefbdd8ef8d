//! Repeats look-ups before something irreversible, since their watches can lag like any other.

use std::{collections::HashMap, sync::Arc};

use plangate_policy::{
    Aim, Reading, State,
    template::{self, Answer, Query},
};
use tokio::{sync::Mutex, time::Instant};

use super::{fetch_lookup, read_off_thread, start};
use crate::{
    cache::{Cache, Entry},
    client::Error,
    context::Context,
};

/// When a look-up was last repeated, and with what answer. Held during a request, so that later callers share the next.
#[derive(Clone, Default)]
pub(super) struct Repeated(Arc<Mutex<Option<(Instant, Answer)>>>);

impl Repeated {
    /// From a request that began no earlier than `as_of`.
    async fn answer(&self, context: &Context, query: &Query, as_of: Instant) -> Answer {
        let mut last = self.0.lock().await;
        match last.as_ref().filter(|(began, _)| *began >= as_of) {
            Some((_, answer)) => answer.clone(),
            None => last.insert((Instant::now(), fetch_lookup(&context.client, query).await)).1.clone(),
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

/// The policies of a namespace that could grant on the strength of a look-up. The invalid and unresolved veto anyway.
pub(crate) fn relied_on<'a>(cache: &'a Cache, namespace: &str) -> impl Iterator<Item = &'a Entry> {
    let entries = cache.homes.get(namespace).into_iter().flatten().filter_map(|name| cache.policies.get(name));
    let relied = |reading: &Reading| reading.templated && reading.enforced && matches!(reading.state, State::Valid(_));
    entries.map(|entry| &**entry).filter(move |entry| relied(&entry.reading))
}

/// Checks that the namespace's policies mean the same when their look-ups are made afresh: a pin that is kept in a
/// ConfigMap must not be overtaken by a plan either.
pub(crate) async fn confirm(context: &Arc<Context>, namespace: &str, as_of: Instant) -> Result<(), Error> {
    let stored: Vec<_> = relied_on(&context.cache.lock(), namespace)
        .map(|entry| (entry.policy.clone(), entry.reading.clone()))
        .collect();
    for (policy, judged) in stored {
        let used: HashMap<_, _> = (context.lookups.0.lock().iter())
            .filter(|(_, followed)| followed.policies.contains(&judged.name))
            .map(|(query, followed)| (query.clone(), followed.repeated.clone()))
            .collect();
        let mut answers = HashMap::new();
        for (query, repeated) in &used {
            answers.insert(query.clone(), repeated.answer(context, query, as_of).await);
        }
        let (fresh, _) = read_off_thread(policy, judged.clone(), Arc::new(Fetched(answers))).await;
        let same_aim = fresh.package == judged.package
            && (fresh.namespace == Aim::Unstated || fresh.namespace == judged.namespace);
        if !same_aim || fresh.state != judged.state {
            // Should a watch have died without a word, a new one mends that.
            for (query, followed) in context.lookups.0.lock().iter_mut().filter(|(query, _)| used.contains_key(query)) {
                std::mem::replace(&mut followed.task, start(context, query)).abort();
            }
            return Err(Error::conflict(&format!(
                "what policy {} looks up has changed, or cannot be read",
                judged.name
            )));
        }
    }
    Ok(())
}
