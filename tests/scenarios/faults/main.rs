//! Faults, each met by two replicas while plans keep arriving. See [`traffic`] for what every
//! scenario checks.

mod bad_objects;
mod leadership;
mod lookups;
mod network;
mod probes;
mod traffic;

use plangate_tests::{Setup, Suite};

fn main() -> std::process::ExitCode {
    Suite::new()
        .own_cluster(
            Setup::default().without_controller(),
            network::cluster_wide(),
        )
        .own_cluster(
            Setup::default().without_controller(),
            lookups::own_cluster(),
        )
        .exclusive(bad_objects::all())
        .namespaced(network::all())
        .namespaced(leadership::all())
        .namespaced(probes::all())
        .namespaced(lookups::namespaced())
        .run()
}
