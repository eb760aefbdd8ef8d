//! No way to an approval leads around the checks and the review, and none rests on stale findings.

use std::time::Duration;

use plangate_tests::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub fn shared() -> Vec<Scenario> {
    scenarios![
        a_review_alone_keeps_olm_from_approving_and_the_approval_records_the_digest,
        content_that_is_swapped_while_it_waits_is_read_again,
        a_dependency_answers_to_the_policy_that_grants_it,
        a_neighbor_that_would_fail_is_left_out_of_a_split,
        a_large_bundle_and_an_inline_one_are_read_too,
        a_dump_gives_what_it_can_and_says_what_it_lacks,
    ]
}

pub fn namespaced() -> Vec<Scenario> {
    scenarios![
        a_plan_of_many_upgrades_is_not_fetched_for_each,
        shipped_roles_are_compared_with_the_clusters_and_waiting_costs_no_request
    ]
}

fn reviewing(ctx: &TestContext, package: &Package) -> Value {
    ctx.policy(package)
        .spec(json!({"review": ["SensitivePermissions", "CRDVersions"]}))
}

/// Installs a plain acorn 1.0.0 under a policy that wants reviews.
async fn installed(ctx: &TestContext) -> Result<Package> {
    let [acorn] = ctx.packages(["acorn"]);
    ctx.prepare([acorn.bundle("1.0.0")]).await?;
    ctx.install(&reviewing(ctx, &acorn), &acorn, "1.0.0")
        .await?;
    Ok(acorn)
}

/// What a command prints, whatever its exit status.
async fn printed(ctx: &TestContext, arguments: &str) -> Result<String> {
    let mut command = ctx.command(plangate()?);
    command.args(arguments.split(' '));
    let output = tokio::process::Command::from(command).output().await?;
    Ok(String::from_utf8(output.stdout)?)
}

async fn a_review_alone_keeps_olm_from_approving_and_the_approval_records_the_digest(
    ctx: TestContext,
) -> Result<()> {
    let acorn = installed(&ctx).await?;
    let next = acorn.csv("1.1.0");
    ctx.publish([acorn.bundle("1.1.0").reads("secrets")])
        .await?;
    ctx.held(&acorn.name, &next, "NeedsReview").await?;
    let plan = ctx.pending_plan(&[&next]).await?;
    let explained = printed(&ctx, &format!("explain -n {}", ctx.ns)).await?;
    ensure!(explained.contains("held (NeedsReview)"), "{explained}");
    let diff = printed(&ctx, &format!("diff -n {} -o json", ctx.ns)).await?;
    let diff: Value = serde_json::from_str(&diff)?;
    let added = json!([{"scope": "cluster", "group": "", "resource": "secrets", "verb": "get", "name": ""}]);
    assert_eq!(diff["upgrades"][0]["addedPermissions"], added);

    ctx.edit_policy(&acorn, json!({"reviewed": [next]})).await?;
    let plan = ctx
        .until_object(PLAN, plan.name(), "approved", |it| {
            it["spec"]["approved"] == true
        })
        .await?;
    let record: Value = serde_json::from_str(plan.annotation("plangate/approval").unwrap_or("{}"))?;
    assert!(record[&next].text("/digest").starts_with("sha256:"));
    assert_eq!(record[&next]["digest"], diff["upgrades"][0]["digest"]);
    Ok(())
}

async fn content_that_is_swapped_while_it_waits_is_read_again(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx).await?;
    let next = acorn.csv("1.1.0");
    ctx.edit_policy(&acorn, json!({"minimumAge": "1d"})).await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.held(&acorn.name, &next, "TooYoung").await?;

    let bundle = ctx
        .catalog()
        .bundle(&next)
        .context("it is published")?
        .clone();
    ctx.apply(&unpacked(&bundle.reads("secrets"))).await?;
    ctx.edit_policy(&acorn, json!({"minimumAge": null})).await?;
    ctx.held(&acorn.name, &next, "NeedsReview").await?;
    ctx.never_released(&[&next]).await
}

async fn a_dependency_answers_to_the_policy_that_grants_it(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx).await?;
    let [birch] = ctx.packages(["birch"]);
    ctx.edit_policy(&acorn, json!({"dependencies": "Follow"}))
        .await?;
    // First it is new, and then it gains a permission.
    let requiring = acorn.bundle("1.1.0").requires(&birch, ">=1.0.0");
    for (version, resource, beside) in [
        ("1.0.0", "secrets", Some(requiring)),
        ("1.1.0", "pods/exec", None),
    ] {
        let csv = birch.csv(version);
        ctx.publish(
            beside
                .into_iter()
                .chain([birch.bundle(version).reads(resource)]),
        )
        .await?;
        let told = format!("add {csv} to spec.reviewed of {}/{}", ctx.ns, acorn.name);
        ctx.until_policy(&acorn.name, "the dependency's hold", |it| {
            it["status"].to_string().contains(&told)
        })
        .await?;
        let diff = printed(&ctx, &format!("diff -n {} {csv}", ctx.ns)).await?;
        ensure!(diff.contains(resource), "{diff}");
        ctx.never_released(&[&csv]).await?;
        ctx.edit_policy(&acorn, json!({"reviewed": [csv]})).await?;
        ctx.installed(&birch, version).await?;
    }
    Ok(())
}

async fn a_neighbor_that_would_fail_is_left_out_of_a_split(ctx: TestContext) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    let spec =
        json!({"versionRange": "1.x", "neighbors": "AllowAutomatic", "sharedPlans": "Split"});
    ctx.install(&ctx.policy(&acorn).spec(spec), &acorn, "1.0.0")
        .await?;
    ctx.create(
        &ctx.subscription(&birch)
            .spec(json!({"installPlanApproval": "Automatic"})),
    )
    .await?;
    ctx.installed(&birch, "1.0.0").await?;

    let too_new = birch
        .bundle("1.1.0")
        .csv_spec(json!({"minKubeVersion": "9.0.0"}));
    ctx.publish([acorn.bundle("1.1.0"), too_new]).await?;
    ctx.installed(&acorn, "1.1.0").await?;
    ctx.until_any(EVENT, "word of the neighbor's hold", |it| {
        it.text("/message")
            .contains("would fail: it needs Kubernetes 9.0.0")
    })
    .await?;
    ctx.never_released(&[&birch.csv("1.1.0")]).await
}

async fn a_large_bundle_and_an_inline_one_are_read_too(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx).await?;
    let padding = CONFIG_MAP
        .object("", "padding")
        .with(json!({"data": {"a": "a".repeat(2 << 20)}}));
    for bundle in [
        acorn.bundle("1.1.0").reads("secrets").ships(padding),
        acorn.bundle("1.2.0").reads("pods/exec").inline(),
    ] {
        ctx.publish([bundle.clone()]).await?;
        ctx.held(&acorn.name, &bundle.name, "NeedsReview").await?;
        ctx.edit_policy(&acorn, json!({"reviewed": [bundle.name]}))
            .await?;
        ctx.installed(&acorn, &bundle.version).await?;
    }
    Ok(())
}

async fn a_dump_gives_what_it_can_and_says_what_it_lacks(ctx: TestContext) -> Result<()> {
    let acorn = installed(&ctx).await?;
    let next = acorn.csv("1.1.0");
    ctx.publish([acorn.bundle("1.1.0").reads("secrets")])
        .await?;
    ctx.held(&acorn.name, &next, "NeedsReview").await?;
    let mut items = Vec::new();
    for kind in [POLICY, SUBSCRIPTION, PLAN, CSV, OPERATOR_GROUP] {
        items.extend(ctx.list(kind, &ctx.ns).await?);
    }
    let on_a_dump = async |command: &str, items: &[Value]| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let file = ctx.scratch.write("dump.json", list.to_string())?;
        printed(&ctx, &format!("{command} -f {}", file.display())).await
    };
    let lacking = format!("ConfigMap {GLOBAL_NAMESPACE}/{next} (not in the dump)");
    let explained = on_a_dump("explain", &items).await?;
    ensure!(
        explained.contains("is allowed by policy")
            && explained.contains(&format!("not checked: {lacking}")),
        "{explained}"
    );
    let diff = on_a_dump("diff", &items).await?;
    ensure!(
        diff.contains(&format!("Not checked\n  {lacking}")),
        "{diff}"
    );

    items.push(ctx.get(CONFIG_MAP, GLOBAL_NAMESPACE, &next).await?);
    let explained = on_a_dump("explain", &items).await?;
    ensure!(explained.contains("held (NeedsReview)"), "{explained}");
    let diff = on_a_dump("diff -o markdown", &items).await?;
    ensure!(diff.contains("#### Sensitive permissions"), "{diff}");
    Ok(())
}

async fn shipped_roles_are_compared_with_the_clusters_and_waiting_costs_no_request(
    ctx: TestContext,
) -> Result<()> {
    let controller = ctx.start_controller(&[]).await?;
    let acorn = installed(&ctx).await?;
    let role = |verbs: &[&str]| {
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": verbs});
        Kind::new(RBAC, "Role")
            .object(&ctx.ns, "extra")
            .with(json!({"rules": [rule]}))
    };
    let binding = Kind::new(RBAC, "RoleBinding")
        .object(&ctx.ns, "extra")
        .with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "extra"},
            "subjects": [{"kind": "ServiceAccount", "name": acorn.name, "namespace": ctx.ns}],
        }));
    ctx.create(&role(&["get"])).await?;
    ctx.create(&binding).await?;
    let shipping = |version, verbs| {
        acorn
            .bundle(version)
            .ships(role(verbs))
            .ships(binding.clone())
    };
    ctx.publish([
        shipping("1.1.0", &["get"]),
        shipping("1.2.0", &["get", "delete"]),
    ])
    .await?;
    ctx.hold(&acorn.name, "NeedsReview", "delete").await?;
    ctx.installed(&acorn, "1.1.0").await?;

    let gets = || {
        controller
            .proxy()
            .requests()
            .iter()
            .filter(|it| it.target.verb == "get")
            .count()
    };
    ctx.quiet(Duration::from_secs(2)).await?;
    let before = gets();
    ctx.quiet(Duration::from_secs(4)).await?;
    assert_eq!(gets(), before);
    Ok(())
}

async fn a_plan_of_many_upgrades_is_not_fetched_for_each(ctx: TestContext) -> Result<()> {
    const COUNT: usize = 20;
    ctx.olm().pause(&ctx.ns).await;
    let package = |number| Package::new(ctx.unique(&format!("p{number}")));
    let packages: Vec<_> = (0..COUNT).map(package).collect();
    ctx.prepare(
        packages
            .iter()
            .flat_map(|it| it.bundles(&["1.0.0", "1.1.0"])),
    )
    .await?;
    for package in &packages {
        ctx.create(&objects::installed_csv(&ctx.ns, &package.bundle("1.0.0")))
            .await?;
        let status = json!({"status": {"installedCSV": package.csv("1.0.0")}});
        ctx.create(&ctx.subscription(package).with(status)).await?;
        ctx.create(&ctx.policy(package).spec(json!({"versionRange": "1.x"})))
            .await?;
    }
    let csvs: Vec<_> = packages.iter().map(|it| it.csv("1.1.0")).collect();
    let plan = ctx
        .offer(&Vec::from_iter(csvs.iter().map(String::as_str)))
        .await?;

    let controller = ctx.start_controller(&[]).await?;
    ctx.until_object(PLAN, plan.name(), "approved", |it| {
        it["spec"]["approved"] == true
    })
    .await?;
    let requests = controller.proxy().requests();
    let gets = |resource| {
        requests
            .iter()
            .filter(|it| it.target.is("get", resource))
            .count()
    };
    // Only the inspections that start together each fetch it.
    assert!(gets("configmaps") >= COUNT && gets("installplans") <= 8);
    Ok(())
}
