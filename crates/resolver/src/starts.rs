//! Choosing `startingCSV`s again when OLM cannot resolve those that plangate chose.
//!
//! Each failure teaches one clash. The next choice is the newest allowed combination that has none
//! of the known ones, so every try either installs or learns something.

use std::collections::BTreeMap;

use plangate_api::{
    bundle::BundleRange, catalog::Entry, keys, olm::Subscription, plan::Plan, text::digest,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{conflict::Clauses, index::PackageIndex};

/// Each takes OLM some seconds, and all are kept in one annotation.
const CLASHES_TRIED: usize = 64;
const SEARCH_STEPS: usize = 20_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// Give the Subscription this `startingCSV`, and this value of [`keys::CLASHES`].
    Again {
        subscription: String,
        csv: String,
        clashes: String,
    },
    /// No allowed combination is left.
    NoneLeft,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Clash {
    /// These cannot start together,
    csvs: Vec<String>,
    /// unless this package starts in this range.
    #[serde(skip_serializing_if = "Option::is_none")]
    unless: Option<(String, String)>,
}

/// The stored form of [`keys::CLASHES`].
#[derive(Deserialize, Serialize)]
struct Record {
    /// A digest of all else that OLM resolves by. When that changes, what was learned no longer
    /// holds.
    among: String,
    clashes: Vec<Clash>,
}

/// A Subscription whose start is plangate's to choose.
struct Choice<'a> {
    subscription: &'a Subscription,
    /// Newest first.
    allowed: Vec<&'a Entry>,
}

/// By package.
type Combination<'a> = BTreeMap<&'a str, &'a Entry>;

pub(crate) fn choose_again(index: &PackageIndex) -> Option<Start> {
    let failure = index
        .subscriptions
        .iter()
        .find_map(|subscription| subscription.shows("ResolutionFailed"))?;
    let choices: Vec<_> = index
        .subscriptions
        .iter()
        .filter_map(|subscription| choice(index, subscription))
        .collect();
    // A CSV that belongs to no Subscription fails the namespace whatever the starts are.
    if failure.unreferenced().next().is_some() {
        return None;
    }
    let clash = learn(&choices, &Clauses::of(&failure.message))?;
    let among = circumstances(index, &choices);
    let records = choices
        .iter()
        .filter_map(|choice| choice.subscription.meta.annotations.get(keys::CLASHES));
    let records = records.filter_map(|json| serde_json::from_str::<Record>(json).ok());
    let longest = records
        .filter(|record| record.among == among)
        .max_by_key(|record| record.clashes.len());
    let mut clashes = longest.map(|record| record.clashes).unwrap_or_default();
    if !clashes.contains(&clash) {
        clashes.push(clash);
    }
    let involved: Vec<_> = choices
        .iter()
        .filter(|choice| clashes.iter().any(|clash| clash.involves(choice)))
        .collect();
    let (mut combination, mut steps) = (Combination::new(), SEARCH_STEPS);
    if clashes.len() > CLASHES_TRIED || !search(&involved, &clashes, &mut combination, &mut steps) {
        return Some(Start::NoneLeft);
    }
    let (subscription, csv) = involved.iter().find_map(|Choice { subscription, .. }| {
        let csv = &combination.get(subscription.spec.package.as_str())?.name;
        (*csv != subscription.spec.starting_csv)
            .then(|| (subscription.meta.name.clone(), csv.clone()))
    })?;
    Some(Start::Again {
        subscription,
        csv,
        clashes: json!(Record { among, clashes }).to_string(),
    })
}

fn choice<'a>(index: &PackageIndex<'a>, subscription: &'a Subscription) -> Option<Choice<'a>> {
    let (package, start) = (
        subscription.spec.package.as_str(),
        &subscription.spec.starting_csv,
    );
    let rules = index.governors.get(package)?.rules;
    let annotations = &subscription.meta.annotations;
    let is_ours = rules.subscription.starting_csv.is_none()
        && rules.subscription.restart_at.as_ref() != Some(start)
        && (annotations.has(keys::CREATED_BY) || annotations.has(keys::RETARGETED_AT));
    let has_csv = !index.package(package).csvs.is_empty();
    if !is_ours || has_begun(subscription, has_csv, index.plans) {
        return None;
    }
    let allowed = rules.allowed(index.channel(package)?);
    allowed
        .iter()
        .any(|entry| entry.name == *start)
        .then_some(Choice {
            subscription,
            allowed,
        })
}

/// Whether it is too late to choose the Subscription's `startingCSV`. `has_csv`: the namespace has
/// a CSV of its package.
pub fn has_begun(subscription: &Subscription, has_csv: bool, plans: &[Plan]) -> bool {
    let running = plans.iter().filter(|plan| plan.is_running());
    let mut arriving = running.flat_map(|plan| &plan.csvs);
    subscription.installed_csv().is_some()
        || has_csv
        || arriving.any(|csv| csv.bundle.package() == Some(&subscription.spec.package))
}

/// `None` unless the failure is about the starts as they are now.
fn learn(choices: &[Choice], clauses: &Clauses) -> Option<Clash> {
    let named: Vec<_> = choices
        .iter()
        .filter(|choice| clauses.name(choice.subscription))
        .collect();
    let mut csvs: Vec<_> = named
        .iter()
        .map(|choice| choice.subscription.spec.starting_csv.clone())
        .collect();
    if csvs.is_empty()
        || clauses.missing.is_some()
        || !csvs.iter().all(|csv| clauses.name_bundle(csv))
    {
        return None;
    }
    // A range rules out every start outside it at once.
    if let [unmet] = &clauses.unmet[..]
        && let Some((package, range)) = &unmet.package
        && let Some(dependency) = named
            .iter()
            .find(|choice| choice.subscription.spec.package == *package)
        && let Some(start) = dependency
            .allowed
            .iter()
            .find(|e| e.name == dependency.subscription.spec.starting_csv)
        && !is_in(start, range)
    {
        csvs.retain(|csv| *csv != start.name);
        return Some(Clash {
            csvs,
            unless: unmet.package.clone(),
        });
    }
    Some(Clash { csvs, unless: None })
}

fn is_in(entry: &Entry, range: &str) -> bool {
    BundleRange::parse(range)
        .zip(entry.version.as_ref())
        .is_none_or(|(range, version)| range.contains(version))
}

fn circumstances(index: &PackageIndex, choices: &[Choice]) -> String {
    let mut parts: Vec<&str> = index
        .csvs
        .iter()
        .map(|csv| csv.meta.name.as_str())
        .collect();
    for subscription in index.subscriptions {
        let spec = &subscription.spec;
        let is_chosen = choices
            .iter()
            .any(|choice| choice.subscription.meta.name == subscription.meta.name);
        parts.extend([
            &*spec.package,
            &spec.channel,
            &spec.source,
            if is_chosen { "" } else { &spec.starting_csv },
        ]);
    }
    let catalogs = index.subscriptions.iter().map(Subscription::catalog);
    let catalogs = catalogs.filter_map(|name| {
        index
            .input
            .inventory
            .catalogs
            .get(&name.namespace, &name.name)
    });
    for connection in catalogs.filter_map(|catalog| catalog.status.connection_state.as_ref()) {
        parts.extend([
            connection.address.as_str(),
            connection.last_connect.as_deref().unwrap_or_default(),
        ]);
    }
    digest(parts)
}

impl Clash {
    fn involves(&self, choice: &Choice) -> bool {
        choice
            .allowed
            .iter()
            .any(|entry| self.csvs.contains(&entry.name))
            || self
                .unless
                .as_ref()
                .is_some_and(|(package, _)| *package == choice.subscription.spec.package)
    }

    fn is_in(&self, combination: &Combination) -> bool {
        let is_chosen = |csv: &String| combination.values().any(|entry| entry.name == *csv);
        let is_outside = |(package, range): &(String, String)| {
            combination
                .get(package.as_str())
                .is_some_and(|entry| !is_in(entry, range))
        };
        self.csvs.iter().all(is_chosen) && self.unless.as_ref().is_none_or(is_outside)
    }
}

/// Extends the combination to all of `open`, or leaves it as it was.
fn search<'a>(
    open: &[&Choice<'a>],
    clashes: &[Clash],
    combination: &mut Combination<'a>,
    steps: &mut usize,
) -> bool {
    let Some((choice, rest)) = open.split_first() else {
        return true;
    };
    let package = choice.subscription.spec.package.as_str();
    for entry in &choice.allowed {
        let Some(left) = steps.checked_sub(1) else {
            break;
        };
        *steps = left;
        combination.insert(package, entry);
        if !clashes.iter().any(|clash| clash.is_in(combination))
            && search(rest, clashes, combination, steps)
        {
            return true;
        }
    }
    combination.remove(package);
    false
}
