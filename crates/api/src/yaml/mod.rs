//! YAML, read and written so that it means to plangate what it means to kubectl.

mod print;
mod read;

pub use self::{
    print::print,
    read::{Error, parse, parse_all},
};

/// The booleans that YAML 1.1, which kubectl reads, has beside `true` and `false`.
fn old_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}
