//! Which objects a list or a watch is about, and how they are best listed.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::Request;
use kube::{Resource, core::request};
use kube_runtime::watcher;
use plangate_api::{Kind, ObjectKey, history, keys};
use plangate_policy::is_dns_name;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::client::DEADLINE;
use crate::error::Error;

/// For a list of a whole kind, which the API server gathers before it sends the first byte.
const LONG_DEADLINE: Duration = Duration::from_secs(60);

/// What of one kind is read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Cluster,
    /// The objects in it, or for the kind Namespace that one object.
    Namespace(String),
}

#[derive(Clone)]
pub struct Collection {
    pub(crate) resource: ApiResource,
    pub(crate) namespace: Option<String>,
    labels: Option<String>,
    fields: Option<String>,
    pub(crate) metadata_only: bool,
    /// One answer from the API server's cache, in place of pages of the latest state.
    pub(crate) cached: bool,
    page_size: u32,
    pub(crate) deadline: Duration,
    pub(crate) limit: Option<Limit>,
}

/// For a collection that a user has chosen, and that can therefore be of any size.
#[derive(Clone)]
pub(crate) struct Limit {
    /// Of one answer, as it is sent.
    pub page_bytes: usize,
    /// Of all that is kept, as [`View::bytes`](crate::View::bytes) counts it.
    pub kept_bytes: usize,
    /// Bounds how many such lists are in memory at one time.
    pub turns: Option<Arc<Semaphore>>,
}

impl Collection {
    /// Every object of the kind, whole.
    pub fn of(kind: Kind) -> Self {
        // kube holds a page in memory twice over, and these objects can take 100 kB or more each.
        let page_size = match kind {
            Kind::ClusterServiceVersion | Kind::ConfigMap => 50,
            Kind::InstallPlan | Kind::OperatorPolicy => 125,
            _ => 500,
        };
        Self::new(api_resource(kind), page_size)
    }

    pub(crate) fn new(resource: ApiResource, page_size: u32) -> Self {
        Self {
            resource,
            namespace: None,
            labels: None,
            fields: None,
            metadata_only: false,
            cached: false,
            page_size,
            deadline: DEADLINE,
            limit: None,
        }
    }

    /// The one object. Reading it as a list needs no right beyond those for a watch.
    pub fn one(kind: Kind, name: &ObjectKey) -> Self {
        Self::of(kind).within(name.namespace()).named(&name.name)
    }

    /// What plangate reads of a kind: no copied CSVs, only OLM's Deployments, and metadata alone
    /// where that will do.
    pub fn inventory(kind: Kind, scope: &Scope) -> Self {
        let all = Self::of(kind);
        let all = match kind {
            Kind::ClusterServiceVersion => all.labelled(format!("!{}", keys::OLM_COPIED_FROM)),
            Kind::Deployment => all.labelled("olm.owner.kind=ClusterServiceVersion"),
            Kind::CustomResourceDefinition | Kind::Namespace => all.metadata_only(),
            _ => all,
        };
        match scope {
            Scope::Cluster => all.large(),
            Scope::Namespace(name) if kind == Kind::Namespace => all.named(name),
            Scope::Namespace(name) => all.within(Some(name)),
        }
    }

    /// As [`Self::inventory`], but from the API server's cache where that is safe. Without it, an
    /// older etcd has the API server decode every object, copied CSVs included.
    pub fn first_look(kind: Kind, scope: &Scope) -> Self {
        // An old policy, pause or Subscription could let an approval through, and no precondition
        // would notice.
        let must_be_latest = [Kind::OperatorPolicy, Kind::Namespace, Kind::Subscription];
        Self {
            cached: !must_be_latest.contains(&kind),
            ..Self::inventory(kind, scope).large()
        }
    }

    /// The operators' histories, in the controller's own namespace.
    pub fn histories(own_namespace: &str) -> Self {
        let all = Self::of(Kind::ConfigMap).within(Some(own_namespace));
        all.labelled(history::selector())
    }

    /// `None` for all namespaces, or for a kind that has none.
    pub fn within(mut self, namespace: Option<&str>) -> Self {
        self.namespace = namespace.map(str::to_owned);
        self
    }

    pub fn named(mut self, name: &str) -> Self {
        let name = name.replace('\\', r"\\");
        let name = name.replace(',', r"\,").replace('=', r"\=");
        self.fields = Some(format!("metadata.name={name}"));
        self
    }

    pub fn labelled(mut self, selector: impl Into<String>) -> Self {
        self.labels = Some(selector.into());
        self
    }

    /// Metadata is small, so its pages are long.
    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self.page_size = self.page_size.max(500);
        self
    }

    /// For a command, which would rather hold a long answer for a moment than wait for its pages.
    pub fn in_one_piece(mut self) -> Self {
        self.page_size = u32::MAX;
        self
    }

    /// The API server may take a while to gather it.
    pub fn large(mut self) -> Self {
        self.deadline = LONG_DEADLINE;
        self
    }

    pub(crate) fn requests(&self) -> Result<Request, Error> {
        requests_for(&self.resource, self.namespace.as_deref())
    }

    pub(crate) fn list_params(&self) -> ListParams {
        let params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..ListParams::default()
        };
        if self.cached {
            params.match_any()
        } else {
            params.limit(self.page_size)
        }
    }

    pub(crate) fn watcher_config(&self) -> watcher::Config {
        let config = watcher::Config {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            // With a page size, kube would not ask the cache.
            page_size: None,
            ..watcher::Config::default()
        };
        if self.cached {
            config.any_semantic()
        } else {
            config.page_size(self.page_size)
        }
    }

    pub(crate) fn page_bytes(&self) -> usize {
        self.limit.as_ref().map_or(usize::MAX, |it| it.page_bytes)
    }

    pub(crate) fn kept_bytes(&self) -> usize {
        self.limit.as_ref().map_or(usize::MAX, |it| it.kept_bytes)
    }

    /// To be held while it is listed.
    pub(crate) async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.limit.as_ref()?.turns.as_ref()?.acquire().await.ok()
    }
}

pub(crate) fn api_resource(kind: Kind) -> ApiResource {
    let api_version = kind.api_version();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource {
        group: group.into(),
        version: version.into(),
        api_version: api_version.into(),
        kind: kind.to_string(),
        plural: kind.plural(),
    }
}

/// kube escapes a namespace, but the API server decodes a path before it routes it, so that
/// `a/secrets` would still reach another kind.
pub(crate) fn requests_for(
    resource: &ApiResource,
    namespace: Option<&str>,
) -> Result<Request, Error> {
    if namespace.is_some_and(|name| !is_dns_name(name)) {
        return Err(request::Error::Validation("the namespace's name is invalid".into()).into());
    }
    Ok(Request::new(DynamicObject::url_path(resource, namespace)))
}

/// Refuses what the API server allows in no name, since it could lead to another path.
pub(crate) fn check_segment(name: &str) -> Result<(), Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(request::Error::Validation("the object's name is invalid".into()).into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uri(collection: &Collection) -> Result<String, Error> {
        let request = collection.requests()?.list(&collection.list_params())?;
        Ok(request.uri().to_string())
    }

    #[test]
    fn a_name_cannot_add_to_the_selector() {
        let named = Collection::of(Kind::Namespace).named("b,metadata.namespace=c");
        let selector = "fieldSelector=metadata.name%3Db%5C%2Cmetadata.namespace%5C%3Dc&";
        assert!(uri(&named).unwrap().contains(selector));
    }

    #[test]
    fn a_namespace_cannot_lead_to_another_path() {
        for namespace in ["a/secrets", "..", "", "a?b", "a%2Fb"] {
            let collection = Collection::of(Kind::Event).within(Some(namespace));
            assert!(matches!(uri(&collection), Err(Error::BadRequest(_))));
        }
    }

    #[test]
    fn what_could_let_an_approval_through_never_comes_from_the_cache() {
        for (kind, is_cached) in [
            (Kind::OperatorPolicy, false),
            (Kind::Namespace, false),
            (Kind::Subscription, false),
            (Kind::ClusterServiceVersion, true),
        ] {
            let asks_cache = |it: Collection| uri(&it).unwrap().contains("resourceVersion=0");
            let first = Collection::first_look(kind, &Scope::Cluster);
            assert_eq!(asks_cache(first), is_cached, "{kind}");
            assert!(!asks_cache(Collection::inventory(kind, &Scope::Cluster)));
        }
    }
}
