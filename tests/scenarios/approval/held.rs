//! Plans that must not be approved.

use std::time::Duration;

use plangate_tests::*;

use crate::MANAGED;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_plan_for_the_channel_that_the_policy_has_just_replaced_is_not_approved,
        a_dependency_that_its_own_policy_pins_is_held,
        a_forged_label_grants_nothing,
        an_inform_neighbor_grants_nothing,
        a_mustnothave_policy_vetoes_a_dependency,
        an_invalid_policy_vetoes_a_dependency,
        a_plan_without_status_is_not_written_to,
    ]
}

async fn a_dependency_that_its_own_policy_pins_is_held(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.1.0"),
        birch.bundle("1.0.0"),
        birch.bundle("1.1.0"),
    ])
    .await?;
    ctx.hold_an_upgrade(&birch).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    ctx.held(&acorn.name, &birch.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.1.0")])
        .await?;
    ctx.move_pin(&birch, &["1.1.0"]).await?;
    ctx.installed(&acorn, "1.0.0").await
}

/// birch is subscribed to by hand, and waits in a plan that acorn's policy then joins.
async fn is_held_beside(
    ctx: &TestContext,
    [acorn, birch]: &[Package; 2],
    subscription: &Value,
) -> Result<()> {
    ctx.create(subscription).await?;
    ctx.pending_plan(&[&birch.csv("1.0.0")]).await?;
    ctx.apply(&ctx.policy(acorn)).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "NoPolicy")
        .await?;
    ctx.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await
}

async fn a_forged_label_grants_nothing(ctx: TestContext) -> Result<()> {
    let packages = ctx.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    let marks = json!({"labels": {MANAGED: ""}, "annotations": {MANAGED: format!("{}.{}", ctx.ns, acorn.name)}});
    is_held_beside(
        &ctx,
        &packages,
        &ctx.subscription(birch).with(json!({"metadata": marks})),
    )
    .await?;
    // Once more, now that the policy that it names exists.
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &birch.name,
        json!({"metadata": marks}),
    )
    .await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}

async fn an_inform_neighbor_grants_nothing(ctx: TestContext) -> Result<()> {
    let packages = ctx.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.apply(
        &ctx.policy(birch)
            .spec(json!({"remediationAction": "inform"})),
    )
    .await?;
    is_held_beside(&ctx, &packages, &ctx.subscription(birch)).await
}

/// acorn requires birch, whose policy has this in its spec.
async fn vetoes(ctx: &TestContext, spec: Value, reason: &str) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.apply(&ctx.policy(&birch).spec(spec)).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let hold = ctx.held(&acorn.name, &birch.csv("1.0.0"), reason).await?;
    ensure!(
        hold.text("/message")
            .contains(&format!("{}/{}", ctx.ns, birch.name)),
        "the policy is not named: {hold}"
    );
    ctx.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    ctx.apply(&ctx.policy(&birch)).await?;
    ctx.installed(&birch, "1.0.0").await
}

async fn a_mustnothave_policy_vetoes_a_dependency(ctx: TestContext) -> Result<()> {
    vetoes(
        &ctx,
        json!({"complianceType": "mustnothave", "removalBehavior": {"operatorGroups": "Keep"}}),
        "Forbidden",
    )
    .await
}

async fn an_invalid_policy_vetoes_a_dependency(ctx: TestContext) -> Result<()> {
    vetoes(
        &ctx,
        json!({"subscription": {"chanel": "stable"}}),
        "InvalidPolicy",
    )
    .await
}

async fn a_plan_without_status_is_not_written_to(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let csv = acorn.csv("1.0.0");
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    ctx.until_subscription(&acorn, "created", |_| true).await?;
    let whole = objects::install_plan(&ctx.ns, &ctx.catalog().bundles, &[]);
    let plan = ctx
        .create(&whole.clone().with(json!({"status": null})))
        .await?;
    let waiting = objects::waiting_on(&plan, &csv);
    ctx.patch_status(SUBSCRIPTION, &ctx.ns, &acorn.name, waiting)
        .await?;
    // Longer than an outdated plan is kept.
    ctx.quiet(Duration::from_secs(12)).await?;
    assert_eq!(
        ctx.get(PLAN, &ctx.ns, plan.name())
            .await?
            .resource_version(),
        plan.resource_version()
    );
    let writes =
        ctx.audited(|entry| entry.target.is_write() && entry.target.name == plan.name())?;
    ensure!(writes.is_empty(), "{writes:?}");
    ctx.patch_status(PLAN, &ctx.ns, plan.name(), whole["status"].clone())
        .await?;
    ctx.until_object(PLAN, plan.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await
    .map(drop)
}

async fn a_plan_for_the_channel_that_the_policy_has_just_replaced_is_not_approved(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([
        acorn.bundle("1.0.0"),
        acorn.bundle("1.0.0").in_channel("fast"),
        acorn.bundle("2.0.0").in_channel("fast"),
    ])
    .await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"upgradeApproval": "None"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    ctx.edit_policy(
        &acorn,
        json!({"upgradeApproval": "Automatic", "subscription": {"channel": "fast"}}),
    )
    .await?;
    ctx.installed(&acorn, "2.0.0").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}
