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

async fn subscribe(w: &World, packages: &[&Package]) -> Result<()> {
    for package in packages {
        w.create(&w.subscription(package)).await?;
    }
    w.until("the mirror", || async {
        Ok(w.ever_created(SUBSCRIPTION).len() >= packages.len())
    })
    .await?;
    w.create_group().await.map(drop)
}

async fn a_plan_gets_its_status_and_then_its_references_one_by_one(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.publish([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    subscribe(&w, &[&acorn, &birch]).await?;
    w.pending_plan(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
        .await?;
    let first = async |kind, test: &dyn Fn(&Value) -> bool| {
        let find = || {
            w.changes(kind)
                .iter()
                .find(|change| test(&change.object))
                .map(|c| c.object.resource_version())
        };
        w.until("a write", || async { Ok(find()) }).await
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
    w: &World,
    package: &Package,
    interfere: impl AsyncFn() -> Result<bool>,
) -> Result<()> {
    w.olm().set_pace(&w.ns, Duration::from_secs(2)).await;
    w.create_group().await?;
    for _ in 0..10 {
        w.create(&w.subscription(package)).await?;
        if interfere().await? {
            return Ok(());
        }
        w.delete(SUBSCRIPTION, &w.ns, "").await?;
        w.until("its plans to go", || async {
            Ok(w.list(PLAN, &w.ns).await?.is_empty())
        })
        .await?;
    }
    bail!("the passing state was missed ten times")
}

async fn a_write_to_a_plan_without_status_leaves_it_empty_and_a_second_is_made(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.publish([acorn.bundle("1.0.0")]).await?;
    race(&w, &acorn, async || {
        let plan = w.until_any(PLAN, "a plan", |_| true).await?;
        let note = json!({"metadata": {"annotations": {"example.com/note": "seen"}}});
        Ok(w.patch(PLAN, &w.ns, plan.name(), note).await?["status"].is_null())
    })
    .await?;
    let second = w.pending_plan(&[&acorn.csv("1.0.0")]).await?;
    let first = w
        .until_any(PLAN, "the first plan", |plan| plan.name() != second.name())
        .await?;
    ensure!(
        first["status"].is_null() && first.annotation("example.com/note").is_some(),
        "{first}"
    );
    Ok(())
}

async fn a_plan_deleted_before_its_subscription_waits_leaves_the_reference_dangling(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.publish([acorn.bundle("1.0.0")]).await?;
    w.olm().pause(&w.ns).await;
    subscribe(&w, &[&acorn]).await?;
    let plan = w.offer(&[&acorn.csv("1.0.0")]).await?;
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &acorn.name,
        json!({"conditions": null}),
    )
    .await?;
    w.delete(PLAN, &w.ns, plan.name()).await?;
    w.quiet(Duration::from_secs(2)).await?;
    w.olm().resume(&w.ns).await;
    w.until_subscription(&acorn, "seen", |s| {
        s.condition("CatalogSourcesUnhealthy").is_object()
    })
    .await?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(
        w.get(SUBSCRIPTION, &w.ns, &acorn.name)
            .await?
            .text("/status/installPlanRef/name"),
        plan.name()
    );
    assert_eq!(w.list(PLAN, &w.ns).await?, Vec::<Value>::new());
    Ok(())
}

async fn a_generated_subscription_that_loses_its_plans_stops_the_namespace(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    w.publish([
        acorn.bundle("1.0.0").requires(&birch, ">=1.0.0"),
        birch.bundle("1.0.0"),
    ])
    .await?;
    subscribe(&w, &[&acorn]).await?;
    let generating = w
        .approve(
            &w.pending_plan(&[&acorn.csv("1.0.0"), &birch.csv("1.0.0")])
                .await?,
        )
        .await?;
    w.installed(&birch, "1.0.0").await?;
    w.publish([birch.bundle("1.1.0")]).await?;
    let upgrade = w.pending_plan(&[&birch.csv("1.1.0")]).await?;
    w.delete(PLAN, &w.ns, generating.name()).await?;
    w.delete(PLAN, &w.ns, upgrade.name()).await?;
    let generated = w
        .until_subscription(&birch, "no plan", |s| {
            s["status"]["installPlanRef"].is_null()
        })
        .await?;
    w.quiet(Duration::from_secs(2)).await?;
    assert_eq!(w.list(PLAN, &w.ns).await?, Vec::<Value>::new());
    let freed = json!({"metadata": {"annotations": {"olm.generated-by": null}}});
    w.patch(SUBSCRIPTION, &w.ns, generated.name(), freed)
        .await?;
    w.pending_plan(&[&birch.csv("1.1.0")]).await.map(drop)
}

async fn an_all_namespaces_operator_is_copied_and_the_copy_goes_with_it(w: World) -> Result<()> {
    let ([acorn], tenant) = (w.packages(["acorn"]), w.unique("tenant"));
    w.create_namespace(&tenant).await?;
    w.olm().copy_csvs(&w.ns, &tenant).await;
    w.publish([acorn.bundle("1.0.0").with_api()]).await?;
    w.create(&OPERATOR_GROUP.object(&w.ns, "all").spec(json!({})))
        .await?;
    w.create(
        &w.subscription(&acorn)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    w.installed(&acorn, "1.0.0").await?;
    let (csv, label) = (
        acorn.csv("1.0.0"),
        objects::operator_label(&acorn.name, &w.ns),
    );
    assert_eq!(w.get(CRD, "", &acorn.crd()).await?.label(&label), Some(""));
    let deployment = w.get(DEPLOYMENT, &w.ns, &acorn.name).await?;
    assert_eq!(
        (
            deployment.label("olm.owner"),
            &deployment["status"]["availableReplicas"]
        ),
        (Some(&*csv), &json!(1))
    );
    let copied = || async {
        Ok(w.find(CSV, &tenant, &csv)
            .await?
            .filter(|copy| copy["status"]["reason"] == "Copied"))
    };
    let copy = w.until("the copy", copied).await?;
    assert_eq!(
        (copy.label("olm.copiedFrom"), copy.label(&label)),
        (Some(&*w.ns), None)
    );
    w.delete(CSV, &w.ns, &csv).await?;
    w.until("the copy and the Deployment to go", || async {
        Ok(w.list(CSV, &tenant).await?.is_empty() && w.list(DEPLOYMENT, &w.ns).await?.is_empty())
    })
    .await
}

async fn a_package_in_two_catalogs_is_listed_twice_and_cannot_be_watched(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.publish(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    w.olm()
        .publish(Catalog::new(&w.ns, "local").with_bundles([acorn.bundle("2.0.0")]))
        .await?;
    let list = async |namespace: &str, query: &str| {
        let path = PACKAGE_MANIFEST.path(namespace, "");
        w.call(
            "GET",
            &format!("{path}?fieldSelector=metadata.name%3D{}{query}", acorn.name),
            &Value::Null,
        )
        .await
    };
    assert_eq!(list(&w.ns, "").await?.items("/items").len(), 2);
    assert_eq!(
        list("no-such-namespace", "").await?.items("/items").len(),
        1
    );
    let selected = list(
        &w.ns,
        &format!(
            "&labelSelector=catalog%3D{}%2Ccatalog-namespace%3Dolm",
            w.ns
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
        list(&w.ns, "&watch=1")
            .await
            .err()
            .as_ref()
            .and_then(refusal_code),
        Some(405)
    );
    w.olm().packages.set_down(&w.ns, true);
    assert_eq!(
        list(&w.ns, "").await.err().as_ref().and_then(refusal_code),
        Some(503)
    );
    Ok(())
}
