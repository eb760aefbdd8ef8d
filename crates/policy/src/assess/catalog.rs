//! What the catalog says about a `musthave` policy's operator: its health, deprecations and newer
//! channels.

use plangate_api::{
    Kind, ObjectKey,
    catalog::CatalogPackage,
    text::{cut, list},
};

use super::context::AssessContext;
use crate::{
    assessment::{Assessment, passes},
    condition::{CATALOG, DEPRECATIONS, MINOR_CHANNEL},
    recorded,
};

pub(super) fn health(ctx: &AssessContext, out: &mut Assessment) {
    let desired = &ctx.validated.rules.subscription;
    let default = ctx
        .policy
        .subscription()
        .map(|s| s.catalog())
        .or(ctx.policy.catalog_package.map(CatalogPackage::catalog))
        .unwrap_or_default();
    let name = ObjectKey::new(
        desired
            .source_namespace
            .clone()
            .unwrap_or(default.namespace),
        desired.source.clone().unwrap_or(default.name),
    );
    let tolerated = passes(ctx.validated.compliance.catalog_source_unhealthy);
    let source = ctx.inventory.catalogs.get(&name.namespace, &name.name);
    let state = source.map(|source| {
        source
            .status
            .connection_state
            .as_ref()
            .map(|c| c.last_observed_state.as_str())
    });
    let (passing, reason, words) = match state {
        None => (tolerated, "CatalogSourcesNotFound", "was not found"),
        Some(Some("READY")) => (true, "CatalogSourcesFound", "is healthy"),
        Some(Some(_)) => (tolerated, "CatalogSourcesFoundUnhealthy", "is unhealthy"),
        Some(None) => (
            tolerated,
            "CatalogSourcesFoundUnhealthy",
            "has not been reached by OLM yet",
        ),
    };
    let message = format!("CatalogSource {name} {words}");
    let unknown = state == Some(None);
    out.updates.extend(recorded::catalog_state_unknown(
        ctx.policy.status,
        unknown,
        &message,
    ));
    out.set_condition(CATALOG, !passing, reason, message);
    out.relate_absent(Kind::CatalogSource, name, passing && !unknown, words);
}

/// The channel that the Subscription follows or will follow; empty for the default one.
fn channel_name<'a>(ctx: &'a AssessContext) -> &'a str {
    let live = ctx
        .policy
        .subscription()
        .map(|subscription| &subscription.spec.channel);
    ctx.validated
        .rules
        .subscription
        .channel
        .as_ref()
        .or(live)
        .map_or("", String::as_str)
}

pub(super) fn deprecations(ctx: &AssessContext, out: &mut Assessment) {
    if !passes(ctx.validated.compliance.deprecations_present) {
        out.also_counted.push(DEPRECATIONS);
    }
    let Some(catalog_package) = ctx.policy.catalog_package else {
        return;
    };
    let channel = catalog_package.channel(channel_name(ctx));
    let installed = out.installed_csv.clone();
    let entry = channel.and_then(|channel| {
        channel
            .entries
            .iter()
            .find(|entry| Some(&entry.name) == installed.as_ref())
    });
    let found = [
        catalog_package.deprecation.as_ref().map(|d| {
            (
                "PackageDeprecated",
                format!("the package {}", ctx.policy.package),
                d,
            )
        }),
        channel.and_then(|c| {
            Some((
                "ChannelDeprecated",
                format!("the channel {}", c.name),
                c.deprecation.as_ref()?,
            ))
        }),
        entry.and_then(|entry| {
            Some((
                "BundleDeprecated",
                entry.name.clone(),
                entry.deprecation.as_ref()?,
            ))
        }),
    ];
    match found.into_iter().flatten().next() {
        Some((reason, what, deprecation)) => {
            out.set_condition(
                DEPRECATIONS,
                false,
                reason,
                format!(
                    "{what} is deprecated: {}",
                    cut(deprecation.message.trim().into(), 1024)
                ),
            );
        }
        None if installed.is_some() => out.set_condition(
            DEPRECATIONS,
            true,
            "Recommended",
            "nothing in use is deprecated",
        ),
        None => {}
    }
}

pub(super) fn minor_channels(ctx: &AssessContext, out: &mut Assessment) {
    let tolerated = passes(ctx.validated.compliance.minor_channel_upgrade_available);
    if !tolerated {
        out.also_counted.push(MINOR_CHANNEL);
    }
    let (Some(catalog_package), true) = (ctx.policy.catalog_package, ctx.validated.rules.upgrades)
    else {
        return out.set_condition(
            MINOR_CHANNEL,
            true,
            "Skipped",
            "newer channels are looked for only under upgradeApproval: Automatic, in a catalog \
             that can be read",
        );
    };
    let current = catalog_package
        .channel(channel_name(ctx))
        .map_or(channel_name(ctx), |channel| &channel.name);
    let mut newer: Vec<_> = catalog_package
        .channels
        .iter()
        .map(|c| c.name.as_str())
        .filter(|name| is_newer_minor(name, current))
        .collect();
    newer.sort_unstable();
    if newer.is_empty() {
        out.set_condition(
            MINOR_CHANNEL,
            true,
            "Recommended",
            "there is no channel for a newer minor release",
        );
    } else {
        out.set_condition(
            MINOR_CHANNEL,
            tolerated,
            "UpgradeAvailable",
            format!("newer minor releases are in the channels {}", list(newer)),
        );
    }
}

fn is_newer_minor(channel: &str, current: &str) -> bool {
    versioned(channel)
        .zip(versioned(current))
        .is_some_and(|((series, minor), (ours, our_minor))| series == ours && minor > our_minor)
}

/// `stable-4.15.x` is minor 15 of the series (`stable-`, 4, with `.x`).
fn versioned(channel: &str) -> Option<((&str, u64, bool), u64)> {
    let numbers = channel.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-');
    let (major, minor) = numbers
        .strip_suffix(".x")
        .unwrap_or(numbers)
        .split_once('.')?;
    Some((
        (
            &channel[..channel.len() - numbers.len()],
            major.parse().ok()?,
            numbers.ends_with(".x"),
        ),
        minor.parse().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_minor_channel_shares_prefix_major_and_suffix() {
        for (channel, current, newer) in [
            ("stable-3.10", "stable-3.9", true),
            ("stable-v1.2.x", "stable-v1.1.x", true),
            ("4.16", "4.15", true),
            ("stable-3.9", "stable-3.10", false),
            ("fast-3.10", "stable-3.9", false),
            ("stable-4.0", "stable-3.9", false),
            ("stable-3.10.x", "stable-3.9", false),
            ("stable-3.10.1", "stable-3.9", false),
            ("stable-3.10", "stable", false),
        ] {
            assert_eq!(
                is_newer_minor(channel, current),
                newer,
                "{channel} after {current}"
            );
        }
    }
}
