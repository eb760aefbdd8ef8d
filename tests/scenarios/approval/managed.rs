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

async fn a_policy_creates_its_namespace_group_and_subscription(w: World) -> Result<()> {
    let ([acorn], target) = (w.packages(["acorn"]), w.unique("target"));
    w.publish([acorn.bundle("1.0.0")]).await?;
    w.apply(
        &w.pinned(&acorn, &["1.0.0"])
            .spec(json!({"subscription": {"namespace": target}})),
    )
    .await?;
    w.until_policy(&acorn.name, "installed", |policy| {
        policy["status"]["installedCSV"] == acorn.csv("1.0.0")
    })
    .await?;
    assert_eq!(w.list(OPERATOR_GROUP, &target).await?.len(), 1);
    let subscription = w.get(SUBSCRIPTION, &target, &acorn.name).await?;
    let owner = format!("{}.{}", w.ns, acorn.name);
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

async fn a_subscription_is_kept_matching_and_released_when_its_policy_goes(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.create(
        &w.subscription(&acorn)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    w.installed(&acorn, "1.0.0").await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    let adopted = w
        .until_subscription(&acorn, "Manual", |s| {
            mode(s) == "Manual" && s.label(MANAGED).is_some()
        })
        .await?;
    assert_eq!(
        adopted.annotation("plangate/original-approval"),
        Some("Automatic")
    );
    let drift = json!({"spec": {"channel": "nightly", "installPlanApproval": "Automatic"}});
    w.patch(SUBSCRIPTION, &w.ns, &acorn.name, drift).await?;
    w.until_subscription(&acorn, "mended", |s| {
        mode(s) == "Manual" && s["spec"]["channel"] == "stable"
    })
    .await?;
    w.delete(POLICY, &w.ns, &acorn.name).await?;
    let unmarked = |s: &Value| s.label(MANAGED).is_none() && s.annotation(MANAGED).is_none();
    assert_eq!(
        mode(&w.until_subscription(&acorn, "released", unmarked).await?),
        "Manual"
    );
    w.installed(&acorn, "1.0.0").await
}

async fn a_subscription_is_automatic_only_once_installed_and_while_no_claim_restricts(
    w: World,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.install(&w.policy(&acorn), &acorn, "1.0.0").await?;
    w.until_subscription(&acorn, "Automatic", |s| mode(s) == "Automatic")
        .await?;
    let early = |c: &Change| {
        mode(&c.object) != "Manual" && c.object.text("/status/installedCSV").is_empty()
    };
    ensure!(
        !w.changes(SUBSCRIPTION).iter().any(early),
        "it was Automatic before it had installed"
    );
    w.install(&w.pinned(&birch, &["1.0.0"]), &birch, "1.0.0")
        .await?;
    w.until_subscription(&acorn, "Manual", |s| mode(s) == "Manual")
        .await?;
    w.delete(POLICY, &w.ns, &birch.name).await?;
    w.until_subscription(&acorn, "Automatic again", |s| mode(s) == "Automatic")
        .await
        .map(drop)
}

async fn an_invalid_policy_names_its_field_and_stops_no_other(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    for (spec, field) in [
        (json!({"versionRange": ">=one"}), "versionRange"),
        (json!({"versions": [">=1.0"]}), "versions"),
        (json!({"subscription": {"chanel": "stable"}}), "chanel"),
        (json!({"subscription": {"config": {"env": 7}}}), "env"),
    ] {
        w.apply(&w.policy(&acorn).spec(spec)).await?;
        let condition = w
            .until_condition(&acorn.name, "ValidPolicySpec", "False", "InvalidPolicySpec")
            .await?;
        ensure!(
            condition.text("/message").contains(field),
            "{field} is not named: {condition}"
        );
    }
    w.install(&w.policy(&birch), &birch, "1.0.0").await?;
    assert_eq!(w.ever_created(SUBSCRIPTION).len(), 1);
    Ok(())
}
