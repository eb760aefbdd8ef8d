//! What `mustnothave` reports, deletes and spares.

use std::time::Duration;

use plangate_tests::*;

use crate::test_policy::*;

pub fn all() -> Vec<Scenario> {
    scenarios![
        with_nothing_installed_or_no_namespace_it_is_compliant,
        an_operator_is_reported_then_kept_then_removed_through_its_finalizers,
        a_named_group_goes_last_and_a_crds_finalizer_is_waited_for,
        a_group_stays_when_it_is_owned_shared_or_not_the_named_one,
        the_group_of_a_kept_operator_stays,
        a_version_that_the_policy_does_not_state_is_spared,
        a_crd_stays_until_its_last_installation_has_gone,
    ]
}

const GONE: [Expected; 5] = [
    COMPLIANT,
    GROUP.is("OperatorGroupNotPresent"),
    SUBSCRIBED.is("SubscriptionNotPresent"),
    INSTALLED.is("ClusterServiceVersionNotPresent"),
    CRDS.is("RelevantCRDNotFound"),
];
const NOT_APPLICABLE: [Expected; 2] = [
    DEPLOYED.is("DeploymentNotApplicable"),
    UNHEALTHY.not("CatalogSourceNotApplicable"),
];
const KEPT: [Expected; 5] = [
    COMPLIANT,
    GROUP.is("OperatorGroupKept"),
    SUBSCRIBED.is("SubscriptionKept"),
    INSTALLED.is("ClusterServiceVersionKept"),
    CRDS.is("CustomResourceDefinitionKept"),
];

/// The spec that removes everything.
pub fn removing() -> Value {
    let behavior = json!({
        "operatorGroups": "DeleteIfUnused", "subscriptions": "Delete",
        "clusterServiceVersions": "Delete", "customResourceDefinitions": "Delete",
    });
    json!({"complianceType": "mustnothave", "remediationAction": "enforce", "removalBehavior": behavior})
}

/// Installs an operator that has a CRD.
async fn with_crd(ctx: &TestContext, spec: Value) -> Result<(Package, TestPolicy)> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0").with_api()]).await?;
    let policy = TestPolicy::installing(ctx, ctx.policy(&acorn).spec(spec), &acorn).await?;
    policy
        .shows(
            "the install",
            &[
                CRDS.is("RelevantCRDFound"),
                PLANNED.is("NoInstallPlansRequiringApproval"),
            ],
        )
        .await?;
    Ok((acorn, policy))
}

/// The Subscriptions, CSVs, CRD and OperatorGroups that exist, in the order of removal.
async fn parts(ctx: &TestContext, package: &Package) -> Result<Vec<Value>> {
    let crd = ctx
        .find(CRD, "", &package.crd())
        .await?
        .into_iter()
        .collect();
    let (subscriptions, csvs) = (
        ctx.list(SUBSCRIPTION, &ctx.ns).await?,
        ctx.list(CSV, &ctx.ns).await?,
    );
    Ok([
        subscriptions,
        csvs,
        crd,
        ctx.list(OPERATOR_GROUP, &ctx.ns).await?,
    ]
    .concat())
}

async fn set_finalizers(ctx: &TestContext, objects: &[Value], finalizers: &[&str]) -> Result<()> {
    for object in objects {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        ctx.patch(Kind::of(object), object.namespace(), object.name(), patch)
            .await?;
    }
    Ok(())
}

async fn all_four_stay(ctx: &TestContext, step: &str, package: &Package) -> Result<()> {
    ctx.quiet(Duration::from_secs(1)).await?;
    let whole = parts(ctx, package)
        .await?
        .iter()
        .filter(|part| part["metadata"]["deletionTimestamp"].is_null())
        .count();
    ensure!(whole == 4, "{step}: something was deleted");
    Ok(())
}

async fn with_nothing_installed_or_no_namespace_it_is_compliant(ctx: TestContext) -> Result<()> {
    let (acorn, nowhere) = (published(&ctx).await?, ctx.unique("nowhere"));
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn).spec(removing()))).await?;
    policy
        .shows(
            "nothing to remove",
            &[
                &GONE[..],
                &NOT_APPLICABLE,
                &[PLANNED.is("NoInstallPlansFound")],
            ]
            .concat(),
        )
        .await?;
    policy
        .lists(
            "nothing to remove",
            SUBSCRIPTION,
            &[(&acorn.name, "Compliant")],
        )
        .await?;
    policy
        .lists("nothing to remove", CSV, &[("-", "Compliant")])
        .await?;
    policy
        .edit(json!({"remediationAction": "enforce", "subscription": {"namespace": nowhere}}))
        .await?;
    policy
        .shows("removal in a missing namespace", &[VALIDATED, COMPLIANT])
        .await?;
    assert_eq!(
        ctx.find(NAMESPACE, "", &nowhere).await?,
        None,
        "removal in a missing namespace"
    );
    Ok(())
}

async fn an_operator_is_reported_then_kept_then_removed_through_its_finalizers(
    ctx: TestContext,
) -> Result<()> {
    let (acorn, policy) = with_crd(&ctx, json!({})).await?;
    let parts_before = parts(&ctx, &acorn).await?;
    let lists_all_as = async |step: &str, compliant: &str| {
        for part in &parts_before {
            policy
                .lists(step, Kind::of(part), &[(part.name(), compliant)])
                .await?;
        }
        anyhow::Ok(())
    };
    policy
        .edit(removing().with(json!({"remediationAction": "inform"})))
        .await?;
    let present = [
        NONCOMPLIANT,
        GROUP.not("OperatorGroupPresent"),
        SUBSCRIBED.not("SubscriptionPresent"),
        INSTALLED.not("ClusterServiceVersionPresent"),
        CRDS.not("CustomResourceDefinitionPresent"),
        PLANNED.is("InstallPlanNotApplicable"),
    ];
    policy
        .shows(
            "removal, informing",
            &[&present[..], &NOT_APPLICABLE].concat(),
        )
        .await?;
    lists_all_as("removal, informing", "NonCompliant").await?;

    let keep = json!({
        "operatorGroups": "Keep", "subscriptions": "Keep",
        "clusterServiceVersions": "Keep", "customResourceDefinitions": "Keep",
    });
    for action in ["inform", "enforce"] {
        policy
            .edit(json!({"remediationAction": action, "removalBehavior": keep}))
            .await?;
        policy.shows("everything is kept", &KEPT).await?;
        lists_all_as("everything is kept", "").await?;
    }
    all_four_stay(&ctx, "everything is kept", &acorn).await?;

    set_finalizers(&ctx, &parts_before, &["example.com/hold"]).await?;
    policy.edit(removing()).await?;
    let deleting = [
        GROUP.not("OperatorGroupDeleting"),
        SUBSCRIBED.not("SubscriptionDeleting"),
        INSTALLED.not("ClusterServiceVersionDeleting"),
        CRDS.not("CustomResourceDefinitionDeleting"),
        PROGRESSING.is("Removing"),
    ];
    policy
        .shows("removal waits for finalizers", &deleting)
        .await?;
    let mut order = Vec::new();
    for part in &parts_before {
        order.push(
            policy
                .recorded(
                    "removal waits for finalizers",
                    &format!("{} {} was deleted", part.text("/kind"), part.name()),
                )
                .await?,
        );
    }
    assert!(order.is_sorted(), "the order of removal is {order:?}");

    set_finalizers(&ctx, &parts_before, &[]).await?;
    policy.shows("removal is complete", &GONE).await?;
    assert_eq!(
        parts(&ctx, &acorn).await?,
        [] as [Value; 0],
        "everything is removed, the unused group too"
    );
    policy
        .lists(
            "removal is complete",
            DEPLOYMENT,
            &[(&acorn.name, "Compliant")],
        )
        .await
        .map(drop)
}

async fn a_named_group_goes_last_and_a_crds_finalizer_is_waited_for(
    ctx: TestContext,
) -> Result<()> {
    let (acorn, policy) = with_crd(&ctx, json!({"operatorGroup": {"name": "named"}})).await?;
    let crd = [ctx.get(CRD, "", &acorn.crd()).await?];
    set_finalizers(&ctx, &crd, &["example.com/hold"]).await?;
    policy.edit(removing()).await?;
    let waiting = [
        NONCOMPLIANT,
        CRDS.not("CustomResourceDefinitionDeleting"),
        GROUP.is("OperatorGroupNotPresent"),
    ];
    policy.shows("the CRD's finalizer", &waiting).await?;
    assert_eq!(
        ctx.find(OPERATOR_GROUP, &ctx.ns, "named").await?,
        None,
        "an unused group goes"
    );
    let deletions = ctx.audited(|entry| {
        entry.target.verb == "delete"
            && (entry.target.namespace == ctx.ns || entry.target.name == acorn.crd())
    })?;
    let order: Vec<_> = deletions
        .iter()
        .filter(|entry| entry.code < 300)
        .map(|entry| &entry.target.resource)
        .collect();
    assert_eq!(
        order,
        [
            "subscriptions",
            "clusterserviceversions",
            "customresourcedefinitions",
            "operatorgroups"
        ]
    );
    set_finalizers(&ctx, &crd, &[]).await?;
    policy.shows("the CRD's finalizer", &GONE).await.map(drop)
}

async fn a_group_stays_when_it_is_owned_shared_or_not_the_named_one(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    let naming = |name: &str| json!({"operatorGroup": {"name": name}});
    let policy = TestPolicy::deliver(
        &ctx,
        ctx.policy(&acorn).spec(removing()).spec(naming("other")),
    )
    .await?;
    policy
        .shows(
            "another group is not removed",
            &[COMPLIANT, GROUP.is("OperatorGroupNotPresent")],
        )
        .await?;

    let owners = |owners: Value| {
        ctx.patch(
            OPERATOR_GROUP,
            &ctx.ns,
            "group",
            json!({"metadata": {"ownerReferences": owners}}),
        )
    };
    owners(json!([objects::owner_reference(
        &ctx.create(&CONFIG_MAP.object(&ctx.ns, "owner")).await?
    )]))
    .await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    policy
        .shows(
            "a group in use stays",
            &[
                COMPLIANT,
                GROUP.is("OperatorGroupKept").saying("another operator"),
            ],
        )
        .await?;
    policy.edit(naming("group")).await?;
    policy
        .shows(
            "a group in use stays",
            &[
                COMPLIANT,
                GROUP.is("OperatorGroupKept").saying("another operator"),
            ],
        )
        .await?;
    ctx.delete(SUBSCRIPTION, &ctx.ns, &birch.name).await?;
    policy
        .shows(
            "a group in use stays",
            &[COMPLIANT, GROUP.is("OperatorGroupKept").saying("owns it")],
        )
        .await?;
    owners(Value::Null).await?;
    policy
        .recorded("an unused group goes", "OperatorGroup group was deleted")
        .await
        .map(drop)
}

async fn the_group_of_a_kept_operator_stays(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    policy
        .edit(removing().with(json!({"removalBehavior": {"clusterServiceVersions": "Keep"}})))
        .await?;
    let kept = GROUP.is("OperatorGroupKept").saying("the operator is kept");
    policy
        .shows(
            "a kept operator",
            &[COMPLIANT, SUBSCRIBED.is("SubscriptionNotPresent"), kept],
        )
        .await?;
    assert_eq!(ctx.list(OPERATOR_GROUP, &ctx.ns).await?.len(), 1);
    Ok(())
}

async fn a_version_that_the_policy_does_not_state_is_spared(ctx: TestContext) -> Result<()> {
    let (acorn, policy) = with_crd(&ctx, json!({})).await?;
    policy
        .edit(removing().with(json!({"versions": [acorn.csv("0.9.0")]})))
        .await?;
    policy.shows("another version", &KEPT).await?;
    policy
        .shows(
            "another version",
            &[COMPLIANT.saying(&format!("{} is not among", acorn.csv("1.0.0")))],
        )
        .await?;
    all_four_stay(&ctx, "another version", &acorn).await?;
    ctx.move_pin(&acorn, &["0.9.0", "1.0.0"]).await?;
    policy.shows("a stated version", &GONE).await.map(drop)
}

async fn a_crd_stays_until_its_last_installation_has_gone(ctx: TestContext) -> Result<()> {
    let scoped = |ctx: &TestContext| json!({"operatorGroup": {"name": "group", "targetNamespaces": [ctx.ns]}});
    let ((acorn, policy), other) = (
        with_crd(&ctx, scoped(&ctx)).await?,
        another_namespace(&ctx, "other").await?,
    );
    let second = objects::policy(&other.ns, &acorn, &ctx.catalog()).spec(scoped(&other));
    let second = TestPolicy::installing(&other, second, &acorn).await?;
    policy.edit(removing()).await?;
    let shared = CRDS.is("CustomResourceDefinitionKept").saying(&other.ns);
    policy
        .shows(
            "a shared CRD",
            &[
                COMPLIANT,
                INSTALLED.is("ClusterServiceVersionNotPresent"),
                shared,
            ],
        )
        .await?;
    assert!(ctx.get(CRD, "", &acorn.crd()).await?["metadata"]["deletionTimestamp"].is_null());
    second
        .edit(json!({"complianceType": "mustnothave"}))
        .await?;
    policy
        .shows("the last installation gone", &GONE)
        .await
        .map(drop)
}
