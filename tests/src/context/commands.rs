//! Asking the commands for people about the scenario's namespace.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::TestContext;
use crate::olm::Package;
use crate::tools::plangate;

impl TestContext {
    /// What the command prints. It must have nothing to warn of.
    pub async fn ask(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(plangate()?);
        command.args(arguments).args(["-n", &self.ns]);
        command.args(["--controller-namespace", &self.controller_namespace()]);
        let output = tokio::process::Command::from(command).output().await?;
        let errors = String::from_utf8(output.stderr)?;
        ensure!(errors.is_empty(), "{errors}");
        Ok(String::from_utf8(output.stdout)?)
    }

    pub async fn records(&self, package: &Package) -> Result<Vec<Value>> {
        let json = self.ask(&["history", &package.name, "-o", "json"]).await?;
        Ok(serde_json::from_str(&json)?)
    }

    /// Waits until the package's last record is of this version and outcome, and returns it.
    pub async fn recorded(&self, package: &Package, version: &str, outcome: &str) -> Result<Value> {
        let csv = package.csv(version);
        let what = format!("a record that {csv} is {outcome}");
        crate::eventually(&what, || async {
            let last = self.records(package).await?.pop();
            Ok(last.filter(|last| last["to"] == csv && last["outcome"] == outcome))
        })
        .await
    }
}
