//! Pure approval decisions: a namespace's objects, its claims and the time in; verdicts and one
//! action out.
//!
//! ```text
//! DecisionInput ─► PackageIndex ─► per waiting plan: verdicts ─► grants ─► gates ─► the split
//!                     │                                                       └──► Decision
//!                     └──► per Subscription: its operator's state, and what blocks it
//! ```
//!
//! The controller and the command line both get every verdict, and its wording, from [`decide`].

mod action;
mod annotations;
mod blockers;
mod candidate;
mod check_wording;
mod checks;
mod claim;
mod conflict;
mod decision;
pub mod equivalence;
mod force_resolve;
mod gates;
mod grants;
mod graph;
pub mod history;
mod hold;
mod index;
mod inspection;
mod judge;
mod neighbors;
mod objections;
mod offers;
mod order;
mod package;
pub mod range;
mod refusal;
mod replan;
mod repoint;
mod rollout;
mod rollout_wording;
mod split;
mod starts;
mod state;
mod verdict;
mod vetoes;
pub mod window;
mod wording;

pub use action::{Action, AnnotationPatch};
pub use blockers::{Blocker, Conflict, Operator};
pub use claim::{Claim, ClaimKind, DesiredSubscription, Expedite, Parts, Rules, Versions};
pub use conflict::Unmet;
pub use decision::{Decision, decide};
pub use hold::{Hold, Refusal, Staleness, Unrequested};
pub use index::{DecisionInput, Listing, Listings, every_claim_restricts};
pub use inspection::{Findings, Inspection, Inspections, Obstacle, Upgrade, UpgradeKey};
pub use objections::objections;
pub use order::{Congestion, Turn, Unready, Wait, Waits};
pub use refusal::{better_channel, upgrades};
pub use rollout::{Line, UnderWay};
pub use starts::{Start, has_begun};
pub use state::{Cause, Failure, GIVE_UP_AFTER, State, state_of};
pub use verdict::{Basis, Grant, JudgedCsv, JudgedPlan, Part, Verdict};
pub use vetoes::{RemovedClaim, VETO_OUTLIVES_POLICY};
pub use wording::{resume, some_of};

// The gates' tests add gates of their own, so they are inside the crate. They share the fixtures of
// the tests outside.
#[cfg(test)]
extern crate self as plangate_resolver;
#[cfg(test)]
mod gate_tests;
#[cfg(test)]
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../tests/resolver/model.rs"]
mod model;
#[cfg(test)]
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../tests/resolver/world.rs"]
mod world;
