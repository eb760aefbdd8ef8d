//! The commands for people: their arguments, and what each gathers and prints. None writes to a
//! cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use plangate_api::yaml;
use serde_json::json;

use crate::inquiry::{Gathered, Inquiry, namespace};
use crate::output::{self, Format};

use crate::{adopt, authored, check, explain, files, history, status};

#[derive(Subcommand)]
pub enum Command {
    /// List every Subscription, with its policy, its versions and why it waits
    #[command(after_help = "Examples:
  plangate status -A
  plangate status -n openshift-operators -o json
  plangate status -f must-gather/")]
    Status {
        #[command(flatten)]
        inquiry: Inquiry,
        #[command(flatten)]
        output: Output,
    },

    /// Show each waiting InstallPlan: its CSVs, their verdicts, and what would release a hold
    #[command(after_help = "Examples:
  plangate explain -n openshift-operators
  plangate explain -f policies/                     What would merging these policies approve?
  plangate explain -A --at 2030-01-05T22:00:00Z     What will be approved then?
  kubectl get subscriptions.operators.coreos.com,installplans,csv,oppol -A -o json | plangate \
                            explain -f -")]
    Explain {
        /// Only the plans with this name, or with a CSV, package or Subscription of this name
        name: Option<String>,
        /// Ask about another moment, such as 2030-01-05T22:00:00Z or 2030-01-05T23:00+01:00
        #[arg(long, value_name = "TIME", value_parser = moment)]
        at: Option<Timestamp>,
        #[command(flatten)]
        inquiry: Inquiry,
        #[command(flatten)]
        output: Output,
    },

    /// List the installs and upgrades so far: who approved each, why, and how it went
    #[command(after_help = "Examples:
  plangate history -A
  plangate history cert-manager -n operators -o json")]
    History {
        #[command(flatten)]
        args: history::Args,
        #[command(flatten)]
        output: Output,
    },

    /// Validate the policies in files, with no cluster
    #[command(after_help = "Examples:
  plangate check -f policies/
  kustomize build . | plangate check -f -")]
    Check {
        /// A file, a folder, or - for standard input; may be repeated
        #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        output: Output,
    },

    /// Print a policy for each ungoverned Subscription; applying them installs and upgrades nothing
    #[command(after_help = "Examples:
  plangate adopt -A > policies.yaml
  plangate adopt -n openshift-operators --policy-namespace policies | kubectl apply -f -")]
    Adopt {
        /// Where the policies go [default: each beside its Subscription]
        #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
        policy_namespace: Option<String>,
        #[command(flatten)]
        inquiry: Inquiry,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
pub struct Output {
    /// Print data instead of text
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    format: Option<Format>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    text.parse()
        .map_err(|_| "write a date, a time and an offset, as in 2030-01-05T22:00:00Z")
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Status { inquiry, output } => {
                let Gathered {
                    mut snapshot,
                    question,
                    ..
                } = inquiry.gather(None)?.with_inspections()?;
                output::print(&status::status(&mut snapshot, &question), output.format)
            }
            Self::Explain {
                name,
                at,
                inquiry,
                output,
            } => {
                let Gathered {
                    mut snapshot,
                    question,
                    ..
                } = inquiry.gather(at)?.with_inspections()?;
                output::print(
                    &explain::explain(&mut snapshot, &question, name.as_deref()),
                    output.format,
                )
            }
            Self::History { args, output } => {
                output::print(&history::history(&args)?, output.format)
            }
            Self::Check { files, output } => output::print(
                &check::check(&files::read(&files, &authored::CLUES)?),
                output.format,
            ),
            Self::Adopt {
                policy_namespace,
                inquiry,
                output,
            } => {
                let Gathered {
                    mut snapshot,
                    question,
                    ..
                } = inquiry.gather(None)?;
                let adoption = adopt::adopt(&mut snapshot, &question, policy_namespace.as_deref());
                for warning in &adoption.warnings {
                    output::note("warning", warning);
                }
                if adoption.policies.is_empty() {
                    let place = question
                        .namespace
                        .map(|name| format!(" in namespace {name}; -A looks in all"));
                    output::note(
                        "note",
                        format!("nothing to adopt{}", place.unwrap_or_default()),
                    );
                }
                output::emit(match output.format {
                    Some(Format::Json) => output::json(
                        &json!({"apiVersion": "v1", "kind": "List", "items": adoption.policies}),
                    )?,
                    _ => adoption
                        .policies
                        .iter()
                        .map(yaml::print)
                        .collect::<Result<Vec<_>, _>>()?
                        .join("---\n"),
                })?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
