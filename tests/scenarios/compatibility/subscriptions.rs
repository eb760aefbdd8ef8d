//! The Subscription of a `musthave` policy, and its repair.

use std::time::Duration;

use plangate_tests::*;

use crate::test_policy::*;

const INTERVENTION: &str = "/status/subscriptionInterventionTime";

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_subscription_cut_off_from_its_csv_is_reconnected,
        no_repair_is_planned_under_inform_or_to_another_packages_csv,
        a_channel_that_does_not_exist_is_written_and_then_reported,
        inform_compares_the_source_and_not_the_approval_mode,
        only_the_policy_at_fault_is_blamed_for_a_failed_resolution,
        a_subscription_under_another_name_is_adopted_and_outlives_the_policy,
        a_config_that_olm_respells_is_no_mismatch,
    ]
}

async fn a_subscription_cut_off_from_its_csv_is_reconnected(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &acorn.name).await?;
    let cut_off = policy
        .shows(
            "an unreferenced CSV",
            &[SUBSCRIBED.not("ConstraintsNotSatisfiable")],
        )
        .await?;
    assert_ne!(cut_off.text(INTERVENTION), "", "an unreferenced CSV");
    policy
        .recorded(
            "an unreferenced CSV",
            &format!("Subscription {} was updated", acorn.name),
        )
        .await?;
    policy
        .shows(
            "an unreferenced CSV",
            &[COMPLIANT, SUBSCRIBED.is("SubscriptionMatches")],
        )
        .await?;
    // The time is cleared 10 s after the repair, which makes 30 s of rest in all.
    let repaired = ctx
        .until_policy(&acorn.name, "the time cleared", |p| {
            p.text(INTERVENTION).is_empty()
        })
        .await?;
    ctx.quiet(Duration::from_secs(20)).await?;
    let rested = policy.shows("an unreferenced CSV", &[COMPLIANT]).await?;
    assert_eq!(
        rested.condition(OVERALL.0),
        repaired.condition(OVERALL.0),
        "an unreferenced CSV"
    );
    assert_eq!(
        ctx.ever_created(CSV).len(),
        1,
        "the operator was not installed again"
    );
    Ok(())
}

async fn no_repair_is_planned_under_inform_or_to_another_packages_csv(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare([&acorn, &birch, &cedar].map(|package| package.bundle("1.0.0")))
        .await?;
    for (subscriber, orphan, action) in [(&acorn, &acorn, "inform"), (&birch, &cedar, "enforce")] {
        ctx.create(&objects::installed_csv(&ctx.ns, &orphan.bundle("1.0.0")))
            .await?;
        let message = format!(
            "constraints not satisfiable: subscription {} exists, clusterserviceversion {} exists and is not \
             referenced by a subscription",
            subscriber.name,
            orphan.csv("1.0.0"),
        );
        let failure = json!({"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": message});
        let status = json!({"status": {"conditions": [failure], "lastUpdated": now()}});
        ctx.create(&ctx.subscription(subscriber).with(status))
            .await?;
        let policy = TestPolicy::deliver(
            &ctx,
            ctx.policy(subscriber)
                .spec(json!({"remediationAction": action})),
        )
        .await?;
        let status = policy
            .shows(action, &[SUBSCRIBED.not("ConstraintsNotSatisfiable")])
            .await?;
        assert_eq!(status.text(INTERVENTION), "", "{action}");
    }
    Ok(())
}

async fn a_channel_that_does_not_exist_is_written_and_then_reported(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    policy
        .edit(json!({"subscription": {"channel": "nonexistent"}}))
        .await?;
    policy
        .recorded(
            "a channel that does not exist",
            &format!("Subscription {} was updated", acorn.name),
        )
        .await?;
    policy
        .shows(
            "a channel that does not exist",
            &[
                NONCOMPLIANT,
                SUBSCRIBED
                    .not("ConstraintsNotSatisfiable")
                    .saying("channel"),
            ],
        )
        .await?;
    let entries = policy
        .lists(
            "a channel that does not exist",
            SUBSCRIPTION,
            &[(&acorn.name, "NonCompliant")],
        )
        .await?;
    assert_eq!(entries[0]["reason"], "ConstraintsNotSatisfiable");
    Ok(())
}

async fn inform_compares_the_source_and_not_the_approval_mode(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.create_group().await?;
    ctx.create(
        &ctx.subscription(&acorn)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    let policy = inform(ctx.policy(&acorn)).spec(json!({"upgradeApproval": "None"}));
    let policy = TestPolicy::installing(&ctx, policy, &acorn).await?;
    policy
        .shows(
            "an existing Subscription",
            &[SUBSCRIBED.is("SubscriptionMatches")],
        )
        .await?;
    policy
        .edit(json!({"subscription": {"sourceNamespace": "default"}}))
        .await?;
    policy
        .shows(
            "an existing Subscription",
            &[SUBSCRIBED
                .not("SubscriptionMismatch")
                .saying("sourceNamespace")],
        )
        .await?;
    policy
        .lists(
            "an existing Subscription",
            SUBSCRIPTION,
            &[(&acorn.name, "NonCompliant")],
        )
        .await
        .map(drop)
}

async fn only_the_policy_at_fault_is_blamed_for_a_failed_resolution(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let sound = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    // OLM's message about this name contains the sound one's.
    let unreal = Package::new(format!("{}-unreal", acorn.name));
    let wrong = TestPolicy::deliver(&ctx, ctx.policy(&unreal)).await?;
    wrong
        .shows(
            "a neighbor cannot resolve",
            &[SUBSCRIBED
                .not("ConstraintsNotSatisfiable")
                .saying("no such package")],
        )
        .await?;
    sound
        .is_blocked(&format!("the neighbor {}", unreal.name), "correct the name")
        .await?;
    sound
        .shows(
            "a neighbor cannot resolve",
            &[COMPLIANT, SUBSCRIBED.is("SubscriptionMatches")],
        )
        .await
        .map(drop)
}

async fn a_subscription_under_another_name_is_adopted_and_outlives_the_policy(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.create(&ctx.subscription(&acorn).named("by-hand"))
        .await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    policy
        .lists("adoption", SUBSCRIPTION, &[("by-hand", "Compliant")])
        .await?;
    let adopted = ctx.get(SUBSCRIPTION, &ctx.ns, "by-hand").await?;
    assert_eq!(adopted.label(MANAGED), Some(""));
    assert_eq!(
        adopted.annotation(MANAGED),
        Some(&*format!("{}.{}", ctx.ns, policy.name))
    );
    assert_eq!(ctx.ever_created(SUBSCRIPTION).len(), 1);

    ctx.delete(POLICY, &ctx.ns, &policy.name).await?;
    ctx.until_subscription(&acorn, "released", |subscription| {
        subscription.label(MANAGED).is_none()
    })
    .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    for kind in [OPERATOR_GROUP, SUBSCRIPTION, CSV] {
        let left = ctx.list(kind, &ctx.ns).await?;
        assert!(
            left.len() == 1 && left[0].items("/metadata/ownerReferences").is_empty(),
            "{kind:?} stays, unowned"
        );
    }
    Ok(())
}

async fn a_config_that_olm_respells_is_no_mismatch(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let config = |cpu: Value, names: [&str; 2]| json!({"config": {"resources": {"limits": {"cpu": cpu}}, "env": names.map(|name| json!({"name": name}))}});
    let policy = ctx
        .policy(&acorn)
        .spec(json!({"subscription": config(json!(0.5), ["A", "B"])}));
    let policy = TestPolicy::installing(&ctx, policy, &acorn).await?;
    let respelled = config(json!("500m"), ["B", "A"]);
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"spec": respelled}),
    )
    .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    policy
        .shows("another spelling", &[SUBSCRIBED.is("SubscriptionMatches")])
        .await?;
    assert_eq!(
        ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name).await?["spec"]["config"],
        respelled["config"]
    );
    Ok(())
}
