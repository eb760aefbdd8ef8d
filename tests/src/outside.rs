//! Other people's files, which are not in the repository. `docs/testing.md` lists them.

use std::path::PathBuf;
use std::{env, fmt};

use anyhow::{Result, ensure};

use crate::tools::repository;

const VARIABLE: &str = "PLANGATE_OUTSIDE";

/// The error for which a test is listed as ignored instead of failed.
#[derive(Debug)]
pub(crate) struct NotProvided(String);

impl fmt::Display for NotProvided {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "needs {} from {VARIABLE}, which is not set", self.0)
    }
}

impl std::error::Error for NotProvided {}

/// Cargo runs tests in their crate's folder, so a relative path is taken from the checkout's root.
pub(crate) fn folder() -> Option<PathBuf> {
    let folder = env::var_os(VARIABLE).filter(|folder| !folder.is_empty())?;
    Some(repository().join(folder))
}

/// A file or folder in `PLANGATE_OUTSIDE`.
///
/// A [`Suite::plain`](crate::Suite::plain) test that passes the error on is ignored if the variable
/// is not set, and fails if the path is missing. A scenario gets the same from
/// [`Scenario::needs`](crate::Scenario::needs), before a cluster is started for it.
pub fn outside(path: &str) -> Result<PathBuf> {
    let folder = folder().ok_or_else(|| NotProvided(path.to_owned()))?;
    let path = folder.join(path);
    ensure!(
        path.exists(),
        "{VARIABLE} is set, but {} is missing",
        path.display()
    );
    Ok(path)
}

/// The policies from public repositories, each of which `tests/corpus.tsv` names.
pub fn corpus_files() -> Result<Vec<PathBuf>> {
    outside("corpus/policies")?;
    let rows = include_str!("../corpus.tsv").lines().skip(1);
    rows.filter_map(|row| row.split_once('\t'))
        .map(|(file, _)| outside(&format!("corpus/policies/{file}")))
        .collect()
}
