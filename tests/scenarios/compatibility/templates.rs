//! Templates against a real cluster: look-ups, their watches, their failures, and Secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use plangate_tests::*;

use crate::test_policy::*;

pub fn shared() -> Vec<Scenario> {
    scenarios![
        templated_versions_install_and_those_that_render_to_nothing_are_invalid,
        a_change_to_a_looked_up_object_reaches_the_group_and_the_subscription,
        a_failing_template_names_its_cause_until_that_is_removed,
        with_templates_disabled_the_text_is_taken_literally,
        a_secrets_value_reaches_the_subscription_and_nothing_else,
    ]
}

pub fn namespaced() -> Vec<Scenario> {
    scenarios![
        an_unresolved_hub_template_is_invalid_and_holds_what_it_could_claim,
        a_policy_that_loses_its_namespace_makes_its_subscription_manual
    ]
}

pub fn exclusive() -> Vec<Scenario> {
    scenarios![a_forbidden_look_up_is_invalid_and_says_what_to_grant]
}

async fn set_input(ctx: &TestContext, data: Value) -> Result<Value> {
    ctx.apply(
        &CONFIG_MAP
            .object(&ctx.ns, "input")
            .with(json!({"data": data})),
    )
    .await
}

fn input(ctx: &TestContext, key: &str) -> String {
    format!(r#"{{{{ fromConfigMap "{}" "input" "{key}" }}}}"#, ctx.ns)
}

fn channel(template: &str) -> Value {
    json!({"subscription": {"channel": template}})
}

async fn templated_versions_install_and_those_that_render_to_nothing_are_invalid(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([
        acorn.bundle("1.0.0").with_api(),
        acorn.bundle("1.1.0").with_api(),
    ])
    .await?;
    set_input(
        &ctx,
        json!({"versions": format!("{}, ,{}", acorn.csv("0.9.0"), acorn.csv("1.0.0"))}),
    )
    .await?;
    let versions = json!({"versions": [input(&ctx, "absent"), input(&ctx, "versions"), "{{ if false }}*{{ end }}"]});
    let policy =
        TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn)).spec(versions.clone())).await?;
    policy
        .shows(
            "no CRDs before the install",
            &[CRDS.is("RelevantCRDNotFound")],
        )
        .await?;
    policy
        .lists("no CRDs before the install", CRD, &[("-", "Inapplicable")])
        .await?;
    policy.enforce().await?;
    ctx.installed(&acorn, "1.0.0").await?;
    let stored = policy
        .shows(
            "templated versions",
            &[COMPLIANT, CRDS.is("RelevantCRDFound")],
        )
        .await?;
    policy
        .lists("templated versions", CRD, &[(&acorn.crd(), "Compliant")])
        .await?;
    assert_eq!(
        stored["spec"]["versions"], versions["versions"],
        "results are never written back"
    );

    set_input(&ctx, json!({"versions": " "})).await?;
    policy
        .shows("nothing rendered", &[INVALID.saying("spec.versions")])
        .await?;
    ctx.held(&policy.name, &acorn.csv("1.1.0"), "InvalidPolicy")
        .await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await?;
    set_input(&ctx, json!({"versions": "*"})).await?;
    ctx.installed(&acorn, "1.1.0").await
}

async fn a_change_to_a_looked_up_object_reaches_the_group_and_the_subscription(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    set_input(
        &ctx,
        json!({"channel": "stable", "targets": json!([ctx.ns, "default"]).to_string()}),
    )
    .await?;
    let targets = input(&ctx, "targets").replace(" }}", " | toLiteral }}");
    let looked_up = format!(
        r#"{{{{ (lookup "v1" "ConfigMap" "{}" "input").data.channel }}}}"#,
        ctx.ns
    );
    let spec = channel(&looked_up)
        .with(json!({"operatorGroup": {"name": "group", "targetNamespaces": targets}}));
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn).spec(spec)).await?;
    ctx.until_subscription(&acorn, "values from look-ups", |subscription| {
        subscription["spec"]["channel"] == "stable"
    })
    .await?;
    let group = ctx.get(OPERATOR_GROUP, &ctx.ns, "group").await?;
    assert_eq!(
        group["spec"]["targetNamespaces"],
        json!([ctx.ns, "default"]),
        "values from look-ups"
    );

    set_input(
        &ctx,
        json!({"channel": "fast", "targets": json!([ctx.ns]).to_string()}),
    )
    .await?;
    ctx.until_subscription(&acorn, "a look-up changes", |subscription| {
        subscription["spec"]["channel"] == "fast"
    })
    .await?;
    policy
        .recorded(
            "a look-up changes",
            &format!("Subscription {} was updated", acorn.name),
        )
        .await?;
    policy
        .recorded("a look-up changes", "OperatorGroup group was updated")
        .await
        .map(drop)
}

async fn a_failing_template_names_its_cause_until_that_is_removed(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn))).await?;
    for (template, cause) in [
        (r#"{{ env "HOME" }}"#, "env"),
        ("{{ shout 1 }}", "shout"),
        (
            r#"{{ lookup "example.com/v1" "Unheard" "" "x" }}"#,
            "no such kind",
        ),
        (
            r#"{{ define "again" }}{{ template "again" }}{{ end }}{{ template "again" }}"#,
            "",
        ),
        (
            r#"{{ fail "template-error; Pending; the hub's own words" }}"#,
            "the hub's own words",
        ),
        (&input(&ctx, "channel"), "input"),
    ] {
        policy.edit(channel(template)).await?;
        policy
            .shows(
                template,
                &[INVALID.saying("spec.subscription"), INVALID.saying(cause)],
            )
            .await?;
    }
    set_input(&ctx, json!({"channel": "stable"})).await?;
    policy.shows("the ConfigMap created", &[VALIDATED]).await?;
    ctx.delete(CONFIG_MAP, &ctx.ns, "input").await?;
    policy
        .shows("the ConfigMap deleted", &[INVALID.saying("input")])
        .await
        .map(drop)
}

async fn with_templates_disabled_the_text_is_taken_literally(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    set_input(&ctx, json!({"namespace": ctx.ns})).await?;
    let spec = json!({"subscription": {"namespace": input(&ctx, "namespace")}});
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn)).spec(spec)).await?;
    policy.shows("templates turned off", &[VALIDATED]).await?;
    policy
        .patch(annotated(
            "policy.open-cluster-management.io/disable-templates",
            "true",
        ))
        .await?;
    policy
        .shows(
            "templates turned off",
            &[INVALID.saying("{{ fromConfigMap")],
        )
        .await
        .map(drop)
}

async fn an_unresolved_hub_template_is_invalid_and_holds_what_it_could_claim(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.start_controller(&[]).await?;
    let on_the_hub = input(&ctx, "package")
        .replace("{{", "{{hub")
        .replace("}}", "hub}}");
    let policy = ctx
        .policy(&acorn)
        .named("from-hub")
        .spec(json!({"subscription": {"name": on_the_hub}}));
    let policy = TestPolicy::deliver(&ctx, policy).await?;
    // Hub templates are not resolved here, so creating the ConfigMap changes nothing.
    policy
        .shows(
            "a template that fails",
            &[
                NONCOMPLIANT.saying("hub template"),
                INVALID.saying("hub template"),
            ],
        )
        .await?;
    set_input(&ctx, json!({"package": acorn.name})).await?;
    ctx.apply(&ctx.policy(&acorn)).await?;
    let names_it = |p: &Value| p.text("/status/holds/0/message").contains("from-hub");
    ctx.until_policy(
        &acorn.name,
        "held on account of the unresolved policy",
        names_it,
    )
    .await?;
    ctx.never_released(&[&acorn.csv("1.0.0")]).await?;
    let status = policy
        .shows("a template that fails", &[INVALID.saying("hub template")])
        .await?;
    assert!(
        status
            .text("/status/history/0/message")
            .starts_with("NonCompliant; "),
        "a template that fails"
    );
    ctx.delete(POLICY, &ctx.ns, &policy.name).await?;
    ctx.installed(&acorn, "1.0.0").await
}

async fn a_policy_that_loses_its_namespace_makes_its_subscription_manual(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let controller = ctx.start_controller(&[]).await?;
    set_input(&ctx, json!({"namespace": ctx.ns})).await?;
    let spec = json!({"subscription": {"namespace": input(&ctx, "namespace")}});
    TestPolicy::installing(&ctx, ctx.policy(&acorn).spec(spec), &acorn).await?;
    let turns = async |mode: &str| {
        ctx.until_subscription(&acorn, mode, |s| s["spec"]["installPlanApproval"] == mode)
            .await
    };
    turns("Automatic").await?;
    ctx.delete(CONFIG_MAP, &ctx.ns, "input").await?;
    assert!(turns("Manual").await?.label(MANAGED).is_some());
    set_input(&ctx, json!({"namespace": ctx.ns})).await?;
    turns("Automatic").await?;
    let opened =
        |seen: &RecordedRequest| seen.target.is("watch", "configmaps") && seen.code == Some(200);
    assert_eq!(
        controller
            .proxy()
            .requests()
            .into_iter()
            .filter(opened)
            .count(),
        1,
        "one watch serves every rendering"
    );
    Ok(())
}

async fn a_forbidden_look_up_is_invalid_and_says_what_to_grant(ctx: TestContext) -> Result<()> {
    ctx.expect_refusals();
    let acorn = published(&ctx).await?;
    ctx.start_controller(&[]).await?;
    let forbidden = channel(r#"{{ (lookup "v1" "Service" "default" "kubernetes").spec.type }}"#);
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn).spec(forbidden)).await?;
    policy
        .shows(
            "a forbidden look-up",
            &[INVALID.saying("forbidden"), INVALID.saying("Service")],
        )
        .await?;
    never_created(&ctx, "a forbidden look-up", &[OPERATOR_GROUP, SUBSCRIPTION]).await
}

/// Has the API server refuse the namespace's Subscriptions that have a `REFUSED` variable, and
/// quote its value.
pub async fn refuse_configs(ctx: &TestContext, package: &Package) -> Result<()> {
    let admission = |kind| Kind::new("admissionregistration.k8s.io/v1", kind).object("", &ctx.ns);
    let rule = json!({
        "apiGroups": [SUBSCRIPTION.group()], "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"], "resources": ["subscriptions"],
    });
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": ctx.ns}});
    ctx.create(&admission("ValidatingAdmissionPolicy").spec(json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{
            "expression": "!has(object.spec.config) || object.spec.config.env.all(e, e.name != 'REFUSED')",
            "messageExpression": "'refused: ' + object.spec.config.env[0].value",
        }],
    })))
    .await?;
    let binding = json!({"policyName": ctx.ns, "validationActions": ["Deny"]});
    ctx.create(&admission("ValidatingAdmissionPolicyBinding").spec(binding))
        .await?;
    let probe = ctx
        .subscription(package)
        .named("probe")
        .spec(variable("REFUSED", "quoted"));
    let path = format!("{}?dryRun=All", SUBSCRIPTION.path(&ctx.ns, ""));
    eventually("the API server to quote a refused value", || async {
        Ok(ctx
            .call("POST", &path, &probe)
            .await
            .is_err_and(|error| format!("{error:#}").contains("refused: quoted")))
    })
    .await
}

/// The part of a Subscription's spec that sets one environment variable.
pub fn variable(name: &str, value: &str) -> Value {
    json!({"config": {"env": [{"name": name, "value": value}]}})
}

async fn a_secrets_value_reaches_the_subscription_and_nothing_else(ctx: TestContext) -> Result<()> {
    const PLAIN: &str = "tangerine-marmalade";
    let (acorn, encoded) = (published(&ctx).await?, BASE64_STANDARD.encode(PLAIN));
    ctx.create(
        &Kind::new("v1", "Secret")
            .object(&ctx.ns, "vault")
            .with(json!({"data": {"key": encoded}})),
    )
    .await?;
    let read = format!(r#"(fromSecret "{}" "vault" "key" | base64dec)"#, ctx.ns);
    let value = format!("{{{{ {read} }}}}");
    let policy = ctx
        .policy(&acorn)
        .spec(json!({"subscription": variable("TOKEN", &value)}));
    let policy = TestPolicy::installing(&ctx, policy, &acorn).await?;
    assert_eq!(
        ctx.get(SUBSCRIPTION, &ctx.ns, &acorn.name)
            .await?
            .text("/spec/config/env/0/value"),
        PLAIN
    );

    // OLM quotes the API server's refusal of a Deployment in the CSV.
    ctx.olm().pause(&ctx.ns).await;
    let failed = json!({"phase": "Failed", "reason": "InstallComponentFailed", "message": format!("invalid: {PLAIN}")});
    ctx.patch_status(CSV, &ctx.ns, &acorn.csv("1.0.0"), failed)
        .await?;
    policy
        .shows("a quoting CSV", &[INSTALLED.not("InstallComponentFailed")])
        .await?;

    refuse_configs(&ctx, &acorn).await?;
    policy
        .edit(json!({"subscription": variable("REFUSED", &value)}))
        .await?;
    policy
        .shows("a refused write", &[DEGRADED.is("PassFailed")])
        .await?;

    let failing = variable("TOKEN", &format!("{{{{ fail {read} }}}}"));
    let looking_up = variable(
        "TOKEN",
        &format!(r#"{{{{ fromConfigMap "default" {read} "key" }}}}"#),
    );
    let as_a_key = json!({"config": {"env": null, &value: "x"}});
    let whole = format!(
        r#"{{{{ (lookup "v1" "Secret" "{}" "vault").data.key }}}}"#,
        ctx.ns
    );
    for subscription in [
        failing,
        looking_up,
        as_a_key,
        json!({"config": null, "channel": value}),
        json!({"channel": whole}),
    ] {
        policy.edit(json!({"subscription": subscription})).await?;
        policy
            .shows(&subscription.to_string(), &[INVALID.saying("Secret")])
            .await?;
    }
    let statuses: Vec<_> = ctx
        .changes(POLICY)
        .iter()
        .map(|change| change.object["status"].clone())
        .collect();
    let events = ctx.list(EVENT, &ctx.ns).await?;
    for (place, text) in [
        ("status", json!(statuses).to_string()),
        ("events", json!(events).to_string()),
        ("log", ctx.controller().log()),
    ] {
        assert!(
            !text.contains(PLAIN) && !text.contains(&encoded),
            "the Secret's value is in the {place}"
        );
    }
    Ok(())
}
