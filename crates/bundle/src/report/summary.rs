//! What is worth keeping of a comparison while its upgrade waits.

use std::collections::BTreeMap;
use std::fmt;

use plangate_api::review::ReviewClass;
use serde::Serialize;

use super::sections::{Section, sections};
use crate::check::{Failure, Prerequisites};
use crate::compare::Comparison;
use crate::error::one_line;

/// How many lines of each class, and how many failures, are kept.
const KEPT: usize = 3;

/// It holds about 6 KiB of text at most, whatever the bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Of the content that was judged.
    pub digest: String,
    /// The classes of change that the upgrade has, with the gravest changes of each.
    pub review: BTreeMap<ReviewClass, Excerpt>,
    /// The first few. Add the first that an [`ObjectValidator`](crate::ObjectValidator) finds.
    pub failures: Vec<Failure>,
    pub prerequisites: Prerequisites,
    /// The verdict also depends on existing objects, and so can change while the content does not.
    pub depends_on_objects: bool,
}

/// The first lines of a list. It displays as one printable line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    pub lines: Vec<String>,
    /// How many lines are left out.
    pub more: usize,
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.lines.join("; "))?;
        if self.more > 0 {
            write!(formatter, "; and {} more", self.more)?;
        }
        Ok(())
    }
}

impl Comparison {
    pub fn summary(&self) -> Summary {
        let sections = sections(self);
        let mut review = BTreeMap::new();
        for &class in &self.review {
            let mut rest = Section::of(class)
                .iter()
                .filter_map(|id| sections.get(id))
                .flatten();
            let lines = rest
                .by_ref()
                .take(KEPT)
                .map(|line| one_line(line))
                .collect();
            review.insert(
                class,
                Excerpt {
                    lines,
                    more: rest.count(),
                },
            );
        }
        Summary {
            digest: self.digest.clone(),
            review,
            failures: self.crd_failures().take(KEPT).collect(),
            prerequisites: self.prerequisites(),
            depends_on_objects: !self.versions_to_validate.is_empty(),
        }
    }
}
