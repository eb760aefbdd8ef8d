//! The checks that every grant must pass before its CSV is allowed.
//!
//! A grant says that a policy wants a CSV: as its own operator, a dependency or a neighbor. A gate
//! can only veto that. To add one, write a function and put it in [`GATES`].

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use plangate_api::plan::Plan;

use crate::{
    candidate::{Candidate, Gate, Outcome},
    checks::{inspected, reviewed, upgradeable, would_succeed},
    claim::{Claim, Expedite, Rules},
    hold::{Hold, Staleness},
    index::PackageIndex,
    inspection::{Findings, Upgrade},
    replan::last_replan,
    rollout::{after_the_others, has_its_turn, soaked},
    verdict::{Basis, Grant, JudgedCsv},
    window::next_opening,
};

/// The first that holds gives the verdict, so what waiting cannot mend comes first.
pub(crate) const GATES: &[Gate] = &[
    still_listed,
    upgrades_enabled,
    inspected,
    would_succeed,
    reviewed,
    upgradeable,
    after_the_others,
    old_enough,
    soaked,
    in_window,
    has_its_turn,
];

/// A grant that has passed every gate. Only [`check`] makes one, and approvals and splits are built
/// from nothing else.
#[derive(Clone, Copy)]
pub(crate) struct Passed<'a> {
    claim: &'a Claim,
    basis: Basis,
    findings: Option<&'a Findings>,
    expedite: Option<&'a Expedite>,
}

impl<'a> Passed<'a> {
    pub fn claim(self) -> &'a Claim {
        self.claim
    }

    pub fn grant(self) -> Grant {
        let mut grant = self.claim.grant(self.basis);
        if let Some(findings) = self.findings {
            grant.digest = findings.digest.clone();
            grant.unchecked = findings.unchecked.clone();
        }
        grant.expedited = self
            .expedite
            .map(|it| it.reason.clone().unwrap_or_default());
        grant
    }
}

/// Runs every gate, even after one has held, and adds what they ask for to `needs`. The
/// holds are in the gates' order.
pub(crate) fn check<'a>(
    gates: &[Gate],
    candidate: &Candidate<'a, '_>,
    needs: &mut BTreeSet<Upgrade>,
) -> Result<Passed<'a>, Vec<Hold>> {
    let mut holds = Vec::new();
    for gate in gates {
        match gate(candidate) {
            Outcome::Pass => {}
            Outcome::Hold(hold) => holds.push(hold),
            Outcome::Needs(upgrade) => {
                needs.insert(upgrade);
                holds.push(Hold::Unchecked {
                    policy: candidate.policy(),
                });
            }
        }
    }
    if !holds.is_empty() {
        return Err(holds);
    }
    Ok(Passed {
        claim: candidate.claim,
        basis: candidate.basis,
        findings: candidate.findings(),
        expedite: candidate.expedite(),
    })
}

/// What the policy's own timing has against a CSV that no grant brings to the gates, so that its
/// hold can name that too.
pub(crate) fn timing_hold(candidate: &Candidate) -> Option<Hold> {
    first_hold(&[upgrades_enabled], candidate).or_else(|| first_wait(candidate))
}

fn first_wait(candidate: &Candidate) -> Option<Hold> {
    first_hold(
        &[old_enough, in_window, after_the_others, soaked],
        candidate,
    )
}

fn first_hold(gates: &[Gate], candidate: &Candidate) -> Option<Hold> {
    check(gates, candidate, &mut BTreeSet::new())
        .err()?
        .into_iter()
        .next()
}

fn still_listed(candidate: &Candidate) -> Outcome {
    match withdrawn(candidate.index, candidate.plan, candidate.csv) {
        Some(hold) => Outcome::Hold(hold),
        None => Outcome::Pass,
    }
}

/// OLM keeps offering a CSV that has left its channel, and would install it. Without a listing
/// nothing is concluded: a package server that is down must not stop every approval.
pub(crate) fn withdrawn(index: &PackageIndex, plan: &Plan, csv: &JudgedCsv) -> Option<Hold> {
    let package = csv.package.as_deref()?;
    let listing = index.input.listings.get(package)?;
    if !index.governors.contains_key(package) {
        return None;
    }
    let subscription = index.package(package).subscriptions.first()?;
    let replanned = last_replan(subscription).filter(|last| last.csv == csv.name);
    // Creation times are whole seconds. The plan after a replan is younger than the offer that it
    // repeats.
    let is_recent = listing.asked.duration_since(csv.offered) >= SignedDuration::from_secs(1)
        || replanned.is_some();
    let is_listed = match listing.channel {
        Some(channel) => channel.entries.is_empty() || channel.entry(&csv.name).is_some(),
        // A package server that cannot read the catalog says the same, so OLM settles it by
        // planning again.
        None => replanned.is_some_and(|last| last.head.is_empty() && last.plan != plan.meta.uid),
    };
    (is_recent && !is_listed).then(|| Hold::Outdated(Staleness::Withdrawn(subscription.catalog())))
}

fn upgrades_enabled(candidate: &Candidate) -> Outcome {
    if candidate.timing_rules().is_none_or(|rules| rules.upgrades) {
        return Outcome::Pass;
    }
    Outcome::Hold(Hold::UpgradesDisabled {
        policy: candidate.policy(),
        also: first_wait(candidate).map(Box::new),
    })
}

fn old_enough(candidate: &Candidate) -> Outcome {
    let Some(Rules {
        minimum_age: Some(age),
        windows,
        ..
    }) = candidate.waiting_rules()
    else {
        return Outcome::Pass;
    };
    let of_age = candidate
        .csv
        .offered
        .checked_add(*age)
        .unwrap_or(Timestamp::MAX);
    if of_age <= candidate.index.input.now {
        return Outcome::Pass;
    }
    Outcome::Hold(Hold::TooYoung {
        policy: candidate.policy(),
        of_age,
        until: next_opening(windows, of_age).unwrap_or(of_age),
    })
}

fn in_window(candidate: &Candidate) -> Outcome {
    let Some(rules) = candidate.waiting_rules() else {
        return Outcome::Pass;
    };
    match next_opening(&rules.windows, candidate.index.input.now) {
        Some(until) => Outcome::Hold(Hold::OutsideWindow {
            policy: candidate.policy(),
            until,
        }),
        None => Outcome::Pass,
    }
}
