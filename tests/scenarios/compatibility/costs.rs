//! What policies cost the API server: the writes of those that may make none, passes, requests and
//! watches.

use std::{collections::BTreeSet, time::Duration};

use plangate_tests::*;

use crate::{removal::removing, test_policy::*};

pub fn shared() -> Vec<Scenario> {
    scenarios![
        inform_policies_write_only_their_status_and_events,
        an_invalid_policys_one_write_is_to_make_its_subscription_manual,
        overlap_is_seen_across_namespaces_without_cluster_labels_and_by_the_full_name,
    ]
}

pub fn namespaced() -> Vec<Scenario> {
    scenarios![
        overlapping_policies_say_so_and_then_cause_no_pass,
        a_settled_pass_costs_no_request_and_more_policies_no_watch,
        passes_have_at_most_24_requests_in_flight,
    ]
}

/// From the audit log, once the namespace is at rest: the writes that concern it, but for status
/// and events.
async fn writes(ctx: &TestContext) -> Result<Vec<String>> {
    ctx.quiet(Duration::from_secs(2)).await?;
    let concerns = |to: &Target| {
        to.is_write() && (to.namespace.contains(&ctx.ns) || to.name.contains(&ctx.ns))
    };
    let all = ctx.audited(|entry| concerns(&entry.target))?;
    ensure!(
        all.iter()
            .any(|entry| entry.target.is("patch", "operatorpolicies/status")),
        "the audit log is empty"
    );
    let reporting =
        |to: &Target| to.is("patch", "operatorpolicies/status") || to.is("create", "events");
    let others = all
        .iter()
        .map(|entry| &entry.target)
        .filter(|to| !reporting(to));
    let mut writes: Vec<_> = others
        .map(|to| format!("{} {} {}", to.verb, to.resource, to.name))
        .collect();
    // A write that meets a conflict with OLM is made again.
    writes.dedup();
    Ok(writes)
}

async fn inform_policies_write_only_their_status_and_events(ctx: TestContext) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    ctx.prepare([&acorn, &birch, &cedar].map(|package| package.bundle("1.0.0")))
        .await?;
    ctx.install_by_hand(&acorn).await?;
    ctx.create(&ctx.subscription(&birch)).await?;
    let drifted = json!({"subscription": {"channel": "fast"}, "operatorGroup": {"name": "group", "targetNamespaces": ["a"]}});
    let far = json!({"subscription": {"namespace": ctx.unique("absent")}});
    for (name, policy, finding) in [
        (
            "drifted",
            ctx.pinned(&acorn, &["2.0.0"]).spec(drifted),
            SUBSCRIBED.not("SubscriptionMismatch"),
        ),
        (
            "unwanted",
            ctx.policy(&acorn).spec(removing()),
            SUBSCRIBED.not("SubscriptionPresent"),
        ),
        (
            "wrong",
            ctx.policy(&acorn)
                .spec(json!({"subscription": {"typo": "x"}})),
            INVALID,
        ),
        (
            "waiting",
            ctx.policy(&birch),
            PLANNED.is("InstallPlanRequiresApproval"),
        ),
        (
            "missing",
            ctx.policy(&cedar),
            SUBSCRIBED.not("SubscriptionMissing"),
        ),
        (
            "far",
            ctx.policy(&cedar).spec(far),
            GROUP.not("OperatorGroupMissing"),
        ),
    ] {
        TestPolicy::deliver(&ctx, inform(policy).named(name))
            .await?
            .shows(name, &[finding])
            .await?;
    }
    assert_eq!(writes(&ctx).await?, [] as [&str; 0]);
    Ok(())
}

async fn an_invalid_policys_one_write_is_to_make_its_subscription_manual(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch, cedar] = ctx.packages(["acorn", "birch", "cedar"]);
    ctx.prepare([&acorn, &birch, &cedar].map(|package| package.bundle("1.0.0")))
        .await?;
    ctx.install_by_hand(&acorn).await?;
    ctx.install_by_hand(&birch).await?;
    // With a fault in operatorGroup alone, config-policy-controller still updates, approves and
    // deletes.
    let faulty = json!({"operatorGroup": {"name": "group", "typo": true}, "subscription": {"channel": "fast"}});
    for policy in [
        ctx.policy(&acorn),
        ctx.policy(&birch).spec(removing()),
        ctx.policy(&cedar),
    ] {
        TestPolicy::deliver(&ctx, policy.spec(faulty.clone()))
            .await?
            .shows("a fault", &[INVALID])
            .await?;
    }
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.held(&acorn.name, &acorn.csv("1.1.0"), "InvalidPolicy")
        .await?;
    assert_eq!(
        writes(&ctx).await?,
        [&acorn, &birch].map(|package| format!("patch subscriptions {}", package.name))
    );
    for package in [&acorn, &birch] {
        assert_eq!(
            ctx.get(SUBSCRIPTION, &ctx.ns, &package.name).await?["spec"],
            ctx.subscription(package)["spec"]
        );
    }
    Ok(())
}

async fn overlap_is_seen_across_namespaces_without_cluster_labels_and_by_the_full_name(
    ctx: TestContext,
) -> Result<()> {
    // OLM's label is cut to 63 characters, which makes it the same for this package in any
    // namespace.
    let (long, other) = (
        Package::new(format!("{:a<62}", ctx.ns)),
        another_namespace(&ctx, "other").await?,
    );
    let absent = |ctx: &TestContext| {
        ctx.policy(&long)
            .named("absent")
            .spec(json!({"complianceType": "mustnothave"}))
    };
    for each in [&ctx, &other] {
        ctx.apply(&absent(each)).await?;
        each.until_condition("absent", VALID.0, "True", "PolicyValidated")
            .await?;
    }
    ctx.apply(&absent(&other).spec(json!({"subscription": {"namespace": ctx.ns}})))
        .await?;
    let both = json!([format!("absent.{}", other.ns), format!("absent.{}", ctx.ns)]);
    for each in [&ctx, &other] {
        each.until_policy("absent", "an overlap", |p| {
            INVALID.is_met(p) && p["status"]["overlappingPolicies"] == both
        })
        .await?;
    }
    Ok(())
}

async fn passes(ctx: &TestContext) -> Result<f64> {
    ctx.controller()
        .metric("plangate_passes_total", &[])
        .await?
        .context("passes are counted")
}

/// Fails unless ten seconds go by without a pass.
async fn comes_to_rest(ctx: &TestContext, step: &str) -> Result<()> {
    eventually(&format!("{step}: ten seconds without a pass"), || async {
        ctx.quiet(Duration::from_secs(1)).await?;
        let before = passes(ctx).await?;
        ctx.quiet(Duration::from_secs(10)).await?;
        Ok(passes(ctx).await? == before)
    })
    .await
}

async fn overlapping_policies_say_so_and_then_cause_no_pass(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.start_controller(&[]).await?;
    let named = |name| TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn)).named(name));
    let both = [named("second").await?, named("first").await?];
    for policy in &both {
        assert_eq!(
            policy.shows("two informing policies", &[VALIDATED]).await?["status"]["overlappingPolicies"],
            Value::Null
        );
    }
    comes_to_rest(&ctx, "two informing policies").await?;

    let names = ["first", "second"].map(|name| format!("{name}.{}", ctx.ns));
    for policy in &both {
        policy.enforce().await?;
    }
    for policy in &both {
        let status = policy
            .shows(
                "two enforced policies",
                &[INVALID.saying(&names.join(", "))],
            )
            .await?;
        assert_eq!(
            status["status"]["overlappingPolicies"],
            json!(names),
            "two enforced policies"
        );
    }
    comes_to_rest(&ctx, "two enforced policies").await?;

    ctx.delete(POLICY, &ctx.ns, "first").await?;
    let status = both[0]
        .shows("the overlap ends", &[VALIDATED, COMPLIANT])
        .await?;
    assert_eq!(
        status["status"]["overlappingPolicies"],
        Value::Null,
        "the overlap ends"
    );
    Ok(())
}

async fn a_settled_pass_costs_no_request_and_more_policies_no_watch(
    ctx: TestContext,
) -> Result<()> {
    let packages: Vec<_> = (0..20)
        .map(|index| Package::new(ctx.unique(&format!("tree{index}"))))
        .collect();
    ctx.prepare(
        packages
            .iter()
            .map(|package| package.bundle("1.0.0"))
            .chain([packages[0].bundle("1.1.0")]),
    )
    .await?;
    let controller = ctx.start_controller(&[]).await?;
    let watched = || {
        let opened = controller
            .proxy()
            .requests()
            .into_iter()
            .filter(|r| r.target.verb == "watch" && r.code == Some(200));
        let mut resources: Vec<_> = opened.map(|seen| seen.target.resource).collect();
        resources.sort();
        resources
    };
    ctx.hold_an_upgrade(&packages[0]).await?;
    let for_one = watched();
    assert_eq!(
        for_one.iter().collect::<BTreeSet<_>>().len(),
        9,
        "{for_one:?}"
    );
    for package in &packages[1..] {
        ctx.apply(&inform(ctx.policy(package))).await?;
    }
    for package in &packages {
        ctx.until_policy(&package.name, "a status", |_| true)
            .await?;
    }
    // The approval's Event is the last thing to be written.
    ctx.until_any(EVENT, "the approval's Event", |event| {
        event["reason"] == "Approved"
    })
    .await?;
    ctx.quiet(Duration::from_secs(3)).await?;
    assert_eq!(watched(), for_one);

    let requests = controller.proxy().requests().len();
    for (kind, name) in [
        (SUBSCRIPTION, &*packages[0].name),
        (DEPLOYMENT, &packages[0].name),
        (OPERATOR_GROUP, "group"),
    ] {
        let before = passes(&ctx).await?;
        ctx.patch(kind, &ctx.ns, name, annotated("example.com/touched", "yes"))
            .await?;
        eventually("a pass", || async { Ok(passes(&ctx).await? > before) }).await?;
    }
    ctx.quiet(Duration::from_secs(1)).await?;
    let since: Vec<_> = controller
        .proxy()
        .requests()
        .into_iter()
        .skip(requests)
        .map(|seen| seen.target)
        .collect();
    assert!(since.is_empty(), "{since:#?}");
    Ok(())
}

async fn passes_have_at_most_24_requests_in_flight(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    for name in (0..40).map(|number| ctx.unique(&format!("absent{number}"))) {
        ctx.apply(
            &ctx.policy(&acorn)
                .named(&name)
                .spec(json!({"subscription": {"namespace": name}})),
        )
        .await?;
    }
    let proxy = ctx.new_proxy().await?;
    let creates = |to: &Target| to.is("create", "namespaces");
    let hung = proxy.inject(Fault::Hang, creates);
    let controller = ctx.spawn_controller(proxy, &[]).await?;
    eventually("a 25th request", || async { Ok(hung.hits() > 24) }).await?;
    let sent: Vec<_> = controller
        .proxy()
        .requests()
        .into_iter()
        .filter(|seen| creates(&seen.target))
        .collect();
    // Room is made only when one of them is given up, after ten seconds.
    assert!(sent[24].at - sent[0].at > Duration::from_secs(5));
    Ok(())
}
