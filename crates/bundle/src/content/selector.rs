//! A label selector.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::word::Word;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Selector {
    #[serde(rename(deserialize = "matchlabels", serialize = "matchLabels"))]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<Word, Value>,
    #[serde(rename(deserialize = "matchexpressions", serialize = "matchExpressions"))]
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    expressions: BTreeSet<Expression>,
}

impl Selector {
    /// The labels that it tests.
    pub fn into_keys(self) -> impl Iterator<Item = Word> {
        let tested = self.expressions.into_iter().map(|test| test.key);
        self.labels.into_keys().chain(tested)
    }

    /// Whether it makes every test of the other, and so cannot select more.
    pub fn is_within(&self, other: &Self) -> bool {
        let has = |(key, value)| self.labels.get(key) == Some(value);
        other.labels.iter().all(has) && other.expressions.is_subset(&self.expressions)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
struct Expression {
    key: Word,
    operator: Word,
    values: BTreeSet<Word>,
}
