//! Plans that must be approved.

use plangate_tests::objects::planned_csvs;
use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_shared_plan_waits_for_the_second_policy_and_records_who_allowed_what,
        two_pinned_operators_install_hold_and_upgrade_when_their_pins_move,
        a_pin_behind_the_head_installs_the_pinned_version,
        a_policy_with_dots_in_its_name_and_a_comma_list_approves,
        a_subscription_under_another_name_is_adopted_and_not_duplicated,
        an_api_dependency_is_approved_with_its_parent,
        a_cycle_of_inline_and_image_bundles_is_approved,
        a_reinstall_is_approved_beside_the_old_completed_plan,
        a_first_install_is_approved_when_upgrades_are_not,
    ]
}

/// The approval that is recorded on the plan that released a CSV.
async fn approval_of(ctx: &TestContext, csv: &str) -> Result<(Value, Value)> {
    let releases = |plan: &Value| {
        plan["spec"]["approved"] == true && planned_csvs(plan).iter().any(|name| name == csv)
    };
    let plan = ctx
        .until_any(PLAN, &format!("an approved plan for {csv}"), releases)
        .await?;
    let record = serde_json::from_str(
        plan.annotation("plangate/approval")
            .context("no approval is recorded")?,
    )?;
    Ok((plan, record))
}

async fn a_shared_plan_waits_for_the_second_policy_and_records_who_allowed_what(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    let csvs = [acorn.csv("1.0.0"), birch.csv("1.0.0")];
    ctx.publish([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    ctx.quiet(std::time::Duration::from_secs(1)).await?;
    ctx.create_group().await?;
    let plan = ctx.pending_plan(&[&csvs[0], &csvs[1]]).await?;

    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    let hold = ctx.held(&acorn.name, &csvs[0], "SharedPlan").await?;
    ensure!(
        hold.text("/message").contains(&csvs[1]),
        "the hold does not name the other CSV: {hold}"
    );
    ctx.held(&acorn.name, &csvs[1], "NoPolicy").await?;
    assert_eq!(ctx.event(&birch.name, "Held").await?["type"], "Warning");
    ctx.never_released(&[&csvs[0], &csvs[1]]).await?;

    ctx.apply(&ctx.pinned(&birch, &["1.0.0"])).await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.installed(&birch, "1.0.0").await?;
    let (approved, record) = approval_of(&ctx, &csvs[0]).await?;
    let by = |package: &Package| json!({"policy": format!("{}/{}", ctx.ns, package.name), "generation": 1, "as": "policy"});
    assert_eq!(
        (approved.name(), record),
        (
            plan.name(),
            json!({&csvs[0]: by(&acorn), &csvs[1]: by(&birch)})
        )
    );
    ctx.event(plan.name(), "Approved").await?;
    let logged = |line: &str| {
        [plan.name(), &csvs[0], &csvs[1], "pproved"]
            .iter()
            .all(|part| line.contains(part))
    };
    ctx.until("the approval in the log", || async {
        Ok(ctx.controller().log().lines().any(logged))
    })
    .await?;
    let settled =
        |p: &Value| p["status"]["installedCSV"] == csvs[0] && p.items("/status/holds").is_empty();
    ctx.until_policy(&acorn.name, "installed, with no hold", settled)
        .await
        .map(drop)
}

async fn two_pinned_operators_install_hold_and_upgrade_when_their_pins_move(
    ctx: TestContext,
) -> Result<()> {
    let packages = ctx.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    ctx.prepare(packages.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for package in &packages {
        ctx.apply(&ctx.pinned(package, &["1.0.0"])).await?;
    }
    for package in &packages {
        ctx.installed(package, "1.0.0").await?;
    }
    ctx.publish(
        packages
            .iter()
            .flat_map(|package| package.bundles(&["1.1.0", "1.2.0"])),
    )
    .await?;
    for package in &packages {
        let hold = ctx
            .held(&package.name, &package.csv("1.1.0"), "VersionNotAllowed")
            .await?;
        ensure!(
            hold.text("/remedy").contains(&package.csv("1.1.0")),
            "{hold}"
        );
        let policy = ctx
            .until_policy(&package.name, "Compliant", |p| {
                p["status"]["compliant"] == "Compliant"
            })
            .await?;
        assert_eq!(policy["status"]["pendingCSV"], package.csv("1.1.0"));
    }
    ctx.move_pin(acorn, &["1.0.0", "1.1.0"]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "SharedPlan")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0"), &birch.csv("1.1.0")])
        .await?;
    ctx.move_pin(birch, &["1.1.0"]).await?;
    for package in &packages {
        ctx.installed(package, "1.1.0").await?;
        ctx.held(&package.name, &package.csv("1.2.0"), "VersionNotAllowed")
            .await?;
    }
    ctx.never_released(&[&acorn.csv("1.2.0"), &birch.csv("1.2.0")])
        .await
}

async fn a_pin_behind_the_head_installs_the_pinned_version(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["0.9.0", "1.0.0", "1.1.0"]))
        .await?;
    ctx.hold_an_upgrade(&acorn).await?;
    ctx.never_released(&[&acorn.csv("0.9.0"), &acorn.csv("1.1.0")])
        .await
}

async fn a_policy_with_dots_in_its_name_and_a_comma_list_approves(ctx: TestContext) -> Result<()> {
    let ([acorn], name) = (ctx.packages(["acorn"]), "team.a.acorn.v1");
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    let list = format!(" {} ,{}, ", acorn.csv("1.0.0"), acorn.csv("1.1.0"));
    ctx.install(
        &ctx.policy(&acorn)
            .named(name)
            .spec(json!({"versions": [list]})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish(acorn.bundles(&["1.1.0", "1.2.0"])).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.held(name, &acorn.csv("1.2.0"), "VersionNotAllowed")
        .await?;
    let subscription = ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name).await?;
    assert_eq!(
        subscription.annotation(crate::MANAGED),
        Some(&*format!("{}.{name}", ctx.ns))
    );
    Ok(())
}

async fn a_subscription_under_another_name_is_adopted_and_not_duplicated(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.create(&ctx.subscription(&acorn).named("by-hand"))
        .await?;
    ctx.pending_plan(&[&acorn.csv("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    assert_eq!(
        ctx.ever_created(SUBSCRIPTION)
            .iter()
            .map(|s| s.name())
            .collect::<Vec<_>>(),
        ["by-hand"]
    );
    Ok(())
}

async fn an_api_dependency_is_approved_with_its_parent(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires_api(&birch),
        birch.bundle("2.0.0").with_api(),
    ])
    .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.installed(&birch, "2.0.0").await?;
    let (_, record) = approval_of(&ctx, &birch.csv("2.0.0")).await?;
    let expected = json!({"policy": format!("{}/{}", ctx.ns, acorn.name), "generation": 1, "as": "dependency"});
    assert_eq!(record[birch.csv("2.0.0")], expected);
    Ok(())
}

async fn a_cycle_of_inline_and_image_bundles_is_approved(ctx: TestContext) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0").requires(&cedar, ">=1.0.0").inline(),
        cedar.bundle("1.0.0").requires(&acorn, ">=1.0.0"),
    ])
    .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.installed(&birch, "1.0.0").await?;
    ctx.installed(&cedar, "1.0.0").await
}

async fn a_reinstall_is_approved_beside_the_old_completed_plan(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    // The neighbor's Subscription owns the plan too, which keeps it when acorn's goes.
    ctx.install(&ctx.pinned(&birch, &["1.0.0"]), &birch, "1.0.0")
        .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let (old, _) = approval_of(&ctx, &acorn.csv("1.0.0")).await?;
    ctx.until_object(PLAN, old.name(), "Complete", |plan| {
        plan["status"]["phase"] == "Complete"
    })
    .await?;
    ctx.delete(POLICY, &ctx.ns, &acorn.name).await?;
    ctx.until_subscription(&acorn, "released", |s| s.label(crate::MANAGED).is_none())
        .await?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &acorn.name).await?;
    ctx.delete(CSV, &ctx.ns, &acorn.csv("1.0.0")).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let again =
        |plan: &Value| plan.name() != old.name() && planned_csvs(plan) == [acorn.csv("1.0.0")];
    ensure!(
        ctx.until_any(PLAN, "a second plan", again)
            .await?
            .annotation("plangate/approval")
            .is_some()
    );
    ctx.get(PLAN, &ctx.ns, old.name()).await.map(drop)
}

async fn a_first_install_is_approved_when_upgrades_are_not(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    // It replaces 0.9.0 in the catalog, which does not make it an upgrade.
    ctx.prepare(acorn.bundles(&["0.9.0", "1.0.0"])).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"upgradeApproval": "None"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    ctx.edit_policy(&acorn, json!({"upgradeApproval": "Automatic"}))
        .await?;
    ctx.installed(&acorn, "1.1.0").await
}
