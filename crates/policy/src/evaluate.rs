//! One namespace with all its policies: the call that both the controller and the command line
//! make.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plangate_api::{Inventory, ObjectKey, olm::Csv};
use plangate_resolver::{Claim, ClaimKind, Decision, decide};

use crate::{
    abandoned, after,
    assess::{self, group::Groups},
    assessment::Assessment,
    diagnose,
    evaluation::Evaluation,
    input::{EvaluationInput, PolicyInput},
    problem::summary,
    resolved::{ResolvedPolicy, Validity},
    with_objects::PolicyWithObjects,
};

/// Decides the namespace's plans. The policies' own assessments are made on request.
pub fn evaluate(input: EvaluationInput<'_>) -> Evaluation<'_> {
    let EvaluationInput {
        namespace,
        inventory,
        ..
    } = input;
    let mut members: Vec<_> = input
        .policies
        .iter()
        .filter(|m| m.resolved.namespace.named() == namespace)
        .collect();
    members.sort_by_key(|member| &member.resolved.name);
    let mut claimants = BTreeMap::<_, Vec<_>>::new();
    for resolved in members.iter().map(|member| member.resolved) {
        if let Some((_, package)) = resolved.exact_claim() {
            claimants.entry(package).or_default().push(&resolved.name);
        }
    }
    let policies: Vec<_> = members
        .into_iter()
        .map(|member| PolicyWithObjects::new(&input, member, &claimants))
        .collect();
    let mut claims = Vec::new();
    for policy in policies.iter().filter(|policy| policy.resolved.claims()) {
        claims.push(claim(
            inventory,
            policy.resolved,
            &policy.validity,
            policy.provider,
        ));
    }
    // A policy whose namespace is not known could turn out to be for this one.
    for PolicyInput { resolved, .. } in input.policies {
        if resolved.claims() && resolved.namespace.named().is_none() {
            claims.push(claim(inventory, resolved, &resolved.validity, None));
        }
    }
    let claiming = policies.iter().filter(|policy| policy.resolved.enforced);
    let listings = claiming
        .filter_map(|policy| Some((policy.package, policy.listing(&input)?)))
        .collect();
    let paused = |name: &&str| {
        inventory
            .namespace(name)
            .is_some_and(|namespace| namespace.is_paused())
    };
    let paused_by = input
        .own_namespace
        .into_iter()
        .chain(namespace)
        .find(paused);
    let mut evaluation = Evaluation {
        decision: Decision::default(),
        claims,
        troubles: BTreeMap::new(),
        input,
        paused_by,
        listings,
        waits: after::waits(&input, &policies),
        policies,
    };
    if let Some(input) = evaluation.input() {
        evaluation.decision = decide(input);
    }
    evaluation.troubles = diagnose::troubles(&evaluation);
    evaluation
}

fn claim(
    inventory: &Inventory,
    resolved: &ResolvedPolicy,
    validity: &Validity,
    provider: Option<&Csv>,
) -> Claim {
    let claim_kind = match (validity, provider) {
        (Validity::Pending(what), _) => ClaimKind::Unresolved((*what).into()),
        (Validity::Invalid(problems), _) => ClaimKind::Invalid(summary(problems)),
        (Validity::Valid(validated), _) if !resolved.must_have => {
            ClaimKind::Forbids(validated.rules.shared_plans)
        }
        (Validity::Valid(validated), Some(csv)) => {
            ClaimKind::ProvidedFrom(csv.meta.namespace.clone(), validated.rules.clone())
        }
        (Validity::Valid(validated), None) => ClaimKind::Wants(validated.rules.clone()),
    };
    Claim {
        policy: resolved.name.clone(),
        generation: resolved.generation,
        package: resolved.package.named().map(str::to_owned),
        namespace: resolved.namespace.named().map(str::to_owned),
        claim_kind,
        closing: resolved.closing(inventory).map(str::to_owned),
    }
}

impl Evaluation<'_> {
    /// When something changes by the passing of time alone.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let troubles = self
            .troubles
            .values()
            .filter_map(|troubles| troubles.wake_at);
        troubles
            .chain(self.decision.wake_at)
            .chain(abandoned::wake_at(self))
            .min()
    }

    /// The assessment of each policy aimed at this namespace. No two want to write to one object.
    pub fn assessments(&self) -> Vec<(ObjectKey, Assessment)> {
        let groups = Groups::new(self);
        let mut targets = Vec::new();
        let mut assessments = Vec::new();
        for policy in &self.policies {
            let mut assessment = assess::assess(self, &groups, policy);
            if let Some(write) = &assessment.write {
                let target = (write.kind, write.target.clone());
                if targets.contains(&target) {
                    assessment.write = None;
                } else {
                    targets.push(target);
                }
            }
            assessments.push((policy.resolved.name.clone(), assessment));
        }
        assessments
    }
}
