//! YAML, read and written so that it means to plangate what it means to kubectl.

mod print;
mod read;

pub use self::{
    print::print,
    read::{Error, parse, parse_all, parse_manifests},
};
