//! Trouble in one namespace, which must not reach the next.

use plangate_tests::*;

use crate::traffic::{Plans, Traffic};

pub fn all() -> Vec<Scenario> {
    scenarios![malformed_and_huge_objects_and_a_dying_namespace_disturb_nothing_else]
}

/// They share the replicas, since those must see the whole cluster.
async fn malformed_and_huge_objects_and_a_dying_namespace_disturb_nothing_else(
    ctx: TestContext,
) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let beside =
        async |name: &str,
               trouble: &dyn Fn(
            TestContext,
        )
            -> futures::future::LocalBoxFuture<'static, Result<()>>| {
            let other = TestContext::new(ctx.env.clone(), &ctx.unique(name), false).await?;
            other.olm().pause(&other.ns).await;
            trouble(other.clone()).await.with_context(|| other.report())
        };
    tokio::try_join!(
        beside("policy", &|ctx| Box::pin(a_malformed_policy_is_reported(
            ctx
        ))),
        beside("subscription", &|ctx| Box::pin(
            a_malformed_subscription_grants_nothing(ctx)
        )),
        beside("shapeless", &|ctx| Box::pin(
            a_subscription_that_loses_its_shape_is_not_remembered_as_it_was(ctx)
        )),
        beside("plan", &|ctx| Box::pin(a_malformed_plan_is_not_approved(
            ctx
        ))),
        beside("huge", &|ctx| Box::pin(
            a_plan_of_a_megabyte_is_judged_like_any_other(ctx)
        )),
        beside("dying", &|ctx| Box::pin(
            a_dying_namespace_is_reported_and_let_go(ctx)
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
async fn waiting(ctx: &TestContext) -> Result<(Package, Value)> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    ctx.apply(&ctx.pinned(&acorn, &["0.9.0"])).await?;
    ctx.until_subscription(&acorn, "created", |_| true).await?;
    let plan = ctx.offer(&[&acorn.csv("1.0.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.0.0"), "VersionNotAllowed")
        .await?;
    Ok((acorn, plan))
}

/// Lifts the pin, and waits until the controller has seen that.
async fn allow(ctx: &TestContext, package: &Package) -> Result<()> {
    ctx.edit_policy(package, json!({"versions": [package.csv("1.0.0")]}))
        .await?;
    ctx.until_policy(&package.name, "evaluated", |_| true)
        .await
        .map(drop)
}

async fn approved(ctx: &TestContext, plan: &Value) -> Result<()> {
    ctx.until_object(PLAN, plan.name(), "approved", |plan| {
        plan["spec"]["approved"] == true
    })
    .await
    .map(drop)
}

async fn a_malformed_policy_is_reported(ctx: TestContext) -> Result<()> {
    let (acorn, _) = waiting(&ctx).await?;
    let nonsense = json!({"subscription": {"channel": [1], "config": "text"}, "operatorGroup": {"name": {"a": null}}});
    ctx.edit_policy(&acorn, nonsense).await?;
    ctx.apply(
        &ctx.policy(&acorn)
            .named("nameless")
            .spec(json!({"subscription": {"name": 7}})),
    )
    .await?;
    allow(&ctx, &acorn).await?;
    for policy in [&acorn.name, "nameless"] {
        ctx.until_condition(policy, "ValidPolicySpec", "False", "InvalidPolicySpec")
            .await?;
    }
    ctx.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_malformed_subscription_grants_nothing(ctx: TestContext) -> Result<()> {
    let (acorn, _) = waiting(&ctx).await?;
    ctx.create(
        &SUBSCRIPTION
            .object(&ctx.ns, "shapeless")
            .with(json!({"spec": "text", "status": {"conditions": 7}})),
    )
    .await?;
    ctx.patch_status(
        SUBSCRIPTION,
        &ctx.ns,
        &acorn.name,
        json!({"installedCSV": ["a"], "currentCSV": 7}),
    )
    .await?;
    ctx.until_policy(&acorn.name, "aware of it", |policy| {
        policy["status"]["pendingCSV"].is_null()
    })
    .await?;
    allow(&ctx, &acorn).await?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_subscription_that_loses_its_shape_is_not_remembered_as_it_was(
    ctx: TestContext,
) -> Result<()> {
    let (acorn, _) = waiting(&ctx).await?;
    ctx.patch(SUBSCRIPTION, &ctx.ns, &acorn.name, json!({"spec": "text"}))
        .await?;
    let doubted = |policy: &Value| policy.condition("SubscriptionCompliant")["status"] != "True";
    ctx.until_policy(&acorn.name, "aware of it", doubted)
        .await?;
    allow(&ctx, &acorn).await?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_malformed_plan_is_not_approved(ctx: TestContext) -> Result<()> {
    let (acorn, plan) = waiting(&ctx).await?;
    ctx.create(
        &PLAN
            .object(&ctx.ns, "shapeless")
            .with(json!({"spec": {"approved": "no"}, "status": {"plan": 7}})),
    )
    .await?;
    let unreadable = json!({"resolving": "a", "resource": {"kind": CSV.kind, "name": "a", "manifest": "{\"spec\": ["}});
    ctx.patch_status(
        PLAN,
        &ctx.ns,
        plan.name(),
        json!({"plan": ([plan.items("/status/plan"), &[unreadable]].concat())}),
    )
    .await?;
    ctx.held(&acorn.name, "a", "Unreadable").await?;
    allow(&ctx, &acorn).await?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await
}

async fn a_plan_of_a_megabyte_is_judged_like_any_other(ctx: TestContext) -> Result<()> {
    let (acorn, plan) = waiting(&ctx).await?;
    let manifest = CONFIG_MAP
        .object("", "padding")
        .with(json!({"data": {"text": "x".repeat(10_000)}}))
        .to_string();
    let step = plan["status"]["plan"][0].clone();
    let padding =
        step.with(json!({"resource": {"group": "", "version": "v1", "kind": "ConfigMap", "manifest": manifest}}));
    let steps = [&vec![padding; 105], plan.items("/status/plan")].concat();
    let huge = ctx
        .patch_status(PLAN, &ctx.ns, plan.name(), json!({"plan": steps}))
        .await?;
    assert!(huge.to_string().len() > 1 << 20);
    ctx.never_released(&[&acorn.csv("1.0.0")]).await?;
    allow(&ctx, &acorn).await?;
    approved(&ctx, &plan).await
}

/// No namespace controller runs here, so this does its work: it empties the namespace, and then
/// lets it go.
async fn a_dying_namespace_is_reported_and_let_go(ctx: TestContext) -> Result<()> {
    let (acorn, _) = waiting(&ctx).await?;
    ctx.delete(NAMESPACE, "", &ctx.ns).await?;
    // The API server's admission cache learns of the deletion a moment later.
    let probe = format!("{}?dryRun=All", CONFIG_MAP.path(&ctx.ns, ""));
    let object = CONFIG_MAP.object(&ctx.ns, "probe");
    eventually("creations to be refused", || async {
        Ok(tolerate(403, ctx.call("POST", &probe, &object).await)?.is_none())
    })
    .await?;
    for kind in [SUBSCRIPTION, PLAN, OPERATOR_GROUP] {
        ctx.delete(kind, &ctx.ns, "").await?;
    }
    let says_why = |policy: &Value| {
        policy["status"]["holds"]
            .to_string()
            .contains("is being deleted")
    };
    ctx.until_policy(&acorn.name, "aware that its namespace is going", says_why)
        .await?;
    ctx.delete(POLICY, &ctx.ns, "").await?;
    let emptied = ctx
        .get(NAMESPACE, "", &ctx.ns)
        .await?
        .spec(json!({"finalizers": []}));
    ctx.call(
        "PUT",
        &format!("{}/finalize", NAMESPACE.path("", &ctx.ns)),
        &emptied,
    )
    .await?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await
}
