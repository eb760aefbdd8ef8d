//! `mustnothave` deletes only what it names, and nothing that another operator needs.

use plangate_tests::*;

use crate::forbidding;

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_crd_is_kept_by_its_real_kind_at_any_depth_of_a_requirement,
        a_starting_csv_is_no_version_to_delete
    ]
}

/// A CRD that OLM has labelled as the package's.
pub async fn create_crd(
    ctx: &TestContext,
    package: &Package,
    kind: &str,
    plural: &str,
) -> Result<(String, Value)> {
    let group = format!("{}.example.com", package.name);
    let name = format!("{plural}.{group}");
    let labels = json!({objects::operator_label(&package.name, &ctx.ns): ""});
    let crd = schemaless_crd(Kind::new(&format!("{group}/v1"), kind)).named(&name);
    ctx.create(
        &crd.with(json!({"metadata": {"labels": labels}}))
            .spec(json!({"names": {"plural": plural}})),
    )
    .await?;
    ctx.await_crd(&name).await?;
    Ok((name, json!({"group": group, "version": "v1", "kind": kind})))
}

pub fn removing_crds(ctx: &TestContext, package: &Package) -> Value {
    forbidding(ctx, package)
        .spec(json!({"removalBehavior": {"customResourceDefinitions": "Delete"}}))
}

async fn a_crd_is_kept_by_its_real_kind_at_any_depth_of_a_requirement(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    let (indices, index) = create_crd(&ctx, &acorn, "Index", "indices").await?;
    let (widgets, widget) = create_crd(&ctx, &acorn, "Widget", "widgets").await?;
    let (unused, _) = create_crd(&ctx, &acorn, "Indexer", "indexers").await?;
    let nested = json!({"all": {"constraints": [{"any": {"constraints": [{"gvk": widget}]}}]}});
    let user = birch
        .bundle("1.0.0")
        .property("olm.gvk.required", index)
        .property("olm.constraint", nested);
    let far = ctx.unique("far");
    ctx.create_namespace(&far).await?;
    ctx.olm().pause(&far).await;
    ctx.create(&objects::installed_csv(&far, &user)).await?;
    ctx.apply(&removing_crds(&ctx, &acorn)).await?;
    ctx.until_condition(&acorn.name, "Compliant", "True", "Compliant")
        .await?;
    for (name, stays) in [(&indices, true), (&widgets, true), (&unused, false)] {
        assert_eq!(ctx.find(CRD, "", name).await?.is_some(), stays, "{name}");
    }
    Ok(())
}

async fn a_starting_csv_is_no_version_to_delete(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install_by_hand(&acorn).await?;
    let spec = json!({"versions": [acorn.csv("0.9.0")], "subscription": {"startingCSV": acorn.csv("1.0.0")}});
    ctx.apply(&forbidding(&ctx, &acorn).spec(spec)).await?;
    let policy = ctx
        .until_policy(&acorn.name, "Compliant", |policy| {
            policy["status"]["compliant"] == "Compliant"
        })
        .await?;
    assert_eq!(
        policy.condition("ClusterServiceVersionCompliant")["reason"],
        "ClusterServiceVersionKept"
    );
    ctx.installed(&acorn, "1.0.0").await
}
