//! The claims that have lately gone, whose vetoes outlive them.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use plangate_api::ObjectKey;
use plangate_resolver::RemovedClaim;

#[derive(Default)]
pub(crate) struct RemovedClaims {
    /// Oldest first.
    by_namespace: HashMap<String, Vec<RemovedClaim>>,
    /// When each ends, and where; oldest first.
    expiries: VecDeque<(Timestamp, String)>,
}

impl RemovedClaims {
    /// Some may have ended.
    pub fn in_namespace(&self, namespace: &str) -> &[RemovedClaim] {
        self.by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub(super) fn add(&mut self, namespace: &str, claim: RemovedClaim, now: Timestamp) {
        while let Some((_, expired)) = self.expiries.pop_front_if(|(until, _)| *until <= now) {
            self.retain(&expired, |claim| claim.until > now);
        }
        self.expiries.push_back((claim.until, namespace.to_owned()));
        let claims = self.by_namespace.entry(namespace.to_owned()).or_default();
        claims.push(claim);
    }

    /// The policy makes this claim again.
    pub(super) fn forget(&mut self, namespace: &str, policy: &ObjectKey, package: &str) {
        self.retain(namespace, |it| {
            it.policy != *policy || it.package != package
        });
    }

    fn retain(&mut self, namespace: &str, keep: impl Fn(&RemovedClaim) -> bool) {
        let Some(claims) = self.by_namespace.get_mut(namespace) else {
            return;
        };
        claims.retain(keep);
        if claims.is_empty() {
            self.by_namespace.remove(namespace);
        }
    }
}
