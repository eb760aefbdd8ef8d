//! How much is known of the package, namespace or catalog that a policy names.

#[derive(Clone, Debug, PartialEq)]
pub enum Aim {
    Known(String),
    Unstated,
    /// Stated, but not usable: it could turn out to be anything.
    Unknown,
}

impl Aim {
    pub fn known(&self) -> Option<&str> {
        if let Self::Known(name) = self {
            Some(name)
        } else {
            None
        }
    }
}
