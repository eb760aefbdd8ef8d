//! An API server that is away, overloaded, slow or unwilling.

use std::time::Instant;

use plangate_tests::*;

use crate::traffic::{Plans, Traffic};

pub fn all() -> Vec<Scenario> {
    scenarios![
        hung_approvals_are_given_up_and_tried_again,
        hung_status_event_and_catalog_requests_delay_no_approval,
        hung_watches_are_opened_again,
        a_storm_of_429s_and_500s_is_ridden_out,
        expired_watches_lose_no_change,
        an_approval_whose_reply_is_lost_stands,
        a_split_whose_replies_are_lost_is_made_once,
    ]
}

/// These disturb the whole cluster.
pub fn cluster_wide() -> Vec<Scenario> {
    scenarios![
        an_api_server_restart_is_survived,
        revoked_rights_are_reported_and_work_resumes_when_they_return
    ]
}

async fn struck(rules: &[Rule], times: usize) -> Result<()> {
    eventually("the fault to strike", || async {
        Ok(rules.iter().map(Rule::hits).sum::<usize>() >= times)
    })
    .await
}

/// Has a fault strike the leader's next request of each kind.
fn once_each(
    leader: &Controller,
    fault: Fault,
    requests: &[(&'static str, &'static str)],
) -> Vec<Rule> {
    let inject = |&(verb, resource)| {
        leader
            .proxy()
            .inject_times(1, fault, move |to: &Target| to.is(verb, resource))
    };
    requests.iter().map(inject).collect()
}

async fn hung_approvals_are_given_up_and_tried_again(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let (leader, _) = traffic.roles().await?;
    let requests = [
        ("list", "operatorpolicies"),
        ("patch", "installplans"),
        ("update", "leases"),
    ];
    let mut rules = once_each(leader, Fault::Hang, &requests);
    rules.push(leader.proxy().inject(Fault::Hang, Target::is_marker));
    struck(&rules[..1], 1).await?;
    traffic.flows().await?;
    traffic.finish(None).await
}

async fn hung_status_event_and_catalog_requests_delay_no_approval(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let rules = ["operatorpolicies/status", "events", "packagemanifests"]
        .map(|resource| traffic.inject(Fault::Hang, move |to| to.resource == resource));
    for rules in &rules {
        struck(rules, 1).await?;
    }
    traffic.flows().await?;
    drop(rules);
    traffic.finish(None).await
}

async fn hung_watches_are_opened_again(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let (leader, _) = traffic.roles().await?;
    let rules = once_each(
        leader,
        Fault::Hang,
        &[("watch", "installplans"), ("watch", "operatorpolicies")],
    );
    leader.proxy().expire_watches();
    struck(&rules, rules.len()).await?;
    traffic.flows().await?;
    traffic.finish(None).await
}

async fn a_storm_of_429s_and_500s_is_ridden_out(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    // Two requests in three fail, lists, watches and renewals among them.
    let storm = [(429, 3), (500, 2)].map(|(code, one_in)| {
        traffic.inject(Fault::Status(code), move |_| fastrand::u8(..one_in) == 0)
    });
    traffic
        .replicas
        .iter()
        .for_each(|replica| replica.proxy().expire_watches());
    struck(storm.as_flattened(), 60).await?;
    traffic.plan_arrives().await?;
    drop(storm);
    traffic.finish(None).await?;
    for code in ["429", "500"] {
        let counted = async |replica: &Controller| {
            replica
                .metric("plangate_requests_total", &[("code", code)])
                .await
        };
        assert!(
            counted(&traffic.replicas[0])
                .await?
                .or(counted(&traffic.replicas[1]).await?)
                > Some(0.0)
        );
    }
    Ok(())
}

async fn expired_watches_lose_no_change(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    for _ in 0..2 {
        // Events pile up unseen, a plan's deletion among them, and are then dropped with the watch.
        let gap = traffic.inject(Fault::Hold, |to| {
            to.verb == "watch" && to.resource != "leases"
        });
        struck(&gap, 1).await?;
        traffic.plan_arrives().await?;
        let expired = Instant::now();
        traffic
            .replicas
            .iter()
            .for_each(|replica| replica.proxy().expire_watches());
        drop(gap);
        for replica in &traffic.replicas {
            let relisted = |seen: &RecordedRequest| {
                seen.at > expired && seen.target.is("list", "installplans")
            };
            eventually("a new list", || async {
                Ok(replica.proxy().requests().iter().any(relisted))
            })
            .await?;
        }
        traffic.flows().await?;
    }
    traffic.finish(None).await
}

async fn an_approval_whose_reply_is_lost_stands(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let requests = [
        ("patch", "installplans"),
        ("patch", "operatorpolicies/status"),
        ("create", "events"),
        ("update", "leases"),
    ];
    struck(
        &once_each(traffic.roles().await?.0, Fault::DropReply, &requests),
        requests.len(),
    )
    .await?;
    traffic.finish(None).await
}

async fn a_split_whose_replies_are_lost_is_made_once(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Split).await?;
    let requests = [("create", "installplans"), ("patch", "installplans/status")];
    struck(
        &once_each(traffic.roles().await?.0, Fault::DropReply, &requests),
        requests.len(),
    )
    .await?;
    traffic.finish(None).await?;
    let mut runs = std::collections::BTreeMap::new();
    for plan in ctx
        .changes(PLAN)
        .iter()
        .map(|change| &change.object)
        .filter(|plan| plan.text("/status/phase") == "Complete")
    {
        let earlier = runs.insert(objects::planned_csvs(plan), plan.uid().to_owned());
        assert!(
            earlier.is_none_or(|uid| uid == plan.uid()),
            "two plans ran for {:?}",
            objects::planned_csvs(plan)
        );
    }
    Ok(())
}

async fn an_api_server_restart_is_survived(ctx: TestContext) -> Result<()> {
    // A server that has just started can refuse requests until it has read the roles.
    ctx.expect_refusals();
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    ctx.restart_api_server().await?;
    traffic.finish(None).await
}

async fn revoked_rights_are_reported_and_work_resumes_when_they_return(
    ctx: TestContext,
) -> Result<()> {
    ctx.expect_refusals();
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let kind = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole");
    let rules = ctx.get(kind, "", RELEASE).await?.items("/rules").to_vec();
    let grant = |rules: Vec<Value>| ctx.patch(kind, "", RELEASE, json!({"rules": rules}));

    let read_only = |rule: &Value| match rule["resources"] == json!(["installplans"]) {
        true => rule
            .clone()
            .with(json!({"verbs": ["get", "list", "watch"]})),
        false => rule.clone(),
    };
    grant(rules.iter().map(read_only).collect()).await?;
    let names_the_right = |policy: &Value| {
        let degraded = policy.condition("Degraded");
        degraded["status"] == "True"
            && degraded
                .text("/message")
                .contains("cannot patch resource \"installplans\"")
    };
    ctx.until_any(
        POLICY,
        "a policy to report the missing right",
        names_the_right,
    )
    .await?;

    // Open watches outlive the rights, so they have to end too.
    grant(Vec::new()).await?;
    for replica in &traffic.replicas {
        eventually("a list to be refused", || async {
            replica.proxy().expire_watches();
            let refused = |seen: &RecordedRequest| {
                seen.code == Some(403)
                    && !seen.target.is_write()
                    && seen.target.resource == "subscriptions"
            };
            Ok(replica.proxy().requests().iter().any(refused))
        })
        .await?;
    }
    traffic.plan_arrives().await?;
    grant(rules).await?;
    traffic.finish(None).await
}
