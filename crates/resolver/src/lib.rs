//! Pure approval decisions: a namespace's objects, its claims and the time in; verdicts and one action out.
//!
//! ```text
//! Situation ─► Scene ─► per waiting plan: own verdicts ─► dependencies and neighbors ─► the part that is whole
//!                                                   └──► Decision: approve, else replan, else split
//! ```
//!
//! The controller and the command line both get every verdict, and its wording, from [`decide`].

mod claim;
mod decision;
pub mod equivalence;
mod grants;
mod graph;
mod hold;
mod judge;
mod neighbors;
mod nudge;
pub mod range;
mod regroup;
mod replan;
mod scene;
mod split;
mod verdict;
mod vetoes;
pub mod window;

pub use claim::{Claim, Parts, Rules, Stance, Versions, Wanted};
pub use decision::{Action, Decision, Mark, decide, objections};
pub use hold::{Hold, Staleness, Unrequested};
pub use scene::{Listing, Listings, Situation};
pub use verdict::{Basis, Grant, JudgedCsv, JudgedPlan, Part, Verdict};
pub use vetoes::{RemovedClaim, VETO_OUTLIVES_POLICY};
