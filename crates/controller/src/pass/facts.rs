//! What a write rests on besides the object that it changes, which its precondition covers. Each of these comes through
//! a watch or a copy that can lag, so each is made sure of first.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use plangate_api::{Kind, Name};
use plangate_policy::{OfferKey, Operation, Write};
use plangate_resolver::{Action, Basis, Grant, JudgedCsv, Stance, Verdict};
use tokio::time::Instant;

use super::{Pass, conclude::Outcome};
use crate::{
    cache::{Cache, Scope},
    client::Error,
    freshness::recheck,
    lookups, offers,
};

/// A plan that is approved sooner than this after OLM made it is itself the catalog's latest word.
const FRESH_OFFER: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact {
    Policies,
    Objects(Kind, Scope),
    /// What the catalog lists.
    Package(OfferKey),
    /// What this policy's templates look up.
    Lookups(Name),
}

pub(super) type Facts = BTreeSet<Fact>;

impl Pass {
    fn here(&self, kind: Kind) -> Fact {
        Fact::Objects(kind, Scope::Namespace(self.namespace.clone()))
    }

    /// For all that cannot be undone: the policies, the pause, namespaces that are being deleted, and the Subscriptions.
    fn irreversible(&self, cache: &Cache, policies: &[(Name, i64)]) -> Facts {
        let mut facts = Facts::from([
            Fact::Policies,
            self.here(Kind::Namespace),
            self.here(Kind::Subscription),
        ]);
        let namespaces = policies.iter().map(|(policy, _)| &policy.namespace);
        for name in namespaces.chain([&self.context.options.own_namespace]) {
            facts.insert(Fact::Objects(
                Kind::Namespace,
                Scope::Namespace(name.clone()),
            ));
        }
        facts.extend(
            lookups::relied_on(cache, &self.namespace, false)
                .into_iter()
                .map(Fact::Lookups),
        );
        facts
    }

    pub(super) fn facts_for_write(
        &self,
        cache: &Cache,
        write: &Write,
        policies: &[(Name, i64)],
    ) -> Facts {
        let mut facts = if write.irreversible {
            self.irreversible(cache, policies)
        } else {
            Facts::new()
        };
        match (&write.operation, write.kind) {
            // A second one would stop OLM in the namespace.
            (Operation::Create(_), Kind::OperatorGroup | Kind::Subscription) => {
                facts.extend([self.here(write.kind)])
            }
            // An operator anywhere may use it.
            (Operation::Delete { .. }, Kind::CustomResourceDefinition) => {
                let kinds = [
                    Kind::Subscription,
                    Kind::InstallPlan,
                    Kind::ClusterServiceVersion,
                ];
                facts.extend(kinds.map(|kind| Fact::Objects(kind, Scope::Cluster)));
            }
            (Operation::Delete { .. }, _) => {
                facts.extend([
                    self.here(Kind::InstallPlan),
                    self.here(Kind::ClusterServiceVersion),
                ]);
            }
            _ => {}
        }
        if write.recovers {
            facts.extend([
                self.here(Kind::InstallPlan),
                self.here(Kind::ClusterServiceVersion),
            ]);
            let keys = policies
                .iter()
                .filter_map(|(policy, _)| cache.policies.get(policy)?.reading.offer_key.clone());
            facts.extend(keys.map(Fact::Package));
        }
        facts
    }

    pub(super) fn facts_for_action(
        &self,
        cache: &Cache,
        outcome: &Outcome,
        action: &Action,
        policies: &[(Name, i64)],
    ) -> Facts {
        let mut facts = self.irreversible(cache, policies);
        let (plan, grants): (_, &[(String, Grant)]) = match action {
            Action::Approve { plan, grants } | Action::Split { plan, grants, .. } => (plan, grants),
            Action::Replan { plan, .. }
            | Action::Regroup { plan, .. }
            | Action::Discard { plan } => (plan, &[]),
        };
        let judged = outcome
            .decision
            .plans
            .iter()
            .find(|judged| judged.name == *plan);
        let csvs = judged.map_or(&[][..], |judged| &judged.csvs);
        let is_approval = matches!(action, Action::Approve { .. });
        if !is_approval || csvs.iter().any(|csv| rests_on_csvs(outcome, csv)) {
            facts.insert(self.here(Kind::ClusterServiceVersion));
        }
        // Somebody may have approved another of them.
        let waiting = cache
            .inventory
            .plans
            .in_namespace(&self.namespace)
            .iter()
            .filter(|plan| plan.awaits_approval());
        if !is_approval || waiting.count() > 1 {
            facts.insert(self.here(Kind::InstallPlan));
        }
        if grants.iter().any(|(_, grant)| grant.basis != Basis::Policy) {
            facts.extend(
                lookups::relied_on(cache, &self.namespace, true)
                    .into_iter()
                    .map(Fact::Lookups),
            );
        }
        for (name, grant) in grants
            .iter()
            .filter(|(_, grant)| grant.basis == Basis::Policy)
        {
            if judged
                .and_then(|judged| judged.csv(name))
                .is_some_and(|csv| self.has_waited(cache, csv))
            {
                let key = cache
                    .policies
                    .get(&grant.policy)
                    .and_then(|entry| entry.reading.offer_key.clone());
                facts.extend(key.map(Fact::Package));
            }
        }
        facts
    }

    fn has_waited(&self, cache: &Cache, csv: &JudgedCsv) -> bool {
        let mut held = cache
            .memories
            .get(&self.namespace)
            .into_iter()
            .flat_map(|memory| &memory.held);
        self.context.client.now().duration_since(csv.offered) > FRESH_OFFER
            || held.any(|held| !held.passing && Some(&held.package) == csv.package.as_ref())
    }

    pub(super) fn is_sure_of(&self, cache: &Cache, fact: &Fact, as_of: Instant) -> bool {
        match fact {
            Fact::Policies => self.context.freshness.is_confirmed(as_of),
            Fact::Objects(kind, scope) => cache.is_rechecked(*kind, scope, as_of),
            Fact::Package(key) => offers::was_asked(cache, key, as_of),
            Fact::Lookups(policy) => self.looked_up.get(policy).is_some_and(|at| *at >= as_of),
        }
    }

    /// `policy` is one that the pass acts for, if there is one.
    pub(super) async fn make_sure_of(
        &self,
        fact: &Fact,
        as_of: Instant,
        policy: Option<&Name>,
    ) -> Result<(), Error> {
        let context = &self.context;
        match fact {
            Fact::Policies => Box::pin(context.freshness.confirm(context, as_of, policy)).await,
            Fact::Objects(kind, scope) => Box::pin(recheck(context, *kind, scope, as_of)).await,
            Fact::Package(key) => Box::pin(offers::confirm(context, key, as_of)).await,
            Fact::Lookups(policy) => Box::pin(lookups::confirm(context, policy, as_of)).await,
        }
    }
}

/// Whether the verdict could change with the namespace's CSVs. An upgrade that its own policy allows cannot, nor can a
/// first install that would pass as an upgrade too.
fn rests_on_csvs(outcome: &Outcome, csv: &JudgedCsv) -> bool {
    let Verdict::Allowed(Grant {
        policy,
        basis: Basis::Policy,
        ..
    }) = &csv.verdict
    else {
        return true;
    };
    let stance = outcome
        .claims
        .iter()
        .find(|claim| claim.policy == *policy)
        .map(|claim| &claim.stance);
    csv.upgrade_from.is_none()
        && !matches!(stance, Some(Stance::Wants(rules)) if rules.upgrade_at_any_time())
}
