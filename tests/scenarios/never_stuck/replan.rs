//! Deleting a plan that OLM would keep offering.

use plangate_tests::*;

use crate::deleted_plans;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_plan_that_holds_a_csv_whose_subscription_is_gone_is_replaced,
        a_refused_step_that_cannot_be_skipped_is_replanned_only_once,
        more_held_upgrades_than_olm_keeps_plans_come_to_rest,
        recorded_a_refused_upgrade_is_replanned_once_the_catalog_can_skip_it,
    ]
}

async fn recorded_a_refused_upgrade_is_replanned_once_the_catalog_can_skip_it(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(&w.pinned(&acorn, &["1.0.0", "1.2.0"]), &acorn, "1.0.0").await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed").await?;
    let refused = w.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    w.publish([acorn.bundle("1.2.0").skip_range("<1.2.0")]).await?;
    w.installed(&acorn, "1.2.0").await?;
    w.event(refused.name(), "Replanned").await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await
}

/// Left alone, OLM would delete the oldest of the seven plans and make another for good.
async fn more_held_upgrades_than_olm_keeps_plans_come_to_rest(w: World) -> Result<()> {
    let packages = w.packages(["a", "b", "c", "d", "e", "f", "g"]);
    w.prepare(packages.iter().map(|package| package.bundle("1.0.0"))).await?;
    for package in &packages {
        w.apply(&w.pinned(package, &["1.0.0"])).await?;
    }
    for package in &packages {
        w.installed(package, "1.0.0").await?;
    }
    for package in &packages {
        w.publish([package.bundle("1.1.0")]).await?;
        w.held(&package.name, &package.csv("1.1.0"), "VersionNotAllowed").await?;
    }
    w.quiet(crate::rest(&w)).await?;
    for package in &packages {
        w.move_pin(package, &["1.1.0"]).await?;
    }
    for package in &packages {
        w.installed(package, "1.1.0").await?;
    }
    Ok(())
}

async fn a_refused_step_that_cannot_be_skipped_is_replanned_only_once(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.hold_an_upgrade(&acorn).await?;
    w.move_pin(&acorn, &["1.0.0", "1.2.0"]).await?;
    w.publish([acorn.bundle("1.2.0")]).await?;
    w.until("a plan to be deleted", || async { Ok(deleted_plans(&w) > 0) }).await?;
    w.quiet(crate::rest(&w)).await?;
    assert_eq!(deleted_plans(&w), 1);
    let hold = w.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed").await?;
    ensure!(hold.text("/message").contains(&acorn.csv("1.2.0")), "the allowed version is not named: {hold}");
    w.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn a_plan_that_holds_a_csv_whose_subscription_is_gone_is_replaced(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")]).await?;
    w.create(&w.subscription(&birch)).await?;
    w.pending_plan(&[&birch.csv("1.0.0")]).await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "NoPolicy").await?;
    w.delete(SUBSCRIPTION, &w.ns, &birch.name).await?;
    w.installed(&acorn, "1.0.0").await?;
    w.never_released(&[&birch.csv("1.0.0")]).await
}
