//! Gathers what an upgrade would install and what it would replace, and has them compared.
//!
//! The controller, and the commands on a cluster or a dump, differ only in their [`Objects`].

mod cluster;
mod inspect;
mod last_plan;
mod objects;

pub use self::cluster::{ClusterObjects, Rights};
pub use self::inspect::{Inspected, inspect};
pub use self::last_plan::LastPlan;
pub use self::objects::{Gap, Objects, Stop};
