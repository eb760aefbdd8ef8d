//! Pure approval decisions.

pub mod range;
pub mod window;
