//! Whoever may write Subscriptions, but not approve plans, gains no approval.

use plangate_tests::*;

use crate::between;

pub fn all() -> Vec<Scenario> {
    scenarios![
        an_owner_reference_grants_only_what_parts_names,
        marks_cannot_be_edited_without_the_right_to_approve
    ]
}

async fn an_owner_reference_grants_only_what_parts_names(w: World) -> Result<()> {
    let [suite, part] = w.packages(["suite", "part"]);
    w.prepare([suite.bundle("1.0.0"), part.bundle("1.0.0")])
        .await?;
    w.install(&w.pinned(&suite, &["1.0.0"]), &suite, "1.0.0")
        .await?;
    let owner = objects::owner_reference(&w.get(SUBSCRIPTION, &w.ns, &suite.name).await?);
    w.create(
        &w.subscription(&part)
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    )
    .await?;
    w.until_subscription(&part, "planned", |s| s["status"]["currentCSV"].is_string())
        .await?;
    w.never_released(&[&part.csv("1.0.0")]).await?;
    let hold = w
        .held(&suite.name, &part.csv("1.0.0"), "DependencyNotAllowed")
        .await?;
    let line = between(hold.text("/remedy"), ", add ", " to the spec")?;
    w.edit_policy(&suite, parse_yaml(line)?.remove(0)).await?;
    w.installed(&part, "1.0.0").await
}

async fn grant(w: &World, user: &str, resource: &str) -> Result<Api> {
    let name = format!("--clusterrole={}", w.unique(resource));
    let resource_flag = format!("--resource={resource}.operators.coreos.com");
    w.kubectl(&[
        "create",
        "clusterrole",
        &w.unique(resource),
        "--verb=create,patch",
        &resource_flag,
    ])
    .await?;
    w.kubectl(&[
        "create",
        "rolebinding",
        resource,
        "-n",
        &w.ns,
        &name,
        "--user",
        user,
    ])
    .await?;
    let user = w.as_user(user, &[])?;
    let right = json!({"verb": "patch", "group": "operators.coreos.com", "resource": resource, "namespace": w.ns});
    eventually("the role to take effect", || user.may(right.clone())).await?;
    Ok(user)
}

async fn marks_cannot_be_edited_without_the_right_to_approve(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    let upgrade = acorn.csv("1.1.0");
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install(
        &w.policy(&acorn).spec(json!({"minimumAge": "72h"})),
        &acorn,
        "1.0.0",
    )
    .await?;
    w.publish([acorn.bundle("1.1.0")]).await?;
    w.until_subscription(&acorn, "the offer recorded", |s| {
        s.annotation("plangate/offered").is_some()
    })
    .await?;
    let tenant = grant(&w, "tenant", "subscriptions").await?;
    let annotate = async |annotations: &Value| {
        tenant
            .patch(
                SUBSCRIPTION,
                &w.ns,
                &acorn.name,
                json!({"metadata": {"annotations": annotations}}),
            )
            .await
    };
    let back_dated =
        json!({"plangate/offered": json!({&upgrade: "2020-01-01T00:00:00Z"}).to_string()});
    let copy = w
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
    w.never_released(&[&upgrade]).await?;

    grant(&w, "tenant", "installplans").await?;
    annotate(&back_dated).await?;
    w.installed(&acorn, "1.1.0").await
}
