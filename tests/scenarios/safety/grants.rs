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
    w: World,
) -> Result<()> {
    let [acorn, birch, cedar] = w.packages(["acorn", "birch", "cedar"]);
    let none = json!({"upgradeApproval": "None"});
    w.publish([cedar.bundle("1.0.0")]).await?;
    w.prepare([
        acorn
            .bundle("1.0.0")
            .requires(&birch, ">=1.0.0")
            .requires(&cedar, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.install(&w.policy(&acorn).spec(none), &acorn, "1.0.0")
        .await?;
    w.installed(&cedar, "1.0.0").await?;
    let generated = w
        .until_subscription(&birch, "installed", |s| {
            s.annotation("plangate/generated-by").is_some()
        })
        .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    // It comes back at a version that needs a newer cedar.
    w.delete(SUBSCRIPTION, &w.ns, generated.name()).await?;
    w.delete(CSV, &w.ns, &birch.csv("1.0.0")).await?;
    w.publish([
        birch.bundle("2.0.0").requires(&cedar, ">=1.1.0"),
        cedar.bundle("1.1.0"),
    ])
    .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().resume(&w.ns).await;
    w.never_released(&[&cedar.csv("1.1.0")]).await?;
    w.held(&acorn.name, &cedar.csv("1.1.0"), "UpgradesDisabled")
        .await?;
    w.edit_policy(&acorn, json!({"upgradeApproval": "Automatic"}))
        .await?;
    w.installed(&cedar, "1.1.0").await
}

async fn adopted(w: &World) -> Result<Vec<Value>> {
    let mut adopt = w.command(plangate()?);
    adopt.args(["adopt", "-n", &w.ns]);
    parse_yaml(&run(adopt).await?)
}

async fn adopt_pins_an_automatic_operator_that_a_manual_neighbor_was_holding(
    w: World,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.install_by_hand(&acorn).await?;
    w.install_by_hand(&birch).await?;
    w.patch(
        SUBSCRIPTION,
        &w.ns,
        &birch.name,
        json!({"spec": {"installPlanApproval": "Manual"}}),
    )
    .await?;
    for policy in adopted(&w).await? {
        w.apply(&policy).await?;
    }
    w.until_subscription(&acorn, "Manual", |s| mode(s) == "Manual")
        .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await
        .map(drop)
}

async fn with_what_adopt_prints_an_empty_namespace_gets_the_same_installation(
    w: World,
) -> Result<()> {
    let [suite, part] = w.packages(["suite", "part"]);
    w.prepare([suite.bundle("1.0.0"), part.bundle("1.0.0")])
        .await?;
    w.install_by_hand(&suite).await?;
    let owner = objects::owner_reference(&w.get(CSV, &w.ns, &suite.csv("1.0.0")).await?);
    w.create(
        &w.subscription(&part)
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    )
    .await?;
    w.pending_plan(&[&part.csv("1.0.0")]).await?;
    let [policy] = &adopted(&w).await?[..] else {
        bail!("the part is left to its owner")
    };
    for kind in [SUBSCRIPTION, CSV, OPERATOR_GROUP] {
        w.delete(kind, &w.ns, "").await?;
    }
    w.olm().settle(&w.ns).await?;
    w.publish([suite.bundle("1.1.0")]).await?;
    w.install(policy, &suite, "1.0.0").await?;
    let groups = w.list(OPERATOR_GROUP, &w.ns).await?;
    assert_eq!(
        (groups[0].name(), &groups[0]["spec"]["targetNamespaces"]),
        ("group", &json!([w.ns]))
    );
    assert_eq!(policy["spec"]["parts"], json!([part.name]));
    Ok(())
}

async fn a_spec_that_cannot_be_read_vetoes(w: World) -> Result<()> {
    let packages = w.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    w.start_controller(&[]).await?;
    install_with_dependency(&w, &packages, json!({"dependencies": "Follow"})).await?;
    let deep = (0..130).fold(json!(1), |inner, _| json!([inner]));
    let pin = w
        .pinned(birch, &["1.0.0"])
        .spec(json!({"subscription": {"config": {"env": deep}}}));
    w.request(
        "POST",
        &POLICY.path(&w.ns, ""),
        "application/json",
        pin.to_string().into(),
    )
    .await?;
    w.quiet(Duration::from_secs(1)).await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    w.until_subscription(birch, "planned", |s| {
        s["status"]["currentCSV"] == birch.csv("1.1.0")
    })
    .await?;
    w.never_released(&[&birch.csv("1.1.0")]).await?;
    let get = [
        "get",
        "operatorpolicy",
        &birch.name,
        "-n",
        &w.ns,
        "-o",
        "jsonpath={.status.holds[0].message}",
    ];
    let says_why = || async {
        Ok(w.kubectl(&get)
            .await?
            .contains("spec.subscription.config.env: cannot be read"))
    };
    w.until("the hold", says_why).await?;
    w.installed(acorn, "1.0.0").await
}
