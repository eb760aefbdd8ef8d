//! The OperatorGroup of a `musthave` policy.

use std::time::Duration;

use plangate_tests::*;

use crate::test_policy::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_missing_group_is_reported_then_created_and_a_second_one_is_too_many,
        a_foreign_group_is_used_and_never_edited,
        a_group_of_another_name_is_a_mismatch_and_a_drifted_one_is_mended,
        no_subscription_is_created_beside_a_wrongly_named_group,
        stated_lists_and_maps_are_replaced_whole_and_dropped_ones_stay,
        two_policies_that_want_one_group_differently_both_say_so_and_neither_edits_it,
        a_default_group_that_the_operator_cannot_use_is_never_compliant,
    ]
}

fn with_group(ctx: &TestContext, package: &Package, name: &str) -> Value {
    ctx.policy(package).spec(
        json!({"operatorGroup": {"name": name, "namespace": ctx.ns, "targetNamespaces": [ctx.ns]}}),
    )
}

async fn a_missing_group_is_reported_then_created_and_a_second_one_is_too_many(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn))).await?;
    policy
        .shows(
            "no group, informing",
            &[NONCOMPLIANT, GROUP.not("OperatorGroupMissing")],
        )
        .await?;
    policy
        .lists(
            "no group, informing",
            OPERATOR_GROUP,
            &[("-", "NonCompliant")],
        )
        .await?;
    policy.is_blocked("no OperatorGroup", "create one").await?;

    policy.enforce().await?;
    let group = ctx.until_any(OPERATOR_GROUP, "a group", |_| true).await?;
    policy
        .recorded(
            "a group is created",
            &format!("OperatorGroup {} was created", group.name()),
        )
        .await?;
    policy
        .shows("a group is created", &[GROUP.is("OperatorGroupMatches")])
        .await?;
    let entries = policy
        .lists(
            "a group is created",
            OPERATOR_GROUP,
            &[(group.name(), "Compliant")],
        )
        .await?;
    assert_eq!(
        entries[0]["properties"],
        json!({"uid": group.uid(), "createdByPolicy": true})
    );
    assert_eq!(group.text("/metadata/generateName"), format!("{}-", ctx.ns));
    assert!(
        group["spec"]["targetNamespaces"].is_null(),
        "the default group is for all namespaces"
    );

    ctx.create_group().await?;
    for stated in [Value::Null, json!({"name": "group"})] {
        policy.edit(json!({"operatorGroup": stated})).await?;
        policy
            .shows(
                "too many groups",
                &[NONCOMPLIANT, GROUP.not("TooManyOperatorGroups")],
            )
            .await?;
        policy
            .lists(
                "too many groups",
                OPERATOR_GROUP,
                &[("group", "NonCompliant"), (group.name(), "NonCompliant")],
            )
            .await?;
    }
    policy
        .is_blocked("several OperatorGroups", "delete all but one")
        .await
        .map(drop)
}

async fn a_foreign_group_is_used_and_never_edited(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.create_group().await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    policy
        .shows(
            "a group made by others",
            &[GROUP.is("PreexistingOperatorGroupFound")],
        )
        .await?;
    let entries = policy
        .lists(
            "a group made by others",
            OPERATOR_GROUP,
            &[("group", "Compliant")],
        )
        .await?;
    assert!(entries[0]["properties"]["createdByPolicy"].is_null());
    assert_eq!(
        ctx.get(OPERATOR_GROUP, &ctx.ns, "group").await?["metadata"]["generation"],
        1
    );
    Ok(())
}

async fn a_group_of_another_name_is_a_mismatch_and_a_drifted_one_is_mended(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.create_group().await?;
    let policy = TestPolicy::deliver(&ctx, inform(with_group(&ctx, &acorn, "wanted"))).await?;
    policy
        .shows(
            "a group of another name",
            &[GROUP.not("OperatorGroupMismatch")],
        )
        .await?;
    policy
        .lists(
            "a group of another name",
            OPERATOR_GROUP,
            &[("group", "NonCompliant"), ("wanted", "NonCompliant")],
        )
        .await?;
    ctx.delete(OPERATOR_GROUP, &ctx.ns, "group").await?;
    ctx.create(&objects::operator_group(&ctx.ns).named("wanted"))
        .await?;
    policy
        .shows(
            "a group of another name",
            &[GROUP.is("OperatorGroupMatches")],
        )
        .await?;

    ctx.patch(
        OPERATOR_GROUP,
        &ctx.ns,
        "wanted",
        json!({"spec": {"targetNamespaces": []}}),
    )
    .await?;
    policy
        .shows(
            "a group with other targets",
            &[GROUP
                .not("OperatorGroupMismatch")
                .saying("targetNamespaces")],
        )
        .await?;
    policy.enforce().await?;
    policy
        .recorded(
            "a group with other targets",
            "OperatorGroup wanted was updated",
        )
        .await?;
    policy
        .shows(
            "a group with other targets",
            &[GROUP.is("OperatorGroupMatches")],
        )
        .await?;
    assert_eq!(
        ctx.get(OPERATOR_GROUP, &ctx.ns, "wanted").await?["spec"]["targetNamespaces"],
        json!([ctx.ns])
    );
    Ok(())
}

async fn no_subscription_is_created_beside_a_wrongly_named_group(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.create_group().await?;
    let policy = TestPolicy::deliver(&ctx, inform(with_group(&ctx, &acorn, "wanted"))).await?;
    policy
        .shows(
            "no Subscription, informing",
            &[SUBSCRIBED.not("SubscriptionMissing")],
        )
        .await?;
    policy
        .lists(
            "no Subscription, informing",
            SUBSCRIPTION,
            &[(&acorn.name, "NonCompliant")],
        )
        .await?;
    policy.enforce().await?;
    policy
        .shows(
            "a wrong group blocks the Subscription",
            &[
                GROUP.not("OperatorGroupMismatch"),
                SUBSCRIBED.not("SubscriptionMissing"),
            ],
        )
        .await?;
    never_created(
        &ctx,
        "a wrong group blocks the Subscription",
        &[SUBSCRIPTION],
    )
    .await?;
    ctx.delete(OPERATOR_GROUP, &ctx.ns, "group").await?;
    policy
        .recorded(
            "a wrong group blocks the Subscription",
            &format!("Subscription {} was created", acorn.name),
        )
        .await?;
    policy
        .shows(
            "a wrong group blocks the Subscription",
            &[
                GROUP.is("OperatorGroupMatches"),
                SUBSCRIBED.is("SubscriptionMatches"),
            ],
        )
        .await
        .map(drop)
}

async fn stated_lists_and_maps_are_replaced_whole_and_dropped_ones_stay(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let stating = |word: &str| {
        let group = json!({"name": "group", "targetNamespaces": [word], "selector": {"matchLabels": {word: "yes"}}});
        ctx.policy(&acorn).spec(json!({"operatorGroup": group, "subscription": {"config": {"nodeSelector": {word: ""}}}}))
    };
    let is_live = async |step: &str, word: &str| {
        let matches = [
            GROUP.is("OperatorGroupMatches"),
            SUBSCRIBED.is("SubscriptionMatches"),
        ];
        let name = &acorn.name;
        ctx.until_policy(name, step, |policy| {
            matches.iter().all(|expected| expected.is_met(policy))
        })
        .await?;
        let (group, subscription) = (
            ctx.get(OPERATOR_GROUP, &ctx.ns, "group").await?,
            ctx.get(SUBSCRIPTION, &ctx.ns, name).await?,
        );
        assert_eq!(group["spec"]["targetNamespaces"], json!([word]), "{step}");
        assert_eq!(
            group["spec"]["selector"],
            json!({"matchLabels": {word: "yes"}}),
            "{step}"
        );
        assert_eq!(
            subscription["spec"]["config"],
            json!({"nodeSelector": {word: ""}}),
            "{step}"
        );
        anyhow::Ok(())
    };
    for word in ["old", "new"] {
        ctx.apply(&stating(word)).await?;
        is_live("changed fields are replaced", word).await?;
    }
    ctx.apply(
        &ctx.policy(&acorn)
            .spec(json!({"operatorGroup": {"name": "group"}, "subscription": {"config": {}}})),
    )
    .await?;
    is_live("omitted fields stay", "new").await
}

async fn two_policies_that_want_one_group_differently_both_say_so_and_neither_edits_it(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    let first = TestPolicy::installing(&ctx, with_group(&ctx, &acorn, "group"), &acorn).await?;
    let wider = with_group(&ctx, &birch, "group")
        .spec(json!({"operatorGroup": {"targetNamespaces": ["default"]}}));
    let second = TestPolicy::deliver(&ctx, wider).await?;
    first
        .shows(
            "one group",
            &[GROUP.not("OperatorGroupMismatch").saying(&second.name)],
        )
        .await?;
    second
        .shows(
            "one group",
            &[GROUP.not("OperatorGroupMismatch").saying(&first.name)],
        )
        .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    assert_eq!(
        ctx.get(OPERATOR_GROUP, &ctx.ns, "group").await?["metadata"]["generation"],
        1
    );
    Ok(())
}

async fn a_default_group_that_the_operator_cannot_use_is_never_compliant(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0").install_modes(&["OwnNamespace"])])
        .await?;
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn)).await?;
    let failed = INSTALLED
        .not("UnsupportedOperatorGroup")
        .saying("AllNamespaces");
    policy
        .shows(
            "an unsupported install mode",
            &[
                failed,
                DEPLOYED.is("NoExistingDeployments"),
                AVAILABLE.not("NotReady"),
            ],
        )
        .await?;
    policy
        .lists(
            "an unsupported install mode",
            CSV,
            &[(&acorn.csv("1.0.0"), "NonCompliant")],
        )
        .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    for record in policy.records().await? {
        assert!(
            record.text("/message").starts_with("NonCompliant; "),
            "an unsupported install mode: {}",
            record["message"]
        );
    }
    Ok(())
}
