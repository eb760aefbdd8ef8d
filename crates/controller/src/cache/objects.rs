//! Keeps the inventory current, from watches and from the answers to our own writes.

use std::collections::HashSet;

use plangate_api::{
    Kind, Name, Stored,
    catalog::CatalogSource,
    marks,
    olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription},
    plan::Plan,
};

use super::Cache;
use crate::{client::read_or_warn, context::Context, offers, reflector::Change};

const POLICY_CRD: &str = "operatorpolicies.policy.open-cluster-management.io";

/// A kind of the inventory, and the work that a change to one of its objects calls for.
pub(crate) trait Watched: Stored {
    /// Whether the inventory has a use for it.
    fn matters(&self) -> bool {
        true
    }

    /// `object` is the new state, or the last one if it is `gone`. The inventory does not have it at this point.
    fn changed(
        _cache: &mut Cache,
        context: &Context,
        _old: Option<&Self>,
        object: &Self,
        _gone: bool,
    ) {
        context.passes.push(object.meta().namespace.clone());
    }
}

impl Watched for Deployment {}
impl Watched for OperatorGroup {}

impl Watched for Subscription {
    fn changed(
        cache: &mut Cache,
        context: &Context,
        _: Option<&Self>,
        subscription: &Self,
        gone: bool,
    ) {
        context.passes.push(subscription.meta.namespace.clone());
        cache.free_shared_crds(context, gone);
    }
}

impl Watched for Csv {
    fn matters(&self) -> bool {
        !self.is_copy()
    }

    fn changed(cache: &mut Cache, context: &Context, _: Option<&Self>, csv: &Self, gone: bool) {
        context.passes.push(csv.meta.namespace.clone());
        // It may provide the operator to other namespaces.
        cache.decide_for(
            context,
            csv.bundle
                .package()
                .and_then(|package| cache.by_package.get(package))
                .into_iter()
                .flatten(),
        );
        cache.free_shared_crds(context, gone);
    }
}

impl Watched for Plan {
    fn changed(cache: &mut Cache, context: &Context, old: Option<&Self>, plan: &Self, gone: bool) {
        context.passes.push(plan.meta.namespace.clone());
        let let_through = |plan: &Plan| plan.approved && !plan.csvs.is_empty();
        let foreign = let_through(plan)
            && !old.is_some_and(let_through)
            && !plan.meta.annotations.has(marks::APPROVAL);
        if foreign
            && !gone
            && cache.started
            && context.leadership.leads()
            && cache.homes.contains_key(&plan.meta.namespace)
        {
            cache
                .memories
                .entry(plan.meta.namespace.clone())
                .or_default()
                .approved_by_others
                .push(plan.meta.name.clone());
        }
    }
}

impl Watched for Crd {
    fn matters(&self) -> bool {
        self.operator_labels().next().is_some()
    }

    fn changed(cache: &mut Cache, context: &Context, old: Option<&Self>, crd: &Self, _: bool) {
        let labels = old.into_iter().chain([crd]).flat_map(Crd::operator_labels);
        let packages = labels.filter_map(|label| {
            label
                .strip_prefix(marks::OLM_OPERATOR_PREFIX)?
                .split('.')
                .next()
        });
        cache.decide_for(
            context,
            packages
                .filter_map(|package| cache.by_package.get(package))
                .flatten(),
        );
    }
}

impl Watched for Namespace {
    fn changed(
        cache: &mut Cache,
        context: &Context,
        old: Option<&Self>,
        namespace: &Self,
        gone: bool,
    ) {
        context.passes.push(namespace.meta.name.clone());
        // The policies that live in it stop granting, wherever they are aimed.
        if !gone && namespace.meta.is_deleting() != old.is_some_and(|old| old.meta.is_deleting()) {
            cache.decide_for(
                context,
                cache
                    .policies
                    .keys()
                    .filter(|policy| policy.namespace == namespace.meta.name),
            );
        }
        if gone {
            cache.forget_rechecks_of(&namespace.meta.name);
        }
        let toggled = old.is_some_and(Namespace::is_paused) != (namespace.is_paused() && !gone);
        if toggled {
            tracing::info!(
                namespace = namespace.meta.name,
                paused = namespace.is_paused() && !gone,
                "the pause has changed"
            );
        }
        if toggled && namespace.meta.name == context.options.own_namespace {
            cache.decide_everywhere(context);
        }
    }
}

impl Watched for CatalogSource {
    fn changed(
        cache: &mut Cache,
        context: &Context,
        old: Option<&Self>,
        catalog: &Self,
        gone: bool,
    ) {
        if cache.started && (gone || old.is_none_or(|old| old.status != catalog.status)) {
            let name = catalog.meta.full_name();
            let concerned = cache.policies.iter().filter(|(_, entry)| {
                entry
                    .reading
                    .offer_key
                    .as_ref()
                    .is_some_and(|key| key.covers(&name))
            });
            cache.decide_for(context, concerned.map(|(policy, _)| policy));
            offers::catalog_changed(cache, context, &name);
        }
    }
}

impl Cache {
    pub fn observe<T: Watched>(&mut self, context: &Context, change: Change<T>) {
        match change {
            Change::Listed(objects, revision) => {
                self.start_over(T::KIND, revision);
                // A restored etcd has lower versions, so they are not compared. Where the answer to a write of ours
                // was newer than the list, the watch brings it again.
                let listed: HashSet<_> = objects
                    .iter()
                    .map(|object| object.meta().full_name())
                    .collect();
                let known = T::table(&mut self.inventory).iter();
                let gone: Vec<_> = known
                    .filter(|known| !listed.contains(&known.meta().full_name()))
                    .cloned()
                    .collect();
                for object in gone {
                    self.replace(context, object, true);
                }
                for object in objects {
                    self.replace(context, object, false);
                }
                context.listed.notify_one();
            }
            Change::Applied(object) => {
                // Another schema shows other fields of the same stored policies, and no watch tells of that.
                if T::KIND == Kind::CustomResourceDefinition && object.meta().name == POLICY_CRD {
                    context.freshness.relist(Kind::OperatorPolicy).notify_one();
                }
                self.advance(T::KIND, object.meta().revision());
                self.store(context, object.meta().revision(), object, false);
            }
            Change::Deleted(object) => {
                self.advance(T::KIND, object.meta().revision());
                self.store(context, object.meta().revision(), object, true);
            }
            Change::Broken(error) => self.set_health(context, T::KIND, Some(&error)),
            Change::Resumed => self.set_health(context, T::KIND, None),
        }
    }

    /// Takes in the state that an object had at `revision`, unless a later one is known: the answer to a write of
    /// ours, or a recheck, can be ahead of the watch.
    pub(super) fn store<T: Watched>(
        &mut self,
        context: &Context,
        revision: u64,
        object: T,
        deleted: bool,
    ) {
        let (meta, rechecked) = (object.meta(), self.rechecked_at(&object));
        let known = T::table(&mut self.inventory).get(&meta.namespace, &meta.name);
        if known.map_or(0, |known| known.meta().revision()) <= revision && rechecked < revision {
            self.replace(context, object, deleted);
        }
    }

    fn replace<T: Watched>(&mut self, context: &Context, object: T, deleted: bool) {
        let (meta, gone) = (object.meta(), deleted || !object.matters());
        let table = T::table(&mut self.inventory);
        let is_same =
            |known: &T| known.meta().uid == meta.uid && known.meta().revision() == meta.revision();
        match table.get(&meta.namespace, &meta.name) {
            Some(known) if is_same(known) && !gone => return,
            None if gone => return,
            _ => {}
        }
        let old = table.remove(&meta.namespace, &meta.name);
        T::changed(self, context, old.as_ref(), &object, gone);
        if !gone {
            T::table(&mut self.inventory).insert(object);
        }
    }

    /// Takes in an object that a request has returned, so that the pass can go on without waiting for the watch.
    fn learn<T: Watched>(&mut self, object: T) {
        let meta = object.meta();
        // A watch that is further on has shown this state already, or the object's deletion.
        let reached = self.reached(T::KIND).max(self.rechecked_at(&object));
        let table = T::table(&mut self.inventory);
        let known = table
            .get(&meta.namespace, &meta.name)
            .map_or(0, |known| known.meta().revision());
        if meta.revision() > reached.max(known) {
            table.insert(object);
        }
    }

    /// Takes in the answer to a write. `deleted` is the UID of the object, if the write was its deletion.
    pub fn learn_written(
        &mut self,
        context: &Context,
        kind: Kind,
        target: &Name,
        answer: &str,
        deleted: Option<&str>,
    ) {
        match kind {
            Kind::ClusterServiceVersion => {
                self.learn_answer::<Csv>(context, target, answer, deleted)
            }
            Kind::CustomResourceDefinition => {
                self.learn_answer::<Crd>(context, target, answer, deleted)
            }
            Kind::InstallPlan => self.learn_answer::<Plan>(context, target, answer, deleted),
            Kind::Namespace => self.learn_answer::<Namespace>(context, target, answer, deleted),
            Kind::OperatorGroup => {
                self.learn_answer::<OperatorGroup>(context, target, answer, deleted)
            }
            Kind::Subscription => {
                self.learn_answer::<Subscription>(context, target, answer, deleted)
            }
            _ => {}
        }
    }

    fn learn_answer<T: Watched>(
        &mut self,
        context: &Context,
        target: &Name,
        answer: &str,
        deleted: Option<&str>,
    ) {
        // A deletion is answered with the object only while finalizers keep it.
        let left = read_or_warn::<T>(answer)
            .filter(|object| deleted.is_none() || object.meta().is_deleting());
        let known = T::table(&mut self.inventory).get(&target.namespace, &target.name);
        if let Some(known) = known
            .filter(|known| Some(known.meta().uid.as_str()) == deleted)
            .cloned()
        {
            // The watch will have no news to tell, so the other namespaces that it concerns are woken here.
            match left {
                Some(_) => T::changed(self, context, Some(&known), &known, true),
                None => self.replace(context, known, true),
            }
        }
        left.into_iter().for_each(|object| self.learn(object));
    }

    /// A CRD that was kept for another installation may be free once that is gone.
    fn free_shared_crds(&self, context: &Context, gone: bool) {
        if gone {
            self.decide_for(
                context,
                self.policies
                    .iter()
                    .filter(|(_, entry)| !entry.reading.must_have)
                    .map(|(name, _)| name),
            );
        }
    }
}
