//! What policies need to know from the package server, what it has answered, and when to ask again.

use std::collections::HashMap;
use std::time::Duration;

use plangate_api::ObjectKey;
use plangate_k8s::Error;
use plangate_policy::{Answered, PackageCache, PackageLookup, PackageQuery};
use tokio::time::Instant;

use super::names::Names;
use crate::now::Now;
use crate::wake::CatalogQuery;

/// The package server learns of a catalog's change on its own, and can be slower than we are.
const ASK_AFTER_A_CHANGE: [Duration; 4] = [
    Duration::ZERO,
    Duration::from_secs(2),
    Duration::from_secs(10),
    Duration::from_secs(45),
];

/// A request that has timed out speaks for this much longer. A plan that came during the wait is
/// inspected only after it, and would otherwise have to wait all over again.
const AFTER_A_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Packages {
    pub catalog_packages: PackageCache,
    questions: HashMap<CatalogQuery, HashMap<PackageQuery, Question>>,
    /// OLM's one namespace whose catalogs every other sees, once an answer has shown it.
    global_namespace: Option<String>,
}

#[derive(Default)]
struct Question {
    policies: Names,
    /// When it is to be asked.
    due: Vec<Instant>,
    /// The latest moment that the last try speaks for. One that failed speaks for its whole length.
    tried: Option<Instant>,
}

/// How an answer compares with the one before.
#[derive(PartialEq)]
pub(super) enum News {
    Changed,
    /// The same again, which says more about a CSV that was offered in between.
    Renewed,
    None,
}

impl Packages {
    /// Whether the package server was asked at `as_of` or later, with an answer or without.
    pub fn was_asked(&self, key: &PackageQuery, as_of: Instant) -> bool {
        self.question(key).is_some_and(|it| it.tried >= Some(as_of))
    }

    /// The policies that need the answer.
    pub fn policies(&self, key: &PackageQuery) -> impl Iterator<Item = &ObjectKey> {
        self.question(key)
            .into_iter()
            .flat_map(|it| it.policies.iter())
    }

    pub fn next_due(&self, query: &CatalogQuery) -> Option<Instant> {
        let questions = self.questions.get(query)?.values();
        questions.flat_map(|question| &question.due).min().copied()
    }

    pub(super) fn queries(&self) -> impl Iterator<Item = &CatalogQuery> {
        self.questions.keys()
    }

    fn question(&self, key: &PackageQuery) -> Option<&Question> {
        self.questions.get(&CatalogQuery::of(key))?.get(key)
    }

    fn question_mut(&mut self, key: &PackageQuery) -> Option<&mut Question> {
        self.questions.get_mut(&CatalogQuery::of(key))?.get_mut(key)
    }

    pub(super) fn add_policy(&mut self, key: &PackageQuery, policy: &ObjectKey, now: Instant) {
        let questions = self.questions.entry(CatalogQuery::of(key)).or_default();
        let question = questions.entry(key.clone()).or_insert_with(|| Question {
            due: vec![now],
            ..Question::default()
        });
        question.policies.insert(policy);
    }

    /// The answer stays until [`Self::take_due`], so that a policy that is only edited keeps it.
    pub(super) fn remove_policy(&mut self, key: &PackageQuery, policy: &ObjectKey) {
        if let Some(question) = self.question_mut(key) {
            question.policies.remove(policy);
        }
    }

    pub fn ask_at(&mut self, key: &PackageQuery, at: Instant) {
        if let Some(question) = self.question_mut(key) {
            question.due.push(at);
        }
    }

    /// Drops what nobody needs any more, and returns the questions to ask now.
    pub fn take_due(&mut self, query: &CatalogQuery, now: Instant) -> Vec<PackageQuery> {
        let Some(questions) = self.questions.get_mut(query) else {
            return Vec::new();
        };
        for (key, _) in questions.extract_if(|_, question| question.policies.is_empty()) {
            self.catalog_packages.remove(&key);
        }
        let mut due = Vec::new();
        for (key, question) in questions.iter_mut() {
            if question.due.iter().any(|at| *at <= now) {
                question.due.retain(|at| *at > now);
                question.due.shrink_to_fit();
                due.push(key.clone());
            }
        }
        if questions.is_empty() {
            self.questions.remove(query);
        }
        due
    }

    /// Has the questions that this catalog can answer asked again, and returns them.
    pub(super) fn catalog_changed(
        &mut self,
        catalog: &ObjectKey,
        now: Instant,
    ) -> Vec<PackageQuery> {
        let may_see = |key: &PackageQuery| match &self.global_namespace {
            _ if key.namespace == catalog.namespace => true,
            Some(global) => *global == catalog.namespace,
            // No answer so far has come from a global catalog, so only a lacking one could.
            None => !self.catalog_packages.get(key).is_some_and(has_offers),
        };
        let mut concerned = Vec::new();
        for (query, questions) in &mut self.questions {
            if !query.covers(catalog) {
                continue;
            }
            for (key, question) in questions.iter_mut().filter(|(key, _)| may_see(key)) {
                question.due = ASK_AFTER_A_CHANGE.map(|wait| now + wait).into();
                concerned.push(key.clone());
            }
        }
        concerned
    }

    /// Takes in the outcome of a request that `began` then.
    pub(super) fn answer(
        &mut self,
        key: &PackageQuery,
        outcome: Result<PackageLookup, Error>,
        began: Now,
        ended: Instant,
    ) -> News {
        let Some(question) = self.question_mut(key) else {
            return News::None;
        };
        question.tried = Some(match &outcome {
            Ok(_) => began.instant,
            Err(Error::TimedOut) => ended + AFTER_A_TIMEOUT,
            Err(_) => ended,
        });
        let known = self
            .catalog_packages
            .get(key)
            .map(|known| &known.package_lookup);
        let package_lookup = match (outcome, known) {
            (Ok(package_lookup), _) => package_lookup,
            // An outage takes nothing away.
            (Err(_), Some(PackageLookup::Known(_))) => return News::None,
            (Err(error), _) => PackageLookup::Failed(error.to_string()),
        };
        let news = if known == Some(&package_lookup) {
            News::Renewed
        } else {
            News::Changed
        };
        if let PackageLookup::Known(catalog_packages) = &package_lookup {
            let mut namespaces = catalog_packages
                .iter()
                .map(|catalog_package| &catalog_package.catalog_source_namespace);
            if let Some(other) = namespaces.find(|name| **name != key.namespace) {
                self.global_namespace = Some(other.clone());
            }
        }
        let asked = began.wall;
        self.catalog_packages.insert(
            key.clone(),
            Answered {
                package_lookup,
                asked,
            },
        );
        news
    }
}

fn has_offers(answered: &Answered) -> bool {
    matches!(&answered.package_lookup, PackageLookup::Known(catalog_packages) if !catalog_packages.is_empty())
}
