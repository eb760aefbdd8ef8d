//! The benchmark: plangate beside a bare client and other controllers, on a real control plane. Linux only.
//!
//! A [`fleet`] is seeded once; each contender gets a copy of it as a [`stage`], on which a [`trial`] measures the
//! [`workloads`]. docs/performance.md has the method.

mod contender;
mod fleet;
mod floor;
mod report;
mod results;
mod schedule;
mod seed;
mod stage;
mod trial;
mod usage;
mod wire;
mod workloads;

use clap::Parser;
use plangate_tests::Result;

#[derive(Parser)]
enum Command {
    /// Measure, and print the tables
    Run(Box<schedule::Args>),
    #[command(hide = true)]
    Floor(floor::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(args) => schedule::run(*args).await,
        Command::Floor(args) => floor::run(args).await,
    }
}
