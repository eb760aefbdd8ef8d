//! What was measured, as it is saved.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use plangate_tests::*;
use serde::{Deserialize, Serialize};

use crate::contender::Role;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// A start with every plan waiting
    Cold,
    /// A plan in every namespace at once
    Burst,
    /// A burst that arrives while the contender is stopped, so that OLM's writes are outside the
    /// clock
    Backlog,
    /// One plan at a time
    Single,
    /// A policy edit that releases a held plan
    Edit,
    /// A cold start without the copied CSVs, of plangate and of lifted peers
    Uncopied,
    /// A cold start with every pin in a ConfigMap, of plangate and of lifted peers
    Templated,
    /// From new policies to installed operators
    Fresh,
    /// A start in one namespace with 100 policies and their one plan
    Crowded,
    /// The same with one operator held, so that plangate splits the plan
    Split,
    /// Small upgrades, one at a time, while plangate reads a bundle of 6.5 MiB for every policy
    Large,
    /// plangate with nothing to do
    Idle,
    /// plangate under constant churn
    Soak,
    /// The resolver, `explain` and `check`, with no cluster
    Offline,
    /// The commands for people, at each size
    Commands,
}

impl Workload {
    pub fn title(self) -> &'static str {
        match self {
            Self::Cold => "Cold start",
            Self::Burst => "Burst",
            Self::Backlog => "Backlog",
            Self::Templated => "Cold start, templates",
            Self::Split => "One namespace, split",
            Self::Commands => "Commands",
            Self::Single => "Single approval",
            Self::Edit => "Policy edit",
            Self::Uncopied => "Cold start, no copies",
            Self::Fresh => "Fresh install",
            Self::Crowded => "One namespace",
            Self::Large => "Beside large bundles",
            Self::Idle => "Idle",
            Self::Soak => "Soak",
            Self::Offline => "Offline",
        }
    }
}

/// What a target compares.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub workload: Workload,
    pub role: Role,
    pub policies: usize,
}

/// One contender's run of one workload. Times are in seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub workload: Workload,
    pub role: Role,
    pub contender: String,
    pub policies: usize,
    pub copies: usize,
    /// To the last approval; the median where plans come one at a time; the cap if some were never
    /// approved.
    pub time: f64,
    pub p99: Option<f64>,
    /// To its last request; none if it was still at work at the cap.
    pub settled: Option<f64>,
    pub plans: usize,
    pub approved: usize,
    pub cpu: f64,
    pub control_plane_cpu: f64,
    /// Since the process started.
    pub peak_mib: f64,
    /// By verb and resource, watches included.
    pub calls: BTreeMap<String, usize>,
    /// Resident memory at even intervals.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resident_mib: Vec<f64>,
}

impl Row {
    pub fn case(&self) -> Case {
        Case {
            workload: self.workload,
            role: self.role,
            policies: self.policies,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.approved == self.plans
    }

    pub fn count(&self, filter: impl Fn(&str) -> bool) -> usize {
        self.calls
            .iter()
            .filter(|(call, _)| filter(call))
            .map(|(_, count)| count)
            .sum()
    }

    pub fn watches(&self) -> usize {
        self.count(|call| call.starts_with("watch "))
    }

    pub fn requests(&self) -> usize {
        self.count(|_| true) - self.watches()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// Hardware and versions.
    pub setting: BTreeMap<String, String>,
    pub rows: Vec<Row>,
    /// Runs that have no row, because they failed or an earlier one of their trial did not end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aborted: Vec<Case>,
    /// Median seconds, by name.
    pub offline: BTreeMap<String, f64>,
    /// Median seconds, by number of policies and command.
    pub commands: BTreeMap<usize, BTreeMap<String, f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

/// The baseline's times for what is not a row, under the same names as in [`Results`].
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    pub offline: BTreeMap<String, f64>,
    pub commands: BTreeMap<usize, BTreeMap<String, f64>>,
}

impl Results {
    pub fn read(files: &[impl AsRef<Path>]) -> Result<Self> {
        let mut all = Self::default();
        for file in files.iter().map(AsRef::as_ref) {
            let text =
                std::fs::read(file).with_context(|| format!("reading {}", file.display()))?;
            let Self {
                setting,
                rows,
                aborted,
                offline,
                commands,
                baseline: _,
            } = serde_json::from_slice(&text)?;
            all.setting.extend(setting);
            // A comparison of two builds is for whoever made it, and is not published.
            all.rows
                .extend(rows.into_iter().filter(|row| row.role != Role::Baseline));
            all.aborted.extend(aborted);
            all.offline.extend(offline);
            all.commands.extend(commands);
        }
        Ok(all)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        Ok(std::fs::write(
            file,
            serde_json::to_string_pretty(self)? + "\n",
        )?)
    }

    /// The runs that were aborted, or stopped at the cap.
    pub fn unfinished(&self) -> impl Iterator<Item = Case> {
        let stopped = self.rows.iter().filter(|row| !row.is_complete());
        stopped.map(Row::case).chain(self.aborted.iter().copied())
    }

    /// The size at which most was measured.
    pub fn main_size(&self) -> usize {
        let seeded = || {
            self.rows
                .iter()
                .map(Row::case)
                .chain(self.aborted.iter().copied())
                .filter(|case| case.workload <= Workload::Edit)
                .map(|case| case.policies)
        };
        seeded()
            .max_by_key(|size| seeded().filter(|other| other == size).count())
            .unwrap_or_default()
    }

    /// One row for each workload, size and contender: the repetition with the median time, and only
    /// the best floor.
    pub fn summary(&self) -> Vec<&Row> {
        let mut groups = BTreeMap::<_, Vec<&Row>>::new();
        for row in &self.rows {
            groups
                .entry((row.workload, row.policies, row.role, &row.contender))
                .or_default()
                .push(row);
        }
        let mut summary: Vec<&Row> = Vec::new();
        for mut rows in groups.into_values() {
            rows.sort_by(|a, b| a.time.total_cmp(&b.time));
            let row = rows[rows.len() / 2];
            match summary.last_mut() {
                Some(last)
                    if (last.workload, last.policies, Role::Floor)
                        == (row.workload, row.policies, row.role) =>
                {
                    *last = if row.time < last.time { row } else { last };
                }
                _ => summary.push(row),
            }
        }
        summary
    }
}

pub async fn median_seconds(runs: usize, mut run: impl AsyncFnMut() -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        run().await?;
        times.push(start.elapsed().as_secs_f64());
    }
    percentile(&times, 50).context("no runs")
}

/// By nearest rank.
pub fn percentile(samples: &[f64], percent: usize) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
        .get((sorted.len() * percent).div_ceil(100).checked_sub(1)?)
        .copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{report, targets};

    fn cold(role: Role, contender: &str, time: f64, approved: usize) -> Row {
        let row = json!({
            "workload": "cold", "role": role, "contender": contender, "policies": 500, "copies": 0, "time": time,
            "plans": 500, "approved": approved, "cpu": 0, "control_plane_cpu": 0, "peak_mib": 30, "calls": {},
        });
        serde_json::from_value(row).unwrap()
    }

    fn first_target(rows: Vec<Row>) -> (String, Option<f64>, bool) {
        let target = targets::all(&Results {
            rows,
            ..Results::default()
        })
        .remove(0);
        (target.what.clone(), target.measured, target.is_met())
    }

    #[test]
    fn the_median_trial_is_compared_with_the_best_floor() {
        let mut rows = [9.0, 5.0, 1.0]
            .map(|time| cold(Role::Plangate, "plangate", time, 500))
            .to_vec();
        rows.extend(
            [("a", 4.0), ("b", 2.0), ("c", 3.0)]
                .map(|(name, time)| cold(Role::Floor, name, time, 500)),
        );
        assert_eq!(
            first_target(rows),
            (
                "Cold start: time against the floor's".into(),
                Some(2.5),
                false
            )
        );
    }

    #[test]
    fn a_peer_that_did_not_finish_is_said_to_have_been_stopped() {
        let rows = vec![
            cold(Role::Plangate, "plangate", 5.0, 500),
            cold(Role::Peer, "other", 300.0, 7),
        ];
        assert_eq!(
            first_target(rows),
            (
                "Cold start: faster than other (stopped at the cap)".into(),
                Some(60.0),
                true
            )
        );
    }

    #[test]
    fn a_run_that_did_not_finish_misses_its_target() {
        let ours = |time, approved| cold(Role::Plangate, "plangate", time, approved);
        let floor = |approved| cold(Role::Floor, "floor", 4.0, approved);
        for (rows, aborted) in [
            (vec![ours(300.0, 499), floor(500)], vec![]),
            (
                vec![ours(5.0, 500), ours(5.0, 500), ours(300.0, 499), floor(500)],
                vec![],
            ),
            (vec![ours(5.0, 500), floor(499)], vec![]),
            (vec![floor(500)], vec![ours(0.0, 0).case()]),
        ] {
            let text = report::markdown(&Results {
                rows,
                aborted,
                ..Results::default()
            });
            let line = "time against the floor's | did not finish | at most 2x | **no** |";
            assert!(text.contains(line) && !text.contains("Burst"), "{text}");
        }
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let samples: Vec<_> = (1..=100).rev().map(f64::from).collect();
        assert_eq!(
            [50, 99].map(|percent| percentile(&samples, percent)),
            [Some(50.0), Some(99.0)]
        );
        assert_eq!(
            [percentile(&[7.0], 99), percentile(&[], 50)],
            [Some(7.0), None]
        );
    }
}
