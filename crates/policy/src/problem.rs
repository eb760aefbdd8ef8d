//! What is wrong with a policy.

use std::fmt;

use plangate_api::text::cut;

/// One thing that is wrong with a policy.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// Such as `spec.subscription.channel`.
    pub field: String,
    pub message: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: cut(field.into(), 256),
            message: cut(message.into(), 1024),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// The first few problems, on one line.
pub fn summary(problems: &[Problem]) -> String {
    problems
        .iter()
        .take(3)
        .map(Problem::to_string)
        .collect::<Vec<_>>()
        .join("; ")
}
