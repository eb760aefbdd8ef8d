//! The one watch of each kind.

use std::sync::Arc;

use plangate_api::{
    Kind,
    catalog::CatalogSource,
    marks,
    olm::{Crd, Csv, Deployment, Namespace, OperatorGroup, Subscription},
    plan::Plan,
};
use tokio::{sync::Notify, task::JoinSet};

use crate::{
    cache::Watched,
    client::{Path, read_or_warn},
    context::Context,
    reflector::Reflector,
};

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
    /// What plangate reads of a kind: no copied CSVs, only OLM's Deployments, and no more than metadata where that will do.
    pub fn inventory(kind: Kind, namespace: &str) -> Self {
        let all = Self::all(kind, namespace).heavy();
        match kind {
            Kind::ClusterServiceVersion => all.with("labelSelector", &format!("!{}", marks::OLM_COPIED_FROM)),
            Kind::Deployment => all.with("labelSelector", "olm.owner.kind=ClusterServiceVersion"),
            Kind::CustomResourceDefinition | Kind::Namespace => all.metadata_only(),
            _ => all,
        }
    }
}

async fn policies(context: Arc<Context>) {
    let path = Path::inventory(Kind::OperatorPolicy, "");
    let relist = context.freshness.relist();
    let reflector =
        Reflector { client: &context.client, path, read: read_or_warn, cached: false, max_bytes: usize::MAX, relist };
    reflector.run(|change| context.cache.lock().observe_policy(&context, change)).await;
}

async fn objects<T: Watched>(context: Arc<Context>) {
    // A stale pause or Subscription could let an approval through, and no precondition would notice.
    let cached = !matches!(T::KIND, Kind::Namespace | Kind::Subscription);
    let (path, relist) = (Path::inventory(T::KIND, ""), &Notify::new());
    let reflector =
        Reflector { client: &context.client, path, read: read_or_warn::<T>, cached, max_bytes: usize::MAX, relist };
    reflector.run(|change| context.cache.lock().observe(&context, change)).await;
}
