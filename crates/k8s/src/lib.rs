//! Lists, watches and writes on kube, for the controller and the commands.
//!
//! kube builds the requests and speaks the watch protocol. This crate adds what plangate's
//! guarantees rest on: every request has a deadline, none is retried, every answer has a size
//! limit where users choose what is read, and a watch that breaks starts again from a list.

mod adapter;
mod backoff;
mod client;
mod clock;
mod collection;
mod error;
mod list;
pub mod lookup;
#[cfg(feature = "mock")]
pub mod mock;
pub mod packages;
mod transport;
pub mod upgrade;
mod view;
mod watch;
mod write;

pub use backoff::Backoff;
pub use client::{Client, DEADLINE, Verb};
pub use collection::{Collection, Scope};
pub use error::Error;
pub use list::List;
pub use view::View;
pub use watch::{Change, watch};
pub use write::{WriteRequest, requests};
