//! Takes in what the watches show of the inventory's kinds.

use std::collections::HashSet;

use plangate_api::{Kind, Object, Stored};
use plangate_k8s::{Change, Scope};
use tokio::time::Instant;

use super::state::Index;
use super::triggers::{Indexed, Transition};
use super::watches::Outage;
use crate::now::Now;
use crate::wake::{Topic, Wake};

const POLICY_CRD: &str = "operatorpolicies.policy.open-cluster-management.io";

/// What is learned of one object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presence {
    There,
    Gone,
}

impl Index {
    #[must_use]
    pub fn apply<T: Indexed>(&mut self, change: Change<T>, now: Now) -> Vec<Wake> {
        let (object, presence) = match change {
            Change::Applied(object) => (object, Presence::There),
            Change::Deleted(object) => (object, Presence::Gone),
            Change::Listed { objects, began } => return self.replace_all(objects, began, now),
            Change::Broken(error) => {
                return self.set_outage(T::KIND, Some(Outage::new(T::KIND, &error)));
            }
            Change::Watching => return self.set_outage(T::KIND, None),
        };
        let mut wakes = Vec::new();
        // Another schema shows other fields of the same stored policies, and no watch tells of
        // that.
        if T::KIND == Kind::CustomResourceDefinition && object.meta().name == POLICY_CRD {
            wakes.push(Wake::Relist(Kind::OperatorPolicy));
        }
        let revision = object.meta().revision();
        self.watches.advance(T::KIND, revision);
        wakes.extend(self.store(object, presence, revision, now));
        wakes
    }

    /// A restored etcd has lower versions, so they are not compared. Where the answer to a write of
    /// ours was newer than the list, the watch brings it again.
    fn replace_all<T: Indexed>(&mut self, objects: Vec<T>, began: Instant, now: Now) -> Vec<Wake> {
        self.watches.start_over(T::KIND, began, now.instant);
        let mut wakes = vec![Wake::Waiters(Topic::Startup)];
        for object in self.missing_from(&objects, &Scope::Cluster) {
            wakes.extend(self.replace(object, Presence::Gone, now));
        }
        for object in objects {
            self.watches.advance(T::KIND, object.meta().revision());
            wakes.extend(self.replace(object, Presence::There, now));
        }
        if T::KIND == Kind::CatalogSource {
            wakes.extend(self.packages.queries().cloned().map(Wake::Catalog));
        }
        wakes
    }

    /// The known objects of the scope that a list of it lacks.
    pub(super) fn missing_from<T: Stored>(&mut self, listed: &[T], scope: &Scope) -> Vec<T> {
        let listed: HashSet<_> = listed.iter().map(|it| it.meta().full_name()).collect();
        let table = T::table(&mut self.inventory);
        let known: Vec<_> = match scope {
            Scope::Cluster => table.iter().collect(),
            Scope::Namespace(name) if T::KIND == Kind::Namespace => {
                table.get_cluster_scoped(name).into_iter().collect()
            }
            Scope::Namespace(name) => table.in_namespace(name).iter().collect(),
        };
        let is_missing = |object: &&T| !listed.contains(&object.meta().full_name());
        known.into_iter().filter(is_missing).cloned().collect()
    }

    /// Takes in the state that an object had at `revision`, unless a later one is known: the answer
    /// to a write of ours, or a recheck, can be ahead of the watch.
    pub(super) fn store<T: Indexed>(
        &mut self,
        object: T,
        presence: Presence,
        revision: u64,
        now: Now,
    ) -> Vec<Wake> {
        if self.known_revision(&object) > revision || self.rechecked_to(&object) >= revision {
            return Vec::new();
        }
        self.replace(object, presence, now)
    }

    pub(super) fn known_revision<T: Stored>(&mut self, object: &T) -> u64 {
        let meta = object.meta();
        let known = T::table(&mut self.inventory).get(&meta.namespace, &meta.name);
        known.map_or(0, |known| known.meta().revision())
    }

    pub(super) fn rechecked_to<T: Object>(&self, object: &T) -> u64 {
        let namespace = match T::KIND {
            Kind::Namespace => &object.meta().name,
            _ => &object.meta().namespace,
        };
        self.watches.rechecked_to(T::KIND, namespace)
    }

    pub(super) fn replace<T: Indexed>(
        &mut self,
        object: T,
        presence: Presence,
        now: Now,
    ) -> Vec<Wake> {
        let meta = object.meta();
        let is_gone = presence == Presence::Gone || !object.matters();
        let table = T::table(&mut self.inventory);
        let is_news = match table.get(&meta.namespace, &meta.name).map(T::meta) {
            Some(known) => is_gone || known.uid != meta.uid || known.revision() != meta.revision(),
            None => !is_gone,
        };
        if !is_news {
            return Vec::new();
        }
        let old = table.remove(&meta.namespace, &meta.name);
        let transition = Transition {
            old: old.as_ref(),
            object: &object,
            is_gone,
            now,
        };
        let mut wakes = T::changed(self, transition);
        if let Some(namespace) = operators_namespace(&object) {
            wakes.extend(self.touched(namespace));
        }
        if !is_gone {
            T::table(&mut self.inventory).insert(object);
        }
        wakes
    }
}

/// For the kinds that tell an operator's state, or pause it.
pub(super) fn operators_namespace<T: Object>(object: &T) -> Option<&str> {
    match T::KIND {
        Kind::Namespace => Some(&object.meta().name),
        Kind::Subscription | Kind::InstallPlan | Kind::ClusterServiceVersion => {
            Some(&object.meta().namespace)
        }
        _ => None,
    }
}
