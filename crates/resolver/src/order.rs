//! What one namespace's decision is told of the rest of the cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plangate_api::ObjectKey;

/// By policy: the first of its `after` that it has to wait for.
pub type Waits = BTreeMap<ObjectKey, Wait>;

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub other: ObjectKey,
    pub why: Unready,
}

/// Why another policy's operator cannot be followed yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Unready {
    NoSuchPolicy,
    /// With the policies on the way back to the one that waits.
    Cycle(Vec<ObjectKey>),
    /// It is invalid, or is not resolved yet.
    NotUnderstood,
    /// It is `mustnothave`, or its operator serves its namespace from another.
    NoOperator,
    /// These two with when it will count as failed.
    NotInstalled {
        deadline: Option<Timestamp>,
    },
    Upgrading {
        deadline: Option<Timestamp>,
    },
    Unhealthy,
    Soaking {
        until: Timestamp,
    },
    /// Its catalog has changed, and may have an upgrade for it. With when the package server will
    /// have had time to notice.
    CatalogUnread {
        until: Option<Timestamp>,
    },
    /// With the CSV, and the namespace in which it would be installed.
    UpgradeToTake {
        csv: ObjectKey,
        splits: bool,
    },
}

impl Unready {
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Soaking { until } => Some(*until),
            Self::CatalogUnread { until } => *until,
            _ => None,
        }
    }

    /// When it changes by the passing of time alone.
    pub(crate) fn changes_at(&self) -> Option<Timestamp> {
        match self {
            Self::NotInstalled { deadline } | Self::Upgrading { deadline } => *deadline,
            _ => self.until(),
        }
    }

    /// Whether it is the course of a rollout, and no fault.
    pub fn is_expected(&self) -> bool {
        matches!(
            self,
            Self::Upgrading { .. }
                | Self::Soaking { .. }
                | Self::CatalogUnread { until: Some(_) }
                | Self::UpgradeToTake { .. }
        )
    }
}

/// Whether an upgrade may start in this namespace, by `--max-concurrent-upgrades`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Turn {
    #[default]
    Unlimited,
    Granted,
    Denied(Congestion),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Congestion {
    pub limit: usize,
    /// The CSVs whose failed upgrades have taken every turn. Empty while some turn can come free.
    pub failed: Vec<ObjectKey>,
}
