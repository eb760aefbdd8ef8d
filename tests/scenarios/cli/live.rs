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
    w: World,
) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.publish(acorn.bundles(&["1.0.0", "1.1.0", "1.2.0"]))
        .await?;
    let pins = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pins", "namespace": w.ns}});
    w.create(&pins.with(json!({"data": {"acorn": acorn.csv("1.0.0")}})))
        .await?;
    let looked_up = format!(r#"{{{{ fromConfigMap "{}" "pins" "acorn" }}}}"#, w.ns);
    w.apply(&w.policy(&acorn).spec(json!({"versions": [looked_up]})))
        .await?;
    w.installed(&acorn, "1.0.0").await?;
    let hold = w
        .held(&acorn.name, &acorn.csv("1.1.0"), "VersionNotAllowed")
        .await?;

    let ran = cli(&w, &format!("status -n {} -o json", w.ns), &[]).await?;
    ensure!(
        ran.status == Some(1) && ran.json()?["subscriptions"][0]["hold"] == hold,
        "{} is not {hold}",
        ran.out
    );
    let ran = cli(&w, &format!("explain -n {}", w.ns), &[]).await?;
    ensure!(
        ran.out.contains(hold.text("/message")) && ran.out.contains(hold.text("/remedy")),
        "{}",
        ran.out
    );

    let changed = [w.pinned(&acorn, &["1.0.0", "1.1.0"])];
    let ran = cli(&w, &format!("explain -n {} -o json", w.ns), &[&changed]).await?;
    ensure!(
        ran.json()?["plans"][0]["outcome"] == "approve" && ran.status == Some(0),
        "{}{}",
        ran.out,
        ran.err
    );

    // What kubectl prints serves in place of the cluster.
    let kinds = "subscriptions.operators.coreos.com,installplans,clusterserviceversions,operatorpolicies,configmaps";
    let dump = w.scratch.write(
        "dump.yaml",
        w.kubectl(&["get", kinds, "-n", &w.ns, "-o", "yaml"])
            .await?,
    )?;
    let ran = cli(
        &w,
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
    w.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn applying_what_adopt_prints_approves_nothing_and_changes_only_marks_and_modes(
    w: World,
) -> Result<()> {
    let [manual, following, pending, dependency, new] =
        w.packages(["manual", "following", "pending", "needed", "new"]);
    let first = [&manual, &following, &pending, &dependency];
    w.publish([
        manual.bundle("1.0.0").requires(&dependency, ">=1.0.0"),
        new.bundle("1.0.0"),
    ])
    .await?;
    w.publish(first[1..].iter().map(|package| package.bundle("1.0.0")))
        .await?;
    let config = json!({"env": [{"name": "DEBUG", "value": "on"}, {"name": "FORMAT", "value": "{{ .Name }}"}]});
    w.create(
        &w.subscription(&manual)
            .named("by-hand")
            .spec(json!({"config": config})),
    )
    .await?;
    for package in [&following, &pending] {
        w.create(
            &w.subscription(package)
                .spec(json!({"installPlanApproval": "Automatic"})),
        )
        .await?;
    }
    w.until("the mirror", || async {
        Ok(w.ever_created(SUBSCRIPTION).len() == 3)
    })
    .await?;
    w.create_group().await?;
    w.approve(
        &w.pending_plan(&first.map(|p| p.csv("1.0.0")).each_ref().map(String::as_str))
            .await?,
    )
    .await?;
    for package in first {
        w.installed(package, "1.0.0").await?;
    }
    w.publish([&manual, &pending, &dependency].map(|package| package.bundle("1.1.0")))
        .await?;
    w.create(
        &w.subscription(&new)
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
    w.pending_plan(&waiting).await?;
    w.quiet(Duration::from_secs(1)).await?;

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
        Ok(w.list(SUBSCRIPTION, &w.ns)
            .await?
            .into_iter()
            .map(essence)
            .collect())
    };
    let before = essence().await?;
    let ran = cli(&w, &format!("adopt -n {}", w.ns), &[]).await?;
    let file = w.scratch.write("adopted.yaml", &ran.out)?;
    w.kubectl(&["apply", "-f", &file.to_string_lossy()]).await?;
    for package in [&manual, &following, &pending, &new] {
        w.until_condition(&package.name, "ValidPolicySpec", "True", "PolicyValidated")
            .await?;
        let is_marked = |s: &Value| {
            s.label("operatorpolicy.policy.open-cluster-management.io/managed")
                .is_some()
        };
        w.until_subscription(package, "adopted", is_marked).await?;
    }
    w.never_released(&waiting).await?;
    let after = essence().await?;
    ensure!(after == before, "{before:#?} became {after:#?}");
    ensure!(
        w.list(POLICY, &w.ns).await?.len() == 4,
        "the generated Subscription is left to its parent"
    );
    let again = cli(&w, &format!("adopt -n {}", w.ns), &[]).await?;
    ensure!(
        again.out.is_empty() && again.err.contains("nothing to adopt"),
        "{}{}",
        again.out,
        again.err
    );
    Ok(())
}

async fn it_only_reads_and_a_missing_permission_gives_one_line(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.create(&w.subscription(&acorn)).await?;
    w.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader", "namespace": w.ns}}))
        .await?;
    let token = w.service_account_token(&w.ns, "reader").await?;
    let kubeconfig = w.kubeconfig_for(w.url()?, &token, &w.ns)?;
    let as_reader = async |command: &str| {
        cli(
            &w,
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
        w.unique("reader"),
        format!("--serviceaccount={}:reader", w.ns),
    );
    let olm = "--resource=subscriptions.operators.coreos.com,installplans,clusterserviceversions";
    w.kubectl(&["create", "role", &name, "-n", &w.ns, "--verb=list", olm])
        .await?;
    w.kubectl(&[
        "create",
        "rolebinding",
        &name,
        "-n",
        &w.ns,
        "--role",
        &name,
        &account,
    ])
    .await?;
    w.kubectl(&[
        "create",
        "clusterrole",
        &name,
        "--verb=list",
        "--resource=operatorpolicies",
    ])
    .await?;
    w.kubectl(&[
        "create",
        "clusterrolebinding",
        &name,
        "--clusterrole",
        &name,
        &account,
    ])
    .await?;
    w.until("the roles to take effect", || async {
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
    let user = format!("system:serviceaccount:{}:reader", w.ns);
    let verbs: BTreeSet<_> = w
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

async fn it_lists_csvs_from_the_servers_cache_and_waits_when_it_is_put_off(w: World) -> Result<()> {
    let [acorn] = w.packages(["acorn"]);
    w.create(&w.subscription(&acorn)).await?;
    w.kubectl(&["create", "serviceaccount", "admin", "-n", &w.ns])
        .await?;
    let account = format!("--serviceaccount={}:admin", w.ns);
    w.kubectl(&[
        "create",
        "clusterrolebinding",
        &w.unique("admin"),
        "--clusterrole=cluster-admin",
        &account,
    ])
    .await?;
    let proxy = w.new_proxy().await?;
    let kubeconfig = w.kubeconfig_for(
        &proxy.url(),
        &w.service_account_token(&w.ns, "admin").await?,
        &w.ns,
    )?;
    let status = async || {
        cli(
            &w,
            &format!("status --kubeconfig {}", kubeconfig.display()),
            &[],
        )
        .await
    };
    w.until("the role to take effect", || async {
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

pub async fn no_olm_and_no_server_each_give_one_line(w: World) -> Result<()> {
    for command in ["status", "explain -A", "adopt"] {
        cli(&w, command, &[])
            .await?
            .fails_in_one_line("OLM is not installed")?;
    }
    w.stop_api_server()?;
    cli(&w, "status", &[])
        .await?
        .fails_in_one_line("cannot reach the API server")
}
