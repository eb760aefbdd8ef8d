//! Sends each fact to its check.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use plangate_api::ObjectKey;
use plangate_api::olm::{Csv, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_policy::PackageQuery;
use plangate_resolver::UpgradeKey;
use tokio::time::{Instant, timeout};

use super::error::FenceError;
use super::objects::ObjectCheck;
use super::policies::PolicyCheck;
use super::stall::Stall;
use crate::index::SharedIndex;
use crate::proof::{Fact, Rechecked};
use crate::templates::Templates;
use crate::wake::{CatalogQuery, Topic, Wake};
use crate::work::Work;
use crate::writer::Writer;

/// Longer than one list of a catalog may take.
const PACKAGE_PATIENCE: Duration = Duration::from_secs(75);

/// A large bundle can have many before it.
const INSPECTION_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Fence {
    index: SharedIndex,
    work: Arc<Work>,
    templates: Arc<Templates>,
    policies: PolicyCheck,
    csvs: ObjectCheck<Csv>,
    groups: ObjectCheck<OperatorGroup>,
    namespaces: ObjectCheck<Namespace>,
    plans: ObjectCheck<Plan>,
    subscriptions: ObjectCheck<Subscription>,
    stall: Mutex<Stall>,
}

impl Fence {
    pub fn new(writer: &Arc<Writer>, templates: Arc<Templates>) -> Self {
        let Writer {
            client,
            index,
            work,
            ..
        } = &**writer;
        Self {
            index: index.clone(),
            work: work.clone(),
            templates,
            policies: PolicyCheck {
                client: client.clone(),
                index: index.clone(),
                work: work.clone(),
                writer: writer.clone(),
                history: Default::default(),
            },
            csvs: ObjectCheck::new(client, index, work),
            groups: ObjectCheck::new(client, index, work),
            namespaces: ObjectCheck::new(client, index, work),
            plans: ObjectCheck::new(client, index, work),
            subscriptions: ObjectCheck::new(client, index, work),
            stall: Mutex::default(),
        }
    }

    /// Makes each fact current as of its moment, all side by side. `policy` is one that the caller
    /// acts for, and may take a marker.
    pub async fn confirm(
        &self,
        facts: &BTreeMap<Fact, Instant>,
        policy: Option<&ObjectKey>,
    ) -> Result<(), FenceError> {
        let checks = facts
            .iter()
            .map(|(fact, as_of)| self.check(fact, *as_of, policy));
        let (mut caches, mut others) = (Ok(()), Ok(()));
        for (fact, outcome) in facts.keys().zip(join_all(checks).await) {
            match fact {
                Fact::Policies | Fact::Objects(..) => caches = caches.and(outcome),
                // These stop one policy, which reports it, and not the controller.
                Fact::Package(_) | Fact::Lookups(_) | Fact::Upgrade(..) | Fact::Noted(..) => {
                    others = others.and(outcome)
                }
            }
        }
        self.stall.lock().note(&caches, Instant::now());
        caches.and(others)
    }

    /// Why nothing can be approved, if that has been so for a while.
    pub fn stall(&self) -> Option<String> {
        self.stall.lock().message(Instant::now())
    }

    fn check<'a>(
        &'a self,
        fact: &'a Fact,
        as_of: Instant,
        policy: Option<&'a ObjectKey>,
    ) -> BoxFuture<'a, Result<(), FenceError>> {
        match fact {
            Fact::Policies => self.policies.run(as_of, policy).boxed(),
            Fact::Objects(kind, scope) => match kind {
                Rechecked::Csvs => self.csvs.run(scope, as_of).boxed(),
                Rechecked::Groups => self.groups.run(scope, as_of).boxed(),
                Rechecked::Namespaces => self.namespaces.run(scope, as_of).boxed(),
                Rechecked::Plans => self.plans.run(scope, as_of).boxed(),
                Rechecked::Subscriptions => self.subscriptions.run(scope, as_of).boxed(),
            },
            Fact::Package(key) => self.ask_package_server(key, as_of).boxed(),
            Fact::Upgrade(key, _) => self.inspect_again(fact, key, as_of).boxed(),
            Fact::Noted(operator, _) => self.await_the_history(operator).map(Ok).boxed(),
            Fact::Lookups(policy) => self.repeat_lookups(policy, as_of).boxed(),
        }
    }

    async fn ask_package_server(
        &self,
        key: &PackageQuery,
        as_of: Instant,
    ) -> Result<(), FenceError> {
        self.index.lock().packages.ask_at(key, as_of);
        self.work.wake([Wake::Catalog(CatalogQuery::of(key))]);
        let asked = self.work.until(Topic::Packages, || {
            let packages = &self.index.lock().packages;
            // The policy may have gone meanwhile.
            packages.was_asked(key, as_of) || packages.policies(key).next().is_none()
        });
        timeout(PACKAGE_PATIENCE, asked)
            .await
            .map_err(|_| FenceError::PackagesNotAsked)
    }

    async fn inspect_again(
        &self,
        fact: &Fact,
        key: &UpgradeKey,
        as_of: Instant,
    ) -> Result<(), FenceError> {
        self.work
            .wake(self.index.lock().upgrades.ask_again(key, Instant::now()));
        let inspected = self.work.until(Topic::Upgrades, || {
            let index = self.index.lock();
            // The plan may have gone meanwhile.
            fact.is_current(&index, as_of) || index.upgrades.asked(key).is_none()
        });
        timeout(INSPECTION_PATIENCE, inspected)
            .await
            .map_err(|_| FenceError::NotInspected)
    }

    /// It ends with the historian's next request, which has a deadline.
    async fn await_the_history(&self, operator: &ObjectKey) {
        let is_settled = || self.index.lock().histories.is_settled(operator);
        self.work.until(Topic::Histories, is_settled).await;
    }

    async fn repeat_lookups(&self, policy: &ObjectKey, as_of: Instant) -> Result<(), FenceError> {
        if self.templates.means_the_same_afresh(policy, as_of).await {
            Ok(())
        } else {
            Err(FenceError::LookupChanged(policy.clone()))
        }
    }
}
