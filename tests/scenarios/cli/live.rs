//! The commands reading a cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use plangate_tests::*;

use crate::cli;

pub fn all() -> Vec<Scenario> {
    scenarios![
        explain_says_what_the_status_says_and_what_a_changed_policy_would_approve,
        applying_what_adopt_prints_approves_nothing_and_changes_only_marks_and_modes,
        it_only_reads_and_a_missing_permission_gives_one_line,
        it_lists_csvs_from_the_servers_cache_and_waits_when_it_is_put_off,
    ]
}

async fn explain_says_what_the_status_says_and_what_a_changed_policy_would_approve(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish(acorn.bundles(&["1.0.0", "1.1.0", "1.2.0"]))
        .await?;
    let pins = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pins", "namespace": ctx.ns}});
    ctx.create(&pins.with(json!({"data": {"acorn": acorn.csv("1.0.0")}})))
        .await?;
    let looked_up = format!(r#"{{{{ fromConfigMap "{}" "pins" "acorn" }}}}"#, ctx.ns);
    ctx.apply(&ctx.policy(&acorn).spec(json!({"versions": [looked_up]})))
        .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    let hold = ctx
        .held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;

    let ran = cli(&ctx, &format!("status -n {} -o json", ctx.ns), &[]).await?;
    ensure!(
        ran.status == Some(1) && ran.json()?["subscriptions"][0]["hold"] == hold,
        "{} is not {hold}",
        ran.out
    );
    let ran = cli(&ctx, &format!("explain -n {}", ctx.ns), &[]).await?;
    ensure!(
        ran.out.contains(hold.text("/message")) && ran.out.contains(hold.text("/remedy")),
        "{}",
        ran.out
    );

    let changed = [ctx.pinned(&acorn, &["1.0.0", "1.1.0"])];
    let ran = cli(&ctx, &format!("explain -n {} -o json", ctx.ns), &[&changed]).await?;
    ensure!(
        ran.json()?["plans"][0]["outcome"] == "approve" && ran.status == Some(0),
        "{}{}",
        ran.out,
        ran.err
    );

    // What kubectl prints serves in place of the cluster.
    let kinds = "subscriptions.operators.coreos.com,installplans,clusterserviceversions,operatorpolicies,configmaps";
    let dump = ctx.scratch.write(
        "dump.yaml",
        ctx.kubectl(&["get", kinds, "-n", &ctx.ns, "-o", "yaml"])
            .await?,
    )?;
    let ran = cli(
        &ctx,
        &format!("explain --kubeconfig absent -f {}", dump.display()),
        &[],
    )
    .await?;
    ensure!(
        ran.out.contains(hold.text("/message")),
        "{}{}",
        ran.out,
        ran.err
    );
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn applying_what_adopt_prints_approves_nothing_and_changes_only_marks_and_modes(
    ctx: TestContext,
) -> Result<()> {
    let [manual, following, pending, dependency, new] =
        ctx.packages(["manual", "following", "pending", "needed", "new"]);
    let first = [&manual, &following, &pending, &dependency];
    ctx.publish([
        manual.bundle("1.0.0").requires(&dependency, ">=1.0.0"),
        new.bundle("1.0.0"),
    ])
    .await?;
    ctx.publish(first[1..].iter().map(|package| package.bundle("1.0.0")))
        .await?;
    let config = json!({"env": [{"name": "DEBUG", "value": "on"}, {"name": "FORMAT", "value": "{{ .Name }}"}]});
    ctx.create(
        &ctx.subscription(&manual)
            .named("by-hand")
            .spec(json!({"config": config})),
    )
    .await?;
    for package in [&following, &pending] {
        ctx.create(
            &ctx.subscription(package)
                .spec(json!({"installPlanApproval": "Automatic"})),
        )
        .await?;
    }
    ctx.until("the informer", || async {
        Ok(ctx.ever_created(SUBSCRIPTION).len() == 3)
    })
    .await?;
    ctx.create_group().await?;
    ctx.approve(
        &ctx.pending_plan(&first.map(|p| p.csv("1.0.0")).each_ref().map(String::as_str))
            .await?,
    )
    .await?;
    for package in first {
        ctx.installed(package, "1.0.0").await?;
    }
    ctx.publish([&manual, &pending, &dependency].map(|package| package.bundle("1.1.0")))
        .await?;
    ctx.create(
        &ctx.subscription(&new)
            .spec(json!({"startingCSV": new.csv("1.0.0")})),
    )
    .await?;
    let waiting = [
        manual.csv("1.1.0"),
        pending.csv("1.1.0"),
        dependency.csv("1.1.0"),
        new.csv("1.0.0"),
    ];
    let waiting = waiting.each_ref().map(String::as_str);
    ctx.pending_plan(&waiting).await?;
    ctx.quiet(Duration::from_secs(1)).await?;

    let essence = async || -> Result<Vec<Value>> {
        let is_ours = |key: &String| {
            ["plangate/", "operatorpolicy.", "olm.generated-by"]
                .iter()
                .any(|p| key.starts_with(p))
        };
        let others = |marks: &Value| -> Value {
            marks
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !is_ours(key))
                .map(|(k, v)| (k, v.clone()))
                .collect()
        };
        let essence = |s: Value| {
            let spec = s["spec"].clone().with(json!({"installPlanApproval": null}));
            json!([
                s.uid(),
                spec,
                others(&s["metadata"]["labels"]),
                others(&s["metadata"]["annotations"])
            ])
        };
        Ok(ctx
            .list(SUBSCRIPTION, &ctx.ns)
            .await?
            .into_iter()
            .map(essence)
            .collect())
    };
    let before = essence().await?;
    let ran = cli(&ctx, &format!("adopt -n {}", ctx.ns), &[]).await?;
    let file = ctx.scratch.write("adopted.yaml", &ran.out)?;
    ctx.kubectl(&["apply", "-f", &file.to_string_lossy()])
        .await?;
    for package in [&manual, &following, &pending, &new] {
        ctx.until_condition(&package.name, "ValidPolicySpec", "True", "PolicyValidated")
            .await?;
        let is_marked = |s: &Value| {
            s.label("operatorpolicy.policy.open-cluster-management.io/managed")
                .is_some()
        };
        ctx.until_subscription(package, "adopted", is_marked)
            .await?;
    }
    ctx.never_released(&waiting).await?;
    let after = essence().await?;
    ensure!(after == before, "{before:#?} became {after:#?}");
    ensure!(
        ctx.list(POLICY, &ctx.ns).await?.len() == 4,
        "the generated Subscription is left to its parent"
    );
    let again = cli(&ctx, &format!("adopt -n {}", ctx.ns), &[]).await?;
    ensure!(
        again.out.is_empty() && again.err.contains("nothing to adopt"),
        "{}{}",
        again.out,
        again.err
    );
    Ok(())
}

async fn it_only_reads_and_a_missing_permission_gives_one_line(ctx: TestContext) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader", "namespace": ctx.ns}}))
        .await?;
    let token = ctx.service_account_token(&ctx.ns, "reader").await?;
    let kubeconfig = ctx.kubeconfig_for(ctx.url()?, &token, &ctx.ns)?;
    let as_reader = async |command: &str| {
        cli(
            &ctx,
            &format!("{command} --kubeconfig {}", kubeconfig.display()),
            &[],
        )
        .await
    };
    as_reader("status")
        .await?
        .fails_in_one_line("no permission to list")?;
    as_reader("status --context absent")
        .await?
        .fails_in_one_line("absent")?;

    // The least that the reference page asks for.
    let (name, account) = (
        ctx.unique("reader"),
        format!("--serviceaccount={}:reader", ctx.ns),
    );
    let olm = "--resource=subscriptions.operators.coreos.com,installplans,clusterserviceversions";
    ctx.kubectl(&["create", "role", &name, "-n", &ctx.ns, "--verb=list", olm])
        .await?;
    ctx.kubectl(&[
        "create",
        "rolebinding",
        &name,
        "-n",
        &ctx.ns,
        "--role",
        &name,
        &account,
    ])
    .await?;
    ctx.kubectl(&[
        "create",
        "clusterrole",
        &name,
        "--verb=list",
        "--resource=operatorpolicies",
    ])
    .await?;
    ctx.kubectl(&[
        "create",
        "clusterrolebinding",
        &name,
        "--clusterrole",
        &name,
        &account,
    ])
    .await?;
    ctx.until("the roles to take effect", || async {
        Ok(as_reader("status").await?.out.contains(&acorn.name))
    })
    .await?;
    for command in ["explain", "adopt"] {
        let ran = as_reader(command).await?;
        ensure!(
            ran.status == Some(0) && ran.err.contains("a pause would not be seen"),
            "{}{}",
            ran.out,
            ran.err
        );
    }
    as_reader("status -A")
        .await?
        .fails_in_one_line("no permission to list")?;
    let user = format!("system:serviceaccount:{}:reader", ctx.ns);
    let verbs: BTreeSet<_> = ctx
        .audited(|request| request.user == user)?
        .into_iter()
        .map(|r| r.target.verb)
        .collect();
    ensure!(
        verbs.contains("list") && verbs.iter().all(|verb| verb == "list" || verb == "get"),
        "it used {verbs:?}"
    );
    Ok(())
}

async fn it_lists_csvs_from_the_servers_cache_and_waits_when_it_is_put_off(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.create(&ctx.subscription(&acorn)).await?;
    ctx.kubectl(&["create", "serviceaccount", "admin", "-n", &ctx.ns])
        .await?;
    let account = format!("--serviceaccount={}:admin", ctx.ns);
    ctx.kubectl(&[
        "create",
        "clusterrolebinding",
        &ctx.unique("admin"),
        "--clusterrole=cluster-admin",
        &account,
    ])
    .await?;
    let proxy = ctx.new_proxy().await?;
    let kubeconfig = ctx.kubeconfig_for(
        &proxy.url(),
        &ctx.service_account_token(&ctx.ns, "admin").await?,
        &ctx.ns,
    )?;
    let status = async || {
        cli(
            &ctx,
            &format!("status --kubeconfig {}", kubeconfig.display()),
            &[],
        )
        .await
    };
    ctx.until("the role to take effect", || async {
        Ok(status().await?.out.contains(&acorn.name))
    })
    .await?;

    let before = proxy.requests().len();
    let lists_csvs = |to: &Target| to.is("list", "clusterserviceversions");
    let _busy = proxy.inject_times(1, Fault::Status(429), lists_csvs);
    let ran = status().await?;
    ensure!(ran.out.contains(&acorn.name), "{}{}", ran.out, ran.err);
    let lists: Vec<_> = proxy
        .requests()
        .into_iter()
        .skip(before)
        .filter(|seen| lists_csvs(&seen.target))
        .collect();
    ensure!(
        lists[1].at - lists[0].at >= Duration::from_secs(1),
        "it did not obey Retry-After"
    );
    assert_eq!(lists[1].target.query["resourceVersion"], "0");
    Ok(())
}

pub async fn no_olm_and_no_server_each_give_one_line(ctx: TestContext) -> Result<()> {
    for command in ["status", "explain -A", "adopt"] {
        cli(&ctx, command, &[])
            .await?
            .fails_in_one_line("OLM is not installed")?;
    }
    ctx.stop_api_server()?;
    cli(&ctx, "status", &[])
        .await?
        .fails_in_one_line("cannot reach the API server")
}
