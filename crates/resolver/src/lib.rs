//! Pure approval decisions: a namespace's objects, its claims and the time in; verdicts and one action out.
//!
//! ```text
//! Situation ─► Scene ─► per waiting plan: own verdicts ─► dependencies and neighbors ─► the part that is whole
//!                │                                  └──► Decision: approve, else replan, else split
//!                └──► per Subscription: its operator's state, and what blocks it
//! ```
//!
//! The controller and the command line both get every verdict, and its wording, from [`decide`].

mod blockers;
mod claim;
mod conflict;
mod decision;
pub mod equivalence;
mod grants;
mod graph;
mod hold;
mod judge;
mod neighbors;
mod nudge;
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

pub use blockers::{Blocker, Conflict};
pub use claim::{Claim, Parts, Rules, Stance, Versions, Wanted};
pub use conflict::Unmet;
pub use decision::{Action, Decision, Mark, decide, objections};
pub use hold::{Hold, Refusal, Staleness, Unrequested};
pub use refusal::{better_channel, upgrades};
pub use scene::{Listing, Listings, Situation};
pub use starts::Start;
pub use state::{Cause, Failure, GIVE_UP_AFTER, Operator, State};
pub use verdict::{Basis, Grant, JudgedCsv, JudgedPlan, Part, Verdict};
pub use vetoes::{RemovedClaim, VETO_OUTLIVES_POLICY};
pub use wording::{resume, some_of};
