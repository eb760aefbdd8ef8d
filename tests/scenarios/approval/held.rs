//! Plans that must not be approved.

use std::time::Duration;

use plangate_tests::*;

use crate::MANAGED;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_plan_for_the_channel_that_the_policy_has_just_replaced_is_not_approved,
        a_dependency_that_its_own_policy_pins_is_held,
        a_forged_label_grants_nothing,
        an_inform_neighbor_grants_nothing,
        a_mustnothave_policy_vetoes_a_dependency,
        an_invalid_policy_vetoes_a_dependency,
        a_plan_without_status_is_not_written_to,
    ]
}

async fn a_dependency_that_its_own_policy_pins_is_held(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.1.0"),
        birch.bundle("1.0.0"),
        birch.bundle("1.1.0"),
    ])
    .await?;
    w.hold_an_upgrade(&birch).await?;
    w.apply(&w.policy(&acorn)).await?;
    w.held(&acorn.name, &birch.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    w.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.1.0")])
        .await?;
    w.move_pin(&birch, &["1.1.0"]).await?;
    w.installed(&acorn, "1.0.0").await
}

/// birch is subscribed to by hand, and waits in a plan that acorn's policy then joins.
async fn is_held_beside(
    w: &World,
    [acorn, birch]: &[Package; 2],
    subscription: &Value,
) -> Result<()> {
    w.create(subscription).await?;
    w.pending_plan(&[&birch.csv("1.0.0")]).await?;
    w.apply(&w.policy(acorn)).await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "NoPolicy").await?;
    w.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await
}

async fn a_forged_label_grants_nothing(w: World) -> Result<()> {
    let packages = w.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    let marks = json!({"labels": {MANAGED: ""}, "annotations": {MANAGED: format!("{}.{}", w.ns, acorn.name)}});
    is_held_beside(
        &w,
        &packages,
        &w.subscription(birch).with(json!({"metadata": marks})),
    )
    .await?;
    // Once more, now that the policy that it names exists.
    w.patch(SUBSCRIPTION, &w.ns, &birch.name, json!({"metadata": marks}))
        .await?;
    w.never_released(&[&birch.csv("1.0.0")]).await
}

async fn an_inform_neighbor_grants_nothing(w: World) -> Result<()> {
    let packages = w.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.apply(&w.policy(birch).spec(json!({"remediationAction": "inform"})))
        .await?;
    is_held_beside(&w, &packages, &w.subscription(birch)).await
}

/// acorn requires birch, whose policy has this in its spec.
async fn vetoes(w: &World, spec: Value, reason: &str) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.apply(&w.policy(&birch).spec(spec)).await?;
    w.apply(&w.policy(&acorn)).await?;
    let hold = w.held(&acorn.name, &birch.csv("1.0.0"), reason).await?;
    ensure!(
        hold.text("/message")
            .contains(&format!("{}/{}", w.ns, birch.name)),
        "the policy is not named: {hold}"
    );
    w.never_released(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    w.apply(&w.policy(&birch)).await?;
    w.installed(&birch, "1.0.0").await
}

async fn a_mustnothave_policy_vetoes_a_dependency(w: World) -> Result<()> {
    vetoes(
        &w,
        json!({"complianceType": "mustnothave", "removalBehavior": {"operatorGroups": "Keep"}}),
        "Forbidden",
    )
    .await
}

async fn an_invalid_policy_vetoes_a_dependency(w: World) -> Result<()> {
    vetoes(
        &w,
        json!({"subscription": {"chanel": "stable"}}),
        "InvalidPolicy",
    )
    .await
}

async fn a_plan_without_status_is_not_written_to(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let csv = acorn.csv("1.0.0");
    w.olm().pause(&w.ns).await;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.apply(&w.pinned(&acorn, &["1.0.0"])).await?;
    w.until_subscription(&acorn, "created", |_| true).await?;
    let whole = objects::install_plan(&w.ns, &w.catalog().bundles, &[]);
    let plan = w
        .create(&whole.clone().with(json!({"status": null})))
        .await?;
    let waiting = objects::waiting_on(&plan, &csv);
    w.patch_status(SUBSCRIPTION, &w.ns, &acorn.name, waiting)
        .await?;
    // Longer than an outdated plan is kept.
    w.quiet(Duration::from_secs(12)).await?;
    assert_eq!(
        w.get(PLAN, &w.ns, plan.name()).await?.resource_version(),
        plan.resource_version()
    );
    let writes = w.audited(|entry| entry.target.is_write() && entry.target.name == plan.name())?;
    ensure!(writes.is_empty(), "{writes:?}");
    w.patch_status(PLAN, &w.ns, plan.name(), whole["status"].clone())
        .await?;
    w.until_object(PLAN, plan.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await
    .map(drop)
}

async fn a_plan_for_the_channel_that_the_policy_has_just_replaced_is_not_approved(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([
        acorn.bundle("1.0.0"),
        acorn.bundle("1.0.0").in_channel("fast"),
        acorn.bundle("2.0.0").in_channel("fast"),
    ])
    .await?;
    w.install(
        &w.policy(&acorn).spec(json!({"upgradeApproval": "None"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    w.edit_policy(
        &acorn,
        json!({"upgradeApproval": "Automatic", "subscription": {"channel": "fast"}}),
    )
    .await?;
    w.installed(&acorn, "2.0.0").await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await
}
