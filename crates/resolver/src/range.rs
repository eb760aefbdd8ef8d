//! Version ranges in the spellings of OLM v1, such as `>=1.4 <1.7 !=1.5.2` or `~2.3 || 3.x`.
//!
//! Many operators release only versions with a suffix (`4.14.3-rhodf`), so a bound is compared with
//! as much of a version as the bound itself states: `4.14` with two numbers, `4.14.3` with three,
//! `4.14.3-rc.1` with the suffix too.

use std::{cmp::Ordering, fmt, str::FromStr};

use semver::Version;

/// The longest range that is read, in bytes.
pub const MAX_LENGTH: usize = 1024;

/// A set of versions.
#[derive(Clone, Debug, PartialEq)]
pub struct VersionRange {
    text: String,
    /// A version is in range when it passes every comparison of one alternative.
    alternatives: Vec<Vec<Comparison>>,
}

/// Why text is not a range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RangeError {
    #[error("the range is empty; write one such as \">=1.4 <1.7\", or \"*\" for any version")]
    Empty,
    #[error("the range is longer than {MAX_LENGTH} bytes")]
    TooLong,
    #[error("\"||\" needs a comparison on each side")]
    EmptyAlternative,
    #[error(
        "{0:?} is not an operator; use =, !=, >, >=, <, <=, ~ or ^, joined by spaces, commas or ||"
    )]
    UnknownOperator(String),
    #[error("{0:?} needs a version after it")]
    MissingVersion(String),
    #[error("\"A - B\" is not supported; write \">=A <=B\"")]
    Hyphen,
    #[error("{0:?} is not a version such as 1.4.2, 1.4 or 1.4.x")]
    NotAVersion(String),
    #[error("{0:?} has a number after a wildcard")]
    NumberAfterWildcard(String),
    #[error("{0:?} has a suffix, so it needs all three numbers, as in 1.4.0-rc.1")]
    SuffixOnPartialVersion(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Tilde,
    Caret,
}

#[derive(Clone, Debug, PartialEq)]
struct Comparison {
    operator: Operator,
    /// Major, minor and patch, as far as they are stated.
    numbers: Vec<u64>,
    /// The whole bound, when it has a suffix.
    suffixed: Option<Version>,
}

impl VersionRange {
    /// Whether `version` is in the range.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives
            .iter()
            .any(|all| all.iter().all(|comparison| comparison.passes(version)))
    }

    /// Whether it is left out by a `!=`, which someone wrote because it is bad.
    pub fn bans(&self, version: &Version) -> bool {
        let mut comparisons = self.alternatives.iter().flatten();
        !self.contains(version)
            && comparisons.any(|one| one.operator == Operator::NotEqual && !one.passes(version))
    }

    /// Whether an entry of `versions` is spelled like a range or a bare version, and so cannot name
    /// a CSV. The entry `*` has a meaning there, and is not counted.
    pub fn looks_like_range(text: &str) -> bool {
        let text = text.trim();
        text != "*"
            && (text.contains(|c| is_operator(c) || c == '*')
                || text.ends_with(".x")
                || text.parse::<Self>().is_ok())
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl FromStr for VersionRange {
    type Err = RangeError;

    fn from_str(text: &str) -> Result<Self, RangeError> {
        if text.len() > MAX_LENGTH {
            return Err(RangeError::TooLong);
        }
        if text.trim_matches(is_separator).is_empty() {
            return Err(RangeError::Empty);
        }
        let alternatives = text
            .split("||")
            .map(comparisons)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            text: text.trim().to_owned(),
            alternatives,
        })
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ','
}

fn is_operator(c: char) -> bool {
    "<>=!~^|&".contains(c)
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

fn comparisons(alternative: &str) -> Result<Vec<Comparison>, RangeError> {
    let mut all = Vec::new();
    let mut rest = alternative.trim_start_matches(is_separator);
    while !rest.is_empty() {
        let (operator, after) = split_while(rest, is_operator);
        let (bound, after) =
            split_while(after.trim_start(), |c| !is_separator(c) && !is_operator(c));
        all.push(Comparison::new(operator, bound)?);
        rest = after.trim_start_matches(is_separator);
    }
    if all.is_empty() {
        Err(RangeError::EmptyAlternative)
    } else {
        Ok(all)
    }
}

impl Comparison {
    fn new(symbol: &str, bound: &str) -> Result<Self, RangeError> {
        let operator = match symbol {
            "" | "=" => Operator::Equal,
            "!=" => Operator::NotEqual,
            ">" => Operator::Greater,
            ">=" | "=>" => Operator::AtLeast,
            "<" => Operator::Less,
            "<=" | "=<" => Operator::AtMost,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            _ => return Err(RangeError::UnknownOperator(symbol.to_owned())),
        };
        match bound {
            "" => return Err(RangeError::MissingVersion(symbol.to_owned())),
            "-" => return Err(RangeError::Hyphen),
            _ => {}
        }
        let not_a_version = || RangeError::NotAVersion(bound.to_owned());
        let version = bound.strip_prefix(['v', 'V']).unwrap_or(bound);
        let (core, suffix) = split_while(version, |c| c != '-' && c != '+');
        let mut numbers = Vec::new();
        for (position, part) in core.split('.').enumerate() {
            if position == 3 {
                return Err(not_a_version());
            }
            if !matches!(part, "x" | "X" | "*") {
                numbers.push(part.parse().map_err(|_| not_a_version())?);
                if numbers.len() <= position {
                    return Err(RangeError::NumberAfterWildcard(bound.to_owned()));
                }
            }
        }
        let suffixed = match (suffix, numbers.len()) {
            ("", _) => None,
            (_, 3) => Some(version.parse().map_err(|_| not_a_version())?),
            _ => return Err(RangeError::SuffixOnPartialVersion(bound.to_owned())),
        };
        Ok(Self {
            operator,
            numbers,
            suffixed,
        })
    }

    fn passes(&self, version: &Version) -> bool {
        let numbers = [version.major, version.minor, version.patch];
        let order: Ordering = match &self.suffixed {
            None => numbers[..self.numbers.len()].cmp(&self.numbers),
            Some(bound) if bound.build.is_empty() => version.cmp_precedence(bound),
            // Rebuilds of one release differ only after the `+`.
            Some(bound) => version.cmp(bound),
        };
        let shares_first = |count: usize| {
            self.numbers
                .iter()
                .zip(numbers)
                .take(count)
                .all(|(ours, its)| *ours == its)
        };
        match self.operator {
            Operator::Equal => order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Less => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::Tilde => order.is_ge() && shares_first(2),
            Operator::Caret => {
                order.is_ge()
                    && shares_first(1 + self.numbers.iter().take_while(|n| **n == 0).count())
            }
        }
    }
}
