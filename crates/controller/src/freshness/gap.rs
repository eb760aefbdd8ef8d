//! Compares the cache with an uncached list of the policies' metadata. The API server decodes every policy for that.

use std::collections::HashSet;

use plangate_api::{Kind, Meta, Name};
use serde::Deserialize;
use tokio::time::Instant;

use crate::{
    cache::Cache,
    client::{Error, Path},
    context::Context,
};

/// What the API server has and the cache has not.
pub(super) enum Gap {
    /// The watch is behind.
    Lag {
        /// With the version that the cache must reach.
        changed: Vec<(Name, u64)>,
        /// With their UIDs.
        deleted: Vec<(Name, String)>,
    },
    /// The cache has what the API server never had, or no longer has: etcd was restored. With when that was found.
    Restored(Instant),
}

#[derive(Deserialize)]
struct Listed {
    metadata: Meta,
}

impl Gap {
    pub async fn measure(context: &Context, path: &Path) -> Result<Self, Error> {
        let reached = context.cache.lock().reached(Kind::OperatorPolicy);
        let (mut differing, mut listed, mut unreadable) = (Vec::new(), HashSet::new(), None);
        let version = context
            .client
            .list_raw(path, usize::MAX, |item| match serde_json::from_str(item) {
                Ok(Listed { metadata }) => {
                    let name = metadata.full_name();
                    if !context
                        .cache
                        .lock()
                        .policies
                        .get(&name)
                        .is_some_and(|entry| entry.is_current_with(&metadata))
                    {
                        differing.push((name, metadata.revision()));
                    }
                    listed.insert(metadata.uid);
                }
                Err(error) => unreadable = Some(error),
            });
        let version: u64 = version.await?.parse().unwrap_or(u64::MAX);
        unreadable.map_or(Ok(()), Err)?;
        let cache = context.cache.lock();
        // The list is of `version`, so it cannot lack a state that a policy took before then.
        let is_contradicted = |(name, revision): &(Name, u64)| {
            let known = cache
                .policies
                .get(name)
                .map(|entry| entry.policy.meta.revision());
            known.is_some_and(|known| *revision < known && known <= version)
        };
        if version < reached || differing.iter().any(is_contradicted) {
            return Ok(Self::Restored(Instant::now()));
        }
        let known = cache.policies.values().map(|entry| &entry.policy.meta);
        let deleted =
            known.filter(|meta| meta.revision() <= version && !listed.contains(&meta.uid));
        Ok(Self::Lag {
            changed: differing,
            deleted: deleted
                .map(|meta| (meta.full_name(), meta.uid.clone()))
                .collect(),
        })
    }

    pub fn is_closed(&self, cache: &Cache) -> bool {
        let meta = |name| cache.policies.get(name).map(|entry| &entry.policy.meta);
        let reached = |name| {
            cache
                .reached(Kind::OperatorPolicy)
                .max(meta(name).map_or(0, Meta::revision))
        };
        match self {
            Self::Restored(found) => cache.policies_listed > Some(*found),
            Self::Lag { changed, deleted } => {
                changed
                    .iter()
                    .all(|(name, version)| reached(name) >= *version)
                    && deleted
                        .iter()
                        .all(|(name, uid)| meta(name).is_none_or(|meta| meta.uid != *uid))
            }
        }
    }
}
