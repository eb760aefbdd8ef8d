//! What one policy means, and what it wants of the cluster. It asks for look-ups and makes none.
//!
//! ```text
//! Policy ─ read ─► Reading ─ locate ─┐            ┌─► Decision
//!                                    ├─ evaluate ─┤
//! Inventory, Offers, the time ───────┘            └─► each policy's Assessment ─ report ─► Status
//! ```

mod abandoned;
mod aim;
mod assess;
mod assessment;
mod condition;
mod diagnose;
mod evaluate;
mod evaluation;
mod extensions;
mod intent;
mod locate;
mod modes;
mod offers;
mod problem;
mod read;
mod reading;
mod recorded;
mod recovery;
mod report;
mod shape;
mod subject;
mod surroundings;
mod trouble;
mod write;

pub use aim::Aim;
pub use assessment::Assessment;
pub use condition::Finding;
pub use evaluate::evaluate;
pub use evaluation::Evaluation;
pub use intent::{Intent, WantedGroup, is_dns_name};
pub use offers::{Answered, Availability, OfferKey, Offers};
pub use problem::{Problem, summary};
pub use read::{Templates, read};
pub use reading::{Reading, State};
pub use report::{DEGRADED, Report, condition, report};
pub use surroundings::{Member, Surroundings};
pub use trouble::{Gap, Trouble, Troubles, WayOut};
pub use write::{Operation, Seen, Write};
