//! Each watch that a decision rests on lags alone, in turn. The approval suite does the same to
//! those on policies and look-ups, and `withdrawn` to the one on catalogs.

use std::time::Duration;

use plangate_tests::*;

use crate::deletions::{create_crd, removing_crds};
use crate::{forbidding, install_with_dependency};

pub fn all() -> Vec<Scenario> {
    scenarios![
        namespaces_a_pause_is_obeyed,
        namespaces_a_pause_of_plangates_own_is_obeyed,
        namespaces_a_deletion_is_noticed,
        subscriptions_a_neighbor_that_has_turned_manual_is_held,
        subscriptions_a_dependency_that_somebody_has_subscribed_to_is_held,
        subscriptions_a_crd_that_another_is_about_to_use_stays,
        plans_one_that_somebody_has_approved_is_waited_for,
        csvs_one_that_is_gone_needs_a_grant_again,
        csvs_one_that_has_overtaken_a_plan_holds_it,
        csvs_a_crd_that_another_has_come_to_require_stays,
        crds_one_that_another_has_come_to_share_stays,
        groups_no_second_one_is_created,
        policies_a_check_from_earlier_in_the_pass_does_not_serve_a_later_plan,
    ]
}

/// Makes a change that the controller's watch on this resource does not show until the rule is
/// dropped.
async fn unseen<T>(
    ctx: &TestContext,
    resource: &'static str,
    change: impl Future<Output = Result<T>>,
) -> Result<Rule> {
    ctx.quiet(Duration::from_secs(1)).await?;
    let lag = ctx
        .controller()
        .proxy()
        .inject(Fault::Hold, move |to| to.is("watch", resource));
    change.await?;
    lag.hit().await?;
    Ok(lag)
}

/// The pin is moved after the change, and the upgrade must be held for this reason all the same.
async fn stops_an_upgrade<T>(
    ctx: &TestContext,
    change: impl Future<Output = Result<T>>,
    reason: &str,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.hold_an_upgrade(&acorn).await?;
    let _lag = unseen(ctx, "namespaces", change).await?;
    ctx.move_pin(&acorn, &["1.1.0"]).await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), reason)
        .await
        .map(drop)
}

async fn namespaces_a_pause_is_obeyed(ctx: TestContext) -> Result<()> {
    stops_an_upgrade(&ctx, ctx.set_paused(&ctx.ns, true), "Paused").await
}

async fn namespaces_a_pause_of_plangates_own_is_obeyed(ctx: TestContext) -> Result<()> {
    stops_an_upgrade(
        &ctx,
        ctx.set_paused(&ctx.controller_namespace(), true),
        "Paused",
    )
    .await
}

async fn namespaces_a_deletion_is_noticed(ctx: TestContext) -> Result<()> {
    stops_an_upgrade(&ctx, ctx.delete(NAMESPACE, "", &ctx.ns), "PolicyRemoved").await
}

async fn subscriptions_a_neighbor_that_has_turned_manual_is_held(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install_by_hand(&birch).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.event(&birch.name, "Held").await?;
    let manual = ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &birch.name,
        json!({"spec": {"installPlanApproval": "Manual"}}),
    );
    let _lag = unseen(&ctx, "subscriptions", manual).await?;
    ctx.edit_policy(&acorn, json!({"neighbors": "AllowAutomatic"}))
        .await?;
    ctx.until_policy(&acorn.name, "decided", |_| true).await?;
    ctx.never_released(&[&birch.csv("1.1.0")]).await
}

async fn subscriptions_a_dependency_that_somebody_has_subscribed_to_is_held(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.apply(&ctx.policy(&acorn).spec(json!({"dependencies": "None"})))
        .await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "DependencyNotAllowed")
        .await?;
    let _lag = unseen(&ctx, "subscriptions", ctx.create(&ctx.subscription(&birch))).await?;
    ctx.edit_policy(&acorn, json!({"dependencies": "Required"}))
        .await?;
    ctx.until_policy(&acorn.name, "decided", |_| true).await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}

async fn plans_one_that_somebody_has_approved_is_waited_for(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish(acorn.bundles(&["1.1.0", "1.2.0"])).await?;
    let older = ctx.offer(&[&acorn.csv("1.1.0")]).await?;
    ctx.offer(&[&acorn.csv("1.2.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.2.0"), "VersionNotAllowed")
        .await?;
    let _lag = unseen(&ctx, "installplans", ctx.approve(&older)).await?;
    ctx.move_pin(&acorn, &["1.2.0"]).await?;
    ctx.never_released(&[&acorn.csv("1.2.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.2.0"), "PlanInProgress")
        .await
        .map(drop)
}

async fn csvs_one_that_is_gone_needs_a_grant_again(ctx: TestContext) -> Result<()> {
    let packages = ctx.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    ctx.start_controller(&[]).await?;
    install_with_dependency(&ctx, &packages, json!({})).await?;
    ctx.edit_policy(acorn, json!({"dependencies": "None"}))
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.offer(&[&acorn.csv("1.1.0"), &birch.csv("1.0.0")])
        .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    let _lag = unseen(
        &ctx,
        "clusterserviceversions",
        ctx.delete(CSV, &ctx.ns, &birch.csv("1.0.0")),
    )
    .await?;
    ctx.move_pin(acorn, &["1.0.0", "1.1.0"]).await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "SharedPlan")
        .await
        .map(drop)
}

/// OLM planned 1.2.0 over 1.0.0 before the plan for 1.1.0 ran, so it would leave 1.1.0 running too.
async fn csvs_one_that_has_overtaken_a_plan_holds_it(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let (between, upgrade) = (
        acorn.bundle("1.1.0").replaces(&acorn.csv("1.0.0")),
        acorn.csv("1.2.0"),
    );
    ctx.start_controller(&[]).await?;
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([between.clone(), acorn.bundle("1.2.0")])
        .await?;
    let older = ctx.offer(&[&between.name]).await?;
    ctx.offer(&[&upgrade]).await?;
    ctx.approve(&older).await?;
    ctx.patch_status(PLAN, &ctx.ns, older.name(), json!({"phase": "Complete"}))
        .await?;
    ctx.held(&acorn.name, &upgrade, "VersionNotAllowed").await?;
    let created = objects::installed_csv(&ctx.ns, &between);
    let _lag = unseen(&ctx, "clusterserviceversions", ctx.create(&created)).await?;
    ctx.move_pin(&acorn, &["1.2.0"]).await?;
    ctx.never_released(&[&upgrade]).await?;
    ctx.held(&acorn.name, &upgrade, "Outdated").await.map(drop)
}

/// Another operator comes to use acorn's CRD, unseen, just before a policy asks for its deletion.
async fn keeps_a_crd(
    ctx: &TestContext,
    resource: &'static str,
    change: impl AsyncFnOnce(&Package, &str, Value) -> Result<Value>,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.olm().pause(&ctx.ns).await;
    let (crd, api) = create_crd(ctx, &acorn, "Widget", "widgets").await?;
    match resource {
        "subscriptions" => drop(share(ctx, &birch, &crd).await?),
        "customresourcedefinitions" => drop(ctx.create(&ctx.subscription(&birch)).await?),
        _ => {}
    }
    ctx.start_controller(&[]).await?;
    let _lag = unseen(ctx, resource, change(&birch, &crd, api)).await?;
    ctx.apply(&removing_crds(ctx, &acorn)).await?;
    ctx.until_policy(&acorn.name, "decided", |_| true).await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    ensure!(
        ctx.find(CRD, "", &crd).await?.is_some(),
        "the CRD was deleted"
    );
    Ok(())
}

async fn share(ctx: &TestContext, package: &Package, crd: &str) -> Result<Value> {
    ctx.patch(
        CRD,
        "",
        crd,
        json!({"metadata": {"labels": {objects::operator_label(&package.name, &ctx.ns): ""}}}),
    )
    .await
}

async fn subscriptions_a_crd_that_another_is_about_to_use_stays(ctx: TestContext) -> Result<()> {
    keeps_a_crd(&ctx, "subscriptions", async |birch, _, _| {
        ctx.create(&ctx.subscription(birch)).await
    })
    .await
}

async fn csvs_a_crd_that_another_has_come_to_require_stays(ctx: TestContext) -> Result<()> {
    keeps_a_crd(&ctx, "clusterserviceversions", async |birch, _, api| {
        ctx.create(&objects::installed_csv(
            &ctx.ns,
            &birch.bundle("1.0.0").property("olm.gvk.required", api),
        ))
        .await
    })
    .await
}

async fn crds_one_that_another_has_come_to_share_stays(ctx: TestContext) -> Result<()> {
    keeps_a_crd(&ctx, "customresourcedefinitions", async |birch, crd, _| {
        share(&ctx, birch, crd).await
    })
    .await
}

async fn groups_no_second_one_is_created(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.start_controller(&[]).await?;
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    let _lag = unseen(&ctx, "operatorgroups", ctx.create_group()).await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    assert_eq!(ctx.ever_created(OPERATOR_GROUP).len(), 1);
    Ok(())
}

async fn policies_a_check_from_earlier_in_the_pass_does_not_serve_a_later_plan(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    let (controller, upgrade) = (ctx.start_controller(&[]).await?, acorn.csv("1.1.0"));
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0", "1.1.0"]), &acorn, "1.0.0")
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let plan = ctx
        .create(&objects::install_plan(
            &ctx.ns,
            &ctx.catalog().bundles[1..],
            &[],
        ))
        .await?;
    ctx.create(&ctx.subscription(&birch)).await?;

    // The pass has checked the policies for this deletion, and is kept in the middle of it.
    let deletion = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("delete", "subscriptions"));
    ctx.apply(&forbidding(&ctx, &birch)).await?;
    deletion.hit().await?;
    let _lag = unseen(&ctx, "operatorpolicies", ctx.move_pin(&acorn, &["1.0.0"])).await?;
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        objects::waiting_on(&plan, &upgrade),
    )
    .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    drop(deletion);
    ctx.never_released(&[&upgrade]).await?;
    ctx.held(&acorn.name, &upgrade, "VersionNotAllowed")
        .await
        .map(drop)
}
