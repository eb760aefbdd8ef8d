//! Vetoes that outlive their policies.
//!
//! Hubs delete and redeliver policies by themselves, and a prune goes in any order. A Subscription that was claimed
//! remembers that for good. A veto that has no such Subscription stands for two more minutes, and is written down on a
//! neighbor's Subscription so that a restart does not end it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use plangate_api::{Name, marks, olm::Subscription};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Mark, Stance, scene::Scene};

pub const VETO_OUTLIVES_POLICY: SignedDuration = SignedDuration::from_mins(2);

/// A claim whose policy was deleted, aimed elsewhere or turned `inform`.
#[derive(Clone, Debug, PartialEq)]
pub struct RemovedClaim {
    pub policy: Name,
    pub package: String,
    pub until: Timestamp,
    /// It kept OLM from approving by itself, and goes on doing so.
    pub restricted: bool,
    /// Another policy claimed the package too, and would be released by this one's removal.
    pub overlapped: bool,
    /// Its Subscription had been marked and made `Manual`. Whoever removes the marks afterwards means it.
    pub was_marked: bool,
}

/// The stored form of [`marks::VETOES`], by package.
type Records = BTreeMap<String, Record>;

#[derive(Deserialize, Serialize)]
struct Record {
    /// Spelled as in the managed annotation.
    policy: String,
    /// Absent while the policy is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
}

fn records(subscription: &Subscription) -> Records {
    let json = subscription.meta.annotations.get(marks::VETOES);
    json.and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

/// By package: the removed claims that still veto.
pub(crate) fn standing(scene: &Scene) -> BTreeMap<String, RemovedClaim> {
    let now = scene.given.now;
    let latest = now.checked_add(VETO_OUTLIVES_POLICY).unwrap_or(now);
    let mut removed = BTreeMap::new();
    for (package, record) in scene.subscriptions.iter().flat_map(records) {
        let Some(policy) = Name::from_dotted(&record.policy) else {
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
    for claim in scene
        .given
        .removed_claims
        .iter()
        .filter(|claim| claim.until > now)
    {
        removed.insert(claim.package.clone(), claim.clone());
    }
    removed.retain(|name, removed| {
        let package = scene.package(name);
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

/// Keeps the record on one Subscription that plangate writes to anyway. With none such, nothing grants here.
pub(crate) fn record(scene: &Scene) -> Vec<Mark> {
    let mut wanted = Records::new();
    for claim in &scene.claims {
        let Some(package) = claim.package.as_ref().filter(|_| claim.is_exact()) else {
            continue;
        };
        let vetoes = matches!(claim.stance, Stance::Forbids(_) | Stance::Invalid(_));
        if vetoes && scene.package(package).subscriptions.is_empty() {
            wanted.insert(
                package.clone(),
                Record {
                    policy: claim.policy.dotted(),
                    until: None,
                },
            );
        }
    }
    for (package, removed) in scene
        .removed
        .iter()
        .filter(|(_, removed)| removed.restricted && !removed.overlapped)
    {
        wanted.insert(
            package.clone(),
            Record {
                policy: removed.policy.dotted(),
                until: Some(removed.until),
            },
        );
    }
    let has_record = |s: &&Subscription| s.meta.annotations.has(marks::VETOES);
    let is_ours = |s: &&Subscription| {
        s.is_manual_for_a_veto() || scene.governors.contains_key(&*s.spec.package)
    };
    let subscriptions = || scene.subscriptions.iter().filter(|s| !s.meta.is_deleting());
    let mut keepers: Vec<_> = subscriptions().filter(has_record).collect();
    if keepers.is_empty() {
        keepers.extend(subscriptions().find(is_ours));
    }
    let mut value = (!wanted.is_empty()).then(|| json!(wanted).to_string());
    let mut changes = Vec::new();
    for subscription in keepers {
        let value = value.take();
        if subscription.meta.annotations.get(marks::VETOES) != value.as_deref() {
            changes.push(Mark::new(subscription, marks::VETOES, value));
        }
    }
    changes
}
