//! etcd is restored under a running controller, and resource versions go back.

use plangate_tests::*;

pub fn own_cluster() -> Vec<Scenario> {
    scenarios![
        a_policy_that_a_restore_takes_back_grants_nothing,
        a_pin_that_a_restore_takes_back_holds_again,
        a_leader_goes_on_working_after_a_restore
    ]
}

pub fn namespaced() -> Vec<Scenario> {
    scenarios![
        a_lease_that_cannot_be_written_fails_a_probe,
        checks_that_keep_failing_fail_a_probe
    ]
}

async fn advance_versions(ctx: &TestContext, by: usize) -> Result<()> {
    for count in 0..by {
        ctx.apply(
            &CONFIG_MAP
                .object(&ctx.ns, "filler")
                .with(json!({"data": {"count": count.to_string()}})),
        )
        .await?;
    }
    Ok(())
}

/// After the backup the pin allows 1.1.0 too, which the restore takes back. Only then is 1.1.0
/// published. With more than 200 `writes_after`, the cluster's versions have passed those that the
/// controller saw before.
async fn restore_to_an_older_pin(
    ctx: &TestContext,
    flags: &[&str],
    writes_after: usize,
) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(flags).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let backup = ctx.back_up().await?;
    advance_versions(ctx, 200).await?;
    ctx.move_pin(&acorn, &["1.0.0", "1.1.0"]).await?;
    ctx.until_policy(&acorn.name, "seen", |_| true).await?;
    ctx.restore(&backup).await?;
    advance_versions(ctx, writes_after).await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    Ok(acorn)
}

async fn a_pin_that_a_restore_takes_back_holds_again(ctx: TestContext) -> Result<()> {
    let acorn = restore_to_an_older_pin(&ctx, &[], 400).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

/// No watch event ever tells that it is gone.
async fn a_policy_that_a_restore_takes_back_grants_nothing(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let backup = ctx.back_up().await?;
    ctx.install(&ctx.pinned(&birch, &["1.0.0"]), &birch, "1.0.0")
        .await?;
    ctx.restore(&backup).await?;
    advance_versions(&ctx, 400).await?;
    // plangate may have made it again from the lost policy before its watches were back.
    tolerate(409, ctx.create(&ctx.subscription(&birch)).await)?;
    ctx.event(&birch.name, "Held").await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}

async fn a_leader_goes_on_working_after_a_restore(ctx: TestContext) -> Result<()> {
    let acorn = restore_to_an_older_pin(&ctx, &["--leader-elect=true"], 0).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.controller().ready().await
}

async fn until_unready(controller: &Controller, cause: &str) -> Result<()> {
    eventually("/readyz to fail", || async {
        let (code, words) = http_get(controller.health_port, "/readyz").await?;
        Ok(code == 503 && words.contains(cause))
    })
    .await
}

async fn a_lease_that_cannot_be_written_fails_a_probe(ctx: TestContext) -> Result<()> {
    let controller = ctx
        .start_controller(&["--leader-elect=true", "--leader-election-lease-duration=3s"])
        .await?;
    let conflicts = controller
        .proxy()
        .inject(Fault::Status(409), |to| to.is("update", "leases"));
    until_unready(&controller, "cannot write the Lease").await?;
    drop(conflicts);
    controller.ready().await
}

async fn checks_that_keep_failing_fail_a_probe(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    let outage = controller.proxy().inject(Fault::Status(500), |to| {
        to.is_marker() || to.is("list", "operatorpolicies")
    });
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    until_unready(&controller, "cannot confirm").await?;
    drop(outage);
    ctx.installed(&acorn, "1.0.0").await?;
    controller.ready().await
}
