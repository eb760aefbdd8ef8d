//! What templates look up and what catalogs offer: starved, too large, and asked for by many.

use std::time::Duration;

use plangate_tests::*;

pub fn namespaced() -> Vec<Scenario> {
    scenarios![a_template_that_ran_out_of_time_in_a_starved_process_is_tried_again]
}

/// They fill the cluster, or count what the controller asks about all of it.
pub fn own_cluster() -> Vec<Scenario> {
    scenarios![
        lookups_are_refused_past_one_budget_for_all_and_return_when_there_is_room,
        a_catalog_that_reconnects_is_not_asked_about_for_each_namespace,
    ]
}

fn validity(policy: &Value) -> &Value {
    policy.condition("ValidPolicySpec")
}

fn informing(ctx: &TestContext, package: &Package, spec: Value) -> Value {
    ctx.policy(package)
        .spec(json!({"remediationAction": "inform"}))
        .spec(spec)
}

async fn a_template_that_ran_out_of_time_in_a_starved_process_is_tried_again(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx.start_controller(&[]).await?;
    let input = |name: &str| {
        CONFIG_MAP
            .object(&ctx.ns, "input")
            .with(json!({"data": {"name": name}}))
    };
    ctx.apply(&input("first")).await?;
    // The loop takes long enough to be stopped in, and far less than the limit.
    let name = format!(
        r#"{{{{ $name := fromConfigMap "{}" "input" "name" }}}}{{{{ range splitList "" "{}" }}}}{{{{ $name = lower $name }}}}{{{{ end }}}}{{{{ $name }}}}"#,
        ctx.ns,
        "x".repeat(4000),
    );
    ctx.apply(&informing(
        &ctx,
        &acorn,
        json!({"subscription": {"name": name}}),
    ))
    .await?;
    let rendered_as = |name: &str, policy: &Value| {
        policy["status"]["package"] == name && validity(policy)["status"] == "True"
    };
    ctx.until_policy(&acorn.name, "valid", |policy| rendered_as("first", policy))
        .await?;

    let has_timed_out =
        |policy: &Value| validity(policy).text("/message").contains("did not finish");
    let name = eventually("the process to be stopped while it renders", || async {
        let name = format!("name{}", fastrand::u32(..));
        ctx.apply(&input(&name)).await?;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..30))).await;
        controller.signal("STOP")?;
        tokio::time::sleep(Duration::from_millis(1100)).await;
        controller.signal("CONT")?;
        let is_settled = |policy: &Value| rendered_as(&name, policy) || has_timed_out(policy);
        let policy = ctx
            .until_policy(&acorn.name, "rendered", is_settled)
            .await?;
        Ok(has_timed_out(&policy).then_some(name))
    })
    .await?;
    ctx.until_policy(&acorn.name, "valid again", |policy| {
        rendered_as(&name, policy)
    })
    .await?;
    Ok(())
}

async fn lookups_are_refused_past_one_budget_for_all_and_return_when_there_is_room(
    ctx: TestContext,
) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let filled = |name: &str, bytes| {
        let fields =
            json!({"metadata": {"labels": {"large": ""}}, "data": {"text": "x".repeat(bytes)}});
        CONFIG_MAP.object(&ctx.ns, name).with(fields)
    };
    for name in ["a", "b", "c", "d"] {
        ctx.apply(&filled(name, 900_000)).await?;
    }
    ctx.apply(
        &CONFIG_MAP
            .object(&ctx.ns, "small")
            .with(json!({"data": {"channel": "stable"}})),
    )
    .await?;
    // Each finds the same 3.4 MiB by another selector, so nine fit.
    let listing = |number| {
        format!(
            r#"len (lookup "v1" "ConfigMap" "{}" "" "large" "!n{number}").items"#,
            ctx.ns
        )
    };
    let mut lookups: Vec<_> = (0..12).map(listing).collect();
    lookups.push(format!(r#"fromConfigMap "{}" "small" "channel""#, ctx.ns));
    for (number, lookup) in lookups.iter().enumerate() {
        let spec = json!({"subscription": {"channel": format!("c{{{{ {lookup} }}}}")}});
        ctx.apply(&informing(
            &ctx,
            &Package::new(format!("tree{number}")),
            spec,
        ))
        .await?;
    }
    let until_refused = async |count: usize| {
        ctx.until(&format!("{count} look-ups to be refused"), || async {
            let mut policies = ctx.list(POLICY, &ctx.ns).await?;
            policies.retain(|policy| validity(policy)["status"] != "True");
            let words = "the look-ups of all policies together find more than 32 MiB";
            let are_told = policies
                .iter()
                .all(|policy| validity(policy).text("/message").contains(words));
            Ok((are_told && policies.len() == count).then_some(policies))
        })
        .await
    };
    let refused = until_refused(3).await?;
    ensure!(
        refused.iter().all(|policy| policy.name() != "tree12"),
        "the small one was refused"
    );

    for edit in 0..10 {
        ctx.apply(&filled("a", 900_000 - edit)).await?;
    }
    until_refused(3).await?;
    let data = controller.anonymous_kib()?;
    ensure!(data < 160 * 1024, "{data} KiB of data are resident");

    ctx.delete(CONFIG_MAP, &ctx.ns, "a").await?;
    until_refused(0).await.map(drop)
}

async fn a_catalog_that_reconnects_is_not_asked_about_for_each_namespace(
    ctx: TestContext,
) -> Result<()> {
    const TENANTS: usize = 20;
    let [acorn] = ctx.packages(["acorn"]);
    ctx.publish([acorn.bundle("1.0.0")]).await?;
    for namespace in (0..TENANTS).map(|number| ctx.unique(&format!("tenant{number}"))) {
        let subscription = json!({"namespace": namespace, "source": null, "sourceNamespace": null});
        ctx.create_namespace(&namespace).await?;
        ctx.apply(
            &informing(&ctx, &acorn, json!({"subscription": subscription})).named(&namespace),
        )
        .await?;
    }
    let controller = ctx.start_controller(&[]).await?;
    let all_say = async |words: &str| {
        ctx.until(words, || async {
            let policies = ctx.list(POLICY, &ctx.ns).await?;
            let says_it =
                |policy: &&Value| policy["status"]["conditions"].to_string().contains(words);
            Ok(policies.iter().filter(says_it).count() == TENANTS)
        })
        .await
    };
    all_say("is healthy").await?;
    ctx.edit_catalog(|catalog| {
        catalog
            .deprecations
            .insert(acorn.name.clone(), "take birch".into());
    })
    .await?;
    all_say("take birch").await?;

    let requests = controller.proxy().requests();
    let asked = requests
        .iter()
        .filter(|it| it.target.is("list", "packagemanifests"))
        .count();
    // Once at the start, and four times after each of the catalog's changes of state.
    ensure!(
        asked < TENANTS / 2,
        "the package server was asked {asked} times"
    );
    Ok(())
}
