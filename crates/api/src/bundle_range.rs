//! The version ranges that bundles use for their own requirements.
//!
//! OLM reads them with blang/semver, which orders suffixes as plain semver does. A policy's
//! `versionRange` is another language.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use semver::Version;

/// Alternatives, each a list of tests that must all pass.
#[derive(Clone, Debug, PartialEq)]
pub struct BundleRange(Box<[Box<[Test]>]>);

#[derive(Clone, Debug, PartialEq)]
struct Test {
    passing: &'static [Ordering],
    version: Version,
    /// Where a wildcard such as `1.2.x` ends.
    end: Option<Version>,
}

impl BundleRange {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||")
            .map(all_of)
            .collect::<Option<_>>()
            .map(Self)
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0
            .iter()
            .any(|tests| tests.iter().all(|test| test.passes(version)))
    }
}

fn all_of(text: &str) -> Option<Box<[Test]>> {
    let mut words = text.split_whitespace();
    let mut tests = Vec::new();
    while let Some(word) = words.next() {
        let (operator, version) =
            word.split_at(word.find(|c| !"<>=!".contains(c)).unwrap_or(word.len()));
        tests.push(Test::parse(
            operator,
            if version.is_empty() {
                words.next()?
            } else {
                version
            },
        )?);
    }
    (!tests.is_empty()).then(|| tests.into())
}

impl Test {
    fn parse(operator: &str, version: &str) -> Option<Self> {
        let passing: &[Ordering] = match operator {
            "" | "=" | "==" => &[Equal],
            "!" | "!=" => &[Less, Greater],
            "<" => &[Less],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            _ => return None,
        };
        let (version, end) = match version.split('.').collect::<Vec<_>>()[..] {
            [major, "x"] | [major, "x", "x"] => {
                let major: u64 = major.parse().ok()?;
                (
                    Version::new(major, 0, 0),
                    Some(Version::new(major.checked_add(1)?, 0, 0)),
                )
            }
            [major, minor, "x"] => {
                let (major, minor): (u64, u64) = (major.parse().ok()?, minor.parse().ok()?);
                (
                    Version::new(major, minor, 0),
                    Some(Version::new(major, minor.checked_add(1)?, 0)),
                )
            }
            _ => (version.parse().ok()?, None),
        };
        Some(Self {
            passing,
            version,
            end,
        })
    }

    fn passes(&self, version: &Version) -> bool {
        let order = match (version.cmp_precedence(&self.version), &self.end) {
            (Greater, Some(end)) if version.cmp_precedence(end) == Less => Equal,
            (order, _) => order,
        };
        self.passing.contains(&order)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_follow_plain_semver_order() {
        for (range, version, inside) in [
            (">=1.0.0 <2.0.0", "1.9.9", true),
            (">=1.0.0 <2.0.0", "2.0.0", false),
            (">=1.0.0 <2.0.0", "2.0.0-rc1", true),
            (">= 1.0.0", "1.0.0-rc1", false),
            ("1.2.3", "1.2.3+build", true),
            ("!1.2.3", "1.2.3", false),
            ("<1.0.0 || >3.0.0", "3.0.1", true),
            ("1.2.x", "1.2.9", true),
            ("1.2.x", "1.3.0", false),
            (">1.x", "1.9.0", false),
            ("<=1.2.x", "1.2.7", true),
        ] {
            let parsed = BundleRange::parse(range).unwrap();
            assert_eq!(
                parsed.contains(&version.parse().unwrap()),
                inside,
                "{version} in {range}"
            );
        }
    }

    #[test]
    fn what_olm_cannot_read_is_no_range() {
        for text in [
            "",
            ">=",
            "~1.2.3",
            "1.2",
            "1.0.0 ||",
            "=>1.0.0",
            "18446744073709551615.x",
        ] {
            assert_eq!(BundleRange::parse(text), None, "{text}");
        }
    }
}
