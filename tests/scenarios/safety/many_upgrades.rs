//! Two hundred upgrades by every approver, through crashes and pruning, each on record once.

use std::sync::Arc;

use plangate_tests::*;

const UPGRADES: usize = 200;
const KEPT: usize = 100;

pub fn all() -> Vec<Scenario> {
    scenarios![
        each_of_200_upgrades_is_recorded_once,
        each_of_200_upgrades_is_recorded_once_under_the_peers_crd,
    ]
}

async fn each_of_200_upgrades_is_recorded_once(ctx: TestContext) -> Result<()> {
    Ladder::climb(ctx, 1).await
}

async fn each_of_200_upgrades_is_recorded_once_under_the_peers_crd(ctx: TestContext) -> Result<()> {
    ctx.replace_policy_crd(&peer_crd_stand_in()?).await?;
    Ladder::climb(ctx, 2).await
}

struct Ladder {
    ctx: TestContext,
    controller: Arc<Controller>,
    packages: [Package; 2],
    /// For each package, who has approved each of its minor versions.
    approvers: [Vec<&'static str>; 2],
}

fn version(minor: usize) -> String {
    format!("1.{minor}.0")
}

impl Ladder {
    async fn climb(ctx: TestContext, seed: u64) -> Result<()> {
        let packages = ctx.packages(["acorn", "birch"]);
        let controller = ctx.start_controller(&[]).await?;
        ctx.prepare(packages.iter().map(|it| it.bundle("1.0.0")))
            .await?;
        let splits = json!({"metadata": {"annotations": {"plangate/spec": "sharedPlans: Split"}}});
        for package in &packages {
            ctx.install(
                &ctx.pinned(package, &["1.0.0"]).with(splits.clone()),
                package,
                "1.0.0",
            )
            .await?;
        }
        let approvers = [vec!["plangate"], vec!["plangate"]];
        let mut ladder = Self {
            ctx,
            controller,
            packages,
            approvers,
        };
        let mut rng = fastrand::Rng::with_seed(seed);
        while ladder.approvers.concat().len() < 2 + UPGRADES {
            // The first is to run past the limit.
            let at = usize::from(rng.u8(..4) == 0);
            match rng.u8(..16) {
                0 => ladder.by_plangate_with_a_crash(at).await?,
                1 => ladder.by_hand(at, rng.bool()).await?,
                2 => ladder.by_olm(at, rng.bool()).await?,
                3 => ladder.by_a_split(at).await?,
                _ => ladder.by_plangate(at).await?,
            }
        }
        assert!(ladder.approvers[0].len() > KEPT);
        ladder.check().await
    }

    async fn check(&self) -> Result<()> {
        self.until_all_is_recorded().await?;
        for (package, approvers) in self.packages.iter().zip(&self.approvers) {
            let csv = |minor| package.csv(&version(minor));
            let mut expected = Vec::new();
            for (minor, approver) in approvers.iter().enumerate() {
                expected.push(json!([
                    minor.checked_sub(1).map(csv),
                    csv(minor),
                    approver,
                    "Succeeded"
                ]));
            }
            let told = self.ctx.records(package).await?;
            let told = told
                .iter()
                .map(|it| json!([it["from"], it["to"], it["approvedBy"], it["outcome"]]));
            let (told, expected) = (
                Vec::from_iter(told),
                &expected[expected.len().saturating_sub(KEPT)..],
            );
            let lost: Vec<_> = expected.iter().filter(|it| !told.contains(it)).collect();
            let wrong: Vec<_> = told.iter().filter(|it| !expected.contains(it)).collect();
            ensure!(
                told == expected,
                "lost: {}; wrong: {}",
                json!(lost),
                json!(wrong)
            );
        }
        Ok(())
    }

    /// Returns the next version.
    fn expect(&mut self, at: usize, approver: &'static str) -> String {
        self.approvers[at].push(approver);
        version(self.approvers[at].len() - 1)
    }

    async fn publish(&self, at: usize, version: &str) -> Result<()> {
        self.ctx.publish([self.packages[at].bundle(version)]).await
    }

    async fn pin(&self, at: usize) -> Result<()> {
        let latest = version(self.approvers[at].len() - 1);
        self.ctx
            .move_pin(&self.packages[at], &[&latest])
            .await
            .map(drop)
    }

    async fn installed(&self, at: usize, version: &str) -> Result<()> {
        self.ctx.installed(&self.packages[at], version).await?;
        self.ctx.olm().settle(&self.ctx.ns).await
    }

    /// Leaves the new controller no plan to go by.
    async fn prune_and_restart(&mut self) -> Result<()> {
        self.ctx.delete(PLAN, &self.ctx.ns, "").await?;
        self.ctx.olm().settle(&self.ctx.ns).await?;
        self.controller = self.ctx.start_controller(&[]).await?;
        Ok(())
    }

    /// The history cannot have a step whose plan and CSV both come and go while it is not kept.
    async fn until_all_is_recorded(&self) -> Result<()> {
        for (package, approvers) in self.packages.iter().zip(&self.approvers) {
            let latest = version(approvers.len() - 1);
            self.ctx.recorded(package, &latest, "Succeeded").await?;
        }
        Ok(())
    }

    async fn by_plangate(&mut self, at: usize) -> Result<()> {
        let next = self.expect(at, "plangate");
        self.pin(at).await?;
        self.publish(at, &next).await?;
        self.installed(at, &next).await
    }

    /// The controller dies without having learned that its approval has landed.
    async fn by_plangate_with_a_crash(&mut self, at: usize) -> Result<()> {
        self.until_all_is_recorded().await?;
        let next = self.expect(at, "plangate");
        self.publish(at, &next).await?;
        let (package, proxy) = (&self.packages[at], self.controller.proxy());
        // The peer's CRD drops `status.holds`.
        let refusal = format!("{} is not allowed", package.csv(&next));
        let says_so = |policy: &Value| {
            policy
                .condition("Compliant")
                .text("/message")
                .contains(&refusal)
        };
        self.ctx
            .until_policy(&package.name, &refusal, says_so)
            .await?;
        let _blind = proxy.inject(Fault::Hold, |to| {
            to.verb == "watch" && to.resource != "operatorpolicies"
        });
        let _lost = proxy.inject(Fault::DropReply, |to| to.is("patch", "installplans"));
        self.pin(at).await?;
        self.installed(at, &next).await?;
        self.controller.kill();
        self.prune_and_restart().await
    }

    async fn by_hand(&mut self, at: usize, is_unseen: bool) -> Result<()> {
        if is_unseen {
            self.until_all_is_recorded().await?;
            self.controller.kill();
        }
        let next = self.expect(at, "other");
        self.publish(at, &next).await?;
        let plan = self
            .ctx
            .pending_plan(&[&self.packages[at].csv(&next)])
            .await?;
        self.ctx.approve(&plan).await?;
        self.installed(at, &next).await?;
        if is_unseen {
            self.prune_and_restart().await?;
        }
        Ok(())
    }

    /// Three in a row, as OLM makes them.
    async fn by_olm(&mut self, at: usize, is_unseen: bool) -> Result<()> {
        for package in &self.packages {
            self.ctx
                .edit_policy(package, json!({"versions": null}))
                .await?;
        }
        self.until_mode("Automatic").await?;
        if is_unseen {
            self.until_all_is_recorded().await?;
            self.controller.kill();
        }
        let versions = [(); 3].map(|()| self.expect(at, "olm"));
        let bundles = versions.iter().map(|it| self.packages[at].bundle(it));
        self.ctx.publish(bundles).await?;
        self.installed(at, &versions[2]).await?;
        if is_unseen {
            self.controller = self.ctx.start_controller(&[]).await?;
        }
        self.pin(0).await?;
        self.pin(1).await?;
        self.until_mode("Manual").await
    }

    async fn until_mode(&self, mode: &str) -> Result<()> {
        for package in &self.packages {
            self.ctx
                .until_subscription(package, mode, |it| {
                    it["spec"]["installPlanApproval"] == mode
                })
                .await?;
        }
        Ok(())
    }

    /// The plan that was split is approved by hand afterwards, with both CSVs still in it.
    async fn by_a_split(&mut self, at: usize) -> Result<()> {
        let other = 1 - at;
        let (next, held) = (self.expect(at, "plangate"), self.expect(other, "other"));
        let bundles = [
            self.packages[at].bundle(&next),
            self.packages[other].bundle(&held),
        ];
        self.ctx.publish(bundles.clone()).await?;
        let plan = self
            .ctx
            .pending_plan(&[&bundles[0].name, &bundles[1].name])
            .await?;
        self.pin(at).await?;
        self.installed(at, &next).await?;
        self.ctx.approve(&plan).await?;
        self.installed(other, &held).await
    }
}
