//! Policies written for config-policy-controller run unchanged, and their status tells the truth.

mod catalogs;
mod corpus;
mod costs;
mod errors;
mod explanations;
mod groups;
mod hub;
mod peer_crd;
mod plans;
mod provided;
mod removal;
mod subscriptions;
mod templates;
mod test_policy;
mod validation;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let secrets =
        json!({"templateLookups": {"extraRules": [{"apiGroups": [""], "resources": ["secrets"]}]}});
    let mut setup = Setup {
        chart: Some(secrets),
        ..Setup::default()
    };
    setup.cluster.olm_crds = OlmCrds::strictest();
    // Those that must watch the clock come first, so that the others run meanwhile.
    Suite::with(setup.clone())
        .shared(subscriptions::all())
        .namespaced(errors::all())
        .namespaced(costs::namespaced())
        .namespaced(hub::namespaced())
        .namespaced(templates::namespaced())
        .shared(costs::shared())
        .shared(validation::all())
        .shared(groups::all())
        .shared(plans::all())
        .shared(catalogs::all())
        .shared(removal::all())
        .shared(provided::all())
        .shared(templates::shared())
        .shared(hub::shared())
        .shared(explanations::all())
        .exclusive(templates::exclusive())
        .own_cluster(Setup::default().without_controller(), peer_crd::all())
        .own_cluster(setup, corpus::all())
        .plain(
            "peer_crd::the_stand_in_keeps_and_defaults_the_fields_that_the_real_crd_does",
            peer_crd::the_stand_in_keeps_and_defaults_the_fields_that_the_real_crd_does,
        )
        .run()
}
