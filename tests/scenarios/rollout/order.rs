//! `after`, `soak`, the age and `expedite` on a cluster. The resolver's tests have their edges.

use plangate_tests::*;

use crate::{approved_at, finish, succeeded_at};

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_chain_across_namespaces_goes_in_order_and_stops_at_a_failed_link,
        two_in_one_plan_are_split_in_order,
        patches_that_are_published_together_wait_once,
        an_urgent_fix_passes_everything_that_is_only_a_wait_and_is_on_record,
    ]
}

pub fn with_a_lagging_watch() -> Vec<Scenario> {
    scenarios![a_failure_that_the_watch_has_yet_to_show_stops_the_follower]
}

/// Each runs 1.0.0 in a namespace of its own, from one catalog, and comes after the one before.
async fn chain(ctx: &TestContext, packages: &[Package]) -> Result<Vec<TestContext>> {
    ctx.publish(packages.iter().map(|it| it.bundle("1.0.0")))
        .await?;
    let (mut sites, mut after) = (Vec::new(), Vec::new());
    for (number, package) in packages.iter().enumerate() {
        let site = ctx.another(&format!("link{number}")).await?;
        let policy = objects::policy(&site.ns, package, &ctx.catalog());
        let spec = json!({"after": after, "versionRange": "1.x"});
        site.install(&policy.spec(spec), package, "1.0.0").await?;
        after = vec![format!("{}/{}", site.ns, package.name)];
        sites.push(site);
    }
    Ok(sites)
}

async fn a_chain_across_namespaces_goes_in_order_and_stops_at_a_failed_link(
    ctx: TestContext,
) -> Result<()> {
    let packages = ctx.packages(["storage", "database", "shop"]);
    let (sites, [storage, database, shop]) = (chain(&ctx, &packages).await?, &packages);
    // OLM gets to the first link last.
    ctx.olm().pause(&sites[0].ns).await;
    ctx.publish(packages.iter().map(|it| it.bundle("1.1.0")))
        .await?;
    sites[2]
        .hold(&shop.name, "WaitsForOther", "has yet to upgrade")
        .await?;
    sites[1]
        .hold(&database.name, "WaitsForOther", "has yet to upgrade")
        .await?;
    let status = sites[1].ask(&["status"]).await?;
    assert!(
        status.contains(&format!("has yet to upgrade to {}", storage.csv("1.1.0"))),
        "{status}"
    );
    ctx.olm().resume(&sites[0].ns).await;
    sites[2].installed(shop, "1.1.0").await?;
    for at in 1..3 {
        let before = succeeded_at(&sites[at - 1], &packages[at - 1].csv("1.1.0"));
        assert!(before.is_some() && before < approved_at(&sites[at], &packages[at].csv("1.1.0")));
    }

    let broken = database.bundle("1.2.0").defect(Defect::NeverReady);
    ctx.publish([storage.bundle("1.2.0"), broken, shop.bundle("1.2.0")])
        .await?;
    sites[0].installed(storage, "1.2.0").await?;
    sites[2]
        .hold(&shop.name, "WaitsForOther", "is not healthy")
        .await?;
    sites[2].never_released(&[&shop.csv("1.2.0")]).await
}

async fn a_failure_that_the_watch_has_yet_to_show_stops_the_follower(
    ctx: TestContext,
) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let packages = ctx.packages(["storage", "database"]);
    let (sites, [storage, database]) = (chain(&ctx, &packages).await?, &packages);
    sites[1]
        .edit_policy(database, json!({"versionRange": "1.0.x"}))
        .await?;
    ctx.publish([database.bundle("1.1.0")]).await?;
    let is_only_pinned = |policy: &Value| {
        policy
            .text("/status/holds/0/message")
            .ends_with(policy.name())
    };
    sites[1]
        .until_policy(&database.name, "held by its range alone", is_only_pinned)
        .await?;

    ctx.olm().pause(&sites[0].ns).await;
    let _lag = controller
        .proxy()
        .inject(Fault::Hold, |to| to.is("watch", "clusterserviceversions"));
    let failed = json!({"phase": "Failed", "reason": "ComponentUnhealthy"});
    ctx.patch_status(CSV, &sites[0].ns, &storage.csv("1.0.0"), failed)
        .await?;
    sites[1]
        .edit_policy(database, json!({"versionRange": "1.x"}))
        .await?;
    sites[1]
        .hold(&database.name, "WaitsForOther", "is not healthy")
        .await?;
    sites[1].never_released(&[&database.csv("1.1.0")]).await
}

async fn two_in_one_plan_are_split_in_order(ctx: TestContext) -> Result<()> {
    let [first, second] = ctx.packages(["first", "second"]);
    ctx.prepare([first.bundle("1.0.0"), second.bundle("1.0.0")])
        .await?;
    ctx.install(
        &ctx.policy(&first).spec(json!({"sharedPlans": "Split"})),
        &first,
        "1.0.0",
    )
    .await?;
    let following = ctx.policy(&second).spec(json!({"after": [first.name]}));
    ctx.install(&following, &second, "1.0.0").await?;
    ctx.publish([
        first.bundle("1.1.0").defect(Defect::Slow),
        second.bundle("1.1.0"),
    ])
    .await?;
    ctx.hold(&second.name, "WaitsForOther", "is being upgraded")
        .await?;
    finish(&ctx, &first, "1.1.0").await?;
    ctx.installed(&second, "1.1.0").await?;
    assert!(succeeded_at(&ctx, &first.csv("1.1.0")) < approved_at(&ctx, &second.csv("1.1.0")));
    Ok(())
}

async fn patches_that_are_published_together_wait_once(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"minimumAge": "1h"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish(acorn.bundles(&["1.0.1", "1.0.2", "1.0.3"]))
        .await?;
    let offers = |it: &Value| {
        it.annotation("plangate/offered")
            .unwrap_or_default()
            .to_owned()
    };
    let listed = ctx
        .until_subscription(&acorn, "every listing noted", |it| {
            offers(it).contains("1.0.3")
        })
        .await?;
    ctx.held(&acorn.name, &acorn.csv("1.0.1"), "TooYoung")
        .await?;

    // As if the hour had passed.
    let mut aged: Value = serde_json::from_str(&offers(&listed))?;
    for (_, since) in aged.as_object_mut().into_iter().flatten() {
        *since =
            json!(since.text("").parse::<jiff::Timestamp>()? - jiff::SignedDuration::from_hours(1));
    }
    let annotations = json!({"metadata": {"annotations": {"plangate/offered": aged.to_string()}}});
    ctx.patch(SUBSCRIPTION, &ctx.ns, &acorn.name, annotations)
        .await?;
    ctx.installed(&acorn, "1.0.3").await?;
    ctx.publish([acorn.bundle("1.0.4")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.0.4"), "TooYoung")
        .await
        .map(drop)
}

async fn an_urgent_fix_passes_everything_that_is_only_a_wait_and_is_on_record(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2);
    let waits = json!({
        "minimumAge": "3d",
        "soak": "1d",
        "after": ["no-such-policy"],
        "upgradeWindows": [{"start": later.strftime("%H:%M").to_string(), "duration": "1h"}],
    });
    ctx.prepare([acorn.bundle("1.4.1")]).await?;
    ctx.install(&ctx.policy(&acorn).spec(waits), &acorn, "1.4.1")
        .await?;
    ctx.publish(acorn.bundles(&["1.4.2", "1.4.3", "1.4.4"]))
        .await?;
    let hold = ctx
        .held(&acorn.name, &acorn.csv("1.4.2"), "WaitsForOther")
        .await?;
    for field in ["after", "minimumAge", "soak"] {
        assert!(hold.text("/remedy").contains(field), "{hold}");
    }
    let expedite = json!({"upTo": "1.4.3", "until": later, "reason": "a security fix"});
    ctx.edit_policy(&acorn, json!({"expedite": expedite}))
        .await?;
    let record = ctx.recorded(&acorn, "1.4.3", "Succeeded").await?;
    assert_eq!(
        (&record["expedited"], &record["reason"]),
        (&json!(true), &json!("a security fix"))
    );
    ctx.held(&acorn.name, &acorn.csv("1.4.4"), "WaitsForOther")
        .await?;
    ctx.never_released(&[&acorn.csv("1.4.4")]).await
}
