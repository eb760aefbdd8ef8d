//! The resolver's tests, in one program so that they link once.

mod ranges;
mod windows;
