//! What makes a policy invalid, and where its defaults come from.

use plangate_tests::*;

use crate::test_policy::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_package_name_alone_installs_and_stays_valid_when_the_manifest_goes,
        defaults_are_refused_from_a_catalog_other_than_the_stated_one,
        of_two_catalogs_the_stated_one_gives_the_defaults_and_none_is_guessed,
        a_new_default_channel_does_not_move_a_subscription,
        a_fully_stated_policy_installs_while_the_package_server_is_down,
        each_mistake_is_named_and_leaves_the_conditions_blind,
        a_missing_namespace_is_invalid_until_it_exists,
        the_stored_policy_shows_the_defaults,
    ]
}

/// Leaves these fields of the subscription to the catalog.
pub fn without(policy: Value, fields: &[&str]) -> Value {
    fields.iter().fold(policy, |policy, field| {
        policy.spec(json!({"subscription": {*field: null}}))
    })
}

async fn a_package_name_alone_installs_and_stays_valid_when_the_manifest_goes(
    ctx: TestContext,
) -> Result<()> {
    let ([acorn], suggested) = (
        ctx.packages(["acorn"]),
        another_namespace(&ctx, "suggested").await?,
    );
    ctx.publish([acorn
        .bundle("1.0.0")
        .in_channel("fast")
        .suggests_namespace(&suggested.ns)])
        .await?;
    let policy = without(
        ctx.policy(&acorn),
        &["namespace", "channel", "source", "sourceNamespace"],
    );
    let policy = TestPolicy::deliver(&ctx, policy).await?;
    suggested.installed(&acorn, "1.0.0").await?;
    let subscription = ctx.get(SUBSCRIPTION, &suggested.ns, &acorn.name).await?;
    let defaults = ["/spec/channel", "/spec/source", "/spec/sourceNamespace"]
        .map(|field| subscription.text(field));
    assert_eq!(
        defaults,
        ["fast", &ctx.catalog().name, GLOBAL_NAMESPACE],
        "defaults from the catalog"
    );
    policy
        .shows(
            "defaults from the catalog",
            &[COMPLIANT, MINOR.is("Recommended")],
        )
        .await?;

    ctx.edit_catalog(|catalog| catalog.bundles.clear()).await?;
    policy
        .shows(
            "a package gone from the catalog",
            &[VALIDATED, MINOR.is("Skipped")],
        )
        .await?;
    policy.edit(json!({"severity": "high"})).await?;
    let status = policy
        .shows(
            "a package gone from the catalog",
            &[VALIDATED, INSTALLED.is("InstallSucceeded")],
        )
        .await?;
    assert_eq!(
        status.text("/status/resolvedSubscriptionLabel"),
        format!("{}.{}", acorn.name, suggested.ns)
    );
    Ok(())
}

async fn defaults_are_refused_from_a_catalog_other_than_the_stated_one(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = without(ctx.policy(&acorn), &["channel"])
        .spec(json!({"subscription": {"source": "other-source"}}));
    let policy = TestPolicy::deliver(&ctx, policy).await?;
    policy
        .shows(
            "a source that lacks the package",
            &[NONCOMPLIANT, INVALID.saying("other-source")],
        )
        .await?;
    never_created(
        &ctx,
        "a source that lacks the package",
        &[OPERATOR_GROUP, SUBSCRIPTION],
    )
    .await
}

async fn of_two_catalogs_the_stated_one_gives_the_defaults_and_none_is_guessed(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let mirror = Catalog::new(GLOBAL_NAMESPACE, &ctx.unique("mirror"));
    ctx.olm()
        .publish(
            mirror
                .clone()
                .with_bundles([acorn.bundle("2.0.0").in_channel("mirrored")]),
        )
        .await?;
    let policy = TestPolicy::deliver(
        &ctx,
        without(
            ctx.policy(&acorn),
            &["channel", "source", "sourceNamespace"],
        ),
    )
    .await?;
    policy
        .shows(
            "two catalogs",
            &[
                INVALID.saying("several catalogs"),
                INVALID.saying(&mirror.name),
            ],
        )
        .await?;
    never_created(&ctx, "two catalogs", &[SUBSCRIPTION]).await?;
    policy
        .edit(json!({"subscription": {"source": mirror.name}}))
        .await?;
    ctx.installed(&acorn, "2.0.0").await
}

async fn a_new_default_channel_does_not_move_a_subscription(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0").in_channel("stable-1.0")])
        .await?;
    let policy =
        TestPolicy::installing(&ctx, without(ctx.policy(&acorn), &["channel"]), &acorn).await?;
    ctx.edit_catalog(|catalog| {
        catalog.add([acorn
            .bundle("1.1.0")
            .in_channel("stable-1.1")
            .replaces(&acorn.csv("1.0.0"))]);
        catalog
            .default_channels
            .insert(acorn.name.clone(), "stable-1.1".into());
    })
    .await?;
    policy
        .shows(
            "a new default",
            &[
                MINOR.is("UpgradeAvailable"),
                SUBSCRIBED.is("SubscriptionMatches"),
            ],
        )
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    assert_eq!(
        ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name).await?["spec"]["channel"],
        "stable-1.0"
    );
    Ok(())
}

async fn a_fully_stated_policy_installs_while_the_package_server_is_down(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.publish([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.olm().packages.set_down(&ctx.ns, true);
    TestPolicy::installing(&ctx, ctx.pinned(&acorn, &["1.0.0"]), &acorn).await?;
    let needy = TestPolicy::deliver(&ctx, without(ctx.policy(&birch), &["channel"])).await?;
    needy
        .shows("an outage", &[INVALID.saying("cannot be read")])
        .await?;
    ctx.olm().packages.set_down(&ctx.ns, false);
    ctx.installed(&birch, "1.0.0").await
}

async fn each_mistake_is_named_and_leaves_the_conditions_blind(ctx: TestContext) -> Result<()> {
    let subscription = |fields: Value| json!({"subscription": fields});
    let group = |fields: Value| json!({"operatorGroup": fields});
    let mistakes = [
        (
            "a mistake in the spec",
            subscription(json!({"chanel": "stable"})),
            "subscription.chanel",
        ),
        (
            "a mistake in the spec",
            subscription(json!({"installPlanApproval": "Automatic"})),
            "installPlanApproval",
        ),
        (
            "a mistake in the spec",
            group(json!({"name": "group", "namespace": "other"})),
            "operatorGroup.namespace",
        ),
        (
            "a mistake in the group",
            group(json!({"name": "group", "targets": ["a"]})),
            "operatorGroup.targets",
        ),
        (
            "no group name",
            group(json!({"targetNamespaces": ["a"]})),
            "operatorGroup.name",
        ),
        (
            "a key's case",
            subscription(json!({"Channel": "stable"})),
            "subscription.Channel",
        ),
        (
            "a deep key",
            subscription(json!({"config": {"env": [{"name": "A", "valu": "b"}]}})),
            "env[0].valu",
        ),
        (
            "a wrong type",
            subscription(json!({"channel": 4.1})),
            "subscription.channel",
        ),
        (
            "a bad name",
            subscription(json!({"name": "Not_A_Label"})),
            "Not_A_Label",
        ),
        (
            "no name",
            subscription(json!({"name": null})),
            "subscription.name",
        ),
        (
            "an empty namespace",
            subscription(json!({"namespace": ""})),
            "subscription.namespace",
        ),
        (
            "a range as a name",
            json!({"versions": [">=1.2"]}),
            "versionRange",
        ),
    ];
    for (index, (step, mistake, named)) in mistakes.into_iter().enumerate() {
        let package = Package::new(ctx.unique(&format!("wrong{index}")));
        let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&package)).spec(mistake)).await?;
        let blind = [
            INVALID.saying(named),
            GROUP.unknown(),
            SUBSCRIBED.unknown(),
            PLANNED.unknown(),
            UNHEALTHY.unknown(),
            INSTALLED.not("RelevantCSVNotFound"),
            CRDS.is("RelevantCRDNotFound"),
            DEPLOYED.is("NoRelevantDeployments"),
            MINOR.is("Skipped"),
        ];
        let status = policy.shows(step, &blind).await?;
        let alone = format!(
            "NonCompliant; {}",
            status.condition(VALID.0).text("/message")
        );
        assert_eq!(status.condition(OVERALL.0)["message"], alone, "{step}");
        policy.lists(step, CSV, &[("-", "Inapplicable")]).await?;
    }
    Ok(())
}

async fn a_missing_namespace_is_invalid_until_it_exists(ctx: TestContext) -> Result<()> {
    let (acorn, later) = (published(&ctx).await?, ctx.unique("later"));
    let policy = inform(ctx.policy(&acorn)).spec(json!({"subscription": {"namespace": later}}));
    let policy = TestPolicy::deliver(&ctx, policy).await?;
    policy
        .shows(
            "a missing namespace",
            &[
                INVALID.saying(&later),
                SUBSCRIBED.not("SubscriptionMissing"),
            ],
        )
        .await?;
    policy
        .lists(
            "a missing namespace",
            SUBSCRIPTION,
            &[(&acorn.name, "NonCompliant")],
        )
        .await?;
    ctx.create(&NAMESPACE.object("", &later)).await?;
    policy
        .shows("a missing namespace", &[VALIDATED])
        .await
        .map(drop)
}

async fn the_stored_policy_shows_the_defaults(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let stored = ctx
        .create(&ctx.policy(&acorn).spec(json!({"remediationAction": null})))
        .await?;
    let removal = json!({
        "operatorGroups": "DeleteIfUnused", "subscriptions": "Delete",
        "clusterServiceVersions": "Delete", "customResourceDefinitions": "Keep",
    });
    let compliance = json!({
        "catalogSourceUnhealthy": "Compliant", "upgradesAvailable": "Compliant", "deprecationsPresent": "Compliant",
        "minorChannelUpgradeAvailable": "Compliant", "deploymentsUnavailable": "NonCompliant",
    });
    assert_eq!(
        stored["spec"]["removalBehavior"], removal,
        "the CRD's defaults"
    );
    assert_eq!(
        stored["spec"]["complianceConfig"], compliance,
        "the CRD's defaults"
    );
    assert_eq!(stored["spec"]["remediationAction"], "inform");
    Ok(())
}
