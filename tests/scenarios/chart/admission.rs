//! Who may write which policy.

use plangate_tests::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const OLM: &str = "operators.coreos.com";

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_tenant_writes_policies_for_its_own_namespace_only,
        a_tenant_may_label_a_policy_that_it_could_not_write,
        each_missing_right_is_named,
        recover_needs_the_rights_to_do_it_by_hand,
        rights_in_all_namespaces_allow_templates_and_an_unstated_namespace,
        the_hubs_writer_needs_no_rights_on_olm,
    ]
}

/// A user with rights on policies and these further rules, in one namespace or in all.
async fn user(ctx: &TestContext, name: &str, namespace: &str, rules: &[Value]) -> Result<Api> {
    let version = format!("{RBAC}/v1");
    let (role, binding) = if namespace.is_empty() {
        ("ClusterRole", "ClusterRoleBinding")
    } else {
        ("Role", "RoleBinding")
    };
    let rules = [rules, &[rule(POLICY.group(), "operatorpolicies", "*")]].concat();
    let role_name = ctx.unique(&name.replace(':', "-"));
    ctx.create(
        &Kind::new(&version, role)
            .object(namespace, &role_name)
            .with(json!({"rules": rules})),
    )
    .await?;
    ctx.create(
        &Kind::new(&version, binding)
            .object(namespace, &role_name)
            .with(json!({
                "roleRef": {"apiGroup": RBAC, "kind": role, "name": role_name},
                "subjects": [{"apiGroup": RBAC, "kind": "User", "name": name}],
            })),
    )
    .await?;
    let user = ctx.as_user(name, &[])?;
    let right = json!({"verb": "create", "group": POLICY.group(), "resource": "operatorpolicies", "namespace": ctx.ns});
    eventually("the role to take effect", || user.may(right.clone())).await?;
    Ok(user)
}

fn rule(group: &str, resource: &str, verb: &str) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]})
}

/// A user with every right in the scenario's namespace, once the admission policy is in force.
async fn tenant(ctx: &TestContext) -> Result<Api> {
    let tenant = user(ctx, &ctx.unique("tenant"), &ctx.ns, &[rule("*", "*", "*")]).await?;
    let foreign = policy(ctx).with(elsewhere());
    eventually("the admission policy to take effect", || async {
        Ok(refusal(try_create(&tenant, &foreign).await)?.is_some())
    })
    .await?;
    Ok(tenant)
}

fn policy(ctx: &TestContext) -> Value {
    ctx.policy(&Package::new("acorn"))
}

fn elsewhere() -> Value {
    json!({"spec": {"subscription": {"namespace": "elsewhere"}}})
}

async fn try_create(user: &Api, policy: &Value) -> Result<Value> {
    user.call(
        "POST",
        &format!("{}?dryRun=All", POLICY.path(policy.namespace(), "")),
        &policy.clone().named("new"),
    )
    .await
}

async fn try_update(user: &Api, policy: &Value, patch: &Value) -> Result<Value> {
    user.call(
        "PATCH",
        &format!(
            "{}?dryRun=All",
            POLICY.path(policy.namespace(), policy.name())
        ),
        patch,
    )
    .await
}

/// The right that the admission policy asks for, if it refused.
fn refusal(outcome: Result<Value>) -> Result<Option<String>> {
    let Err(error) = outcome else { return Ok(None) };
    let message = format!("{error:#}");
    match message.split_once("you need the right to ") {
        Some((_, right)) if refusal_code(&error) == Some(403) => Ok(Some(right.to_owned())),
        _ => Err(error),
    }
}

/// Changes that make a policy reach beyond its namespace.
fn templated() -> Vec<Value> {
    let template = r#"{{ fromConfigMap "elsewhere" "a" "b" }}"#;
    let specs = [
        json!({"subscription": {"namespace": template}}),
        json!({"subscription": {"channel": template}}),
        json!({"subscription": {"config": {"env": [{"name": "A", "value": template}]}}}),
        json!({"subscription": {"config": {"nodeSelector": {template: "a"}}}}),
        json!({"subscription": {"{{ \"namespace\" }}": "elsewhere"}}),
        json!({"subscription": {"channel": "{{hub .ManagedClusterName hub}}"}}),
        json!({"versions": ["acorn.v1.0.0", template]}),
        json!({"operatorGroup": {"name": "a", "targetNamespaces": [template]}}),
    ];
    let annotated = [
        format!("versionRange: '{template}'"),
        r#"versionRange: "\x7b\x7b 1 }}""#.to_owned(),
    ]
    .map(|text| json!({"metadata": {"annotations": {"plangate/spec": text}}}));
    specs
        .map(|spec| json!({"spec": spec}))
        .into_iter()
        .chain(annotated)
        .collect()
}

fn unaimed() -> Vec<Value> {
    let namespaces = [json!(null), json!(""), json!(7), json!(["elsewhere"])];
    namespaces
        .map(|namespace| json!({"spec": {"subscription": {"namespace": namespace}}}))
        .into()
}

async fn a_tenant_writes_policies_for_its_own_namespace_only(ctx: TestContext) -> Result<()> {
    let tenant = tenant(&ctx).await?;
    let own = tenant.create(&policy(&ctx)).await?;
    let nested = json!({"config": {"resources": {"limits": {"cpu": 1.5}}, "affinity": {}, "env": [{"name": "{A}"}]}});
    let harmless = vec![
        json!({"spec": {"subscription": nested, "operatorGroup": {"name": "a", "staticProvidedAPIs": true}}}),
        json!({"spec": {"versions": vec!["acorn.v1.0.0"; 2000]}}),
        json!({"spec": {"complianceType": "mustnothave"}}),
        json!({"metadata": {"annotations": {"plangate/spec": "{versionRange: '<2 !=1.5.0'}"}}}),
    ];
    let informing = elsewhere().spec(json!({"remediationAction": "inform"}));
    let cases = [
        (harmless, None),
        (
            vec![elsewhere(), informing],
            Some("in the namespace elsewhere"),
        ),
        (
            templated(),
            Some("in all namespaces, because its templates can read and aim anywhere"),
        ),
        (
            unaimed(),
            Some("in all namespaces, because it does not state spec.subscription.namespace"),
        ),
    ];
    for (changes, place) in cases {
        let expected = place.map(|place| format!("create subscriptions.{OLM} {place}"));
        for change in changes {
            let created = try_create(&tenant, &policy(&ctx).with(change.clone())).await;
            assert_eq!(refusal(created)?, expected, "creating with {change}");
            assert_eq!(
                refusal(try_update(&tenant, &own, &change).await)?,
                expected,
                "updating with {change}"
            );
        }
    }
    Ok(())
}

async fn a_tenant_may_label_a_policy_that_it_could_not_write(ctx: TestContext) -> Result<()> {
    let tenant = tenant(&ctx).await?;
    let pin = |range: Value| json!({"metadata": {"annotations": {"plangate/spec": range}}});
    let foreign = ctx
        .create(
            &policy(&ctx)
                .with(elsewhere())
                .with(pin(json!("versionRange: <2"))),
        )
        .await?;
    let marks = json!({"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}, "finalizers": ["example.com/a"]}});
    try_update(&tenant, &foreign, &marks).await?;
    for loosening in [
        json!({"spec": {"upgradeApproval": "None"}}),
        pin(json!("versionRange: <3")),
        pin(json!(null)),
    ] {
        assert!(
            refusal(try_update(&tenant, &foreign, &loosening).await)?.is_some(),
            "{loosening} is admitted"
        );
    }
    Ok(())
}

async fn each_missing_right_is_named(ctx: TestContext) -> Result<()> {
    let tenant = tenant(&ctx).await?;
    let removal =
        |behavior: Value| json!({"complianceType": "mustnothave", "removalBehavior": behavior});
    // Each right, and a spec that does without it.
    let rights = [
        ("create", "subscriptions", None),
        ("patch", "subscriptions", None),
        ("create", "operatorgroups", None),
        ("patch", "installplans", None),
        (
            "patch",
            "operatorgroups",
            Some(json!({"operatorGroup": null})),
        ),
        (
            "delete",
            "subscriptions",
            Some(removal(json!({"subscriptions": "Keep"}))),
        ),
        (
            "delete",
            "clusterserviceversions",
            Some(removal(json!({"clusterServiceVersions": "Keep"}))),
        ),
        (
            "delete",
            "operatorgroups",
            Some(removal(json!({"operatorGroups": "Keep"}))),
        ),
    ];
    let demanding = policy(&ctx)
        .spec(removal(json!({})))
        .spec(json!({"operatorGroup": {"name": "a"}}));
    for missing @ (verb, resource, modest) in &rights {
        let others = rights
            .iter()
            .filter(|right| *right != missing)
            .map(|(verb, resource, _)| rule(OLM, resource, verb));
        let user = user(
            &ctx,
            &format!("no-{verb}-{resource}"),
            &ctx.ns,
            &others.collect::<Vec<_>>(),
        )
        .await?;
        let expected = format!("{verb} {resource}.{OLM} in the namespace {}", ctx.ns);
        assert_eq!(
            refusal(try_create(&user, &demanding).await)?,
            Some(expected)
        );
        if let Some(spec) = modest {
            try_create(&user, &demanding.clone().spec(spec.clone())).await?;
        }
    }
    let with_crds = demanding.spec(removal(json!({"customResourceDefinitions": "Delete"})));
    let expected = "delete customresourcedefinitions.apiextensions.k8s.io";
    assert_eq!(
        refusal(try_create(&tenant, &with_crds).await)?.as_deref(),
        Some(expected)
    );
    // This one meets every check, so it also shows that together they stay within CEL's cost
    // budget.
    let remover = user(
        &ctx,
        "remover",
        "",
        &[rule(OLM, "*", "*"), rule(CRD.group(), "*", "delete")],
    )
    .await?;
    try_create(&remover, &with_crds).await.map(drop)
}

async fn recover_needs_the_rights_to_do_it_by_hand(ctx: TestContext) -> Result<()> {
    tenant(&ctx).await?;
    let usual = ["subscriptions", "operatorgroups", "installplans"]
        .map(|it| [rule(OLM, it, "create"), rule(OLM, it, "patch")]);
    let further = [
        ("delete", "clusterserviceversions", ""),
        ("delete", "installplans", ""),
        ("patch", "subscriptions", "/status"),
        ("patch", "clusterserviceversions", "/status"),
    ];
    let line = json!({"recover": {"from": "acorn.v1.1.0", "to": "acorn.v1.0.0"}});
    let annotated = json!({"metadata": {"annotations": {"plangate/spec": line.to_string()}}});
    for (at, missing @ (verb, resource, part)) in further.iter().enumerate() {
        let others = further.iter().filter(|right| *right != missing);
        let others =
            others.map(|(verb, resource, part)| rule(OLM, &format!("{resource}{part}"), verb));
        let user = user(
            &ctx,
            &format!("lacking-{at}"),
            &ctx.ns,
            &[usual.concat(), others.collect()].concat(),
        )
        .await?;
        try_create(&user, &policy(&ctx)).await?;
        for recovering in [
            policy(&ctx).spec(line.clone()),
            policy(&ctx).with(annotated.clone()),
        ] {
            let expected = format!("{verb} {resource}.{OLM}{part} in the namespace {}", ctx.ns);
            assert_eq!(
                refusal(try_create(&user, &recovering).await)?,
                Some(expected)
            );
        }
    }
    Ok(())
}

async fn writes_anything(ctx: &TestContext, writer: &Api) -> Result<()> {
    tenant(ctx).await?;
    for change in [templated(), unaimed(), vec![elsewhere()]].concat() {
        try_create(writer, &policy(ctx).with(change)).await?;
    }
    Ok(())
}

async fn rights_in_all_namespaces_allow_templates_and_an_unstated_namespace(
    ctx: TestContext,
) -> Result<()> {
    writes_anything(
        &ctx,
        &user(&ctx, "platform", "", &[rule(OLM, "*", "*")]).await?,
    )
    .await
}

async fn the_hubs_writer_needs_no_rights_on_olm(ctx: TestContext) -> Result<()> {
    let account = |namespace: &str| {
        format!("system:serviceaccount:{namespace}:governance-policy-framework-sa")
    };
    writes_anything(
        &ctx,
        &user(
            &ctx,
            &account("open-cluster-management-agent-addon"),
            &ctx.ns,
            &[],
        )
        .await?,
    )
    .await?;
    let namesake = user(&ctx, &account(&ctx.ns), &ctx.ns, &[]).await?;
    assert!(refusal(try_create(&namesake, &policy(&ctx)).await)?.is_some());
    Ok(())
}
