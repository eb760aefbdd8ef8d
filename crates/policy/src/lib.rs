//! What one policy means, and what it wants of the cluster. It asks for look-ups and makes none.
//!
//! ```text
//! Policy ─ read ─► Reading ─ locate ─► Reading with a namespace ─┐
//!                                                                ├─ evaluate ─► Decision, and for each policy an
//! Inventory, Offers, the time ───────────────────────────────────┘              Assessment ─ report ─► Status
//! ```

mod abandoned;
mod assess;
mod assessment;
mod evaluate;
mod extensions;
mod intent;
mod locate;
mod modes;
mod offers;
mod read;
mod recovery;
mod report;
mod shape;
mod subject;
mod trouble;
mod write;

pub use assessment::{Assessment, Finding};
pub use evaluate::{Evaluation, Member, Surroundings, evaluate, summary};
pub use intent::{Intent, WantedGroup, is_dns_name};
pub use offers::{Answered, Availability, OfferKey, Offers};
pub use read::{Aim, Reading, State, Templates, read};
pub use recovery::WayOut;
pub use report::{DEGRADED, Report, condition, report};
pub use shape::Problem;
pub use trouble::{Gap, Trouble, Troubles};
pub use write::{Operation, Seen, Write};
