//! Renders templates, and keeps one watch for each thing that they look up.

mod follow;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use plangate_api::{Name, Policy};
use plangate_policy::{
    Aim, Reading, State, Templates, read,
    template::{self, Answer, Query},
};
use tokio::task::{AbortHandle, spawn_blocking};

pub use self::follow::fetch_lookup;
use crate::{
    cache::{Cache, Entry},
    client::Error,
    context::Context,
};

#[derive(Default)]
pub(crate) struct Lookups(Mutex<HashMap<Query, Followed>>);

struct Followed {
    answer: Answer,
    policies: HashSet<Name>,
    task: AbortHandle,
}

impl Lookups {
    /// Ends the watches that only this policy used, and no longer does.
    pub fn retain(&self, policy: &Name, used: &[Query]) {
        self.0.lock().retain(|query, followed| {
            if !used.contains(query) && followed.policies.remove(policy) && followed.policies.is_empty() {
                followed.task.abort();
            }
            !followed.policies.is_empty()
        });
    }

    fn answer(&self, context: &Context, query: &Query, answer: Answer) {
        if let Some(followed) = self.0.lock().get_mut(query) {
            followed.answer = answer;
            followed.policies.iter().for_each(|policy| context.renders.push(policy.clone()));
        }
    }
}

fn start(context: &Arc<Context>, query: &Query) -> AbortHandle {
    tokio::spawn(follow::follow(context.clone(), query.clone())).abort_handle()
}

/// One rendering of one policy.
struct Rendering {
    context: Arc<Context>,
    policy: Name,
    asked: Mutex<Vec<Query>>,
}

impl template::Lookups for Rendering {
    fn get(&self, query: &Query) -> Answer {
        self.asked.lock().push(query.clone());
        let mut all = self.context.lookups.0.lock();
        let followed = all.entry(query.clone()).or_insert_with(|| Followed {
            answer: Answer::Pending,
            policies: HashSet::new(),
            task: start(&self.context, query),
        });
        followed.policies.insert(self.policy.clone());
        followed.answer.clone()
    }
}

pub(crate) async fn render(context: Arc<Context>, name: Name) {
    let stored = context.cache.lock().policies.get(&name).map(|entry| (entry.policy.clone(), entry.reading.clone()));
    let Some((policy, previous)) = stored.filter(|(_, reading)| reading.templated) else {
        return context.lookups.retain(&name, &[]);
    };
    let rendering = Arc::new(Rendering { context: context.clone(), policy: name.clone(), asked: Mutex::default() });
    let (reading, policy) = read_off_thread(policy, previous, rendering.clone()).await;
    let mut cache = context.cache.lock();
    match cache.policies.get(&name) {
        Some(entry) if entry.is_current_with(&policy.meta) && entry.policy.spec == policy.spec => {
            // A rendering that stopped at an open question has not come to the later ones.
            if !matches!(reading.state, State::Pending(_)) {
                context.lookups.retain(&name, &rendering.asked.lock());
            }
            cache.set_reading(&context, reading);
        }
        _ => context.renders.push(name),
    }
}

async fn read_off_thread(policy: Policy, previous: Reading, lookups: Arc<dyn template::Lookups>) -> (Reading, Policy) {
    let work = spawn_blocking(move || (read(&policy, Templates::Render(&lookups), Some(&previous)), policy));
    work.await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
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
pub(crate) async fn confirm(context: &Arc<Context>, namespace: &str) -> Result<(), Error> {
    let stored: Vec<_> = relied_on(&context.cache.lock(), namespace)
        .map(|entry| (entry.policy.clone(), entry.reading.clone()))
        .collect();
    let mut answers = HashMap::new();
    for (policy, judged) in stored {
        let uses =
            |(query, followed): (&Query, &Followed)| followed.policies.contains(&judged.name).then(|| query.clone());
        let queries: Vec<_> = context.lookups.0.lock().iter().filter_map(uses).collect();
        for query in &queries {
            if !answers.contains_key(query) {
                answers.insert(query.clone(), fetch_lookup(&context.client, query).await);
            }
        }
        let (fresh, _) = read_off_thread(policy, judged.clone(), Arc::new(Fetched(answers.clone()))).await;
        let same_aim = fresh.package == judged.package
            && (fresh.namespace == Aim::Unstated || fresh.namespace == judged.namespace);
        if !same_aim || fresh.state != judged.state {
            // Should a watch have died without a word, a new one mends that.
            for (query, followed) in context.lookups.0.lock().iter_mut().filter(|(query, _)| queries.contains(query)) {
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
