//! Takes in the policies, and what their templates and catalogs make of them.

use std::collections::HashSet;

use plangate_api::{Kind, ObjectKey, Policy};
use plangate_k8s::Change;
use plangate_k8s::packages::PackageAnswer;
use plangate_policy::{Problem, ResolvedPolicy, Target, Templates, Validity, resolve};
use plangate_resolver::{RemovedClaim, VETO_OUTLIVES_POLICY, every_claim_restricts};
use tokio::time::Instant;

use super::entry::Entry;
use super::packages::News;
use super::state::{Index, reconcile_for};
use super::watches::Outage;
use crate::now::Now;
use crate::wake::{CatalogQuery, ReconcileKey, Topic, Wake};

const KIND: Kind = Kind::OperatorPolicy;

impl Index {
    #[must_use]
    pub fn apply_policy(&mut self, change: Change<Policy>, now: Now) -> Vec<Wake> {
        let mut wakes = match change {
            Change::Listed { objects, began } => self.replace_policies(objects, began, now),
            Change::Applied(policy) => {
                self.watches.advance(KIND, policy.meta.revision());
                // The answer to a status write can be ahead of the watch.
                let is_old = self
                    .policies
                    .get(&policy.meta.full_name())
                    .is_some_and(|it| {
                        let known = &it.policy.meta;
                        known.uid == policy.meta.uid && known.revision() > policy.meta.revision()
                    });
                if is_old {
                    Vec::new()
                } else {
                    self.store_policy(policy, now)
                }
            }
            Change::Deleted(policy) => {
                self.watches.advance(KIND, policy.meta.revision());
                self.remove_policy(&policy.meta.full_name(), now)
            }
            Change::Broken(error) => self.set_outage(KIND, Some(Outage::new(KIND, &error))),
            Change::Watching => self.set_outage(KIND, None),
        };
        wakes.push(Wake::Waiters(Topic::Policies));
        wakes
    }

    /// A restored etcd has lower versions, so they are not compared.
    fn replace_policies(&mut self, policies: Vec<Policy>, began: Instant, now: Now) -> Vec<Wake> {
        self.watches.start_over(KIND, began, now.instant);
        let listed: HashSet<_> = policies.iter().map(|it| it.meta.full_name()).collect();
        let known = self.policies.names();
        let gone: Vec<_> = known
            .filter(|name| !listed.contains(name))
            .cloned()
            .collect();
        let mut wakes = vec![Wake::Waiters(Topic::Startup)];
        for name in gone {
            wakes.extend(self.remove_policy(&name, now));
        }
        for policy in policies {
            self.watches.advance(KIND, policy.meta.revision());
            wakes.extend(self.store_policy(policy, now));
        }
        wakes
    }

    fn store_policy(&mut self, mut policy: Policy, now: Now) -> Vec<Wake> {
        let name = policy.meta.full_name();
        let known = self.policies.get_mut(&name);
        let Some(entry) = known.filter(|it| it.policy.meta.uid == policy.meta.uid) else {
            let mut wakes = self.remove_policy(&name, now);
            wakes.extend(self.add_policy(policy, now));
            return wakes;
        };
        let is_edited = !entry.means_the_same_as(&policy);
        if policy.meta.revision() == entry.policy.meta.revision() {
            if !is_edited {
                return Vec::new();
            }
            // What we know of this version's status includes the fields that its CRD may drop.
            policy.status = entry.policy.status.clone();
        }
        let status_has_changed = entry.replace_policy(policy);
        let mut wakes = Vec::new();
        if is_edited || status_has_changed {
            wakes = vec![reconcile_for(entry), Wake::Status(name.clone())];
        }
        if is_edited && let Some(entry) = self.policies.get(&name) {
            let resolved = self.unrendered(&entry.policy, Some(&entry.resolved));
            if resolved.templated || entry.resolved.templated {
                wakes.push(Wake::Render(name));
            }
            wakes.extend(self.set_reading(resolved, now));
        }
        wakes
    }

    fn add_policy(&mut self, policy: Policy, now: Now) -> Vec<Wake> {
        let resolved = self.unrendered(&policy, None);
        let mut wakes = Vec::new();
        if resolved.templated {
            wakes.push(Wake::Render(resolved.name.clone()));
        }
        if self.watches.lasting_outage().is_some() {
            wakes.push(Wake::Status(resolved.name.clone()));
        }
        let default_namespace = self.options.default_namespace.as_deref();
        let located = resolved.locate(
            &policy.status,
            &self.packages.catalog_packages,
            default_namespace,
        );
        let mut entry = Box::new(Entry::new(policy, located));
        entry.unlocated = unlocated(resolved);
        wakes.extend(self.insert(entry, now));
        wakes
    }

    fn remove_policy(&mut self, name: &ObjectKey, now: Now) -> Vec<Wake> {
        let Some((entry, mut wakes)) = self.take_out(name) else {
            return Vec::new();
        };
        self.remember_claim(&entry.resolved, now);
        if entry.resolved.templated {
            wakes.push(Wake::Render(name.clone()));
        }
        wakes
    }

    /// What a policy means before its templates are rendered. Until then it blocks whatever it
    /// could turn out to claim.
    fn unrendered(&self, policy: &Policy, previous: Option<&ResolvedPolicy>) -> ResolvedPolicy {
        let mut resolved = resolve(policy, Templates::Defer, previous);
        if !self.options.in_scope(&resolved.name) {
            let namespaces = self.options.policy_namespaces.join(", ");
            let message = format!(
                "plangate ignores this policy: it was started with --policy-namespaces {namespaces}"
            );
            resolved = resolved.disregarded(Problem::new("metadata.namespace", message));
        }
        if resolved.templated {
            resolved.validity = Validity::Pending("its templates");
        }
        resolved
    }

    /// Takes in what the stored policy has turned out to mean.
    #[must_use]
    pub fn set_reading(&mut self, resolved: ResolvedPolicy, now: Now) -> Vec<Wake> {
        let default_namespace = self.options.default_namespace.as_deref();
        let Some(entry) = self.policies.get_mut(&resolved.name) else {
            return Vec::new();
        };
        let located = resolved.locate(
            entry.status(),
            &self.packages.catalog_packages,
            default_namespace,
        );
        entry.unlocated = unlocated(resolved);
        if located == entry.resolved {
            return Vec::new();
        }
        let Some((mut entry, mut wakes)) = self.take_out(&located.name) else {
            return Vec::new();
        };
        if entry.resolved.exact_claim() != located.exact_claim() {
            self.remember_claim(&entry.resolved, now);
        }
        entry.resolved = located;
        entry.lookups_confirmed = None;
        wakes.extend(self.insert(entry, now));
        wakes
    }

    /// Notes that look-ups made as of then still give this result.
    pub fn confirm_lookups(&mut self, resolved: &ResolvedPolicy, as_of: Instant) {
        if let Some(entry) = self.policies.get_mut(&resolved.name)
            && entry.resolved == *resolved
        {
            entry.lookups_confirmed = entry.lookups_confirmed.max(Some(as_of));
        }
    }

    /// Takes in the package server's answers to requests that `began` then.
    #[must_use]
    pub fn apply_packages(
        &mut self,
        answers: Vec<PackageAnswer>,
        began: Now,
        now: Now,
    ) -> Vec<Wake> {
        let mut wakes = vec![Wake::Waiters(Topic::Packages)];
        for (key, outcome) in answers {
            let news = self.packages.answer(&key, outcome, began, now.instant);
            let policies: Vec<_> = self.packages.policies(&key).cloned().collect();
            for name in policies {
                let Some(entry) = self.policies.get(&name) else {
                    continue;
                };
                if news != News::None {
                    wakes.extend(self.followers(&name));
                }
                let has_a_csv_waiting = entry.status().pending_csv.is_some();
                if news == News::Changed || (news == News::Renewed && has_a_csv_waiting) {
                    wakes.push(reconcile_for(entry));
                    // The catalog may suggest a namespace now.
                    if let Some(resolved) = entry.unlocated.as_deref().cloned() {
                        wakes.extend(self.set_reading(resolved, now));
                    }
                }
            }
        }
        wakes
    }

    fn insert(&mut self, entry: Box<Entry>, now: Now) -> Vec<Wake> {
        let resolved = &entry.resolved;
        if let Some((namespace, package)) = resolved.exact_claim() {
            self.removed_claims
                .forget(namespace, &resolved.name, package);
        }
        if let Some(key) = &resolved.package_query {
            self.packages.add_policy(key, &resolved.name, now.instant);
        }
        let wakes = self.concerned_by(resolved);
        self.policies.insert(entry);
        wakes
    }

    fn take_out(&mut self, name: &ObjectKey) -> Option<(Box<Entry>, Vec<Wake>)> {
        let entry = self.policies.remove(name)?;
        if let Some(key) = &entry.resolved.package_query {
            self.packages.remove_policy(key, name);
        }
        let wakes = self.concerned_by(&entry.resolved);
        Some((entry, wakes))
    }

    /// What follows from a policy starting or ceasing to mean this.
    fn concerned_by(&self, resolved: &ResolvedPolicy) -> Vec<Wake> {
        let mut wakes = vec![Wake::Reconcile(ReconcileKey::of(resolved))];
        if self.has_started {
            wakes.extend(self.all_followers(&resolved.name));
        } else {
            wakes.push(Wake::Waiters(Topic::Startup));
        }
        // It could turn out to be aimed anywhere.
        if resolved.namespace.named().is_none() && resolved.package != Target::Omitted {
            wakes.extend(self.everywhere());
        }
        if let Some(key) = &resolved.package_query {
            wakes.push(Wake::Catalog(CatalogQuery::of(key)));
        }
        wakes
    }

    /// The policy, which has been taken out, has stopped making this claim.
    fn remember_claim(&mut self, resolved: &ResolvedPolicy, now: Now) {
        let Some((namespace, package)) = resolved.exact_claim() else {
            return;
        };
        let overlapped = (self.policies.aimed_at(Some(namespace)))
            .any(|other| other.resolved.exact_claim() == resolved.exact_claim());
        let mut subscriptions = self.inventory.subscriptions.in_namespace(namespace).iter();
        let claim = RemovedClaim {
            policy: resolved.name.clone(),
            package: package.to_owned(),
            until: now
                .wall
                .checked_add(VETO_OUTLIVES_POLICY)
                .unwrap_or(now.wall),
            restricted: resolved.restricts()
                || every_claim_restricts(&self.inventory, namespace, self.line.is_some()),
            overlapped,
            was_marked: subscriptions
                .any(|it| it.spec.package == package && it.was_claimed() && it.is_manual()),
        };
        self.removed_claims.add(namespace, claim, now.wall);
    }
}

/// It is kept only if the namespace may have to be found again.
fn unlocated(resolved: ResolvedPolicy) -> Option<Box<ResolvedPolicy>> {
    (resolved.namespace == Target::Omitted).then(|| Box::new(resolved))
}
