//! Reads a snapshot from a cluster, with the user's credentials.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::future::join_all;
use plangate_api::{Kind, Meta, Object, Stored, Table, history::History, olm::Csv};
use plangate_k8s::lookup::LookupClient;
use plangate_k8s::upgrade::{ClusterObjects, Rights};
use plangate_k8s::{Client, Collection, Error, Scope, View, packages};
use plangate_policy::Answered;
use plangate_template::{Answer, LookupError};
use tokio::runtime::{Builder, Runtime};

use crate::answers::Answers;
use crate::files::Source;
use crate::output::note;
use crate::snapshot::Snapshot;

/// For how long a list that is put off is asked for again.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Connection {
    client: Client,
    runtime: Runtime,
}

impl Connection {
    pub fn open(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = runtime
            .block_on(Client::connect(kubeconfig, context))
            .map_err(|error| {
                // With nothing named, the client's own words are about a pod's credentials.
                let cause = if kubeconfig.is_some() || context.is_some() {
                    error.to_string()
                } else {
                    "no usable kubeconfig".into()
                };
                anyhow!(
                    "no cluster: {cause}; use --kubeconfig and --context, or give a dump with -f"
                )
            })?;
        Ok(Self { client, runtime })
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn objects_for_upgrades(&self) -> ClusterObjects {
        ClusterObjects {
            client: self.client.clone(),
            rights: Rights::User,
            room: None,
        }
    }

    pub fn default_namespace(&self) -> &str {
        self.client.namespace()
    }

    /// The operators of one namespace, or of all, under the cluster's policies and those in
    /// `sources`.
    pub fn snapshot(
        &self,
        mut namespace: Option<&str>,
        sources: &[Source],
        limit: Option<usize>,
    ) -> Result<Snapshot> {
        let scope = namespace.map_or(Scope::Cluster, |name| Scope::Namespace(name.to_owned()));
        self.runtime.block_on(async {
            let mut snapshot = self.objects(&scope).await?;
            snapshot.limit = limit.or(snapshot.limit);
            snapshot.propose(sources)?;
            self.resolve_templates(&mut snapshot).await;
            if namespace.is_some_and(|name| snapshot.reaches_beyond(name)) {
                self.add_other_namespaces(&mut snapshot).await;
                namespace = None;
            }
            self.read_catalogs(&mut snapshot, namespace).await;
            Ok(snapshot)
        })
    }

    async fn add_other_namespaces(&self, snapshot: &mut Snapshot) {
        let (everywhere, inventory) = (&Scope::Cluster, &mut snapshot.inventory);
        match futures::try_join!(self.table(everywhere), self.table(everywhere)) {
            Ok(tables) => (inventory.subscriptions, inventory.plans) = tables,
            Err(error) => note(
                "warning",
                format!(
                    "other namespaces cannot be read, so after and turns may be misjudged: {error}"
                ),
            ),
        }
    }

    /// From the controller's namespace, which is that of its Lease unless it is given.
    pub fn histories(&self, own_namespace: Option<&str>) -> Result<Vec<History>> {
        self.runtime.block_on(async {
            let namespace = match own_namespace {
                Some(name) => name.to_owned(),
                None => self
                    .lease()
                    .await
                    .map_or("plangate".into(), |it| it.namespace),
            };
            let all = Collection::histories(&namespace).in_one_piece();
            let listed = self.client.list(&all).await;
            let scope = Scope::Namespace(namespace);
            Ok(listed
                .map_err(|error| explain(Kind::ConfigMap, &scope, &error))?
                .items)
        })
    }

    async fn read_catalogs(&self, snapshot: &mut Snapshot, namespace: Option<&str>) {
        let mut keys = BTreeSet::new();
        for resolved in &snapshot.resolved_policies {
            let both = resolved.namespace.named().zip(namespace);
            if both.is_none_or(|(aimed_at, asked)| aimed_at == asked) {
                keys.extend(resolved.package_query.clone());
            }
        }
        // With no catalog in sight, the user may lack the right to see where they are.
        let inventory = Some(&snapshot.inventory).filter(|it| it.catalogs.count() > 0);
        let asked = self.client.now();
        for (key, answer) in packages::fetch(&self.client, packages::batches(keys, inventory)).await
        {
            if let Ok(package_lookup) = answer {
                snapshot.catalog_packages.insert(
                    key,
                    Answered {
                        package_lookup,
                        asked,
                    },
                );
            }
        }
    }

    /// An API server that is busy, or is filling its cache of the kind, says when to ask again.
    async fn list<T: Object + View>(&self, scope: &Scope) -> Result<Vec<T>, Error> {
        let collection = Collection::first_look(T::KIND, scope).in_one_piece();
        let (patience, second) = (Instant::now() + PATIENCE, Duration::from_secs(1));
        loop {
            match self.client.list(&collection).await {
                Err(error)
                    if error.code() == Some(429)
                        && Instant::now() + error.retry_after() < patience =>
                {
                    tokio::time::sleep(error.retry_after().max(second)).await;
                }
                listed => return Ok(listed?.items),
            }
        }
    }

    async fn table<T: Stored + View>(&self, scope: &Scope) -> Result<Table<T>, Error> {
        Ok(table_of(self.list(scope).await?))
    }

    async fn objects(&self, scope: &Scope) -> Result<Snapshot> {
        let everywhere = &Scope::Cluster;
        // An operator in another namespace can serve this one, but not everybody may look there.
        let csvs = async {
            match self.list::<Csv>(everywhere).await {
                Err(error) if error.code() == Some(403) => self.list(scope).await,
                listed => listed,
            }
        };
        let mut snapshot = Snapshot::default();
        let inventory = &mut snapshot.inventory;
        let needed = |kind, scope| move |error| explain(kind, scope, &error);
        // The first request goes alone, so that a cluster that is away or an expired login is met
        // once.
        let subscriptions = self.table(scope).await;
        inventory.subscriptions = subscriptions.map_err(needed(Kind::Subscription, scope))?;
        let (plans, csvs, policies, groups, catalogs, namespaces, lease) = futures::join!(
            self.table(scope),
            csvs,
            self.list(everywhere),
            self.table(scope),
            self.table(everywhere),
            self.table(everywhere),
            self.lease(),
        );
        inventory.plans = plans.map_err(needed(Kind::InstallPlan, scope))?;
        let csvs = csvs.map_err(needed(Kind::ClusterServiceVersion, scope))?;
        inventory.csvs = table_of(csvs.into_iter().filter(|csv| !csv.is_copy()));
        snapshot.policies = match policies {
            // People look at their operators, and adopt them, before they install plangate.
            Err(error) if error.code() == Some(404) => Vec::new(),
            listed => listed.map_err(needed(Kind::OperatorPolicy, everywhere))?,
        };
        snapshot.has_groups = groups.is_ok();
        inventory.groups = groups.unwrap_or_default();
        inventory.catalogs = catalogs.unwrap_or_default();
        match namespaces {
            Ok(namespaces) => inventory.namespaces = namespaces,
            Err(error) => {
                let why = explain(Kind::Namespace, everywhere, &error);
                note("warning", format!("{why}, so a pause would not be seen"));
            }
        }
        if let Some(lease) = lease {
            snapshot.read_lease(&lease);
        }
        Ok(snapshot)
    }

    /// The controller's, if it can be seen and is the only one.
    async fn lease(&self) -> Option<Meta> {
        let ours = Collection::of(Kind::Lease).named("plangate");
        let leases = self.client.list::<Meta>(&ours).await.ok()?;
        let [lease] = &leases.items[..] else {
            return None;
        };
        Some(lease.clone())
    }

    async fn resolve_templates(&self, snapshot: &mut Snapshot) {
        let client = LookupClient::new(self.client.clone());
        let (answers, mut any_forbidden) = (Arc::new(Answers::default()), false);
        loop {
            let queries = snapshot.read_policies(&answers);
            if queries.is_empty() {
                break;
            }
            let fetched = join_all(queries.iter().map(|query| client.fetch(query))).await;
            for (query, mut answer) in queries.into_iter().zip(fetched) {
                // What the user may not read, the controller may: the policy is not invalid for
                // that.
                if answer == Answer::Failed(LookupError::Forbidden) {
                    (answer, any_forbidden) = (Answer::Pending, true);
                }
                answers.give(query, answer);
            }
        }
        if any_forbidden {
            note(
                "warning",
                "no permission to list what some templates look up, so their policies are left \
                 unresolved",
            );
        }
    }
}

fn table_of<T: Stored>(objects: impl IntoIterator<Item = T>) -> Table<T> {
    let mut table = Table::default();
    for object in objects {
        table.insert(object);
    }
    table
}

fn explain(kind: Kind, scope: &Scope, error: &Error) -> anyhow::Error {
    let plural = kind.plural();
    match (error.code(), scope) {
        (Some(401), _) => anyhow!("the cluster does not accept your credentials; log in again"),
        (Some(403), Scope::Cluster) => {
            anyhow!("no permission to list {plural} in the whole cluster")
        }
        (Some(403), Scope::Namespace(name)) => {
            anyhow!("no permission to list {plural} in namespace {name}")
        }
        (Some(404), _) => {
            let api_version = kind.api_version();
            anyhow!("OLM is not installed: the cluster has no {plural} in {api_version}")
        }
        (Some(_), _) => anyhow!("cannot list {plural}: {error}"),
        (None, _) => anyhow!("{error}"),
    }
}
