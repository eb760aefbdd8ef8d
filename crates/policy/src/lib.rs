//! What one policy means, and what it wants of the cluster. It asks for look-ups and makes none.
//!
//! ```text
//! Policy ─ resolve ─► ResolvedPolicy ─ locate ─┐            ┌─► Decision
//!                                              ├─ evaluate ─┤
//! Inventory, PackageCache, the time ───────────┘            └─► Assessment ─ report ─► Status
//! ```

mod abandoned;
mod after;
mod assess;
mod assessment;
mod catalog_packages;
mod condition;
mod diagnose;
mod evaluate;
mod evaluation;
mod extensions;
mod input;
mod locate;
mod modes;
mod problem;
mod recorded;
mod recovery;
mod report;
mod resolve;
mod resolved;
mod shape;
mod target;
mod trouble;
mod validated;
mod with_objects;
mod write;

pub use after::cycle;
pub use assessment::Assessment;
pub use catalog_packages::{Answered, PackageCache, PackageLookup, PackageQuery};
pub use condition::ConditionUpdate;
pub use evaluate::evaluate;
pub use evaluation::Evaluation;
pub use input::{Directory, EvaluationInput, PolicyInput};
pub use problem::{Problem, summary};
pub use report::{DEGRADED, Report, condition, report};
pub use resolve::{Templates, resolve};
pub use resolved::{ResolvedPolicy, Validity};
pub use target::Target;
pub use trouble::{Gap, Trouble, Troubles, WayOut};
pub use validated::{DesiredGroup, ValidatedSpec, is_dns_name};
pub use write::{Operation, Seen, Write};
