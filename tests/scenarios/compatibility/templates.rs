//! Templates against a real cluster: look-ups, their watches, their failures, and Secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use plangate_tests::*;

use crate::subject::*;

pub fn shared() -> Vec<Scenario> {
    scenarios![
        templated_versions_install_and_those_that_render_to_nothing_are_invalid,
        a_change_to_a_looked_up_object_reaches_the_group_and_the_subscription,
        a_failing_template_names_its_cause_until_that_is_removed,
        with_templates_disabled_the_text_is_taken_literally,
        a_secrets_value_reaches_the_subscription_and_nothing_else,
    ]
}

pub fn confined() -> Vec<Scenario> {
    scenarios![
        an_unresolved_hub_template_is_invalid_and_holds_what_it_could_claim,
        a_policy_that_loses_its_namespace_makes_its_subscription_manual
    ]
}

pub fn exclusive() -> Vec<Scenario> {
    scenarios![a_forbidden_look_up_is_invalid_and_says_what_to_grant]
}

async fn set_input(w: &World, data: Value) -> Result<Value> {
    w.apply(
        &CONFIG_MAP
            .object(&w.ns, "input")
            .with(json!({"data": data})),
    )
    .await
}

fn input(w: &World, key: &str) -> String {
    format!(r#"{{{{ fromConfigMap "{}" "input" "{key}" }}}}"#, w.ns)
}

fn channel(template: &str) -> Value {
    json!({"subscription": {"channel": template}})
}

async fn templated_versions_install_and_those_that_render_to_nothing_are_invalid(
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.publish([
        acorn.bundle("1.0.0").with_api(),
        acorn.bundle("1.1.0").with_api(),
    ])
    .await?;
    set_input(
        &w,
        json!({"versions": format!("{}, ,{}", acorn.csv("0.9.0"), acorn.csv("1.0.0"))}),
    )
    .await?;
    let versions = json!({"versions": [input(&w, "absent"), input(&w, "versions"), "{{ if false }}*{{ end }}"]});
    let policy = Subject::deliver(&w, inform(w.policy(&acorn)).spec(versions.clone())).await?;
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
    w.installed(&acorn, "1.0.0").await?;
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

    set_input(&w, json!({"versions": " "})).await?;
    policy
        .shows("nothing rendered", &[INVALID.saying("spec.versions")])
        .await?;
    w.held(&policy.name, &acorn.csv("1.1.0"), "InvalidPolicy")
        .await?;
    w.never_released(&[&acorn.csv("1.1.0")]).await?;
    set_input(&w, json!({"versions": "*"})).await?;
    w.installed(&acorn, "1.1.0").await
}

async fn a_change_to_a_looked_up_object_reaches_the_group_and_the_subscription(
    w: World,
) -> Result<()> {
    let acorn = published(&w).await?;
    set_input(
        &w,
        json!({"channel": "stable", "targets": json!([w.ns, "default"]).to_string()}),
    )
    .await?;
    let targets = input(&w, "targets").replace(" }}", " | toLiteral }}");
    let looked_up = format!(
        r#"{{{{ (lookup "v1" "ConfigMap" "{}" "input").data.channel }}}}"#,
        w.ns
    );
    let spec = channel(&looked_up)
        .with(json!({"operatorGroup": {"name": "group", "targetNamespaces": targets}}));
    let policy = Subject::deliver(&w, w.policy(&acorn).spec(spec)).await?;
    w.until_subscription(&acorn, "values from look-ups", |subscription| {
        subscription["spec"]["channel"] == "stable"
    })
    .await?;
    let group = w.get(OPERATOR_GROUP, &w.ns, "group").await?;
    assert_eq!(
        group["spec"]["targetNamespaces"],
        json!([w.ns, "default"]),
        "values from look-ups"
    );

    set_input(
        &w,
        json!({"channel": "fast", "targets": json!([w.ns]).to_string()}),
    )
    .await?;
    w.until_subscription(&acorn, "a look-up changes", |subscription| {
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

async fn a_failing_template_names_its_cause_until_that_is_removed(w: World) -> Result<()> {
    let acorn = published(&w).await?;
    let policy = Subject::deliver(&w, inform(w.policy(&acorn))).await?;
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
        (&input(&w, "channel"), "input"),
    ] {
        policy.edit(channel(template)).await?;
        policy
            .shows(
                template,
                &[INVALID.saying("spec.subscription"), INVALID.saying(cause)],
            )
            .await?;
    }
    set_input(&w, json!({"channel": "stable"})).await?;
    policy.shows("the ConfigMap created", &[VALIDATED]).await?;
    w.delete(CONFIG_MAP, &w.ns, "input").await?;
    policy
        .shows("the ConfigMap deleted", &[INVALID.saying("input")])
        .await
        .map(drop)
}

async fn with_templates_disabled_the_text_is_taken_literally(w: World) -> Result<()> {
    let acorn = published(&w).await?;
    set_input(&w, json!({"namespace": w.ns})).await?;
    let spec = json!({"subscription": {"namespace": input(&w, "namespace")}});
    let policy = Subject::deliver(&w, inform(w.policy(&acorn)).spec(spec)).await?;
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
    w: World,
) -> Result<()> {
    let acorn = published(&w).await?;
    w.start_controller(&[]).await?;
    let on_the_hub = input(&w, "package")
        .replace("{{", "{{hub")
        .replace("}}", "hub}}");
    let policy = w
        .policy(&acorn)
        .named("from-hub")
        .spec(json!({"subscription": {"name": on_the_hub}}));
    let policy = Subject::deliver(&w, policy).await?;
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
    set_input(&w, json!({"package": acorn.name})).await?;
    w.apply(&w.policy(&acorn)).await?;
    let names_it = |p: &Value| p.text("/status/holds/0/message").contains("from-hub");
    w.until_policy(
        &acorn.name,
        "held on account of the unresolved policy",
        names_it,
    )
    .await?;
    w.never_released(&[&acorn.csv("1.0.0")]).await?;
    let status = policy
        .shows("a template that fails", &[INVALID.saying("hub template")])
        .await?;
    assert!(
        status
            .text("/status/history/0/message")
            .starts_with("NonCompliant; "),
        "a template that fails"
    );
    w.delete(POLICY, &w.ns, &policy.name).await?;
    w.installed(&acorn, "1.0.0").await
}

async fn a_policy_that_loses_its_namespace_makes_its_subscription_manual(w: World) -> Result<()> {
    let acorn = published(&w).await?;
    let controller = w.start_controller(&[]).await?;
    set_input(&w, json!({"namespace": w.ns})).await?;
    let spec = json!({"subscription": {"namespace": input(&w, "namespace")}});
    Subject::installing(&w, w.policy(&acorn).spec(spec), &acorn).await?;
    let turns = async |mode: &str| {
        w.until_subscription(&acorn, mode, |s| s["spec"]["installPlanApproval"] == mode)
            .await
    };
    turns("Automatic").await?;
    w.delete(CONFIG_MAP, &w.ns, "input").await?;
    assert!(turns("Manual").await?.label(MANAGED).is_some());
    set_input(&w, json!({"namespace": w.ns})).await?;
    turns("Automatic").await?;
    let opened = |seen: &Seen| seen.target.is("watch", "configmaps") && seen.code == Some(200);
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

async fn a_forbidden_look_up_is_invalid_and_says_what_to_grant(w: World) -> Result<()> {
    w.expect_refusals();
    let acorn = published(&w).await?;
    w.start_controller(&[]).await?;
    let forbidden = channel(r#"{{ (lookup "v1" "Service" "default" "kubernetes").spec.type }}"#);
    let policy = Subject::deliver(&w, w.policy(&acorn).spec(forbidden)).await?;
    policy
        .shows(
            "a forbidden look-up",
            &[INVALID.saying("forbidden"), INVALID.saying("Service")],
        )
        .await?;
    never_created(&w, "a forbidden look-up", &[OPERATOR_GROUP, SUBSCRIPTION]).await
}

/// Has the API server refuse the namespace's Subscriptions that have a `REFUSED` variable, and
/// quote its value.
pub async fn refuse_configs(w: &World, package: &Package) -> Result<()> {
    let admission = |kind| Kind::new("admissionregistration.k8s.io/v1", kind).object("", &w.ns);
    let rule = json!({
        "apiGroups": [SUBSCRIPTION.group()], "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"], "resources": ["subscriptions"],
    });
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": w.ns}});
    w.create(&admission("ValidatingAdmissionPolicy").spec(json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{
            "expression": "!has(object.spec.config) || object.spec.config.env.all(e, e.name != 'REFUSED')",
            "messageExpression": "'refused: ' + object.spec.config.env[0].value",
        }],
    })))
    .await?;
    let binding = json!({"policyName": w.ns, "validationActions": ["Deny"]});
    w.create(&admission("ValidatingAdmissionPolicyBinding").spec(binding))
        .await?;
    let probe = w
        .subscription(package)
        .named("probe")
        .spec(variable("REFUSED", "quoted"));
    let path = format!("{}?dryRun=All", SUBSCRIPTION.path(&w.ns, ""));
    eventually("the API server to quote a refused value", || async {
        Ok(w.call("POST", &path, &probe)
            .await
            .is_err_and(|error| format!("{error:#}").contains("refused: quoted")))
    })
    .await
}

/// The part of a Subscription's spec that sets one environment variable.
pub fn variable(name: &str, value: &str) -> Value {
    json!({"config": {"env": [{"name": name, "value": value}]}})
}

async fn a_secrets_value_reaches_the_subscription_and_nothing_else(w: World) -> Result<()> {
    const PLAIN: &str = "tangerine-marmalade";
    let (acorn, encoded) = (published(&w).await?, BASE64_STANDARD.encode(PLAIN));
    w.create(
        &Kind::new("v1", "Secret")
            .object(&w.ns, "vault")
            .with(json!({"data": {"key": encoded}})),
    )
    .await?;
    let read = format!(r#"(fromSecret "{}" "vault" "key" | base64dec)"#, w.ns);
    let value = format!("{{{{ {read} }}}}");
    let policy = w
        .policy(&acorn)
        .spec(json!({"subscription": variable("TOKEN", &value)}));
    let policy = Subject::installing(&w, policy, &acorn).await?;
    assert_eq!(
        w.get(SUBSCRIPTION, &w.ns, &acorn.name)
            .await?
            .text("/spec/config/env/0/value"),
        PLAIN
    );

    // OLM quotes the API server's refusal of a Deployment in the CSV.
    w.olm().pause(&w.ns).await;
    let failed = json!({"phase": "Failed", "reason": "InstallComponentFailed", "message": format!("invalid: {PLAIN}")});
    w.patch_status(CSV, &w.ns, &acorn.csv("1.0.0"), failed)
        .await?;
    policy
        .shows("a quoting CSV", &[INSTALLED.not("InstallComponentFailed")])
        .await?;

    refuse_configs(&w, &acorn).await?;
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
        w.ns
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
    let statuses: Vec<_> = w
        .changes(POLICY)
        .iter()
        .map(|change| change.object["status"].clone())
        .collect();
    let events = w.list(EVENT, &w.ns).await?;
    for (place, text) in [
        ("status", json!(statuses).to_string()),
        ("events", json!(events).to_string()),
        ("log", w.controller().log()),
    ] {
        assert!(
            !text.contains(PLAIN) && !text.contains(&encoded),
            "the Secret's value is in the {place}"
        );
    }
    Ok(())
}
