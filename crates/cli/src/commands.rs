//! The commands for people: their arguments, and what each gathers and prints. None writes to a
//! cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand, ValueHint};
use jiff::Timestamp;
use plangate_api::yaml;
use serde_json::json;

use crate::cluster::Connection;
use crate::judged::Question;
use crate::output::{self, Format};
use crate::snapshot::{self, Snapshot};
use crate::{adopt, authored, check, explain, files, status};

#[derive(Subcommand)]
pub enum Command {
    /// List every Subscription, with its policy, its versions and why it waits
    #[command(after_help = "Examples:
  plangate status -A
  plangate status -n openshift-operators -o json
  plangate status -f must-gather/")]
    Status(Inquiry),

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
    },

    /// Validate the policies in files, with no cluster
    #[command(after_help = "Examples:
  plangate check -f policies/
  kustomize build . | plangate check -f -")]
    Check {
        /// A file, a folder, or - for standard input; may be repeated
        #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
        files: Vec<PathBuf>,
        /// Print data instead of text
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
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
    },
}

#[derive(Args)]
pub struct Inquiry {
    /// Policies that replace the cluster's, or a dump to read in place of a cluster: a file, a
    /// folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// The operators' namespace [default: the context's, or all with -f]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// All namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print data instead of text
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The controller's own namespace, whose pause applies everywhere [default: that of its Lease,
    /// or plangate]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    controller_namespace: Option<String>,
    /// The controller's flag of this name, if it is set
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    operator_policy_default_namespace: Option<String>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    text.parse()
        .map_err(|_| "write a date, a time and an offset, as in 2030-01-05T22:00:00Z")
}

/// It becomes part of a request's path.
fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = plangate_policy::is_dns_name(text) && !text.contains('.');
    valid
        .then(|| text.to_owned())
        .ok_or("a namespace's name has lowercase letters, digits and hyphens")
}

impl Inquiry {
    fn gather(&self, at: Option<Timestamp>) -> Result<(Snapshot, Question)> {
        let sources = files::read(&self.files, &snapshot::CLUES)?;
        let mut namespace = if self.all_namespaces {
            None
        } else {
            self.namespace.clone()
        };
        let mut snapshot = if snapshot::is_dump(&sources) {
            Snapshot::from_dump(&sources)?
        } else {
            let connection = Connection::open(self.kubeconfig.as_deref(), self.context.as_deref())?;
            if namespace.is_none() && !self.all_namespaces && self.files.is_empty() {
                namespace = Some(connection.default_namespace().to_owned());
            }
            connection.snapshot(namespace.as_deref(), &sources)?
        };
        // Freeing a large dump value by value takes about as long as parsing it, and the process is
        // about to end.
        std::mem::forget(sources);
        let own_namespace = self
            .controller_namespace
            .clone()
            .or(snapshot.own_namespace.take());
        snapshot.own_namespace = own_namespace.or(Some("plangate".into()));
        let default_namespace = self.operator_policy_default_namespace.clone();
        Ok((
            snapshot,
            Question {
                namespace,
                at: at.unwrap_or_else(Timestamp::now),
                default_namespace,
            },
        ))
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Status(inquiry) => {
                let (mut snapshot, question) = inquiry.gather(None)?;
                output::print(&status::status(&mut snapshot, &question), inquiry.output)
            }
            Self::Explain { name, at, inquiry } => {
                let (mut snapshot, question) = inquiry.gather(at)?;
                output::print(
                    &explain::explain(&mut snapshot, &question, name.as_deref()),
                    inquiry.output,
                )
            }
            Self::Check { files, output } => output::print(
                &check::check(&files::read(&files, &authored::CLUES)?),
                output,
            ),
            Self::Adopt {
                policy_namespace,
                inquiry,
            } => {
                let (mut snapshot, question) = inquiry.gather(None)?;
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
                output::emit(match inquiry.output {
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
