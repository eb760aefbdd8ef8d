//! Operators that have no policy and say `Automatic`, in a namespace where OLM no longer approves
//! by itself.

use plangate_api::{marks, olm::Subscription, spec::Neighbors};

use crate::{
    claim::{Claim, Stance},
    package::Governor,
    scene::Scene,
};

/// The governing policy that lets them through.
pub(crate) fn host<'a>(scene: &Scene<'a>) -> Option<Governor<'a>> {
    let mut governors = scene.governors.values().copied();
    if let Some(inviting) = governors
        .clone()
        .find(|governor| governor.rules.neighbors == Neighbors::AllowAutomatic)
    {
        return Some(inviting);
    }
    // A deleted policy leaves its Subscription Manual. Its pin also held the neighbors, and
    // deleting a policy must release nothing.
    let is_left_pinned = |s: &Subscription| {
        s.is_manual() && s.was_claimed() && scene.package(&s.spec.package).claims.is_empty()
    };
    if scene.restricted || scene.subscriptions.iter().any(is_left_pinned) {
        return None;
    }
    governors.next()
}

/// The policy whose veto is all that keeps OLM from approving by itself here. plangate then
/// approves in OLM's place whatever does not touch a vetoed package.
pub(crate) fn only_veto<'a>(scene: &'a Scene) -> Option<&'a Claim> {
    let is_plain_veto = |claim: &&Claim| match (&claim.stance, &claim.package) {
        _ if claim.closing.is_some() || !claim.is_exact() => false,
        (Stance::Forbids(_), _) => true,
        (Stance::Invalid(_), Some(package)) => scene.package(package).subscriptions.is_empty(),
        _ => false,
    };
    let olm_would_approve = scene.subscriptions.iter().all(|subscription| {
        let is_forbidden = scene
            .package(&subscription.spec.package)
            .claims
            .iter()
            .any(is_plain_veto);
        let was_automatic =
            subscription.meta.annotations.get(marks::ORIGINAL_APPROVAL) == Some("Automatic");
        subscription.is_meant_automatic() || (is_forbidden && was_automatic)
    });
    let mut restricting = scene
        .claims
        .iter()
        .copied()
        .filter(|claim| scene.is_restricted_by(claim));
    let applies = olm_would_approve
        && scene.removed.is_empty()
        && restricting.clone().all(|c| is_plain_veto(&c));
    if !applies {
        return None;
    }
    restricting.next().or(scene.lapsed_veto.as_ref())
}
