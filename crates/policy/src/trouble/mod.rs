//! What keeps an operator from where its policy wants it, other than a verdict on a plan.

mod wording;

use jiff::Timestamp;
use plangate_api::{ObjectKey, status::HoldReason};
use plangate_resolver::{Blocker, Failure};

#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    Failed(Failure, WayOut),
    /// `no_start_left`: plangate has tried every allowed `startingCSV`.
    Blocked {
        blocker: Blocker,
        no_start_left: bool,
    },
    /// OLM fails the namespace over a Subscription that plangate made for a policy that no longer
    /// wants it.
    Abandoned {
        subscription: String,
    },
    /// The policy would take `desired`, and OLM offers nothing.
    NoPath {
        policy: ObjectKey,
        installed: String,
        desired: String,
        gap: Gap,
    },
    /// As `NoPath`, but OLM says that it is unpacking a bundle.
    Unpacking {
        desired: String,
    },
}

impl Trouble {
    pub fn reason(&self) -> HoldReason {
        match self {
            Self::Failed(..) => HoldReason::UpgradeFailed,
            Self::Blocked { .. } | Self::Abandoned { .. } => HoldReason::OlmBlocked,
            Self::NoPath { .. } => HoldReason::NoUpgradePath,
            Self::Unpacking { .. } => HoldReason::Unpacking,
        }
    }

    pub fn blocked(blocker: &Blocker) -> Self {
        Self::Blocked {
            blocker: blocker.clone(),
            no_start_left: false,
        }
    }
}

/// The troubles of one Subscription's operator, a failure first.
#[derive(Clone, Debug, Default)]
pub struct Troubles {
    pub package: String,
    pub holding: Vec<Trouble>,
    /// Neighbors' troubles that would hold it, but it has nothing to install.
    pub harmless: Vec<Trouble>,
    /// When they change by the passing of time alone.
    pub wake_at: Option<Timestamp>,
}

/// What can be done about a failure.
#[derive(Clone, Debug, PartialEq)]
pub enum WayOut {
    /// Write `recover`. `must_allow`: the version rules do not allow `to` yet.
    Recover {
        policy: Option<ObjectKey>,
        to: String,
        must_allow: bool,
    },
    /// There is no version to go to.
    AwaitRelease,
    UnderWay {
        to: String,
    },
    /// A reinstall would leave the operator down, since something else stops the namespace too:
    /// this package's failure, or what another hold names.
    AfterOthers {
        package: Option<String>,
    },
    Paused {
        namespace: String,
    },
    /// The CSV may have run, and have changed the operator's data.
    RemoveTheCause,
    /// The CSV runs, although a later step of this plan failed.
    Accept {
        plan: String,
    },
}

/// What is known of why OLM offers no upgrade.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    /// The channel does not have the installed CSV, and this other one leads on from it.
    OtherChannel(String),
    /// The channel does not have the installed CSV.
    NoEdge,
    /// A PackageManifest shows neither edges nor requirements.
    Unknown,
}
