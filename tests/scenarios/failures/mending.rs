//! What plangate made, plangate mends.

use std::time::{Duration, Instant};

use plangate_tests::*;

use crate::deleted;

pub fn shared() -> Vec<Scenario> {
    scenarios![
        starts_that_clash_are_chosen_again,
        a_dependency_starts_lower_for_its_parent,
        with_no_start_left_the_hold_says_so_until_the_catalog_has_one,
        a_csv_that_olm_moved_past_during_its_install_is_reconnected,
        a_plan_that_another_has_overtaken_is_not_approved,
        an_operator_behind_the_failed_step_of_a_split_gets_its_own,
        a_rebuild_starts_after_its_release,
        the_subscription_for_a_corrected_typo_goes,
        no_other_subscription_goes_with_a_correction,
        a_hold_keeps_its_age_when_its_plan_is_replaced,
    ]
}

pub fn namespaced() -> Vec<Scenario> {
    scenarios![a_fight_is_bounded_and_names_the_other_writer]
}

/// Applies both policies before OLM sees either.
async fn want_together(ctx: &TestContext, packages: [(&Package, &str); 2]) -> Result<()> {
    ctx.olm().pause(&ctx.ns).await;
    for (package, range) in packages {
        ctx.apply(&ctx.policy(package).spec(json!({"versionRange": range})))
            .await?;
        ctx.until_subscription(package, "created", |_| true).await?;
    }
    ctx.olm().resume(&ctx.ns).await;
    Ok(())
}

async fn starts_that_clash_are_chosen_again(ctx: TestContext) -> Result<()> {
    let [fig, gum] = ctx.packages(["fig", "gum"]);
    let needing = |version, range| fig.bundle(version).requires(&gum, range);
    ctx.prepare([
        needing("1.0.0", ">=1.0.0"),
        needing("1.1.0", ">=1.1.0"),
        needing("1.2.0", ">=1.1.0"),
    ])
    .await?;
    ctx.publish(gum.bundles(&["1.0.0", "1.1.0"])).await?;
    want_together(&ctx, [(&fig, "1.x"), (&gum, "1.0.x")]).await?;
    ctx.installed(&fig, "1.0.0").await?;
    ctx.until_subscription(&fig, "tidy", |s| s.annotation("plangate/clashes").is_none())
        .await?;
    ctx.never_released(&[&gum.csv("1.1.0")]).await
}

async fn a_dependency_starts_lower_for_its_parent(ctx: TestContext) -> Result<()> {
    let [fig, gum] = ctx.packages(["fig", "gum"]);
    ctx.prepare([fig.bundle("1.0.0").requires(&gum, "<1.2.0")])
        .await?;
    ctx.publish((0..30).map(|minor| gum.bundle(&format!("1.{minor}.0"))))
        .await?;
    want_together(&ctx, [(&fig, "1.x"), (&gum, "1.x")]).await?;
    ctx.installed(&gum, "1.1.0").await?;
    ctx.installed(&fig, "1.0.0").await?;
    let mut starts: Vec<_> = ctx
        .changes(SUBSCRIPTION)
        .iter()
        .map(|it| it.object["spec"]["startingCSV"].to_string())
        .collect();
    starts.sort();
    starts.dedup();
    assert_eq!(starts.len(), 3, "the range leads straight there");
    Ok(())
}

async fn with_no_start_left_the_hold_says_so_until_the_catalog_has_one(
    ctx: TestContext,
) -> Result<()> {
    let [fig, gum] = ctx.packages(["fig", "gum"]);
    ctx.prepare(["1.0.0", "1.1.0"].map(|version| fig.bundle(version).requires(&gum, ">=2.0.0")))
        .await?;
    ctx.publish([gum.bundle("1.0.0")]).await?;
    want_together(&ctx, [(&fig, "1.x"), (&gum, ">=1")]).await?;
    ctx.hold(&fig.name, "OlmBlocked", "no allowed startingCSV is left")
        .await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    ctx.publish([gum.bundle("2.0.0")]).await?;
    ctx.installed(&fig, "1.1.0").await
}

async fn a_csv_that_olm_moved_past_during_its_install_is_reconnected(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.create(&objects::installed_csv(&ctx.ns, &acorn.bundle("1.0.0")))
        .await?;
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"currentCSV": acorn.csv("1.1.0"), "lastUpdated": now()}),
    )
    .await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&acorn, "1.0.0").await?;
    assert_eq!(deleted(&ctx, CSV), [""; 0]);
    Ok(())
}

/// OLM plans 1.2.0 over 1.0.0 while the approved plan for 1.1.0 has yet to run.
async fn a_plan_that_another_has_overtaken_is_not_approved(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": "1.x"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let first = ctx.offer(&[&acorn.csv("1.1.0")]).await?;
    ctx.until_object(PLAN, first.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await?;
    ctx.publish([acorn
        .bundle("1.2.0")
        .replaces(&acorn.csv("1.0.0"))
        .skips(&acorn.csv("1.1.0"))])
        .await?;
    ctx.offer(&[&acorn.csv("1.2.0")]).await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&acorn, "1.2.0").await?;
    ctx.until("one CSV to be left", || async {
        Ok(ctx.list(CSV, &ctx.ns).await?.len() == 1)
    })
    .await
}

async fn an_operator_behind_the_failed_step_of_a_split_gets_its_own(
    ctx: TestContext,
) -> Result<()> {
    let all @ [acorn, birch, cedar] = &ctx.packages(["acorn", "birch", "cedar"]);
    ctx.prepare(all.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for (package, range) in [(acorn, "1.x"), (birch, "1.x"), (cedar, "1.0.x")] {
        let policy = ctx
            .policy(package)
            .spec(json!({"versionRange": range, "sharedPlans": "Split"}));
        ctx.install(&policy, package, "1.0.0").await?;
    }
    ctx.olm().settle(&ctx.ns).await?;
    ctx.publish([
        acorn.bundle("1.1.0").defect(Defect::InvalidCsv),
        birch.bundle("1.1.0"),
        cedar.bundle("1.1.0"),
    ])
    .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "UpgradeFailed")
        .await?;
    ctx.installed(birch, "1.1.0").await
}

async fn a_rebuild_starts_after_its_release(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["2.7.0-rc.1", "2.7.0", "2.7.0-11", "2.8.0"]))
        .await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"versionRange": "2.7.x"})),
        &acorn,
        "2.7.0-11",
    )
    .await?;
    ctx.never_released(&[&acorn.csv("2.7.0")]).await
}

async fn the_subscription_for_a_corrected_typo_goes(ctx: TestContext) -> Result<()> {
    let [larch] = ctx.packages(["larch"]);
    ctx.prepare([larch.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.policy(&Package::new("lrach")).named(&larch.name))
        .await?;
    ctx.hold(&larch.name, "OlmBlocked", "no such package")
        .await?;
    ctx.install(&ctx.policy(&larch), &larch, "1.0.0").await?;
    assert_eq!(deleted(&ctx, SUBSCRIPTION), ["lrach"]);
    Ok(())
}

async fn no_other_subscription_goes_with_a_correction(ctx: TestContext) -> Result<()> {
    let [installed, adopted, watched] = ctx.packages(["installed", "adopted", "watched"]);
    ctx.prepare([&installed, &adopted, &watched].map(|package| package.bundle("1.0.0")))
        .await?;
    ctx.install(&ctx.pinned(&installed, &["1.0.0"]), &installed, "1.0.0")
        .await?;
    ctx.create(&ctx.subscription(&adopted)).await?;
    for package in [&adopted, &watched] {
        ctx.apply(&ctx.pinned(package, &["9.0.0"])).await?;
        ctx.hold(&package.name, "VersionNotAllowed", &package.csv("1.0.0"))
            .await?;
    }
    ctx.apply(
        &ctx.policy(&watched)
            .named("watcher")
            .spec(json!({"remediationAction": "inform"})),
    )
    .await?;
    for package in [&installed, &adopted, &watched] {
        let other = json!({"subscription": {"name": format!("other-{}", package.name)}, "complianceType": "mustnothave"});
        ctx.edit_policy(package, other).await?;
        ctx.until_policy(&package.name, "seen", |_| true).await?;
    }
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&ctx, SUBSCRIPTION), [""; 0]);
    Ok(())
}

async fn a_hold_keeps_its_age_when_its_plan_is_replaced(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.hold_an_upgrade(&acorn).await?;
    let age = async || {
        ctx.controller()
            .metric("plangate_hold_age_seconds", &[("package", &acorn.name)])
            .await
    };
    let before = ctx
        .until("an age", || async {
            Ok(age().await?.filter(|age| *age >= 15.0))
        })
        .await?;
    let plan = ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.delete(PLAN, &ctx.ns, plan.name()).await?;
    ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    let after = ctx.until("an age", || async { age().await }).await?;
    ensure!(after >= before, "it went from {before} to {after}");
    Ok(())
}

async fn a_fight_is_bounded_and_names_the_other_writer(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let path = format!(
        "{}?fieldManager=a-gitops-tool",
        SUBSCRIPTION.path(&ctx.ns, &acorn.name)
    );
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(30) {
        ctx.call(
            "PATCH",
            &path,
            &json!({"spec": {"installPlanApproval": "Automatic"}}),
        )
        .await?;
        ctx.until_subscription(&acorn, "Manual again", |s| {
            s["spec"]["installPlanApproval"] == "Manual"
        })
        .await?;
    }
    let degraded = ctx
        .until_condition(&acorn.name, "Degraded", "True", "PassFailed")
        .await?;
    ensure!(
        degraded.text("/message").contains("a-gitops-tool"),
        "{degraded}"
    );
    let is_an_update = |seen: &&RecordedRequest| {
        seen.target.is("patch", "subscriptions") && seen.at > began && seen.code == Some(200)
    };
    let writes = controller
        .proxy()
        .writes()
        .iter()
        .filter(is_an_update)
        .count() as u64;
    ensure!(
        writes <= 7 + began.elapsed().as_secs() / 5,
        "{writes} writes in {:?}",
        began.elapsed()
    );

    ctx.until_condition(&acorn.name, "Degraded", "False", "AsExpected")
        .await?;
    let mut shown: Vec<_> = ctx
        .changes(POLICY)
        .iter()
        .map(|it| it.object.condition("Degraded")["status"] == "True")
        .collect();
    shown.dedup();
    assert_eq!(
        shown.iter().filter(|degraded| **degraded).count(),
        1,
        "it was true for as long as the fight lasted"
    );
    Ok(())
}
