//! Whoever may write Subscriptions, but not approve plans, gains no approval.

use plangate_tests::*;

use crate::between;

pub fn all() -> Vec<Scenario> {
    scenarios![
        an_owner_reference_grants_only_what_parts_names,
        marks_cannot_be_edited_without_the_right_to_approve
    ]
}

async fn an_owner_reference_grants_only_what_parts_names(ctx: TestContext) -> Result<()> {
    let [suite, part] = ctx.packages(["suite", "part"]);
    ctx.prepare([suite.bundle("1.0.0"), part.bundle("1.0.0")])
        .await?;
    ctx.install(&ctx.pinned(&suite, &["1.0.0"]), &suite, "1.0.0")
        .await?;
    let owner = objects::owner_reference(&ctx.get(SUBSCRIPTION, &ctx.ns, &suite.name).await?);
    ctx.create(
        &ctx.subscription(&part)
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    )
    .await?;
    ctx.until_subscription(&part, "planned", |s| s["status"]["currentCSV"].is_string())
        .await?;
    ctx.never_released(&[&part.csv("1.0.0")]).await?;
    let hold = ctx
        .held(&suite.name, &part.csv("1.0.0"), "DependencyNotAllowed")
        .await?;
    let line = between(hold.text("/remedy"), ", add ", " to the spec")?;
    ctx.edit_policy(&suite, parse_yaml(line)?.remove(0)).await?;
    ctx.installed(&part, "1.0.0").await
}

async fn grant(ctx: &TestContext, user: &str, resource: &str) -> Result<Api> {
    let name = format!("--clusterrole={}", ctx.unique(resource));
    let resource_flag = format!("--resource={resource}.operators.coreos.com");
    ctx.kubectl(&[
        "create",
        "clusterrole",
        &ctx.unique(resource),
        "--verb=create,patch",
        &resource_flag,
    ])
    .await?;
    ctx.kubectl(&[
        "create",
        "rolebinding",
        resource,
        "-n",
        &ctx.ns,
        &name,
        "--user",
        user,
    ])
    .await?;
    let user = ctx.as_user(user, &[])?;
    let right = json!({"verb": "patch", "group": "operators.coreos.com", "resource": resource, "namespace": ctx.ns});
    eventually("the role to take effect", || user.may(right.clone())).await?;
    Ok(user)
}

async fn marks_cannot_be_edited_without_the_right_to_approve(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let upgrade = acorn.csv("1.1.0");
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(
        &ctx.policy(&acorn).spec(json!({"minimumAge": "72h"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.until_subscription(&acorn, "the offer recorded", |s| {
        s.annotation("plangate/offered").is_some()
    })
    .await?;
    let tenant = grant(&ctx, "tenant", "subscriptions").await?;
    let annotate = async |annotations: &Value| {
        tenant
            .patch(
                SUBSCRIPTION,
                &ctx.ns,
                &acorn.name,
                json!({"metadata": {"annotations": annotations}}),
            )
            .await
    };
    let back_dated =
        json!({"plangate/offered": json!({&upgrade: "2020-01-01T00:00:00Z"}).to_string()});
    let copy = ctx
        .subscription(&acorn)
        .named("copy")
        .with(json!({"metadata": {"annotations": back_dated}}));
    let mut refusals = vec![tenant.create(&copy).await];
    for annotations in [
        &back_dated,
        &json!({"plangate/created-by": null}),
        &json!({"plangate/generated-by": "install-1"}),
        &json!({"olm.generated-by": "install-1"}),
        &json!({"operatorpolicy.policy.open-cluster-management.io/managed": null}),
        &Value::Null,
    ] {
        refusals.push(annotate(annotations).await);
    }
    for outcome in refusals {
        let refusal = outcome.err().context("a forgery was accepted")?;
        ensure!(
            format!("{refusal:#}").contains("you need the right to patch installplans"),
            "{refusal:#}"
        );
    }
    annotate(&json!({"example.com/note": "the rest stays editable"})).await?;
    ctx.never_released(&[&upgrade]).await?;

    grant(&ctx, "tenant", "installplans").await?;
    annotate(&back_dated).await?;
    ctx.installed(&acorn, "1.1.0").await
}
