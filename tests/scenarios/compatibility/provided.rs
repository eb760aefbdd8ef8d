//! An operator that already serves the namespace from another.

use plangate_tests::*;

use crate::subject::*;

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
async fn provide(w: &World, package: &Package) -> Result<(World, Subject)> {
    let first = elsewhere(w, "first").await?;
    w.olm().copy_csvs(&first.ns, &w.ns).await;
    let policy = Subject::installing(
        &first,
        objects::policy(&first.ns, package, &w.catalog()),
        package,
    )
    .await?;
    w.until_object(CSV, &package.csv("1.0.0"), "a copy", |_| true)
        .await?;
    Ok((first, policy))
}

async fn nothing_is_created_until_the_providing_operator_goes(w: World) -> Result<()> {
    let acorn = published(&w).await?;
    let (first, provider) = provide(&w, &acorn).await?;
    let policy = Subject::deliver(&w, w.policy(&acorn)).await?;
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
    w.move_pin(&acorn, &["2.0.0"]).await?;
    policy
        .shows(
            "another version",
            &[NONCOMPLIANT, INSTALLED.not("UnapprovedVersion")],
        )
        .await?;
    never_created(&w, "a copied CSV", &[OPERATOR_GROUP, SUBSCRIPTION, PLAN]).await?;
    provider
        .shows(
            "one install for all namespaces",
            &[COMPLIANT, INSTALLED.is("InstallSucceeded")],
        )
        .await?;

    provider
        .edit(json!({"complianceType": "mustnothave"}))
        .await?;
    w.until_subscription(&acorn, "created once the provider has gone", |_| true)
        .await
        .map(drop)
}

async fn only_a_subscription_of_ours_that_never_installed_gives_way(w: World) -> Result<()> {
    let (acorn, by_hand) = (published(&w).await?, elsewhere(&w, "by-hand").await?);
    for world in [&w, &by_hand] {
        w.olm().pause(&world.ns).await;
    }
    w.create(&objects::subscription(&by_hand.ns, &acorn, &w.catalog()))
        .await?;
    let adopter =
        Subject::deliver(&by_hand, objects::policy(&by_hand.ns, &acorn, &w.catalog())).await?;
    let creator = Subject::deliver(&w, w.policy(&acorn)).await?;
    for world in [&w, &by_hand] {
        world
            .until_subscription(&acorn, "governed", |subscription| {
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

    provide(&w, &acorn).await?;
    w.until(
        "one install for all namespaces: no Subscription",
        || async { Ok(w.list(SUBSCRIPTION, &w.ns).await?.is_empty()) },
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
        w.list(OPERATOR_GROUP, &w.ns).await?.len(),
        1,
        "an earlier OperatorGroup survives"
    );
    assert_eq!(
        w.list(SUBSCRIPTION, &by_hand.ns).await?.len(),
        1,
        "a person's Subscription stays"
    );
    Ok(())
}
