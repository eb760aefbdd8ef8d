//! OLM's silent and cryptic states, in plain words with a remedy. Those of OperatorGroups are with
//! the groups.

use plangate_tests::*;

use crate::{plans::share_a_plan, test_policy::*};

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_failed_plan_blames_only_the_operator_whose_steps_did_not_finish,
        a_failed_unpack_is_explained,
        an_unreachable_catalog_that_nobody_uses_is_named,
        an_unlisted_step_on_the_way_to_a_listed_version_is_explained,
        conditions_that_olm_has_left_behind_are_not_believed,
        olms_shuffled_clauses_do_not_flood_the_history,
    ]
}

async fn a_failed_plan_blames_only_the_operator_whose_steps_did_not_finish(
    ctx: TestContext,
) -> Result<()> {
    let both @ [acorn, birch] = &ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0"),
        birch.bundle("1.0.0").defect(Defect::BrokenStep),
    ])
    .await?;
    let plan = share_a_plan(&ctx, both).await?;
    let (sound, broken) = (
        TestPolicy::deliver(&ctx, ctx.policy(acorn)).await?,
        TestPolicy::deliver(&ctx, ctx.policy(birch)).await?,
    );
    broken
        .shows(
            "a failed step",
            &[
                NONCOMPLIANT,
                PLANNED.not("InstallPlanFailed").saying("99999"),
            ],
        )
        .await?;
    broken
        .lists("a failed step", PLAN, &[(plan.name(), "NonCompliant")])
        .await?;
    ctx.hold(&broken.name, "UpgradeFailed", plan.name()).await?;
    let status = sound
        .shows(
            "a neighbor's step",
            &[COMPLIANT, PLANNED.is("NoInstallPlansRequiringApproval")],
        )
        .await?;
    assert_eq!(status["status"]["holds"], Value::Null);
    Ok(())
}

async fn a_failed_unpack_is_explained(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0").defect(Defect::FailedUnpack)])
        .await?;
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn)).await?;
    policy
        .is_blocked("cannot unpack", "pull the bundle image")
        .await?;
    policy
        .shows(
            "a failed unpack",
            &[NONCOMPLIANT, PROGRESSING.not("OlmBlocked").saying("unpack")],
        )
        .await
        .map(drop)
}

async fn an_unreachable_catalog_that_nobody_uses_is_named(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.olm()
        .publish(Catalog {
            health: Health::Unreachable,
            ..Catalog::new(&ctx.ns, "unused")
        })
        .await?;
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn)).await?;
    policy
        .is_blocked(&format!("{}/unused", ctx.ns), "repair or delete")
        .await?;
    policy
        .shows(
            "an unreachable catalog",
            &[SUBSCRIBED.not("ErrorPreventedResolution")],
        )
        .await?;
    ctx.olm().withdraw(&ctx.ns, "unused").await?;
    policy
        .shows("the catalog gone", &[COMPLIANT])
        .await
        .map(drop)
}

async fn an_unlisted_step_on_the_way_to_a_listed_version_is_explained(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy =
        TestPolicy::installing(&ctx, ctx.pinned(&acorn, &["1.0.0", "1.2.0"]), &acorn).await?;
    ctx.publish(acorn.bundles(&["1.1.0", "1.2.0"])).await?;
    let (step, goal) = (acorn.csv("1.1.0"), acorn.csv("1.2.0"));
    let explains = |hold: &Value| {
        hold["csv"] == step
            && hold.text("/message").contains(&goal)
            && hold.text("/remedy").contains(&step)
    };
    ctx.until_policy(&policy.name, "the gap explained", |p| {
        p.items("/status/holds").iter().any(explains)
    })
    .await
    .map(drop)
}

/// Installs an operator, and then stops OLM so that the scenario can write its conditions.
async fn frozen(ctx: &TestContext) -> Result<(Package, TestPolicy)> {
    let acorn = published(ctx).await?;
    let policy = TestPolicy::installing(ctx, ctx.pinned(&acorn, &["1.0.0"]), &acorn).await?;
    policy
        .shows("the install", &[PROGRESSING.not("AsExpected")])
        .await?;
    ctx.olm().pause(&ctx.ns).await;
    Ok((acorn, policy))
}

/// Gives the Subscription true conditions, by type, reason and message.
async fn raise(ctx: &TestContext, package: &Package, conditions: &[[&str; 3]]) -> Result<()> {
    let condition = |[kind, reason, message]: &[&str; 3]| json!({"type": kind, "status": "True", "reason": reason, "message": message});
    let conditions: Vec<_> = conditions.iter().map(condition).collect();
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &package.name,
        json!({"conditions": conditions}),
    )
    .await?;
    // Once the controller has put the label back, it has seen the conditions.
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &package.name,
        json!({"metadata": {"labels": {MANAGED: null}}}),
    )
    .await?;
    ctx.until_subscription(package, "labeled again", |subscription| {
        subscription.label(MANAGED).is_some()
    })
    .await
    .map(drop)
}

async fn conditions_that_olm_has_left_behind_are_not_believed(ctx: TestContext) -> Result<()> {
    let (acorn, policy) = frozen(&ctx).await?;
    let replaced = format!(
        "constraints not satisfiable: subscription {} exists, clusterserviceversion {} exists and is not referenced \
         by a subscription",
        acorn.name,
        acorn.csv("0.9.0"),
    );
    let stale = [
        ["BundleUnpacking", "UnpackingInProgress", ""],
        ["InstallPlanPending", "RequiresApproval", ""],
        [
            "BundleUnpackFailed",
            "EnsureInstallPlanFailed",
            "error ensuring InstallPlan: the object has been modified",
        ],
        ["ResolutionFailed", "ConstraintsNotSatisfiable", &replaced],
    ];
    raise(&ctx, &acorn, &stale).await?;
    policy.edit(json!({"severity": "low"})).await?;
    let status = policy
        .shows(
            "stale conditions",
            &[COMPLIANT, PROGRESSING.not("AsExpected")],
        )
        .await?;
    assert_eq!(status["status"]["holds"], Value::Null);
    Ok(())
}

async fn olms_shuffled_clauses_do_not_flood_the_history(ctx: TestContext) -> Result<()> {
    let (acorn, policy) = frozen(&ctx).await?;
    let [exists, lacks] = [
        format!("subscription {} exists", acorn.name),
        "no operators found in channel x".to_owned(),
    ];
    let failing = async |severity: &str, message: String| {
        raise(
            &ctx,
            &acorn,
            &[["ResolutionFailed", "ConstraintsNotSatisfiable", &message]],
        )
        .await?;
        policy.edit(json!({"severity": severity})).await?;
        policy
            .shows(
                "a failed resolution",
                &[SUBSCRIBED.not("ConstraintsNotSatisfiable")],
            )
            .await
    };
    let first = failing(
        "low",
        format!("constraints not satisfiable: {exists}, {lacks}"),
    )
    .await?;
    let second = failing(
        "high",
        format!("constraints not satisfiable: {lacks}, {exists}"),
    )
    .await?;
    assert_eq!(second["status"]["history"], first["status"]["history"]);
    Ok(())
}
