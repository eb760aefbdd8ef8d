//! How much is known of the package, namespace or catalog that a policy names.

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Named(String),
    Omitted,
    /// Stated, but not usable: it could turn out to be anything.
    Unresolved,
}

impl Target {
    pub fn named(&self) -> Option<&str> {
        if let Self::Named(name) = self {
            Some(name)
        } else {
            None
        }
    }
}
