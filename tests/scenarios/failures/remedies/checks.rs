//! Holds by what is inside an upgrade.

use std::time::Duration;

use plangate_tests::*;

use super::ends_at;

const SKIP: &str = "wait for a version that skips this one";
const CLUSTER_ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole");

/// Installs this as acorn 1.0.0, under a policy that lets plangate approve any 1.x.
async fn installed(ctx: &TestContext, edit: impl FnOnce(Bundle) -> Bundle) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([edit(acorn.bundle("1.0.0"))]).await?;
    let policy = ctx.policy(&acorn).spec(json!({"versionRange": "1.x"}));
    ctx.install(&policy, &acorn, "1.0.0").await?;
    Ok(acorn)
}

/// Publishes 1.2.0 in a way that skips 1.1.0, and sees it installed.
async fn skipped_by(ctx: &TestContext, acorn: &Package, next: Bundle) -> Result<()> {
    let next = next
        .replaces(&acorn.csv("1.0.0"))
        .skips(&acorn.csv("1.1.0"));
    ctx.publish([next]).await?;
    ends_at(ctx, acorn, "1.2.0").await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

fn version(name: &str, storage: bool, spec: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
}

pub async fn needs_review(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx, |it| it.reads("pods")).await?;
    ctx.edit_policy(&acorn, json!({"review": ["SensitivePermissions"]}))
        .await?;
    ctx.publish([
        acorn.bundle("1.1.0").reads("services"),
        acorn.bundle("1.2.0").reads("secrets"),
    ])
    .await?;
    let hold = ctx.hold(&acorn.name, "NeedsReview", "secrets").await?;
    let [command, csv, policy] = says(
        &hold,
        "read plangate {}, then add {} to spec.reviewed of {}",
    )?;
    assert_eq!(csv, acorn.csv("1.2.0"));

    let mut diff = ctx.command(plangate()?);
    diff.args(command.split(' '));
    let report = run(diff).await?;
    let heading = format!("{} -> {csv}\n", acorn.csv("1.1.0"));
    ensure!(
        report.starts_with(&heading) && report.contains("secrets"),
        "{report}"
    );
    ctx.never_released(&[&csv]).await?;
    ctx.set_in(&policy, json!({"reviewed": [csv]})).await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn newer_kubernetes(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx, |it| it).await?;
    let needing = |version, needed| {
        acorn
            .bundle(version)
            .csv_spec(json!({"minKubeVersion": needed}))
    };
    ctx.publish([needing("1.1.0", "9.0.0")]).await?;
    let hold = ctx
        .hold(&acorn.name, "WouldFail", "the cluster runs v1.")
        .await?;
    let [] = says(
        &hold,
        &format!("upgrade the cluster to Kubernetes 9.0.0, or {SKIP}"),
    )?;
    skipped_by(&ctx, &acorn, needing("1.2.0", "1.20.0")).await
}

pub async fn install_mode(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx, |it| it).await?;
    ctx.publish([acorn.bundle("1.1.0").install_modes(&["SingleNamespace"])])
        .await?;
    let hold = ctx.hold(&acorn.name, "WouldFail", "OwnNamespace").await?;
    let change = "change the OperatorGroup's targets to what both versions support";
    let [] = says(&hold, &format!("{change}, or {SKIP}"))?;
    let other = json!({"spec": {"targetNamespaces": [ctx.unique("other")]}});
    ctx.patch(OPERATOR_GROUP, &ctx.ns, "group", other).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn stored_version(ctx: TestContext) -> Result<()> {
    let [v1, v2] = [("v1", false), ("v2", true)]
        .map(|(name, storage)| version(name, storage, json!({"type": "object"})));
    let acorn = installed(&ctx, |it| it.crd_spec(json!({"versions": [v1, v2]}))).await?;
    let stored = |versions| json!({"storedVersions": versions});
    ctx.patch_status(CRD, "", &acorn.crd(), stored(vec!["v1", "v2"]))
        .await?;
    ctx.publish([acorn.bundle("1.1.0").crd_spec(json!({"versions": [v2]}))])
        .await?;
    let [crd, old] = says(
        &ctx.hold(&acorn.name, "WouldFail", "").await?,
        "write every object of {} again in a version that stays, then remove {} from the CRD's status.storedVersions",
    )?;
    assert_eq!(old, "v1");
    ctx.patch_status(CRD, "", &crd, stored(vec!["v2"])).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn changed_scope(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx, Bundle::with_api).await?;
    ctx.publish([acorn.bundle("1.1.0").crd_spec(json!({"scope": "Cluster"}))])
        .await?;
    let [] = says(&ctx.hold(&acorn.name, "WouldFail", "scope").await?, SKIP)?;
    skipped_by(&ctx, &acorn, acorn.bundle("1.2.0").with_api()).await
}

pub async fn rejected_object(ctx: TestContext) -> Result<()> {
    ctx.expect_refusals();
    let up_to = |maximum| {
        let spec = json!({"type": "object", "properties": {"size": {"type": "integer", "maximum": maximum}}});
        json!({"versions": [version("v1", true, spec)]})
    };
    let acorn = installed(&ctx, |it| it.crd_spec(up_to(100))).await?;
    ctx.await_crd(&acorn.crd()).await?;
    let api_version = format!("{}.example.com/v1", acorn.name);
    let widget = Kind::new(&api_version, "Widget");
    // The one that does not fit is on the second page.
    for size in 1..=60 {
        let object = widget.object(&ctx.ns, &format!("w{size:02}"));
        ctx.create(&object.spec(json!({"size": size}))).await?;
    }

    // Without the right to list them, the approval says so.
    ctx.publish([acorn.bundle("1.1.0").crd_spec(up_to(99))])
        .await?;
    ends_at(&ctx, &acorn, "1.1.0").await?;
    let unchecked = format!("the existing {} (no right to list them)", acorn.crd());
    ctx.until_any(PLAN, "a record of what was not checked", |plan| {
        plan.annotation("plangate/approval")
            .is_some_and(|record| record.contains(&unchecked))
    })
    .await?;

    grant(&ctx, widget, "list").await?;
    ctx.publish([acorn.bundle("1.2.0").crd_spec(up_to(59))])
        .await?;
    let [_, object] = says(
        &ctx.hold(&acorn.name, "WouldFail", "/spec/size").await?,
        "change {} {} so that it fits the new schema; there may be others",
    )?;
    assert_eq!(object, format!("{}/w60", ctx.ns));
    ctx.patch(widget, &ctx.ns, "w60", json!({"spec": {"size": 1}}))
        .await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

/// Gives the controller a right, and waits until it has it.
async fn grant(ctx: &TestContext, kind: Kind<'_>, verb: &str) -> Result<()> {
    let (group, resource) = (kind.group(), kind.plural());
    let rule = json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
    ctx.create(
        &CLUSTER_ROLE
            .object("", &ctx.ns)
            .with(json!({"rules": [rule]})),
    )
    .await?;
    let binding = Kind::new(CLUSTER_ROLE.api_version, "ClusterRoleBinding").object("", &ctx.ns);
    ctx.create(&binding.with(json!({
        "roleRef": {"apiGroup": CLUSTER_ROLE.group(), "kind": CLUSTER_ROLE.kind, "name": ctx.ns},
        "subjects": [{"kind": "ServiceAccount", "name": RELEASE, "namespace": RELEASE}],
    })))
    .await?;
    until_it_may(
        ctx,
        json!({"verb": verb, "group": group, "resource": resource}),
        true,
    )
    .await
}

async fn until_it_may(ctx: &TestContext, right: Value, may: bool) -> Result<()> {
    let account = ctx.as_user(&format!("system:serviceaccount:{RELEASE}:{RELEASE}"), &[])?;
    ctx.until("the roles to take effect", || async {
        Ok(account.may(right.clone()).await? == may)
    })
    .await
}

pub async fn not_upgradeable(ctx: TestContext) -> Result<()> {
    ctx.install_crds(&[schemaless_crd(OPERATOR_CONDITION)])
        .await?;
    let acorn = installed(&ctx, |it| it).await?;
    let is = |status| json!([{"type": "Upgradeable", "status": status, "message": "migrating"}]);
    for (running, next, field) in [
        ("1.0.0", "1.1.0", "conditions"),
        ("1.1.0", "1.2.0", "overrides"),
    ] {
        let condition = OPERATOR_CONDITION.object(&ctx.ns, &acorn.csv(running));
        ctx.create(&condition.spec(json!({"conditions": is("False")})))
            .await?;
        ctx.publish([acorn.bundle(next)]).await?;
        let [name] = says(
            &ctx.hold(&acorn.name, "NotUpgradeable", "migrating").await?,
            "do what the operator asks, or set Upgradeable to True in spec.overrides of OperatorCondition {}",
        )?;
        ctx.patch(
            OPERATOR_CONDITION,
            &ctx.ns,
            &name,
            json!({"spec": {field: is("True")}}),
        )
        .await?;
        ends_at(&ctx, &acorn, next).await?;
    }
    Ok(())
}

/// Has acorn 1.1.0 wait behind a pin, so that its content can be tampered with.
async fn pinned(ctx: &TestContext) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare(acorn.bundles(&["1.0.0", "1.1.0"])).await?;
    ctx.hold_an_upgrade(&acorn).await?;
    Ok(acorn)
}

pub async fn content_gone(ctx: TestContext) -> Result<()> {
    let acorn = pinned(&ctx).await?;
    let first = ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.delete(CONFIG_MAP, GLOBAL_NAMESPACE, &acorn.csv("1.1.0"))
        .await?;
    ctx.move_pin(&acorn, &["1.0.0", "1.1.0"]).await?;
    let [] = says(
        &ctx.hold(&acorn.name, "WouldFail", "gone").await?,
        "none is needed: plangate has OLM plan again, which unpacks the bundle anew",
    )?;
    ends_at(&ctx, &acorn, "1.1.0").await?;
    assert_eq!(crate::deleted(&ctx, PLAN), [first.name()]);
    Ok(())
}

pub async fn compression_bomb(ctx: TestContext) -> Result<()> {
    let acorn = pinned(&ctx).await?;
    let bomb = [vec![b' '; 17 << 20]];
    ctx.apply(&config_map_of(GLOBAL_NAMESPACE, &acorn.csv("1.1.0"), bomb))
        .await?;
    ctx.move_pin(&acorn, &["1.0.0", "1.1.0"]).await?;
    let [plan] = says(
        &ctx.hold(&acorn.name, "Unreadable", "larger than 16 MiB")
            .await?,
        "look at the bundle yourself, and if you trust it, approve InstallPlan {} by hand; that installs all of its CSVs",
    )?;
    ctx.approve(&ctx.get(PLAN, &ctx.ns, &plan).await?).await?;
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn missing_rights(ctx: TestContext) -> Result<()> {
    ctx.expect_refusals();
    let acorn = pinned(&ctx).await?;
    let narrowed = |namespaces| json!({"upgradeChecks": {"catalogNamespaces": namespaces}});
    let bundles = json!({"verb": "get", "resource": "configmaps", "namespace": GLOBAL_NAMESPACE});
    ctx.install_chart(&narrowed(json!(["default"]))).await?;
    until_it_may(&ctx, bundles, false).await?;
    ctx.move_pin(&acorn, &["1.0.0", "1.1.0", "1.2.0"]).await?;
    let [namespace] = says(
        &ctx.hold(&acorn.name, "Unreadable", "no right to get configmaps")
            .await?,
        "add {} to the chart's value upgradeChecks.catalogNamespaces",
    )?;
    ctx.install_chart(&narrowed(json!(["default", namespace])))
        .await?;
    ends_at(&ctx, &acorn, "1.1.0").await?;

    // As after an upgrade of plangate alone, with roles of one's own.
    let mut role = ctx.get(CLUSTER_ROLE, "", RELEASE).await?;
    let rules = role["rules"].as_array_mut().context("it has no rules")?;
    for resources in rules
        .iter_mut()
        .filter_map(|rule| rule["resources"].as_array_mut())
    {
        resources.retain(|resource| resource != "operatorconditions");
    }
    ctx.patch(CLUSTER_ROLE, "", RELEASE, json!({"rules": rules}))
        .await?;
    let group = OPERATOR_CONDITION.group();
    let conditions = json!({"verb": "get", "group": group, "resource": "operatorconditions"});
    until_it_may(&ctx, conditions, false).await?;
    ctx.publish([acorn.bundle("1.2.0")]).await?;
    let hold = ctx.hold(&acorn.name, "Unreadable", "1.2.0").await?;
    let [] = says(
        &hold,
        "grant plangate get on operatorconditions, as its chart does",
    )?;
    grant(&ctx, OPERATOR_CONDITION, "get").await?;
    ends_at(&ctx, &acorn, "1.2.0").await
}

pub async fn cannot_be_read_for_now(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let acorn = installed(&ctx, |it| it).await?;
    let outage = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("get", "configmaps"));
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    let hold = ctx
        .hold(&acorn.name, "Unreadable", "cannot read ConfigMap")
        .await?;
    let [] = says(&hold, "wait; plangate tries again")?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    drop(outage);
    ends_at(&ctx, &acorn, "1.1.0").await
}

pub async fn not_read_yet(ctx: TestContext) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let acorn = installed(&ctx, Bundle::with_api).await?;
    // Each request is within its deadline, and together they outlast the silence of the status.
    let _slow = controller
        .proxy()
        .inject(Fault::Delay(Duration::from_secs(7)), |to| to.verb == "get");
    ctx.publish([acorn.bundle("1.1.0").with_api()]).await?;
    let hold = ctx.hold(&acorn.name, "Unchecked", "").await?;
    let [] = says(&hold, "wait; large bundles are read one at a time")?;
    ends_at(&ctx, &acorn, "1.1.0").await
}
