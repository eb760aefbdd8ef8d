//! Judges a plan that somebody else has approved.

use jiff::{SignedDuration, Timestamp};
use plangate_api::plan::{Plan, PlannedCsv};

use crate::{
    claim::Stance,
    hold::Hold,
    judge::describe,
    package::Governor,
    refusal::refusal,
    scene::{Scene, Situation},
};

/// What the CSVs' own policies have against a plan that somebody else has just approved.
pub fn objections(situation: Situation, plan: &Plan) -> Vec<(String, Hold)> {
    let scene = Scene::new(situation);
    // A CSV that this very plan has created in the meantime does not count as having been there.
    let lately =
        |created: Timestamp| situation.now.duration_since(created) < SignedDuration::from_secs(5);
    let mut found = Vec::new();
    for planned in &plan.csvs {
        let is_new = scene
            .csv(&planned.name)
            .is_none_or(|csv| csv.meta.creation_timestamp.is_some_and(lately));
        if is_new && let Some(hold) = objection(&scene, plan, planned) {
            found.push((planned.name.clone(), hold));
        }
    }
    found
}

fn objection(scene: &Scene, plan: &Plan, planned: &PlannedCsv) -> Option<Hold> {
    let release = planned.bundle.release.as_ref()?;
    let claims = &scene.package(&release.package).claims;
    claims.iter().find_map(|claim| match &claim.stance {
        Stance::Forbids(_) => Some(Hold::Forbidden {
            policy: claim.policy.clone(),
        }),
        Stance::Wants(rules) => {
            let csv = describe(scene, plan, planned);
            refusal(
                scene,
                plan,
                Governor { claim, rules },
                &csv,
                &release.version,
            )
        }
        _ => None,
    })
}
