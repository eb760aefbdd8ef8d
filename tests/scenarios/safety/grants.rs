//! Grants that must not reach further than their policy, and what `adopt` keeps.

use std::time::Duration;

use plangate_tests::*;

use crate::{install_with_dependency, mode};

pub fn shared() -> Vec<Scenario> {
    scenarios![
        under_upgrade_approval_none_a_dependencys_first_install_carries_no_upgrade,
        adopt_pins_an_automatic_operator_that_a_manual_neighbor_was_holding,
        with_what_adopt_prints_an_empty_namespace_gets_the_same_installation,
    ]
}

/// The harness cannot follow a cluster's policies past one that is this deep.
pub fn own_cluster() -> Vec<Scenario> {
    scenarios![a_spec_that_cannot_be_read_vetoes]
}

async fn under_upgrade_approval_none_a_dependencys_first_install_carries_no_upgrade(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    let none = json!({"upgradeApproval": "None"});
    ctx.publish([cedar.bundle("1.0.0")]).await?;
    ctx.prepare([
        acorn
            .bundle("1.0.0")
            .requires(&birch, ">=1.0.0")
            .requires(&cedar, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.install(&ctx.policy(&acorn).spec(none), &acorn, "1.0.0")
        .await?;
    ctx.installed(&cedar, "1.0.0").await?;
    let generated = ctx
        .until_subscription(&birch, "installed", |s| {
            s.annotation("plangate/generated-by").is_some()
        })
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().pause(&ctx.ns).await;
    // It comes back at a version that needs a newer cedar.
    ctx.delete(SUBSCRIPTION, &ctx.ns, generated.name()).await?;
    ctx.delete(CSV, &ctx.ns, &birch.csv("1.0.0")).await?;
    ctx.publish([
        birch.bundle("2.0.0").requires(&cedar, ">=1.1.0"),
        cedar.bundle("1.1.0"),
    ])
    .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.never_released(&[&cedar.csv("1.1.0")]).await?;
    ctx.held(&acorn.name, &cedar.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    ctx.edit_policy(&acorn, json!({"upgradeApproval": "Automatic"}))
        .await?;
    ctx.installed(&cedar, "1.1.0").await
}

async fn adopted(ctx: &TestContext) -> Result<Vec<Value>> {
    let mut adopt = ctx.command(plangate()?);
    adopt.args(["adopt", "-n", &ctx.ns]);
    parse_yaml(&run(adopt).await?)
}

async fn adopt_pins_an_automatic_operator_that_a_manual_neighbor_was_holding(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    ctx.install_by_hand(&acorn).await?;
    ctx.install_by_hand(&birch).await?;
    ctx.patch(
        SUBSCRIPTION,
        &ctx.ns,
        &birch.name,
        json!({"spec": {"installPlanApproval": "Manual"}}),
    )
    .await?;
    for policy in adopted(&ctx).await? {
        ctx.apply(&policy).await?;
    }
    ctx.until_subscription(&acorn, "Manual", |s| mode(s) == "Manual")
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await
        .map(drop)
}

async fn with_what_adopt_prints_an_empty_namespace_gets_the_same_installation(
    ctx: TestContext,
) -> Result<()> {
    let [suite, part] = ctx.packages(["suite", "part"]);
    ctx.prepare([suite.bundle("1.0.0"), part.bundle("1.0.0")])
        .await?;
    ctx.install_by_hand(&suite).await?;
    let owner = objects::owner_reference(&ctx.get(CSV, &ctx.ns, &suite.csv("1.0.0")).await?);
    ctx.create(
        &ctx.subscription(&part)
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    )
    .await?;
    ctx.pending_plan(&[&part.csv("1.0.0")]).await?;
    let [policy] = &adopted(&ctx).await?[..] else {
        bail!("the part is left to its owner")
    };
    for kind in [SUBSCRIPTION, CSV, OPERATOR_GROUP] {
        ctx.delete(kind, &ctx.ns, "").await?;
    }
    ctx.olm().settle(&ctx.ns).await?;
    ctx.publish([suite.bundle("1.1.0")]).await?;
    ctx.install(policy, &suite, "1.0.0").await?;
    let groups = ctx.list(OPERATOR_GROUP, &ctx.ns).await?;
    assert_eq!(
        (groups[0].name(), &groups[0]["spec"]["targetNamespaces"]),
        ("group", &json!([ctx.ns]))
    );
    assert_eq!(policy["spec"]["parts"], json!([part.name]));
    Ok(())
}

async fn a_spec_that_cannot_be_read_vetoes(ctx: TestContext) -> Result<()> {
    let packages = ctx.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    ctx.start_controller(&[]).await?;
    install_with_dependency(&ctx, &packages, json!({"dependencies": "Follow"})).await?;
    let deep = (0..130).fold(json!(1), |inner, _| json!([inner]));
    let pin = ctx
        .pinned(birch, &["1.0.0"])
        .spec(json!({"subscription": {"config": {"env": deep}}}));
    ctx.request(
        "POST",
        &POLICY.path(&ctx.ns, ""),
        "application/json",
        pin.to_string().into(),
    )
    .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    ctx.until_subscription(birch, "planned", |s| {
        s["status"]["currentCSV"] == birch.csv("1.1.0")
    })
    .await?;
    ctx.never_released(&[&birch.csv("1.1.0")]).await?;
    let get = [
        "get",
        "operatorpolicy",
        &birch.name,
        "-n",
        &ctx.ns,
        "-o",
        "jsonpath={.status.holds[0].message}",
    ];
    let says_why = || async {
        Ok(ctx
            .kubectl(&get)
            .await?
            .contains("spec.subscription.config.env: cannot be read"))
    };
    ctx.until("the hold", says_why).await?;
    ctx.installed(acorn, "1.0.0").await
}
