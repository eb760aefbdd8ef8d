//! For `make bench`: prints the median seconds that it takes to decide, and split, a dense plan of
//! 200 CSVs.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/resolver/model.rs"]
mod model;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/resolver/world.rs"]
mod world;

use std::time::Instant;

use model::{Need, Operator};
use plangate_api::spec::SharedPlans;
use plangate_resolver::Action;

const CSVS: usize = 200;
const NEEDS_EACH: usize = 20;
const HELD: usize = 150;

/// Each needs the new version, or the API, of those before it. So the one that is held takes all
/// later ones with it.
fn operator(index: usize) -> Operator {
    let package = |index| format!("operator-{index:03}");
    let need = |other: usize| match (index - other) % 2 {
        0 => Need::Api(package(other)),
        _ => Need::Versions(package(other), 2..=2),
    };
    let governed = model::upgrade(&package(index)).on(|terms| {
        terms.shared_plans = SharedPlans::Split;
        terms.up_to = (index == HELD).then_some(1);
    });
    (index.saturating_sub(NEEDS_EACH)..index)
        .map(need)
        .fold(governed, Operator::needing)
}

fn main() {
    let world = model::build(&(0..CSVS).map(operator).collect::<Vec<_>>());
    let time = |_| {
        let inventory = world.inventory();
        let start = Instant::now();
        let decision = world.decide_on(&inventory, world::NOW);
        let elapsed = start.elapsed();
        assert!(
            matches!(decision.action(), Some(Action::Split { grants, .. }) if grants.len() == HELD)
        );
        elapsed
    };
    let mut times: Vec<_> = (0..21).map(time).collect();
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64());
}
