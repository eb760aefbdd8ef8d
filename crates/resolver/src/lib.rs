//! Pure approval decisions: a namespace's objects, its claims and the time in; verdicts and one
//! action out.
//!
//! ```text
//! Situation ─► Scene ─► per waiting plan: own verdicts ─► grants ─► gates ─► the part to split
//!                │                                                    └──► Decision
//!                └──► per Subscription: its operator's state, and what blocks it
//! ```
//!
//! The controller and the command line both get every verdict, and its wording, from [`decide`].

mod action;
mod annotations;
mod blockers;
mod claim;
mod conflict;
mod decision;
pub mod equivalence;
mod fact;
mod gates;
mod grants;
mod graph;
mod hold;
mod judge;
mod neighbors;
mod nudge;
mod objections;
mod package;
pub mod range;
mod refusal;
mod regroup;
mod replan;
mod scene;
mod split;
mod starts;
mod state;
mod verdict;
mod vetoes;
pub mod window;
mod wording;

pub use action::{Action, Mark};
pub use blockers::{Blocker, Conflict, Operator};
pub use claim::{Claim, Parts, Rules, Stance, Versions, Wanted};
pub use conflict::Unmet;
pub use decision::{Decision, decide};
pub use fact::Fact;
pub use hold::{Hold, Refusal, Staleness, Unrequested};
pub use objections::objections;
pub use refusal::{better_channel, upgrades};
pub use scene::{Listing, Listings, Situation};
pub use starts::{Start, has_begun};
pub use state::{Cause, Failure, GIVE_UP_AFTER, State};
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
