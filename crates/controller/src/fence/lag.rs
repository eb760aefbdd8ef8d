//! Compares the index with an uncached list of the policies' metadata.

use std::collections::HashSet;

use plangate_api::{Kind, Meta, ObjectKey};
use plangate_k8s::List;

use crate::index::{Index, WentBackInTime};

/// What the API server has and the index has not.
#[derive(Debug, Default, PartialEq)]
pub(super) struct CacheLag {
    /// With the resource version that the index must reach.
    changed: Vec<(ObjectKey, u64)>,
    /// With their UIDs.
    deleted: Vec<(ObjectKey, String)>,
}

impl CacheLag {
    /// `reached` is how far the watch had got when the list began.
    pub fn measure(index: &Index, list: &List<Meta>, reached: u64) -> Result<Self, WentBackInTime> {
        if list.revision < reached {
            return Err(WentBackInTime);
        }
        let mut lag = Self::default();
        for meta in &list.items {
            let name = meta.full_name();
            if let Some(entry) = index.policies.get(&name) {
                if entry.is_current_with(meta) {
                    continue;
                }
                // A list cannot lack a state that a policy took before the list's own version.
                let known = entry.policy.meta.revision();
                if meta.revision() < known && known <= list.revision {
                    return Err(WentBackInTime);
                }
            }
            lag.changed.push((name, meta.revision()));
        }
        let listed: HashSet<_> = list.items.iter().map(|meta| &meta.uid).collect();
        for known in index.policies.iter().map(|entry| &entry.policy.meta) {
            if known.revision() <= list.revision && !listed.contains(&known.uid) {
                lag.deleted.push((known.full_name(), known.uid.clone()));
            }
        }
        Ok(lag)
    }

    pub fn is_made_up(&self, index: &Index) -> bool {
        let known = |name| index.policies.get(name).map(|entry| &entry.policy.meta);
        let watched = index.watches.reached(Kind::OperatorPolicy);
        let reached = |name| watched.max(known(name).map_or(0, Meta::revision));
        let is_gone = |name, uid: &str| known(name).is_none_or(|meta| meta.uid != uid);
        self.changed
            .iter()
            .all(|(name, revision)| reached(name) >= *revision)
            && self.deleted.iter().all(|(name, uid)| is_gone(name, uid))
    }
}
