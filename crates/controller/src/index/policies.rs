//! The policies, by name and by what they are aimed at.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

use plangate_api::ObjectKey;
use plangate_policy::ResolvedPolicy;

use super::entry::Entry;
use super::names::Names;

#[derive(Default)]
pub(crate) struct Policies {
    entries: HashMap<ObjectKey, Box<Entry>>,
    by_namespace: HashMap<String, Names>,
    /// Those whose namespace is not known.
    unresolved: Names,
    by_package: HashMap<String, Names>,
    /// By the policy that they name in `after`.
    followers: HashMap<ObjectKey, Names>,
    must_not_have: Names,
    with_templated_namespace: Names,
}

impl Policies {
    pub fn get(&self, name: &ObjectKey) -> Option<&Entry> {
        self.entries.get(name).map(Box::as_ref)
    }

    /// `Entry::resolved` must stay as it is, since it is indexed.
    pub(super) fn get_mut(&mut self, name: &ObjectKey) -> Option<&mut Entry> {
        self.entries.get_mut(name).map(Box::as_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().map(Box::as_ref)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &ObjectKey> {
        self.entries.keys()
    }

    /// The namespaces at which some policy is aimed.
    pub fn namespaces(&self) -> impl Iterator<Item = &String> {
        self.by_namespace.keys()
    }

    /// With `None`, those whose namespace is not known.
    pub fn aimed_at(&self, namespace: Option<&str>) -> impl Iterator<Item = &Entry> {
        let names = match namespace {
            Some(name) => self.by_namespace.get(name),
            None => Some(&self.unresolved),
        };
        self.entries_of(names)
    }

    pub fn any_aimed_at(&self, namespace: Option<&str>) -> bool {
        self.aimed_at(namespace).next().is_some()
    }

    pub fn for_package(&self, package: &str) -> impl Iterator<Item = &Entry> {
        self.entries_of(self.by_package.get(package))
    }

    /// Those that come after this one.
    pub fn after(&self, policy: &ObjectKey) -> impl Iterator<Item = &Entry> {
        self.entries_of(self.followers.get(policy))
    }

    pub fn must_not_have(&self) -> impl Iterator<Item = &Entry> {
        self.entries_of(Some(&self.must_not_have))
    }

    pub fn with_templated_namespace(&self) -> impl Iterator<Item = &Entry> {
        self.entries_of(Some(&self.with_templated_namespace))
    }

    fn entries_of<'a>(&'a self, names: Option<&'a Names>) -> impl Iterator<Item = &'a Entry> {
        names
            .into_iter()
            .flat_map(Names::iter)
            .filter_map(|name| self.get(name))
    }

    /// It must have none of that name.
    pub(super) fn insert(&mut self, entry: Box<Entry>) {
        let ResolvedPolicy {
            name,
            namespace,
            package,
            ..
        } = &entry.resolved;
        let neighbors = match namespace.named() {
            Some(namespace) => self.by_namespace.entry(namespace.to_owned()).or_default(),
            None => &mut self.unresolved,
        };
        neighbors.insert(name);
        if let Some(package) = package.named() {
            let same_package = self.by_package.entry(package.to_owned()).or_default();
            same_package.insert(name);
        }
        for other in entry.resolved.after() {
            self.followers
                .entry(other.clone())
                .or_default()
                .insert(name);
        }
        if !entry.resolved.must_have {
            self.must_not_have.insert(name);
        }
        if entry.resolved.namespace_is_templated {
            self.with_templated_namespace.insert(name);
        }
        self.entries.insert(name.clone(), entry);
    }

    pub(super) fn remove(&mut self, name: &ObjectKey) -> Option<Box<Entry>> {
        let entry = self.entries.remove(name)?;
        unlist(
            &mut self.by_namespace,
            entry.resolved.namespace.named(),
            name,
        );
        unlist(&mut self.by_package, entry.resolved.package.named(), name);
        for other in entry.resolved.after() {
            unlist(&mut self.followers, Some(other), name);
        }
        self.unresolved.remove(name);
        self.must_not_have.remove(name);
        self.with_templated_namespace.remove(name);
        Some(entry)
    }
}

fn unlist<K, Q>(index: &mut HashMap<K, Names>, key: Option<&Q>, name: &ObjectKey)
where
    K: Borrow<Q> + Eq + Hash,
    Q: Eq + Hash + ?Sized,
{
    let Some(key) = key else { return };
    let Some(names) = index.get_mut(key) else {
        return;
    };
    names.remove(name);
    if names.is_empty() {
        index.remove(key);
    }
}
