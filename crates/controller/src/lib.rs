//! The controller. It gathers what the cluster has, asks the pure crates what to do, and does it.
//!
//! ```text
//! ingest ────► index ─► reconcile ─► writer ─► OLM's objects
//! templates ─►   │          └─► fence: makes the index current, so that `proof` confirms a write
//! catalogs ──►   │
//! inspector ─►   └────► status, events, historian ─► writer ─► status, Events, the history
//! ```
//!
//! The index calls nobody: each change to it returns what should be woken, and `work` passes that
//! on to the queues. All of it runs on one thread, and no lock is held across a request. Templates
//! and bundles alone are read on other threads.

mod admin;
mod catalogs;
mod events;
mod fence;
#[cfg(test)]
mod fixture;
mod historian;
mod index;
mod ingest;
mod inspector;
mod leader;
mod metrics;
mod now;
mod options;
mod proof;
mod queue;
mod reconcile;
mod run;
mod status;
mod templates;
mod turns;
mod wake;
mod work;
mod writer;

pub use options::Options;
pub use run::{RunError, run};
