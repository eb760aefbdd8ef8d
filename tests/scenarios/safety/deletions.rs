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
    w: &World,
    package: &Package,
    kind: &str,
    plural: &str,
) -> Result<(String, Value)> {
    let group = format!("{}.example.com", package.name);
    let name = format!("{plural}.{group}");
    let labels = json!({objects::operator_label(&package.name, &w.ns): ""});
    let crd = schemaless_crd(Kind::new(&format!("{group}/v1"), kind)).named(&name);
    w.create(
        &crd.with(json!({"metadata": {"labels": labels}}))
            .spec(json!({"names": {"plural": plural}})),
    )
    .await?;
    w.await_crd(&name).await?;
    Ok((name, json!({"group": group, "version": "v1", "kind": kind})))
}

pub fn removing_crds(w: &World, package: &Package) -> Value {
    forbidding(w, package).spec(json!({"removalBehavior": {"customResourceDefinitions": "Delete"}}))
}

async fn a_crd_is_kept_by_its_real_kind_at_any_depth_of_a_requirement(w: World) -> Result<()> {
    let [acorn, birch] = w.packages(["acorn", "birch"]);
    let (indices, index) = create_crd(&w, &acorn, "Index", "indices").await?;
    let (widgets, widget) = create_crd(&w, &acorn, "Widget", "widgets").await?;
    let (unused, _) = create_crd(&w, &acorn, "Indexer", "indexers").await?;
    let nested = json!({"all": {"constraints": [{"any": {"constraints": [{"gvk": widget}]}}]}});
    let user = birch
        .bundle("1.0.0")
        .property("olm.gvk.required", index)
        .property("olm.constraint", nested);
    let far = w.unique("far");
    w.create_namespace(&far).await?;
    w.olm().pause(&far).await;
    w.create(&objects::installed_csv(&far, &user)).await?;
    w.apply(&removing_crds(&w, &acorn)).await?;
    w.until_condition(&acorn.name, "Compliant", "True", "Compliant")
        .await?;
    for (name, stays) in [(&indices, true), (&widgets, true), (&unused, false)] {
        assert_eq!(w.find(CRD, "", name).await?.is_some(), stays, "{name}");
    }
    Ok(())
}

async fn a_starting_csv_is_no_version_to_delete(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.prepare([acorn.bundle("1.0.0")]).await?;
    w.install_by_hand(&acorn).await?;
    let spec = json!({"versions": [acorn.csv("0.9.0")], "subscription": {"startingCSV": acorn.csv("1.0.0")}});
    w.apply(&forbidding(&w, &acorn).spec(spec)).await?;
    let policy = w
        .until_policy(&acorn.name, "Compliant", |policy| {
            policy["status"]["compliant"] == "Compliant"
        })
        .await?;
    assert_eq!(
        policy.condition("ClusterServiceVersionCompliant")["reason"],
        "ClusterServiceVersionKept"
    );
    w.installed(&acorn, "1.0.0").await
}
