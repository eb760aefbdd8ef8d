//! Writes that fail: `Degraded`, and what is retried when.

use std::time::Duration;

use plangate_tests::*;

use crate::{
    removal::removing,
    templates::{refuse_configs, variable},
    test_policy::*,
};

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_refused_deletion_is_retried_every_ten_seconds_and_delays_no_other_policy,
        a_failing_write_turns_degraded_true_under_its_own_manager_and_it_clears_by_itself,
        a_refused_change_does_not_keep_a_pinned_subscription_automatic,
        records_that_cannot_be_sent_arrive_later_and_in_order,
    ]
}

async fn a_refused_deletion_is_retried_every_ten_seconds_and_delays_no_other_policy(
    ctx: TestContext,
) -> Result<()> {
    let [acorn, birch] = ctx.packages(["acorn", "birch"]);
    ctx.prepare([acorn.bundle("1.0.0"), birch.bundle("1.0.0")])
        .await?;
    let controller = ctx.start_controller(&[]).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    let refusal = controller
        .proxy()
        .inject(Fault::Status(403), |to| to.is("delete", "subscriptions"));
    policy.edit(removing()).await?;
    let refused = [
        DEGRADED.is("PassFailed").saying("delete Subscription"),
        SUBSCRIBED.not("SubscriptionPresent"),
    ];
    policy.shows("a refused deletion", &refused).await?;

    let neighbor = TestPolicy::installing(&ctx, ctx.policy(&birch), &birch).await?;
    neighbor
        .shows("a neighbor", &[COMPLIANT, DEGRADED.not("AsExpected")])
        .await?;
    eventually("three tries", || async { Ok(refusal.hits() >= 3) }).await?;
    let tries: Vec<_> = controller
        .proxy()
        .writes()
        .into_iter()
        .filter(|seen| seen.target.verb == "delete")
        .collect();
    assert!(
        tries
            .iter()
            .all(|seen| seen.target.resource == "subscriptions"),
        "the CSV waits for the Subscription"
    );
    for pair in tries.windows(2) {
        // The upper bound leaves room for a loaded machine, and still tells this from the backoff's
        // 30 s.
        let gap = pair[1].at - pair[0].at;
        assert!(
            (Duration::from_secs(10)..Duration::from_secs(25)).contains(&gap),
            "a retry after {gap:?}"
        );
    }
    drop(refusal);
    let removed = [
        COMPLIANT,
        INSTALLED.is("ClusterServiceVersionNotPresent"),
        DEGRADED.not("AsExpected"),
    ];
    policy.shows("the refusal lifted", &removed).await.map(drop)
}

/// The field managers that own the status of the `Degraded` condition, and those that own any other
/// condition's.
fn managers(policy: &Value) -> [Vec<&str>; 2] {
    [true, false].map(|degraded| {
        let owns = |entry: &&Value| {
            let conditions = entry["fieldsV1"]["f:status"]["f:conditions"]
                .as_object()
                .into_iter()
                .flatten();
            conditions.into_iter().any(|(key, fields)| {
                key.contains("Degraded") == degraded && !fields["f:status"].is_null()
            })
        };
        policy
            .items("/metadata/managedFields")
            .iter()
            .filter(owns)
            .map(|entry| entry.text("/manager"))
            .collect()
    })
}

async fn a_failing_write_turns_degraded_true_under_its_own_manager_and_it_clears_by_itself(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    let controller = ctx.start_controller(&[]).await?;
    let policy = TestPolicy::installing(&ctx, ctx.pinned(&acorn, &["1.0.0"]), &acorn).await?;
    policy
        .shows("at rest", &[PROGRESSING.not("AsExpected")])
        .await?;
    let failure = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("patch", "subscriptions"));
    policy
        .edit(json!({"subscription": variable("LEVEL", "debug")}))
        .await?;
    let failing = [
        DEGRADED.is("PassFailed").saying("update Subscription"),
        SUBSCRIBED.not("SubscriptionMismatch"),
        INSTALLED.is("InstallSucceeded"),
        AVAILABLE.is("AsExpected"),
    ];
    let degraded = policy.shows("a failing write", &failing).await?;
    assert_eq!(managers(&degraded), [["plangate-degraded"], ["plangate"]]);
    let tries = failure.hits();
    eventually("two more tries", || async {
        Ok(failure.hits() >= tries + 2)
    })
    .await?;
    assert_eq!(
        ctx.get(POLICY, &ctx.ns, &policy.name).await?["status"],
        degraded["status"],
        "a retry changes no status"
    );
    drop(failure);
    policy
        .shows(
            "writes work again",
            &[COMPLIANT, DEGRADED.not("AsExpected")],
        )
        .await?;

    // With the status itself refused, Degraded still gets through, and everything else stays as it
    // was.
    let before = policy
        .shows("at rest", &[SUBSCRIBED.is("SubscriptionMatches")])
        .await?;
    let own_status = |to: &Target| {
        to.resource == "operatorpolicies/status" && to.query["fieldManager"] == "plangate"
    };
    let failure = controller.proxy().inject(Fault::Status(500), own_status);
    policy.edit(json!({"severity": "low"})).await?;
    let is_degraded = |policy: &Value| DEGRADED.is("PassFailed").saying("status").is_met(policy);
    let after = ctx
        .until_object(POLICY, &policy.name, "Degraded", is_degraded)
        .await?;
    let rest = |policy: &Value| {
        let others: Vec<_> = policy
            .items("/status/conditions")
            .iter()
            .filter(|c| c["type"] != DEGRADED.0)
            .collect();
        policy["status"].clone().with(json!({"conditions": others}))
    };
    assert_eq!(rest(&after), rest(&before));
    drop(failure);
    policy
        .shows(
            "the status is written again",
            &[COMPLIANT, DEGRADED.not("AsExpected")],
        )
        .await
        .map(drop)
}

async fn a_refused_change_does_not_keep_a_pinned_subscription_automatic(
    ctx: TestContext,
) -> Result<()> {
    let acorn = published(&ctx).await?;
    ctx.start_controller(&[]).await?;
    let policy = TestPolicy::installing(&ctx, ctx.policy(&acorn), &acorn).await?;
    ctx.until_subscription(&acorn, "Automatic", |s| {
        s["spec"]["installPlanApproval"] == "Automatic"
    })
    .await?;
    refuse_configs(&ctx, &acorn).await?;
    policy
        .edit(json!({"versions": [acorn.csv("1.0.0")], "subscription": variable("REFUSED", "yes")}))
        .await?;
    policy
        .shows(
            "a refused change",
            &[DEGRADED.is("PassFailed").saying("refused: yes")],
        )
        .await?;
    ctx.publish([acorn.bundle("1.1.0")]).await?;
    ctx.pending_plan(&[&acorn.csv("1.1.0")]).await?;
    ctx.never_released(&[&acorn.csv("1.1.0")]).await
}

async fn records_that_cannot_be_sent_arrive_later_and_in_order(ctx: TestContext) -> Result<()> {
    let acorn = published(&ctx).await?;
    let controller = ctx.start_controller(&[]).await?;
    let failure = controller
        .proxy()
        .inject(Fault::Status(500), |to| to.is("create", "events"));
    let policy = TestPolicy::deliver(&ctx, ctx.policy(&acorn)).await?;
    ctx.installed(&acorn, "1.0.0").await?;
    ctx.until_condition(&policy.name, DEGRADED.0, "True", "PassFailed")
        .await?;
    drop(failure);
    policy
        .shows(
            "events work again",
            &[COMPLIANT, DEGRADED.not("AsExpected")],
        )
        .await?;
    let records = policy.records().await?;
    assert!(
        records[0].text("/message").contains("no OperatorGroup"),
        "the first violation is not lost"
    );
    assert!(records.is_sorted_by_key(Object::resource_version));
    Ok(())
}
