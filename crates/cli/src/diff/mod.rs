//! `plangate diff`: what an upgrade changes.

mod command;
mod folders;
mod pending;

pub use self::command::{Args, run};
