//! The verdicts that need no other CSV: unreadable, outdated, present, and the word of the
//! package's own policy.

use jiff::Timestamp;
use plangate_api::{
    bundle::Release,
    olm::Subscription,
    plan::{Plan, PlannedCsv},
};
use semver::Version;

use crate::{
    claim::{Claim, ClaimKind},
    gates::withdrawn,
    hold::{Hold, Staleness},
    index::PackageIndex,
    package::{GoverningPolicy, Package},
    refusal::refusal,
    replan::RETARGET_MARGIN,
    verdict::{Basis, JudgedCsv, Verdict},
};

/// A CSV that none of these verdicts fits comes back held with [`Hold::NoPolicy`]. One that comes
/// back allowed has yet to pass the gates.
pub(crate) fn judge(index: &PackageIndex, plan: &Plan, planned: &PlannedCsv) -> JudgedCsv {
    let mut csv = describe(index, plan, planned);
    if let Some(release) = &planned.bundle.release {
        let package = index.package(&release.package);
        csv.verdict = match staleness_verdict(index, plan, planned, package) {
            Some(verdict) => verdict,
            None => by_claims(index, plan, release, &csv),
        };
    }
    csv
}

fn by_claims(index: &PackageIndex, plan: &Plan, release: &Release, csv: &JudgedCsv) -> Verdict {
    let package = index.package(&release.package);
    if let Some(removed) = index.removed.get(&release.package) {
        return Verdict::Held(Hold::PolicyRemoved {
            policy: removed.policy.clone(),
            until: removed.until,
        });
    }
    let Some(claim) = index
        .unresolved_claim(&release.package)
        .or(package.claims.first().copied())
    else {
        let automatic = package
            .subscriptions
            .iter()
            .any(|subscription| subscription.is_meant_automatic());
        return Verdict::Held(Hold::NoPolicy { automatic });
    };
    match claimed(index, plan, claim, package, csv, &release.version) {
        // Only an outdated plan is replaced, so a withdrawn CSV must count as that even where its
        // policy refuses it.
        Verdict::Held(hold) => Verdict::Held(withdrawn(index, plan, csv).unwrap_or(hold)),
        verdict => verdict,
    }
}

/// The facts about a planned CSV, held as unreadable until it is judged.
pub(crate) fn describe(index: &PackageIndex, plan: &Plan, planned: &PlannedCsv) -> JudgedCsv {
    let package = planned.bundle.package().map(|name| index.package(name));
    let subscription = package.and_then(|package| package.subscriptions.first().copied());
    JudgedCsv {
        name: planned.name.clone(),
        package: planned.bundle.package().map(str::to_owned),
        version: planned.bundle.version().cloned(),
        subscription: subscription.map(|subscription| subscription.meta.name.clone()),
        upgrade_from: package
            .and_then(|package| package.upgraded_by(&planned.name))
            .map(str::to_owned),
        offered: index.offered(&planned.name, subscription),
        requires: Vec::new(),
        further_holds: Vec::new(),
        verdict: Verdict::Held(if planned.unpacking {
            Hold::Unpacking
        } else {
            Hold::Unreadable {
                plan: plan.meta.name.clone(),
            }
        }),
    }
}

/// `None` when the CSV is what its Subscription wants, and is not there yet.
fn staleness_verdict(
    index: &PackageIndex,
    plan: &Plan,
    planned: &PlannedCsv,
    package: &Package,
) -> Option<Verdict> {
    let outdated = |staleness| Some(Verdict::Held(Hold::Outdated(staleness)));
    if package.subscriptions.len() > 1 {
        let mut subscriptions = package.subscriptions.clone();
        subscriptions.sort_by_key(|s| (s.installed_csv().is_none(), !s.was_claimed()));
        let names = subscriptions
            .iter()
            .map(|subscription| subscription.meta.name.clone())
            .collect();
        return Some(Verdict::Held(Hold::DuplicateSubscriptions { names }));
    }
    if package.claims.len() > 1 {
        let policies = package
            .claims
            .iter()
            .map(|claim| claim.policy.clone())
            .collect();
        return Some(Verdict::Held(Hold::OverlappingPolicies { policies }));
    }
    let Some(subscription) = package.subscriptions.first() else {
        return if planned.subscribes {
            None
        } else {
            outdated(Staleness::NoSubscription)
        };
    };
    let current = &subscription.status.current_csv;
    let tracked = *current == planned.name || subscription.status.installed_csv == planned.name;
    if subscription.malformed {
        Some(Verdict::Held(Hold::MalformedSubscription {
            name: subscription.meta.name.clone(),
        }))
    } else if planned.subscribes {
        outdated(Staleness::Subscribed(subscription.meta.name.clone()))
    } else if tracked
        && index
            .csv(&planned.name)
            .is_some_and(|csv| !csv.meta.is_deleting())
    {
        Some(Verdict::Present)
    } else if *current != planned.name {
        outdated(Staleness::OtherCsv(
            Some(current.clone()).filter(|name| !name.is_empty()),
        ))
    } else if subscription.catalog() != planned.catalog {
        outdated(Staleness::OtherCatalog(subscription.catalog()))
    } else if let Some(csv) = overtaken_by(index, subscription, package) {
        outdated(Staleness::Overtaken(csv.to_owned()))
    } else {
        retargeted_since(index, plan, subscription)
            .and_then(|at| outdated(Staleness::Retargeted(at)))
    }
}

/// OLM can plan again while an approved plan has yet to create its CSV. The Subscription then never
/// notes that one, and the new plan would put a second CSV beside it.
fn overtaken_by<'a>(
    index: &PackageIndex,
    subscription: &Subscription,
    package: &Package<'a>,
) -> Option<&'a str> {
    let newest = package
        .csvs
        .iter()
        .filter(|csv| !csv.meta.is_deleting())
        .map(|csv| csv.meta.name.as_str());
    let mut newest = newest.filter(|name| package.csvs.iter().all(|other| other.replaces != *name));
    newest.find(|name| {
        subscription.installed_csv() != Some(name)
            && index
                .plans
                .iter()
                .any(|plan| plan.approved && plan.csv(name).is_some())
    })
}

fn retargeted_since(
    index: &PackageIndex,
    plan: &Plan,
    subscription: &Subscription,
) -> Option<Timestamp> {
    let too_close = |at: &Timestamp| {
        plan.meta
            .creation_timestamp
            .is_none_or(|planned| planned.duration_since(*at) <= RETARGET_MARGIN)
    };
    Some(subscription.retargeted_at()?.unwrap_or(index.input.now)).filter(too_close)
}

/// The claimant alone decides.
fn claimed(
    index: &PackageIndex,
    plan: &Plan,
    claim: &Claim,
    package: &Package,
    csv: &JudgedCsv,
    version: &Version,
) -> Verdict {
    let policy = claim.policy.clone();
    let hold = match &claim.claim_kind {
        ClaimKind::Invalid(problem) => Hold::InvalidPolicy {
            policy,
            problem: problem.clone(),
        },
        ClaimKind::Unresolved(what) => Hold::UnresolvedPolicy {
            policy,
            waiting_for: what.clone(),
        },
        ClaimKind::Forbids(_) => Hold::Forbidden { policy },
        ClaimKind::ProvidedFrom(namespace, _) => Hold::ProvidedElsewhere {
            policy,
            namespace: namespace.clone(),
            subscription: csv.subscription.clone(),
        },
        ClaimKind::Wants(_) if let Some(namespace) = &claim.closing => Hold::Closing {
            policy,
            namespace: namespace.clone(),
        },
        ClaimKind::Wants(rules) => {
            let governing = package.governing();
            if governing.is_ok() && claim.is_exact() && rules.allow(&csv.name, Some(version)) {
                return Verdict::Allowed(claim.grant(Basis::Policy));
            }
            let why = governing.err().unwrap_or_default();
            refusal(index, plan, GoverningPolicy { claim, rules }, csv, version)
                .unwrap_or(Hold::NotGoverned { policy, why })
        }
    };
    Verdict::Held(hold)
}
