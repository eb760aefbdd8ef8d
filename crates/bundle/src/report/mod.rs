//! Puts a comparison into words.

mod permissions;
mod render;
mod sections;
mod summary;

pub use self::render::Layout;
pub use self::summary::{Excerpt, Summary};
