//! `plangate history`: every install and upgrade, who approved it, and how it went.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use plangate_api::history::{FORMAT, History, Outcome, Record, selector};
use plangate_api::{Kind, keys};
use serde::Serialize;

use crate::inquiry::Place;
use crate::output::{Color, Report, Text, note, padded};
use crate::{files, snapshot};

#[derive(clap::Args)]
pub struct Args {
    /// Only this package's
    package: Option<String>,
    /// A dump of the history's ConfigMaps to read in place of a cluster: a file, a folder, or -
    /// for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    place: Place,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Records {
    /// Oldest first.
    records: Vec<Record>,
    #[serde(skip)]
    namespace: Option<String>,
}

pub fn history(args: &Args) -> Result<Records> {
    let place = &args.place;
    let (histories, namespace) = if args.files.is_empty() {
        let connection = place.connect()?;
        let histories = connection.histories(place.controller_namespace.as_deref())?;
        let namespace = place.namespace(Some(connection.default_namespace()));
        (histories, namespace)
    } else {
        (from_files(&args.files)?, place.namespace(None))
    };
    let is_asked = |record: &Record| {
        namespace.as_ref().is_none_or(|it| *it == record.namespace)
            && args.package.as_ref().is_none_or(|it| *it == record.package)
    };
    let mut records = Vec::new();
    for history in histories {
        for (number, record) in history.records {
            if record.is_none() {
                let name = history.meta.full_name();
                note(
                    "warning",
                    format!("record {number} of ConfigMap {name} cannot be read"),
                );
            }
            records.extend(record.filter(is_asked));
        }
    }
    records.sort_by_key(|record| record.time);
    Ok(Records { records, namespace })
}

fn from_files(paths: &[PathBuf]) -> Result<Vec<History>> {
    let mut histories = BTreeMap::new();
    for source in files::read(paths, &[keys::HISTORY])? {
        for object in &source.objects {
            if snapshot::is(object, Kind::ConfigMap)
                && object["metadata"]["labels"][keys::HISTORY] == FORMAT
            {
                let history: History =
                    snapshot::view(object).with_context(|| source.name.clone())?;
                histories.insert(history.meta.full_name(), history);
            }
        }
    }
    ensure!(
        !histories.is_empty(),
        "the files have no ConfigMap with the label {}",
        selector()
    );
    Ok(histories.into_values().collect())
}

impl Report for Records {
    /// A past failure is no news.
    fn all_is_well(&self) -> bool {
        true
    }

    fn write(&self, text: &mut Text) {
        if self.records.is_empty() {
            return match &self.namespace {
                Some(name) => text.line(format!("No history in namespace {name}; -A shows all.")),
                None => text.line("No history."),
            };
        }
        let header = ["TIME", "NAMESPACE", "FROM", "TO", "APPROVED BY", "POLICY"];
        let mut table = vec![header.map(String::from).to_vec()];
        for record in &self.records {
            table.push(vec![
                format!("{:.0}", record.time),
                record.namespace.clone(),
                record.from.clone().unwrap_or_default(),
                record.to.clone(),
                record.approved_by.as_str().into(),
                format!("{} ({})", record.policy, record.generation),
            ]);
        }
        let table = padded(&table);
        text.line(format!("{}OUTCOME", table[0]));
        for (record, cells) in self.records.iter().zip(&table[1..]) {
            let color = match record.outcome {
                Outcome::Succeeded => Color::Green,
                Outcome::Failed => Color::Red,
                Outcome::InProgress | Outcome::Unknown => Color::Yellow,
            };
            text.plain(cells)
                .colored(color, record.outcome.as_str())
                .line("");
            write_details(record, text);
        }
    }
}

fn write_details(record: &Record, text: &mut Text) {
    if let Some(revision) = &record.revision {
        text.line(format!("  revision: {revision}"));
    }
    match (&record.reason, record.expedited) {
        (Some(reason), true) => text.line(format!("  expedited: {reason}")),
        (None, true) => text.line("  expedited"),
        (Some(reason), false) => text.line(format!("  override: {reason}")),
        (None, false) => {}
    }
    for (class, changes) in record.changes.iter().flatten() {
        text.line(format!("  {class}: {changes}"));
    }
}
