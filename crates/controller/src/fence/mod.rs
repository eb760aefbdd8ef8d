//! Makes a fact current: brings the index every change to it that was made before some moment.
//!
//! For the policies, one check serves every namespace that is waiting: a marker, or where that
//! fails, a list of their metadata. Other kinds are listed again, look-ups repeated, and the
//! package server asked.

mod check;
mod error;
mod lag;
mod objects;
mod policies;
mod stall;
#[cfg(test)]
mod tests;

pub(crate) use self::check::Fence;
pub(crate) use self::error::FenceError;
