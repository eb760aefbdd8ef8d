//! The `plangate` binary: the controller, and the commands for people.

mod adopt;
mod answers;
mod authored;
mod check;
mod cluster;
mod commands;
mod diff;
mod dump;
mod explain;
mod files;
mod history;
mod inquiry;
mod judged;
mod output;
mod run;
mod snapshot;
mod status;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Approves OLM InstallPlans by policy
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 all is well, 1 something is held or invalid, 2 the call or its \
                  input could not be read."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    ForPeople(Box<commands::Command>),
    /// Show what an upgrade changes: permissions, CRDs, webhooks, requirements and images
    Diff(Box<diff::Args>),
    /// Run the controller
    Run(Box<run::Args>),
    /// Print the OperatorPolicy CustomResourceDefinition
    Crd,
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(plangate completion bash)")]
    Completion { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let mut definition = Cli::command();
    if std::env::args_os()
        .next()
        .is_some_and(|program| std::path::Path::new(&program).ends_with("kubectl-plangate"))
    {
        definition = definition.bin_name("kubectl plangate");
    }
    let cli = Cli::from_arg_matches(&definition.get_matches()).unwrap_or_else(|error| error.exit());
    let failure = if matches!(cli.command, Command::Run(_)) {
        ExitCode::FAILURE
    } else {
        ExitCode::from(2)
    };
    execute(cli.command).unwrap_or_else(|error| {
        output::note("error", format_args!("{error:#}"));
        failure
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::ForPeople(command) => return command.run(),
        Command::Diff(args) => return diff::run(&args),
        Command::Run(args) => run::run(*args)?,
        Command::Crd => output::emit(plangate_api::yaml::print(&plangate_api::crd())?)?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "plangate", &mut script);
            output::emit(script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
