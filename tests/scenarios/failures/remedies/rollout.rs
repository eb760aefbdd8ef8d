//! Holds by `after`, `soak` and the limit on upgrades.

use plangate_tests::*;

use super::{ends_at, upgrade_under};

const REMOVE: &str = "remove {} from spec.after of {}";

/// Does the last part of the remedy, which is to remove the one entry of `after`.
async fn remove_as_told(
    ctx: &TestContext,
    [other, policy]: [String; 2],
    entry: &Package,
) -> Result<()> {
    assert!(other.ends_with(&entry.name), "{other}");
    ctx.set_in(&policy, json!({"after": null})).await
}

pub async fn soaking(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"soak": "1h"})).await?;
    let hold = ctx.hold(&acorn.name, "Soaking", "which is at").await?;
    let [policy] = says(&hold, "wait, or lower spec.soak of {}")?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    // The second step then waits for nothing but the clock.
    ctx.set_in(&policy, json!({"soak": "3s"})).await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn nothing_healthy_to_soak(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0").defect(Defect::Slow)])
        .await?;
    ctx.apply(&ctx.policy(&acorn).spec(json!({"soak": "1s"})))
        .await?;
    ctx.until_object(CSV, &acorn.csv("1.0.0"), "Installing", |it| {
        it["status"]["phase"] == "Installing"
    })
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let hold = ctx.hold(&acorn.name, "Soaking", "not healthy now").await?;
    let [_] = says(&hold, "wait for it to recover, or remove spec.soak from {}")?;
    ctx.make_available(&acorn).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn no_turn(ctx: TestContext) -> Result<()> {
    let controller = ctx
        .start_controller(&["--max-concurrent-upgrades=1"])
        .await?;
    let (other, third, [birch]) = (
        ctx.another("b").await?,
        ctx.another("c").await?,
        ctx.packages(["birch"]),
    );
    other.prepare([birch.bundle("1.0.0")]).await?;
    other
        .install(&other.policy(&birch), &birch, "1.0.0")
        .await?;
    other
        .publish([birch.bundle("1.1.0").defect(Defect::BrokenStep)])
        .await?;
    let failure = other
        .hold(&birch.name, "UpgradeFailed", "add recover")
        .await?;

    let acorn = upgrade_under(&ctx, |_| json!({})).await?;
    let hold = ctx.hold(&acorn.name, "WaitsForTurn", "").await?;
    let [failed] = says(
        &hold,
        "follow the remedy for one of {}, or raise the controller's --max-concurrent-upgrades",
    )?;
    assert_eq!(failed, format!("{}/{}", other.ns, birch.csv("1.1.0")));
    other.recover_as_told(&failure).await?;
    ends_at(&ctx, &acorn, "1.1.0").await?;

    ctx.publish([acorn.bundle("1.2.0").defect(Defect::Slow)])
        .await?;
    ctx.until_object(CSV, &acorn.csv("1.2.0"), "there", |_| true)
        .await?;
    let last = upgrade_under(&third, |_| json!({})).await?;
    let hold = third.hold(&last.name, "WaitsForTurn", "").await?;
    let [] = says(
        &hold,
        "wait, or raise the controller's --max-concurrent-upgrades",
    )?;
    controller.kill();
    ctx.start_controller(&["--max-concurrent-upgrades=2"])
        .await?;
    ends_at(&third, &last, "1.1.0").await
}

/// Installs both at 1.0.0, the second after the first.
async fn pair(ctx: &TestContext, first_spec: Value) -> Result<[Package; 2]> {
    let [first, second] = ctx.packages(["first", "second"]);
    ctx.prepare([first.bundle("1.0.0"), second.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.policy(&first).spec(first_spec), &first, "1.0.0")
        .await?;
    ctx.install(
        &ctx.policy(&second).spec(json!({"after": [first.name]})),
        &second,
        "1.0.0",
    )
    .await?;
    Ok([first, second])
}

pub async fn in_one_plan(ctx: TestContext) -> Result<()> {
    let [first, second] = pair(&ctx, json!({})).await?;
    ctx.publish([first.bundle("1.1.0"), second.bundle("1.1.0")])
        .await?;
    let hold = ctx
        .hold(&second.name, "WaitsForOther", "in the same InstallPlan")
        .await?;
    let [policy, _, _] = says(
        &hold,
        &format!("set spec.sharedPlans of {{}} to Split, or {REMOVE}"),
    )?;
    ctx.set_in(&policy, json!({"sharedPlans": "Split"})).await?;
    ends_at(&ctx, &second, "1.1.0").await
}

pub async fn in_one_plan_for_good(ctx: TestContext) -> Result<()> {
    let [first, second] = pair(&ctx, json!({"sharedPlans": "Split"})).await?;
    ctx.publish([
        first.bundle("1.1.0").requires(&second, ">=1.1.0"),
        second.bundle("1.1.0"),
    ])
    .await?;
    ctx.hold(&first.name, "SharedPlan", "it cannot be split off")
        .await?;
    let hold = ctx
        .hold(&second.name, "WaitsForOther", "in the same InstallPlan")
        .await?;
    let told = says(
        &hold,
        &format!("wait for that to be split off; if it cannot be, {REMOVE}"),
    )?;
    remove_as_told(&ctx, told, &first).await?;
    ends_at(&ctx, &first, "1.1.0").await?;
    ends_at(&ctx, &second, "1.1.0").await
}

pub async fn the_other_is_mended_step_by_step(ctx: TestContext) -> Result<()> {
    let (other, [birch]) = (ctx.another("b").await?, ctx.packages(["birch"]));
    let name = format!("{}/{}", other.ns, birch.name);
    let acorn = upgrade_under(&ctx, |_| json!({"after": [name]})).await?;
    let hold = ctx
        .hold(&acorn.name, "WaitsForOther", "does not exist")
        .await?;
    assert_eq!(
        says::<3>(&hold, &format!("apply {{}}, or {REMOVE}"))?[0],
        name
    );

    let told_to_mend = async |words| {
        let hold = ctx.hold(&acorn.name, "WaitsForOther", words).await?;
        says::<3>(
            &hold,
            &format!("mend what the status of {{}} reports, or {REMOVE}"),
        )
    };
    other
        .prepare([birch.bundle("1.0.0").defect(Defect::NeverReady)])
        .await?;
    other
        .apply(&other.policy(&birch).spec(json!({"versionRange": "one"})))
        .await?;
    told_to_mend("invalid").await?;
    other
        .edit_policy(&birch, json!({"versionRange": "2.x"}))
        .await?;
    told_to_mend("not installed").await?;
    other
        .edit_policy(&birch, json!({"versionRange": "1.x"}))
        .await?;
    told_to_mend("not healthy").await?;
    other.make_available(&birch).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn cannot_be_followed(ctx: TestContext) -> Result<()> {
    let [first, second] = pair(&ctx, json!({})).await?;
    ctx.edit_policy(&first, json!({"after": [second.name]}))
        .await?;
    ctx.publish([second.bundle("1.1.0")]).await?;
    let cycle = ctx
        .hold(&second.name, "WaitsForOther", "the cycle is")
        .await?;
    remove_as_told(&ctx, says(&cycle, REMOVE)?, &first).await?;
    ends_at(&ctx, &second, "1.1.0").await?;

    let [absent] = ctx.packages(["absent"]);
    ctx.apply(
        &ctx.policy(&absent)
            .spec(json!({"complianceType": "mustnothave"})),
    )
    .await?;
    ctx.edit_policy(&second, json!({"after": [absent.name]}))
        .await?;
    ctx.publish([second.bundle("1.2.0")]).await?;
    let hold = ctx
        .hold(&second.name, "WaitsForOther", "no operator of its own")
        .await?;
    remove_as_told(&ctx, says(&hold, REMOVE)?, &absent).await?;
    ends_at(&ctx, &second, "1.2.0").await
}

pub async fn the_other_goes_first(ctx: TestContext) -> Result<()> {
    let (other, [birch]) = (ctx.another("b").await?, ctx.packages(["birch"]));
    other.prepare([birch.bundle("1.0.0")]).await?;
    other
        .install(
            &other.policy(&birch).spec(json!({"soak": "1h"})),
            &birch,
            "1.0.0",
        )
        .await?;
    other
        .publish([birch.bundle("1.1.0").defect(Defect::Slow)])
        .await?;
    other.hold(&birch.name, "Soaking", "").await?;
    let name = format!("{}/{}", other.ns, birch.name);
    let acorn = upgrade_under(&ctx, |_| json!({"after": [name]})).await?;
    let told_to_wait = async |words| {
        let hold = ctx.hold(&acorn.name, "WaitsForOther", words).await?;
        says::<2>(&hold, &format!("wait, or {REMOVE}"))
    };
    told_to_wait("has yet to upgrade").await?;
    let urgent = json!({"upTo": "1.1.0", "until": "2999-01-01T00:00:00Z"});
    other
        .edit_policy(&birch, json!({"expedite": urgent}))
        .await?;
    told_to_wait("is being upgraded").await?;
    other
        .until_object(CSV, &birch.csv("1.1.0"), "Installing", |it| {
            it["status"]["phase"] == "Installing"
        })
        .await?;
    other.make_available(&birch).await?;
    told_to_wait("soaks until").await?;

    other.publish([]).await?;
    other.edit_policy(&birch, json!({"soak": null})).await?;
    told_to_wait("the package server has yet to tell").await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}
