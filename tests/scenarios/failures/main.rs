//! The day an upgrade goes wrong: it is said everywhere, every remedy works, and plangate mends
//! what it made.

mod mending;
mod recover;
mod remedies;
mod reports;

use std::process::ExitCode;
use std::time::Duration;

use plangate_tests::*;

fn main() -> ExitCode {
    let mut setup = Setup::default();
    setup.cluster.olm_crds = OlmCrds::strictest();
    let remedies = remedies::all();
    // Those that wait a minute or two go first.
    Suite::with(setup)
        .shared(mending::shared())
        .own_cluster(Setup::default(), remedies.own_cluster)
        .own_cluster(
            Setup::default().without_controller(),
            remedies.own_controller,
        )
        .shared(reports::all())
        .shared(remedies.shared)
        .namespaced(remedies.namespaced)
        .namespaced(mending::namespaced())
        .namespaced(recover::with_crashes())
        .shared(recover::all())
        .shared_with(Setup::default(), remedies.without_schemas)
        .run()
}

/// Installs 1.0.0 under a policy with this spec, and then publishes 1.1.0 with a defect. Returns
/// the hold.
async fn fail_an_upgrade(
    ctx: &TestContext,
    package: &Package,
    defect: Defect,
    spec: Value,
) -> Result<Value> {
    ctx.publish([package.bundle("1.0.0").with_api()]).await?;
    ctx.install(&ctx.policy(package).spec(spec), package, "1.0.0")
        .await?;
    ctx.publish([package.bundle("1.1.0").with_api().defect(defect)])
        .await?;
    ctx.held(&package.name, &package.csv("1.1.0"), "UpgradeFailed")
        .await?;
    ctx.olm().settle(&ctx.ns).await?;
    ctx.held(&package.name, &package.csv("1.1.0"), "UpgradeFailed")
        .await
}

fn recovering(package: &Package, from: &str, to: &str) -> Value {
    json!({"recover": {"from": package.csv(from), "to": package.csv(to)}})
}

/// The names of the objects of a kind that have been deleted.
fn deleted(ctx: &TestContext, kind: Kind) -> Vec<String> {
    let deletions = ctx
        .changes(kind)
        .into_iter()
        .filter(|change| change.action == Action::Deleted);
    deletions
        .map(|change| change.object.name().to_owned())
        .collect()
}

/// Every hold that any policy of the namespace has ever shown.
fn holds_ever(ctx: &TestContext) -> Vec<Value> {
    ctx.changes(POLICY)
        .iter()
        .flat_map(|change| change.object.items("/status/holds").to_vec())
        .collect()
}

/// Lets time pass until just before a hold says that it ends.
async fn wait_out(hold: &Value) -> Result<()> {
    let until: jiff::Timestamp = hold
        .text("/until")
        .parse()
        .with_context(|| format!("it has no end: {hold}"))?;
    let left = Duration::try_from(until.duration_since(jiff::Timestamp::now())).unwrap_or_default();
    tokio::time::sleep(left.saturating_sub(Duration::from_secs(1))).await;
    Ok(())
}
