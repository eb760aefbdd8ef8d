//! The `plangate` binary.

fn main() {}
