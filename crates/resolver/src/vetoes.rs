//! Vetoes that outlive their policies.
//!
//! Hubs delete and redeliver policies by themselves, and a prune goes in any order. A Subscription
//! that was claimed remembers that for good. A veto that has no such Subscription stands for two
//! more minutes, and is written down on a neighbor's Subscription so that a restart does not end
//! it.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use plangate_api::{ObjectKey, keys, olm::Subscription, spec::SharedPlans};
use serde::{Deserialize, Serialize};

use crate::{
    claim::{Claim, ClaimKind},
    package::Package,
};

pub const VETO_OUTLIVES_POLICY: SignedDuration = SignedDuration::from_mins(2);

/// A claim whose policy was deleted, aimed elsewhere or turned `inform`.
#[derive(Clone, Debug, PartialEq)]
pub struct RemovedClaim {
    pub policy: ObjectKey,
    pub package: String,
    pub until: Timestamp,
    /// It kept OLM from approving by itself, and goes on doing so.
    pub restricted: bool,
    /// Another policy claimed the package too, and would be released by this one's removal.
    pub overlapped: bool,
    /// Its Subscription had been marked and made `Manual`. Whoever removes the marks afterwards
    /// means it.
    pub was_marked: bool,
}

/// The stored form of [`keys::VETOES`], by package.
pub(crate) type Records = BTreeMap<String, Record>;

#[derive(Deserialize, Serialize)]
pub(crate) struct Record {
    /// Spelled as in the managed annotation.
    pub policy: String,
    /// Absent while the policy is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

fn records(subscription: &Subscription) -> Records {
    let json = subscription.meta.annotations.get(keys::VETOES);
    json.and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

/// By package: the removed claims that still veto.
pub(crate) fn standing(
    subscriptions: &[Subscription],
    removed_claims: &[RemovedClaim],
    packages: &HashMap<&str, Package>,
    now: Timestamp,
) -> BTreeMap<String, RemovedClaim> {
    let latest = now.checked_add(VETO_OUTLIVES_POLICY).unwrap_or(now);
    let mut removed = BTreeMap::new();
    for (package, record) in subscriptions.iter().flat_map(records) {
        let Some(policy) = ObjectKey::from_dotted(&record.policy) else {
            continue;
        };
        let until = record.until.map_or(latest, |until| until.min(latest));
        removed.insert(
            package.clone(),
            RemovedClaim {
                policy,
                package,
                until,
                restricted: true,
                overlapped: false,
                was_marked: false,
            },
        );
    }
    // The controller saw these go, so it knows when.
    for claim in removed_claims.iter().filter(|claim| claim.until > now) {
        removed.insert(claim.package.clone(), claim.clone());
    }
    removed.retain(|name, removed| {
        let Some(package) = packages.get(name.as_str()) else {
            return removed.until > now;
        };
        let is_back = package
            .claims
            .iter()
            .any(|claim| claim.policy == removed.policy);
        let is_needed = match package.claims[..] {
            [] => !package
                .subscriptions
                .iter()
                .any(|s| (s.was_claimed() || removed.was_marked) && s.is_manual()),
            _ => removed.overlapped && removed.restricted && !is_back,
        };
        is_needed && removed.until > now
    });
    removed
}

/// The veto for which Subscriptions here are still `Manual`, as a claim on nothing. OLM never comes
/// back to a plan that it made meanwhile, so plangate approves that before it gives the mode back.
pub(crate) fn lapsed_veto(subscriptions: &[Subscription]) -> Option<Claim> {
    let policy = subscriptions
        .iter()
        .find_map(|s| ObjectKey::from_dotted(s.meta.annotations.get(keys::MANUAL_FOR)?))?;
    let claim_kind = ClaimKind::Forbids(SharedPlans::Split);
    Some(Claim {
        policy,
        generation: 0,
        package: None,
        namespace: None,
        claim_kind,
        closing: None,
    })
}
