//! A contender at work on a testbed, and the taking of its measure.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use plangate_tests::*;

use crate::fleet::Tenant;
use crate::results::{Row, Workload};
use crate::testbed::Testbed;
use crate::usage::{calm, control_plane_seconds, cpu_seconds, mebibytes};

/// A contender that makes no request for this long has settled.
const QUIET: Duration = Duration::from_secs(2);

pub struct Trial {
    pub process: Process,
    pub testbed: Testbed,
}

/// The readings when a workload began.
pub struct Start {
    pub at: Timestamp,
    cpu: f64,
    control_plane_cpu: f64,
}

impl Start {
    pub fn seconds_to(&self, moment: Timestamp) -> f64 {
        moment.duration_since(self.at).as_secs_f64()
    }
}

impl Trial {
    pub async fn launch((testbed, mut command): (Testbed, Command)) -> Result<(Self, Start)> {
        calm(&testbed.cluster).await?;
        let start = Start {
            cpu: 0.0,
            control_plane_cpu: control_plane_seconds(&testbed.cluster)?,
            at: Timestamp::now(),
        };
        let process = Process::spawn(
            &mut command,
            &testbed.cluster.scratch.unique("contender.log"),
        )?;
        eprintln!(
            "{} runs as process {} with {} policies",
            testbed.contender.name,
            process.pid(),
            testbed.fleet.size
        );
        Ok((Self { process, testbed }, start))
    }

    pub async fn begin(&self) -> Result<Start> {
        calm(&self.testbed.cluster).await?;
        let (cpu, control_plane_cpu) = (
            cpu_seconds(self.process.pid())?,
            control_plane_seconds(&self.testbed.cluster)?,
        );
        Ok(Start {
            cpu,
            control_plane_cpu,
            at: Timestamp::now(),
        })
    }

    pub fn memory(&self, key: &str) -> Result<f64> {
        mebibytes(&format!("/proc/{}/status", self.process.pid()), key)
    }

    /// `None` if the cap, counted from `since`, comes first. It is an error if the contender ends.
    pub async fn capped<T>(
        &self,
        since: Timestamp,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let cap = async {
            while Timestamp::now() < since + self.testbed.cap {
                ensure!(
                    self.process.exit_status().is_none(),
                    "it ended:\n{}",
                    self.process.log_tail(20)
                );
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            eprintln!(
                "the cap is reached; its last words:\n{}",
                self.process.log_tail(3)
            );
            Ok(None)
        };
        tokio::select! {
            biased;
            outcome = work => outcome.map(Some),
            outcome = cap => outcome,
        }
    }

    /// Waits until it has been quiet for a while, and returns the time of its last request after
    /// `since`.
    pub async fn settle(&self, since: Timestamp) -> Result<Option<Timestamp>> {
        let quiet = async {
            let mut last = since;
            loop {
                tokio::time::sleep(QUIET / 4).await;
                let (now, working) = (Timestamp::now(), |entry: &Audited| {
                    entry.at > last && is_work(entry)
                });
                last = self
                    .testbed
                    .cluster
                    .audited(working)?
                    .iter()
                    .map(|entry| entry.at)
                    .max()
                    .unwrap_or(last);
                if last + QUIET < now {
                    return Ok(last);
                }
            }
        };
        self.capped(since, quiet).await
    }

    /// Waits until these plans are approved and the contender has settled.
    pub async fn finish(
        &self,
        workload: Workload,
        start: &Start,
        tenants: &[Tenant],
    ) -> Result<Row> {
        let complete = self
            .capped(start.at, self.testbed.approved(tenants))
            .await?
            .is_some();
        let times: Vec<_> = tenants
            .iter()
            .filter_map(|tenant| self.testbed.approved_at(tenant))
            .collect();
        let end = match times.iter().max() {
            Some(last) if complete => *last,
            _ => Timestamp::now(),
        };
        let settled = if complete {
            self.settle(end).await?
        } else {
            None
        };
        let settled = settled.map(|moment| start.seconds_to(moment));
        Ok(Row {
            time: start.seconds_to(end),
            settled,
            plans: tenants.len(),
            approved: times.len(),
            ..self.row(workload, start)?
        })
    }

    /// What has been used since the start.
    pub fn row(&self, workload: Workload, start: &Start) -> Result<Row> {
        let Testbed {
            cluster,
            contender,
            fleet,
            ..
        } = &self.testbed;
        let mut calls = BTreeMap::new();
        for Audited { target, .. } in cluster.audited(|entry| entry.at >= start.at)? {
            let resource = if target.resource.is_empty() {
                "discovery"
            } else {
                &target.resource
            };
            *calls
                .entry(format!("{} {resource}", target.verb))
                .or_default() += 1;
        }
        Ok(Row {
            workload,
            role: contender.role,
            contender: contender.name.clone(),
            policies: fleet.size,
            copies: fleet.copies,
            time: start.seconds_to(Timestamp::now()),
            p99: None,
            settled: None,
            plans: 0,
            approved: 0,
            cpu: cpu_seconds(self.process.pid())? - start.cpu,
            control_plane_cpu: control_plane_seconds(cluster)? - start.control_plane_cpu,
            peak_mib: self.memory("VmHWM")?,
            calls,
            resident_mib: Vec::new(),
        })
    }
}

fn is_work(entry: &Audited) -> bool {
    entry.target.verb != "watch" && entry.target.resource != "leases"
}
