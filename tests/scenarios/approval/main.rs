//! A plan is approved exactly when every one of its CSVs is allowed.

mod approved;
mod held;
mod managed;
mod process;
mod races;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let (mut setup, mut without_olm) = (Setup::default(), Setup::default().without_controller());
    setup.cluster.olm_crds = OlmCrds::strictest();
    without_olm.cluster.olm_crds = OlmCrds::Absent;
    Suite::with(setup)
        .namespaced(races::all())
        .namespaced(process::all())
        .shared(held::all())
        .shared(approved::all())
        .shared(managed::all())
        .own_cluster(
            without_olm,
            scenarios![process::it_says_which_crds_are_missing_and_starts_when_they_come],
        )
        .plain(
            "the_demo_shows_a_hold_an_approval_and_a_split",
            process::the_demo_shows_a_hold_an_approval_and_a_split,
        )
        .run()
}

const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
