//! `bench run`: which trials are made, in which order.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use plangate_tests::*;

use crate::contender::{Contender, Role};
use crate::fleet::Fleet;
use crate::results::{Case, Results, Row, Workload};
use crate::testbed::Testbed;
use crate::trial::Trial;
use crate::{chart, commands, large, offline, report, seed, setting};

#[derive(clap::Args)]
pub struct Args {
    /// What to run. Every workload on a seeded cluster begins with a cold start
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "cold,burst,backlog,single,edit,uncopied,templated,fresh,crowded,split,large,idle,soak,offline,commands"
    )]
    workloads: Vec<Workload>,
    /// Numbers of policies
    #[arg(long, value_delimiter = ',', default_value = "50,500,5000", value_parser = positive())]
    sizes: Vec<usize>,
    /// The size at which peers run, and the workloads that have one size only [default: 500, or
    /// else the first size]
    #[arg(long, value_parser = positive())]
    main_size: Option<usize>,
    /// The number of policies in the workload `fresh`
    #[arg(long, default_value_t = 50, value_parser = positive())]
    fresh_size: usize,
    /// Copied CSVs of 100 kB
    #[arg(long, default_value_t = 2000)]
    copies: usize,
    /// Who runs
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "floor,plangate,baseline,lifted-peer,peer"
    )]
    only: Vec<Role>,
    /// Trials of the floor and of plangate at the main size; the median counts
    #[arg(long, default_value_t = 1, value_parser = positive())]
    repeat: usize,
    /// Plans in the workload `single`; `edit` has a fifth as many
    #[arg(long, default_value_t = 100, value_parser = positive())]
    samples: usize,
    /// The floor runs with each of these at the main size, where its best counts, and with the
    /// first elsewhere
    #[arg(long, value_delimiter = ',', default_value = "24,64", value_parser = positive())]
    floor_in_flight: Vec<usize>,
    /// The longest wait for a workload's approvals, and again for its status
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    cap: u64,
    /// How long `idle` lasts; `soak` lasts twice as long
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    duration: u64,
    /// Another build of plangate, which runs after each trial of this one and is compared with it
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Another OperatorPolicy controller: words between spaces. It gets KUBECONFIG, WATCH_NAMESPACE
    /// and every right
    #[arg(long, value_name = "COMMAND LINE", requires = "peer_crd")]
    peer: Vec<String>,
    /// As --peer, for a command line that lifts its client's rate limit
    #[arg(long, value_name = "COMMAND LINE", requires = "peer_crd")]
    lifted_peer: Vec<String>,
    /// CRDs that the peers need, their OperatorPolicy's among them
    #[arg(long, value_name = "FILE")]
    peer_crd: Vec<PathBuf>,
    /// The peers' version, for the record
    #[arg(long, default_value = "not given", value_name = "TEXT")]
    peer_version: String,
    /// Where seeded clusters are kept between runs
    #[arg(long, default_value = "target/bench/seeds", value_name = "FOLDER")]
    seeds: PathBuf,
    /// Where the results go; a table (.md) and a chart (.svg) are written beside them
    #[arg(long, default_value = "target/bench/results.json", value_name = "FILE")]
    out: PathBuf,
}

fn positive() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=100_000).into()
}

struct Run {
    args: Args,
    results: Results,
    failures: usize,
}

pub async fn run(args: Args) -> Result<()> {
    args.out.parent().map(std::fs::create_dir_all).transpose()?;
    let mut run = Run {
        args,
        results: Results::default(),
        failures: 0,
    };
    let trials = run.args.trials()?;
    run.results.setting = setting::describe(
        trials.iter().map(|(.., contender)| contender),
        &run.args.peer_version,
    )
    .await?;
    for (workload, fleet, contender) in trials {
        let (workloads, earlier) = (run.args.sequence(workload, fleet), run.results.rows.len());
        if let Err(error) = run.trial(&workloads, fleet, &contender).await {
            eprintln!("{} failed with {fleet:?}: {error:#}", contender.name);
            run.failures += 1;
        }
        for &workload in &workloads[run.results.rows.len() - earlier..] {
            run.results.aborted.push(Case {
                workload,
                role: contender.role,
                policies: fleet.size,
            });
        }
    }
    if run.args.wants(Workload::Offline) {
        run.results.offline = offline::measure(&plangate()?).await?;

        if let Some(binary) = &run.args.baseline {
            run.results.baseline.get_or_insert_default().offline = offline::measure(binary).await?;
        }
    }
    if run.args.wants(Workload::Commands) {
        for &size in &run.args.sizes {
            let fleet = Fleet {
                size,
                copies: run.args.copies,
                crowded: false,
            };
            let (testbed, _) = run
                .args
                .testbed(Workload::Commands, fleet, &Contender::plangate(false)?)
                .await?;
            run.results
                .commands
                .insert(size, commands::measure(&testbed, &plangate()?).await?);
            if let Some(binary) = &run.args.baseline {
                let baseline = run.results.baseline.get_or_insert_default();
                baseline
                    .commands
                    .insert(size, commands::measure(&testbed, binary).await?);
            }
        }
    }
    let tables = report::markdown(&run.results);
    run.results.write(&run.args.out)?;
    std::fs::write(run.args.out.with_extension("md"), &tables)?;
    std::fs::write(
        run.args.out.with_extension("svg"),
        chart::draw(&run.results),
    )?;
    println!("{tables}");
    ensure!(run.failures == 0, "{} trials failed", run.failures);
    Ok(())
}

impl Args {
    fn wants(&self, workload: Workload) -> bool {
        self.workloads.contains(&workload)
    }

    fn main_size(&self) -> usize {
        self.main_size.unwrap_or(if self.sizes.contains(&500) {
            500
        } else {
            self.sizes[0]
        })
    }

    /// Each is named by the workload that it begins with, and has a cluster of its own.
    fn trials(&self) -> Result<Vec<(Workload, Fleet, Contender)>> {
        let plangate = Contender::plangate(false)?;
        let floors = self
            .floor_in_flight
            .iter()
            .map(|limit| Contender::floor(*limit))
            .collect::<Result<Vec<_>>>()?;
        let lines = self.lifted_peer.iter().map(|line| (Role::LiftedPeer, line));
        let lines = lines.chain(self.peer.iter().map(|line| (Role::Peer, line)));
        let peers = lines
            .map(|(role, line)| Contender::peer(role, line, &self.peer_crd))
            .collect::<Result<Vec<_>>>()?;
        let ours = [floors[0].clone(), plangate.clone()];
        let everyone = [&ours[..], &peers].concat();
        let lifted = peers
            .iter()
            .filter(|peer| peer.role == Role::LiftedPeer)
            .cloned();
        let unthrottled: Vec<_> = [plangate.clone()].into_iter().chain(lifted).collect();
        let round = [floors, vec![plangate.clone()]].concat();
        let repeated = [vec![round; self.repeat].concat(), peers].concat();

        let main = Fleet {
            size: self.main_size(),
            copies: self.copies,
            crowded: false,
        };
        let mut groups = Vec::new();
        if self
            .workloads
            .iter()
            .any(|workload| *workload <= Workload::Edit)
        {
            let contenders = |size| {
                if size == main.size {
                    repeated.clone()
                } else {
                    ours.to_vec()
                }
            };
            groups.extend(
                self.sizes
                    .iter()
                    .map(|&size| (Workload::Cold, Fleet { size, ..main }, contenders(size))),
            );
        }
        let crowded = Fleet {
            size: 100,
            copies: 0,
            crowded: true,
        };
        let others = [
            (
                Workload::Uncopied,
                Fleet { copies: 0, ..main },
                unthrottled.clone(),
            ),
            (
                Workload::Templated,
                Fleet { copies: 0, ..main },
                unthrottled,
            ),
            (
                Workload::Fresh,
                Fleet {
                    size: self.fresh_size,
                    copies: 0,
                    crowded: false,
                },
                everyone.clone(),
            ),
            (Workload::Crowded, crowded, everyone),
            (Workload::Split, crowded, vec![plangate.clone()]),
            (
                Workload::Large,
                Fleet {
                    size: self.fresh_size,
                    copies: 0,
                    crowded: false,
                },
                vec![plangate],
            ),
            (Workload::Idle, main, vec![Contender::plangate(true)?]),
            (
                Workload::Soak,
                Fleet { copies: 0, ..main },
                vec![Contender::plangate(true)?],
            ),
        ];
        groups.extend(
            others
                .into_iter()
                .filter(|(workload, ..)| self.wants(*workload)),
        );
        let mut trials = Vec::new();
        for (workload, fleet, contenders) in groups {
            for contender in contenders {
                let baseline = match &self.baseline {
                    Some(binary) if contender.role == Role::Plangate => {
                        Some(contender.as_baseline(binary))
                    }
                    _ => None,
                };
                trials.push((workload, fleet, contender));
                trials.extend(baseline.map(|baseline| (workload, fleet, baseline)));
            }
        }
        trials.retain(|(.., contender)| self.only.contains(&contender.role));
        Ok(trials)
    }

    /// The workloads of one trial. After a cold start, others run on the same process.
    fn sequence(&self, first: Workload, fleet: Fleet) -> Vec<Workload> {
        let mut workloads = Vec::new();
        if first == Workload::Cold {
            workloads.push(Workload::Burst);
            if fleet.size == self.main_size() {
                workloads.extend([Workload::Backlog, Workload::Single, Workload::Edit]);
            }
        }
        workloads.retain(|workload| self.wants(*workload));
        workloads.insert(0, first);
        workloads
    }

    /// With the command that starts the contender.
    async fn testbed(
        &self,
        workload: Workload,
        fleet: Fleet,
        contender: &Contender,
    ) -> Result<(Testbed, Command)> {
        let cap = Duration::from_secs(self.cap);
        let (testbed, command) = match workload {
            Workload::Fresh => Testbed::empty(fleet, contender, cap).await?,
            _ => {
                Testbed::seeded(
                    fleet,
                    &seed::data(fleet, &self.seeds).await?,
                    contender,
                    cap,
                )
                .await?
            }
        };
        match workload {
            Workload::Templated => testbed.move_pins_to_config_maps().await?,
            Workload::Split => testbed.hold_one_and_split().await?,
            Workload::Large => large::install(&testbed.cluster, self.main_size()).await?,
            _ => {}
        }
        Ok((testbed, command))
    }
}

impl Run {
    async fn trial(
        &mut self,
        workloads: &[Workload],
        fleet: Fleet,
        contender: &Contender,
    ) -> Result<()> {
        let (trial, start) =
            Trial::launch(self.args.testbed(workloads[0], fleet, contender).await?).await?;
        let (duration, samples) = (Duration::from_secs(self.args.duration), self.args.samples);
        for &workload in workloads {
            let row = match workload {
                Workload::Idle => trial.idle(&start, duration).await?,
                Workload::Soak => trial.soak(&start, 2 * duration).await?,
                Workload::Fresh => trial.fresh().await?,
                Workload::Large => {
                    trial
                        .beside_large_bundles(&start, self.args.main_size())
                        .await?
                }
                Workload::Burst => trial.burst().await?,
                Workload::Backlog => trial.backlog().await?,
                Workload::Single => trial.single(samples).await?,
                Workload::Edit => trial.edit(samples.div_ceil(5)).await?,
                _ => trial.cold(workload, &start).await?,
            };
            if !self.record(row)? {
                break;
            }
        }
        Ok(())
    }

    /// Saves a row, and says whether the contender is ready for more.
    fn record(&mut self, row: Row) -> Result<bool> {
        eprintln!("{}\n    {:?}", report::line(&row), row.calls);
        let settled = row.settled.is_some();
        self.results.rows.push(row);
        self.results.write(&self.args.out)?;
        Ok(settled)
    }
}
