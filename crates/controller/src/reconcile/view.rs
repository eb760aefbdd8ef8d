//! What one round of a reconcile sees.

use plangate_api::keys;
use plangate_api::olm::Subscription;
use plangate_api::plan::Plan;
use tokio::time::Instant;

use crate::index::Index;
use crate::now::Now;

#[derive(Clone, Copy)]
pub(super) struct NamespaceView<'a> {
    pub index: &'a Index,
    /// `None` for the policies whose namespace is not known.
    pub namespace: Option<&'a str>,
    /// When the index last had news for it, if that was after the reconcile began.
    pub last_news: Option<Instant>,
    pub now: Now,
}

impl<'a> NamespaceView<'a> {
    pub fn subscriptions(&self) -> &'a [Subscription] {
        let table = &self.index.inventory.subscriptions;
        self.namespace.map_or(&[], |name| table.in_namespace(name))
    }

    pub fn plans(&self) -> &'a [Plan] {
        let table = &self.index.inventory.plans;
        self.namespace.map_or(&[], |name| table.in_namespace(name))
    }

    pub fn subscription(&self, name: &str) -> Option<&'a Subscription> {
        self.index
            .inventory
            .subscriptions
            .get(self.namespace?, name)
    }

    pub fn plan(&self, name: &str) -> Option<&'a Plan> {
        self.index.inventory.plans.get(self.namespace?, name)
    }

    /// Whether a policy is aimed here, or one that is gone has left something to tidy up.
    pub fn is_managed(&self) -> bool {
        let is_marked = |subscription: &Subscription| {
            let has = |key| subscription.meta.annotations.has(key);
            [keys::MANAGED, keys::MANUAL_FOR, keys::VETOES, keys::READY]
                .into_iter()
                .any(has)
                || (has(keys::CREATED_BY) && subscription.installed_csv().is_none())
        };
        let is_half_made = |plan: &Plan| plan.split_from().is_some() && !plan.approved;
        self.index.policies.any_aimed_at(self.namespace)
            || self.subscriptions().iter().any(is_marked)
            || self.plans().iter().any(is_half_made)
            || self.has_an_open_history()
    }

    fn has_an_open_history(&self) -> bool {
        let ledgers = self
            .namespace
            .and_then(|it| self.index.histories.in_namespace(it));
        ledgers.is_some_and(|all| all.values().any(|ledger| ledger.is_open()))
    }
}
