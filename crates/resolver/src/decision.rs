//! From verdicts on plans to the one thing to do next in a namespace.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use jiff::Timestamp;
use plangate_api::{plan::Plan, text::digest};

use crate::{
    action::{Action, AnnotationPatch},
    annotations::{mend_retarget_times, record_vetoes, release_generated},
    blockers,
    blockers::{Blocker, Operator},
    candidate::Gate,
    force_resolve::{ForceResolve, force_resolve},
    gates::GATES,
    grants::{Grants, PlanInput},
    graph::Graph,
    hold::Hold,
    index::{DecisionInput, PackageIndex},
    inspection::Upgrade,
    judge::judge,
    neighbors,
    offers::record_offers,
    order::{Congestion, Turn},
    replan::{Replan, replan},
    repoint::{repoint, repoint_for_split},
    rollout::ready_marks,
    split, starts,
    starts::Start,
    verdict::{Grant, JudgedPlan, Part},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// The plans that await approval and that a Subscription refers to, newest first.
    pub plans: Vec<JudgedPlan>,
    /// What to do to a plan now, best first. Do one, and decide again; the rest are for while that
    /// one is refused.
    pub actions: Vec<Action>,
    /// The upgrades that gates want inspected. No plan is acted on until a decision is given them.
    pub needs: BTreeSet<Upgrade>,
    /// Annotations to change on Subscriptions.
    pub annotation_patches: Vec<AnnotationPatch>,
    /// By Subscription.
    pub operators: BTreeMap<String, Operator>,
    /// What stops every operator here, also one that has no Subscription yet.
    pub blocker: Option<Blocker>,
    /// Set while OLM cannot resolve the `startingCSV`s that plangate chose.
    pub start: Option<Start>,
    /// Some claim here keeps OLM from approving by itself.
    pub restricted: bool,
    /// An approval or a split among the actions takes the namespace's turn.
    pub takes_a_turn: bool,
    /// By plan UID, to be handed to the next decision.
    pub outdated_since: HashMap<String, Timestamp>,
    /// When the decision changes by the passing of time alone.
    pub wake_at: Option<Timestamp>,
}

impl Decision {
    pub fn action(&self) -> Option<&Action> {
        self.actions.first()
    }

    /// The CSVs that the actions would let through, each with its plan and its grant.
    pub fn releases(&self) -> impl Iterator<Item = (&str, &str, &Grant)> {
        let released = self.actions.iter().filter_map(|action| match action {
            Action::Approve { plan, grants } | Action::Split { plan, grants, .. } => {
                Some((plan, grants))
            }
            _ => None,
        });
        released.flat_map(|(plan, grants)| {
            let grants = grants.iter();
            grants.map(|(csv, grant)| (plan.as_str(), csv.as_str(), grant))
        })
    }

    /// Of the waiting plans that would install the CSV, the one that is nearest to doing so.
    pub fn waiting_plan(&self, csv: &str) -> Option<&JudgedPlan> {
        let installing = |plan: &&JudgedPlan| {
            plan.csv(csv)
                .is_some_and(|csv| csv.hold().is_some() || csv.grant().is_some())
        };
        self.plans
            .iter()
            .filter(installing)
            .min_by_key(|plan| (plan.is_outdated(), plan.holds().count()))
    }
}

/// Judges every waiting plan of the namespace.
pub fn decide(input: DecisionInput) -> Decision {
    let decide_by = |turn: &Turn| decide_with(DecisionInput { turn, ..input }, GATES);
    let denied = match input.turn {
        Turn::Denied(_) => input.turn.clone(),
        Turn::Unlimited | Turn::Granted => Turn::Denied(Congestion::default()),
    };
    // Only an upgrade that lacks nothing else gets in line, so the first decision takes the turn
    // as given.
    let mut decision = match input.turn {
        Turn::Unlimited => decide_by(&Turn::Unlimited),
        Turn::Granted | Turn::Denied(_) => decide_by(&Turn::Granted),
    };
    if !decision.needs.is_empty() || input.paused_by.is_some() {
        return decision;
    }
    let mut ready = Vec::new();
    if *input.turn != Turn::Unlimited && decision.releases().next().is_some() {
        let without = decide_by(&denied);
        for (csv, hold) in without.plans.iter().flat_map(JudgedPlan::holds) {
            let is_released = decision.releases().any(|(_, name, _)| name == csv.name);
            if is_released && matches!(hold, Hold::WaitsForTurn(_)) {
                ready.extend(csv.subscription.clone());
            }
        }
        match input.turn {
            _ if ready.is_empty() => {}
            Turn::Granted => decision.takes_a_turn = true,
            _ => decision = without,
        }
    }
    decision
        .annotation_patches
        .extend(ready_marks(input, &ready));
    decision
}

pub(crate) fn decide_with(input: DecisionInput, gates: &[Gate]) -> Decision {
    let index = PackageIndex::new(input);
    let blocker = blockers::of_the_namespace(&index);
    let mut decision = Decision {
        operators: blockers::operators(&index, blocker.as_ref()),
        blocker,
        start: starts::choose_again(&index),
        restricted: index.restricted,
        ..Decision::default()
    };
    let waiting = waiting_plans(&index);
    for plan in &waiting {
        let judged = judge_plan(&index, plan, gates, &mut decision.needs);
        if judged.needs_replacing() {
            let uid = &plan.meta.uid;
            let since = input.outdated_since.get(uid).unwrap_or(&input.now);
            decision.outdated_since.insert(uid.clone(), *since);
        }
        decision.plans.push(judged);
    }
    decision.wake_at = next_change(&index, &decision);
    if input.paused_by.is_none() {
        choose(&index, &waiting, &mut decision);
    }
    decision
}

/// Newest first.
fn waiting_plans<'a>(index: &PackageIndex<'a>) -> Vec<&'a Plan> {
    let is_referred_to = |plan: &Plan| index.subscriptions.iter().any(|s| s.refers_to(plan));
    let mut plans: Vec<_> = index
        .plans
        .iter()
        .filter(|plan| plan.awaits_approval() && is_referred_to(plan))
        .collect();
    plans.sort_by_key(|plan| Reverse((plan.generation, plan.meta.creation_timestamp)));
    plans
}

/// When the first hold, veto or urgency ends, or an operator here or in `after` runs out of time.
fn next_change(index: &PackageIndex, decision: &Decision) -> Option<Timestamp> {
    let holds = decision.plans.iter().flat_map(JudgedPlan::holds);
    let holds_end = holds.filter_map(|(_, hold)| hold.until());
    let vetoes_end = index.removed.values().map(|removed| removed.until);
    let operators = decision.operators.values();
    let deadlines = operators.filter_map(|operator| operator.state.deadline());
    let urgencies = index.governors.values();
    let urgencies_end = urgencies
        .filter_map(|governing| Some(governing.rules.expedite.as_ref()?.until))
        .filter(|until| *until > index.input.now);
    let waits = index.input.waits.values();
    let others = waits.filter_map(|wait| wait.why.changes_at());
    let all = holds_end.chain(vetoes_end).chain(deadlines);
    all.chain(urgencies_end).chain(others).min()
}

fn judge_plan(
    index: &PackageIndex,
    plan: &Plan,
    gates: &[Gate],
    needs: &mut BTreeSet<Upgrade>,
) -> JudgedPlan {
    let csvs: Vec<_> = plan
        .csvs
        .iter()
        .map(|planned| judge(index, plan, planned))
        .collect();
    let plan_input = PlanInput {
        index,
        plan,
        graph: &Graph::new(index, plan),
        csvs: &csvs,
        gates,
    };
    let mut judged = JudgedPlan {
        name: plan.meta.name.clone(),
        csvs: Grants::find(&plan_input, &vec![false; csvs.len()], needs).judged(),
        delay: delay(index, plan),
        part: None,
    };
    judged.part = split::part(&plan_input, &judged, needs);
    judged
}

fn delay(index: &PackageIndex, plan: &Plan) -> Option<Hold> {
    if let Some(namespace) = index.input.paused_by {
        return Some(Hold::Paused {
            namespace: namespace.to_owned(),
        });
    }
    let shares_a_package = |other: &&Plan| {
        let mut packages = other.csvs.iter().filter_map(|csv| csv.bundle.package());
        packages.any(|package| {
            plan.csvs
                .iter()
                .any(|csv| csv.bundle.package() == Some(package))
        })
    };
    let running = index
        .plans
        .iter()
        .filter(|other| other.is_running())
        .find(shares_a_package)?;
    Some(Hold::PlanInProgress {
        plan: running.meta.name.clone(),
    })
}

fn earliest(known: Option<Timestamp>, due: Timestamp) -> Option<Timestamp> {
    known.into_iter().chain([due]).min()
}

fn choose(index: &PackageIndex, candidates: &[&Plan], decision: &mut Decision) {
    let governed = !index.governors.is_empty() || neighbors::only_veto(index).is_some();
    decision.annotation_patches = record_vetoes(index);
    if governed {
        decision.annotation_patches.extend(release_generated(index));
        decision
            .annotation_patches
            .extend(mend_retarget_times(index));
    }
    match force_resolve(index) {
        Some(ForceResolve::Now(patch)) => decision.annotation_patches.push(patch),
        Some(ForceResolve::At(due)) => decision.wake_at = earliest(decision.wake_at, due),
        None => {}
    }
    // An older plan or a split would otherwise go ahead of a plan that is about to pass.
    if !decision.needs.is_empty() {
        return;
    }
    for judged in decision.plans.iter().filter(|judged| judged.passes()) {
        let grants = judged
            .grants()
            .map(|(csv, grant)| (csv.name.clone(), grant.clone()))
            .collect();
        decision.actions.push(Action::Approve {
            plan: judged.name.clone(),
            grants,
        });
    }
    decision
        .annotation_patches
        .extend(record_offers(index, &decision.plans));
    if governed {
        for (plan, judged) in candidates.iter().zip(&decision.plans) {
            let outdated = decision.outdated_since.get(&plan.meta.uid).copied();
            match replan(index, plan, judged, outdated) {
                // The marks keep what the deletion would lose, so they go first.
                Some(Replan::Now(why)) if decision.annotation_patches.is_empty() => {
                    decision.actions.push(Action::Replan {
                        plan: judged.name.clone(),
                        why,
                    });
                }
                Some(Replan::After(patch)) => {
                    decision.annotation_patches.push(patch);
                    return;
                }
                Some(Replan::At(due)) => decision.wake_at = earliest(decision.wake_at, due),
                Some(Replan::Now(_)) | None => {}
            }
        }
    }
    decision
        .actions
        .extend(split_actions(index, candidates, &decision.plans));
    if governed && decision.actions.is_empty() && decision.annotation_patches.is_empty() {
        decision
            .actions
            .extend(repoint(index, candidates, &decision.plans));
    }
}

/// Discards a split plan that is no longer wanted, and makes the one that is.
fn split_actions(index: &PackageIndex, candidates: &[&Plan], judged: &[JudgedPlan]) -> Vec<Action> {
    let desired = candidates.iter().zip(judged).find_map(|(plan, judged)| {
        let part = judged.part.as_ref()?;
        (part.asked_for && judged.delay.is_none()).then(|| (plan, split_name(plan, part), part))
    });
    let is_wanted = |plan: &Plan| {
        desired
            .as_ref()
            .is_some_and(|(_, name, _)| *name == plan.meta.name)
    };
    let half_made = index.plans.iter().find(|plan| {
        plan.split_from().is_some()
            && !plan.approved
            && !plan.meta.is_deleting()
            && !is_wanted(plan)
    });
    let mut actions = Vec::new();
    if let Some(plan) = half_made {
        actions.push(Action::Discard {
            plan: plan.meta.name.clone(),
        });
    }
    if let Some((source, name, part)) = desired {
        let (plan, grants) = (source.meta.name.clone(), part.csvs.clone());
        let repoint = repoint_for_split(index, &plan, &grants);
        actions.push(repoint.unwrap_or(Action::Split { plan, name, grants }));
    }
    actions
}

fn split_name(source: &Plan, part: &Part) -> String {
    let csvs = part.csvs.iter().map(|(csv, _)| csv.as_str());
    let id = digest([source.meta.uid.as_str()].into_iter().chain(csvs));
    format!("plangate-{id}")
}
