//! One write that fails or is slow neither hides nor holds up the others, and none starts on an old
//! decision.

use std::time::Duration;

use plangate_tests::*;

use crate::forbidding;

pub fn namespaced() -> Vec<Scenario> {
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
async fn subscribed(ctx: &TestContext, count: usize) -> Result<Vec<Package>> {
    let packages: Vec<_> = (0..count)
        .map(|number| Package::new(ctx.unique(&format!("tree{number:02}"))))
        .collect();
    ctx.olm().pause(&ctx.ns).await;
    ctx.prepare(packages.iter().map(|package| package.bundle("1.0.0")))
        .await?;
    for package in &packages {
        ctx.create(&ctx.subscription(package)).await?;
    }
    Ok(packages)
}

async fn offer(ctx: &TestContext, packages: &[Package]) -> Result<Value> {
    let csvs: Vec<_> = packages
        .iter()
        .map(|package| package.csv("1.0.0"))
        .collect();
    ctx.offer(&csvs.iter().map(String::as_str).collect::<Vec<_>>())
        .await
}

async fn two_refused_writes_to_one_subscription_each_wait_and_are_reported(
    ctx: TestContext,
) -> Result<()> {
    let packages = subscribed(&ctx, 2).await?;
    let generated = json!({"metadata": {"annotations": {"olm.generated-by": "install-1"}}});
    ctx.patch(SUBSCRIPTION, &ctx.ns, &packages[1].name, generated)
        .await?;
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &packages[1].name,
        json!({"installedCSV": packages[1].csv("1.0.0"), "lastUpdated": now()}),
    )
    .await?;
    for package in &packages {
        ctx.apply(&ctx.pinned(package, &["1.0.0"])).await?;
    }
    let (proxy, name) = (ctx.new_proxy().await?, packages[1].name.clone());
    let busy = proxy.inject(Fault::Status(429), move |to| {
        to.is("patch", "subscriptions") && to.name == name
    });
    ctx.spawn_controller(proxy.clone(), &[]).await?;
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
    ctx.until_condition(&packages[1].name, "Degraded", "True", "PassFailed")
        .await
        .map(drop)
}

async fn no_deletion_begins_after_a_pause(ctx: TestContext) -> Result<()> {
    for package in subscribed(&ctx, 20).await? {
        ctx.apply(&forbidding(&ctx, &package)).await?;
    }
    let proxy = ctx.new_proxy().await?;
    let slow = proxy.inject(Fault::Hold, |to| to.verb == "delete");
    ctx.spawn_controller(proxy.clone(), &[]).await?;
    eventually("eight deletions", || async { Ok(slow.hits() == 8) }).await?;
    let _lag = proxy.inject(Fault::Hold, |to| to.is("watch", "namespaces"));
    ctx.set_paused(&ctx.ns, true).await?;
    drop(slow);
    ctx.until("those eight to end", || async {
        Ok(ctx.list(SUBSCRIPTION, &ctx.ns).await?.len() <= 12)
    })
    .await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(ctx.list(SUBSCRIPTION, &ctx.ns).await?.len(), 12);
    Ok(())
}

async fn pointing_many_subscriptions_at_one_plan_is_no_fight(ctx: TestContext) -> Result<()> {
    let packages = subscribed(&ctx, 26).await?;
    let oldest = offer(&ctx, &packages).await?;
    for at in 0..3 {
        offer(&ctx, &packages[at..=at]).await?;
    }
    let newest =
        objects::install_plan(&ctx.ns, &ctx.catalog().bundles, &[]).spec(json!({"generation": 9}));
    let waiting = objects::waiting_on(&ctx.create(&newest).await?, &packages[3].csv("1.0.0"));
    ctx.patch_status(SUBSCRIPTION, &ctx.ns, &packages[3].name, waiting)
        .await?;
    ctx.apply(&ctx.pinned(&packages[25], &["9.0.0"])).await?;
    ctx.start_controller(&[]).await?;
    ctx.until("the oldest plan to be left", || async {
        Ok(ctx
            .list(SUBSCRIPTION, &ctx.ns)
            .await?
            .iter()
            .all(|s| s.text("/status/installPlanRef/name") != oldest.name()))
    })
    .await?;
    ctx.until_condition(&packages[25].name, "Degraded", "False", "AsExpected")
        .await?;
    ensure!(
        !ctx.controller().log().contains("keeps undoing"),
        "it was taken for a fight"
    );
    Ok(())
}

async fn the_log_names_every_approved_csv_with_its_generation(ctx: TestContext) -> Result<()> {
    let packages = subscribed(&ctx, 20).await?;
    let plan = offer(&ctx, &packages).await?;
    for package in &packages {
        ctx.apply(&ctx.policy(package)).await?;
    }
    let controller = ctx.start_controller(&[]).await?;
    assert!(
        ctx.event(plan.name(), "Approved")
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
            ctx.ns
        );
        ensure!(
            logged.text("/message").contains(&words),
            "{name} is missing from {logged}"
        );
    }
    Ok(())
}

async fn a_refused_approval_does_not_hold_up_the_namespaces_other_plans(
    ctx: TestContext,
) -> Result<()> {
    let packages = subscribed(&ctx, 2).await?;
    let older = offer(&ctx, &packages[..1]).await?;
    let newer = offer(&ctx, &packages[1..]).await?.name().to_owned();
    for package in &packages {
        ctx.apply(&ctx.policy(package)).await?;
    }
    let proxy = ctx.new_proxy().await?;
    let _webhook = proxy.inject(Fault::Status(422), move |to| {
        to.is("patch", "installplans") && to.name == newer
    });
    ctx.spawn_controller(proxy, &[]).await?;
    ctx.until_object(PLAN, older.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await?;
    ctx.until_condition(&packages[1].name, "Degraded", "True", "PassFailed")
        .await
        .map(drop)
}

async fn a_slow_look_up_holds_up_no_policy_without_templates(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let csv = acorn.csv("1.0.0");
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    let pins = |versions: &str| {
        CONFIG_MAP
            .object(&ctx.ns, "pins")
            .with(json!({"data": {"acorn": versions}}))
    };
    ctx.apply(&pins("nothing-yet")).await?;
    let template = format!(r#"{{{{ fromConfigMap "{}" "pins" "acorn" }}}}"#, ctx.ns);
    let mut contexts = Vec::new();
    for number in 0..=30 {
        let other =
            TestContext::new(ctx.env.clone(), &ctx.unique(&format!("n{number}")), false).await?;
        ctx.olm().pause(&other.ns).await;
        other.create_group().await?;
        let plan = ctx
            .create(&objects::install_plan(
                &other.ns,
                &ctx.catalog().bundles,
                &[],
            ))
            .await?;
        let subscription = objects::subscription(&other.ns, &acorn, &ctx.catalog());
        ctx.create(&subscription.with(json!({"status": objects::waiting_on(&plan, &csv)})))
            .await?;
        let versions = if number == 0 {
            "nothing-yet"
        } else {
            &template
        };
        ctx.apply(
            &objects::policy(&other.ns, &acorn, &ctx.catalog())
                .spec(json!({"versions": [versions]})),
        )
        .await?;
        contexts.push(other);
    }
    let controller = ctx.start_controller(&[]).await?;
    for other in &contexts {
        other.held(&acorn.name, &csv, "VersionNotAllowed").await?;
    }
    let slow = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("list", "configmaps"));
    ctx.apply(&pins(&csv)).await?;
    slow.hit().await?;
    contexts[30].quiet(Duration::from_secs(1)).await?;
    contexts[0].move_pin(&acorn, &["1.0.0"]).await?;
    contexts[0]
        .until_any(PLAN, "an approval", |plan| plan["spec"]["approved"] == true)
        .await?;
    ensure!(
        slow.hits() == 1,
        "the approval waited until the look-up was given up"
    );
    drop(slow);
    contexts[30]
        .until_any(PLAN, "an approval", |plan| plan["spec"]["approved"] == true)
        .await
        .map(drop)
}
