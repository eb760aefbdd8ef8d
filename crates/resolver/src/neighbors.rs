//! Operators that have no policy and say `Automatic`, in a namespace where OLM no longer approves
//! by itself.

use plangate_api::{keys, olm::Subscription, spec::Neighbors};

use crate::{
    claim::{Claim, ClaimKind},
    index::PackageIndex,
    package::GoverningPolicy,
};

/// The governing policy that lets them through.
pub(crate) fn host<'a>(index: &PackageIndex<'a>) -> Option<GoverningPolicy<'a>> {
    let mut governors = index.governors.values().copied();
    if let Some(inviting) = governors
        .clone()
        .find(|governing| governing.rules.neighbors == Neighbors::AllowAutomatic)
    {
        return Some(inviting);
    }
    // A deleted policy leaves its Subscription Manual. Its pin also held the neighbors, and
    // deleting a policy must release nothing.
    let is_left_pinned = |s: &Subscription| {
        s.is_manual() && s.was_claimed() && index.package(&s.spec.package).claims.is_empty()
    };
    if index.restricted || index.subscriptions.iter().any(is_left_pinned) {
        return None;
    }
    governors.next()
}

/// The policy whose veto is all that keeps OLM from approving by itself here. plangate then
/// approves in OLM's place whatever does not touch a vetoed package.
pub(crate) fn only_veto<'a>(index: &'a PackageIndex) -> Option<&'a Claim> {
    let is_plain_veto = |claim: &&Claim| match (&claim.claim_kind, &claim.package) {
        _ if claim.closing.is_some() || !claim.is_exact() => false,
        (ClaimKind::Forbids(_), _) => true,
        (ClaimKind::Invalid(_), Some(package)) => index.package(package).subscriptions.is_empty(),
        _ => false,
    };
    let olm_would_approve = index.subscriptions.iter().all(|subscription| {
        let is_forbidden = index
            .package(&subscription.spec.package)
            .claims
            .iter()
            .any(is_plain_veto);
        let was_automatic =
            subscription.meta.annotations.get(keys::ORIGINAL_APPROVAL) == Some("Automatic");
        subscription.is_meant_automatic() || (is_forbidden && was_automatic)
    });
    let mut restricting = index
        .claims
        .iter()
        .copied()
        .filter(|claim| index.is_restricted_by(claim));
    let applies = olm_would_approve
        && index.removed.is_empty()
        && restricting.clone().all(|c| is_plain_veto(&c));
    if !applies {
        return None;
    }
    restricting.next().or(index.lapsed_veto.as_ref())
}
