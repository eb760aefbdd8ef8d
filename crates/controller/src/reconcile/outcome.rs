//! What the pure crates make of a namespace.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use plangate_api::ObjectKey;
use plangate_api::text::list;
use plangate_policy::{
    Assessment, Evaluation, EvaluationInput, PolicyInput, Troubles, Write, evaluate,
};
use plangate_resolver::history::{Update, observe};
use plangate_resolver::{Claim, Decision};

use super::key::PolicyGeneration;
use super::view::NamespaceView;
use crate::events::{Event, EventReason};

pub(super) struct Outcome {
    pub decision: Decision,
    pub claims: Vec<Claim>,
    pub assessments: Vec<(ObjectKey, Assessment)>,
    /// The writes that keep OLM from approving past this policy's veto.
    pub guards: Option<(PolicyGeneration, Vec<Write>)>,
    pub releases: Vec<Write>,
    /// By Subscription.
    pub troubles: BTreeMap<String, Troubles>,
    /// About plans that others have approved although a policy refuses them.
    pub objections: Vec<Event>,
    pub history: Vec<Update>,
    /// When it changes by the passing of time alone.
    pub wake_at: Option<Timestamp>,
}

impl Outcome {
    /// `outdated_since` is that of the decision before.
    pub fn of(view: NamespaceView, outdated_since: &HashMap<String, Timestamp>) -> Self {
        let NamespaceView {
            index,
            namespace,
            now,
            ..
        } = view;
        let mut entries: Vec<_> = index.policies.aimed_at(namespace).collect();
        // Those whose namespace is not known could turn out to be aimed here.
        if namespace.is_some() {
            entries.extend(index.policies.aimed_at(None));
        }
        let policies = entries.iter().map(|entry| PolicyInput {
            resolved: &entry.resolved,
            status: entry.status(),
        });
        let policies: Vec<_> = policies.collect();
        let turn = index.turn(namespace);
        let evaluation = evaluate(EvaluationInput {
            namespace,
            inventory: &index.inventory,
            policies: &policies,
            directory: index,
            turn: &turn,
            removed_claims: namespace.map_or(&[], |name| index.removed_claims.in_namespace(name)),
            catalog_packages: &index.packages.catalog_packages,
            inspections: &index.upgrades.inspections,
            own_namespace: Some(&index.options.own_namespace),
            outdated_since,
            now: now.wall,
        });
        let assessments = evaluation.assessments();
        let repairs = assessments
            .iter()
            .filter_map(|(_, it)| it.wake_at(now.wall));
        let guards = evaluation.guards();
        Self {
            wake_at: repairs.chain(evaluation.wake_at()).min(),
            assessments,
            guards: guards.map(|(veto, writes)| (PolicyGeneration::of(veto), writes)),
            releases: evaluation.releases(|policy| index.options.in_scope(policy)),
            objections: objections(view, &evaluation),
            history: history(view, &evaluation).unwrap_or_default(),
            troubles: evaluation.troubles,
            claims: evaluation.claims,
            decision: evaluation.decision,
        }
    }

    pub fn exact_claims(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.is_exact())
    }

    /// The policies on whose behalf a write for the whole namespace is made.
    pub fn claimants(&self) -> Vec<PolicyGeneration> {
        self.exact_claims().map(PolicyGeneration::of).collect()
    }
}

fn history(view: NamespaceView, evaluation: &Evaluation) -> Option<Vec<Update>> {
    let (input, index) = (evaluation.input()?, view.index);
    let ledgers = index.histories.in_namespace(input.namespace)?;
    let policies = |name: &ObjectKey| index.policies.get(name).map(|it| &it.policy.meta);
    Some(observe(input, &evaluation.decision, &policies, &ledgers))
}

fn objections(view: NamespaceView, evaluation: &Evaluation) -> Vec<Event> {
    let approved = view
        .namespace
        .and_then(|name| view.index.approved_by_others.get(name));
    let mut events = Vec::new();
    for plan in approved
        .into_iter()
        .flatten()
        .filter_map(|name| view.plan(name))
    {
        let objections = evaluation.objections(&plan.meta.name);
        if !objections.is_empty() {
            let why = list(
                objections
                    .iter()
                    .map(|(csv, hold)| hold.describe(csv).message),
            );
            let message = format!("approved by someone else, although {why}");
            events.push(Event::new(
                plan,
                EventReason::ApprovedAgainstPolicy,
                message,
            ));
        }
    }
    events
}
