//! Reads content from each place where it lives.

mod config_map;
mod digest;
mod document;
mod plan;
mod reader;

pub use self::{config_map::ConfigMapReference, plan::Source, reader::Reader};
