//! What the catalog says: its health, newer minor channels and deprecations.

use plangate_tests::*;

use crate::test_policy::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        the_sources_health_is_reported_and_counts_as_configured,
        newer_minor_channels_are_listed_and_count_as_configured,
        the_widest_deprecation_is_reported_and_counts_as_configured,
    ]
}

async fn the_sources_health_is_reported_and_counts_as_configured(ctx: TestContext) -> Result<()> {
    let (acorn, source) = (published(&ctx).await?, ctx.catalog().name);
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn))).await?;
    policy
        .shows("a healthy catalog", &[UNHEALTHY.not("CatalogSourcesFound")])
        .await?;
    policy.enforce().await?;
    policy
        .shows(
            "a healthy catalog",
            &[COMPLIANT, UNHEALTHY.not("CatalogSourcesFound")],
        )
        .await?;
    let entries = policy
        .lists(
            "a healthy catalog",
            CATALOG_SOURCE,
            &[(&source, "Compliant")],
        )
        .await?;
    assert!(entries[0]["properties"].is_null());

    ctx.edit_catalog(|catalog| catalog.health = Health::Unhealthy)
        .await?;
    policy
        .shows(
            "a broken catalog",
            &[COMPLIANT, UNHEALTHY.not("CatalogSourcesFoundUnhealthy")],
        )
        .await?;
    policy
        .rule("catalogSourceUnhealthy", "NonCompliant")
        .await?;
    policy
        .shows(
            "a broken catalog",
            &[NONCOMPLIANT, UNHEALTHY.is("CatalogSourcesFoundUnhealthy")],
        )
        .await?;
    policy
        .lists(
            "a broken catalog",
            CATALOG_SOURCE,
            &[(&source, "NonCompliant")],
        )
        .await?;

    let unknown = Type("CatalogSourcesUnknownState");
    ctx.patch_status(
        CATALOG_SOURCE,
        GLOBAL_NAMESPACE,
        &source,
        json!({"connectionState": null}),
    )
    .await?;
    policy
        .shows(
            "no state",
            &[NONCOMPLIANT, unknown.is("LastObservedUnknown")],
        )
        .await?;
    ctx.edit_catalog(|catalog| catalog.health = Health::Ready)
        .await?;
    policy
        .shows("a state again", &[COMPLIANT, unknown.not("AsExpected")])
        .await?;

    policy.rule("catalogSourceUnhealthy", "Compliant").await?;
    ctx.olm().withdraw(GLOBAL_NAMESPACE, &source).await?;
    policy
        .shows(
            "a missing catalog",
            &[UNHEALTHY.not("CatalogSourcesNotFound")],
        )
        .await?;
    policy
        .lists(
            "a missing catalog",
            CATALOG_SOURCE,
            &[(&source, "Compliant")],
        )
        .await
        .map(drop)
}

async fn newer_minor_channels_are_listed_and_count_as_configured(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let in_channel = |channel| acorn.bundle("1.0.0").in_channel(channel);
    ctx.publish(["stable-3.7", "stable-3.8", "fast-3.9", "stable-4.0"].map(in_channel))
        .await?;
    let policy = ctx
        .policy(&acorn)
        .spec(json!({"subscription": {"channel": "stable-3.8"}}));
    let policy = TestPolicy::installing(&ctx, policy, &acorn).await?;
    policy
        .rule("minorChannelUpgradeAvailable", "NonCompliant")
        .await?;
    policy
        .shows(
            "no newer minor channel",
            &[COMPLIANT, MINOR.is("Recommended")],
        )
        .await?;

    ctx.publish(["stable-3.9", "stable-3.10"].map(in_channel))
        .await?;
    let listed = "channels stable-3.10, stable-3.9";
    policy
        .shows(
            "newer minor channels",
            &[
                NONCOMPLIANT.saying(listed),
                MINOR.not("UpgradeAvailable").saying(listed),
            ],
        )
        .await?;
    policy
        .rule("minorChannelUpgradeAvailable", "Compliant")
        .await?;
    policy
        .shows(
            "newer minor channels",
            &[COMPLIANT, MINOR.is("UpgradeAvailable")],
        )
        .await?;
    policy.edit(json!({"upgradeApproval": "None"})).await?;
    policy
        .shows("no upgrades", &[MINOR.is("Skipped")])
        .await
        .map(drop)
}

async fn the_widest_deprecation_is_reported_and_counts_as_configured(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let channel = format!("{}/stable", acorn.name);
    ctx.edit_catalog(|catalog| {
        catalog.add([acorn.bundle("1.0.0").deprecated("this version has a flaw")]);
        catalog
            .deprecations
            .insert(acorn.name.clone(), "use birch".into());
        catalog
            .deprecations
            .insert(channel.clone(), "use fast".into());
    })
    .await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    policy
        .shows(
            "deprecations",
            &[UNDEPRECATED.not("PackageDeprecated").saying("use birch")],
        )
        .await?;
    ctx.edit_catalog(|catalog| drop(catalog.deprecations.remove(&acorn.name)))
        .await?;
    policy
        .shows(
            "deprecations",
            &[UNDEPRECATED.not("ChannelDeprecated").saying("use fast")],
        )
        .await?;
    ctx.edit_catalog(|catalog| catalog.deprecations.clear())
        .await?;
    let flawed = UNDEPRECATED.not("BundleDeprecated").saying("has a flaw");
    policy.shows("deprecations", &[COMPLIANT, flawed]).await?;

    policy.rule("deprecationsPresent", "NonCompliant").await?;
    policy
        .shows(
            "the verdict on deprecations",
            &[NONCOMPLIANT.saying("has a flaw"), flawed],
        )
        .await?;
    policy.rule("deprecationsPresent", "Compliant").await?;
    policy
        .shows("the verdict on deprecations", &[COMPLIANT, flawed])
        .await
        .map(drop)
}
