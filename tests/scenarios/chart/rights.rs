//! The chart grants what the controller uses, and no more. Every scenario fails on a missing right;
//! this finds a spare one.

use std::collections::BTreeSet;

use plangate_tests::*;

use crate::render::render;

pub fn all() -> Vec<Scenario> {
    scenarios![
        the_controller_uses_every_right_that_the_chart_grants,
        templates_may_only_read_and_never_secrets
    ]
}

/// Pairs of resource and verb.
fn granted(values: &Value) -> Result<BTreeSet<(String, String)>> {
    let mut rights = BTreeSet::new();
    for rule in render(values)?
        .iter()
        .flat_map(|object| object.items("/rules"))
    {
        for resource in rule.items("/resources") {
            rights.extend(
                rule.items("/verbs")
                    .iter()
                    .map(|verb| (resource.text("").into(), verb.text("").into())),
            );
        }
    }
    Ok(rights)
}

fn without_lookups() -> Value {
    json!({"templateLookups": {"defaults": false}})
}

async fn templates_may_only_read_and_never_secrets(ctx: TestContext) -> Result<()> {
    let (all, own) = (granted(&json!({}))?, granted(&without_lookups())?);
    let added: Vec<_> = all
        .difference(&own)
        .map(|(resource, verb)| format!("{verb} {resource}"))
        .collect();
    assert_eq!(
        added,
        // It lists ConfigMaps in any case, in its own namespace.
        [
            "list clusterclaims",
            "watch clusterclaims",
            "watch configmaps",
            "list nodes",
            "watch nodes"
        ]
    );
    let account = ctx.as_user(&format!("system:serviceaccount:{RELEASE}:{RELEASE}"), &[])?;
    eventually("the roles to take effect", || {
        account.may(json!({"verb": "list", "resource": "configmaps"}))
    })
    .await?;
    let lease = |namespace, name| json!({"verb": "update", "group": LEASE.group(), "resource": "leases", "namespace": namespace, "name": name});
    let secrets = json!({"verb": "list", "resource": "secrets", "namespace": RELEASE});
    for forbidden in [
        secrets,
        json!({"verb": "patch", "resource": "configmaps", "namespace": "kube-system"}),
        lease(RELEASE, "other"),
        lease("kube-system", RELEASE),
    ] {
        assert!(
            !account.may(forbidden.clone()).await?,
            "{forbidden} is allowed"
        );
    }
    Ok(())
}

async fn the_controller_uses_every_right_that_the_chart_grants(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&["--leader-elect=true"]).await?;
    install_replan_and_split(&ctx).await?;
    reconnect_and_remove(&ctx).await?;
    recover(&ctx).await?;
    review(&ctx).await?;
    let [cedar] = ctx.packages(["cedar"]);
    ctx.apply(
        &ctx.policy(&cedar)
            .spec(json!({"subscription": {"namespace": ctx.unique("new")}})),
    )
    .await?;

    let granted = granted(&without_lookups())?;
    eventually("every right to be used", || async {
        let requests = controller.proxy().requests().into_iter();
        let used = requests
            .map(|seen| (seen.target.resource, seen.target.verb))
            .collect();
        let spare: Vec<_> = granted.difference(&used).collect();
        ensure!(spare.is_empty(), "{spare:?} are never used");
        Ok(true)
    })
    .await
}

async fn install_replan_and_split(ctx: &TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.publish([
        acorn.bundle("1.0.0").with_api(),
        acorn.bundle("1.1.0").with_api(),
        birch.bundle("1.0.0"),
    ])
    .await?;
    ctx.apply(
        &ctx.pinned(&acorn, &["1.0.0", "1.2.0"])
            .spec(json!({"operatorGroup": {"name": "group"}})),
    )
    .await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;
    ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.edit_policy(
        &acorn,
        json!({"operatorGroup": {"targetNamespaces": [ctx.ns]}}),
    )
    .await?;

    // With no neighbor to make OLM resolve, only deleting the plan can bring 1.2.0.
    let wanted = acorn
        .bundle("1.2.0")
        .with_api()
        .replaces(&acorn.csv("1.0.0"))
        .skips(&acorn.csv("1.1.0"));
    ctx.publish([wanted]).await?;
    ctx.installed(&acorn, "1.2.0").await?;

    ctx.publish([acorn.bundle("1.3.0").with_api()]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.3.0"), "VersionNotAllowed")
        .await?;
    ctx.apply(&ctx.policy(&birch).spec(json!({"sharedPlans": "Split"})))
        .await?;
    ctx.installed(&birch, "1.0.0").await
}

async fn reconnect_and_remove(ctx: &TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.delete(SUBSCRIPTION, &ctx.ns, &birch.name).await?;
    ctx.installed(&birch, "1.0.0").await?;
    for package in [&birch, &acorn] {
        let removal = json!({"complianceType": "mustnothave", "removalBehavior": {"customResourceDefinitions": "Delete"}});
        ctx.edit_policy(package, removal).await?;
    }
    ctx.until("the OperatorGroup to go", || async {
        Ok(ctx.list(OPERATOR_GROUP, &ctx.ns).await?.is_empty())
    })
    .await
}

async fn recover(ctx: &TestContext) -> Result<()> {
    let [dill] = ctx.packages(["dill"]);
    ctx.publish([dill.bundle("1.0.0")]).await?;
    ctx.install(&ctx.policy(&dill), &dill, "1.0.0").await?;
    ctx.publish([dill.bundle("1.1.0").defect(Defect::BrokenStep)])
        .await?;
    ctx.recover_as_told(&ctx.hold(&dill.name, "UpgradeFailed", "").await?)
        .await?;
    ctx.installed(&dill, "1.0.0").await
}

async fn review(ctx: &TestContext) -> Result<()> {
    let [elm] = ctx.packages(["elm"]);
    let mut next = elm.bundle("1.1.0");
    for kind in ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"] {
        let object = Kind::new("rbac.authorization.k8s.io/v1", kind).object("", &elm.name);
        next =
            next.ships(object.with(json!({"roleRef": {"kind": "ClusterRole", "name": elm.name}})));
    }
    ctx.publish([elm.bundle("1.0.0"), next]).await?;
    let start = json!({"startingCSV": elm.csv("1.0.0")});
    let spec = json!({"review": ["Webhooks"], "sharedPlans": "Split", "subscription": start});
    ctx.install(&ctx.policy(&elm).spec(spec), &elm, "1.1.0")
        .await
}
