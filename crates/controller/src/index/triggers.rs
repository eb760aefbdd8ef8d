//! For each kind of the inventory, the work that a change to one of its objects calls for.

use plangate_api::catalog::CatalogSource;
use plangate_api::olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{Stored, keys};
use plangate_k8s::View;

use super::state::{Index, reconcile_for};
use crate::now::Now;
use crate::wake::{CatalogQuery, Wake};

/// One object's change, of which the inventory shows neither side while it is being handled.
pub(crate) struct Transition<'a, T> {
    pub old: Option<&'a T>,
    /// The new state, or the last one if it is gone.
    pub object: &'a T,
    pub is_gone: bool,
    pub now: Now,
}

pub(crate) trait Indexed: Stored + View {
    /// Whether the inventory has a use for it.
    fn matters(&self) -> bool {
        true
    }

    fn changed(_: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        vec![Wake::namespace(&change.object.meta().namespace)]
    }
}

impl Indexed for Deployment {}
impl Indexed for OperatorGroup {}

/// A CRD that was kept for another installation may be free once that is gone.
fn removals_that_may_go_on(index: &Index) -> impl Iterator<Item = Wake> {
    index.policies.must_not_have().map(reconcile_for)
}

impl Indexed for Subscription {
    fn changed(index: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        let mut wakes = vec![Wake::namespace(&change.object.meta.namespace)];
        if change.is_gone {
            wakes.extend(removals_that_may_go_on(index));
        }
        wakes
    }
}

impl Indexed for Csv {
    fn matters(&self) -> bool {
        !self.is_copy()
    }

    fn changed(index: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        let mut wakes = vec![Wake::namespace(&change.object.meta.namespace)];
        // It may provide the operator to other namespaces.
        if let Some(package) = change.object.bundle.package() {
            wakes.extend(index.policies.for_package(package).map(reconcile_for));
        }
        if change.is_gone {
            wakes.extend(removals_that_may_go_on(index));
        }
        wakes
    }
}

impl Indexed for Plan {
    fn changed(index: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        let meta = &change.object.meta;
        let is_let_through = |plan: &Plan| plan.approved && !plan.csvs.is_empty();
        let is_newly_approved = !change.is_gone
            && is_let_through(change.object)
            && !change.old.is_some_and(is_let_through);
        if is_newly_approved
            && !meta.annotations.has(keys::APPROVAL)
            && index.has_started
            && index.policies.any_aimed_at(Some(&meta.namespace))
        {
            let unchecked = index.approved_by_others.entry(meta.namespace.clone());
            unchecked.or_default().push(meta.name.clone());
        }
        let mut wakes = vec![Wake::namespace(&meta.namespace)];
        if change.is_gone || !change.object.awaits_approval() {
            wakes.extend(index.upgrades.forget(&meta.full_name()));
        }
        wakes
    }
}

impl Indexed for Crd {
    fn matters(&self) -> bool {
        self.operator_labels().next().is_some()
    }

    fn changed(index: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        let mut wakes = Vec::new();
        for crd in change.old.into_iter().chain([change.object]) {
            for label in crd.operator_labels() {
                let key = label.trim_start_matches(keys::OLM_OPERATOR_PREFIX);
                let package = key.split('.').next().unwrap_or_default();
                wakes.extend(index.policies.for_package(package).map(reconcile_for));
            }
        }
        wakes
    }
}

impl Indexed for Namespace {
    fn changed(index: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        let Transition {
            old,
            object,
            is_gone,
            ..
        } = change;
        let name = &object.meta.name;
        let mut wakes = vec![Wake::namespace(name)];
        let was_deleting = old.is_some_and(|old| old.meta.is_deleting());
        if is_gone {
            index.watches.forget_rechecks_of(name);
        } else if object.meta.is_deleting() != was_deleting {
            // The policies that live in it stop granting, wherever they are aimed.
            let inside = index
                .policies
                .iter()
                .filter(|it| it.policy.meta.namespace == *name);
            wakes.extend(inside.map(reconcile_for));
        }
        let paused = !is_gone && object.is_paused();
        if paused != old.is_some_and(Namespace::is_paused) {
            tracing::info!(namespace = name, paused, "the pause has changed");
            if *name == index.options.own_namespace {
                wakes.extend(index.everywhere());
            }
        }
        wakes
    }
}

impl Indexed for CatalogSource {
    fn changed(index: &mut Index, change: Transition<Self>) -> Vec<Wake> {
        let Transition {
            old,
            object,
            is_gone,
            now,
        } = change;
        let is_news = is_gone || old.is_none_or(|old| old.status != object.status);
        let mut wakes = Vec::new();
        if !index.has_started || !is_news {
            return wakes;
        }
        for key in index
            .packages
            .catalog_changed(&object.meta.full_name(), now.instant)
        {
            wakes.push(Wake::Catalog(CatalogQuery::of(&key)));
            let entries = index
                .packages
                .policies(&key)
                .filter_map(|it| index.policies.get(it));
            wakes.extend(entries.map(reconcile_for));
        }
        // Each policy reports the health of its Subscription's catalog, whatever it asks about.
        let subscriptions = index.inventory.subscriptions.iter();
        for subscription in subscriptions.filter(|it| it.spec.source == object.meta.name) {
            if subscription.spec.source_namespace == object.meta.namespace {
                wakes.push(Wake::namespace(&subscription.meta.namespace));
            }
        }
        wakes
    }
}
