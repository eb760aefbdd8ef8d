//! What a change to the index calls for.

use std::fmt;

use plangate_api::{Kind, ObjectKey};
use plangate_policy::{PackageQuery, ResolvedPolicy};
use plangate_resolver::UpgradeKey;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wake {
    Reconcile(ReconcileKey),
    /// Write this policy's status.
    Status(ObjectKey),
    /// Render this policy's templates, or end their look-ups if it has none any more.
    Render(ObjectKey),
    /// Ask the package server what is due.
    Catalog(CatalogQuery),
    /// Inspect this upgrade.
    Inspect(UpgradeKey),
    History(HistoryTask),
    /// Store this operator's history without waiting for further changes.
    HistoryNow(ObjectKey),
    /// Start this kind's watch again from a list.
    Relist(Kind),
    /// Tell whoever waits for this part of the index to change.
    Waiters(Topic),
}

impl Wake {
    pub fn namespace(name: &str) -> Self {
        Self::Reconcile(ReconcileKey::Namespace(name.to_owned()))
    }
}

/// What one reconcile is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ReconcileKey {
    /// It need not exist yet.
    Namespace(String),
    /// The policies whose namespace is not known. They get a status, and nothing else is written.
    Unresolved,
}

impl ReconcileKey {
    pub fn of(resolved: &ResolvedPolicy) -> Self {
        match resolved.namespace.named() {
            Some(name) => Self::Namespace(name.to_owned()),
            None => Self::Unresolved,
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Namespace(name) => Some(name),
            Self::Unresolved => None,
        }
    }
}

impl fmt::Display for ReconcileKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.namespace().unwrap_or("(unresolved)"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum HistoryTask {
    Load,
    /// With the operator's namespace and package.
    Store(ObjectKey),
}

/// The questions to the package server that name their catalog in the same way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CatalogQuery {
    source: Option<String>,
    source_namespace: Option<String>,
}

impl CatalogQuery {
    pub fn of(key: &PackageQuery) -> Self {
        Self {
            source: key.source.clone(),
            source_namespace: key.local_only.then(|| key.namespace.clone()),
        }
    }

    pub fn covers(&self, catalog: &ObjectKey) -> bool {
        let is_or_omits =
            |stated: &Option<String>, name| stated.as_ref().is_none_or(|it| it == name);
        is_or_omits(&self.source, &catalog.name)
            && is_or_omits(&self.source_namespace, &catalog.namespace)
    }

    /// Whether its answers depend on which namespaces have catalogs.
    pub fn spans_namespaces(&self) -> bool {
        self.source_namespace.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// A kind was listed or a policy resolved, before the first reconciles.
    Startup,
    /// The watch on policies has moved on.
    Policies,
    /// The package server has answered, or failed to.
    Packages,
    /// An inspection has ended, or is no longer wanted.
    Upgrades,
    /// The histories were read, or one was stored, or that has failed.
    Histories,
}
