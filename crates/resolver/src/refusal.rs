//! What a policy's own rules have against a CSV of its package.

use jiff::Timestamp;
use plangate_api::catalog::{Channel, Offer};
use semver::Version;

use crate::{
    Hold, JudgedCsv, Refusal, Rules,
    scene::{Governor, Scene},
    window,
};

pub(crate) fn refusal(
    scene: &Scene,
    governor: Governor,
    csv: &JudgedCsv,
    version: &Version,
) -> Option<Hold> {
    let (rules, package) = (governor.rules, csv.package.as_deref().unwrap_or_default());
    let as_an_upgrade = csv
        .upgrade_from
        .as_ref()
        .and_then(|_| upgrade_refusal(governor, csv.offered, scene.given.now));
    if rules.allow(&csv.name, Some(version)) {
        return as_an_upgrade;
    }
    let channel = scene
        .channel(package)
        .filter(|channel| !channel.entries.is_empty());
    let later = channel
        .filter(|_| csv.upgrade_from.is_some())
        .and_then(|channel| {
            rules
                .newest_allowed(channel)
                .filter(|entry| channel.is_newer(entry, &csv.name, version))
        });
    let installed = csv
        .upgrade_from
        .as_deref()
        .and_then(|name| Some((name, scene.csv(name)?.bundle.version()?)));
    let skipped = match channel.zip(installed) {
        Some((channel, installed)) if later.is_none() && rules.upgrades => {
            upgrades(rules, channel, installed)
        }
        _ => Vec::new(),
    };
    let refusal = if let Some(installed) = installed.filter(|_| !skipped.is_empty()) {
        let offer = scene
            .given
            .listings
            .get(package)
            .and_then(|listing| listing.offer);
        Refusal::JumpsOver {
            skipped,
            channel: offer
                .zip(channel)
                .and_then(|(o, c)| better_channel(rules, o, c, installed)),
        }
    } else if rules.ban(&csv.name, Some(version)) {
        Refusal::Banned
    } else {
        let is_missing = |name: &&String| {
            channel.is_some_and(|channel| channel.entry(name).is_none())
                && csv.upgrade_from.as_ref() != Some(name)
        };
        Refusal::Unlisted {
            missing: rules
                .versions
                .names
                .iter()
                .filter(is_missing)
                .cloned()
                .collect(),
        }
    };
    Some(Hold::VersionNotAllowed {
        policy: governor.claim.policy.clone(),
        version: version.clone(),
        // Where the way on is another CSV, this one's age says nothing.
        also: as_an_upgrade
            .filter(|_| matches!(refusal, Refusal::Unlisted { .. }))
            .map(Box::new),
        refusal,
        later: later.map(|entry| entry.name.clone()),
    })
}

/// The allowed CSVs of the channel that are newer than the installed one, newest first.
pub fn upgrades(rules: &Rules, channel: &Channel, (csv, version): (&str, &Version)) -> Vec<String> {
    let mut newer: Vec<_> = channel
        .entries
        .iter()
        .filter(|entry| channel.is_newer(entry, csv, version))
        .collect();
    newer.retain(|entry| rules.allow(&entry.name, entry.version.as_ref()));
    newer.sort_by_key(|entry| channel.rank(&entry.name, entry.version.as_ref()));
    newer
        .into_iter()
        .rev()
        .map(|entry| entry.name.clone())
        .collect()
}

/// Another channel that has the installed CSV, and ends at an allowed upgrade.
pub fn better_channel(
    rules: &Rules,
    offer: &Offer,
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
    offer
        .channels
        .iter()
        .filter(leads_on)
        .max_by_key(|channel| ends_at(channel))
        .map(|channel| channel.name.clone())
}

/// Why the policy would not now approve an upgrade that has been on offer since `offered`.
pub(crate) fn upgrade_refusal(
    governor: Governor,
    offered: Timestamp,
    now: Timestamp,
) -> Option<Hold> {
    let Rules {
        upgrades,
        minimum_age,
        windows,
        ..
    } = governor.rules;
    let policy = || governor.claim.policy.clone();
    let of_age = minimum_age.map(|age| offered.checked_add(age).unwrap_or(Timestamp::MAX));
    let for_now = match of_age.filter(|of_age| *of_age > now) {
        Some(of_age) => {
            let until = window::next_opening(windows, of_age).unwrap_or(of_age);
            Some(Hold::TooYoung {
                policy: policy(),
                of_age,
                until,
            })
        }
        None => window::next_opening(windows, now).map(|until| Hold::OutsideWindow {
            policy: policy(),
            until,
        }),
    };
    if *upgrades {
        for_now
    } else {
        Some(Hold::UpgradesDisabled {
            policy: policy(),
            also: for_now.map(Box::new),
        })
    }
}
