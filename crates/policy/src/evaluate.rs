//! One namespace with all its policies: the call that both the controller and the command line make.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use plangate_api::{
    Inventory, Name, Stored, Table,
    olm::{Csv, Subscription},
    plan::Plan,
    status::Status,
};
use plangate_resolver::{
    Claim, Decision, Hold, Listings, RemovedClaim, Situation, Stance, decide, objections,
};

use crate::{
    Assessment, Offers, Problem, Reading, State, Troubles, abandoned, assess, subject::Subject,
    trouble,
};

/// A policy, located.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub reading: &'a Reading,
    pub status: &'a Status,
}

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// `None` assesses the policies whose namespace is not known. It has no objects and no plans.
    pub namespace: Option<&'a str>,
    pub inventory: &'a Inventory,
    /// At least those aimed at this namespace and those whose namespace is not known. Others are ignored.
    pub policies: &'a [Member<'a>],
    /// The claims on this namespace that the controller has lately seen go.
    pub removed_claims: &'a [RemovedClaim],
    pub offers: &'a Offers,
    /// The Namespace whose pause applies everywhere.
    pub own_namespace: Option<&'a str>,
    /// [`Decision::outdated_since`] of the evaluation before.
    pub outdated_since: &'a HashMap<String, Timestamp>,
    pub now: Timestamp,
}

impl<'a> Surroundings<'a> {
    fn here<T: Stored>(&self, table: &'a Table<T>) -> &'a [T] {
        self.namespace
            .map_or(&[], |namespace| table.in_namespace(namespace))
    }

    pub(crate) fn subscriptions(&self) -> &'a [Subscription] {
        self.here(&self.inventory.subscriptions)
    }

    pub(crate) fn csvs(&self) -> &'a [Csv] {
        self.here(&self.inventory.csvs)
    }

    pub(crate) fn plans(&self) -> &'a [Plan] {
        self.here(&self.inventory.plans)
    }

    pub(crate) fn subscription(&self, name: &str) -> Option<&'a Subscription> {
        self.inventory.subscriptions.get(self.namespace?, name)
    }

    pub(crate) fn csv(&self, name: &str) -> Option<&'a Csv> {
        self.inventory.csvs.get(self.namespace?, name)
    }

    pub(crate) fn plan(&self, name: &str) -> Option<&'a Plan> {
        self.inventory.plans.get(self.namespace?, name)
    }
}

pub struct Evaluation<'a> {
    pub decision: Decision,
    pub claims: Vec<Claim>,
    /// By Subscription.
    pub troubles: BTreeMap<String, Troubles>,
    pub(crate) given: Surroundings<'a>,
    pub(crate) paused_by: Option<&'a str>,
    /// The policies aimed at this namespace, sorted by name.
    pub(crate) subjects: Vec<Subject<'a>>,
    listings: Listings<'a>,
}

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
    let exact = subjects
        .iter()
        .filter(|s| s.reading.claims())
        .map(|s| claim(inventory, s.reading, &s.state, s.provider));
    let unplaced = given
        .policies
        .iter()
        .map(|member| member.reading)
        .filter(|r| r.claims() && r.namespace.known().is_none());
    let claims: Vec<_> = exact
        .chain(unplaced.map(|reading| claim(inventory, reading, &reading.state, None)))
        .collect();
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
    evaluation.troubles = trouble::find(&evaluation);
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
        closing: closing(inventory, reading).map(str::to_owned),
    }
}

/// The policy's own Namespace or its operator's, if that is being deleted.
pub(crate) fn closing<'a>(inventory: &Inventory, reading: &'a Reading) -> Option<&'a str> {
    let mut namespaces = [reading.name.namespace.as_str()]
        .into_iter()
        .chain(reading.namespace.known());
    namespaces.find(|name| {
        inventory
            .namespace(name)
            .is_some_and(|namespace| namespace.meta.is_deleting())
    })
}

/// The first few problems, on one line.
pub fn summary(problems: &[Problem]) -> String {
    problems
        .iter()
        .take(3)
        .map(Problem::to_string)
        .collect::<Vec<_>>()
        .join("; ")
}

impl<'a> Evaluation<'a> {
    fn situation(&self) -> Option<Situation<'_>> {
        Some(Situation {
            namespace: self.given.namespace?,
            inventory: self.given.inventory,
            claims: &self.claims,
            paused_by: self.paused_by,
            removed_claims: self.given.removed_claims,
            listings: &self.listings,
            outdated_since: self.given.outdated_since,
            now: self.given.now,
        })
    }

    /// The policy that speaks for a package here: an enforced one before one that informs.
    pub(crate) fn subject_for(&self, package: &str) -> Option<&Subject<'a>> {
        let subjects = self
            .subjects
            .iter()
            .filter(|subject| subject.package == package);
        subjects.min_by_key(|subject| (!subject.reading.enforced, !subject.reading.must_have))
    }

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
        let groups = assess::Groups::new(self);
        let mut targets = Vec::new();
        let assessed = self.subjects.iter().map(|subject| {
            let mut assessment = assess::assess(self, &groups, subject);
            if let Some(target) = assessment
                .write
                .as_ref()
                .map(|write| (write.kind, write.target.clone()))
            {
                assessment.write.take_if(|_| targets.contains(&target));
                targets.push(target);
            }
            (subject.reading.name.clone(), assessment)
        });
        assessed.collect()
    }

    /// What the CSVs' own policies have against a plan that somebody else has just approved.
    pub fn objections(&self, plan: &str) -> Vec<(String, Hold)> {
        match (self.situation(), self.given.plan(plan)) {
            (Some(situation), Some(plan)) => objections(situation, plan),
            _ => Vec::new(),
        }
    }
}
