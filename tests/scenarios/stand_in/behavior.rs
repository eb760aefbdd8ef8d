//! What a snapshot cannot show: the order of writes, the races and the package server.

use std::time::Duration;

use plangate_tests::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_plan_gets_its_status_and_then_its_references_one_by_one,
        a_write_to_a_plan_without_status_leaves_it_empty_and_a_second_is_made,
        a_plan_deleted_before_its_subscription_waits_leaves_the_reference_dangling,
        a_generated_subscription_that_loses_its_plans_stops_the_namespace,
        an_all_namespaces_operator_is_copied_and_the_copy_goes_with_it,
        a_package_in_two_catalogs_is_listed_twice_and_cannot_be_watched,
    ]
}

async fn subscribe(ctx: &TestContext, packages: &[&Package]) -> Result<()> {
    for package in packages {
        ctx.create(&ctx.subscription(package)).await?;
    }
    ctx.until("the informer", || async {
        Ok(ctx.ever_created(SUBSCRIPTION).len() >= packages.len())
    })
    .await?;
    ctx.create_group().await.map(drop)
}

async fn a_plan_gets_its_status_and_then_its_references_one_by_one(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.publish([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    subscribe(&ctx, &[&acorn, &birch]).await?;
    ctx.pending_plan(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    let first = async |kind, test: &dyn Fn(&Value) -> bool| {
        let find = || {
            ctx.changes(kind)
                .iter()
                .find(|change| test(&change.object))
                .map(|c| c.object.resource_version())
        };
        ctx.until("a write", || async { Ok(find()) }).await
    };
    let refers = |s: &Value, package: &Package| {
        s.name() == package.name && s["status"]["installPlanRef"].is_object()
    };
    let order = [
        first(PLAN, &|plan| plan["status"].is_null()).await?,
        first(PLAN, &|plan| {
            plan.text("/status/phase") == "RequiresApproval"
        })
        .await?,
        first(SUBSCRIPTION, &|s| refers(s, &acorn)).await?,
        first(SUBSCRIPTION, &|s| refers(s, &birch)).await?,
        first(SUBSCRIPTION, &|s| {
            s.condition("InstallPlanPending").is_object()
        })
        .await?,
        first(PLAN, &|plan| plan["metadata"]["labels"].is_object()).await?,
    ];
    ensure!(
        order.is_sorted_by(|earlier, later| earlier < later),
        "resource versions {order:?}"
    );
    Ok(())
}

/// Makes OLM resolve again and again until `interfere` has caught a passing state, which it says by
/// returning true.
async fn race(
    ctx: &TestContext,
    package: &Package,
    interfere: impl AsyncFn() -> Result<bool>,
) -> Result<()> {
    ctx.olm().set_pace(&ctx.ns, Duration::from_secs(2)).await;
    ctx.create_group().await?;
    for _ in 0..10 {
        ctx.create(&ctx.subscription(package)).await?;
        if interfere().await? {
            return Ok(());
        }
        ctx.delete(SUBSCRIPTION, &ctx.ns, "").await?;
        ctx.until("its plans to go", || async {
            Ok(ctx.list(PLAN, &ctx.ns).await?.is_empty())
        })
        .await?;
    }
    bail!("the passing state was missed ten times")
}

async fn a_write_to_a_plan_without_status_leaves_it_empty_and_a_second_is_made(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    race(&ctx, &acorn, async || {
        let plan = ctx.until_any(PLAN, "a plan", |_| true).await?;
        let note = json!({"metadata": {"annotations": {"example.com/note": "seen"}}});
        Ok(ctx.patch(PLAN, &ctx.ns, plan.name(), note).await?["status"].is_null())
    })
    .await?;
    let second = ctx.pending_plan(&[&acorn.csv("1.0.0")]).await?;
    let first = ctx
        .until_any(PLAN, "the first plan", |plan| plan.name() != second.name())
        .await?;
    ensure!(
        first["status"].is_null() && first.annotation("example.com/note").is_some(),
        "{first}"
    );
    Ok(())
}

async fn a_plan_deleted_before_its_subscription_waits_leaves_the_reference_dangling(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    ctx.olm().pause(&ctx.ns).await;
    subscribe(&ctx, &[&acorn]).await?;
    let plan = ctx.offer(&[&acorn.csv("1.0.0")]).await?;
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"conditions": null}),
    )
    .await?;
    ctx.delete(PLAN, &ctx.ns, plan.name()).await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    ctx.olm().resume(&ctx.ns).await;
    ctx.until_subscription(&acorn, "seen", |s| {
        s.condition("CatalogSourcesUnhealthy").is_object()
    })
    .await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(
        ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name)
            .await?
            .text("/status/installPlanRef/name"),
        plan.name()
    );
    assert_eq!(ctx.list(PLAN, &ctx.ns).await?, Vec::<Value>::new());
    Ok(())
}

async fn a_generated_subscription_that_loses_its_plans_stops_the_namespace(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.publish([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    subscribe(&ctx, &[&acorn]).await?;
    let generating = ctx
        .approve(
            &ctx.pending_plan(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
                .await?,
        )
        .await?;
    ctx.installed(&birch, "1.0.0").await?;
    ctx.publish([birch.bundle("1.1.0")]).await?;
    let upgrade = ctx.pending_plan(&[&birch.csv("1.1.0")]).await?;
    ctx.delete(PLAN, &ctx.ns, generating.name()).await?;
    ctx.delete(PLAN, &ctx.ns, upgrade.name()).await?;
    let generated = ctx
        .until_subscription(&birch, "no plan", |s| {
            s["status"]["installPlanRef"].is_null()
        })
        .await?;
    ctx.quiet(Duration::from_secs(2)).await?;
    assert_eq!(ctx.list(PLAN, &ctx.ns).await?, Vec::<Value>::new());
    let freed = json!({"metadata": {"annotations": {"olm.generated-by": null}}});
    ctx.patch(SUBSCRIPTION, &ctx.ns, generated.name(), freed)
        .await?;
    ctx.pending_plan(&[&birch.csv("1.1.0")]).await.map(drop)
}

async fn an_all_namespaces_operator_is_copied_and_the_copy_goes_with_it(
    ctx: TestContext,
) -> Result<()> {
    let ([acorn], tenant) = (ctx.packages(["acorn"]), ctx.unique("tenant"));
    ctx.create_namespace(&tenant).await?;
    ctx.olm().copy_csvs(&ctx.ns, &tenant).await;
    ctx.publish([acorn.bundle("1.0.0").with_api()]).await?;
    ctx.create(&OPERATOR_GROUP.object(&ctx.ns, "all").spec(json!({})))
        .await?;
    ctx.create(
        &ctx.subscription(&acorn)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    let (csv, label) = (
        acorn.csv("1.0.0"),
        objects::operator_label(&acorn.name, &ctx.ns),
    );
    assert_eq!(
        ctx.get(CRD, "", &acorn.crd()).await?.label(&label),
        Some("")
    );
    let deployment = ctx.get(DEPLOYMENT, &ctx.ns, &acorn.name).await?;
    assert_eq!(
        (
            deployment.label("olm.owner"),
            &deployment["status"]["availableReplicas"]
        ),
        (Some(&*csv), &json!(1))
    );
    let copied = || async {
        Ok(ctx
            .find(CSV, &tenant, &csv)
            .await?
            .filter(|copy| copy["status"]["reason"] == "Copied"))
    };
    let copy = ctx.until("the copy", copied).await?;
    assert_eq!(
        (copy.label("olm.copiedFrom"), copy.label(&label)),
        (Some(&*ctx.ns), None)
    );
    ctx.delete(CSV, &ctx.ns, &csv).await?;
    ctx.until("the copy and the Deployment to go", || async {
        Ok(ctx.list(CSV, &tenant).await?.is_empty()
            && ctx.list(DEPLOYMENT, &ctx.ns).await?.is_empty())
    })
    .await
}

async fn a_package_in_two_catalogs_is_listed_twice_and_cannot_be_watched(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.olm()
        .publish(Catalog::new(&ctx.ns, "local").with_bundles([acorn.bundle("2.0.0")]))
        .await?;
    let list = async |namespace: &str, query: &str| {
        let path = PACKAGE_MANIFEST.path(namespace, "");
        ctx.call(
            "GET",
            &format!("{path}?fieldSelector=metadata.name%3D{}{query}", acorn.name),
            &Value::Null,
        )
        .await
    };
    assert_eq!(list(&ctx.ns, "").await?.items("/items").len(), 2);
    assert_eq!(
        list("no-such-namespace", "").await?.items("/items").len(),
        1
    );
    let selected = list(
        &ctx.ns,
        &format!(
            "&labelSelector=catalog%3D{}%2Ccatalog-namespace%3Dolm",
            ctx.ns
        ),
    )
    .await?;
    let entries =
        ["1.1.0", "1.0.0"].map(|version| json!({"name": acorn.csv(version), "version": version}));
    assert_eq!(
        selected.items("/items/0/status/channels/0/entries"),
        entries
    );
    assert_eq!(
        list(&ctx.ns, "&watch=1")
            .await
            .err()
            .as_ref()
            .and_then(refusal_code),
        Some(405)
    );
    ctx.olm().packages.set_down(&ctx.ns, true);
    assert_eq!(
        list(&ctx.ns, "")
            .await
            .err()
            .as_ref()
            .and_then(refusal_code),
        Some(503)
    );
    Ok(())
}
