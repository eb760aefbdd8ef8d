//! Deleting a plan that OLM would keep offering.

use plangate_tests::*;

use crate::deleted_plans;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_plan_that_holds_a_csv_whose_subscription_is_gone_is_replaced,
        a_refused_step_that_cannot_be_skipped_is_replanned_only_once,
        olm_is_woken_three_times_from_a_failure_over_a_csv_that_is_gone,
        more_held_upgrades_than_olm_keeps_plans_come_to_rest,
        a_subscription_that_lost_its_plan_in_the_middle_of_an_upgrade_is_reconnected,
        a_plan_is_kept_until_olm_has_noted_what_was_split_from_it,
        before_a_split_its_subscription_leaves_a_plan_that_olm_will_prune,
        recorded_a_refused_upgrade_is_replanned_once_the_catalog_can_skip_it,
    ]
}

async fn recorded_a_refused_upgrade_is_replanned_once_the_catalog_can_skip_it(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(&w.pinned(&acorn, &["1.0.0", "1.2.0"]), &acorn, "1.0.0")
        .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    let refused = w.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    w.publish([acorn.bundle("1.2.0").skip_range("<1.2.0")])
        .await?;
    w.installed(&acorn, "1.2.0").await?;
    w.event(refused.name(), "Replanned").await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await
}

/// Left alone, OLM would delete the oldest of the seven plans and make another for good.
async fn more_held_upgrades_than_olm_keeps_plans_come_to_rest(w: World) -> Result<()> {
    let packages = w.packages(["a", "b", "c", "d", "e", "f", "g"]);
    w.prepare(packages.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for package in &packages {
        w.apply(&w.pinned(package, &["1.0.0"])).await?;
    }
    for package in &packages {
        w.installed(package, "1.0.0").await?;
    }
    for package in &packages {
        w.publish([package.bundle("1.1.0")]).await?;
        w.held(&package.name, &package.csv("1.1.0"), "VersionNotAllowed")
            .await?;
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

async fn a_subscription_that_lost_its_plan_in_the_middle_of_an_upgrade_is_reconnected(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.hold_an_upgrade(&acorn).await?;
    let plan = w.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    w.olm().pause(&w.ns).await;
    w.create(&objects::installed_csv(&w.ns, &w.catalog().bundles[1]))
        .await?;
    w.delete(CSV, &w.ns, &acorn.csv("1.0.0")).await?;
    let forgotten =
        json!({"currentCSV": null, "state": null, "installPlanRef": null, "installplan": null});
    w.patch_status(SUBSCRIPTION, &w.ns, &acorn.name, forgotten)
        .await?;
    w.delete(PLAN, &w.ns, plan.name()).await?;
    w.olm().settle(&w.ns).await?;
    w.until_subscription(&acorn, "cut off", |s| {
        s.condition("ResolutionFailed").is_object()
    })
    .await?;
    w.olm().resume(&w.ns).await;
    w.installed(&acorn, "1.1.0").await?;
    w.until_subscription(&acorn, "resolving", |s| {
        s.condition("ResolutionFailed").is_null()
    })
    .await
    .map(drop)
}

/// With OLM paused: acorn's upgrade is refused, and birch's Subscription has no plan yet.
async fn about_to_share_a_plan(w: &World) -> Result<[Package; 2]> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.install(&w.pinned(&acorn, &["1.0.0", "1.2.0"]), &acorn, "1.0.0")
        .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.apply(&w.policy(&birch)).await?;
    w.until_subscription(&birch, "created", |_| true).await?;
    Ok([acorn, birch])
}

async fn split_off(w: &World, package: &Package) -> Result<Value> {
    w.edit_policy(package, json!({"sharedPlans": "Split"}))
        .await?;
    w.until_any(PLAN, "an approved split", |plan| {
        plan.name().starts_with("plangate-") && plan["spec"]["approved"] == true
    })
    .await
}

async fn a_plan_is_kept_until_olm_has_noted_what_was_split_from_it(w: World) -> Result<()> {
    let [acorn, birch] = about_to_share_a_plan(&w).await?;
    w.olm().settle(&w.ns).await?;
    let part = split_off(&w, &birch).await?;
    w.create(&objects::installed_csv(&w.ns, &w.catalog().bundles[1]))
        .await?;
    w.patch_status(PLAN, &w.ns, part.name(), json!({"phase": "Complete"}))
        .await?;
    w.publish([acorn.bundle("1.2.0").skip_range("<1.2.0")])
        .await?;
    let knows = |policy: &Value| {
        policy
            .text("/status/holds/0/message")
            .contains(&acorn.csv("1.2.0"))
    };
    w.until_policy(&acorn.name, "aware of 1.2.0", knows).await?;
    w.quiet(crate::rest(&w)).await?;
    assert_eq!(deleted_plans(&w), 0);
    w.olm().resume(&w.ns).await;
    w.installed(&birch, "1.0.0").await?;
    w.installed(&acorn, "1.2.0").await
}

async fn before_a_split_its_subscription_leaves_a_plan_that_olm_will_prune(w: World) -> Result<()> {
    let [acorn, birch] = about_to_share_a_plan(&w).await?;
    let csvs = [&*acorn.csv("1.1.0"), &birch.csv("1.0.0")];
    let oldest = w.offer(&csvs).await?;
    for _ in 0..3 {
        w.offer(&csvs).await?;
    }
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &birch.name,
        objects::waiting_on(&oldest, csvs[1]),
    )
    .await?;
    w.quiet(std::time::Duration::from_secs(2)).await?;
    let part = split_off(&w, &birch).await?;
    let subscription = w.get(SUBSCRIPTION, &w.ns, &birch.name).await?;
    assert_ne!(part.annotation("plangate/split-from"), Some(oldest.name()));
    assert_eq!(
        part.annotation("plangate/split-from"),
        Some(subscription.text("/status/installPlanRef/name"))
    );
    w.olm().resume(&w.ns).await;
    w.installed(&birch, "1.0.0").await
}

async fn olm_is_woken_three_times_from_a_failure_over_a_csv_that_is_gone(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.1.0")]).await?;
    w.install(&w.pinned(&acorn, &["1.1.0"]), &acorn, "1.1.0")
        .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    let cause = format!(
        "clusterserviceversion {} exists and is not referenced by a subscription",
        acorn.csv("1.0.0")
    );
    let failure = json!({"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": cause});
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &acorn.name,
        json!({"conditions": [failure]}),
    )
    .await?;
    let nudges = || {
        let marks = w
            .changes(SUBSCRIPTION)
            .into_iter()
            .filter_map(|c| c.object.annotation("plangate/nudged").map(String::from));
        marks.collect::<std::collections::BTreeSet<_>>().len()
    };
    w.until("three changes to the Subscription", || async {
        Ok(nudges() >= 3)
    })
    .await?;
    w.quiet(std::time::Duration::from_secs(18)).await?;
    assert_eq!(nudges(), 3);
    Ok(())
}

async fn a_refused_step_that_cannot_be_skipped_is_replanned_only_once(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.hold_an_upgrade(&acorn).await?;
    w.move_pin(&acorn, &["1.0.0", "1.2.0"]).await?;
    w.publish([acorn.bundle("1.2.0")]).await?;
    w.until("a plan to be deleted", || async {
        Ok(deleted_plans(&w) > 0)
    })
    .await?;
    w.quiet(crate::rest(&w)).await?;
    assert_eq!(deleted_plans(&w), 1);
    let hold = w
        .held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ensure!(
        hold.text("/message").contains(&acorn.csv("1.2.0")),
        "the allowed version is not named: {hold}"
    );
    w.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn a_plan_that_holds_a_csv_whose_subscription_is_gone_is_replaced(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.create(&w.subscription(&birch)).await?;
    w.pending_plan(&[&birch.csv("1.0.0")]).await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "NoPolicy").await?;
    w.delete(SUBSCRIPTION, &w.ns, &birch.name).await?;
    w.installed(&acorn, "1.0.0").await?;
    w.never_released(&[&birch.csv("1.0.0")]).await
}
