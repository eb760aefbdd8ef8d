//! The gates that look inside an upgrade: would it fail, and does a person have to see it first?

use plangate_api::{Inventory, plan::Plan};

use crate::{
    candidate::{Candidate, Outcome},
    hold::Hold,
    inspection::{Findings, Inspection, Obstacle, Upgrade, UpgradeKey},
    verdict::{Basis, JudgedCsv},
};

impl Upgrade {
    pub fn new(inventory: &Inventory, plan: &Plan, csv: &JudgedCsv) -> Self {
        let targets = match inventory.groups.in_namespace(&plan.meta.namespace) {
            [group] => group.status.namespaces.clone(),
            _ => Vec::new(),
        };
        Self {
            key: UpgradeKey {
                plan: plan.meta.full_name(),
                csv: csv.name.clone(),
            },
            plan_version: plan.meta.resource_version.clone(),
            from: csv.upgrade_from.clone(),
            targets,
        }
    }
}

impl<'a> Candidate<'a, '_> {
    fn is_under_review(&self) -> bool {
        self.rules().is_some_and(|rules| {
            !rules.review.is_empty() && !rules.reviewed.contains(&self.csv.name)
        })
    }

    /// A dependency that an operator which is already there brings in. Without a review of those,
    /// an upgrade could gain any permission through one.
    fn is_new_dependency(&self) -> bool {
        let is_installed = |package: &String| !self.index.package(package).csvs.is_empty();
        self.basis == Basis::Dependency && self.claim.package.as_ref().is_some_and(is_installed)
    }

    /// What has to be inspected for this grant, if anything.
    fn upgrade(&self) -> Option<Upgrade> {
        if self.csv.upgrade_from.is_none() && !(self.is_under_review() && self.is_new_dependency())
        {
            return None;
        }
        // plangate will not approve it, whatever is inside.
        if self.timing_rules().is_some_and(|rules| !rules.upgrades) {
            return None;
        }
        Some(Upgrade::new(
            self.index.input.inventory,
            self.plan,
            self.csv,
        ))
    }

    fn inspection(&self, upgrade: &Upgrade) -> Option<&'a Inspection> {
        let known = self.index.input.inspections.get(&upgrade.key)?;
        (known.upgrade == *upgrade).then_some(known)
    }

    pub fn findings(&self) -> Option<&'a Findings> {
        self.inspection(&self.upgrade()?)?.outcome.as_ref().ok()
    }
}

/// The other gates here rely on this one to hold an upgrade that has no findings.
pub(crate) fn inspected(candidate: &Candidate) -> Outcome {
    let Some(upgrade) = candidate.upgrade() else {
        return Outcome::Pass;
    };
    let Some(inspection) = candidate.inspection(&upgrade) else {
        return Outcome::Needs(upgrade);
    };
    let policy = candidate.policy();
    match inspection.outcome.clone() {
        Ok(_) => Outcome::Pass,
        Err(Obstacle::ContentGone(config_map)) => {
            Outcome::Hold(Hold::ContentGone { policy, config_map })
        }
        Err(obstacle) => Outcome::Hold(Hold::NotInspected {
            policy,
            plan: upgrade.key.plan.name,
            obstacle,
        }),
    }
}

pub(crate) fn would_succeed(candidate: &Candidate) -> Outcome {
    match candidate.findings().and_then(|it| it.failures.first()) {
        Some(failure) => Outcome::Hold(Hold::WouldFail {
            policy: candidate.policy(),
            failure: Box::new(failure.clone()),
        }),
        None => Outcome::Pass,
    }
}

pub(crate) fn upgradeable(candidate: &Candidate) -> Outcome {
    let objection = candidate
        .findings()
        .and_then(|it| it.not_upgradeable.clone());
    match objection.zip(candidate.csv.upgrade_from.clone()) {
        Some((message, running)) => Outcome::Hold(Hold::NotUpgradeable {
            policy: candidate.policy(),
            running,
            message,
        }),
        None => Outcome::Pass,
    }
}

pub(crate) fn reviewed(candidate: &Candidate) -> Outcome {
    let (Some(findings), Some(rules)) = (candidate.findings(), candidate.rules()) else {
        return Outcome::Pass;
    };
    let mut changes = findings.changes.clone();
    changes.retain(|class, _| rules.review.contains(class));
    if changes.is_empty() || !candidate.is_under_review() {
        return Outcome::Pass;
    }
    Outcome::Hold(Hold::NeedsReview {
        policy: candidate.policy(),
        namespace: candidate.plan.meta.namespace.clone(),
        changes,
    })
}
