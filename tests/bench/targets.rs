//! plangate's figures against the project's targets. What was not measured has no line.

use crate::contender::Role;
use crate::offline::{CHECK, DECIDE, FORMATS};
use crate::results::{Results, Row, Workload};

pub struct Target {
    pub what: String,
    pub measured: f64,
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
        match self.limit {
            Limit::AtMost(limit) => self.measured <= limit,
            Limit::AtLeast(limit) => self.measured >= limit,
        }
    }
}

struct Targets<'a> {
    rows: Vec<&'a Row>,
    size: usize,
    found: Vec<Target>,
}

pub fn all(results: &Results) -> Vec<Target> {
    let mut targets = Targets {
        rows: results.summary(),
        size: results.main_size(),
        found: Vec::new(),
    };
    targets.against_the_floor();
    targets.against_peers();
    targets.memory();
    targets.growth();
    targets.endurance();
    targets.offline(results);
    targets.found
}

impl<'a> Targets<'a> {
    fn add(
        &mut self,
        what: impl Into<String>,
        measured: Option<f64>,
        limit: Limit,
        unit: &'static str,
    ) {
        self.found.extend(measured.map(|measured| Target {
            what: what.into(),
            measured,
            limit,
            unit,
        }));
    }

    fn row(&self, workload: Workload, role: Role, size: usize) -> Option<&'a Row> {
        let wanted = |row: &&Row| {
            (row.workload, row.role, row.policies) == (workload, role, size) && row.is_complete()
        };
        self.rows.iter().copied().find(wanted)
    }

    fn ours(&self, workload: Workload) -> Option<&'a Row> {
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
                ratio(Some(peer), ours, |row| row.time),
                faster,
                "x",
            );
            if peer.workload == Workload::Cold {
                let memory = ratio(Some(peer), ours, |row| row.peak_mib);
                self.add(
                    format!("{title}: less memory than {name}"),
                    memory,
                    Limit::AtLeast(5.0),
                    "x",
                );
                let requests = ratio(Some(peer), ours, |row| row.requests() as f64);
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
        let ours = self
            .rows
            .iter()
            .filter(|row| row.role == Role::Plangate && row.policies == self.size);
        self.add(
            "Peak memory in any workload",
            ours.map(|row| row.peak_mib).reduce(f64::max),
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
        if let Some(peer) = self.row(Workload::Uncopied, Role::LiftedPeer, self.size) {
            let memory = ratio(Some(peer), self.ours(Workload::Uncopied), |row| {
                row.peak_mib
            });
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
            self.rows
                .iter()
                .copied()
                .find(|row| row.workload == workload)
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
            Some(row.resident_mib.last()? / row.resident_mib.get(row.resident_mib.len() / 2)?)
        });
        self.add(
            "Soak: memory at the end, against halfway",
            growth,
            Limit::AtMost(1.05),
            "x",
        );
    }

    fn offline(&mut self, results: &Results) {
        let milliseconds = |name: &str| results.offline.get(name).map(|seconds| seconds * 1000.0);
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
        for format in FORMATS {
            let times = milliseconds(&format!("explain {format}"))
                .zip(milliseconds(&format!("parse {format}")));
            if let Some((explain, parse)) = times {
                let what = format!(
                    "`explain` on 50 MB of {} ({explain:.0} ms), against parsing it",
                    format.to_uppercase()
                );
                self.add(what, Some(explain / parse), Limit::AtMost(2.0), "x");
            }
        }
    }
}

fn ratio(over: Option<&Row>, under: Option<&Row>, measure: impl Fn(&Row) -> f64) -> Option<f64> {
    Some(measure(over?) / measure(under?))
}
