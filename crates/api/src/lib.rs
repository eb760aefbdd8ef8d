//! The `OperatorPolicy` kind, and slim views of the objects that plangate reads.
//!
//! Each view deserializes from the full object and keeps only what a decision needs, so that a 100
//! kB ClusterServiceVersion costs a few hundred bytes in an [`Inventory`]. Nothing here talks to a
//! cluster.

pub mod bundle;
mod bundle_range;
pub mod catalog;
mod condition;
mod crd;
pub mod history;
mod inventory;
pub mod json;
pub mod keys;
mod kind;
mod meta;
pub mod olm;
pub mod plan;
mod policy;
pub mod review;
pub mod spec;
pub mod status;
pub mod text;
pub mod yaml;

pub use crd::crd;
pub use inventory::{Inventory, Stored, Table};
pub use kind::{Kind, Object, read};
pub use meta::{Meta, ObjectKey, Owner};
pub use policy::Policy;
