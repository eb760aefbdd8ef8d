//! Lets callers that want the same request share one.
//!
//! They take turns. Each finds what the one before it left, and uses that if its request began late
//! enough, so any number of callers cost at most two requests.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

/// What the last caller left, and when its request began.
type Slot<T> = tokio::sync::Mutex<Option<(Instant, T)>>;

/// What is left under a key goes with its last caller.
pub(crate) struct Turns<K, T>(Mutex<HashMap<K, Weak<Slot<T>>>>);

pub(crate) struct Turn<'a, K: Eq + Hash, T> {
    slot: OwnedMutexGuard<Option<(Instant, T)>>,
    /// Dropped after the slot.
    _place: Place<'a, K, T>,
}

struct Place<'a, K: Eq + Hash, T> {
    turns: &'a Turns<K, T>,
    key: K,
}

impl<K, T> Default for Turns<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, T> Turns<K, T> {
    pub async fn take(&self, key: &K) -> Turn<'_, K, T> {
        let place = Place {
            turns: self,
            key: key.clone(),
        };
        let slot = {
            let mut slots = self.0.lock();
            let slot = slots.get(key).and_then(Weak::upgrade).unwrap_or_default();
            slots.insert(key.clone(), Arc::downgrade(&slot));
            slot
        };
        Turn {
            slot: slot.lock_owned().await,
            _place: place,
        }
    }

    /// How many keys have callers.
    pub fn keys_in_use(&self) -> usize {
        self.0.lock().len()
    }
}

impl<K: Eq + Hash, T: Clone> Turn<'_, K, T> {
    /// What a request that began no earlier than `as_of` has left.
    pub fn left_since(&self, as_of: Instant) -> Option<T> {
        let (began, outcome) = self.slot.as_ref()?;
        (*began >= as_of).then(|| outcome.clone())
    }

    pub fn leave(&mut self, began: Instant, outcome: T) {
        *self.slot = Some((began, outcome));
    }
}

impl<K: Eq + Hash, T> Drop for Place<'_, K, T> {
    fn drop(&mut self) {
        let mut slots = self.turns.0.lock();
        if slots
            .get(&self.key)
            .is_some_and(|it| it.strong_count() == 0)
        {
            slots.remove(&self.key);
        }
    }
}
