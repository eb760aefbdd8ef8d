//! A failed upgrade shows everywhere, and a healthy one nowhere.

use std::time::Duration;

use plangate_tests::*;

use crate::{fail_an_upgrade, holds_ever, make_available};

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
async fn a_slow_upgrade_raises_nothing(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    for package in [&acorn, &birch] {
        w.install(
            &w.policy(package).spec(json!({"versionRange": "1.x"})),
            package,
            "1.0.0",
        )
        .await?;
    }
    w.publish([acorn.bundle("1.1.0").defect(Defect::Slow)])
        .await?;
    w.until_subscription(&birch, "failed by OLM", |s| {
        s.condition("ResolutionFailed")["status"] == "True"
    })
    .await?;
    w.publish([acorn.bundle("1.2.0"), birch.bundle("1.1.0")])
        .await?;
    // A CSV can pass through Failed on its way.
    let passing =
        json!({"phase": "Failed", "reason": "ComponentFailed", "lastTransitionTime": now()});
    w.patch_status(CSV, &w.ns, &acorn.csv("1.1.0"), passing)
        .await?;
    w.quiet(Duration::from_secs(70)).await?;
    w.until_condition(&acorn.name, "Progressing", "True", "Upgrading")
        .await?;
    assert_eq!(
        w.controller()
            .metric(
                "plangate_hold_age_seconds",
                &[("operator_namespace", &w.ns)]
            )
            .await?,
        None
    );
    make_available(&w, &acorn).await?;
    w.installed(&acorn, "1.2.0").await?;
    w.installed(&birch, "1.1.0").await?;
    let is_an_alarm = |hold: &Value| {
        ["UpgradeFailed", "NoUpgradePath", "OlmBlocked"].contains(&hold.text("/reason"))
    };
    assert_eq!(holds_ever(&w).into_iter().find(is_an_alarm), None);
    Ok(())
}

async fn a_failure_shows_in_status_metrics_and_commands_even_without_its_plan(
    w: World,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([birch.bundle("1.0.0")]).await?;
    w.install(&w.policy(&birch), &birch, "1.0.0").await?;
    fail_an_upgrade(&w, &acorn, Defect::BrokenStep, json!({})).await?;
    let failed = w
        .until_condition(&acorn.name, "Progressing", "False", "UpgradeFailed")
        .await?;
    ensure!(
        failed.text("/message").contains("add recover: {from: "),
        "{failed}"
    );
    // The neighbor is told, but has no hold until it has something to install.
    let told = w
        .until_condition(&birch.name, "Progressing", "False", "OlmBlocked")
        .await?;
    ensure!(told.text("/message").contains(&acorn.name), "{told}");
    assert_eq!(
        w.get(POLICY, &w.ns, &birch.name).await?["status"]["holds"],
        Value::Null
    );
    w.publish([birch.bundle("1.1.0")]).await?;

    w.delete(PLAN, &w.ns, "").await?;
    w.hold(&acorn.name, "UpgradeFailed", "its InstallPlan is gone")
        .await?;
    w.hold(&birch.name, "OlmBlocked", &acorn.name).await?;
    for (package, reason) in [(&acorn, "UpgradeFailed"), (&birch, "OlmBlocked")] {
        let labels = [
            ("package", package.name.as_str()),
            ("reason", reason),
            ("deliberate", "false"),
        ];
        w.until(reason, || async {
            w.controller()
                .metric("plangate_hold_age_seconds", &labels)
                .await
        })
        .await?;
    }
    for command in ["status", "explain"] {
        let ran = tokio::process::Command::from(w.command(plangate()?))
            .args([command, "-n", &w.ns])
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

async fn a_failed_dependency_without_a_policy_is_announced(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.install(&w.policy(&acorn), &acorn, "1.0.0").await?;
    w.publish([birch.bundle("1.1.0").defect(Defect::BrokenStep)])
        .await?;
    let tells = |event: &Value| {
        event["reason"] == "Held" && event.text("/message").contains("recover: {from: ")
    };
    w.until_any(EVENT, "an Event with the way out", tells)
        .await?;
    let labels = [
        ("package", birch.name.as_str()),
        ("reason", "UpgradeFailed"),
    ];
    w.until("its metric", || async {
        w.controller()
            .metric("plangate_hold_age_seconds", &labels)
            .await
    })
    .await
    .map(drop)
}

async fn a_neighbor_on_an_earlier_failed_plan_is_told_too(w: World) -> Result<()> {
    let all @ [acorn, birch, cedar] = &w.packages(["acorn", "birch", "cedar"]);
    fail_an_upgrade(&w, acorn, Defect::InvalidCsv, json!({})).await?;
    // Each gets a plan of its own, which fails at acorn's step again.
    for package in &all[1..] {
        w.publish([package.bundle("1.0.0")]).await?;
        w.apply(&w.policy(package)).await?;
        w.hold(&package.name, "OlmBlocked", &acorn.name).await?;
    }
    w.quiet(Duration::from_secs(1)).await?;
    for package in [birch, cedar] {
        w.hold(&package.name, "OlmBlocked", &acorn.name).await?;
    }
    Ok(())
}
