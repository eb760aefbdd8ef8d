//! A version that leaves the catalog while it waits is not installed.

use std::time::Duration;

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_release_that_is_withdrawn_while_it_ages_is_replaced_by_its_fix,
        a_withdrawal_is_noticed_while_the_watch_on_catalogs_lags,
        a_package_that_has_left_its_catalog_is_not_upgraded,
        without_an_answer_from_the_package_server_nothing_is_concluded,
    ]
}

async fn a_release_that_is_withdrawn_while_it_ages_is_replaced_by_its_fix(
    ctx: TestContext,
) -> Result<()> {
    let [elm] = ctx.packages(["elm"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([elm.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&elm).spec(json!({"minimumAge": "1h"})),
        &elm,
        "1.0.0",
    )
    .await?;
    ctx.publish([elm.bundle("1.1.0")]).await?;
    ctx.held(&elm.name, &elm.csv("1.1.0"), "TooYoung").await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    ctx.withdraw(&elm.csv("1.1.0")).await?;
    ctx.publish([elm.bundle("1.1.1")]).await?;
    ctx.edit_policy(&elm, json!({"minimumAge": "1s"})).await?;
    ctx.never_released(&[&elm.csv("1.1.0")]).await?;
    ctx.installed(&elm, "1.1.1").await?;
    ctx.never_released(&[&elm.csv("1.1.0")]).await
}

async fn held_for_a_while(ctx: &TestContext) -> Result<Package> {
    let [elm] = ctx.packages(["elm"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare(elm.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.hold_an_upgrade(&elm).await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    Ok(elm)
}

async fn a_withdrawal_is_noticed_while_the_watch_on_catalogs_lags(ctx: TestContext) -> Result<()> {
    let elm = held_for_a_while(&ctx).await?;
    let lag = ctx
        .controller()
        .proxy()
        .inject(Fault::Hold, |to| to.is("watch", "catalogsources"));
    ctx.withdraw(&elm.csv("1.1.0")).await?;
    lag.hit().await?;
    ctx.move_pin(&elm, &["1.0.0", "1.1.0"]).await?;
    ctx.never_released(&[&elm.csv("1.1.0")]).await?;
    let event = ctx
        .until_any(EVENT, "a replan", |event| event["reason"] == "Replanned")
        .await?;
    ensure!(
        event.text("/message").contains("no longer lists it"),
        "{event}"
    );
    ctx.never_released(&[&elm.csv("1.1.0")]).await
}

async fn a_package_that_has_left_its_catalog_is_not_upgraded(ctx: TestContext) -> Result<()> {
    let elm = held_for_a_while(&ctx).await?;
    ctx.edit_catalog(|catalog| catalog.bundles.clear()).await?;
    ctx.move_pin(&elm, &["1.0.0", "1.1.0"]).await?;
    ctx.never_released(&[&elm.csv("1.1.0")]).await?;
    let is_blocked = |policy: &Value| policy["status"]["holds"][0]["reason"] == "OlmBlocked";
    ctx.until_policy(&elm.name, "OLM's own verdict", is_blocked)
        .await?;
    ctx.never_released(&[&elm.csv("1.1.0")]).await
}

async fn without_an_answer_from_the_package_server_nothing_is_concluded(
    ctx: TestContext,
) -> Result<()> {
    let [elm] = ctx.packages(["elm"]);
    let controller = ctx.start_controller(&[]).await?;
    ctx.prepare([elm.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&elm, &["1.0.0"]), &elm, "1.0.0")
        .await?;
    // Its last answer is from before 1.1.0.
    let outage = controller
        .proxy()
        .inject(Fault::Status(503), |to| to.resource == "packagemanifests");
    ctx.publish([elm.bundle("1.1.0")]).await?;
    ctx.held(&elm.name, &elm.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    outage.hit().await?;
    ctx.move_pin(&elm, &["1.1.0"]).await?;
    ctx.installed(&elm, "1.1.0").await
}
