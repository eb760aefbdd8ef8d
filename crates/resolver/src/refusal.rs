//! What a policy's own rules have against a CSV of its package.

use plangate_api::{
    catalog::{CatalogPackage, Channel},
    plan::Plan,
};
use semver::Version;

use crate::{
    candidate::{Candidate, Timing},
    claim::Rules,
    gates::timing_hold,
    hold::{Hold, Refusal},
    index::PackageIndex,
    package::GoverningPolicy,
    verdict::{Basis, JudgedCsv},
};

pub(crate) fn refusal(
    index: &PackageIndex,
    plan: &Plan,
    governing: GoverningPolicy,
    csv: &JudgedCsv,
    version: &Version,
) -> Option<Hold> {
    let GoverningPolicy { claim, rules } = governing;
    let as_an_upgrade = timing_hold(&Candidate {
        index,
        plan,
        csv,
        claim,
        basis: Basis::Policy,
        timing: Timing::ByPolicy,
    });
    if rules.allow(&csv.name, Some(version)) {
        return as_an_upgrade;
    }
    let package = csv.package.as_deref().unwrap_or_default();
    let channel = index
        .channel(package)
        .filter(|channel| !channel.entries.is_empty());
    let later = match (channel, &csv.upgrade_from) {
        (Some(channel), Some(_)) => rules
            .newest_allowed(channel)
            .filter(|entry| channel.is_newer(entry, &csv.name, version)),
        _ => None,
    };
    let jump = match channel {
        Some(channel) if later.is_none() && rules.upgrades => jump(index, rules, channel, csv),
        _ => None,
    };
    let refusal = match jump {
        Some(jump) => jump,
        None if rules.ban(&csv.name, Some(version)) => Refusal::Banned,
        None => unlisted(rules, channel, csv),
    };
    let also = match refusal {
        Refusal::Unlisted { .. } => as_an_upgrade.map(Box::new),
        // The remedy for these leads to another CSV, so this one's age says nothing.
        Refusal::Banned | Refusal::JumpsOver { .. } => None,
    };
    Some(Hold::VersionNotAllowed {
        policy: claim.policy.clone(),
        version: version.clone(),
        refusal,
        later: later.map(|entry| entry.name.clone()),
        also,
    })
}

/// `None` unless OLM passes over allowed upgrades on its way to the refused `csv`.
fn jump(
    index: &PackageIndex,
    rules: &Rules,
    channel: &Channel,
    csv: &JudgedCsv,
) -> Option<Refusal> {
    let from = csv.upgrade_from.as_deref()?;
    let installed = (from, index.csv(from)?.bundle.version()?);
    let skipped = upgrades(rules, channel, installed);
    if skipped.is_empty() {
        return None;
    }
    let catalog_package = index
        .input
        .listings
        .get(csv.package.as_deref()?)?
        .catalog_package;
    Some(Refusal::JumpsOver {
        skipped,
        channel: catalog_package
            .and_then(|catalog_package| better_channel(rules, catalog_package, channel, installed)),
    })
}

fn unlisted(rules: &Rules, channel: Option<&Channel>, csv: &JudgedCsv) -> Refusal {
    let is_missing = |name: &&String| {
        channel.is_some_and(|channel| channel.entry(name).is_none())
            && csv.upgrade_from.as_ref() != Some(name)
    };
    let listed = rules.versions.names.iter();
    Refusal::Unlisted {
        missing: listed.filter(is_missing).cloned().collect(),
    }
}

/// The allowed CSVs of the channel that are newer than the installed one, newest first.
pub fn upgrades(rules: &Rules, channel: &Channel, (csv, version): (&str, &Version)) -> Vec<String> {
    rules
        .allowed(channel)
        .into_iter()
        .filter(|entry| channel.is_newer(entry, csv, version))
        .map(|entry| entry.name.clone())
        .collect()
}

/// Another channel that has the installed CSV, and ends at an allowed upgrade.
pub fn better_channel(
    rules: &Rules,
    catalog_package: &CatalogPackage,
    current: &Channel,
    installed: (&str, &Version),
) -> Option<String> {
    let leads_on = |channel: &&Channel| {
        channel.name != current.name
            && channel.entry(installed.0).is_some()
            && upgrades(rules, channel, installed).first() == Some(&channel.head)
    };
    let ends_at = |channel: &Channel| {
        channel
            .entry(&channel.head)
            .and_then(|head| head.version.clone())
    };
    catalog_package
        .channels
        .iter()
        .filter(leads_on)
        .max_by_key(|channel| ends_at(channel))
        .map(|channel| channel.name.clone())
}
