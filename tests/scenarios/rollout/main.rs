//! Upgrades in order and a few at a time, the urgent fix, the history, and the guard.

mod guard;
mod history;
mod order;
mod turns;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let alone = || Setup::default().without_controller();
    Suite::new()
        .own_cluster(alone(), turns::all())
        .own_cluster(alone(), order::with_a_lagging_watch())
        .shared(order::all())
        .namespaced(history::all())
        .namespaced(guard::all())
        .run()
}

/// The resource version at which an object of the namespace first passed a test. All kinds share
/// one etcd, so these put everything in one order.
fn first_when(ctx: &TestContext, kind: Kind, test: impl Fn(&Value) -> bool) -> Option<u64> {
    let change = ctx.changes(kind).into_iter().find(|it| test(&it.object))?;
    change.object.text("/metadata/resourceVersion").parse().ok()
}

fn approved_at(ctx: &TestContext, csv: &str) -> Option<u64> {
    first_when(ctx, PLAN, |plan| {
        plan["spec"]["approved"] == true && objects::planned_csvs(plan).iter().any(|it| it == csv)
    })
}

fn succeeded_at(ctx: &TestContext, csv: &str) -> Option<u64> {
    first_when(ctx, CSV, |it| {
        it.name() == csv && it["status"]["phase"] == "Succeeded"
    })
}

/// Lets a CSV with the defect `Slow` succeed.
async fn finish(ctx: &TestContext, package: &Package, version: &str) -> Result<()> {
    let is_waiting = |csv: &Value| csv["status"]["phase"] == "Installing";
    ctx.until_object(CSV, &package.csv(version), "Installing", is_waiting)
        .await?;
    ctx.make_available(package).await?;
    ctx.installed(package, version).await
}
