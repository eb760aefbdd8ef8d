//! What an upgrade changes: the gates on a cluster, and the comparison against others' answers.
//! Those are Kubernetes' and OLM's own libraries on real upgrades, and a real API server.

mod authorizer;
mod gates;
mod manifests;
mod pairs;
mod validation;

use std::process::ExitCode;

use plangate_tests::*;

fn main() -> ExitCode {
    let mut suite = Suite::new()
        .shared(scenarios![
            coverage_agrees_with_the_authorizer,
            only_what_the_api_server_rejects_is_rejected
        ])
        .shared(gates::shared())
        .namespaced(gates::namespaced());
    match outside("upgrades").and_then(|folder| pairs::load(&folder)) {
        Ok(pairs) => {
            for pair in pairs {
                suite = suite.plain(&pair.name(), move || pair.check());
            }
        }
        Err(error) => suite = suite.plain("real_upgrades", || Err(error)),
    }
    suite.run()
}

async fn coverage_agrees_with_the_authorizer(ctx: TestContext) -> Result<()> {
    authorizer::check(&ctx).await
}

async fn only_what_the_api_server_rejects_is_rejected(ctx: TestContext) -> Result<()> {
    validation::check(&ctx).await
}
