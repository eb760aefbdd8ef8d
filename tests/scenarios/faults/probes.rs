//! Probes that can really fail.

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![a_replica_with_an_unsynced_cache_is_alive_but_not_ready_and_approves_nothing]
}

async fn a_replica_with_an_unsynced_cache_is_alive_but_not_ready_and_approves_nothing(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.publish([acorn.bundle("1.0.0")]).await?;
    w.apply(&w.policy(&acorn)).await?;
    let proxy = w.new_proxy().await?;
    let outage = proxy.inject(Fault::Status(500), |to| {
        to.resource == "clusterserviceversions"
    });
    let controller = w.spawn_controller(proxy, &["--leader-elect=true"]).await?;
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
    assert!(w.ever_released().await?.is_empty());
    drop(outage);
    controller.ready().await?;
    w.installed(&acorn, "1.0.0").await
}
