//! What a gate is given, and what it can answer.

use plangate_api::{ObjectKey, plan::Plan};

use crate::{
    claim::{Claim, ClaimKind, Expedite, Rules},
    hold::Hold,
    index::PackageIndex,
    inspection::Upgrade,
    verdict::{Basis, JudgedCsv},
};

pub(crate) type Gate = fn(&Candidate) -> Outcome;

pub(crate) enum Outcome {
    Pass,
    Hold(Hold),
    /// The gate cannot tell without this, so the CSV is held until a decision is given it.
    Needs(Upgrade),
}

/// A planned CSV, with the grant that would allow it.
pub(crate) struct Candidate<'a, 'b> {
    pub index: &'b PackageIndex<'a>,
    pub plan: &'b Plan,
    pub csv: &'b JudgedCsv,
    /// Of the granting policy. For a dependency or a neighbor, that is another package's policy.
    pub claim: &'a Claim,
    pub basis: Basis,
    pub timing: Timing,
}

/// Whether the granting policy decides when an upgrade goes ahead.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timing {
    ByPolicy,
    /// It comes with an upgrade that has passed the gates, or as OLM would have approved it.
    Exempt,
}

impl<'a> Candidate<'a, '_> {
    /// The granting policy's. `None` where plangate approves in OLM's place, beside a veto.
    pub fn rules(&self) -> Option<&'a Rules> {
        match &self.claim.claim_kind {
            ClaimKind::Wants(rules) => Some(rules),
            _ => None,
        }
    }

    /// The rules, if this is an upgrade whose time they decide.
    pub fn timing_rules(&self) -> Option<&'a Rules> {
        if self.csv.upgrade_from.is_some() && self.timing == Timing::ByPolicy {
            self.rules()
        } else {
            None
        }
    }

    /// Set for an urgent upgrade of the policy's own operator. Other packages' versions cannot be
    /// compared with `upTo`.
    pub fn expedite(&self) -> Option<&'a Expedite> {
        let expedite = self.timing_rules()?.expedite.as_deref()?;
        let applies = self.basis == Basis::Policy
            && self.index.input.now < expedite.until
            && expedite.versions.contains(self.csv.version.as_ref()?);
        applies.then_some(expedite)
    }

    /// The rules, if this is an upgrade that has to wait for its age, a window, others or a soak.
    pub fn waiting_rules(&self) -> Option<&'a Rules> {
        self.timing_rules().filter(|_| self.expedite().is_none())
    }

    pub fn policy(&self) -> ObjectKey {
        self.claim.policy.clone()
    }
}
