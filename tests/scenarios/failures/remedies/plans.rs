//! Holds that come from the plan, or from the Subscriptions that it is for.

use std::time::Duration;

use plangate_tests::*;

use super::{ends_at, ends_losing, pin, upgrade_under};
use crate::deleted;

/// Stops OLM, and has acorn wait on a plan for 1.0.0 with this patch. Returns the plan as it should
/// be.
async fn offer_spoiled(
    w: &World,
    acorn: &Package,
    spoil: impl FnOnce(&Value) -> Value,
) -> Result<Value> {
    w.olm().pause(&w.ns).await;
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.apply(&w.pinned(acorn, &["1.0.0"])).await?;
    w.until_subscription(acorn, "created", |_| true).await?;
    let whole = objects::install_plan(&w.ns, &w.catalog().bundles, &[]);
    let plan = w.create(&whole.clone().with(spoil(&whole))).await?;
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &acorn.name,
        objects::waiting_on(&plan, &acorn.csv("1.0.0")),
    )
    .await?;
    Ok(whole.named(plan.name()))
}

pub async fn unreadable(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    offer_spoiled(&w, &acorn, |plan| {
        let misnamed = plan["status"]["plan"][0]
            .clone()
            .with(json!({"resource": {"name": "another.v1.0.0"}}));
        json!({"status": {"plan": [misnamed]}})
    })
    .await?;
    let words = "correct the bundle so that it and its catalog give it one name, package and version, then delete \
                 InstallPlan {}; nothing is lost, and OLM plans again";
    let [plan] = says(&w.hold(&acorn.name, "Unreadable", "").await?, words)?;
    w.olm().resume(&w.ns).await;
    w.delete(PLAN, &w.ns, &plan).await?;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn not_unpacked(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let plan = offer_spoiled(&w, &acorn, |plan| {
        let pending = json!({"conditions": [{"type": "BundleLookupPending", "status": "True"}]});
        json!({"status": {"plan": null, "bundleLookups": [plan["status"]["bundleLookups"][0].clone().with(pending)]}})
    })
    .await?;
    let hold = w.hold(&acorn.name, "Unpacking", "").await?;
    let [] = says(
        &hold,
        "wait; OLM gives up after ten minutes if the cluster cannot pull the bundle image",
    )?;
    w.never_released(&[&acorn.csv("1.0.0")]).await?;
    w.patch_status(PLAN, &w.ns, plan.name(), plan["status"].clone())
        .await?;
    w.olm().resume(&w.ns).await;
    ends_at(&w, &acorn, "1.0.0").await?;
    assert_eq!(deleted(&w, PLAN), [""; 0]);
    Ok(())
}

pub async fn malformed_subscription(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.olm().pause(&w.ns).await;
    w.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    w.create(&w.subscription(&birch).spec(json!({"channel": 7})))
        .await?;
    for package in [&acorn, &birch] {
        w.apply(&w.pinned(package, &["1.0.0"])).await?;
        w.until_subscription(package, "there", |_| true).await?;
    }
    w.offer(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")]).await?;
    let [subscription] = says(
        &w.hold(&acorn.name, "Unreadable", "").await?,
        "correct Subscription {}",
    )?;
    w.patch(
        SUBSCRIPTION,
        &w.ns,
        &subscription,
        json!({"spec": {"channel": "stable"}}),
    )
    .await?;
    w.olm().resume(&w.ns).await;
    ends_at(&w, &acorn, "1.0.0").await
}

pub async fn duplicate_subscriptions(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, pin).await?;
    w.hold(&acorn.name, "VersionNotAllowed", "").await?;
    w.create(&w.subscription(&acorn).named("a-second")).await?;
    let hold = w.hold(&acorn.name, "DuplicateSubscriptions", "").await?;
    w.move_pin(&acorn, &["1.1.0"]).await?;
    let [name] = says(
        &hold,
        "delete Subscription {}; only its own settings are lost, and the operator stays",
    )?;
    w.delete(SUBSCRIPTION, &w.ns, &name).await?;
    ends_losing(&w, &acorn, "1.1.0", &["a-second"]).await
}

pub async fn outdated(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |_| json!({"versionRange": "1.0.0 || 1.2.0"})).await?;
    w.hold(&acorn.name, "VersionNotAllowed", "").await?;
    w.publish(
        acorn
            .bundles(&["1.0.0", "1.2.0"])
            .into_iter()
            .map(|bundle| bundle.in_channel("fast")),
    )
    .await?;
    w.edit_policy(&acorn, json!({"subscription": {"channel": "fast"}}))
        .await?;
    let hold = w.hold(&acorn.name, "Outdated", "").await?;
    let [] = says(
        &hold,
        "none is needed: plangate has OLM plan again if a Subscription keeps waiting on this plan",
    )?;
    ends_at(&w, &acorn, "1.2.0").await
}

pub async fn in_progress(w: World) -> Result<()> {
    let acorn = upgrade_under(&w, |_| json!({"versionRange": "1.x"})).await?;
    w.installed(&acorn, "1.1.0").await?;
    w.olm().settle(&w.ns).await?;
    w.olm().pause(&w.ns).await;
    let installed = w.catalog().bundles.split_off(1);
    w.create(&objects::install_plan(&w.ns, &installed, &[]).spec(json!({"approved": true})))
        .await?;
    w.publish([acorn.bundle("1.2.0")]).await?;
    w.offer(&[&acorn.csv("1.2.0")]).await?;
    let [_] = says(
        &w.hold(&acorn.name, "PlanInProgress", "").await?,
        "wait; if it never finishes, see the status of {}",
    )?;
    w.olm().resume(&w.ns).await;
    ends_at(&w, &acorn, "1.2.0").await
}

/// The pinned acorn's 1.1.0 is held, and birch's is allowed.
async fn share(w: &World, spec: Value, birch_needs: &str) -> Result<[Package; 2]> {
    let acorn = upgrade_under(w, pin).await?;
    let [birch] = w.packages(["birch"]);
    w.hold(&acorn.name, "VersionNotAllowed", "").await?;
    w.publish([birch.bundle("1.1.0").requires(&acorn, birch_needs)])
        .await?;
    w.apply(&w.policy(&birch).spec(spec)).await?;
    Ok([acorn, birch])
}

pub async fn shared(w: World) -> Result<()> {
    let [_, birch] = share(&w, json!({}), ">=1.0.0").await?;
    let hold = w.hold(&birch.name, "SharedPlan", "to Split").await?;
    let [_, policy] = says(
        &hold,
        "follow the remedy for {}, or set spec.sharedPlans of {} to Split",
    )?;
    w.set_in(&policy, json!({"sharedPlans": "Split"})).await?;
    ends_at(&w, &birch, "1.1.0").await
}

pub async fn cannot_be_split(w: World) -> Result<()> {
    let [_, birch] = share(&w, json!({"sharedPlans": "Split"}), ">=1.1.0").await?;
    let [held] = says(
        &w.hold(&birch.name, "SharedPlan", "would lack").await?,
        "follow the remedy for {}",
    )?;
    let hold = w.held(&birch.name, &held, "VersionNotAllowed").await?;
    let [csv, policy, _] = says(
        &hold,
        "add {} to spec.versions of {}, or let its spec.versionRange include {}",
    )?;
    w.allow_in(&policy, &csv).await?;
    ends_at(&w, &birch, "1.1.0").await
}

pub async fn being_split(w: World) -> Result<()> {
    let controller = w.start_controller(&[]).await?;
    let refusal = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("create", "installplans"));
    let [_, birch] = share(&w, json!({"sharedPlans": "Split"}), ">=1.0.0").await?;
    let [] = says(
        &w.hold(&birch.name, "SharedPlan", "being split").await?,
        "none is needed: it is being split off",
    )?;
    w.quiet(Duration::from_millis(200)).await?;
    drop(refusal);
    ends_at(&w, &birch, "1.1.0").await
}
