//! The upgrades that wait on a cluster or in a dump, each with what it changes.

use std::collections::HashSet;

use anyhow::Result;
use plangate_api::ObjectKey;
use plangate_bundle::{Comparison, Layout};
use plangate_k8s::upgrade::Inspected;
use plangate_resolver::{Findings, Hold, JudgedCsv, Upgrade, Verdict};
use serde::Serialize;

use crate::inquiry::Gathered;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    namespace: String,
    plan: String,
    csv: String,
    would_fail: Vec<String>,
    not_upgradeable: Option<String>,
    unchecked: Vec<String>,
    /// `None` if its content could not be read.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
}

pub fn find(gathered: &mut Gathered, name: Option<&str>) -> Result<Vec<Pending>> {
    let mut upgrades = Vec::new();
    gathered
        .snapshot
        .judge(&gathered.question, |snapshot, namespace, evaluation| {
            // OLM repeats a waiting CSV in each later plan, and the newest plan comes first.
            let mut seen = HashSet::new();
            for judged in &evaluation.decision.plans {
                let Some(plan) = snapshot.inventory.plans.get(namespace, &judged.name) else {
                    continue;
                };
                for csv in judged.csvs.iter().filter(|csv| is_an_upgrade(csv)) {
                    let names = [
                        Some(&judged.name),
                        Some(&csv.name),
                        csv.package.as_ref(),
                        csv.subscription.as_ref(),
                    ];
                    let is_asked =
                        name.is_none_or(|name| names.into_iter().flatten().any(|it| it == name));
                    if is_asked && seen.insert(&csv.name) {
                        upgrades.push(Upgrade::new(&snapshot.inventory, plan, csv));
                    }
                }
            }
        });

    let outcomes = gathered.inspect(&upgrades, |inspected| inspected)?;
    let mut pending = Vec::new();
    for (Upgrade { key, .. }, outcome) in upgrades.into_iter().zip(outcomes) {
        let Inspected {
            findings,
            comparison,
        } = outcome.unwrap_or_else(|obstacle| Inspected {
            findings: Findings {
                unchecked: vec![obstacle.to_string()],
                ..Findings::default()
            },
            comparison: None,
        });
        let ObjectKey {
            namespace,
            name: plan,
        } = key.plan;
        pending.push(Pending {
            namespace,
            plan,
            csv: key.csv,
            would_fail: findings.failures.iter().map(ToString::to_string).collect(),
            not_upgradeable: findings.not_upgradeable,
            unchecked: findings.unchecked,
            comparison,
        });
    }
    Ok(pending)
}

/// A new dependency counts where it waits for a review.
fn is_an_upgrade(csv: &JudgedCsv) -> bool {
    match &csv.verdict {
        Verdict::Present | Verdict::Held(Hold::Outdated(_)) => false,
        Verdict::Held(Hold::NeedsReview { .. }) => true,
        _ => csv.upgrade_from.is_some(),
    }
}

impl Pending {
    pub fn lay_out(&self, layout: Layout) -> String {
        let plan = layout.quote(&format!("{}/{}", self.namespace, self.plan));
        let findings = [
            ("Would fail", &self.would_fail[..]),
            ("Not upgradeable", self.not_upgradeable.as_slice()),
            ("Not checked", &self.unchecked[..]),
        ];
        let mut text = match &self.comparison {
            Some(comparison) => comparison.heading(layout),
            None => layout.heading(&layout.quote(&self.csv)),
        };
        text += &layout.paragraph(&format!("InstallPlan {plan}"));
        if let Some(comparison) = &self.comparison {
            text += &comparison.classes();
        }
        for (title, lines) in findings {
            text += &layout.section(title, lines);
        }
        if let Some(comparison) = &self.comparison {
            text += &comparison.changes(layout);
        }
        text
    }
}
