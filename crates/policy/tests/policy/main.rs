//! The decisions whose mistakes cannot be undone: what is deleted, what a broken policy still
//! claims, and lost fields.

mod fixture;
mod lost_fields;
mod order;
mod removal;
mod targets;
