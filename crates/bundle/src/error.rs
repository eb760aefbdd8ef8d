//! Why a bundle's content cannot be read.

use plangate_api::text::{cut, printable};

use crate::limits;

/// Its message is one short, printable line, whatever the bundle holds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the bundle is larger than {} MiB once decoded", limits::BUNDLE_MIB)]
    BundleTooLarge,
    #[error("{file} is larger than {} MiB once decoded", limits::FILE_MIB)]
    FileTooLarge { file: String },
    #[error("the bundle has more than {} files", limits::FILES)]
    TooManyFiles,
    #[error("{file} has more than {} keys and list items", limits::FILE_ENTRIES)]
    TooManyEntries { file: String },
    #[error(
        "the bundle has more than {} single permissions and webhook rules",
        limits::COMBINATIONS
    )]
    TooManyCombinations,
    #[error("{file} cannot be read as YAML or JSON: {cause}")]
    Syntax { file: String, cause: String },
    /// An object or its encoding is malformed.
    #[error("{what} cannot be read: {cause}")]
    Unreadable { what: String, cause: String },
    #[error("there is no ClusterServiceVersion among the manifests")]
    NoCsv,
    #[error("there is more than one ClusterServiceVersion among the manifests")]
    SeveralCsvs,
    /// The ConfigMap is empty, or has another CSV. OLM would fail on the plan.
    #[error("the ConfigMap does not hold {csv}")]
    Gone { csv: String },
    /// The plan is not about this CSV, or OLM has not unpacked its bundle yet.
    #[error("the InstallPlan has no steps for {csv}")]
    NoSteps { csv: String },
    #[error("the steps for {csv} take their content from different places")]
    MixedSteps { csv: String },
}

impl Error {
    pub(crate) fn unreadable(what: &str, cause: impl ToString) -> Self {
        Self::Unreadable {
            what: one_line(what),
            cause: one_line(&cause.to_string()),
        }
    }
}

/// A bundle's text, made fit to stand in a message.
pub(crate) fn one_line(text: &str) -> String {
    const BYTES: usize = 240;
    let start = &text[..text.ceil_char_boundary(BYTES + 1)];
    let mut line = cut(printable(start), BYTES);
    line.shrink_to_fit();
    line
}
