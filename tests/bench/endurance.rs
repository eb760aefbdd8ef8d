//! The long workloads, which show what plangate asks for at rest and whether its memory grows.

use std::slice;
use std::time::Duration;

use jiff::Timestamp;
use plangate_tests::*;
use tokio::time::{Instant, interval_at, sleep};

use crate::fleet::{INSTALLED, Operator, POLICIES, Tenant, UPGRADE};
use crate::results::{Row, Workload};
use crate::trial::{Start, Trial};

const READINGS: u32 = 20;
const CYCLE: Duration = Duration::from_millis(500);

impl Trial {
    pub async fn idle(&self, launch: &Start, duration: Duration) -> Result<Row> {
        let start = self.warm_up(launch).await?;
        sleep(duration).await;
        self.row(Workload::Idle, &start)
    }

    /// In each cycle, one upgrade is held and released, and a namespace with a new policy comes and
    /// goes.
    pub async fn soak(&self, launch: &Start, duration: Duration) -> Result<Row> {
        let (start, tenants) = (self.warm_up(launch).await?, self.testbed.fleet.tenants());
        let (mut plans, mut resident_mib) = (0, Vec::new());
        let churn = async {
            let mut cycles = tokio::time::interval(CYCLE);
            for (cycle, tenant) in tenants.iter().cycle().enumerate() {
                cycles.tick().await;
                let both = async {
                    tokio::try_join!(self.hold_and_release(tenant), self.come_and_go(cycle))
                };
                self.capped(Timestamp::now(), both)
                    .await?
                    .context("a plan was not approved")?;
                plans += 2;
            }
            anyhow::Ok(())
        };
        let readings = async {
            let mut ticks = interval_at(Instant::now() + duration / READINGS, duration / READINGS);
            for _ in 0..READINGS {
                ticks.tick().await;
                resident_mib.push(self.memory("VmRSS")?);
            }
            anyhow::Ok(())
        };
        tokio::select! { outcome = churn => outcome?, outcome = readings => outcome? }
        Ok(Row {
            plans,
            approved: plans,
            resident_mib,
            ..self.row(Workload::Soak, &start)?
        })
    }

    async fn warm_up(&self, launch: &Start) -> Result<Start> {
        self.cold(Workload::Cold, launch)
            .await?
            .settled
            .context("it did not settle after its start")?;
        self.begin().await
    }

    async fn hold_and_release(&self, tenant: &Tenant) -> Result<()> {
        self.testbed.rewind(tenant).await?;
        self.pin(&tenant.operators[0], &[INSTALLED]).await?;
        self.testbed.offer(tenant).await?;
        sleep(CYCLE / 4).await;
        ensure!(
            self.testbed.approved_at(tenant).is_none(),
            "it approved against a pin"
        );
        self.pin(&tenant.operators[0], &[INSTALLED, UPGRADE])
            .await?;
        self.testbed.approved(slice::from_ref(tenant)).await
    }

    async fn come_and_go(&self, cycle: usize) -> Result<()> {
        let (api, name) = (&self.testbed.cluster, format!("passing-{cycle}"));
        let tenant = Tenant::from(Operator::new(cycle % self.testbed.fleet.size, &name));
        let operator = &tenant.operators[0];
        api.create_namespace(&name).await?;
        api.create(&operator.policy().named(&name)).await?;
        eventually("a Subscription", || {
            api.find(SUBSCRIPTION, &name, &operator.package.name)
        })
        .await?;
        api.create(&operator.csv()).await?;
        api.create(&operator.deployment()).await?;
        self.testbed.offer(&tenant).await?;
        self.testbed.approved(slice::from_ref(&tenant)).await?;
        self.testbed.forget(&tenant);
        api.delete(POLICY, POLICIES, &name).await?;
        // What the namespace controller would do.
        api.delete(NAMESPACE, "", &name).await?;
        for kind in [SUBSCRIPTION, PLAN, CSV, DEPLOYMENT, OPERATOR_GROUP] {
            api.delete(kind, &name, "").await?;
        }
        let finalized = api
            .get(NAMESPACE, "", &name)
            .await?
            .spec(json!({"finalizers": []}));
        api.call(
            "PUT",
            &format!("{}/finalize", NAMESPACE.path("", &name)),
            &finalized,
        )
        .await
        .map(drop)
    }
}
