//! plangate's figures against the project's targets. What was not run has no line, and
//! what did not finish misses its target.

use crate::contender::Role;
use crate::offline::{CHECK, DECIDE, DIFF_LARGE, DIFF_MEDIAN, FORMATS};
use crate::results::{Case, Results, Row, Workload};

pub struct Target {
    pub what: String,
    /// None if a run did not finish.
    pub measured: Option<f64>,
    pub limit: Limit,
    pub unit: &'static str,
}

#[derive(Clone, Copy)]
pub enum Limit {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    pub fn is_met(&self) -> bool {
        self.measured.is_some_and(|measured| match self.limit {
            Limit::AtMost(limit) => measured <= limit,
            Limit::AtLeast(limit) => measured >= limit,
        })
    }
}

#[derive(Clone, Copy)]
enum Missing {
    NotRun,
    Unfinished,
}

type Measured<T> = Result<T, Missing>;

struct Targets<'a> {
    results: &'a Results,
    rows: Vec<&'a Row>,
    size: usize,
    found: Vec<Target>,
}

pub fn all(results: &Results) -> Vec<Target> {
    let mut targets = Targets {
        results,
        rows: results.summary(),
        size: results.main_size(),
        found: Vec::new(),
    };
    targets.against_the_floor();
    targets.against_peers();
    targets.memory();
    targets.growth();
    targets.endurance();
    targets.large_bundles();
    targets.offline();
    targets.found
}

impl<'a> Targets<'a> {
    fn add(
        &mut self,
        what: impl Into<String>,
        measured: Measured<f64>,
        limit: Limit,
        unit: &'static str,
    ) {
        if !matches!(measured, Err(Missing::NotRun)) {
            self.found.push(Target {
                what: what.into(),
                measured: measured.ok(),
                limit,
                unit,
            });
        }
    }

    /// plangate must finish every repetition; of the others, one that finishes is enough.
    fn row(&self, workload: Workload, role: Role, size: usize) -> Measured<&'a Row> {
        let case = Case {
            workload,
            role,
            policies: size,
        };
        let unfinished = self.results.unfinished().any(|other| other == case);
        let finished = |row: &&Row| row.case() == case && row.is_complete();
        match self.rows.iter().copied().find(finished) {
            Some(row) if !unfinished || role != Role::Plangate => Ok(row),
            _ if unfinished => Err(Missing::Unfinished),
            _ => Err(Missing::NotRun),
        }
    }

    fn ours(&self, workload: Workload) -> Measured<&'a Row> {
        self.row(workload, Role::Plangate, self.size)
    }

    fn against_the_floor(&mut self) {
        let limits = [
            (Workload::Cold, 2.0),
            (Workload::Burst, 1.5),
            (Workload::Backlog, 1.5),
            (Workload::Single, 1.5),
        ];
        for (workload, limit) in limits {
            let ratio = ratio(
                self.ours(workload),
                self.row(workload, Role::Floor, self.size),
                |row| row.time,
            );
            self.add(
                format!("{}: time against the floor's", workload.title()),
                ratio,
                Limit::AtMost(limit),
                "x",
            );
        }
    }

    fn against_peers(&mut self) {
        let compared = |row: &&Row| {
            row.role >= Role::LiftedPeer
                && row.workload <= Workload::Backlog
                && row.policies == self.size
        };
        for peer in self
            .rows
            .iter()
            .copied()
            .filter(compared)
            .collect::<Vec<_>>()
        {
            let (ours, title) = (self.ours(peer.workload), peer.workload.title());
            let name = format!(
                "{}{}",
                peer.contender,
                if peer.settled.is_some() {
                    ""
                } else {
                    " (stopped at the cap)"
                }
            );
            let faster = Limit::AtLeast(if peer.role == Role::Peer { 10.0 } else { 2.0 });
            self.add(
                format!("{title}: faster than {name}"),
                ratio(Ok(peer), ours, |row| row.time),
                faster,
                "x",
            );
            if peer.workload == Workload::Cold {
                let memory = ratio(Ok(peer), ours, |row| row.peak_mib);
                self.add(
                    format!("{title}: less memory than {name}"),
                    memory,
                    Limit::AtLeast(5.0),
                    "x",
                );
                let requests = ratio(Ok(peer), ours, |row| row.requests() as f64);
                self.add(
                    format!("{title}: fewer requests than {name}"),
                    requests,
                    Limit::AtLeast(3.0),
                    "x",
                );
            }
        }
    }

    fn memory(&mut self) {
        let is_ours = |case: Case| {
            case.role == Role::Plangate
                && case.policies == self.size
                && case.workload != Workload::Large
        };
        let peak = if self.results.unfinished().any(is_ours) {
            Err(Missing::Unfinished)
        } else {
            let peaks = self
                .rows
                .iter()
                .filter(|row| is_ours(row.case()))
                .map(|row| row.peak_mib);
            peaks.reduce(f64::max).ok_or(Missing::NotRun)
        };
        self.add(
            "Peak memory in any workload with small bundles",
            peak,
            Limit::AtMost(40.0),
            " MiB",
        );
        let copies = ratio(
            self.ours(Workload::Cold),
            self.ours(Workload::Uncopied),
            |row| row.peak_mib,
        );
        self.add(
            "Peak memory with copied CSVs, against without",
            copies,
            Limit::AtMost(1.1),
            "x",
        );
        if let Ok(peer) = self.row(Workload::Uncopied, Role::LiftedPeer, self.size) {
            let memory = ratio(Ok(peer), self.ours(Workload::Uncopied), |row| row.peak_mib);
            self.add(
                format!("Without copies: less memory than {}", peer.contender),
                memory,
                Limit::AtLeast(5.0),
                "x",
            );
        }
    }

    fn growth(&mut self) {
        for workload in [Workload::Cold, Workload::Burst] {
            let (large, ours) = (
                self.row(workload, Role::Plangate, 10 * self.size),
                self.ours(workload),
            );
            let what = |measure| {
                format!(
                    "{}: {measure} with ten times the policies",
                    workload.title()
                )
            };
            self.add(
                what("time"),
                ratio(large, ours, |row| row.time),
                Limit::AtMost(12.0),
                "x",
            );
            self.add(
                what("memory"),
                ratio(large, ours, |row| row.peak_mib),
                Limit::AtMost(12.0),
                "x",
            );
        }
    }

    fn endurance(&mut self) {
        let of = |workload| {
            if self
                .results
                .unfinished()
                .any(|case| case.workload == workload)
            {
                return Err(Missing::Unfinished);
            }
            let row = self.rows.iter().find(|row| row.workload == workload);
            row.copied().ok_or(Missing::NotRun)
        };
        let (idle, soak) = (of(Workload::Idle), of(Workload::Soak));
        let others = idle.map(|row| {
            row.count(|call| !call.starts_with("watch ") && !call.ends_with(" leases")) as f64
        });
        self.add(
            "Idle: requests other than watches and the Lease",
            others,
            Limit::AtMost(0.0),
            "",
        );
        let growth = soak.and_then(|row| {
            let readings = &row.resident_mib;
            match (readings.last(), readings.get(readings.len() / 2)) {
                (Some(end), Some(halfway)) => Ok(end / halfway),
                _ => Err(Missing::Unfinished),
            }
        });
        self.add(
            "Soak: memory at the end, against halfway",
            growth,
            Limit::AtMost(1.05),
            "x",
        );
    }

    fn large_bundles(&mut self) {
        let row = self.ours(Workload::Large);
        let added = row.map(|row| row.peak_mib - row.resident_mib.first().unwrap_or(&0.0));
        self.add(
            "Large bundles: memory added at the peak",
            added,
            Limit::AtMost(32.0),
            " MiB",
        );
        let slowest = row.map(|row| row.p99.unwrap_or(row.time) * 1000.0);
        self.add(
            "Large bundles: slowest approval of a small one",
            slowest,
            Limit::AtMost(1000.0),
            " ms",
        );
    }

    fn offline(&mut self) {
        let offline = &self.results.offline;
        let milliseconds = |name: &str| Ok(offline.get(name).ok_or(Missing::NotRun)? * 1000.0);
        self.add(
            "Deciding and splitting a dense plan of 200 CSVs",
            milliseconds(DECIDE),
            Limit::AtMost(10.0),
            " ms",
        );
        self.add(
            "`check` on one policy",
            milliseconds(CHECK),
            Limit::AtMost(20.0),
            " ms",
        );
        self.add(
            "`diff` on the median real upgrade",
            milliseconds(DIFF_MEDIAN),
            Limit::AtMost(50.0),
            " ms",
        );
        self.add(
            "`diff` on two bundles of 6.5 MiB",
            milliseconds(DIFF_LARGE),
            Limit::AtMost(1000.0),
            " ms",
        );
        for format in FORMATS {
            let [explain, parse] =
                ["explain", "parse"].map(|step| milliseconds(&format!("{step} {format}")));
            if let (Ok(explain), Ok(parse)) = (explain, parse) {
                let what = format!(
                    "`explain` on 50 MB of {} ({explain:.0} ms), against parsing it",
                    format.to_uppercase()
                );
                self.add(what, Ok(explain / parse), Limit::AtMost(2.0), "x");
            }
        }
    }
}

fn ratio(
    over: Measured<&Row>,
    under: Measured<&Row>,
    measure: impl Fn(&Row) -> f64,
) -> Measured<f64> {
    if matches!(under, Err(Missing::NotRun)) {
        return Err(Missing::NotRun);
    }
    Ok(measure(over?) / measure(under?))
}
