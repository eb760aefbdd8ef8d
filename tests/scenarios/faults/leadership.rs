//! Leaders that stop, die, freeze or lose their Lease.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use plangate_tests::*;

use crate::traffic::{LEASE_LENGTH, Plans, Traffic, leads};

pub fn all() -> Vec<Scenario> {
    scenarios![
        a_killed_leader_is_replaced_when_its_lease_runs_out,
        a_leader_killed_in_the_middle_of_a_split_leaves_nothing_stuck,
        a_frozen_leader_that_thaws_writes_nothing_more,
        a_leader_that_cannot_renew_stops_writing_before_the_next_starts,
        sigterm_hands_over_at_once_to_a_warm_standby,
    ]
}

async fn takes_over(standby: &Controller) -> Result<()> {
    eventually("the standby to lead", || leads(standby)).await
}

async fn a_killed_leader_is_replaced_when_its_lease_runs_out(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let (leader, standby) = traffic.roles().await?;
    leader.kill();
    let killed = Timestamp::now();
    takes_over(standby).await?;
    let acquired: Timestamp = ctx
        .get(LEASE, &ctx.controller_namespace(), RELEASE)
        .await?
        .text("/spec/acquireTime")
        .parse()?;
    // The allowance is for a busy machine, where the last renewal may reach the standby late.
    let (taken, limit) = (
        Duration::try_from(acquired.duration_since(killed))?,
        LEASE_LENGTH * 3 / 2,
    );
    assert!(taken <= limit, "the takeover took {taken:?}");
    traffic.finish(Some(leader)).await
}

async fn a_leader_killed_in_the_middle_of_a_split_leaves_nothing_stuck(
    ctx: TestContext,
) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Split).await?;
    let (leader, _) = traffic.roles().await?;
    let half_made = leader
        .proxy()
        .inject(Fault::Hang, |to| to.is("patch", "installplans/status"));
    half_made.hit().await?;
    leader.kill();
    traffic.finish(Some(leader)).await
}

async fn a_frozen_leader_that_thaws_writes_nothing_more(ctx: TestContext) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let (leader, standby) = traffic.roles().await?;
    // It freezes at the worst moment: it has judged a plan, and the answer to its last check is on
    // the way.
    let last_check = leader.proxy().inject(Fault::Hold, |to| {
        to.is_marker() || to.is("list", "operatorpolicies")
    });
    last_check.hit().await?;
    leader.signal("STOP")?;
    let frozen = Instant::now();
    drop(last_check);
    takes_over(standby).await?;
    traffic.flows().await?;

    leader.signal("CONT")?;
    eventually("the thawed replica to stand by", || async {
        Ok(!leads(leader).await?)
    })
    .await?;
    traffic.flows().await?;
    // A status write that was already on its way when the process froze has landed by now.
    let standing_by = Instant::now();
    traffic.finish(None).await?;
    for write in leader.proxy().writes() {
        let deadline = if write.target.resource == "installplans" {
            frozen
        } else {
            standing_by
        };
        assert!(write.at < deadline, "the old leader wrote {write:?}");
    }
    Ok(())
}

async fn a_leader_that_cannot_renew_stops_writing_before_the_next_starts(
    ctx: TestContext,
) -> Result<()> {
    let traffic = Traffic::start(&ctx, Plans::Whole).await?;
    let (leader, standby) = traffic.roles().await?;
    let cut_off = Instant::now();
    let outage = leader
        .proxy()
        .inject(Fault::Hang, |to| to.resource == "leases");
    takes_over(standby).await?;
    traffic.flows().await?;
    assert!(!leads(leader).await?);
    let last = leader
        .proxy()
        .writes()
        .last()
        .context("the leader never wrote")?
        .at;
    let first = standby
        .proxy()
        .writes()
        .into_iter()
        .find(|write| write.at > cut_off)
        .context("no write")?
        .at;
    assert!(last < first, "both wrote for {:?}", last - first);

    // Without a restart it can lead again.
    drop(outage);
    standby.terminate().await?;
    traffic.finish(Some(standby)).await
}

async fn sigterm_hands_over_at_once_to_a_warm_standby(ctx: TestContext) -> Result<()> {
    // No test waits this long, so only a release of the Lease can pass it on.
    let traffic = Traffic::with_lease(&ctx, Plans::Whole, patience() * 5).await?;
    let (leader, standby) = traffic.roles().await?;
    assert!(standby.proxy().writes().is_empty());
    assert_eq!(
        standby
            .metric("cluster_policy_governance_info", &[])
            .await?,
        None
    );
    // From here on it could not fill a cold cache.
    let _no_lists = standby.proxy().inject(Fault::Status(500), |to| {
        to.namespace.is_empty()
            && (to.is("list", "subscriptions") || to.is("list", "clusterserviceversions"))
    });
    assert!(leader.terminate().await?.success());
    takes_over(standby).await?;
    traffic.finish(Some(leader)).await
}
