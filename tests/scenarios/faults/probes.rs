//! Probes that can really fail.

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![a_replica_with_an_unsynced_cache_is_alive_but_not_ready_and_approves_nothing]
}

async fn a_replica_with_an_unsynced_cache_is_alive_but_not_ready_and_approves_nothing(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let proxy = ctx.new_proxy().await?;
    let outage = proxy.inject(Fault::Status(500), |to| {
        to.resource == "clusterserviceversions"
    });
    let controller = ctx
        .spawn_controller(proxy, &["--leader-elect=true"])
        .await?;
    eventually("the list to be tried again", || async {
        Ok(outage.hits() >= 3)
    })
    .await?;
    assert_eq!(
        (
            controller.probe("/readyz").await?,
            controller.probe("/healthz").await?
        ),
        (503, 200)
    );
    assert!(ctx.ever_released().await?.is_empty());
    drop(outage);
    controller.ready().await?;
    ctx.installed(&acorn, "1.0.0").await
}
