//! The Helm chart and what it promises: safe defaults, exact rights, clean upgrades, working
//! monitoring.

mod admission;
mod lifecycle;
mod manifests;
mod monitoring;
mod offline;
mod render;
mod rights;
mod trust;

use plangate_tests::{Setup, Suite};

fn main() -> std::process::ExitCode {
    // Starts the slowest first.
    let suite = Suite::new()
        .own_cluster(Setup::bare(), lifecycle::all())
        .namespaced(admission::all())
        .namespaced(manifests::all())
        .namespaced(monitoring::all())
        .namespaced(trust::all())
        .namespaced(rights::all());
    offline::ALL
        .iter()
        .fold(suite, |suite, (name, test)| suite.plain(name, test))
        .run()
}
