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

async fn a_dependency_upgrades_without_its_parent_only_under_follow(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.install(&w.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    let released = |s: &Value| {
        s.annotation("olm.generated-by").is_none()
            && s.annotation("plangate/generated-by").is_some()
    };
    let generated = w
        .until_subscription(&birch, "marked as ours", released)
        .await?;
    let early =
        |c: &Change| released(&c.object) && c.object.text("/status/installedCSV").is_empty();
    ensure!(
        !w.changes(SUBSCRIPTION).iter().any(early),
        "OLM's mark was taken before the install"
    );

    w.publish([birch.bundle("1.1.0")]).await?;
    w.held(&acorn.name, &birch.csv("1.1.0"), "DependencyNotAllowed")
        .await?;
    w.event(generated.name(), "Held").await?;
    w.edit_policy(
        &acorn,
        json!({"dependencies": "Follow", "upgradeApproval": "None"}),
    )
    .await?;
    w.held(&acorn.name, &birch.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    w.never_released(&[&birch.csv("1.1.0")]).await?;
    w.edit_policy(&acorn, json!({"upgradeApproval": "Automatic"}))
        .await?;
    w.installed(&birch, "1.1.0").await
}

async fn dependencies_none_holds_a_dependency_until_it_has_a_policy(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.apply(&w.policy(&acorn).spec(json!({"dependencies": "None"})))
        .await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "DependencyNotAllowed")
        .await?;
    w.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    w.install(&w.policy(&birch), &birch, "1.0.0").await?;
    w.installed(&acorn, "1.0.0").await?;
    assert_eq!(w.ever_created(SUBSCRIPTION).len(), 2);
    Ok(())
}

async fn a_policy_that_arrives_while_its_package_is_installed_as_a_dependency_adopts_it(
    w: World,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.olm().pause(&w.ns).await;
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
        birch.bundle("1.1.0"),
    ])
    .await?;
    w.apply(&w.policy(&acorn).spec(json!({"dependencies": "None"})))
        .await?;
    w.until_subscription(&acorn, "created", |_| true).await?;
    w.olm().settle(&w.ns).await?;
    w.edit_policy(&acorn, json!({"dependencies": "Required"}))
        .await?;
    let plan = w
        .until_any(PLAN, "an approved plan", |plan| {
            plan["spec"]["approved"] == true
        })
        .await?;
    w.apply(
        &w.policy(&birch)
            .spec(json!({"subscription": {"startingCSV": birch.csv("1.0.0")}})),
    )
    .await?;
    let waits = |policy: &Value| {
        policy
            .condition("SubscriptionCompliant")
            .text("/message")
            .contains(plan.name())
    };
    w.until_policy(&birch.name, "waiting for the plan", waits)
        .await?;

    // What the plan's step creates, before OLM has linked it to the plan.
    let marked = json!({"metadata": {"annotations": {"olm.generated-by": plan.name()}}});
    let generated = w
        .subscription(&birch)
        .named(plan.text("/status/plan/0/resource/name"))
        .with(marked);
    w.create(&generated.spec(json!({"startingCSV": birch.csv("1.1.0")})))
        .await?;
    let adopted = w
        .until_subscription(&birch, "adopted", |s| s["metadata"]["labels"].is_object())
        .await?;
    assert_eq!(adopted["spec"]["startingCSV"], birch.csv("1.1.0"));
    w.olm().resume(&w.ns).await;
    w.installed(&birch, "1.1.0").await?;
    w.until_policy(&birch.name, "Compliant", |policy| {
        policy["status"]["compliant"] == "Compliant"
    })
    .await?;
    assert_eq!(w.ever_created(SUBSCRIPTION).len(), 2);
    Ok(())
}

async fn an_automatic_neighbor_upgrades_only_under_allow_automatic(w: World) -> Result<()> {
    let [acorn, birch, cedar] = w.packages(["acorn", "birch", "cedar"]);
    w.prepare([
        acorn.bundle("1.0.0"),
        birch.bundle("1.0.0"),
        cedar.bundle("1.0.0"),
    ])
    .await?;
    w.create(
        &w.subscription(&birch)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    w.installed(&birch, "1.0.0").await?;
    w.install(&w.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    let event = w.event(&birch.name, "Held").await?;
    ensure!(event.text("/message").contains("AllowAutomatic"), "{event}");
    w.never_released(&[&birch.csv("1.1.0")]).await?;
    w.edit_policy(&acorn, json!({"neighbors": "AllowAutomatic"}))
        .await?;
    w.installed(&birch, "1.1.0").await?;
    // A neighbor that says Manual still waits for a person.
    w.create(&w.subscription(&cedar)).await?;
    w.event(&cedar.name, "Held").await?;
    w.never_released(&[&cedar.csv("1.0.0")]).await
}

async fn a_suite_installs_the_subscriptions_that_it_owns_and_no_others(w: World) -> Result<()> {
    let [suite, birch, cedar, stranger] = w.packages(["suite", "birch", "cedar", "stranger"]);
    w.prepare([&suite, &birch, &cedar, &stranger].map(|package| package.bundle("1.0.0")))
        .await?;
    let parts = json!({"parts": [birch.name, "cedar-*"]});
    w.install(&w.pinned(&suite, &["1.0.0"]).spec(parts), &suite, "1.0.0")
        .await?;
    let owners = [
        w.get(SUBSCRIPTION, &w.ns, &suite.name).await?,
        w.get(CSV, &w.ns, &suite.csv("1.0.0")).await?,
    ];
    for (part, owner) in [&birch, &cedar].into_iter().zip(owners) {
        let owned = json!({"metadata": {"ownerReferences": [objects::owner_reference(&owner)]}});
        w.create(&w.subscription(part).with(owned)).await?;
        w.installed(part, "1.0.0").await?;
    }
    w.create(&w.subscription(&stranger)).await?;
    w.event(&stranger.name, "Held").await?;
    w.never_released(&[&stranger.csv("1.0.0")]).await
}
