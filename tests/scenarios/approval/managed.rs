//! What a policy does to its Subscription, so that plans come to the controller at all.

use plangate_tests::*;

use crate::MANAGED;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_policy_creates_its_namespace_group_and_subscription,
        a_subscription_is_kept_matching_and_released_when_its_policy_goes,
        a_subscription_is_automatic_only_once_installed_and_while_no_claim_restricts,
        an_invalid_policy_names_its_field_and_stops_no_other,
    ]
}

fn mode(subscription: &Value) -> &str {
    subscription.text("/spec/installPlanApproval")
}

async fn a_policy_creates_its_namespace_group_and_subscription(ctx: TestContext) -> Result<()> {
    let ([acorn], target) = (ctx.packages(["acorn"]), ctx.unique("target"));
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    ctx.apply(
        &ctx.pinned(&acorn, &["1.0.0"])
            .spec(json!({"subscription": {"namespace": target}})),
    )
    .await?;
    ctx.until_policy(&acorn.name, "installed", |policy| {
        policy["status"]["installedCSV"] == acorn.csv("1.0.0")
    })
    .await?;
    assert_eq!(ctx.list(OPERATOR_GROUP, &target).await?.len(), 1);
    let subscription = ctx.get(SUBSCRIPTION, &target, &acorn.name).await?;
    let owner = format!("{}.{}", ctx.ns, acorn.name);
    assert_eq!(
        (
            subscription.label(MANAGED),
            subscription.annotation(MANAGED)
        ),
        (Some(""), Some(&*owner))
    );
    assert_eq!(mode(&subscription), "Manual");
    Ok(())
}

async fn a_subscription_is_kept_matching_and_released_when_its_policy_goes(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.create(
        &ctx.subscription(&acorn)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.apply(&ctx.pinned(&acorn, &["1.0.0"])).await?;
    let adopted = ctx
        .until_subscription(&acorn, "Manual", |s| {
            mode(s) == "Manual" && s.label(MANAGED).is_some()
        })
        .await?;
    assert_eq!(
        adopted.annotation("plangate/original-approval"),
        Some("Automatic")
    );
    let drift = json!({"spec": {"channel": "nightly", "installPlanApproval": "Automatic"}});
    ctx.patch(SUBSCRIPTION, &ctx.ns, &acorn.name, drift).await?;
    ctx.until_subscription(&acorn, "mended", |s| {
        mode(s) == "Manual" && s["spec"]["channel"] == "stable"
    })
    .await?;
    ctx.delete(POLICY, &ctx.ns, &acorn.name).await?;
    let unmarked = |s: &Value| s.label(MANAGED).is_none() && s.annotation(MANAGED).is_none();
    assert_eq!(
        mode(&ctx.until_subscription(&acorn, "released", unmarked).await?),
        "Manual"
    );
    ctx.installed(&acorn, "1.0.0").await
}

async fn a_subscription_is_automatic_only_once_installed_and_while_no_claim_restricts(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.policy(&acorn), &acorn, "1.0.0").await?;
    ctx.until_subscription(&acorn, "Automatic", |s| mode(s) == "Automatic")
        .await?;
    let early = |c: &Change| {
        mode(&c.object) != "Manual" && c.object.text("/status/installedCSV").is_empty()
    };
    ensure!(
        !ctx.changes(SUBSCRIPTION).iter().any(early),
        "it was Automatic before it had installed"
    );
    ctx.install(&ctx.pinned(&birch, &["1.0.0"]), &birch, "1.0.0")
        .await?;
    ctx.until_subscription(&acorn, "Manual", |s| mode(s) == "Manual")
        .await?;
    ctx.delete(POLICY, &ctx.ns, &birch.name).await?;
    ctx.until_subscription(&acorn, "Automatic again", |s| mode(s) == "Automatic")
        .await
        .map(drop)
}

async fn an_invalid_policy_names_its_field_and_stops_no_other(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    for (spec, field) in [
        (json!({"versionRange": ">=one"}), "versionRange"),
        (json!({"versions": [">=1.0"]}), "versions"),
        (json!({"subscription": {"chanel": "stable"}}), "chanel"),
        (json!({"subscription": {"config": {"env": 7}}}), "env"),
    ] {
        ctx.apply(&ctx.policy(&acorn).spec(spec)).await?;
        let condition = ctx
            .until_condition(&acorn.name, "ValidPolicySpec", "False", "InvalidPolicySpec")
            .await?;
        ensure!(
            condition.text("/message").contains(field),
            "{field} is not named: {condition}"
        );
    }
    ctx.install(&ctx.policy(&birch), &birch, "1.0.0").await?;
    assert_eq!(ctx.ever_created(SUBSCRIPTION).len(), 1);
    Ok(())
}
