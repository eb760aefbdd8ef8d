//! The stand-in for OLM, checked against recordings of the real one.

mod behavior;
mod replay;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let mut setup = Setup::bare();
    setup.cluster.olm_crds = OlmCrds::strictest();
    Suite::with(setup)
        .shared(behavior::all())
        .shared(replay::all())
        .run()
}
