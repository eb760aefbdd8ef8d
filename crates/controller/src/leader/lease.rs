//! What is known of the Lease, and what to write in its place.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use plangate_api::keys;
use tokio::time::Instant;

pub(super) const NAME: &str = "plangate";
/// A longer term that another replica states is not waited for.
const LONGEST_SECONDS: u64 = 3600;

#[derive(Clone)]
pub(super) struct Observed {
    /// It has no resource version if there is none on the cluster.
    pub lease: Lease,
    /// When it was first seen like this. Its own times are by another replica's clock.
    since: Instant,
}

pub(super) fn revision(lease: &Lease) -> Option<u64> {
    lease.metadata.resource_version.as_ref()?.parse().ok()
}

/// Without it, the commands would call an upgrade allowed that waits for its turn.
pub(super) fn state_the_limit(lease: &mut Lease, limit: Option<usize>) {
    let (annotations, key) = (lease.annotations_mut(), keys::MAX_CONCURRENT_UPGRADES);
    match limit {
        Some(limit) => annotations.insert(key.into(), limit.to_string()),
        None => annotations.remove(key),
    };
}

impl Observed {
    /// What is known once the Lease is seen in this state, or with `None` is seen to be absent.
    pub fn next(known: Option<Self>, seen: Option<Lease>, now: Instant) -> Self {
        let lease = match (known, seen) {
            (Some(known), seen) if revision(&known.lease) == seen.as_ref().and_then(revision) => {
                return known;
            }
            (_, Some(lease)) => lease,
            // The holder of a deleted Lease may still be writing, so it is waited out all the same.
            (Some(known), None) => Lease {
                spec: known.lease.spec,
                ..Lease::default()
            },
            (None, None) => Lease::default(),
        };
        Self { lease, since: now }
    }

    pub fn holder(&self) -> Option<&str> {
        let holder = self.lease.spec.as_ref()?.holder_identity.as_deref()?;
        (!holder.is_empty()).then_some(holder)
    }

    /// When another replica's term ends, unless it renews. `None` if no other holds it.
    pub fn held_by_another_until(&self, identity: &str, length: Duration) -> Option<Instant> {
        if self.holder()? == identity {
            return None;
        }
        let stated = self.lease.spec.as_ref()?.lease_duration_seconds;
        let seconds = stated
            .and_then(|it| it.try_into().ok())
            .unwrap_or(length.as_secs());
        Some(self.since + Duration::from_secs(seconds.min(LONGEST_SECONDS)))
    }

    /// The Lease, taken or renewed by `holder`, or with `None` released.
    pub fn held_by(&self, holder: Option<&str>, length: Duration, now: Timestamp) -> Lease {
        let mut lease = self.lease.clone();
        lease.metadata.name = Some(NAME.into());
        let spec = lease.spec.get_or_insert_with(LeaseSpec::default);
        if holder.is_some() && holder != self.holder() {
            spec.acquire_time = Some(MicroTime(now));
            let before = spec.lease_transitions;
            spec.lease_transitions = Some(before.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = Some(holder.unwrap_or_default().into());
        spec.lease_duration_seconds = Some(length.as_secs_f64().ceil() as i32);
        spec.renew_time = Some(MicroTime(now));
        lease
    }
}
