//! `--max-concurrent-upgrades`.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use plangate_tests::*;

use crate::{approved_at, finish, succeeded_at};

const LIMIT: usize = 3;
const FLAGS: [&str; 3] = [
    "--max-concurrent-upgrades=3",
    "--leader-elect=true",
    "--leader-election-lease-duration=4s",
];

pub fn all() -> Vec<Scenario> {
    scenarios![
        fifty_namespaces_take_turns_through_crashes_and_stop_after_three_failures,
        an_upgrade_by_hand_takes_a_turn_though_the_watches_lag_and_an_urgent_one_needs_none,
    ]
}

/// Namespaces that run 1.0.0 from one catalog, and allow nothing else.
async fn fleet(ctx: &TestContext, package: &Package, size: usize) -> Result<Vec<TestContext>> {
    ctx.publish([package.bundle("1.0.0")]).await?;
    let one = async |number| {
        let site = ctx.another(&format!("site{number}")).await?;
        site.create_group().await?;
        let policy = objects::policy(&site.ns, package, &ctx.catalog());
        let pinned = policy.spec(json!({"versions": [package.csv("1.0.0")]}));
        site.install(&pinned, package, "1.0.0").await?;
        Ok(site)
    };
    try_join_all((0..size).map(one)).await
}

/// Allows the version, and returns once it is in line or approved.
async fn release(site: &TestContext, package: &Package, version: &str) -> Result<()> {
    let csv = package.csv(version);
    site.allow_in(&format!("{}/{}", site.ns, package.name), &csv)
        .await?;
    site.until("a place in the line", || async {
        let subscription = site.get(SUBSCRIPTION, &site.ns, &package.name).await?;
        let is_in_line = subscription
            .annotation("plangate/ready")
            .is_some_and(|it| it.contains(&csv));
        Ok(is_in_line || approved_at(site, &csv).is_some())
    })
    .await
}

/// Ends whichever replica leads, by `kill -9` or with a handover, and starts another.
async fn change_leader(
    ctx: &TestContext,
    replicas: &mut [Arc<Controller>; 2],
    kill: bool,
) -> Result<()> {
    let leader = eventually("a leader", || async {
        for (at, replica) in replicas.iter().enumerate() {
            if replica.metric("plangate_leader", &[]).await? == Some(1.0) {
                return Ok(Some(at));
            }
        }
        Ok(None)
    })
    .await?;
    if kill {
        replicas[leader].kill();
    } else {
        replicas[leader].terminate().await?;
    }
    replicas[leader] = ctx.start_controller(&FLAGS).await?;
    Ok(())
}

async fn fifty_namespaces_take_turns_through_crashes_and_stop_after_three_failures(
    ctx: TestContext,
) -> Result<()> {
    let ([acorn], mut rng) = (ctx.packages(["acorn"]), fastrand::Rng::with_seed(15));
    let mut replicas = [
        ctx.start_controller(&FLAGS).await?,
        ctx.start_controller(&FLAGS).await?,
    ];
    let mut sites = fleet(&ctx, &acorn, 50).await?;
    rng.shuffle(&mut sites);
    let csv = acorn.csv("1.1.0");
    ctx.publish([acorn.bundle("1.1.0").defect(Defect::Slow)])
        .await?;
    for (at, site) in sites.iter().enumerate() {
        release(site, &acorn, "1.1.0").await?;
        if at == 20 {
            change_leader(&ctx, &mut replicas, true).await?;
        }
    }
    sites[49].held(&acorn.name, &csv, "WaitsForTurn").await?;
    let status = sites[49].ask(&["status"]).await?;
    assert!(status.contains("WaitsForTurn"), "{status}");

    // An upgrade's end starts the next, so a crash just after it hits that approval.
    let crashes = rng.choose_multiple(0..sites.len() - LIMIT, 6);
    let (mut under_way, mut next) = (vec![0, 1, 2], LIMIT..sites.len());
    for round in 0..sites.len() {
        let done = under_way.swap_remove(rng.usize(..under_way.len()));
        finish(&sites[done], &acorn, "1.1.0").await?;
        under_way.extend(next.next());
        if let Some(crash) = crashes.iter().position(|at| *at == round) {
            tokio::time::sleep(Duration::from_millis(rng.u64(..60))).await;
            change_leader(&ctx, &mut replicas, crash > 0).await?;
        }
    }
    let spans = eventually("every upgrade to be on record", || async {
        let span = |site| approved_at(site, &csv).zip(succeeded_at(site, &csv));
        Ok(sites.iter().map(span).collect::<Option<Vec<_>>>())
    })
    .await?;
    assert!(spans.is_sorted(), "out of order: {spans:?}");
    let at_once = |at| {
        spans
            .iter()
            .filter(|(from, to)| (*from..*to).contains(at))
            .count()
    };
    assert_eq!(
        spans.iter().map(|(from, _)| at_once(from)).max(),
        Some(LIMIT)
    );

    let bad = acorn.csv("1.2.0");
    ctx.publish([acorn.bundle("1.2.0").defect(Defect::NeverReady)])
        .await?;
    for site in &sites[..6] {
        release(site, &acorn, "1.2.0").await?;
    }
    sites[3]
        .hold(
            &acorn.name,
            "WaitsForTurn",
            "failed ones have taken every turn",
        )
        .await?;
    change_leader(&ctx, &mut replicas, true).await?;
    release(&sites[6], &acorn, "1.2.0").await?;
    sites[3].never_released(&[&bad]).await?;
    let started =
        || Vec::from_iter((0..sites.len()).filter(|at| approved_at(&sites[*at], &bad).is_some()));
    assert_eq!(started(), [0, 1, 2]);

    let failure = sites[1].hold(&acorn.name, "UpgradeFailed", "").await?;
    sites[1].recover_as_told(&failure).await?;
    sites[3].hold(&acorn.name, "UpgradeFailed", "").await?;
    assert_eq!(started(), [0, 1, 2, 3]);
    Ok(())
}

async fn an_upgrade_by_hand_takes_a_turn_though_the_watches_lag_and_an_urgent_one_needs_none(
    ctx: TestContext,
) -> Result<()> {
    let [acorn] = ctx.packages(["acorn"]);
    let controller = ctx
        .start_controller(&["--max-concurrent-upgrades=1"])
        .await?;
    let (sites, csv) = (fleet(&ctx, &acorn, 3).await?, acorn.csv("1.1.0"));
    ctx.publish([acorn.bundle("1.1.0").defect(Defect::Slow)])
        .await?;
    for site in &sites {
        site.held(&acorn.name, &csv, "VersionNotAllowed").await?;
        site.pending_plan(&[&csv]).await?;
    }
    let lag = controller.proxy().inject(Fault::Hold, |to| {
        to.verb == "watch"
            && ["installplans", "subscriptions", "clusterserviceversions"].contains(&&*to.resource)
    });
    sites[0]
        .approve(&sites[0].pending_plan(&[&csv]).await?)
        .await?;
    sites[1]
        .edit_policy(&acorn, json!({"versions": null}))
        .await?;
    sites[1].held(&acorn.name, &csv, "WaitsForTurn").await?;
    drop(lag);

    let urgent = json!({"upTo": "1.1.0", "until": "2999-01-01T00:00:00Z"});
    sites[2]
        .edit_policy(&acorn, json!({"versions": null, "expedite": urgent}))
        .await?;
    finish(&sites[2], &acorn, "1.1.0").await?;
    sites[1].never_released(&[&csv]).await?;
    let upgrading = [("state", "upgrading")];
    assert_eq!(
        controller.metric("plangate_turns", &upgrading).await?,
        Some(1.0)
    );
    let subscription = sites[1]
        .get(SUBSCRIPTION, &sites[1].ns, &acorn.name)
        .await?;
    assert_eq!(subscription["spec"]["installPlanApproval"], "Manual");

    finish(&sites[0], &acorn, "1.1.0").await?;
    finish(&sites[1], &acorn, "1.1.0").await
}
