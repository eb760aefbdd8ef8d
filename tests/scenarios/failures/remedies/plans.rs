//! Holds that come from the plan, or from the Subscriptions that it is for.

use std::time::Duration;

use plangate_tests::*;

use super::{ends_at, ends_losing, pin, upgrade_under};
use crate::deleted;

/// Stops OLM, and has acorn wait on a plan for 1.0.0 with this patch. Returns the plan as it should
/// be.
async fn offer_spoiled(
    ctx: &TestContext,
    acorn: &Package,
    spoil: impl FnOnce(&Value) -> Value,
) -> Result<Value> {
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.pinned(acorn, &["1.0.0"])).await?;
    ctx.until_subscription(acorn, "created", |_| true).await?;
    let whole = objects::install_plan(&ctx.ns, &ctx.catalog().bundles, &[]);
    let plan = ctx.create(&whole.clone().with(spoil(&whole))).await?;
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        objects::waiting_on(&plan, &acorn.csv("1.0.0")),
    )
    .await?;
    Ok(whole.named(plan.name()))
}

pub async fn unreadable(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    offer_spoiled(&ctx, &acorn, |plan| {
        let misnamed = plan["status"]["plan"][0]
            .clone()
            .with(json!({"resource": {"name": "another.v1.0.0"}}));
        json!({"status": {"plan": [misnamed]}})
    })
    .await?;
    let words = "correct the bundle so that it and its catalog give it one name, package and version, then delete \
                 InstallPlan {}; nothing is lost, and OLM plans again";
    let [plan] = says(&ctx.hold(&acorn.name, "Unreadable", "").await?, words)?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.delete(PLAN, &ctx.ns, &plan).await?;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn not_unpacked(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let plan = offer_spoiled(&ctx, &acorn, |plan| {
        let pending = json!({"conditions": [{"type": "BundleLookupPending", "status": "True"}]});
        json!({"status": {"plan": null, "bundleLookups": [plan["status"]["bundleLookups"][0].clone().with(pending)]}})
    })
    .await?;
    let hold = ctx.hold(&acorn.name, "Unpacking", "").await?;
    let [] = says(
        &hold,
        "wait; OLM gives up after ten minutes if the cluster cannot pull the bundle image",
    )?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await?;
    ctx.patch_status(PLAN, &ctx.ns, plan.name(), plan["status"].clone())
        .await?;
    ctx.olm().resume(&ctx.ns).await;
    ends_at(&ctx, &acorn, "1.0.0").await?;
    assert_eq!(deleted(&ctx, PLAN), [""; 0]);
    Ok(())
}

pub async fn malformed_subscription(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.create(&ctx.subscription(&birch).spec(json!({"channel": 7})))
        .await?;
    for package in [&acorn, &birch] {
        ctx.apply(&ctx.pinned(package, &["1.0.0"])).await?;
        ctx.until_subscription(package, "there", |_| true).await?;
    }
    ctx.offer(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    let [subscription] = says(
        &ctx.hold(&acorn.name, "Unreadable", "").await?,
        "correct Subscription {}",
    )?;
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &subscription,
        json!({"spec": {"channel": "stable"}}),
    )
    .await?;
    ctx.olm().resume(&ctx.ns).await;
    ends_at(&ctx, &acorn, "1.0.0").await
}

pub async fn duplicate_subscriptions(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, pin).await?;
    ctx.hold(&acorn.name, "VersionNotAllowed", "").await?;
    ctx.create(&ctx.subscription(&acorn).named("a-second"))
        .await?;
    let hold = ctx.hold(&acorn.name, "DuplicateSubscriptions", "").await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    let [name] = says(
        &hold,
        "delete Subscription {}; only its own settings are lost, and the operator stays",
    )?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &name).await?;
    ends_losing(&ctx, &acorn, "1.1.0", &["a-second"]).await
}

pub async fn outdated(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"versionRange": "1.0.0 || 1.2.0"})).await?;
    ctx.hold(&acorn.name, "VersionNotAllowed", "").await?;
    ctx.publish(
        acorn
            .bundles(&["1.0.0", "1.2.0"])
            .into_iter()
            .map(|bundle| bundle.in_channel("fast")),
    )
    .await?;
    ctx.edit_policy(&acorn, json!({"subscription": {"channel": "fast"}}))
        .await?;
    let hold = ctx.hold(&acorn.name, "Outdated", "").await?;
    let [] = says(
        &hold,
        "none is needed: plangate has OLM plan again if a Subscription keeps waiting on this plan",
    )?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn in_progress(ctx: TestContext) -> Result<()> {
    let acorn = upgrade_under(&ctx, |_| json!({"versionRange": "1.x"})).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    let installed = ctx.catalog().bundles.split_off(1);
    ctx.create(&objects::install_plan(&ctx.ns, &installed, &[]).spec(json!({"approved": true})))
        .await?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    ctx.offer(&[&acorn.csv("1.2.0")]).await?;
    let [_] = says(
        &ctx.hold(&acorn.name, "PlanInProgress", "").await?,
        "wait; if it never finishes, see the status of {}",
    )?;
    ctx.olm().resume(&ctx.ns).await;
    ends_at(&ctx, &acorn, "1.2.0").await
}

/// The pinned acorn's 1.1.0 is held, and birch's is allowed.
async fn share(ctx: &TestContext, spec: Value, birch_needs: &str) -> Result<[Package; 2]> {
    let acorn = upgrade_under(ctx, pin).await?;
    let [birch] = ctx.packages(["birch"]);
    ctx.hold(&acorn.name, "VersionNotAllowed", "").await?;
    ctx.publish([birch.bundle("1.1.0").requires(&acorn, birch_needs)])
        .await?;
    ctx.apply(&ctx.policy(&birch).spec(spec)).await?;
    Ok([acorn, birch])
}

pub async fn shared(ctx: TestContext) -> Result<()> {
    let [_, birch] = share(&ctx, json!({}), ">=1.0.0").await?;
    let hold = ctx.hold(&birch.name, "SharedPlan", "to Split").await?;
    let [_, policy] = says(
        &hold,
        "follow the remedy for {}, or set spec.sharedPlans of {} to Split",
    )?;
    ctx.set_in(&policy, json!({"sharedPlans": "Split"})).await?;
    ends_at(&ctx, &birch, "1.1.0").await
}

pub async fn cannot_be_split(ctx: TestContext) -> Result<()> {
    let [_, birch] = share(&ctx, json!({"sharedPlans": "Split"}), ">=1.1.0").await?;
    let [held] = says(
        &ctx.hold(&birch.name, "SharedPlan", "would lack").await?,
        "follow the remedy for {}",
    )?;
    let hold = ctx.held(&birch.name, &held, "VersionNotAllowed").await?;
    let [csv, policy, _] = says(
        &hold,
        "add {} to spec.versions of {}, or let its spec.versionRange include {}",
    )?;
    ctx.allow_in(&policy, &csv).await?;
    ends_at(&ctx, &birch, "1.1.0").await
}

pub async fn being_split(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let refusal = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("create", "installplans"));
    let [_, birch] = share(&ctx, json!({"sharedPlans": "Split"}), ">=1.0.0").await?;
    let [] = says(
        &ctx.hold(&birch.name, "SharedPlan", "being split").await?,
        "none is needed: it is being split off",
    )?;
    ctx.quiet(Duration::from_millis(200)).await?;
    drop(refusal);
    ends_at(&ctx, &birch, "1.1.0").await
}
