//! A failed upgrade shows everywhere, and a healthy one nowhere.

use std::time::Duration;

use plangate_tests::*;

use crate::{fail_an_upgrade, holds_ever};

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_slow_upgrade_raises_nothing,
        a_failure_shows_in_status_metrics_and_commands_even_without_its_plan,
        a_failed_dependency_without_a_policy_is_announced,
        a_neighbor_on_an_earlier_failed_plan_is_told_too,
    ]
}

/// OLM fails the namespace for as long as both CSVs are there, which is longer than any hold's
/// patience here.
async fn a_slow_upgrade_raises_nothing(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    for package in [&acorn, &birch] {
        ctx.install(
            &ctx.policy(package).spec(json!({"versionRange": "1.x"})),
            package,
            "1.0.0",
        )
        .await?;
    }
    ctx.publish([acorn.bundle("1.1.0").defect(Defect::Slow)])
        .await?;
    ctx.until_subscription(&birch, "failed by OLM", |s| {
        s.condition("ResolutionFailed")["status"] == "True"
    })
    .await?;
    ctx.publish([acorn.bundle("1.2.0"), birch.bundle("1.1.0")])
        .await?;
    // A CSV can pass through Failed on its way.
    let passing =
        json!({"phase": "Failed", "reason": "ComponentFailed", "lastTransitionTime": now()});
    ctx.patch_status(CSV, &ctx.ns, &acorn.csv("1.1.0"), passing)
        .await?;
    ctx.quiet(Duration::from_secs(70)).await?;
    ctx.until_condition(&acorn.name, "Progressing", "True", "Upgrading")
        .await?;
    assert_eq!(
        ctx.controller()
            .metric(
                "plangate_hold_age_seconds",
                &[("operator_namespace", &ctx.ns)]
            )
            .await?,
        None
    );
    ctx.make_available(&acorn).await?;
    ctx.installed(&acorn, "1.2.0").await?;
    ctx.installed(&birch, "1.1.0").await?;
    let is_an_alarm = |hold: &Value| {
        ["UpgradeFailed", "NoUpgradePath", "OlmBlocked"].contains(&hold.text("/reason"))
    };
    assert_eq!(holds_ever(&ctx).into_iter().find(is_an_alarm), None);
    Ok(())
}

async fn a_failure_shows_in_status_metrics_and_commands_even_without_its_plan(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([birch.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&birch), &birch, "1.0.0").await?;
    fail_an_upgrade(&ctx, &acorn, Defect::BrokenStep, json!({})).await?;
    let failed = ctx
        .until_condition(&acorn.name, "Progressing", "False", "UpgradeFailed")
        .await?;
    ensure!(
        failed.text("/message").contains("add recover: {from: "),
        "{failed}"
    );
    // The neighbor is told, but has no hold until it has something to install.
    let told = ctx
        .until_condition(&birch.name, "Progressing", "False", "OlmBlocked")
        .await?;
    ensure!(told.text("/message").contains(&acorn.name), "{told}");
    assert_eq!(
        ctx.get(POLICY, &ctx.ns, &birch.name).await?["status"]["holds"],
        Value::Null
    );
    ctx.publish([birch.bundle("1.1.0")]).await?;

    ctx.delete(PLAN, &ctx.ns, "").await?;
    ctx.hold(&acorn.name, "UpgradeFailed", "its InstallPlan is gone")
        .await?;
    ctx.hold(&birch.name, "OlmBlocked", &acorn.name).await?;
    for (package, reason) in [(&acorn, "UpgradeFailed"), (&birch, "OlmBlocked")] {
        let labels = [
            ("package", package.name.as_str()),
            ("reason", reason),
            ("deliberate", "false"),
        ];
        ctx.until(reason, || async {
            ctx.controller()
                .metric("plangate_hold_age_seconds", &labels)
                .await
        })
        .await?;
    }
    for command in ["status", "explain"] {
        let ran = tokio::process::Command::from(ctx.command(plangate()?))
            .args([command, "-n", &ctx.ns])
            .output()
            .await?;
        let out = String::from_utf8(ran.stdout)?;
        let tells_all = ["UpgradeFailed", "OlmBlocked", "add recover: "]
            .iter()
            .all(|words| out.contains(words));
        ensure!(
            ran.status.code() == Some(1) && tells_all,
            "{command}: {out}"
        );
    }
    Ok(())
}

async fn a_failed_dependency_without_a_policy_is_announced(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.publish([birch.bundle("1.1.0").defect(Defect::BrokenStep)])
        .await?;
    let tells = |event: &Value| {
        event["reason"] == "Held" && event.text("/message").contains("recover: {from: ")
    };
    ctx.until_any(EVENT, "an Event with the way out", tells)
        .await?;
    let labels = [
        ("package", birch.name.as_str()),
        ("reason", "UpgradeFailed"),
    ];
    ctx.until("its metric", || async {
        ctx.controller()
            .metric("plangate_hold_age_seconds", &labels)
            .await
    })
    .await
    .map(drop)
}

async fn a_neighbor_on_an_earlier_failed_plan_is_told_too(ctx: TestContext) -> Result<()> {
    let all @ [acorn, birch, cedar] = &ctx.packages(["acorn", "birch", "cedar"]);
    fail_an_upgrade(&ctx, acorn, Defect::InvalidCsv, json!({})).await?;
    // Each gets a plan of its own, which fails at acorn's step again.
    for package in &all[1..] {
        ctx.publish([package.bundle("1.0.0")]).await?;
        ctx.apply(&ctx.policy(package)).await?;
        ctx.hold(&package.name, "OlmBlocked", &acorn.name).await?;
    }
    ctx.quiet(Duration::from_secs(1)).await?;
    for package in [birch, cedar] {
        ctx.hold(&package.name, "OlmBlocked", &acorn.name).await?;
    }
    Ok(())
}
