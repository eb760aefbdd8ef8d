//! Asks the package server the questions that are due. It cannot be watched.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plangate_api::Kind;
use plangate_k8s::packages::{self, PackageAnswer};
use plangate_k8s::{Backoff, Client, Error};
use plangate_policy::{PackageLookup, PackageQuery, Target, Validity};

use crate::index::{Entry, Index, SharedIndex};
use crate::metrics::{FailedStep, Metrics};
use crate::now::Now;
use crate::wake::CatalogQuery;
use crate::work::Work;

/// A package server that has just started offers nothing yet. After this many tries, which take
/// about a minute, a missing package is taken to be missing.
const TRIES_FOR_MISSING: u32 = 8;

pub(crate) struct Catalogs {
    pub client: Client,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub metrics: Arc<Metrics>,
    /// For the questions whose last try failed or found nothing.
    pub backoffs: Mutex<HashMap<PackageQuery, Backoff>>,
}

impl Catalogs {
    pub async fn refresh(self: Arc<Self>, query: CatalogQuery) {
        let began = Now::read(&self.client);
        let batches = {
            let index = &mut *self.index.lock();
            // That list wakes it again.
            if query.spans_namespaces() && !index.watches.is_listed(Kind::CatalogSource) {
                return;
            }
            let due = index.packages.take_due(&query, began.instant);
            packages::batches(due, Some(&index.inventory))
        };
        let answers = packages::fetch(&self.client, batches).await;
        if let Some(error) = first_error(&answers) {
            self.metrics.error(FailedStep::Packages);
            tracing::warn!(
                error = ?error.to_string(),
                "cannot read the catalogs' packages; fully stated policies go on without them"
            );
        }

        let (mut index, now) = (self.index.lock(), Now::read(&self.client));
        let (retries, wait) = self.retries(&index, &answers);
        self.work.wake(index.apply_packages(answers, began, now));
        for key in retries {
            index.packages.ask_at(&key, now.instant + wait);
        }
        if let Some(due) = index.packages.next_due(&query) {
            self.work.catalogs.push_at(query, due);
        }
    }

    /// The questions to ask again, with one wait for all, so that they go on sharing requests.
    fn retries(&self, index: &Index, answers: &[PackageAnswer]) -> (Vec<PackageQuery>, Duration) {
        let mut backoffs = self.backoffs.lock();
        backoffs.retain(|key, _| index.packages.policies(key).next().is_some());
        let (mut retries, mut shortest) = (Vec::new(), Duration::MAX);
        for (key, outcome) in answers {
            if matches!(outcome, Ok(PackageLookup::Known(catalog_packages)) if !catalog_packages.is_empty())
            {
                backoffs.remove(key);
                continue;
            }
            let backoff = backoffs.entry(key.clone()).or_default();
            let mut entries = index
                .packages
                .policies(key)
                .filter_map(|it| index.policies.get(it));
            if outcome.is_err()
                || backoff.failures < TRIES_FOR_MISSING
                || entries.any(lacks_defaults)
            {
                shortest = shortest.min(backoff.next_wait());
                retries.push(key.clone());
            }
        }
        let retry_after = first_error(answers).map_or(Duration::ZERO, Error::retry_after);
        (retries, shortest.max(retry_after))
    }
}

fn first_error(answers: &[PackageAnswer]) -> Option<&Error> {
    answers
        .iter()
        .find_map(|(_, outcome)| outcome.as_ref().err())
}

/// Whether it cannot go on without the catalog.
fn lacks_defaults(entry: &Entry) -> bool {
    if entry.resolved.namespace == Target::Omitted {
        return true;
    }
    let Validity::Valid(validated) = &entry.resolved.validity else {
        return false;
    };
    let wanted = &validated.rules.subscription;
    let stated = [&wanted.channel, &wanted.source, &wanted.source_namespace];
    entry.status().installed_csv.is_none() && stated.iter().any(|field| field.is_none())
}
