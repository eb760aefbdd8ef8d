//! Operators that have no policy of their own: dependencies, the parts of a suite, and Automatic
//! neighbors.

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_dependency_upgrades_without_its_parent_only_under_follow,
        dependencies_none_holds_a_dependency_until_it_has_a_policy,
        a_policy_that_arrives_while_its_package_is_installed_as_a_dependency_adopts_it,
        an_automatic_neighbor_upgrades_only_under_allow_automatic,
        a_suite_installs_the_subscriptions_that_it_owns_and_no_others,
    ]
}

async fn a_dependency_upgrades_without_its_parent_only_under_follow(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let released = |s: &Value| {
        s.annotation("olm.generated-by").is_none()
            && s.annotation("plangate/generated-by").is_some()
    };
    let generated = ctx
        .until_subscription(&birch, "marked as ours", released)
        .await?;
    let early =
        |c: &Change| released(&c.object) && c.object.text("/status/installedCSV").is_empty();
    ensure!(
        !ctx.changes(SUBSCRIPTION).iter().any(early),
        "OLM's mark was taken before the install"
    );

    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.held(&acorn.name, &birch.csv("1.1.0"), "DependencyNotAllowed")
        .await?;
    ctx.event(generated.name(), "Held").await?;
    ctx.edit_policy(
        &acorn,
        json!({"dependencies": "Follow", "upgradeApproval": "None"}),
    )
    .await?;
    ctx.held(&acorn.name, &birch.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    ctx.never_released(&[&birch.csv("1.1.0")]).await?;
    ctx.edit_policy(&acorn, json!({"upgradeApproval": "Automatic"}))
        .await?;
    ctx.installed(&birch, "1.1.0").await
}

async fn dependencies_none_holds_a_dependency_until_it_has_a_policy(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.apply(&ctx.policy(&acorn).spec(json!({"dependencies": "None"})))
        .await?;
    ctx.held(&acorn.name, &birch.csv("1.0.0"), "DependencyNotAllowed")
        .await?;
    ctx.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    ctx.install(&ctx.policy(&birch), &birch, "1.0.0").await?;
    ctx.installed(&acorn, "1.0.0").await?;
    assert_eq!(ctx.ever_created(SUBSCRIPTION).len(), 2);
    Ok(())
}

async fn a_policy_that_arrives_while_its_package_is_installed_as_a_dependency_adopts_it(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
        birch.bundle("1.1.0"),
    ])
    .await?;
    ctx.apply(&ctx.policy(&acorn).spec(json!({"dependencies": "None"})))
        .await?;
    ctx.until_subscription(&acorn, "created", |_| true).await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.edit_policy(&acorn, json!({"dependencies": "Required"}))
        .await?;
    let plan = ctx
        .until_any(PLAN, "an approved plan", |plan| {
            plan["spec"]["approved"] == true
        })
        .await?;
    ctx.apply(
        &ctx.policy(&birch)
            .spec(json!({"subscription": {"startingCSV": birch.csv("1.0.0")}})),
    )
    .await?;
    let waits = |policy: &Value| {
        policy
            .condition("SubscriptionCompliant")
            .text("/message")
            .contains(plan.name())
    };
    ctx.until_policy(&birch.name, "waiting for the plan", waits)
        .await?;

    // What the plan's step creates, before OLM has linked it to the plan.
    let marked = json!({"metadata": {"annotations": {"olm.generated-by": plan.name()}}});
    let generated = ctx
        .subscription(&birch)
        .named(plan.text("/status/plan/0/resource/name"))
        .with(marked);
    ctx.create(&generated.spec(json!({"startingCSV": birch.csv("1.1.0")})))
        .await?;
    let adopted = ctx
        .until_subscription(&birch, "adopted", |s| s["metadata"]["labels"].is_object())
        .await?;
    assert_eq!(adopted["spec"]["startingCSV"], birch.csv("1.1.0"));
    ctx.olm().resume(&ctx.ns).await;
    ctx.installed(&birch, "1.1.0").await?;
    ctx.until_policy(&birch.name, "Compliant", |policy| {
        policy["status"]["compliant"] == "Compliant"
    })
    .await?;
    assert_eq!(ctx.ever_created(SUBSCRIPTION).len(), 2);
    Ok(())
}

async fn an_automatic_neighbor_upgrades_only_under_allow_automatic(ctx: TestContext) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    ctx.prepare([
        acorn.bundle("1.0.0"),
        birch.bundle("1.0.0"),
        cedar.bundle("1.0.0"),
    ])
    .await?;
    ctx.create(
        &ctx.subscription(&birch)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    ctx.installed(&birch, "1.0.0").await?;
    ctx.install(&ctx.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    let event = ctx.event(&birch.name, "Held").await?;
    ensure!(event.text("/message").contains("AllowAutomatic"), "{event}");
    ctx.never_released(&[&birch.csv("1.1.0")]).await?;
    ctx.edit_policy(&acorn, json!({"neighbors": "AllowAutomatic"}))
        .await?;
    ctx.installed(&birch, "1.1.0").await?;
    // A neighbor that says Manual still waits for a person.
    ctx.create(&ctx.subscription(&cedar)).await?;
    ctx.event(&cedar.name, "Held").await?;
    ctx.never_released(&[&cedar.csv("1.0.0")]).await
}

async fn a_suite_installs_the_subscriptions_that_it_owns_and_no_others(
    ctx: TestContext,
) -> Result<()> {
    let [suite, birch, cedar, stranger] = ctx.packages(["suite", "birch", "cedar", "stranger"]);
    ctx.prepare([&suite, &birch, &cedar, &stranger].map(|package| package.bundle("1.0.0")))
        .await?;
    let parts = json!({"parts": [birch.name, "cedar-*"]});
    ctx.install(&ctx.pinned(&suite, &["1.0.0"]).spec(parts), &suite, "1.0.0")
        .await?;
    let owners = [
        ctx.get(SUBSCRIPTION, &ctx.ns, &suite.name).await?,
        ctx.get(CSV, &ctx.ns, &suite.csv("1.0.0")).await?,
    ];
    for (part, owner) in [&birch, &cedar].into_iter().zip(owners) {
        let owned = json!({"metadata": {"ownerReferences": [objects::owner_reference(&owner)]}});
        ctx.create(&ctx.subscription(part).with(owned)).await?;
        ctx.installed(part, "1.0.0").await?;
    }
    ctx.create(&ctx.subscription(&stranger)).await?;
    ctx.event(&stranger.name, "Held").await?;
    ctx.never_released(&[&stranger.csv("1.0.0")]).await
}
