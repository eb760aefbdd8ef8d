//! The nine watches, each feeding the index.

use std::sync::Arc;

use plangate_api::catalog::CatalogSource;
use plangate_api::olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_api::text::printable;
use plangate_api::{Kind, Object};
use plangate_k8s::{Change, Client, Collection, Scope, View, watch};
use tokio::task::JoinSet;

use crate::index::{Index, Outage, Severity, SharedIndex};
use crate::metrics::{FailedStep, Metrics};
use crate::now::Now;
use crate::wake::Wake;
use crate::work::Work;

#[derive(Clone)]
pub(crate) struct Ingest {
    pub client: Client,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub metrics: Arc<Metrics>,
}

type Apply<T> = fn(&mut Index, Change<T>, Now) -> Vec<Wake>;

impl Ingest {
    pub fn spawn(&self, tasks: &mut JoinSet<()>) {
        tasks.spawn(self.clone().follow(Index::apply_policy));
        tasks.spawn(self.clone().follow::<Subscription>(Index::apply));
        tasks.spawn(self.clone().follow::<Plan>(Index::apply));
        tasks.spawn(self.clone().follow::<Csv>(Index::apply));
        tasks.spawn(self.clone().follow::<Namespace>(Index::apply));
        tasks.spawn(self.clone().follow::<OperatorGroup>(Index::apply));
        tasks.spawn(self.clone().follow::<CatalogSource>(Index::apply));
        tasks.spawn(self.clone().follow::<Deployment>(Index::apply));
        tasks.spawn(self.clone().follow::<Crd>(Index::apply));
    }

    async fn follow<T: Object + View>(self, apply: Apply<T>) {
        let collection = Collection::first_look(T::KIND, &Scope::Cluster);
        let take_in = |change| {
            let mut index = self.index.lock();
            let before = index.watches.outage(T::KIND).cloned();
            self.work
                .wake(apply(&mut index, change, Now::read(&self.client)));
            let after = index.watches.outage(T::KIND);
            if after != before.as_ref() {
                self.report(T::KIND, before.as_ref(), after);
            }
        };
        watch(&self.client, collection, self.work.relist(T::KIND), take_in).await;
    }

    fn report(&self, kind: Kind, before: Option<&Outage>, after: Option<&Outage>) {
        let Some(outage) = after else {
            if before.is_some_and(|outage| outage.severity == Severity::Lasting) {
                tracing::info!(%kind, "watching");
            }
            return;
        };
        self.metrics.error(FailedStep::Watch);
        if outage.severity == Severity::Routine {
            tracing::debug!(%kind, "{}", printable(&outage.message));
        } else {
            tracing::warn!(%kind, "{}", printable(&outage.message));
        }
    }
}
