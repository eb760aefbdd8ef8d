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

pub fn confined() -> Vec<Scenario> {
    scenarios![a_fight_is_bounded_and_names_the_other_writer]
}

/// Applies both policies before OLM sees either.
async fn want_together(w: &World, packages: [(&Package, &str); 2]) -> Result<()> {
    w.olm().pause(&w.ns).await;
    for (package, range) in packages {
        w.apply(&w.policy(package).spec(json!({"versionRange": range})))
            .await?;
        w.until_subscription(package, "created", |_| true).await?;
    }
    w.olm().resume(&w.ns).await;
    Ok(())
}

async fn starts_that_clash_are_chosen_again(w: World) -> Result<()> {
    let [fig, gum] = w.packages(["fig", "gum"]);
    let needing = |version, range| fig.bundle(version).requires(&gum, range);
    w.prepare([
        needing("1.0.0", ">=1.0.0"),
        needing("1.1.0", ">=1.1.0"),
        needing("1.2.0", ">=1.1.0"),
    ])
    .await?;
    w.publish(gum.bundles(&["1.0.0", "1.1.0"])).await?;
    want_together(&w, [(&fig, "1.x"), (&gum, "1.0.x")]).await?;
    w.installed(&fig, "1.0.0").await?;
    w.until_subscription(&fig, "tidy", |s| s.annotation("plangate/clashes").is_none())
        .await?;
    w.never_released(&[&gum.csv("1.1.0")]).await
}

async fn a_dependency_starts_lower_for_its_parent(w: World) -> Result<()> {
    let [fig, gum] = w.packages(["fig", "gum"]);
    w.prepare([fig.bundle("1.0.0").requires(&gum, "<1.2.0")])
        .await?;
    w.publish((0..30).map(|minor| gum.bundle(&format!("1.{minor}.0"))))
        .await?;
    want_together(&w, [(&fig, "1.x"), (&gum, "1.x")]).await?;
    w.installed(&gum, "1.1.0").await?;
    w.installed(&fig, "1.0.0").await?;
    let mut starts: Vec<_> = w
        .changes(SUBSCRIPTION)
        .iter()
        .map(|it| it.object["spec"]["startingCSV"].to_string())
        .collect();
    starts.sort();
    starts.dedup();
    assert_eq!(starts.len(), 3, "the range leads straight there");
    Ok(())
}

async fn with_no_start_left_the_hold_says_so_until_the_catalog_has_one(w: World) -> Result<()> {
    let [fig, gum] = w.packages(["fig", "gum"]);
    w.prepare(["1.0.0", "1.1.0"].map(|version| fig.bundle(version).requires(&gum, ">=2.0.0")))
        .await?;
    w.publish([gum.bundle("1.0.0")]).await?;
    want_together(&w, [(&fig, "1.x"), (&gum, ">=1")]).await?;
    w.hold(&fig.name, "OlmBlocked", "no allowed startingCSV is left")
        .await?;
    w.quiet(Duration::from_secs(2)).await?;
    w.publish([gum.bundle("2.0.0")]).await?;
    w.installed(&fig, "1.1.0").await
}

async fn a_csv_that_olm_moved_past_during_its_install_is_reconnected(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.olm().pause(&w.ns).await;
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.create(&w.subscription(&acorn)).await?;
    w.create(&objects::installed_csv(&w.ns, &acorn.bundle("1.0.0")))
        .await?;
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &acorn.name,
        json!({"currentCSV": acorn.csv("1.1.0"), "lastUpdated": now()}),
    )
    .await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.olm().resume(&w.ns).await;
    w.installed(&acorn, "1.0.0").await?;
    assert_eq!(deleted(&w, CSV), [""; 0]);
    Ok(())
}

/// OLM plans 1.2.0 over 1.0.0 while the approved plan for 1.1.0 has yet to run.
async fn a_plan_that_another_has_overtaken_is_not_approved(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(
        &w.policy(&acorn).spec(json!({"versionRange": "1.x"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    w.publish([acorn.bundle("1.1.0")]).await?;
    let first = w.offer(&[&acorn.csv("1.1.0")]).await?;
    w.until_object(PLAN, first.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await?;
    w.publish([acorn
        .bundle("1.2.0")
        .replaces(&acorn.csv("1.0.0"))
        .skips(&acorn.csv("1.1.0"))])
        .await?;
    w.offer(&[&acorn.csv("1.2.0")]).await?;
    w.olm().resume(&w.ns).await;
    w.installed(&acorn, "1.2.0").await?;
    w.until("one CSV to be left", || async {
        Ok(w.list(CSV, &w.ns).await?.len() == 1)
    })
    .await
}

async fn an_operator_behind_the_failed_step_of_a_split_gets_its_own(w: World) -> Result<()> {
    let all @ [acorn, birch, cedar] = &w.packages(["acorn", "birch", "cedar"]);
    w.prepare(all.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for (package, range) in [(acorn, "1.x"), (birch, "1.x"), (cedar, "1.0.x")] {
        let policy = w
            .policy(package)
            .spec(json!({"versionRange": range, "sharedPlans": "Split"}));
        w.install(&policy, package, "1.0.0").await?;
    }
    w.olm().settle(&w.ns).await?;
    w.publish([
        acorn.bundle("1.1.0").defect(Defect::InvalidCsv),
        birch.bundle("1.1.0"),
        cedar.bundle("1.1.0"),
    ])
    .await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "UpgradeFailed")
        .await?;
    w.installed(birch, "1.1.0").await
}

async fn a_rebuild_starts_after_its_release(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare(acorn.bundles(&["2.7.0-rc.1", "2.7.0", "2.7.0-11", "2.8.0"]))
        .await?;
    w.install(
        &w.policy(&acorn).spec(json!({"versionRange": "2.7.x"})),
        &acorn,
        "2.7.0-11",
    )
    .await?;
    w.never_released(&[&acorn.csv("2.7.0")]).await
}

async fn the_subscription_for_a_corrected_typo_goes(w: World) -> Result<()> {
    let [larch] = w.packages(["larch"]);
    w.prepare([larch.bundle("1.0.0")]).await?;
    w.apply(&w.policy(&Package::new("lrach")).named(&larch.name))
        .await?;
    w.hold(&larch.name, "OlmBlocked", "no such package").await?;
    w.install(&w.policy(&larch), &larch, "1.0.0").await?;
    assert_eq!(deleted(&w, SUBSCRIPTION), ["lrach"]);
    Ok(())
}

async fn no_other_subscription_goes_with_a_correction(w: World) -> Result<()> {
    let [installed, adopted, watched] = w.packages(["installed", "adopted", "watched"]);
    w.prepare([&installed, &adopted, &watched].map(|package| package.bundle("1.0.0")))
        .await?;
    w.install(&w.pinned(&installed, &["1.0.0"]), &installed, "1.0.0")
        .await?;
    w.create(&w.subscription(&adopted)).await?;
    for package in [&adopted, &watched] {
        w.apply(&w.pinned(package, &["9.0.0"])).await?;
        w.hold(&package.name, "VersionNotAllowed", &package.csv("1.0.0"))
            .await?;
    }
    w.apply(
        &w.policy(&watched)
            .named("watcher")
            .spec(json!({"remediationAction": "inform"})),
    )
    .await?;
    for package in [&installed, &adopted, &watched] {
        let other = json!({"subscription": {"name": format!("other-{}", package.name)}, "complianceType": "mustnothave"});
        w.edit_policy(package, other).await?;
        w.until_policy(&package.name, "seen", |_| true).await?;
    }
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(deleted(&w, SUBSCRIPTION), [""; 0]);
    Ok(())
}

async fn a_hold_keeps_its_age_when_its_plan_is_replaced(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.hold_an_upgrade(&acorn).await?;
    let age = async || {
        w.controller()
            .metric("plangate_hold_age_seconds", &[("package", &acorn.name)])
            .await
    };
    let before = w
        .until("an age", || async {
            Ok(age().await?.filter(|age| *age >= 15.0))
        })
        .await?;
    let plan = w.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    w.delete(PLAN, &w.ns, plan.name()).await?;
    w.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    w.quiet(Duration::from_secs(1)).await?;
    let after = w.until("an age", || async { age().await }).await?;
    ensure!(after >= before, "it went from {before} to {after}");
    Ok(())
}

async fn a_fight_is_bounded_and_names_the_other_writer(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let controller = w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(&w.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let path = format!(
        "{}?fieldManager=a-gitops-tool",
        SUBSCRIPTION.path(&w.ns, &acorn.name)
    );
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(30) {
        w.call(
            "PATCH",
            &path,
            &json!({"spec": {"installPlanApproval": "Automatic"}}),
        )
        .await?;
        w.until_subscription(&acorn, "Manual again", |s| {
            s["spec"]["installPlanApproval"] == "Manual"
        })
        .await?;
    }
    let degraded = w
        .until_condition(&acorn.name, "Degraded", "True", "PassFailed")
        .await?;
    ensure!(
        degraded.text("/message").contains("a-gitops-tool"),
        "{degraded}"
    );
    let is_an_update = |seen: &&Seen| {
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

    w.until_condition(&acorn.name, "Degraded", "False", "AsExpected")
        .await?;
    let mut shown: Vec<_> = w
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
