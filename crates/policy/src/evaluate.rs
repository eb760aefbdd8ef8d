//! One namespace with all its policies: the call that both the controller and the command line
//! make.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plangate_api::{Inventory, Name, olm::Csv};
use plangate_resolver::{Claim, Decision, Stance, decide};

use crate::{
    abandoned,
    assess::{self, group::Groups},
    assessment::Assessment,
    diagnose,
    evaluation::Evaluation,
    problem::summary,
    reading::{Reading, State},
    subject::Subject,
    surroundings::{Member, Surroundings},
};

/// Decides the namespace's plans. The policies' own assessments are made on request.
pub fn evaluate(given: Surroundings<'_>) -> Evaluation<'_> {
    let Surroundings {
        namespace,
        inventory,
        ..
    } = given;
    let mut members: Vec<_> = given
        .policies
        .iter()
        .filter(|m| m.reading.namespace.known() == namespace)
        .collect();
    members.sort_by_key(|member| &member.reading.name);
    let mut claimants = BTreeMap::<_, Vec<_>>::new();
    for reading in members.iter().map(|member| member.reading) {
        if let Some((_, package)) = reading.exact_claim() {
            claimants.entry(package).or_default().push(&reading.name);
        }
    }
    let subjects: Vec<_> = members
        .into_iter()
        .map(|member| Subject::new(&given, member, &claimants))
        .collect();
    let mut claims = Vec::new();
    for subject in subjects.iter().filter(|subject| subject.reading.claims()) {
        claims.push(claim(
            inventory,
            subject.reading,
            &subject.state,
            subject.provider,
        ));
    }
    // A policy whose namespace is not known could turn out to be for this one.
    for Member { reading, .. } in given.policies {
        if reading.claims() && reading.namespace.known().is_none() {
            claims.push(claim(inventory, reading, &reading.state, None));
        }
    }
    let claiming = subjects.iter().filter(|subject| subject.reading.enforced);
    let listings = claiming
        .filter_map(|subject| Some((subject.package, subject.listing(&given)?)))
        .collect();
    let paused = |name: &&str| {
        inventory
            .namespace(name)
            .is_some_and(|namespace| namespace.is_paused())
    };
    let paused_by = given
        .own_namespace
        .into_iter()
        .chain(namespace)
        .find(paused);
    let mut evaluation = Evaluation {
        decision: Decision::default(),
        claims,
        troubles: BTreeMap::new(),
        given,
        paused_by,
        listings,
        subjects,
    };
    if let Some(situation) = evaluation.situation() {
        evaluation.decision = decide(situation);
    }
    evaluation.troubles = diagnose::troubles(&evaluation);
    evaluation
}

fn claim(inventory: &Inventory, reading: &Reading, state: &State, provider: Option<&Csv>) -> Claim {
    let stance = match (state, provider) {
        (State::Pending(what), _) => Stance::Unresolved((*what).into()),
        (State::Invalid(problems), _) => Stance::Invalid(summary(problems)),
        (State::Valid(intent), _) if !reading.must_have => {
            Stance::Forbids(intent.rules.shared_plans)
        }
        (State::Valid(intent), Some(csv)) => {
            Stance::ProvidedFrom(csv.meta.namespace.clone(), intent.rules.clone())
        }
        (State::Valid(intent), None) => Stance::Wants(intent.rules.clone()),
    };
    Claim {
        policy: reading.name.clone(),
        generation: reading.generation,
        package: reading.package.known().map(str::to_owned),
        namespace: reading.namespace.known().map(str::to_owned),
        stance,
        closing: reading.closing(inventory).map(str::to_owned),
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
    pub fn assessments(&self) -> Vec<(Name, Assessment)> {
        let groups = Groups::new(self);
        let mut targets = Vec::new();
        let mut assessments = Vec::new();
        for subject in &self.subjects {
            let mut assessment = assess::assess(self, &groups, subject);
            if let Some(write) = &assessment.write {
                let target = (write.kind, write.target.clone());
                if targets.contains(&target) {
                    assessment.write = None;
                } else {
                    targets.push(target);
                }
            }
            assessments.push((subject.reading.name.clone(), assessment));
        }
        assessments
    }
}
