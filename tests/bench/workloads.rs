//! The workloads that every contender is given.

use std::time::Duration;

use jiff::Timestamp;
use plangate_tests::*;

use crate::contender::Role;
use crate::fleet::{INSTALLED, Operator, POLICIES, Tenant, UPGRADE};
use crate::large;
use crate::results::{Row, Workload, percentile};
use crate::trial::{Start, Trial};
use crate::wire::{self, concurrently};

/// Between single plans, for the contender to finish with the one before.
const PAUSE: Duration = Duration::from_millis(50);

impl Trial {
    /// From the start of the process.
    pub async fn cold(&self, workload: Workload, start: &Start) -> Result<Row> {
        let row = self
            .finish(workload, start, &self.testbed.fleet.tenants())
            .await?;
        self.check_status(&row, |status| !status.text("/compliant").is_empty())
            .await?;
        Ok(row)
    }

    /// From the creation of the first plan.
    pub async fn burst(&self) -> Result<Row> {
        let tenants = self.testbed.fleet.tenants();
        self.rewind(&tenants).await?;
        let start = self.begin().await?;
        self.offer(&tenants).await?;
        self.finish(Workload::Burst, &start, &tenants).await
    }

    /// From the moment when the contender continues, with every plan waiting.
    pub async fn backlog(&self) -> Result<Row> {
        let tenants = self.testbed.fleet.tenants();
        self.rewind(&tenants).await?;
        self.process.signal("STOP")?;
        self.offer(&tenants).await?;
        let start = self.begin().await?;
        self.process.signal("CONT")?;
        self.finish(Workload::Backlog, &start, &tenants).await
    }

    /// Each from the write that makes a Subscription refer to its plan.
    pub async fn single(&self, samples: usize) -> Result<Row> {
        let tenants = self.first(samples);
        self.rewind(&tenants).await?;
        self.one_by_one(Workload::Single, &tenants, |tenant| {
            self.testbed.offer(tenant)
        })
        .await
    }

    /// Each from the write that adds a held version to a policy.
    pub async fn edit(&self, samples: usize) -> Result<Row> {
        let tenants = self.first(samples);
        concurrently(&tenants, |tenant| async {
            self.pin(&tenant.operators[0], &[INSTALLED]).await.map(drop)
        })
        .await?;
        self.rewind(&tenants).await?;
        self.offer(&tenants).await?;
        self.settle(Timestamp::now()).await?;
        ensure!(
            tenants
                .iter()
                .all(|tenant| self.testbed.approved_at(tenant).is_none()),
            "it approved against a pin"
        );
        self.one_by_one(Workload::Edit, &tenants, |tenant| {
            self.pin(&tenant.operators[0], &[INSTALLED, UPGRADE])
        })
        .await
    }

    /// As [`Self::single`], from when `count` large upgrades are allowed. The memory is that of
    /// reading them all.
    pub async fn beside_large_bundles(&self, start: &Start, count: usize) -> Result<Row> {
        let (api, tenants) = (&self.testbed.cluster, self.testbed.fleet.tenants());
        self.finish(Workload::Large, start, &tenants).await?;
        self.rewind(&tenants).await?;
        let (before, start) = (self.memory("VmRSS")?, self.begin().await?);
        large::allow(api, count).await?;
        let latencies = self
            .latencies(&start, &tenants, |tenant| self.testbed.offer(tenant))
            .await?;
        let all_read = async {
            while large::held_for_review(api).await? < count {
                tokio::time::sleep(Duration::from_secs(10)).await;
            }
            Ok(())
        };
        let is_settled = self.capped(start.at, all_read).await?.is_some();
        let row = self.row(Workload::Large, &start)?;
        Ok(Row {
            settled: is_settled.then_some(row.time),
            time: percentile(&latencies, 50).unwrap_or(row.time),
            p99: percentile(&latencies, 99),
            policies: count,
            plans: tenants.len(),
            approved: latencies.len(),
            resident_mib: vec![before],
            ..row
        })
    }

    /// From the creation of the first policy, at a contender that runs.
    pub async fn fresh(&self) -> Result<Row> {
        let watching = || async {
            Ok(!self
                .testbed
                .cluster
                .audited(|entry| entry.target.verb == "watch")?
                .is_empty())
        };
        eventually("its first watch", watching).await?;
        self.settle(Timestamp::now()).await?;
        let start = self.begin().await?;
        self.testbed.create_policies().await?;
        let row = self
            .finish(Workload::Fresh, &start, &self.testbed.fleet.tenants())
            .await?;
        self.check_status(&row, |status| status["compliant"] == "Compliant")
            .await?;
        Ok(row)
    }

    /// Silence counts as settled only if every policy has its status.
    async fn check_status(&self, row: &Row, is_final: impl Fn(&Value) -> bool) -> Result<()> {
        if row.settled.is_some() && row.role != Role::Floor {
            let policies = wire::list::<Value>(&self.testbed.cluster, &POLICY.path(POLICIES, ""))
                .await?
                .items;
            if let Some(policy) = policies.iter().find(|policy| !is_final(&policy["status"])) {
                bail!(
                    "it fell silent with {} at {:#}",
                    policy.name(),
                    policy["status"]
                );
            }
        }
        Ok(())
    }

    fn first(&self, count: usize) -> Vec<Tenant> {
        self.testbed
            .fleet
            .operators()
            .take(count)
            .map(Tenant::from)
            .collect()
    }

    pub async fn pin(&self, operator: &Operator, versions: &[&str]) -> Result<Timestamp> {
        let sent = Timestamp::now();
        self.testbed
            .edit_policy(&operator.package, operator.pin(versions))
            .await?;
        Ok(sent)
    }

    async fn offer(&self, tenants: &[Tenant]) -> Result<()> {
        concurrently(tenants, |tenant| async {
            self.testbed.offer(tenant).await.map(drop)
        })
        .await
    }

    async fn rewind(&self, tenants: &[Tenant]) -> Result<()> {
        concurrently(tenants, |tenant| self.testbed.rewind(tenant)).await?;
        self.settle(Timestamp::now())
            .await?
            .context("it did not settle before the workload")
            .map(drop)
    }

    async fn one_by_one<'a, F: Future<Output = Result<Timestamp>>>(
        &self,
        workload: Workload,
        tenants: &'a [Tenant],
        release: impl Fn(&'a Tenant) -> F,
    ) -> Result<Row> {
        let start = self.begin().await?;
        let latencies = self.latencies(&start, tenants, release).await?;
        let row = self.finish(workload, &start, tenants).await?;
        Ok(Row {
            time: percentile(&latencies, 50).unwrap_or(row.time),
            p99: percentile(&latencies, 99),
            ..row
        })
    }

    async fn latencies<'a, F: Future<Output = Result<Timestamp>>>(
        &self,
        start: &Start,
        tenants: &'a [Tenant],
        release: impl Fn(&'a Tenant) -> F,
    ) -> Result<Vec<f64>> {
        let mut latencies = Vec::new();
        let all = async {
            for tenant in tenants {
                let sent = release(tenant).await?;
                self.testbed.approved(std::slice::from_ref(tenant)).await?;
                latencies.extend(
                    self.testbed
                        .approved_at(tenant)
                        .map(|at| at.duration_since(sent).as_secs_f64()),
                );
                tokio::time::sleep(PAUSE).await;
            }
            Ok(())
        };
        self.capped(start.at, all).await?;
        Ok(latencies)
    }
}
