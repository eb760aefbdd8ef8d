//! A cluster of its own for one trial of one contender, and the part that OLM plays on it.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use plangate_tests::*;
use serde::Deserialize;
use tokio::sync::watch;

use crate::contender::Contender;
use crate::fleet::{Fleet, INSTALLED, Operator, POLICIES, Tenant};
use crate::wire::{self, Item, JSON, Meta, concurrently};

/// The approved plan of each namespace, and when the benchmark saw it.
type Approvals = HashMap<String, (String, Timestamp)>;

pub struct Testbed {
    pub fleet: Fleet,
    pub contender: Contender,
    /// The longest that a contender is waited for, each time.
    pub cap: Duration,
    approvals: watch::Sender<Approvals>,
    _observer: Tasks,
    _packages: Option<PackageServer>,
    _olm: Option<Olm>,
    pub cluster: Cluster,
    _data: Scratch,
}

impl Testbed {
    /// A copy of a seed, with the policies added. Returns the command that starts the contender
    /// too.
    pub async fn seeded(
        fleet: Fleet,
        seed: &Path,
        contender: &Contender,
        cap: Duration,
    ) -> Result<(Self, Command)> {
        let data = Scratch::new()?;
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(seed.join(".")).arg(data.path());
        run(copy).await?;
        let (mut testbed, command) =
            Self::start(fleet, data, OlmCrds::Absent, contender, cap).await?;
        let catalogs = Catalogs::default();
        testbed._packages = Some(PackageServer::start(&testbed.cluster, &catalogs).await?);
        concurrently(fleet.catalogs(), |catalog| {
            catalogs.publish(&testbed.cluster, catalog)
        })
        .await?;
        testbed.create_policies().await?;
        Ok((testbed, command))
    }

    /// Empty namespaces, the catalogs, and the stand-in for OLM.
    pub async fn empty(
        fleet: Fleet,
        contender: &Contender,
        cap: Duration,
    ) -> Result<(Self, Command)> {
        let (mut testbed, command) =
            Self::start(fleet, Scratch::new()?, OlmCrds::strictest(), contender, cap).await?;
        let olm = Olm::start(&testbed.cluster, Informer::start(&testbed.cluster)).await?;
        concurrently(fleet.catalogs(), |catalog| olm.publish(catalog)).await?;
        concurrently(&fleet.tenants(), |tenant| {
            testbed.cluster.create_namespace(&tenant.namespace)
        })
        .await?;
        testbed._olm = Some(olm);
        Ok((testbed, command))
    }

    async fn start(
        fleet: Fleet,
        data: Scratch,
        olm_crds: OlmCrds,
        contender: &Contender,
        cap: Duration,
    ) -> Result<(Self, Command)> {
        let cluster = Cluster::start_on(
            &ClusterOptions {
                olm_crds,
                ..Default::default()
            },
            Some(data.path()),
        )
        .await?;
        // The API server fills its cache of a kind when that is first read, which no contender
        // should pay for.
        let nothing =
            |kind: Kind| format!("{}?resourceVersion=0&labelSelector=none", kind.path("", ""));
        let kinds = [CSV, PLAN, SUBSCRIPTION, OPERATOR_GROUP, CATALOG_SOURCE].map(nothing);
        let cached = async |path| wire::drain(&cluster, path, JSON).await.map(|()| true);
        let warm = concurrently(&kinds, |path| {
            eventually("the API server's caches", || cached(path))
        });
        let (command, ()) = tokio::try_join!(contender.install(&cluster), warm)?;
        cluster.create_namespace(POLICIES).await?;
        let (approvals, mut observer) = (watch::Sender::new(Approvals::new()), Tasks::new());
        let since = wire::list::<Meta>(&cluster, &nothing(PLAN))
            .await?
            .metadata
            .resource_version;
        observer.spawn(observe(cluster.api.clone(), since, approvals.clone()));
        let contender = contender.clone();
        let testbed = Self {
            fleet,
            contender,
            cap,
            approvals,
            _observer: observer,
            _packages: None,
            _olm: None,
            cluster,
            _data: data,
        };
        Ok((testbed, command))
    }

    pub async fn create_policies(&self) -> Result<()> {
        concurrently(self.fleet.operators(), |operator| async move {
            self.cluster.create(&operator.policy()).await.map(drop)
        })
        .await
    }

    /// Has each policy take its versions from a ConfigMap that it shares with up to 49 others.
    pub async fn move_pins_to_config_maps(&self) -> Result<()> {
        let operators: Vec<_> = self.fleet.operators().collect();
        for (number, sharing) in operators.chunks(50).enumerate() {
            let name = &format!("pins-{number}");
            let pins: Value = sharing
                .iter()
                .map(|operator| (&operator.package.name, operator.both()))
                .collect();
            self.cluster
                .create(
                    &CONFIG_MAP
                        .object(POLICIES, name)
                        .with(json!({"data": pins})),
                )
                .await?;
            let template =
                |key| format!(r#"{{{{ fromConfigMap "{POLICIES}" "{name}" "{key}" }}}}"#);
            let patch = |key| json!({"spec": {"versions": [template(key)]}});
            concurrently(sharing, |Operator { package, .. }| {
                self.edit_policy(package, patch(&package.name))
            })
            .await?;
        }
        Ok(())
    }

    /// Has the first policy refuse its upgrade, and the second ask for a split.
    pub async fn hold_one_and_split(&self) -> Result<()> {
        let operators: Vec<_> = self.fleet.operators().take(2).collect();
        self.edit_policy(&operators[0].package, operators[0].pin(&[INSTALLED]))
            .await?;
        self.edit_policy(
            &operators[1].package,
            json!({"spec": {"sharedPlans": "Split"}}),
        )
        .await
    }

    pub async fn edit_policy(&self, package: &Package, patch: Value) -> Result<()> {
        self.cluster
            .patch(POLICY, POLICIES, &package.name, patch)
            .await
            .map(drop)
    }

    /// Offers the upgrade in OLM's three writes, and returns when the last of them was sent.
    pub async fn offer(&self, tenant: &Tenant) -> Result<Timestamp> {
        let plan = self.cluster.create(&tenant.plan()).await?;
        let sent = Timestamp::now();
        for operator in &tenant.operators {
            let status = operator.waiting(&plan);
            self.cluster
                .patch_status(
                    SUBSCRIPTION,
                    &tenant.namespace,
                    &operator.package.name,
                    status,
                )
                .await?;
        }
        Ok(sent)
    }

    /// Forgets the approval in a namespace, and returns the name of its plan.
    pub fn forget(&self, tenant: &Tenant) -> Option<String> {
        let mut approval = None;
        self.approvals
            .send_modify(|approvals| approval = approvals.remove(&tenant.namespace));
        approval.map(|(plan, _)| plan)
    }

    /// Takes back an approved upgrade, so that it can be offered again.
    pub async fn rewind(&self, tenant: &Tenant) -> Result<()> {
        let Some(plan) = self.forget(tenant) else {
            return Ok(());
        };
        for operator in &tenant.operators {
            let status = operator.at_rest();
            self.cluster
                .patch_status(
                    SUBSCRIPTION,
                    &tenant.namespace,
                    &operator.package.name,
                    status,
                )
                .await?;
        }
        self.cluster.delete(PLAN, &tenant.namespace, &plan).await
    }

    pub fn approved_at(&self, tenant: &Tenant) -> Option<Timestamp> {
        self.approvals
            .borrow()
            .get(&tenant.namespace)
            .map(|(_, at)| *at)
    }

    /// Waits until each of these has an approved plan.
    pub async fn approved(&self, tenants: &[Tenant]) -> Result<()> {
        let mut approvals = self.approvals.subscribe();
        for tenant in tenants {
            approvals
                .wait_for(|approvals| approvals.contains_key(&tenant.namespace))
                .await?;
        }
        Ok(())
    }
}

async fn observe(api: Api, since: String, approvals: watch::Sender<Approvals>) {
    #[derive(Deserialize)]
    struct Spec {
        approved: bool,
    }
    let note = |Item { metadata, spec, .. }: Item<Spec>| {
        if spec.approved {
            approvals.send_modify(|all| {
                _ = all
                    .entry(metadata.namespace)
                    .or_insert((metadata.name, Timestamp::now()))
            });
        }
    };
    let failure = wire::follow(&api, PLAN, since, note).await;
    eprintln!("no more approvals will be seen: {failure:?}");
}
