//! Each watch that a decision rests on lags alone, in turn. The approval suite does the same to
//! those on policies and look-ups, and `withdrawn` to the one on catalogs.

use std::time::Duration;

use plangate_tests::*;

use crate::deletions::{create_crd, removing_crds};
use crate::{forbidding, install_with_dependency};

pub fn all() -> Vec<Scenario> {
    scenarios![
        namespaces_a_pause_is_obeyed,
        namespaces_a_pause_of_plangates_own_is_obeyed,
        namespaces_a_deletion_is_noticed,
        subscriptions_a_neighbor_that_has_turned_manual_is_held,
        subscriptions_a_dependency_that_somebody_has_subscribed_to_is_held,
        subscriptions_a_crd_that_another_is_about_to_use_stays,
        plans_one_that_somebody_has_approved_is_waited_for,
        csvs_one_that_is_gone_needs_a_grant_again,
        csvs_a_crd_that_another_has_come_to_require_stays,
        crds_one_that_another_has_come_to_share_stays,
        groups_no_second_one_is_created,
        policies_a_check_from_earlier_in_the_pass_does_not_serve_a_later_plan,
    ]
}

/// Makes a change that the controller's watch on this resource does not show until the rule is
/// dropped.
async fn unseen<T>(
    w: &World,
    resource: &'static str,
    change: impl Future<Output = Result<T>>,
) -> Result<Rule> {
    w.quiet(Duration::from_secs(1)).await?;
    let lag = w
        .controller()
        .proxy()
        .inject(Fault::Hold, move |to| to.is("watch", resource));
    change.await?;
    lag.hit().await?;
    Ok(lag)
}

/// The pin is moved after the change, and the upgrade must be held for this reason all the same.
async fn stops_an_upgrade<T>(
    w: &World,
    change: impl Future<Output = Result<T>>,
    reason: &str,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.start_controller(&[]).await?;
    w.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.hold_an_upgrade(&acorn).await?;
    let _lag = unseen(w, "namespaces", change).await?;
    w.move_pin(&acorn, &["1.1.0"]).await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), reason)
        .await
        .map(drop)
}

async fn namespaces_a_pause_is_obeyed(w: World) -> Result<()> {
    stops_an_upgrade(&w, w.set_paused(&w.ns, true), "Paused").await
}

async fn namespaces_a_pause_of_plangates_own_is_obeyed(w: World) -> Result<()> {
    stops_an_upgrade(&w, w.set_paused(&w.home(), true), "Paused").await
}

async fn namespaces_a_deletion_is_noticed(w: World) -> Result<()> {
    stops_an_upgrade(&w, w.delete(NAMESPACE, "", &w.ns), "PolicyRemoved").await
}

async fn subscriptions_a_neighbor_that_has_turned_manual_is_held(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.install_by_hand(&birch).await?;
    w.install(&w.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    w.event(&birch.name, "Held").await?;
    let manual = w.patch(
        SUBSCRIPTION,
        &w.ns,
        &birch.name,
        json!({"spec": {"installPlanApproval": "Manual"}}),
    );
    let _lag = unseen(&w, "subscriptions", manual).await?;
    w.edit_policy(&acorn, json!({"neighbors": "AllowAutomatic"}))
        .await?;
    w.until_policy(&acorn.name, "decided", |_| true).await?;
    w.never_released(&[&birch.csv("1.1.0")]).await
}

async fn subscriptions_a_dependency_that_somebody_has_subscribed_to_is_held(
    w: World,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.start_controller(&[]).await?;
    w.prepare([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    w.apply(&w.policy(&acorn).spec(json!({"dependencies": "None"})))
        .await?;
    w.held(&acorn.name, &birch.csv("1.0.0"), "DependencyNotAllowed")
        .await?;
    let _lag = unseen(&w, "subscriptions", w.create(&w.subscription(&birch))).await?;
    w.edit_policy(&acorn, json!({"dependencies": "Required"}))
        .await?;
    w.until_policy(&acorn.name, "decided", |_| true).await?;
    w.never_released(&[&birch.csv("1.0.0")]).await
}

async fn plans_one_that_somebody_has_approved_is_waited_for(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.start_controller(&[]).await?;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(&w.pinned(&acorn, &["1.0.0"]), &acorn, "1.0.0")
        .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    w.publish(acorn.bundles(&["1.1.0", "1.2.0"])).await?;
    let older = w.offer(&[&acorn.csv("1.1.0")]).await?;
    w.offer(&[&acorn.csv("1.2.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.2.0"), "VersionNotAllowed")
        .await?;
    let _lag = unseen(&w, "installplans", w.approve(&older)).await?;
    w.move_pin(&acorn, &["1.2.0"]).await?;
    w.never_released(&[&acorn.csv("1.2.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.2.0"), "PlanInProgress")
        .await
        .map(drop)
}

async fn csvs_one_that_is_gone_needs_a_grant_again(w: World) -> Result<()> {
    let packages = w.packages(["acorn", "birch"]);
    let [acorn, birch] = &packages;
    w.start_controller(&[]).await?;
    install_with_dependency(&w, &packages, json!({})).await?;
    w.edit_policy(acorn, json!({"dependencies": "None"}))
        .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.offer(&[&acorn.csv("1.1.0"), &birch.csv("1.0.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    let _lag = unseen(
        &w,
        "clusterserviceversions",
        w.delete(CSV, &w.ns, &birch.csv("1.0.0")),
    )
    .await?;
    w.move_pin(acorn, &["1.0.0", "1.1.0"]).await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.1.0"), "SharedPlan")
        .await
        .map(drop)
}

/// Another operator comes to use acorn's CRD, unseen, just before a policy asks for its deletion.
async fn keeps_a_crd(
    w: &World,
    resource: &'static str,
    change: impl AsyncFnOnce(&Package, &str, Value) -> Result<Value>,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.olm().pause(&w.ns).await;
    let (crd, api) = create_crd(w, &acorn, "Widget", "widgets").await?;
    match resource {
        "subscriptions" => drop(share(w, &birch, &crd).await?),
        "customresourcedefinitions" => drop(w.create(&w.subscription(&birch)).await?),
        _ => {}
    }
    w.start_controller(&[]).await?;
    let _lag = unseen(w, resource, change(&birch, &crd, api)).await?;
    w.apply(&removing_crds(w, &acorn)).await?;
    w.until_policy(&acorn.name, "decided", |_| true).await?;
    w.quiet(Duration::from_secs(2)).await?;
    ensure!(
        w.find(CRD, "", &crd).await?.is_some(),
        "the CRD was deleted"
    );
    Ok(())
}

async fn share(w: &World, package: &Package, crd: &str) -> Result<Value> {
    w.patch(
        CRD,
        "",
        crd,
        json!({"metadata": {"labels": {objects::operator_label(&package.name, &w.ns): ""}}}),
    )
    .await
}

async fn subscriptions_a_crd_that_another_is_about_to_use_stays(w: World) -> Result<()> {
    keeps_a_crd(&w, "subscriptions", async |birch, _, _| {
        w.create(&w.subscription(birch)).await
    })
    .await
}

async fn csvs_a_crd_that_another_has_come_to_require_stays(w: World) -> Result<()> {
    keeps_a_crd(&w, "clusterserviceversions", async |birch, _, api| {
        w.create(&objects::installed_csv(
            &w.ns,
            &birch.bundle("1.0.0").property("olm.gvk.required", api),
        ))
        .await
    })
    .await
}

async fn crds_one_that_another_has_come_to_share_stays(w: World) -> Result<()> {
    keeps_a_crd(&w, "customresourcedefinitions", async |birch, crd, _| {
        share(&w, birch, crd).await
    })
    .await
}

async fn groups_no_second_one_is_created(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.start_controller(&[]).await?;
    w.publish([acorn.bundle("1.0.0")]).await?;
    let _lag = unseen(&w, "operatorgroups", w.create_group()).await?;
    w.install(&w.policy(&acorn), &acorn, "1.0.0").await?;
    assert_eq!(w.ever_created(OPERATOR_GROUP).len(), 1);
    Ok(())
}

async fn policies_a_check_from_earlier_in_the_pass_does_not_serve_a_later_plan(
    w: World,
) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    let (controller, upgrade) = (w.start_controller(&[]).await?, acorn.csv("1.1.0"));
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(&w.pinned(&acorn, &["1.0.0", "1.1.0"]), &acorn, "1.0.0")
        .await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    w.publish([acorn.bundle("1.1.0")]).await?;
    let plan = w
        .create(&objects::install_plan(
            &w.ns,
            &w.catalog().bundles[1..],
            &[],
        ))
        .await?;
    w.create(&w.subscription(&birch)).await?;

    // The pass has checked the policies for this deletion, and is kept in the middle of it.
    let deletion = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("delete", "subscriptions"));
    w.apply(&forbidding(&w, &birch)).await?;
    deletion.hit().await?;
    let _lag = unseen(&w, "operatorpolicies", w.move_pin(&acorn, &["1.0.0"])).await?;
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &acorn.name,
        objects::waiting_on(&plan, &upgrade),
    )
    .await?;
    w.quiet(Duration::from_secs(1)).await?;
    drop(deletion);
    w.never_released(&[&upgrade]).await?;
    w.held(&acorn.name, &upgrade, "VersionNotAllowed")
        .await
        .map(drop)
}
