//! Reads OLM's `ResolutionFailed`.
//!
//! OLM copies it to every Subscription of the namespace, shuffles its clauses, and words one
//! conflict in several ways. So it is taken apart clause by clause, and quoted only when none is
//! known.

use plangate_api::olm::Subscription;

/// A bundle's requirement that stands in the way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unmet {
    pub csv: String,
    /// What it requires, such as `the package etcd >=1.2.0`.
    pub what: String,
    /// The package and its range, if that is what it requires.
    pub package: Option<(String, String)>,
}

/// The clauses of one message, sorted.
#[derive(Debug, Default)]
pub(crate) struct Clauses<'a> {
    /// The field of a Subscription for which the catalogs have nothing, with its name if the clause
    /// gives it.
    pub missing: Option<(&'static str, &'a str)>,
    pub unmet: Vec<Unmet>,
    /// An API that would have two providers.
    pub shared_api: Option<&'a str>,
    pub all: Vec<&'a str>,
    words: Vec<&'a str>,
}

const MISSING: [(&str, &str); 4] = [
    ("no operators found from catalog ", "source"),
    ("no operators found in package ", "name"),
    ("no operators found in channel ", "channel"),
    ("no operators found with name ", "startingCSV"),
];

impl<'a> Clauses<'a> {
    pub fn of(message: &'a str) -> Self {
        let message = message
            .strip_prefix("constraints not satisfiable: ")
            .unwrap_or(message);
        let mut clauses = Self {
            words: message.split([' ', ',']).collect(),
            ..Self::default()
        };
        let pieces: Vec<_> = message.split(", ").collect();
        for (at, piece) in pieces.iter().enumerate() {
            if let Some((_, field)) = MISSING.iter().find(|(start, _)| piece.starts_with(start)) {
                let subscription = piece
                    .split_once(" referenced by subscription ")
                    .map_or("", |(_, name)| name);
                clauses.missing = clauses.missing.max(Some((field, subscription)));
            } else if let Some((csv, need)) = piece
                .strip_prefix("bundle ")
                .and_then(|rest| rest.split_once(" requires an operator "))
            {
                clauses.unmet.push(unmet(csv, need, &pieces[at + 1..]));
            } else if let Some((_, api)) = piece.split_once(" provide ") {
                clauses.shared_api = clauses.shared_api.max(Some(api));
            }
        }
        clauses.unmet.sort();
        clauses.all = pieces;
        clauses.all.sort_unstable();
        clauses
    }

    pub fn name(&self, subscription: &Subscription) -> bool {
        self.words.windows(2).any(|pair| {
            let name = pair[1].trim_end_matches(':');
            pair[0] == "subscription" && last_part(name) == subscription.meta.name
        })
    }

    /// A bundle is spelled `<catalog>/<namespace>/<channel>/<CSV>`.
    pub fn name_bundle(&self, csv: &str) -> bool {
        self.words
            .iter()
            .any(|word| word.contains('/') && last_part(word) == csv)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// An API's version and kind come as the next two pieces.
fn unmet(csv: &str, need: &str, following: &[&str]) -> Unmet {
    let package = need
        .strip_prefix("with package: ")
        .and_then(|rest| rest.split_once(" and with version in range: "));
    let api = need
        .strip_prefix("providing an API with group: ")
        .and_then(|group| {
            Some((
                group,
                following.first()?.strip_prefix("version: ")?,
                following.get(1)?.strip_prefix("kind: ")?,
            ))
        });
    let what = match (package, api) {
        (Some((name, range)), _) => format!("the package {name} {range}"),
        (_, Some((group, version, kind))) => format!("the API {kind} ({group}/{version})"),
        _ => format!("an operator {need}"),
    };
    Unmet {
        csv: csv.to_owned(),
        what,
        package: package.map(|(name, range)| (name.to_owned(), range.to_owned())),
    }
}
