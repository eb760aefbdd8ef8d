//! Watches, writes, status, events, metrics and leadership. It gathers, asks the pure crates, and carries out.
//!
//! ```text
//! watches ─► cache ─► passes (one at a time for each namespace) ─► writes to OLM's objects, approvals
//!              ▲                 └─► reports (one at a time for each policy), notices ─► status, Events
//!   renders, offers
//! ```
//!
//! All of it runs on one thread around one lock, which is never held across a request. Templates alone are rendered
//! on other threads.

mod backoff;
mod cache;
pub mod client;
mod context;
mod freshness;
mod leadership;
mod lookups;
mod metrics;
mod notices;
mod offers;
mod pass;
mod queue;
mod reflector;
mod reports;
mod run;
mod serve;
mod watches;

pub use context::Options;
pub use lookups::fetch_lookup;
pub use offers::fetch_offers;
pub use run::{RunError, run};
pub use watches::may_be_cached;
