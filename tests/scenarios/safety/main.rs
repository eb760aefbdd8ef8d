//! Nothing is wrongly approved or deleted when something disappears, lags, cannot be read, or is
//! written by others; and nothing is lost from the record.

mod deletions;
mod forged;
mod grants;
mod lag;
mod many_upgrades;
mod passes;
mod restore;
mod stored;
mod taken_away;
mod withdrawn;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let mut setup = Setup::default();
    setup.cluster.olm_crds = OlmCrds::strictest();
    let alone = setup.clone().without_controller();
    // Those that wait for a veto to run out go first.
    Suite::with(setup)
        .namespaced(taken_away::namespaced())
        .own_cluster(Setup::default().without_controller(), many_upgrades::all())
        .own_cluster(alone.clone(), restore::own_cluster())
        .own_cluster(alone.clone(), stored::all())
        .own_cluster(alone.clone(), passes::own_cluster())
        .own_cluster(alone, grants::own_cluster())
        .shared(taken_away::shared())
        .namespaced(withdrawn::all())
        .namespaced(lag::all())
        .namespaced(passes::namespaced())
        .namespaced(restore::namespaced())
        .shared(forged::all())
        .shared(grants::shared())
        .shared(deletions::all())
        .run()
}

fn mode(subscription: &Value) -> &str {
    subscription.text("/spec/installPlanApproval")
}

fn forbidding(ctx: &TestContext, package: &Package) -> Value {
    let keeps_the_group = json!({"operatorGroups": "Keep"});
    ctx.policy(package)
        .spec(json!({"complianceType": "mustnothave", "removalBehavior": keeps_the_group}))
}

/// Publishes both at 1.0.0, and installs the second as the first one's dependency, under this spec.
async fn install_with_dependency(
    ctx: &TestContext,
    [parent, dependency]: &[Package; 2],
    spec: Value,
) -> Result<()> {
    ctx.prepare([
        parent.bundle("1.0.0").requires(dependency, ">=1.0.0"),
        dependency.bundle("1.0.0"),
    ])
    .await?;
    ctx.install(&ctx.pinned(parent, &["1.0.0"]).spec(spec), parent, "1.0.0")
        .await?;
    ctx.installed(dependency, "1.0.0").await
}

/// The words of a text between two others.
fn between<'a>(text: &'a str, before: &str, after: &str) -> Result<&'a str> {
    let found = text
        .split_once(before)
        .and_then(|(_, rest)| rest.split_once(after));
    found
        .map(|(words, _)| words)
        .with_context(|| format!("{text:?} has no {before:?} and {after:?}"))
}
