//! One write that fails or is slow neither hides nor holds up the others, and none starts on an old
//! decision.

use std::time::Duration;

use plangate_tests::*;

use crate::forbidding;

pub fn confined() -> Vec<Scenario> {
    scenarios![
        two_refused_writes_to_one_subscription_each_wait_and_are_reported,
        no_deletion_begins_after_a_pause,
        pointing_many_subscriptions_at_one_plan_is_no_fight,
        the_log_names_every_approved_csv_with_its_generation,
        a_refused_approval_does_not_hold_up_the_namespaces_other_plans,
    ]
}

pub fn own_cluster() -> Vec<Scenario> {
    scenarios![a_slow_look_up_holds_up_no_policy_without_templates]
}

/// With OLM paused: packages at 1.0.0 that are subscribed to by hand.
async fn subscribed(w: &World, count: usize) -> Result<Vec<Package>> {
    let packages: Vec<_> = (0..count)
        .map(|number| Package::new(w.unique(&format!("tree{number:02}"))))
        .collect();
    w.olm().pause(&w.ns).await;
    w.prepare(packages.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for package in &packages {
        w.create(&w.subscription(package)).await?;
    }
    Ok(packages)
}

async fn offer(w: &World, packages: &[Package]) -> Result<Value> {
    let csvs: Vec<_> = packages
        .iter()
        .map(|package| package.csv("1.0.0"))
        .collect();
    w.offer(&csvs.iter().map(String::as_str).collect::<Vec<_>>())
        .await
}

async fn two_refused_writes_to_one_subscription_each_wait_and_are_reported(w: World) -> Result<()> {
    let packages = subscribed(&w, 2).await?;
    let generated = json!({"metadata": {"annotations": {"olm.generated-by": "install-1"}}});
    w.patch(SUBSCRIPTION, &w.ns, &packages[1].name, generated)
        .await?;
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &packages[1].name,
        json!({"installedCSV": packages[1].csv("1.0.0"), "lastUpdated": now()}),
    )
    .await?;
    for package in &packages {
        w.apply(&w.pinned(package, &["1.0.0"])).await?;
    }
    let (proxy, name) = (w.new_proxy().await?, packages[1].name.clone());
    let busy = proxy.inject(Fault::Status(429), move |to| {
        to.is("patch", "subscriptions") && to.name == name
    });
    w.spawn_controller(proxy.clone(), &[]).await?;
    eventually("several tries", || async { Ok(busy.hits() >= 6) }).await?;
    let refused: Vec<_> = proxy
        .writes()
        .into_iter()
        .filter(|seen| seen.code == Some(429))
        .collect();
    // Of any three, two are the same write.
    ensure!(
        refused
            .windows(3)
            .all(|three| three[2].at - three[0].at >= Duration::from_secs(1)),
        "Retry-After is ignored"
    );
    w.until_condition(&packages[1].name, "Degraded", "True", "PassFailed")
        .await
        .map(drop)
}

async fn no_deletion_begins_after_a_pause(w: World) -> Result<()> {
    for package in subscribed(&w, 20).await? {
        w.apply(&forbidding(&w, &package)).await?;
    }
    let proxy = w.new_proxy().await?;
    let slow = proxy.inject(Fault::Hold, |to| to.verb == "delete");
    w.spawn_controller(proxy.clone(), &[]).await?;
    eventually("eight deletions", || async { Ok(slow.hits() == 8) }).await?;
    let _lag = proxy.inject(Fault::Hold, |to| to.is("watch", "namespaces"));
    w.set_paused(&w.ns, true).await?;
    drop(slow);
    w.until("those eight to end", || async {
        Ok(w.list(SUBSCRIPTION, &w.ns).await?.len() <= 12)
    })
    .await?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(w.list(SUBSCRIPTION, &w.ns).await?.len(), 12);
    Ok(())
}

async fn pointing_many_subscriptions_at_one_plan_is_no_fight(w: World) -> Result<()> {
    let packages = subscribed(&w, 26).await?;
    let oldest = offer(&w, &packages).await?;
    for at in 0..3 {
        offer(&w, &packages[at..=at]).await?;
    }
    let newest =
        objects::install_plan(&w.ns, &w.catalog().bundles, &[]).spec(json!({"generation": 9}));
    let waiting = objects::waiting_on(&w.create(&newest).await?, &packages[3].csv("1.0.0"));
    w.patch_status(SUBSCRIPTION, &w.ns, &packages[3].name, waiting)
        .await?;
    w.apply(&w.pinned(&packages[25], &["9.0.0"])).await?;
    w.start_controller(&[]).await?;
    w.until("the oldest plan to be left", || async {
        Ok(w.list(SUBSCRIPTION, &w.ns)
            .await?
            .iter()
            .all(|s| s.text("/status/installPlanRef/name") != oldest.name()))
    })
    .await?;
    w.until_condition(&packages[25].name, "Degraded", "False", "AsExpected")
        .await?;
    ensure!(
        !w.controller().log().contains("keeps undoing"),
        "it was taken for a fight"
    );
    Ok(())
}

async fn the_log_names_every_approved_csv_with_its_generation(w: World) -> Result<()> {
    let packages = subscribed(&w, 20).await?;
    let plan = offer(&w, &packages).await?;
    for package in &packages {
        w.apply(&w.policy(package)).await?;
    }
    let controller = w.start_controller(&[]).await?;
    assert!(
        w.event(plan.name(), "Approved")
            .await?
            .text("/message")
            .len()
            <= 1024
    );
    let records = controller.log_records()?;
    let logged = records
        .iter()
        .find(|record| record["reason"] == "Approved")
        .context("it is not logged")?;
    for Package { name } in &packages {
        let words = format!(
            "{name}.v1.0.0 is allowed by policy {}/{name} (generation 1)",
            w.ns
        );
        ensure!(
            logged.text("/message").contains(&words),
            "{name} is missing from {logged}"
        );
    }
    Ok(())
}

async fn a_refused_approval_does_not_hold_up_the_namespaces_other_plans(w: World) -> Result<()> {
    let packages = subscribed(&w, 2).await?;
    let older = offer(&w, &packages[..1]).await?;
    let newer = offer(&w, &packages[1..]).await?.name().to_owned();
    for package in &packages {
        w.apply(&w.policy(package)).await?;
    }
    let proxy = w.new_proxy().await?;
    let _webhook = proxy.inject(Fault::Status(422), move |to| {
        to.is("patch", "installplans") && to.name == newer
    });
    w.spawn_controller(proxy, &[]).await?;
    w.until_object(PLAN, older.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await?;
    w.until_condition(&packages[1].name, "Degraded", "True", "PassFailed")
        .await
        .map(drop)
}

async fn a_slow_look_up_holds_up_no_policy_without_templates(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let csv = acorn.csv("1.0.0");
    w.publish([acorn.bundle("1.0.0")]).await?;
    let pins = |versions: &str| {
        CONFIG_MAP
            .object(&w.ns, "pins")
            .with(json!({"data": {"acorn": versions}}))
    };
    w.apply(&pins("nothing-yet")).await?;
    let template = format!(r#"{{{{ fromConfigMap "{}" "pins" "acorn" }}}}"#, w.ns);
    let mut worlds = Vec::new();
    for number in 0..=30 {
        let other = World::new(w.site.clone(), &w.unique(&format!("n{number}")), false).await?;
        w.olm().pause(&other.ns).await;
        other.create_group().await?;
        let plan = w
            .create(&objects::install_plan(&other.ns, &w.catalog().bundles, &[]))
            .await?;
        let subscription = objects::subscription(&other.ns, &acorn, &w.catalog());
        w.create(&subscription.with(json!({"status": objects::waiting_on(&plan, &csv)})))
            .await?;
        let versions = if number == 0 {
            "nothing-yet"
        } else {
            &template
        };
        w.apply(
            &objects::policy(&other.ns, &acorn, &w.catalog()).spec(json!({"versions": [versions]})),
        )
        .await?;
        worlds.push(other);
    }
    let controller = w.start_controller(&[]).await?;
    for other in &worlds {
        other.held(&acorn.name, &csv, "VersionNotAllowed").await?;
    }
    let slow = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("list", "configmaps"));
    w.apply(&pins(&csv)).await?;
    slow.hit().await?;
    worlds[30].quiet(Duration::from_secs(1)).await?;
    worlds[0].move_pin(&acorn, &["1.0.0"]).await?;
    worlds[0]
        .until_any(PLAN, "an approval", |plan| plan["spec"]["approved"] == true)
        .await?;
    ensure!(
        slow.hits() == 1,
        "the approval waited until the look-up was given up"
    );
    drop(slow);
    worlds[30]
        .until_any(PLAN, "an approval", |plan| plan["spec"]["approved"] == true)
        .await
        .map(drop)
}
