//! A short piece of a bundle's text.

use std::{fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::limits;

/// A name, verb or the like. It is repeated for each permission, so it is bounded and shared.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Word(Arc<str>);

impl TryFrom<String> for Word {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > limits::WORD_BYTES {
            return Err(format!("a name is over {} bytes long", limits::WORD_BYTES));
        }
        Ok(Self(text.into()))
    }
}

impl From<&'static str> for Word {
    fn from(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl Deref for Word {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Word {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
