//! The one watch of each kind.

use std::sync::Arc;

use plangate_api::{
    Kind,
    catalog::CatalogSource,
    marks,
    olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription},
    plan::Plan,
};
use tokio::task::JoinSet;

use crate::{
    cache::Watched,
    client::{Path, read_or_warn},
    context::Context,
    reflector::Reflector,
};

/// Each has one watch, however many policies there are.
pub(crate) const WATCHED: [Kind; 9] = [
    Kind::OperatorPolicy,
    Kind::Subscription,
    Kind::InstallPlan,
    Kind::ClusterServiceVersion,
    Kind::Namespace,
    Kind::OperatorGroup,
    Kind::CatalogSource,
    Kind::Deployment,
    Kind::CustomResourceDefinition,
];

pub(crate) fn spawn(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    tasks.spawn(policies(context.clone()));
    tasks.spawn(objects::<Subscription>(context.clone()));
    tasks.spawn(objects::<Plan>(context.clone()));
    tasks.spawn(objects::<Csv>(context.clone()));
    tasks.spawn(objects::<Namespace>(context.clone()));
    tasks.spawn(objects::<OperatorGroup>(context.clone()));
    tasks.spawn(objects::<CatalogSource>(context.clone()));
    tasks.spawn(objects::<Deployment>(context.clone()));
    tasks.spawn(objects::<Crd>(context.clone()));
}

impl Path {
    /// What plangate reads of a kind: no copied CSVs, only OLM's Deployments, and metadata alone where that will do.
    pub fn inventory(kind: Kind, namespace: &str) -> Self {
        let all = Self::all(kind, namespace).heavy();
        match kind {
            Kind::ClusterServiceVersion => {
                all.with("labelSelector", &format!("!{}", marks::OLM_COPIED_FROM))
            }
            Kind::Deployment => all.with("labelSelector", "olm.owner.kind=ClusterServiceVersion"),
            Kind::CustomResourceDefinition | Kind::Namespace => all.metadata_only(),
            _ => all,
        }
    }
}

/// Whether a list may come from the API server's cache. Otherwise an older etcd has it decode every object, copied CSVs
/// included. But a stale policy, pause or Subscription could let an approval through, and no precondition would notice.
pub fn may_be_cached(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::OperatorPolicy | Kind::Namespace | Kind::Subscription
    )
}

async fn policies(context: Arc<Context>) {
    let path = Path::inventory(Kind::OperatorPolicy, "");
    let (relist, cached) = (
        context.freshness.relist(Kind::OperatorPolicy),
        may_be_cached(Kind::OperatorPolicy),
    );
    let reflector = Reflector {
        client: &context.client,
        path,
        read: read_or_warn,
        cached,
        max_bytes: usize::MAX,
        relist,
    };
    reflector
        .run(|change| context.cache.lock().observe_policy(&context, change))
        .await;
}

async fn objects<T: Watched>(context: Arc<Context>) {
    let cached = may_be_cached(T::KIND);
    let (path, relist) = (
        Path::inventory(T::KIND, ""),
        context.freshness.relist(T::KIND),
    );
    let reflector = Reflector {
        client: &context.client,
        path,
        read: read_or_warn::<T>,
        cached,
        max_bytes: usize::MAX,
        relist,
    };
    reflector
        .run(|change| context.cache.lock().observe(&context, change))
        .await;
}
