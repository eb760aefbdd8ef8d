//! Renders templates, and keeps one watch for each thing that they look up.

mod follow;
mod repeat;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use plangate_api::{Name, Policy};
use plangate_policy::{Reading, State, Templates, read};
use plangate_template::{self as template, Answer, Query};
use tokio::{
    sync::Semaphore,
    task::{AbortHandle, spawn_blocking},
};

pub use self::follow::fetch_lookup;
use self::repeat::Repeated;
pub(crate) use self::repeat::{confirm, relied_on};
use crate::context::Context;

pub(crate) const RENDERERS: usize = 2;
const REPEATS_IN_FLIGHT: usize = 32;

pub(crate) struct Lookups {
    followed: Mutex<HashMap<Query, Followed>>,
    /// For repeated look-ups, which have their own so that a slow one holds up no policy without templates.
    requests: Semaphore,
    threads: Semaphore,
}

impl Default for Lookups {
    fn default() -> Self {
        Self {
            followed: Mutex::default(),
            requests: Semaphore::new(REPEATS_IN_FLIGHT),
            threads: Semaphore::new(RENDERERS),
        }
    }
}

struct Followed {
    answer: Answer,
    policies: HashSet<Name>,
    task: AbortHandle,
    repeated: Repeated,
}

impl Lookups {
    /// Ends the watches that only this policy used, and no longer does.
    pub fn retain(&self, policy: &Name, used: &[Query]) {
        self.followed.lock().retain(|query, followed| {
            if !used.contains(query)
                && followed.policies.remove(policy)
                && followed.policies.is_empty()
            {
                followed.task.abort();
            }
            !followed.policies.is_empty()
        });
    }

    fn answer(&self, context: &Context, query: &Query, answer: Answer) {
        if let Some(followed) = self.followed.lock().get_mut(query) {
            followed.answer = answer;
            followed
                .policies
                .iter()
                .for_each(|policy| context.renders.push(policy.clone()));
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
        let mut all = self.context.lookups.followed.lock();
        let followed = all.entry(query.clone()).or_insert_with(|| Followed {
            answer: Answer::Pending,
            policies: HashSet::new(),
            task: start(&self.context, query),
            repeated: Repeated::default(),
        });
        followed.policies.insert(self.policy.clone());
        followed.answer.clone()
    }
}

pub(crate) async fn render(context: Arc<Context>, name: Name) {
    let stored = context
        .cache
        .lock()
        .policies
        .get(&name)
        .map(|entry| (entry.policy.clone(), entry.reading.clone()));
    let Some((policy, previous)) = stored.filter(|(_, reading)| reading.templated) else {
        return context.lookups.retain(&name, &[]);
    };
    let rendering = Arc::new(Rendering {
        context: context.clone(),
        policy: name.clone(),
        asked: Mutex::default(),
    });
    let (reading, policy) = read_off_thread(&context, policy, previous, rendering.clone()).await;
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

async fn read_off_thread(
    context: &Context,
    policy: Policy,
    previous: Reading,
    lookups: Arc<dyn template::Lookups>,
) -> (Reading, Policy) {
    let _thread = context.lookups.threads.acquire().await;
    let work = spawn_blocking(move || {
        (
            read(&policy, Templates::Render(&lookups), Some(&previous)),
            policy,
        )
    });
    work.await
        .unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}
