//! What a template asks of the cluster, and what it is told.

use std::sync::Arc;

use crate::limits::{ALL_LOOKUP_BYTES, LOOKUP_BYTES};

/// One look-up. Its fields may be computed from a Secret, so they do not belong in a log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    /// `None` for a cluster-scoped kind, or for all namespaces.
    pub namespace: Option<String>,
    /// `None` for a list.
    pub name: Option<String>,
    /// A label selector, for a list.
    pub selector: Option<String>,
    /// Nothing but the objects' metadata will be read, which is a small part of a Node.
    pub metadata_only: bool,
}

/// Objects as JSON text, which takes about a tenth of the memory that parsed values would.
pub type Objects = Arc<[Arc<str>]>;

/// What is known about a [`Query`].
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// It has not been answered yet.
    Pending,
    /// The matching objects; none for an absent object.
    Found(Objects),
    Failed(LookupError),
}

impl Answer {
    pub fn found<'a>(objects: impl IntoIterator<Item = &'a serde_json::Value>) -> Self {
        let texts = objects.into_iter().map(|object| object.to_string().into());
        Self::Found(texts.collect())
    }
}

/// Why a look-up has no answer. It has none of the API server's words, which can quote the query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LookupError {
    Forbidden,
    NoSuchKind,
    InvalidQuery,
    /// With the HTTP status.
    Refused(u16),
    /// It finds more than [`LOOKUP_BYTES`].
    TooLarge,
    /// Together with the other policies' look-ups, it finds more than [`ALL_LOOKUP_BYTES`].
    OverBudget,
    Unreachable,
}

impl LookupError {
    /// It may name the kind: the causes of a rendering that has read a Secret are withheld.
    pub(crate) fn message(self, query: &Query) -> String {
        let kind = format!("{:?} of {:?}", query.kind, query.api_version);
        match self {
            Self::Forbidden => {
                format!("it is forbidden; grant plangate list and watch on the kind {kind}")
            }
            Self::NoSuchKind => format!("the cluster has no such kind as {kind}"),
            Self::InvalidQuery => "the API server finds its name or selector invalid".into(),
            Self::Refused(code) => format!("the API server answered {code}"),
            Self::TooLarge => format!(
                "it finds more than {} MiB; narrow it by name or label",
                LOOKUP_BYTES >> 20
            ),
            Self::OverBudget => format!(
                "the look-ups of all policies together find more than {} MiB; narrow the largest \
                 by name or label",
                ALL_LOOKUP_BYTES >> 20
            ),
            Self::Unreachable => "the API server did not answer".into(),
        }
    }
}

/// Answers look-ups without blocking.
pub trait Lookups: Send + Sync {
    fn get(&self, query: &Query) -> Answer;
}

/// Whether a field may read Secrets. Only one that never reaches status, events or logs should.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrets {
    Allowed,
    Refused,
}
