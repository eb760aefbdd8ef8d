//! The controller's picture of the cluster.
//!
//! It is synchronous, reads no clock and calls nobody: each change returns what should be woken.
//! One lock covers it all, since a decision needs one consistent view of every kind that includes
//! plangate's own last write. kube's `Store` has neither that nor secondary indexes.

mod answers;
mod entry;
mod histories;
mod names;
mod object_changes;
mod packages;
mod policies;
mod policy_changes;
mod removed_claims;
mod rollout;
mod state;
mod status_changes;
#[cfg(test)]
mod tests;
mod triggers;
mod upgrades;
mod watches;

pub(crate) use self::answers::WentBackInTime;
pub(crate) use self::entry::Entry;
pub(crate) use self::histories::Unstored;
pub(crate) use self::state::{Index, SharedIndex};
pub(crate) use self::triggers::Indexed;
pub(crate) use self::watches::{Outage, Severity, WATCHED};
