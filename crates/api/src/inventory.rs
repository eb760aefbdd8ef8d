//! The cluster as plangate sees it, indexed for the questions that decisions ask.

use std::collections::{BTreeMap, HashMap};

use crate::{
    catalog::CatalogSource,
    kind::Object,
    meta::ObjectKey,
    olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription},
    plan::Plan,
};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub catalogs: Table<CatalogSource>,
    /// Indexed by OLM's operator label.
    pub crds: Table<Crd>,
    /// Originals only, indexed by package.
    pub csvs: Table<Csv>,
    pub deployments: Table<Deployment>,
    pub groups: Table<OperatorGroup>,
    pub namespaces: Table<Namespace>,
    pub plans: Table<Plan>,
    /// Indexed by package.
    pub subscriptions: Table<Subscription>,
}

impl Inventory {
    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get_cluster_scoped(name)
    }

    pub fn crd(&self, name: &str) -> Option<&Crd> {
        self.crds.get_cluster_scoped(name)
    }
}

/// A kind that an [`Inventory`] holds.
pub trait Stored: Object {
    fn table(inventory: &mut Inventory) -> &mut Table<Self>;

    /// The keys under which [`Table::indexed`] finds it.
    fn index_keys(&self) -> Vec<&str> {
        Vec::new()
    }
}

macro_rules! stored {
    ($view:ty, $field:ident $(, $extra:item)*) => {
        impl Stored for $view {
            fn table(inventory: &mut Inventory) -> &mut Table<Self> {
                &mut inventory.$field
            }

            $($extra)*
        }
    };
}

stored!(CatalogSource, catalogs);
stored!(Deployment, deployments);
stored!(Namespace, namespaces);
stored!(OperatorGroup, groups);
stored!(Plan, plans);
stored!(
    Crd,
    crds,
    fn index_keys(&self) -> Vec<&str> {
        self.operator_labels().collect()
    }
);
stored!(
    Csv,
    csvs,
    fn index_keys(&self) -> Vec<&str> {
        self.bundle.package().into_iter().collect()
    }
);
stored!(
    Subscription,
    subscriptions,
    fn index_keys(&self) -> Vec<&str> {
        vec![&self.spec.package]
    }
);

/// The objects of one kind. Those of a cluster-scoped kind have the empty namespace.
#[derive(Clone, Debug)]
pub struct Table<T> {
    /// Each list is sorted by name, so that no decision depends on the order of arrival.
    by_namespace: BTreeMap<String, Vec<T>>,
    index: HashMap<String, Vec<ObjectKey>>,
    count: usize,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            by_namespace: BTreeMap::new(),
            index: HashMap::new(),
            count: 0,
        }
    }
}

impl<T: Stored> Table<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.by_namespace.values().flatten()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn in_namespace(&self, namespace: &str) -> &[T] {
        self.by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        let objects = self.in_namespace(namespace);
        position(objects, name).ok().map(|at| &objects[at])
    }

    pub fn get_cluster_scoped(&self, name: &str) -> Option<&T> {
        self.get("", name)
    }

    /// The objects that have this index key, sorted by namespace and name.
    pub fn indexed<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.index
            .get(key)
            .into_iter()
            .flatten()
            .filter_map(|name| self.get(&name.namespace, &name.name))
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, object: T) -> Option<T> {
        let name = object.meta().full_name();
        let old = self.remove(&name.namespace, &name.name);
        for key in object.index_keys() {
            insert_at(
                self.index.entry(key.to_owned()).or_default(),
                name.clone(),
                |names| names.binary_search(&name),
            );
        }
        insert_at(
            self.by_namespace.entry(name.namespace).or_default(),
            object,
            |objects| position(objects, &name.name),
        );
        self.count += 1;
        old
    }

    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<T> {
        let objects = self.by_namespace.get_mut(namespace)?;
        let old = objects.remove(position(objects, name).ok()?);
        self.count -= 1;
        if objects.is_empty() {
            self.by_namespace.remove(namespace);
        }
        for key in old.index_keys() {
            let Some(names) = self.index.get_mut(key) else {
                continue;
            };
            names.retain(|indexed| indexed.namespace != namespace || indexed.name != name);
            if names.is_empty() {
                self.index.remove(key);
            }
        }
        Some(old)
    }
}

fn position<T: Object>(objects: &[T], name: &str) -> Result<usize, usize> {
    objects.binary_search_by(|object| object.meta().name.as_str().cmp(name))
}

fn insert_at<T>(items: &mut Vec<T>, item: T, search: impl FnOnce(&[T]) -> Result<usize, usize>) {
    if let Err(at) = search(items) {
        // Most lists hold one item, for which a Vec would reserve room for four.
        items.reserve_exact(1);
        items.insert(at, item);
    }
}
