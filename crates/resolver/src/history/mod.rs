//! Tells from a namespace's objects what has to go into its operators' histories.
//!
//! Three things show an install or an upgrade: its approved plan, its CSV, and the note that
//! plangate makes before an approval. Any of them can be gone or late, and each step is recorded
//! once whichever comes first.

mod arrivals;
mod ledger;
mod note;
mod observe;
mod operator;
mod outcome;
mod record;
mod source;

pub use self::ledger::{Change, Ledger};
pub use self::observe::{Update, observe};
pub use self::source::PolicyMetadata;
