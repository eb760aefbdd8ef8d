//! The `plangate` binary.

mod run;

use clap::{Parser, Subcommand};

/// Approves OLM InstallPlans by policy
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller
    Run(Box<run::Args>),
    /// Print the OperatorPolicy CustomResourceDefinition
    Crd,
}

fn main() -> anyhow::Result<()> {
    match Cli::parse().command {
        Command::Run(args) => run::run(*args)?,
        Command::Crd => print!("{}", plangate_api::yaml::print(&plangate_api::crd())?),
    }
    Ok(())
}
