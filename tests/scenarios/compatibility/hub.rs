//! What an Open Cluster Management hub reads and writes, and the flags and the gauge that it knows.

use std::time::Duration;

use jiff::Timestamp;
use plangate_tests::*;

use crate::{test_policy::*, validation::without};

pub fn shared() -> Vec<Scenario> {
    scenarios![
        each_record_is_an_event_that_the_hub_can_read_and_order,
        a_cleared_verdict_is_restored_with_a_new_event,
        a_policy_without_an_owner_has_a_history_and_no_events,
        a_long_message_is_cut_with_a_mark,
        the_gauge_follows_the_verdict_and_goes_with_the_policy,
        hosted_mode_and_standalone_hub_templates_are_refused_at_the_start,
    ]
}

pub fn namespaced() -> Vec<Scenario> {
    scenarios![
        the_default_namespace_and_history_length_flags_keep_their_meaning,
        a_running_installation_is_taken_over_as_it_is
    ]
}

/// The instant in the name of a record.
fn instant(record: &Value) -> Result<Timestamp> {
    let suffix = record
        .name()
        .strip_prefix(&format!("{PARENT}."))
        .context("named after the parent")?;
    ensure!(suffix == suffix.to_lowercase());
    Ok(Timestamp::from_nanosecond(i128::from_str_radix(
        suffix, 16,
    )?)?)
}

async fn each_record_is_an_event_that_the_hub_can_read_and_order(ctx: TestContext) -> Result<()> {
    let crd = ctx
        .get(
            CRD,
            "",
            "operatorpolicies.policy.open-cluster-management.io",
        )
        .await?;
    assert_eq!(
        crd.label("policy.open-cluster-management.io/policy-type"),
        Some("template")
    );
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::installing(
        &ctx,
        ctx.policy(&acorn)
            .spec(json!({"remediationAction": "Enforce"})),
        &acorn,
    )
    .await?;
    let stored = policy
        .shows("at rest", &[COMPLIANT, PROGRESSING.not("AsExpected")])
        .await?;
    let records = policy.records().await?;
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname")?;
    for record in &records {
        let (message, second) = (record.text("/message"), format!("{:.0}", instant(record)?));
        let mut fields = record.clone();
        fields["metadata"].take();
        let expected = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": null,
            "involvedObject": {
                "apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy",
                "namespace": ctx.ns, "name": PARENT, "uid": PARENT_UID,
            },
            "related": {
                "apiVersion": POLICY.api_version, "kind": POLICY.kind,
                "namespace": ctx.ns, "name": policy.name, "uid": stored.uid(),
            },
            "reason": format!("policy: {}/{}", ctx.ns, policy.name),
            "message": message,
            "type": if message.starts_with("Compliant; ") { "Normal" } else { "Warning" },
            "action": "ComplianceStateUpdate", "count": 1,
            "firstTimestamp": second, "lastTimestamp": second, "eventTime": null,
            "source": {"component": "configuration-policy-controller", "host": host.trim()},
            "reportingComponent": "configuration-policy-controller", "reportingInstance": host.trim(),
        });
        assert_eq!(fields, expected);
        assert!(
            record["metadata"]["labels"].is_null() && record["metadata"]["annotations"].is_null()
        );
    }
    for pair in records.windows(2) {
        assert!(
            instant(&pair[1])?.as_microsecond() - instant(&pair[0])?.as_microsecond() >= 5,
            "the hub would merge them"
        );
        assert!(
            pair[0].resource_version() < pair[1].resource_version(),
            "records are sent in order"
        );
    }
    for entry in stored.items("/status/history") {
        let at: Timestamp = entry.text("/lastTimestamp").parse()?;
        let twin = records
            .iter()
            .find(|record| instant(record).is_ok_and(|instant| instant == at));
        let twin = twin.with_context(|| format!("{entry} shares its instant with an event"))?;
        assert_eq!(twin["message"], entry["message"]);
        assert!(
            twin.resource_version() < stored.resource_version(),
            "the event comes before the status"
        );
    }
    let repair = policy
        .recorded(
            "the repair",
            &format!("Subscription {} was created", acorn.name),
        )
        .await?;
    assert!(
        records[repair - 1]
            .text("/message")
            .contains("the Subscription is missing"),
        "the violation comes first"
    );

    let counted = [
        VALID, GROUP, SUBSCRIBED, PLANNED, INSTALLED, CRDS, DEPLOYED, UNHEALTHY,
    ];
    let messages = counted.map(|condition| stored.condition(condition.0).text("/message"));
    assert_eq!(
        stored.condition(OVERALL.0)["message"],
        format!("Compliant; {}", messages.join(", "))
    );
    Ok(())
}

async fn a_cleared_verdict_is_restored_with_a_new_event(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn))).await?;
    let before = policy
        .shows(
            "settled",
            &[
                NONCOMPLIANT,
                VALIDATED,
                UNHEALTHY.not("CatalogSourcesFound"),
            ],
        )
        .await?;
    let sent = policy.records().await?;
    // A change that leaves the status as it is sends nothing.
    policy
        .patch(json!({"metadata": {"labels": {"team": "east"}}}))
        .await?;
    ctx.quiet(Duration::from_secs(1)).await?;
    assert_eq!(policy.records().await?, sent);

    let (path, reset) = (
        POLICY.path(&ctx.ns, &policy.name) + "/status",
        json!([{"op": "remove", "path": "/status/compliant"}]),
    );
    ctx.request(
        "PATCH",
        &path,
        "application/json-patch+json",
        reset.to_string().into(),
    )
    .await?;
    let after = ctx
        .until_policy(&policy.name, "a verdict that was reset", |policy| {
            !policy["status"]["compliant"].is_null()
        })
        .await?;
    assert_eq!(
        after["status"], before["status"],
        "a verdict that was reset: the history does not repeat itself"
    );
    let records = policy.records().await?;
    let [.., last, new] = &records[..] else {
        bail!("a verdict that was reset: no new event")
    };
    assert!(
        records.len() == sent.len() + 1 && new["message"] == last["message"],
        "a verdict that was reset: {records:?}"
    );
    Ok(())
}

async fn a_policy_without_an_owner_has_a_history_and_no_events(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.apply(&inform(ctx.policy(&acorn))).await?;
    ctx.until_policy(&acorn.name, "a history", |policy| {
        !policy.items("/status/history").is_empty()
    })
    .await?;
    assert_eq!(ctx.list(EVENT, &ctx.ns).await?, [] as [Value; 0]);
    Ok(())
}

async fn a_long_message_is_cut_with_a_mark(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    for index in 0..20 {
        ctx.create(&objects::operator_group(&ctx.ns).named(&format!("{}{index}", "g".repeat(240))))
            .await?;
    }
    let policy = TestPolicy::deliver(&ctx, inform(ctx.policy(&acorn))).await?;
    let status = policy
        .shows(
            "many groups",
            &[
                GROUP.not("TooManyOperatorGroups"),
                NONCOMPLIANT.saying("[...]"),
            ],
        )
        .await?;
    let message = status.condition(OVERALL.0).text("/message");
    assert!(
        (4000..=4096).contains(&message.len()) && message.ends_with("[...]"),
        "{message}"
    );
    Ok(())
}

async fn the_gauge_follows_the_verdict_and_goes_with_the_policy(ctx: TestContext) -> Result<()> {
    let (acorn, controller) = (published(&ctx).await?, ctx.controller());
    let policy = TestPolicy::deliver(
        &ctx,
        inform(ctx.policy(&acorn)).spec(json!({"severity": "high"})),
    )
    .await?;
    let labels = [
        ("kind", POLICY.kind),
        ("policy", &policy.name),
        ("policy_namespace", &ctx.ns),
        ("severity", "high"),
    ];
    let reads = async |what: &str, value: Option<f64>| {
        eventually(what, || async {
            Ok(controller
                .metric("cluster_policy_governance_info", &labels)
                .await?
                == value)
        })
        .await
    };
    reads("the compliance gauge", Some(1.0)).await?;
    policy.enforce().await?;
    reads("0 once compliant", Some(0.0)).await?;
    ctx.delete(POLICY, &ctx.ns, &policy.name).await?;
    reads("no series", None).await
}

async fn hosted_mode_and_standalone_hub_templates_are_refused_at_the_start(
    ctx: TestContext,
) -> Result<()> {
    for (flag, words) in [
        ("--target-kubeconfig-path", "hosted mode is not supported"),
        (
            "--standalone-hub-templates-kubeconfig-path",
            "standalone hub templates are not supported",
        ),
    ] {
        let mut command = ctx.command(plangate()?);
        command.args(["run", flag]).arg(&ctx.kubeconfig);
        let refusal = format!("{:#}", run(command).await.expect_err("it must not start"));
        assert!(refusal.contains(words), "a template that fails: {refusal}");
    }
    Ok(())
}

async fn the_default_namespace_and_history_length_flags_keep_their_meaning(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let flags = [
        "--operator-policy-default-namespace",
        &ctx.ns,
        "--operator-policy-status-history-length",
        "2",
    ];
    ctx.start_controller(&flags).await?;
    let policy =
        TestPolicy::installing(&ctx, without(ctx.policy(&acorn), &["namespace"]), &acorn).await?;
    assert_eq!(
        policy
            .shows("the flags", &[COMPLIANT])
            .await?
            .items("/status/history")
            .len(),
        2
    );
    Ok(())
}

async fn a_running_installation_is_taken_over_as_it_is(ctx: TestContext) -> Result<()> {
    const THEN: &str = "2025-03-04T05:06:07Z";
    let acorn = published(&ctx).await?;
    ctx.create_group().await?;
    let marks = json!({"labels": {MANAGED: ""}, "annotations": {MANAGED: format!("{}.{}", ctx.ns, acorn.name)}});
    let subscription = ctx
        .create(&ctx.subscription(&acorn).with(json!({"metadata": marks})))
        .await?;
    ctx.approve(&ctx.pending_plan(&[&acorn.csv("1.0.0")]).await?)
        .await?;
    ctx.installed(&acorn, "1.0.0").await?;
    let record = json!({"lastTimestamp": "2025-03-04T05:06:07.000008Z", "message": "Compliant; in other words"});
    let overall = json!({
        "type": OVERALL.0, "status": "True", "reason": "Compliant", "message": record["message"],
        "lastTransitionTime": THEN,
    });
    let created = json!({"uid": subscription.uid(), "createdByPolicy": true});
    let object = SUBSCRIPTION.object(&ctx.ns, &acorn.name);
    let status = json!({
        "compliant": "Compliant", "observedGeneration": 1, "conditions": [overall], "history": [record],
        "relatedObjects": [{"object": object, "compliant": "Compliant", "reason": "found", "properties": created}],
    });
    let policy = TestPolicy::deliver(
        &ctx,
        ctx.pinned(&acorn, &["1.0.0"])
            .with(json!({"status": status})),
    )
    .await?;
    ctx.olm().settle(&ctx.ns).await?;

    let controller = ctx.start_controller(&[]).await?;
    let after = policy
        .shows("the takeover", &[COMPLIANT, AVAILABLE.is("AsExpected")])
        .await?;
    assert_eq!(
        after.condition(OVERALL.0)["lastTransitionTime"],
        THEN,
        "the verdict never wavered"
    );
    assert_eq!(after.items("/status/history").last(), Some(&record));
    assert_eq!(related(&after, SUBSCRIPTION)[0]["properties"], created);
    for write in controller.proxy().writes() {
        assert!(
            ["events", "operatorpolicies/status"].contains(&&*write.target.resource),
            "{write:?}"
        );
    }
    Ok(())
}
