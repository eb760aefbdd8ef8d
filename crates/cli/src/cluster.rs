//! Reads a snapshot from a cluster, with the user's credentials and the controller's client.

use std::collections::BTreeSet;
use std::path::Path as FilePath;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::future::join_all;
use plangate_api::{Kind, Object, Stored, Table, olm::Csv};
use plangate_controller::client::{Client, Error, Path};
use plangate_controller::{fetch_lookup, fetch_offers, may_be_cached};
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
    pub fn open(kubeconfig: Option<&FilePath>, context: Option<&str>) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = runtime
            .block_on(Client::connect(kubeconfig, context.map(str::to_owned)))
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

    pub fn default_namespace(&self) -> &str {
        self.client.namespace()
    }

    /// The operators of one namespace, or of all, under the cluster's policies and those in `sources`.
    pub fn snapshot(&self, namespace: Option<&str>, sources: &[Source]) -> Result<Snapshot> {
        self.runtime.block_on(async {
            let mut snapshot = self.objects(namespace.unwrap_or_default()).await?;
            snapshot.propose(sources)?;
            self.resolve_templates(&mut snapshot).await;
            let here = snapshot.readings.iter().filter(|reading| {
                reading
                    .namespace
                    .known()
                    .zip(namespace)
                    .is_none_or(|(aimed_at, asked)| aimed_at == asked)
            });
            let keys: BTreeSet<_> = here
                .filter_map(|reading| reading.offer_key.clone())
                .collect();
            let asked = self.client.now();
            for (key, answer) in fetch_offers(&self.client, keys).await {
                snapshot.offers.extend(answer.ok().map(|availability| {
                    (
                        key,
                        Answered {
                            availability,
                            asked,
                        },
                    )
                }));
            }
            Ok(snapshot)
        })
    }

    /// An API server that is busy, or is filling its cache of the kind, says when to ask again.
    async fn list<T: Object>(&self, namespace: &str) -> Result<Vec<T>, Error> {
        let path = Path::inventory(T::KIND, namespace);
        let path = if may_be_cached(T::KIND) {
            path.with("resourceVersion", "0")
        } else {
            path
        };
        let (patience, second) = (Instant::now() + PATIENCE, Duration::from_secs(1));
        loop {
            match self.client.list(&path).await {
                Err(error)
                    if error.code() == Some(429)
                        && Instant::now() + error.retry_after() < patience =>
                {
                    tokio::time::sleep(error.retry_after().max(second)).await;
                }
                listed => return listed,
            }
        }
    }

    async fn table<T: Stored>(
        &self,
        namespace: &str,
        keep: fn(&T) -> bool,
    ) -> Result<Table<T>, Error> {
        let mut table = Table::default();
        self.list(namespace)
            .await?
            .into_iter()
            .filter(keep)
            .for_each(|object| drop(table.insert(object)));
        Ok(table)
    }

    async fn objects(&self, namespace: &str) -> Result<Snapshot> {
        let is_original = |csv: &Csv| !csv.is_copy();
        // An operator in another namespace can serve this one, but not everybody may look there.
        let csvs = async {
            match self.table("", is_original).await {
                Err(error) if error.code() == Some(403) => self.table(namespace, is_original).await,
                listed => listed,
            }
        };
        let mut snapshot = Snapshot::default();
        let inventory = &mut snapshot.inventory;
        let needed = |kind, namespace| move |error| explain(kind, namespace, &error);
        // The first request goes alone, so that a cluster that is away or an expired login is met once.
        let subscriptions = self.table(namespace, |_| true).await;
        inventory.subscriptions = subscriptions.map_err(needed(Kind::Subscription, namespace))?;
        let (plans, csvs, policies, groups, catalogs, namespaces, own_namespace) = futures::join!(
            self.table(namespace, |_| true),
            csvs,
            self.list(""),
            self.table(namespace, |_| true),
            self.table("", |_| true),
            self.table("", |_| true),
            self.lease_namespace(),
        );
        inventory.plans = plans.map_err(needed(Kind::InstallPlan, namespace))?;
        inventory.csvs = csvs.map_err(needed(Kind::ClusterServiceVersion, namespace))?;
        snapshot.policies = match policies {
            // People look at their operators, and adopt them, before they install plangate.
            Err(error) if error.code() == Some(404) => Vec::new(),
            listed => listed.map_err(needed(Kind::OperatorPolicy, ""))?,
        };
        snapshot.has_groups = groups.is_ok();
        inventory.groups = groups.unwrap_or_default();
        inventory.catalogs = catalogs.unwrap_or_default();
        inventory.namespaces = namespaces.unwrap_or_else(|error| {
            note(
                "warning",
                format!(
                    "{}, so a pause would not be seen",
                    explain(Kind::Namespace, "", &error)
                ),
            );
            Table::default()
        });
        snapshot.own_namespace = own_namespace;
        Ok(snapshot)
    }

    /// Where the controller runs, if its Lease can be seen and is the only one.
    async fn lease_namespace(&self) -> Option<String> {
        let leases = self
            .client
            .get(&Path::all(Kind::Lease, "").named("plangate"))
            .await
            .ok()?;
        let [lease] = &leases["items"].as_array()?[..] else {
            return None;
        };
        lease["metadata"]["namespace"].as_str().map(str::to_owned)
    }

    async fn resolve_templates(&self, snapshot: &mut Snapshot) {
        let (answers, mut forbidden) = (Arc::new(Answers::default()), false);
        loop {
            let queries = snapshot.read_policies(&answers);
            if queries.is_empty() {
                break;
            }
            let fetched = join_all(
                queries
                    .iter()
                    .map(|query| fetch_lookup(&self.client, query)),
            )
            .await;
            for (query, answer) in queries.into_iter().zip(fetched) {
                // What the user may not read, the controller may: the policy is not invalid for that.
                let is_forbidden = answer == Answer::Failed(LookupError::Forbidden);
                forbidden |= is_forbidden;
                answers.give(
                    query,
                    if is_forbidden {
                        Answer::Pending
                    } else {
                        answer
                    },
                );
            }
        }
        if forbidden {
            note(
                "warning",
                "no permission to list what some templates look up, so their policies are left unresolved",
            );
        }
    }
}

fn explain(kind: Kind, namespace: &str, error: &Error) -> anyhow::Error {
    let plural = kind.plural();
    match error.code() {
        Some(401) => anyhow!("the cluster does not accept your credentials; log in again"),
        Some(403) if namespace.is_empty() => {
            anyhow!("no permission to list {plural} in the whole cluster")
        }
        Some(403) => anyhow!("no permission to list {plural} in namespace {namespace}"),
        Some(404) => anyhow!(
            "OLM is not installed: the cluster has no {plural} in {}",
            kind.api_version()
        ),
        Some(_) => anyhow!("cannot list {plural}: {error}"),
        None => anyhow!("{error}"),
    }
}
