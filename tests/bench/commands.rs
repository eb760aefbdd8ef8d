//! The commands for people, on a cluster where every plan waits and no controller runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use plangate_tests::*;

use crate::floor;
use crate::results::median_seconds;
use crate::testbed::Testbed;

const RUNS: usize = 7;

pub async fn measure(testbed: &Testbed, binary: &Path) -> Result<BTreeMap<String, f64>> {
    let policies: Result<Vec<_>, _> = testbed
        .fleet
        .operators()
        .map(|one| serde_yaml::to_string(&one.policy()))
        .collect();
    let file = testbed
        .cluster
        .scratch
        .write("policies.yaml", policies?.join("---\n"))?;
    let floor = median_seconds(RUNS, async || {
        floor::list_everything(&testbed.cluster).await
    })
    .await?;
    let mut times = BTreeMap::from([("Listing each kind".to_owned(), floor)]);
    for line in [
        "status -A",
        "status -n tenant-0001",
        "explain -A",
        "explain -f",
        "adopt -A",
        "check -f",
    ] {
        let run = async || {
            let mut command = testbed.cluster.command(binary);
            command
                .args(line.split(' '))
                .args(line.ends_with("-f").then_some(&file))
                .stdout(Stdio::null());
            // The package server runs on this thread.
            let output = tokio::task::spawn_blocking(move || command.output()).await??;
            ensure!(
                matches!(output.status.code(), Some(0 | 1)),
                "{line}: {}",
                String::from_utf8(output.stderr)?
            );
            Ok(())
        };
        times.insert(format!("`{line}`"), median_seconds(RUNS, run).await?);
    }
    Ok(times)
}
