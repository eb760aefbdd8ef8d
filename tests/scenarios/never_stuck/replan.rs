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
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0", "1.2.0"]), &acorn, "1.0.0")
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    let refused = ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.publish([acorn.bundle("1.2.0").skip_range("<1.2.0")])
        .await?;
    ctx.installed(&acorn, "1.2.0").await?;
    ctx.event(refused.name(), "Replanned").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

/// Left alone, OLM would delete the oldest of the seven plans and make another for good.
async fn more_held_upgrades_than_olm_keeps_plans_come_to_rest(ctx: TestContext) -> Result<()> {
    let packages = ctx.packages(["a", "b", "c", "d", "e", "f", "g"]);
    ctx.prepare(packages.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for package in &packages {
        ctx.apply(&ctx.pinned(package, &["1.0.0"])).await?;
    }
    for package in &packages {
        ctx.installed(package, "1.0.0").await?;
    }
    for package in &packages {
        ctx.publish([package.bundle("1.1.0")]).await?;
        ctx.held(&package.name, &package.csv("1.1.0"), "VersionNotAllowed")
            .await?;
    }
    ctx.quiet(crate::rest(&ctx)).await?;
    for package in &packages {
        ctx.move_pin(package, &["1.1.0"]).await?;
    }
    for package in &packages {
        ctx.installed(package, "1.1.0").await?;
    }
    Ok(())
}

async fn a_subscription_that_lost_its_plan_in_the_middle_of_an_upgrade_is_reconnected(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.hold_an_upgrade(&acorn).await?;
    let plan = ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.create(&objects::installed_csv(&ctx.ns, &ctx.catalog().bundles[1]))
        .await?;
    ctx.delete(CSV, &ctx.ns, &acorn.csv("1.0.0")).await?;
    let forgotten =
        json!({"currentCSV": null, "state": null, "installPlanRef": null, "installplan": null});
    ctx.patch_status(SUBSCRIPTION, &ctx.ns, &acorn.name, forgotten)
        .await?;
    ctx.delete(PLAN, &ctx.ns, plan.name()).await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.until_subscription(&acorn, "cut off", |s| {
        s.condition("ResolutionFailed").is_object()
    })
    .await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.until_subscription(&acorn, "resolving", |s| {
        s.condition("ResolutionFailed").is_null()
    })
    .await
    .map(drop)
}

/// With OLM paused: acorn's upgrade is refused, and birch's Subscription has no plan yet.
async fn about_to_share_a_plan(ctx: &TestContext) -> Result<[Package; 2]> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0", "1.2.0"]), &acorn, "1.0.0")
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.apply(&ctx.policy(&birch)).await?;
    ctx.until_subscription(&birch, "created", |_| true).await?;
    Ok([acorn, birch])
}

async fn split_off(ctx: &TestContext, package: &Package) -> Result<Value> {
    ctx.edit_policy(package, json!({"sharedPlans": "Split"}))
        .await?;
    ctx.until_any(PLAN, "an approved split", |plan| {
        plan.name().starts_with("plangate-") && plan["spec"]["approved"] == true
    })
    .await
}

async fn a_plan_is_kept_until_olm_has_noted_what_was_split_from_it(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = about_to_share_a_plan(&ctx).await?;
    ctx.olm().settle(&ctx.ns).await?;
    let part = split_off(&ctx, &birch).await?;
    ctx.create(&objects::installed_csv(&ctx.ns, &ctx.catalog().bundles[1]))
        .await?;
    ctx.patch_status(PLAN, &ctx.ns, part.name(), json!({"phase": "Complete"}))
        .await?;
    ctx.publish([acorn.bundle("1.2.0").skip_range("<1.2.0")])
        .await?;
    let knows = |policy: &Value| {
        policy
            .text("/status/holds/0/message")
            .contains(&acorn.csv("1.2.0"))
    };
    ctx.until_policy(&acorn.name, "aware of 1.2.0", knows)
        .await?;
    ctx.quiet(crate::rest(&ctx)).await?;
    assert_eq!(deleted_plans(&ctx), 0);
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&birch, "1.0.0").await?;
    ctx.installed(&acorn, "1.2.0").await
}

async fn before_a_split_its_subscription_leaves_a_plan_that_olm_will_prune(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = about_to_share_a_plan(&ctx).await?;
    let csvs = [&*acorn.csv("1.1.0"), &birch.csv("1.0.0")];
    let oldest = ctx.offer(&csvs).await?;
    for _ in 0..3 {
        ctx.offer(&csvs).await?;
    }
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &birch.name,
        objects::waiting_on(&oldest, csvs[1]),
    )
    .await?;
    ctx.quiet(std::time::Duration::from_secs(2)).await?;
    let part = split_off(&ctx, &birch).await?;
    let subscription = ctx.get(SUBSCRIPTION, &ctx.ns, &birch.name).await?;
    assert_ne!(part.annotation("plangate/split-from"), Some(oldest.name()));
    assert_eq!(
        part.annotation("plangate/split-from"),
        Some(subscription.text("/status/installPlanRef/name"))
    );
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&birch, "1.0.0").await
}

async fn olm_is_woken_three_times_from_a_failure_over_a_csv_that_is_gone(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.1.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.1.0"]), &acorn, "1.1.0")
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    let cause = format!(
        "clusterserviceversion {} exists and is not referenced by a subscription",
        acorn.csv("1.0.0")
    );
    let failure = json!({"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": cause});
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"conditions": [failure]}),
    )
    .await?;
    let nudges = || {
        let marks = ctx
            .changes(SUBSCRIPTION)
            .into_iter()
            .filter_map(|c| c.object.annotation("plangate/nudged").map(String::from));
        marks.collect::<std::collections::BTreeSet<_>>().len()
    };
    ctx.until("three changes to the Subscription", || async {
        Ok(nudges() >= 3)
    })
    .await?;
    ctx.quiet(std::time::Duration::from_secs(18)).await?;
    assert_eq!(nudges(), 3);
    Ok(())
}

async fn a_refused_step_that_cannot_be_skipped_is_replanned_only_once(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.hold_an_upgrade(&acorn).await?;
    ctx.move_pin(&acorn, &["1.0.0", "1.2.0"]).await?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    ctx.until("a plan to be deleted", || async {
        Ok(deleted_plans(&ctx) > 0)
    })
    .await?;
    ctx.quiet(crate::rest(&ctx)).await?;
    assert_eq!(deleted_plans(&ctx), 1);
    let hold = ctx
        .held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ensure!(
        hold.text("/message").contains(&acorn.csv("1.2.0")),
        "the allowed version is not named: {hold}"
    );
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn a_plan_that_holds_a_csv_whose_subscription_is_gone_is_replaced(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    ctx.pending_plan(&[&birch.csv("1.0.0")]).await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "NoPolicy")
        .await?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &birch.name).await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}
