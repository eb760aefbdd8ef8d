//! The benchmark: plangate beside a bare client and other controllers, on a real control plane.
//! Linux only.
//!
//! A [`fleet`] is seeded once; each contender gets a copy of it as a [`testbed`], on which a
//! [`trial`] measures the [`workloads`]. docs/performance.md has the method.

mod baseline;
mod chart;
mod commands;
mod contender;
mod endurance;
mod fleet;
mod floor;
mod large;
mod offline;
mod report;
mod results;
mod schedule;
mod seed;
mod setting;
mod targets;
mod testbed;
mod trial;
mod usage;
mod wire;
mod workloads;

use std::path::PathBuf;

use clap::Parser;
use plangate_tests::Result;

use crate::results::Results;

#[derive(Parser)]
enum Command {
    /// Measure, and print the tables
    Run(Box<schedule::Args>),
    /// Rewrite the tables and the chart of docs/performance.md from files of results
    Publish {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    #[command(hide = true)]
    Floor(floor::Args),
    #[command(hide = true)]
    Parse { file: PathBuf },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(args) => schedule::run(*args).await,
        Command::Publish { files } => report::publish(&Results::read(&files)?),
        Command::Parse { file } => offline::parse(&file),
        Command::Floor(args) => floor::run(args).await,
    }
}
