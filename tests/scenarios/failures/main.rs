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
        .shared(reports::all())
        .shared(remedies.shared)
        .confined(remedies.confined)
        .confined(mending::confined())
        .confined(recover::with_crashes())
        .shared(recover::all())
        .shared_with(Setup::default(), remedies.without_schemas)
        .run()
}

/// Installs 1.0.0 under a policy with this spec, and then publishes 1.1.0 with a defect. Returns
/// the hold.
async fn fail_an_upgrade(
    w: &World,
    package: &Package,
    defect: Defect,
    spec: Value,
) -> Result<Value> {
    w.publish([package.bundle("1.0.0").with_api()]).await?;
    w.install(&w.policy(package).spec(spec), package, "1.0.0")
        .await?;
    w.publish([package.bundle("1.1.0").with_api().defect(defect)])
        .await?;
    w.held(&package.name, &package.csv("1.1.0"), "UpgradeFailed")
        .await?;
    w.olm().settle(&w.ns).await?;
    w.held(&package.name, &package.csv("1.1.0"), "UpgradeFailed")
        .await
}

fn recovering(package: &Package, from: &str, to: &str) -> Value {
    json!({"recover": {"from": package.csv(from), "to": package.csv(to)}})
}

/// Plays the kubelet for a Deployment that the stand-in has left unavailable.
async fn make_available(w: &World, package: &Package) -> Result<()> {
    let status = json!({"readyReplicas": 1, "availableReplicas": 1, "unavailableReplicas": 0});
    w.patch_status(DEPLOYMENT, &w.ns, &package.name, status)
        .await
        .map(drop)
}

/// The names of the objects of a kind that have been deleted.
fn deleted(w: &World, kind: Kind) -> Vec<String> {
    let deletions = w
        .changes(kind)
        .into_iter()
        .filter(|change| change.action == Action::Deleted);
    deletions
        .map(|change| change.object.name().to_owned())
        .collect()
}

/// Every hold that any policy of the namespace has ever shown.
fn holds_ever(w: &World) -> Vec<Value> {
    w.changes(POLICY)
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
