//! What a gate can ask the controller to find out.

use std::fmt;

/// Something that a decision needs and was not given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    /// What the catalog lists for this package. The answer goes in `DecisionInput::listings`.
    PackageManifest { package: String },
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PackageManifest { package } => write!(f, "the PackageManifest of {package}"),
        }
    }
}
