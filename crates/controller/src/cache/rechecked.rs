//! Takes in the lists that are made before a write, which can be ahead of the watches.

use std::collections::{HashMap, HashSet};

use plangate_api::{Kind, Object};
use tokio::time::Instant;

use super::{Cache, Watched};
use crate::context::Context;

/// What of one kind is listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Cluster,
    /// The objects in it, or for the kind Namespace that one object.
    Namespace(String),
}

/// The last list of each scope: when it began, and its resource version.
#[derive(Default)]
pub(super) struct Rechecked {
    cluster: Option<(Instant, u64)>,
    namespaces: HashMap<String, (Instant, u64)>,
}

impl Rechecked {
    fn covering(&self, namespace: Option<&str>) -> impl Iterator<Item = &(Instant, u64)> {
        self.cluster
            .iter()
            .chain(namespace.and_then(|name| self.namespaces.get(name)))
    }
}

impl Scope {
    fn namespace(&self) -> Option<&str> {
        if let Self::Namespace(name) = self {
            Some(name)
        } else {
            None
        }
    }
}

fn namespace_of<T: Object>(object: &T) -> &str {
    if T::KIND == Kind::Namespace {
        &object.meta().name
    } else {
        &object.meta().namespace
    }
}

impl Cache {
    /// Whether the cache has everything in this scope that the API server accepted before `as_of`.
    pub fn is_rechecked(&self, kind: Kind, scope: &Scope, as_of: Instant) -> bool {
        let lists = self
            .watches
            .get(&kind)
            .map(|watch| watch.rechecked.covering(scope.namespace()));
        lists
            .into_iter()
            .flatten()
            .any(|(began, _)| *began >= as_of)
    }

    /// The resource version up to which a list has already told all about this object.
    pub(super) fn rechecked_at<T: Object>(&self, object: &T) -> u64 {
        let lists = self
            .watches
            .get(&T::KIND)
            .map(|watch| watch.rechecked.covering(Some(namespace_of(object))));
        lists
            .into_iter()
            .flatten()
            .map(|(_, revision)| *revision)
            .max()
            .unwrap_or(0)
    }

    pub fn take_in_recheck<T: Watched>(
        &mut self,
        context: &Context,
        scope: &Scope,
        objects: Vec<T>,
        (began, revision): (Instant, u64),
    ) {
        // A watch that is further on has shown all of this, and perhaps the deletion of some of it.
        if revision > self.reached(T::KIND) {
            let listed: HashSet<_> = objects
                .iter()
                .map(|object| object.meta().full_name())
                .collect();
            let table = T::table(&mut self.inventory);
            let known: Vec<_> = match scope {
                Scope::Cluster => table.iter().collect(),
                Scope::Namespace(name) if T::KIND == Kind::Namespace => {
                    table.get("", name).into_iter().collect()
                }
                Scope::Namespace(name) => table.in_namespace(name).iter().collect(),
            };
            let gone: Vec<_> = known
                .into_iter()
                .filter(|o| !listed.contains(&o.meta().full_name()))
                .cloned()
                .collect();
            for object in gone {
                self.store(context, revision, object, true);
            }
            for object in objects {
                self.store(context, revision, object, false);
            }
        }
        let rechecked = &mut self.watches.entry(T::KIND).or_default().rechecked;
        match scope {
            Scope::Cluster => {
                rechecked.cluster = Some((began, revision));
                rechecked
                    .namespaces
                    .retain(|_, (at, reached)| *at > began || *reached > revision);
            }
            Scope::Namespace(name) => {
                rechecked.namespaces.insert(name.clone(), (began, revision));
            }
        }
    }

    pub(super) fn forget_rechecks_of(&mut self, namespace: &str) {
        for watch in self.watches.values_mut() {
            watch.rechecked.namespaces.remove(namespace);
        }
    }
}
