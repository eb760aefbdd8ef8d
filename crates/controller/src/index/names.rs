//! A set of policies' names that is small when it has one, as most have.

use plangate_api::ObjectKey;

/// Sorted. A `BTreeSet` would take room for eleven.
#[derive(Default)]
pub(super) struct Names(Vec<ObjectKey>);

impl Names {
    pub fn insert(&mut self, name: &ObjectKey) {
        if let Err(at) = self.0.binary_search(name) {
            self.0.reserve_exact(1);
            self.0.insert(at, name.clone());
        }
    }

    pub fn remove(&mut self, name: &ObjectKey) {
        if let Ok(at) = self.0.binary_search(name) {
            self.0.remove(at);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &ObjectKey> {
        self.0.iter()
    }
}
