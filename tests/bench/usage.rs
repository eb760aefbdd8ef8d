//! What a process has used, as Linux accounts for it.

use std::fs::read_to_string;
use std::time::Duration;

use plangate_tests::*;

/// Processor time so far, in user and kernel mode.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat
        .rsplit_once(')')
        .context("no program name")?
        .1
        .split_whitespace();
    Ok(fields
        .skip(11)
        .take(2)
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?
        / TICKS_PER_SECOND)
}

/// A figure in kB from a file such as `/proc/meminfo`, in MiB.
pub fn mebibytes(file: &str, key: &str) -> Result<f64> {
    Ok(field(file, key)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

pub fn field(file: &str, key: &str) -> Result<String> {
    let text = read_to_string(file)?;
    let found = text
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == key);
    Ok(found
        .with_context(|| format!("no {key} in {file}"))?
        .1
        .trim()
        .to_owned())
}

pub fn control_plane_seconds(cluster: &Cluster) -> Result<f64> {
    cluster.pids()?.into_iter().map(cpu_seconds).sum()
}

/// Gives the control plane up to ten seconds to finish what setting up left it to do.
pub async fn calm(cluster: &Cluster) -> Result<()> {
    for _ in 0..40 {
        let before = control_plane_seconds(cluster)?;
        tokio::time::sleep(Duration::from_millis(250)).await;
        if control_plane_seconds(cluster)? - before < 0.03 {
            break;
        }
    }
    Ok(())
}
