//! Trouble in one namespace, which must not reach the next.

use plangate_tests::*;

use crate::traffic::{Plans, Traffic};

pub fn all() -> Vec<Scenario> {
    scenarios![malformed_and_huge_objects_and_a_dying_namespace_disturb_nothing_else]
}

/// They share the replicas, since those must see the whole cluster.
async fn malformed_and_huge_objects_and_a_dying_namespace_disturb_nothing_else(
    w: World,
) -> Result<()> {
    let traffic = Traffic::start(&w, Plans::Whole).await?;
    let beside = async |name: &str,
                        trouble: &dyn Fn(
        World,
    ) -> futures::future::LocalBoxFuture<
        'static,
        Result<()>,
    >| {
        let other = World::new(w.site.clone(), &w.unique(name), false).await?;
        other.olm().pause(&other.ns).await;
        trouble(other.clone()).await.with_context(|| other.report())
    };
    tokio::try_join!(
        beside("policy", &|w| Box::pin(a_malformed_policy_is_reported(w))),
        beside("subscription", &|w| Box::pin(
            a_malformed_subscription_grants_nothing(w)
        )),
        beside("shapeless", &|w| Box::pin(
            a_subscription_that_loses_its_shape_is_not_remembered_as_it_was(w)
        )),
        beside("plan", &|w| Box::pin(a_malformed_plan_is_not_approved(w))),
        beside("huge", &|w| Box::pin(
            a_plan_of_a_megabyte_is_judged_like_any_other(w)
        )),
        beside("dying", &|w| Box::pin(
            a_dying_namespace_is_reported_and_let_go(w)
        )),
    )?;
    // Lists have to get past the same objects as watches did.
    traffic
        .replicas
        .iter()
        .for_each(|replica| replica.proxy().expire_watches());
    traffic.finish(None).await
}

/// An operator whose policy refuses the plan that it waits on.
async fn waiting(w: &World) -> Result<(Package, Value)> {
    let [acorn] = w.packages(["acorn"]);
    w.publish([acorn.bundle("1.0.0")]).await?;
    w.apply(&w.pinned(&acorn, &["0.9.0"])).await?;
    w.until_subscription(&acorn, "created", |_| true).await?;
    let plan = w.offer(&[&acorn.csv("1.0.0")]).await?;
    w.held(&acorn.name, &acorn.csv("1.0.0"), "VersionNotAllowed")
        .await?;
    Ok((acorn, plan))
}

/// Lifts the pin, and waits until the controller has seen that.
async fn allow(w: &World, package: &Package) -> Result<()> {
    w.edit_policy(package, json!({"versions": [package.csv("1.0.0")]}))
        .await?;
    w.until_policy(&package.name, "evaluated", |_| true)
        .await
        .map(drop)
}

async fn approved(w: &World, plan: &Value) -> Result<()> {
    w.until_object(PLAN, plan.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await
    .map(drop)
}

async fn a_malformed_policy_is_reported(w: World) -> Result<()> {
    let (acorn, _) = waiting(&w).await?;
    let nonsense = json!({"subscription": {"channel": [1], "config": "text"}, "operatorGroup": {"name": {"a": null}}});
    w.edit_policy(&acorn, nonsense).await?;
    w.apply(
        &w.policy(&acorn)
            .named("nameless")
            .spec(json!({"subscription": {"name": 7}})),
    )
    .await?;
    allow(&w, &acorn).await?;
    for policy in [&acorn.name, "nameless"] {
        w.until_condition(policy, "ValidPolicySpec", "False", "InvalidPolicySpec")
            .await?;
    }
    w.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_malformed_subscription_grants_nothing(w: World) -> Result<()> {
    let (acorn, _) = waiting(&w).await?;
    w.create(
        &SUBSCRIPTION
            .object(&w.ns, "shapeless")
            .with(json!({"spec": "text", "status": {"conditions": 7}})),
    )
    .await?;
    w.patch_status(
        SUBSCRIPTION,
        &w.ns,
        &acorn.name,
        json!({"installedCSV": ["a"], "currentCSV": 7}),
    )
    .await?;
    w.until_policy(&acorn.name, "aware of it", |policy| {
        policy["status"]["pendingCSV"].is_null()
    })
    .await?;
    allow(&w, &acorn).await?;
    w.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_subscription_that_loses_its_shape_is_not_remembered_as_it_was(w: World) -> Result<()> {
    let (acorn, _) = waiting(&w).await?;
    w.patch(SUBSCRIPTION, &w.ns, &acorn.name, json!({"spec": "text"}))
        .await?;
    let doubted = |policy: &Value| policy.condition("SubscriptionCompliant")["status"] != "True";
    w.until_policy(&acorn.name, "aware of it", doubted).await?;
    allow(&w, &acorn).await?;
    w.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_malformed_plan_is_not_approved(w: World) -> Result<()> {
    let (acorn, plan) = waiting(&w).await?;
    w.create(
        &PLAN
            .object(&w.ns, "shapeless")
            .with(json!({"spec": {"approved": "no"}, "status": {"plan": 7}})),
    )
    .await?;
    let unreadable = json!({"resolving": "a", "resource": {"kind": CSV.kind, "name": "a", "manifest": "{\"spec\": ["}});
    w.patch_status(
        PLAN,
        &w.ns,
        plan.name(),
        json!({"plan": ([plan.items("/status/plan"), &[unreadable]].concat())}),
    )
    .await?;
    w.held(&acorn.name, "a", "Unreadable").await?;
    allow(&w, &acorn).await?;
    w.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_plan_of_a_megabyte_is_judged_like_any_other(w: World) -> Result<()> {
    let (acorn, plan) = waiting(&w).await?;
    let manifest = CONFIG_MAP
        .object("", "padding")
        .with(json!({"data": {"text": "x".repeat(10_000)}}))
        .to_string();
    let step = plan["status"]["plan"][0].clone();
    let padding =
        step.with(json!({"resource": {"group": "", "version": "v1", "kind": "ConfigMap", "manifest": manifest}}));
    let steps = [&vec![padding; 105], plan.items("/status/plan")].concat();
    let huge = w
        .patch_status(PLAN, &w.ns, plan.name(), json!({"plan": steps}))
        .await?;
    assert!(huge.to_string().len() > 1 << 20);
    w.never_released(&[&acorn.csv("1.0.0")]).await?;
    allow(&w, &acorn).await?;
    approved(&w, &plan).await
}

/// No namespace controller runs here, so this does its work: it empties the namespace, and then
/// lets it go.
async fn a_dying_namespace_is_reported_and_let_go(w: World) -> Result<()> {
    let (acorn, _) = waiting(&w).await?;
    w.delete(NAMESPACE, "", &w.ns).await?;
    // The API server's admission cache learns of the deletion a moment later.
    let probe = format!("{}?dryRun=All", CONFIG_MAP.path(&w.ns, ""));
    let object = CONFIG_MAP.object(&w.ns, "probe");
    eventually("creations to be refused", || async {
        Ok(tolerate(403, w.call("POST", &probe, &object).await)?.is_none())
    })
    .await?;
    for kind in [SUBSCRIPTION, PLAN, OPERATOR_GROUP] {
        w.delete(kind, &w.ns, "").await?;
    }
    let says_why = |policy: &Value| {
        policy["status"]["holds"]
            .to_string()
            .contains("is being deleted")
    };
    w.until_policy(&acorn.name, "aware that its namespace is going", says_why)
        .await?;
    w.delete(POLICY, &w.ns, "").await?;
    let emptied = w
        .get(NAMESPACE, "", &w.ns)
        .await?
        .spec(json!({"finalizers": []}));
    w.call(
        "PUT",
        &format!("{}/finalize", NAMESPACE.path("", &w.ns)),
        &emptied,
    )
    .await?;
    w.never_released(&[&acorn.csv("1.0.0")]).await
}
