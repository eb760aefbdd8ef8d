//! Judges a plan that somebody else has approved.

use jiff::{SignedDuration, Timestamp};
use plangate_api::plan::{Plan, PlannedCsv};

use crate::{
    claim::ClaimKind,
    hold::Hold,
    index::{DecisionInput, PackageIndex},
    judge::describe,
    package::GoverningPolicy,
    refusal::refusal,
};

/// What the CSVs' own policies have against a plan that somebody else has just approved.
pub fn objections(input: DecisionInput, plan: &Plan) -> Vec<(String, Hold)> {
    let index = PackageIndex::new(input);
    // A CSV that this very plan has created in the meantime does not count as having been there.
    let lately =
        |created: Timestamp| input.now.duration_since(created) < SignedDuration::from_secs(5);
    let mut found = Vec::new();
    for planned in &plan.csvs {
        let is_new = index
            .csv(&planned.name)
            .is_none_or(|csv| csv.meta.creation_timestamp.is_some_and(lately));
        if is_new && let Some(hold) = objection(&index, plan, planned) {
            found.push((planned.name.clone(), hold));
        }
    }
    found
}

fn objection(index: &PackageIndex, plan: &Plan, planned: &PlannedCsv) -> Option<Hold> {
    let release = planned.bundle.release.as_ref()?;
    let claims = &index.package(&release.package).claims;
    claims.iter().find_map(|claim| match &claim.claim_kind {
        ClaimKind::Forbids(_) => Some(Hold::Forbidden {
            policy: claim.policy.clone(),
        }),
        ClaimKind::Wants(rules) => {
            let csv = describe(index, plan, planned);
            refusal(
                index,
                plan,
                GoverningPolicy { claim, rules },
                &csv,
                &release.version,
            )
            // They go by states that the approval itself has changed by now.
            .filter(|hold| !matches!(hold, Hold::WaitsForOther { .. } | Hold::Soaking { .. }))
        }
        _ => None,
    })
}
