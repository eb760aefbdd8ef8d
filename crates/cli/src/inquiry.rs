//! Which cluster or dump a command asks about, and the reading of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use futures::StreamExt;
use jiff::Timestamp;
use plangate_k8s::upgrade::{Inspected, LastPlan, Objects, Stop, inspect};
use plangate_resolver::{Inspection, Obstacle, Upgrade};

use crate::cluster::Connection;
use crate::dump::Dump;
use crate::files::{self, Source};
use crate::judged::Question;
use crate::snapshot::{self, Snapshot};

const INSPECTIONS_AT_ONCE: usize = 16;

#[derive(Args)]
pub struct Inquiry {
    /// Policies that replace the cluster's, or a dump to read in place of a cluster: a file, a
    /// folder, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// The controller's flag of this name, if it is set
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    operator_policy_default_namespace: Option<String>,
    /// The controller's flag of this name [default: what its Lease says]
    #[arg(long, value_name = "COUNT")]
    max_concurrent_upgrades: Option<usize>,
}

#[derive(Args)]
pub struct Place {
    /// The operators' namespace [default: the context's, or all with -f]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// All namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The controller's own namespace, which has the history and whose pause applies everywhere
    /// [default: that of its Lease, or plangate]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    pub controller_namespace: Option<String>,
}

impl Place {
    pub fn connect(&self) -> Result<Connection> {
        Connection::open(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    /// `None` for all. `fallback` is for when neither `-n` nor `-A` is given.
    pub fn namespace(&self, fallback: Option<&str>) -> Option<String> {
        let namespace = self.namespace.as_deref().or(fallback);
        namespace
            .filter(|_| !self.all_namespaces)
            .map(str::to_owned)
    }
}

/// It becomes part of a request's path.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = plangate_policy::is_dns_name(text) && !text.contains('.');
    valid
        .then(|| text.to_owned())
        .ok_or("a namespace's name has lowercase letters, digits and hyphens")
}

pub struct Gathered {
    pub snapshot: Snapshot,
    pub question: Question,
    /// `None` for a dump.
    connection: Option<Connection>,
    /// Freeing a large dump value by value takes about as long as parsing it, and the process is
    /// about to end.
    sources: &'static [Source],
}

impl Inquiry {
    pub fn gather(&self, at: Option<Timestamp>) -> Result<Gathered> {
        let sources = files::read(&self.files, &snapshot::CLUES)?.leak();
        let (place, limit) = (&self.place, self.max_concurrent_upgrades);
        let mut namespace = place.namespace(None);
        let (mut snapshot, connection) = if snapshot::is_dump(sources) {
            (Snapshot::from_dump(sources)?, None)
        } else {
            let connection = place.connect()?;
            if self.files.is_empty() {
                namespace = place.namespace(Some(connection.default_namespace()));
            }
            let snapshot = connection.snapshot(namespace.as_deref(), sources, limit)?;
            (snapshot, Some(connection))
        };
        snapshot.limit = limit.or(snapshot.limit).filter(|limit| *limit > 0);
        let own_namespace = place
            .controller_namespace
            .clone()
            .or(snapshot.own_namespace.take());
        snapshot.own_namespace = own_namespace.or(Some("plangate".into()));
        let question = Question {
            namespace,
            at: at.unwrap_or_else(Timestamp::now),
            default_namespace: self.operator_policy_default_namespace.clone(),
        };
        Ok(Gathered {
            snapshot,
            question,
            connection,
            sources,
        })
    }
}

impl Gathered {
    /// Makes the inspections that the controller would. One that passes can call for those of its
    /// dependencies.
    pub fn with_inspections(mut self) -> Result<Self> {
        if !self
            .snapshot
            .inventory
            .plans
            .iter()
            .any(|plan| plan.awaits_approval())
        {
            return Ok(self);
        }
        loop {
            let mut needs = BTreeSet::new();
            self.snapshot.judge(&self.question, |_, _, evaluation| {
                needs.extend(evaluation.decision.needs.iter().cloned());
            });
            if needs.is_empty() {
                return Ok(self);
            }
            let needs = Vec::from_iter(needs);
            let outcomes = self.inspect(&needs, |inspected| inspected.findings)?;
            for (upgrade, outcome) in needs.into_iter().zip(outcomes) {
                self.snapshot
                    .inspections
                    .insert(upgrade.key.clone(), Inspection { upgrade, outcome });
            }
        }
    }

    /// For each upgrade, what `keep` leaves of its inspection.
    pub fn inspect<T>(
        &self,
        upgrades: &[Upgrade],
        keep: fn(Inspected) -> T,
    ) -> Result<Vec<Result<T, Obstacle>>> {
        if let Some(connection) = &self.connection {
            let objects = connection.objects_for_upgrades();
            return Ok(connection.block_on(inspect_all(&objects, upgrades, keep)));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        Ok(runtime.block_on(inspect_all(&Dump::new(self.sources), upgrades, keep)))
    }
}

async fn inspect_all<T>(
    objects: &impl Objects,
    upgrades: &[Upgrade],
    keep: fn(Inspected) -> T,
) -> Vec<Result<T, Obstacle>> {
    let last_plan = LastPlan::default();
    let one = async |upgrade| match inspect(objects, &last_plan, upgrade).await {
        Ok(inspected) => Ok(keep(inspected)),
        Err(Stop::Obstacle(obstacle)) => Err(obstacle),
        Err(Stop::NoRoom) => Err(Obstacle::Content(plangate_bundle::Error::BundleTooLarge)),
    };
    futures::stream::iter(upgrades)
        .map(one)
        .buffered(INSPECTIONS_AT_ONCE)
        .collect()
        .await
}
