//! InstallPlans, and the CSV and Deployments that they lead to.

use plangate_tests::*;

use crate::test_policy::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_plan_goes_from_unresolvable_through_waiting_to_complete,
        an_unpinned_policy_installs_the_head,
        a_pin_installs_its_newest_version_and_an_excluded_one_is_unapproved,
        a_plan_for_two_operators_waits_for_the_second_policy,
        a_dependency_that_its_own_policy_pins_or_a_person_subscribed_to_is_held,
        a_missing_or_scaled_down_deployment_is_unavailable,
        an_approved_plan_is_reported_until_olm_has_run_it,
    ]
}

const SETTLED: Expected = PLANNED.is("NoInstallPlansRequiringApproval");
const WAITING: Expected = PLANNED.is("InstallPlanRequiresApproval");

async fn a_plan_goes_from_unresolvable_through_waiting_to_complete(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let (first, next) = (acorn.csv("1.0.0"), acorn.csv("1.1.0"));
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    let starting = |csv: &str| json!({"subscription": {"startingCSV": csv}});
    let policy =
        TestPolicy::deliver(&ctx, ctx.policy(&acorn).spec(starting(&acorn.csv("0.0.1")))).await?;
    let unresolvable = SUBSCRIBED
        .not("ConstraintsNotSatisfiable")
        .saying("startingCSV");
    policy
        .shows(
            "a starting CSV that does not exist",
            &[unresolvable, PLANNED.is("NoInstallPlansFound")],
        )
        .await?;
    policy
        .lists(
            "a starting CSV that does not exist",
            PLAN,
            &[("-", "Compliant")],
        )
        .await?;

    policy
        .edit(starting(&first).with(json!({"remediationAction": "inform"})))
        .await?;
    policy
        .shows(
            "a waiting plan, informing",
            &[SUBSCRIBED.not("SubscriptionMismatch")],
        )
        .await?;
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"spec": {"startingCSV": first}}),
    )
    .await?;
    let plan = ctx.pending_plan(&[&first]).await?;
    policy
        .shows("a waiting plan, informing", &[WAITING.saying(&first)])
        .await?;
    policy
        .lists(
            "a waiting plan, informing",
            PLAN,
            &[(plan.name(), "Compliant")],
        )
        .await?;
    policy.rule("upgradesAvailable", "NonCompliant").await?;
    policy
        .shows(
            "a waiting plan, informing",
            &[PLANNED.not("InstallPlanRequiresApproval")],
        )
        .await?;
    policy
        .lists(
            "a waiting plan, informing",
            PLAN,
            &[(plan.name(), "NonCompliant")],
        )
        .await?;
    policy.rule("upgradesAvailable", "Compliant").await?;

    policy
        .edit(json!({"remediationAction": "enforce", "versions": [first]}))
        .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    let refusal = ctx.held(&policy.name, &next, "VersionNotAllowed").await?;
    let held = [
        COMPLIANT,
        WAITING.saying(refusal.text("/message")),
        PROGRESSING.not("Held"),
        DEGRADED.not("AsExpected"),
    ];
    policy.shows("an unlisted upgrade", &held).await?;

    policy
        .edit(json!({"upgradeApproval": "None", "versions": [first, next]}))
        .await?;
    ctx.held(&policy.name, &next, "UpgradesDisabled").await?;
    policy
        .shows("upgrades turned off", &[WAITING.saying(&next)])
        .await?;
    ctx.never_released(&[&next]).await?;

    let plan = ctx.pending_plan(&[&next]).await?;
    policy.edit(json!({"upgradeApproval": "Automatic"})).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    policy
        .shows("upgrades turned on again", &[COMPLIANT, SETTLED])
        .await?;
    let entries = policy
        .lists(
            "upgrades turned on again",
            PLAN,
            &[(plan.name(), "Compliant")],
        )
        .await?;
    assert!(
        entries[0].text("/reason").contains("Complete"),
        "upgrades turned on again: {entries:?}"
    );
    Ok(())
}

async fn an_unpinned_policy_installs_the_head(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish(acorn.bundles(&["0.9.0", "1.0.0"])).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    let at_rest = [
        AVAILABLE.is("AsExpected"),
        PROGRESSING.not("AsExpected"),
        DEGRADED.not("AsExpected"),
    ];
    policy
        .shows(
            "an unpinned install",
            &[COMPLIANT, SETTLED, UNDEPRECATED.is("Recommended")],
        )
        .await?;
    let status = policy.shows("an unpinned install", &at_rest).await?;
    assert_eq!(status["status"]["installedCSV"], acorn.csv("1.0.0"));
    ctx.until_subscription(&acorn, "Automatic", |s| {
        s["spec"]["installPlanApproval"] == "Automatic"
    })
    .await
    .map(drop)
}

async fn a_pin_installs_its_newest_version_and_an_excluded_one_is_unapproved(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish(acorn.bundles(&["0.9.0", "1.0.0", "1.1.0"]))
        .await?;
    let policy =
        TestPolicy::installing(&ctx, ctx.pinned(&acorn, &["0.9.0", "1.0.0"]), &acorn).await?;
    let installed = acorn.csv("1.0.0");
    let running = [
        INSTALLED.is("InstallSucceeded").saying(&installed),
        DEPLOYED.is("DeploymentsAvailable"),
    ];
    policy.shows("a pinned install", &running).await?;
    policy
        .lists("a pinned install", CSV, &[(&installed, "Compliant")])
        .await?;
    policy
        .lists(
            "a pinned install",
            DEPLOYMENT,
            &[(&acorn.name, "Compliant")],
        )
        .await?;

    // The live Subscription's startingCSV is the installed one, and does not count.
    ctx.move_pin(&acorn, &["0.9.0"]).await?;
    policy
        .shows(
            "the installed version is unlisted",
            &[NONCOMPLIANT, INSTALLED.not("UnapprovedVersion")],
        )
        .await?;
    policy
        .lists(
            "the installed version is unlisted",
            CSV,
            &[(&installed, "NonCompliant")],
        )
        .await?;
    ctx.never_released(&[&acorn.csv("0.9.0"), &acorn.csv("1.1.0")])
        .await
}

/// Subscribes by hand, and waits until one plan holds 1.0.0 of both.
pub async fn share_a_plan(ctx: &TestContext, [acorn, birch]: &[Package; 2]) -> Result<Value> {
    ctx.olm().pause(&ctx.ns).await;
    for package in [acorn, birch] {
        ctx.create(&ctx.subscription(package)).await?;
    }
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.pending_plan(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await
}

async fn a_plan_for_two_operators_waits_for_the_second_policy(ctx: TestContext) -> Result<()> {
    let both @ [acorn, birch] = &ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    share_a_plan(&ctx, both).await?;
    let frozen = |package| ctx.policy(package).spec(json!({"upgradeApproval": "None"}));
    let policy = TestPolicy::deliver(&ctx, frozen(acorn)).await?;
    let unvouched = ctx
        .held(&policy.name, &birch.csv("1.0.0"), "NoPolicy")
        .await?;
    policy
        .shows(
            "a shared plan",
            &[WAITING.saying(unvouched.text("/message"))],
        )
        .await?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await?;
    TestPolicy::installing(&ctx, frozen(birch), birch).await?;
    policy
        .shows("a shared plan", &[COMPLIANT, SETTLED])
        .await
        .map(drop)
}

async fn a_dependency_that_its_own_policy_pins_or_a_person_subscribed_to_is_held(
    ctx: TestContext,
) -> Result<()> {
    let both @ [acorn, birch] = &ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    share_a_plan(&ctx, both).await?;
    ctx.apply(&ctx.policy(acorn)).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "NoPolicy")
        .await?;
    ctx.apply(&ctx.pinned(birch, &["2.0.0"])).await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "VersionNotAllowed")
        .await?;
    ctx.never_released(&[&birch.csv("1.0.0")]).await
}

async fn a_missing_or_scaled_down_deployment_is_unavailable(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    ctx.olm().pause(&ctx.ns).await;
    let replicas = async |count: u8| {
        let status = json!({"replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count});
        ctx.patch_status(DEPLOYMENT, &ctx.ns, &acorn.name, status)
            .await
    };
    let down = [
        NONCOMPLIANT,
        DEPLOYED.not("DeploymentsUnavailable").saying(&acorn.name),
    ];
    replicas(0).await?;
    policy.shows("scaled down", &down).await?;
    replicas(1).await?;
    policy.shows("scaled up", &[COMPLIANT]).await?;
    ctx.delete(DEPLOYMENT, &ctx.ns, &acorn.name).await?;
    policy.shows("missing", &down).await?;
    policy.rule("deploymentsUnavailable", "Compliant").await?;
    let tolerated = [
        COMPLIANT,
        DEPLOYED.is("DeploymentsUnavailable"),
        AVAILABLE.not("DeploymentsUnavailable"),
    ];
    policy.shows("tolerated", &tolerated).await?;
    policy
        .lists("tolerated", DEPLOYMENT, &[(&acorn.name, "Compliant")])
        .await
        .map(drop)
}

async fn an_approved_plan_is_reported_until_olm_has_run_it(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy =
        TestPolicy::installing(&ctx, ctx.pinned(&acorn, &["1.0.0", "1.1.0"]), &acorn).await?;
    policy.shows("installed", &[SETTLED]).await?;
    ctx.olm().pause(&ctx.ns).await;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let plan = ctx.offer(&[&acorn.csv("1.1.0")]).await?;
    let under_way = [
        PLANNED.is("InstallPlanApproved"),
        PROGRESSING.is("Upgrading"),
        AVAILABLE.is("AsExpected"),
    ];
    assert_eq!(
        policy.shows("approved", &under_way).await?["status"]["pendingCSV"],
        acorn.csv("1.1.0")
    );
    ctx.patch_status(PLAN, &ctx.ns, plan.name(), json!({"phase": "Installing"}))
        .await?;
    policy
        .shows(
            "installing",
            &[NONCOMPLIANT, PLANNED.not("InstallPlansInstalling")],
        )
        .await?;
    ctx.olm().resume(&ctx.ns).await;
    policy
        .shows(
            "complete",
            &[COMPLIANT, SETTLED, PROGRESSING.not("AsExpected")],
        )
        .await
        .map(drop)
}
