//! Compares the cache with an uncached list of the policies' metadata. The API server decodes every policy for that.

use std::collections::HashSet;

use plangate_api::{Kind, Meta, Name};
use serde::Deserialize;

use crate::{
    cache::Cache,
    client::{Error, Path},
    context::Context,
};

/// What the API server has and the cache has not.
#[derive(Default)]
pub(super) struct Gap {
    /// With the version that the cache must reach.
    changed: Vec<(Name, u64)>,
    /// With their UIDs.
    deleted: Vec<(Name, String)>,
}

#[derive(Deserialize)]
struct Listed {
    metadata: Meta,
}

impl Gap {
    pub async fn measure(context: &Context, path: &Path) -> Result<Self, Error> {
        let (mut gap, mut listed, mut unreadable) = (Self::default(), HashSet::new(), None);
        let version = context.client.list_raw(path, usize::MAX, |item| match serde_json::from_str(item) {
            Ok(Listed { metadata }) => {
                let name = metadata.full_name();
                if !context.cache.lock().policies.get(&name).is_some_and(|entry| entry.is_current_with(&metadata)) {
                    gap.changed.push((name, metadata.revision()));
                }
                listed.insert(metadata.uid);
            }
            Err(error) => unreadable = Some(error),
        });
        let version: u64 = version.await?.parse().unwrap_or(u64::MAX);
        unreadable.map_or(Ok(()), Err)?;
        let cache = context.cache.lock();
        let known = cache.policies.values().map(|entry| &entry.policy.meta);
        let deleted = known.filter(|meta| meta.revision() <= version && !listed.contains(&meta.uid));
        gap.deleted = deleted.map(|meta| (meta.full_name(), meta.uid.clone())).collect();
        Ok(gap)
    }

    pub fn is_closed(&self, cache: &Cache) -> bool {
        let meta = |name| cache.policies.get(name).map(|entry| &entry.policy.meta);
        let reached = |name| cache.reached(Kind::OperatorPolicy).max(meta(name).map_or(0, Meta::revision));
        self.changed.iter().all(|(name, version)| reached(name) >= *version)
            && self.deleted.iter().all(|(name, uid)| meta(name).is_none_or(|meta| meta.uid != *uid))
    }
}
