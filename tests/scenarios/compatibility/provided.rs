//! An operator that already serves the namespace from another.

use plangate_tests::*;

use crate::test_policy::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        nothing_is_created_until_the_providing_operator_goes,
        only_a_subscription_of_ours_that_never_installed_gives_way,
    ]
}

const PROVIDED: [Expected; 8] = [
    COMPLIANT,
    GROUP.is("ExistingInstallation"),
    SUBSCRIBED.is("ExistingInstallation"),
    PLANNED.is("ExistingInstallation"),
    CRDS.is("ExistingInstallation"),
    DEPLOYED.is("ExistingInstallation"),
    UNHEALTHY.not("ExistingInstallation"),
    INSTALLED.is("Copied"),
];

/// Installs the operator for all namespaces in another one, with a copy of its CSV here.
async fn provide(ctx: &TestContext, package: &Package) -> Result<(TestContext, TestPolicy)> {
    let first = another_namespace(ctx, "first").await?;
    ctx.olm().copy_csvs(&first.ns, &ctx.ns).await;
    let policy = TestPolicy::installing(
        &first,
        objects::policy(&first.ns, package, &ctx.catalog()),
        package,
    )
    .await?;
    ctx.until_object(CSV, &package.csv("1.0.0"), "a copy", |_| true)
        .await?;
    Ok((first, policy))
}

async fn nothing_is_created_until_the_providing_operator_goes(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let (first, provider) = provide(&ctx, &acorn).await?;
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn)).await?;
    policy.shows("a copied CSV", &PROVIDED).await?;
    policy
        .shows(
            "a copied CSV",
            &[SUBSCRIBED.is("ExistingInstallation").saying(&first.ns)],
        )
        .await?;
    let entries = policy
        .lists("a copied CSV", CSV, &[(&acorn.csv("1.0.0"), "Compliant")])
        .await?;
    assert_eq!(entries[0]["reason"], "Copied", "a copied CSV");

    policy.rule("deprecationsPresent", "NonCompliant").await?;
    policy
        .rule("minorChannelUpgradeAvailable", "NonCompliant")
        .await?;
    policy
        .shows(
            "a copy under strict settings",
            &[
                COMPLIANT,
                UNDEPRECATED.is("Recommended"),
                MINOR.is("Recommended"),
            ],
        )
        .await?;
    ctx.move_pin(&acorn, &["2.0.0"]).await?;
    policy
        .shows(
            "another version",
            &[NONCOMPLIANT, INSTALLED.not("UnapprovedVersion")],
        )
        .await?;
    never_created(&ctx, "a copied CSV", &[OPERATOR_GROUP, SUBSCRIPTION, PLAN]).await?;
    provider
        .shows(
            "one install for all namespaces",
            &[COMPLIANT, INSTALLED.is("InstallSucceeded")],
        )
        .await?;

    provider
        .edit(json!({"complianceType": "mustnothave"}))
        .await?;
    ctx.until_subscription(&acorn, "created once the provider has gone", |_| true)
        .await
        .map(drop)
}

async fn only_a_subscription_of_ours_that_never_installed_gives_way(
    ctx: TestContext,
) -> Result<()> {
    let (acorn, by_hand) = (
        published(&ctx).await?,
        another_namespace(&ctx, "by-hand").await?,
    );
    for each in [&ctx, &by_hand] {
        ctx.olm().pause(&each.ns).await;
    }
    ctx.create(&objects::subscription(&by_hand.ns, &acorn, &ctx.catalog()))
        .await?;
    let adopter = TestPolicy::deliver(
        &by_hand,
        objects::policy(&by_hand.ns, &acorn, &ctx.catalog()),
    )
    .await?;
    let creator = TestPolicy::deliver(&ctx, ctx.policy(&acorn)).await?;
    for each in [&ctx, &by_hand] {
        each.until_subscription(&acorn, "governed", |subscription| {
            subscription.label(MANAGED).is_some()
        })
        .await?;
    }
    creator
        .lists(
            "one install for all namespaces",
            DEPLOYMENT,
            &[("-", "Inapplicable")],
        )
        .await?;

    provide(&ctx, &acorn).await?;
    ctx.until(
        "one install for all namespaces: no Subscription",
        || async { Ok(ctx.list(SUBSCRIPTION, &ctx.ns).await?.is_empty()) },
    )
    .await?;
    for policy in [&creator, &adopter] {
        let status = policy
            .shows("one install for all namespaces", &PROVIDED)
            .await?;
        let entries = status.items("/status/relatedObjects");
        assert!(
            entries
                .iter()
                .all(|entry| entry["compliant"] != "NonCompliant"),
            "{entries:?}"
        );
    }
    assert_eq!(
        ctx.list(OPERATOR_GROUP, &ctx.ns).await?.len(),
        1,
        "an earlier OperatorGroup survives"
    );
    assert_eq!(
        ctx.list(SUBSCRIPTION, &by_hand.ns).await?.len(),
        1,
        "a person's Subscription stays"
    );
    Ok(())
}
