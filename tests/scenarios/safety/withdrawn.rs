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

async fn a_release_that_is_withdrawn_while_it_ages_is_replaced_by_its_fix(w: World) -> Result<()> {
    let [elm] = w.packages(["elm"]);
    w.start_controller(&[]).await?;
    w.prepare([elm.bundle("1.0.0")]).await?;
    w.install(
        &w.policy(&elm).spec(json!({"minimumAge": "1h"})),
        &elm,
        "1.0.0",
    )
    .await?;
    w.publish([elm.bundle("1.1.0")]).await?;
    w.held(&elm.name, &elm.csv("1.1.0"), "TooYoung").await?;
    w.quiet(Duration::from_secs(2)).await?;
    w.withdraw(&elm.csv("1.1.0")).await?;
    w.publish([elm.bundle("1.1.1")]).await?;
    w.edit_policy(&elm, json!({"minimumAge": "1s"})).await?;
    w.never_released(&[&elm.csv("1.1.0")]).await?;
    w.installed(&elm, "1.1.1").await?;
    w.never_released(&[&elm.csv("1.1.0")]).await
}

async fn held_for_a_while(w: &World) -> Result<Package> {
    let [elm] = w.packages(["elm"]);
    w.start_controller(&[]).await?;
    w.prepare(elm.bundles(&["1.0.0", "1.1.0"])).await?;
    w.hold_an_upgrade(&elm).await?;
    w.quiet(Duration::from_secs(2)).await?;
    Ok(elm)
}

async fn a_withdrawal_is_noticed_while_the_watch_on_catalogs_lags(w: World) -> Result<()> {
    let elm = held_for_a_while(&w).await?;
    let lag = w
        .controller()
        .proxy()
        .inject(Fault::Hold, |to| to.is("watch", "catalogsources"));
    w.withdraw(&elm.csv("1.1.0")).await?;
    lag.hit().await?;
    w.move_pin(&elm, &["1.0.0", "1.1.0"]).await?;
    w.never_released(&[&elm.csv("1.1.0")]).await?;
    let event = w
        .until_any(EVENT, "a replan", |event| event["reason"] == "Replanned")
        .await?;
    ensure!(
        event.text("/message").contains("no longer lists it"),
        "{event}"
    );
    w.never_released(&[&elm.csv("1.1.0")]).await
}

async fn a_package_that_has_left_its_catalog_is_not_upgraded(w: World) -> Result<()> {
    let elm = held_for_a_while(&w).await?;
    w.edit_catalog(|catalog| catalog.bundles.clear()).await?;
    w.move_pin(&elm, &["1.0.0", "1.1.0"]).await?;
    w.never_released(&[&elm.csv("1.1.0")]).await?;
    let is_blocked = |policy: &Value| policy["status"]["holds"][0]["reason"] == "OlmBlocked";
    w.until_policy(&elm.name, "OLM's own verdict", is_blocked)
        .await?;
    w.never_released(&[&elm.csv("1.1.0")]).await
}

async fn without_an_answer_from_the_package_server_nothing_is_concluded(w: World) -> Result<()> {
    let [elm] = w.packages(["elm"]);
    let controller = w.start_controller(&[]).await?;
    w.prepare([elm.bundle("1.0.0")]).await?;
    w.install(&w.pinned(&elm, &["1.0.0"]), &elm, "1.0.0")
        .await?;
    // Its last answer is from before 1.1.0.
    let outage = controller
        .proxy()
        .inject(Fault::Status(503), |to| to.resource == "packagemanifests");
    w.publish([elm.bundle("1.1.0")]).await?;
    w.held(&elm.name, &elm.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    outage.hit().await?;
    w.move_pin(&elm, &["1.1.0"]).await?;
    w.installed(&elm, "1.1.0").await
}
