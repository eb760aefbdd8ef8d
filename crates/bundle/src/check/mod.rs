//! Finds what is certain to make an upgrade fail or stall once it is approved.
//!
//! A check that cannot be sure finds nothing. Reviews are for the rest.

mod failure;
mod json_schema;
mod objects;
mod pattern;
mod prerequisites;

pub use self::{failure::Failure, objects::ObjectValidator, prerequisites::Prerequisites};
