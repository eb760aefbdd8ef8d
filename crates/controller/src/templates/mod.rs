//! Renders policies' templates, and keeps one watch for each thing that they look up.

mod answers;
mod follow;
mod render;

pub(crate) use self::render::{RENDERERS, Templates};
