//! Whatever is allowed gets installed: by splitting, by replanning, and on the user's schedule.

mod guide;
mod model;
mod neighbors;
mod random;
mod replan;
mod schedule;
mod split;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use plangate_tests::*;

fn main() -> ExitCode {
    let mut setup = Setup::default();
    setup.cluster.olm_crds = OlmCrds::strictest();
    // Those that wait longest go first.
    Suite::with(setup.clone())
        .own_cluster(setup.without_controller(), random::with_restores())
        .namespaced(schedule::all())
        .namespaced(random::all())
        .namespaced(split::with_crashes())
        .shared(replan::all())
        .shared(split::all())
        .shared(neighbors::all())
        .shared(guide::all())
        .plain(
            "the_guide_shows_every_example_as_it_is",
            guide::the_guide_shows_every_example_as_it_is,
        )
        .run()
}

fn splitting(policy: Value) -> Value {
    policy.spec(json!({"sharedPlans": "Split"}))
}

/// The plans that the controller has ever split off and approved.
fn splits(ctx: &TestContext) -> BTreeSet<String> {
    let plans = ctx.changes(PLAN).into_iter().map(|change| change.object);
    let parts = plans.filter(|plan| {
        plan.annotation("plangate/split-from").is_some() && plan["spec"]["approved"] == true
    });
    parts.map(|plan| plan.uid().to_owned()).collect()
}

/// Longer than an outdated plan is kept, and than real OLM takes to prune one.
fn rest(ctx: &TestContext) -> Duration {
    Duration::from_secs(if ctx.has_real_olm() { 30 } else { 12 })
}

fn deleted_plans(ctx: &TestContext) -> usize {
    ctx.changes(PLAN)
        .iter()
        .filter(|change| change.action == Action::Deleted)
        .count()
}

/// When a hold says that it ends.
fn end_of(hold: &Value) -> Result<jiff::Timestamp> {
    hold.text("/until")
        .parse()
        .with_context(|| format!("the hold has no end: {hold}"))
}
