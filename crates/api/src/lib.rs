//! The `OperatorPolicy` kind, and slim views of the objects that plangate reads.

pub mod yaml;
