//! A live copy of the objects that OLM and plangate work on, with a journal of every change.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use crate::api::{Api, refusal_code, take_items};
use crate::json::Object;
use crate::kind::{CSV, DEPLOYMENT, Kind, OPERATOR_GROUP, PLAN, POLICY, SUBSCRIPTION};
use crate::process::Tasks;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Added,
    Modified,
    Deleted,
}

/// One watch event.
#[derive(Clone, Debug)]
pub struct Change {
    pub kind: Kind<'static>,
    pub action: Action,
    pub object: Arc<Value>,
    pub at: Instant,
    /// A list showed it, so states before it may have been missed.
    pub listed: bool,
}

#[derive(Default)]
struct Space {
    objects: HashMap<Kind<'static>, BTreeMap<String, Arc<Value>>>,
    journal: Vec<Change>,
    changed: watch::Sender<()>,
    /// Counts changes to `objects`.
    revision: u64,
}

#[derive(Default)]
struct Store {
    spaces: HashMap<String, Space>,
    /// Keeps a late reply or event from bringing an object back.
    deleted: HashSet<String>,
    listeners: Vec<mpsc::UnboundedSender<String>>,
}

impl Store {
    fn space(&mut self, namespace: &str) -> &mut Space {
        self.spaces.entry(namespace.to_owned()).or_default()
    }

    fn put(&mut self, kind: Kind<'static>, object: &Arc<Value>) {
        if !self.deleted.contains(object.uid()) {
            let objects = self
                .space(object.namespace())
                .objects
                .entry(kind)
                .or_default();
            if objects
                .get(object.name())
                .is_none_or(|known| known.resource_version() < object.resource_version())
            {
                objects.insert(object.name().to_owned(), object.clone());
                self.space(object.namespace()).revision += 1;
            }
        }
    }

    fn remove(&mut self, kind: Kind<'static>, object: &Value) {
        self.deleted.insert(object.uid().to_owned());
        self.space(object.namespace()).revision += 1;
        self.space(object.namespace())
            .objects
            .entry(kind)
            .or_default()
            .retain(|_, known| known.uid() != object.uid());
    }

    fn record(&mut self, kind: Kind<'static>, action: Action, object: Arc<Value>, listed: bool) {
        match action {
            Action::Deleted => self.remove(kind, &object),
            _ => self.put(kind, &object),
        }
        if kind != POLICY {
            self.listeners
                .retain(|listener| listener.send(object.namespace().to_owned()).is_ok());
        }
        let space = self.space(object.namespace());
        space.journal.push(Change {
            kind,
            action,
            object,
            at: Instant::now(),
            listed,
        });
        space.changed.send_replace(());
    }

    /// Records whatever a list shows to have changed while no watch was open.
    fn replace(&mut self, kind: Kind<'static>, listed: Vec<Value>, version: u64) {
        let known = self
            .spaces
            .values()
            .filter_map(|space| space.objects.get(&kind))
            .flat_map(BTreeMap::values);
        let mut known: HashMap<_, _> = known
            .map(|object| (object.uid().to_owned(), object.clone()))
            .collect();
        for object in listed {
            match known.remove(object.uid()) {
                Some(old) if old.resource_version() == object.resource_version() => {}
                Some(_) => self.record(kind, Action::Modified, slim(object), true),
                None => self.record(kind, Action::Added, slim(object), true),
            }
        }
        for gone in known
            .into_values()
            .filter(|object| object.resource_version() <= version)
        {
            self.record(kind, Action::Deleted, gone, true);
        }
    }
}

fn slim(mut object: Value) -> Arc<Value> {
    object["metadata"]
        .as_object_mut()
        .map(|metadata| metadata.remove("managedFields"));
    Arc::new(object)
}

/// Follows policies, Subscriptions, plans, CSVs, OperatorGroups and Deployments, each from when its
/// kind exists.
pub struct Informer {
    store: Arc<Mutex<Store>>,
    tasks: Mutex<Tasks>,
}

impl Informer {
    pub fn start(api: &Api) -> Arc<Self> {
        let informer = Self {
            store: Arc::default(),
            tasks: Tasks::new().into(),
        };
        informer.follow_all(api);
        Arc::new(informer)
    }

    /// Stops following, and forgets all that has happened since then.
    pub(crate) fn rewind(&self, to: Instant) {
        *self.tasks.lock() = Tasks::new();
        let mut store = self.store.lock();
        store.deleted.clear();
        let mut kept = Vec::new();
        for space in store.spaces.values_mut() {
            space.objects.clear();
            space.journal.retain(|change| change.at <= to);
            kept.extend(space.journal.clone());
        }
        for Change {
            kind,
            action,
            object,
            ..
        } in kept
        {
            if action == Action::Deleted {
                store.remove(kind, &object)
            } else {
                store.put(kind, &object)
            }
        }
    }

    pub(crate) fn follow_all(&self, api: &Api) {
        let (store, mut tasks) = (&self.store, self.tasks.lock());
        for kind in [POLICY, SUBSCRIPTION, PLAN, CSV, OPERATOR_GROUP, DEPLOYMENT] {
            let (api, store) = (api.clone(), store.clone());
            tasks.spawn(async move {
                let mut version = None;
                loop {
                    if let Err(error) = follow(&api, &store, kind, &mut version).await {
                        if matches!(refusal_code(&error), Some(404 | 410)) {
                            version = None;
                        }
                        tokio::time::sleep(Duration::from_millis(200)).await;
                    }
                }
            });
        }
    }

    /// By name. They may lag behind the API server.
    pub fn objects(&self, kind: Kind<'static>, namespace: &str) -> Vec<Arc<Value>> {
        self.store
            .lock()
            .space(namespace)
            .objects
            .entry(kind)
            .or_default()
            .values()
            .cloned()
            .collect()
    }

    pub fn object(&self, kind: Kind<'static>, namespace: &str, name: &str) -> Option<Arc<Value>> {
        self.store
            .lock()
            .space(namespace)
            .objects
            .get(&kind)?
            .get(name)
            .cloned()
    }

    /// Every change so far in a namespace; in order within each kind.
    pub fn journal(&self, namespace: &str) -> Vec<Change> {
        self.store.lock().space(namespace).journal.clone()
    }

    pub(crate) fn last_change(&self, namespace: &str) -> Option<Instant> {
        self.store
            .lock()
            .space(namespace)
            .journal
            .last()
            .map(|change| change.at)
    }

    pub(crate) fn revision(&self, namespace: &str) -> u64 {
        self.store.lock().space(namespace).revision
    }

    /// Whether it holds what the API server holds of these kinds in the namespace.
    pub(crate) async fn is_current(
        &self,
        api: &Api,
        kinds: &[Kind<'static>],
        namespace: &str,
    ) -> Result<bool> {
        for kind in kinds {
            let listed: BTreeSet<_> = api
                .list(*kind, namespace)
                .await?
                .iter()
                .map(Object::resource_version)
                .collect();
            if listed
                != self
                    .objects(*kind, namespace)
                    .iter()
                    .map(|object| object.resource_version())
                    .collect()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn namespaces(&self) -> Vec<String> {
        self.store.lock().spaces.keys().cloned().collect()
    }

    /// Ends at the first change in the namespace after this call.
    pub fn next_change(&self, namespace: &str) -> impl Future<Output = ()> + use<> {
        let mut changes = self.store.lock().space(namespace).changed.subscribe();
        async move { drop(changes.changed().await) }
    }

    /// The namespace of each change to OLM's objects from now on.
    pub(crate) fn listen(&self, listener: mpsc::UnboundedSender<String>) {
        self.store.lock().listeners.push(listener);
    }

    pub(crate) fn was_deleted(&self, uid: &str) -> bool {
        self.store.lock().deleted.contains(uid)
    }

    /// Takes in the reply to a write, ahead of its event.
    pub(crate) fn wrote(&self, kind: Kind<'static>, object: Value) -> Arc<Value> {
        let object = slim(object);
        self.store.lock().put(kind, &object);
        object
    }

    pub(crate) fn deleted(&self, kind: Kind<'static>, object: &Value) {
        self.store.lock().remove(kind, object);
    }
}

async fn follow(
    api: &Api,
    store: &Mutex<Store>,
    kind: Kind<'static>,
    version: &mut Option<u64>,
) -> Result<()> {
    let since = match *version {
        Some(since) => since,
        None => {
            let mut list = api.get(kind, "", "").await?;
            store
                .lock()
                .replace(kind, take_items(kind, &mut list), list.resource_version());
            *version.insert(list.resource_version())
        }
    };
    let mut events = api.watch(kind, "", since).await?;
    while let Some(event) = events.next().await {
        let mut event = event?;
        let action = match event.text("/type") {
            "ADDED" => Action::Added,
            "MODIFIED" => Action::Modified,
            "DELETED" => Action::Deleted,
            _ => {
                *version = None;
                bail!("the watch expired");
            }
        };
        *version = Some(event["object"].resource_version());
        store
            .lock()
            .record(kind, action, slim(event["object"].take()), false);
    }
    Ok(())
}
