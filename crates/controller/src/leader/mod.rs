//! Whether this replica may write, by leader election on a Lease.
//!
//! Times are counted on each replica's own monotonic clock, as shares of the lease's length: the
//! leader renews every sixth, starts no write after two thirds without a renewal, and gives each
//! write a deadline within nine tenths. A standby takes over once the Lease has not changed for its
//! whole length.

mod elector;
mod lease;
mod term;
#[cfg(test)]
mod tests;

pub(crate) use self::elector::Elector;
pub(crate) use self::term::Leadership;
