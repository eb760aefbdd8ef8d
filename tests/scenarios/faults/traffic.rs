//! Two replicas, and an endless series of upgrades for them to judge.
//!
//! Each upgrade is first refused by its policy's range, and allowed a moment later. So at any
//! instant there is a plan that must not be approved or one that must be. While approvals stall,
//! the waiting plan is replaced by new ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use plangate_tests::*;
use tokio::sync::Mutex;

/// Short, yet long enough for a leader on a busy machine to keep it.
pub const LEASE_LENGTH: Duration = Duration::from_secs(8);
const STEP: Duration = Duration::from_millis(400);
const REPLACED_AFTER: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Plans {
    /// Both operators move on, so two-CSV plans are approved as they are.
    Whole,
    /// One operator stays pinned, so the other's upgrades have to be split off.
    Split,
}

pub struct Traffic {
    pub replicas: [Arc<Controller>; 2],
    ctx: TestContext,
    ladder: Arc<Mutex<Ladder>>,
    _driver: Tasks,
}

struct Ladder {
    ctx: TestContext,
    /// The packages whose range moves.
    moving: Vec<Package>,
    /// For each package, the highest minor version that its policy may allow by now.
    allowed: BTreeMap<String, u32>,
    /// A raise that the API server has not confirmed.
    raising: Option<Package>,
    last_move: Instant,
    wrong: Option<String>,
    stopped: bool,
}

pub async fn start_replica(ctx: &TestContext, lease: Duration) -> Result<Arc<Controller>> {
    ctx.start_controller(&[
        "--leader-elect=true",
        &format!("--leader-election-lease-duration={}s", lease.as_secs()),
    ])
    .await
}

pub async fn leads(replica: &Controller) -> Result<bool> {
    Ok(replica
        .metric("plangate_leader", &[])
        .await?
        .context("no plangate_leader")?
        == 1.0)
}

impl Traffic {
    pub async fn start(ctx: &TestContext, plans: Plans) -> Result<Self> {
        Self::with_lease(ctx, plans, LEASE_LENGTH).await
    }

    /// Returns once upgrades flow.
    pub async fn with_lease(ctx: &TestContext, plans: Plans, lease: Duration) -> Result<Self> {
        let packages = ctx.packages(["acorn", "birch"]);
        ctx.publish(
            packages
                .iter()
                .flat_map(|package| package.bundles(&["1.0.0", "1.1.0"])),
        )
        .await?;
        let shared_plans = if plans == Plans::Split {
            "Split"
        } else {
            "Wait"
        };
        for package in &packages {
            ctx.apply(
                &ctx.policy(package)
                    .spec(json!({"versionRange": "<=1.0.0", "sharedPlans": shared_plans})),
            )
            .await?;
        }
        let replicas = [
            start_replica(ctx, lease).await?,
            start_replica(ctx, lease).await?,
        ];
        let ladder = Arc::new(Mutex::new(Ladder {
            ctx: ctx.clone(),
            moving: packages[..if plans == Plans::Split { 1 } else { 2 }].to_vec(),
            allowed: packages
                .iter()
                .map(|package| (package.name.clone(), 0))
                .collect(),
            raising: None,
            last_move: Instant::now(),
            wrong: None,
            stopped: false,
        }));
        let (driven, mut driver) = (ladder.clone(), Tasks::new());
        driver.spawn(async move {
            loop {
                tokio::time::sleep(STEP).await;
                // The API server may be the fault. A step that fails is taken again.
                let _ = driven.lock().await.step().await;
            }
        });
        let traffic = Self {
            replicas,
            ctx: ctx.clone(),
            ladder,
            _driver: driver,
        };
        traffic.flows().await?;
        Ok(traffic)
    }

    /// The leader and the standby.
    pub async fn roles(&self) -> Result<(&Controller, &Controller)> {
        let [first, second] = &self.replicas;
        eventually("exactly one leader", || async {
            Ok(match (leads(first).await?, leads(second).await?) {
                (true, false) => Some((&**first, &**second)),
                (false, true) => Some((&**second, &**first)),
                _ => None,
            })
        })
        .await
    }

    /// Puts the same fault in front of both replicas.
    pub fn inject(
        &self,
        fault: Fault,
        matches: impl Fn(&Target) -> bool + Clone + Send + Sync + 'static,
    ) -> [Rule; 2] {
        self.replicas
            .each_ref()
            .map(|replica| replica.proxy().inject(fault, matches.clone()))
    }

    /// Waits until an upgrade that was still refused at the time of the call has been approved.
    pub async fn flows(&self) -> Result<()> {
        let next = {
            let ladder = self.ladder.lock().await;
            ladder.moving[0].csv(&version(ladder.allowed[&ladder.moving[0].name] + 1))
        };
        self.ctx
            .until_any(CSV, &format!("{next} to be released"), |_| {
                self.ctx
                    .ever_created(CSV)
                    .iter()
                    .any(|csv| csv.name() == next)
            })
            .await
            .map(drop)
    }

    /// Waits until a new plan has arrived.
    pub async fn plan_arrives(&self) -> Result<()> {
        let before = self.ctx.ever_created(PLAN).len();
        self.ctx
            .until("a new plan", || async {
                Ok(self.ctx.ever_created(PLAN).len() > before)
            })
            .await
    }

    /// Checks what every fault must leave true: all that is allowed gets approved, nothing else
    /// ever was, the policies recover, and no replica has ended but the one that the scenario
    /// `stopped`.
    pub async fn finish(&self, stopped: Option<&Controller>) -> Result<()> {
        // First without new plans, whose events would make up for a wake-up that the controller had
        // lost.
        self.ladder.lock().await.stopped = true;
        self.ctx
            .until("every allowed plan to be approved", || async {
                self.ladder.lock().await.is_settled().await
            })
            .await?;
        self.ladder.lock().await.stopped = false;
        self.flows().await?;

        let mut ladder = self.ladder.lock().await;
        ladder.rule_out_wrong_approvals().await?;
        for policy in ladder.allowed.keys() {
            self.ctx
                .until_condition(policy, "Degraded", "False", "AsExpected")
                .await?;
        }
        for replica in self
            .replicas
            .iter()
            .filter(|replica| stopped.is_none_or(|stopped| stopped.pid() != replica.pid()))
        {
            replica.ready().await?;
            ensure!(
                replica.probe("/healthz").await? == 200,
                "a replica asks to be restarted"
            );
            let false_alarms = replica
                .metric("plangate_approvals_against_policy_total", &[])
                .await?;
            ensure!(
                false_alarms == Some(0.0),
                "plangate took its own approval for someone else's"
            );
        }
        Ok(())
    }
}

fn version(minor: u32) -> String {
    format!("1.{minor}.0")
}

impl Ladder {
    fn refuses(&self, csv: &str) -> bool {
        let (package, minor) = csv
            .strip_suffix(".0")
            .and_then(|rest| rest.split_once(".v1."))
            .unwrap_or_default();
        minor
            .parse::<u32>()
            .ok()
            .zip(self.allowed.get(package))
            .is_none_or(|(minor, allowed)| minor > *allowed)
    }

    /// Remembers what it finds, so that no later raise can make a wrong approval right.
    async fn rule_out_wrong_approvals(&mut self) -> Result<()> {
        let wrong = self
            .ctx
            .ever_released()
            .await?
            .into_iter()
            .find(|csv| self.refuses(csv));
        self.wrong = self.wrong.take().or(wrong);
        ensure!(
            self.wrong.is_none(),
            "{:?} was approved while its policy refused it",
            self.wrong
        );
        Ok(())
    }

    /// The unapproved plan that a package's Subscription waits on.
    fn awaited(&self, package: &Package) -> Option<Arc<Value>> {
        let object = |kind, name: &str| self.ctx.env.informer.object(kind, &self.ctx.ns, name);
        let subscription = object(SUBSCRIPTION, &package.name)?;
        let status = &subscription["status"];
        let waits = subscription.condition("InstallPlanPending")["status"] == "True"
            && status["currentCSV"] != status["installedCSV"];
        object(PLAN, status.text("/installPlanRef/name"))
            .filter(|plan| waits && plan["spec"]["approved"] == false)
    }

    /// A moving package that keeps a plan from being approved.
    fn obstacle(&self, plan: &Value) -> Option<&Package> {
        let csvs = objects::planned_csvs(plan);
        self.moving.iter().find(|package| {
            csvs.iter()
                .any(|csv| csv.starts_with(&package.name) && self.refuses(csv))
        })
    }

    async fn is_settled(&mut self) -> Result<bool> {
        self.rule_out_wrong_approvals().await?;
        self.confirm_raise().await?;
        Ok(self.moving.iter().all(|package| {
            self.awaited(package)
                .is_some_and(|plan| self.obstacle(&plan).is_some())
        }))
    }

    async fn step(&mut self) -> Result<()> {
        self.confirm_raise().await?;
        let plans: Option<Vec<_>> = self
            .moving
            .iter()
            .map(|package| self.awaited(package))
            .collect();
        let Some(plans) = plans.filter(|_| !self.stopped) else {
            return Ok(());
        };
        if let Some(package) = plans.iter().find_map(|plan| self.obstacle(plan)).cloned() {
            self.rule_out_wrong_approvals().await?;
            *self.allowed.entry(package.name.clone()).or_default() += 1;
            self.raising = Some(package);
            self.confirm_raise().await?;
        } else if self.last_move.elapsed() > REPLACED_AFTER {
            self.last_move = Instant::now();
            let unchanged = json!({"preconditions": {"resourceVersion": plans[0]["metadata"]["resourceVersion"]}});
            self.ctx
                .call(
                    "DELETE",
                    &PLAN.path(&self.ctx.ns, plans[0].name()),
                    &unchanged,
                )
                .await?;
        }
        Ok(())
    }

    /// Publishes the next refused version, and widens the policy's range up to it.
    async fn confirm_raise(&mut self) -> Result<()> {
        let Some(package) = &self.raising else {
            return Ok(());
        };
        let minor = self.allowed[&package.name];
        let next = Some(package.bundle(&version(minor + 1)))
            .filter(|next| self.ctx.catalog().bundle(&next.name).is_none());
        self.ctx.publish(next).await?;
        self.ctx
            .edit_policy(
                package,
                json!({"versionRange": format!("<={}", version(minor))}),
            )
            .await?;
        (self.raising, self.last_move) = (None, Instant::now());
        Ok(())
    }
}
