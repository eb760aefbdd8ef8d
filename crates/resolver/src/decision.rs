//! From verdicts on plans to the one thing to do next in a namespace.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use jiff::{SignedDuration, Timestamp};
use plangate_api::{olm::Subscription, plan::Plan, text::digest};

use crate::{
    Blocker, Grant, Hold, JudgedCsv, JudgedPlan, Operator, Situation, Stance, Start, blockers,
    grants::Grants,
    graph::Graph,
    judge::{describe, judge},
    neighbors,
    nudge::{Nudge, nudge},
    refusal::refusal,
    regroup::{regroup, regroup_for_split},
    replan::{Replan, mend_retarget_times, record_offers, release_generated, replan},
    scene::{Governor, Scene},
    split, starts, vetoes,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// The plans that await approval and that a Subscription refers to, newest first.
    pub plans: Vec<JudgedPlan>,
    /// What to do to a plan now, best first. Do one, and decide again; the rest are for while that one is refused.
    pub actions: Vec<Action>,
    /// Annotations to change on Subscriptions.
    pub marks: Vec<Mark>,
    /// By Subscription.
    pub operators: BTreeMap<String, Operator>,
    /// What stops every operator here, also one that has no Subscription yet.
    pub blocker: Option<Blocker>,
    /// Set while OLM cannot resolve the `startingCSV`s that plangate chose.
    pub start: Option<Start>,
    /// Some claim here keeps OLM from approving by itself.
    pub restricted: bool,
    /// By plan UID, to be handed to the next decision.
    pub outdated_since: HashMap<String, Timestamp>,
    /// When the decision changes by the passing of time alone.
    pub wake_at: Option<Timestamp>,
}

impl Decision {
    pub fn action(&self) -> Option<&Action> {
        self.actions.first()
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

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Approve {
        plan: String,
        grants: Vec<(String, Grant)>,
    },
    /// Create, fill and approve the plan `name` with these CSVs of `plan`. The same part always has the same name.
    Split {
        plan: String,
        name: String,
        grants: Vec<(String, Grant)>,
    },
    /// Delete a plan so that OLM resolves again.
    Replan { plan: String, why: String },
    /// Have a Subscription wait on this newer plan, which holds its CSV too.
    Regroup { subscription: String, plan: String },
    /// Delete a split plan that was never approved and is no longer wanted.
    Discard { plan: String },
}

/// An annotation to set on a Subscription, or with no value to remove.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub subscription: String,
    pub key: &'static str,
    pub value: Option<String>,
}

impl Mark {
    pub(crate) fn new(
        subscription: &Subscription,
        key: &'static str,
        value: Option<String>,
    ) -> Self {
        Self {
            subscription: subscription.meta.name.clone(),
            key,
            value,
        }
    }
}

/// Judges every waiting plan of the namespace.
pub fn decide(situation: Situation) -> Decision {
    let scene = Scene::new(situation);
    let referred = |plan: &&Plan| {
        scene
            .subscriptions
            .iter()
            .any(|subscription| subscription.refers_to(plan))
    };
    let mut candidates: Vec<_> = scene
        .plans
        .iter()
        .filter(|plan| plan.awaits_approval())
        .filter(referred)
        .collect();
    candidates.sort_by_key(|plan| Reverse((plan.generation, plan.meta.creation_timestamp)));
    let plans: Vec<_> = candidates
        .iter()
        .map(|plan| judge_plan(&scene, plan))
        .collect();
    let outdated = candidates
        .iter()
        .zip(&plans)
        .filter(|(_, judged)| judged.is_outdated())
        .map(|(plan, _)| {
            (
                plan.meta.uid.clone(),
                situation
                    .outdated_since
                    .get(&plan.meta.uid)
                    .copied()
                    .unwrap_or(situation.now),
            )
        });
    let holds_end = plans
        .iter()
        .flat_map(JudgedPlan::holds)
        .filter_map(|(_, hold)| hold.until());
    let operators = blockers::operators(&scene);
    let deadlines = operators
        .values()
        .filter_map(|operator| operator.state.deadline());
    let mut decision = Decision {
        outdated_since: outdated.collect(),
        wake_at: holds_end
            .chain(scene.removed.values().map(|removed| removed.until))
            .chain(deadlines)
            .min(),
        operators,
        blocker: blockers::of_the_namespace(&scene),
        start: starts::choose_again(&scene),
        restricted: scene.restricted,
        plans,
        ..Decision::default()
    };
    if situation.paused_by.is_none() {
        choose(&scene, &candidates, &mut decision);
    }
    decision
}

fn judge_plan(scene: &Scene, plan: &Plan) -> JudgedPlan {
    let graph = Graph::new(scene, plan);
    let own: Vec<_> = plan
        .csvs
        .iter()
        .map(|planned| judge(scene, plan, planned))
        .collect();
    let verdicts = Grants::find(scene, &graph, &own, &vec![false; own.len()]).verdicts();
    let csvs = own
        .iter()
        .zip(verdicts)
        .enumerate()
        .map(|(at, (csv, verdict))| {
            let requires = graph
                .edges(at)
                .iter()
                .copied()
                .filter(|required| *required < graph.planned)
                .collect();
            JudgedCsv {
                requires,
                verdict,
                ..csv.clone()
            }
        });
    let mut judged = JudgedPlan {
        name: plan.meta.name.clone(),
        csvs: csvs.collect(),
        delay: delay(scene, plan),
        part: None,
    };
    judged.part = split::part(scene, &graph, plan, &own, &judged);
    judged
}

fn delay(scene: &Scene, plan: &Plan) -> Option<Hold> {
    if let Some(namespace) = scene.given.paused_by {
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
    let running = scene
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

fn choose(scene: &Scene, candidates: &[&Plan], decision: &mut Decision) {
    let governed = !scene.governors.is_empty() || neighbors::only_veto(scene).is_some();
    decision.marks = vetoes::record(scene);
    if governed {
        decision.marks.extend(release_generated(scene));
        decision.marks.extend(mend_retarget_times(scene));
    }
    match nudge(scene) {
        Some(Nudge::Now(mark)) => decision.marks.push(mark),
        Some(Nudge::At(due)) => decision.wake_at = earliest(decision.wake_at, due),
        None => {}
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
    decision.marks.extend(record_offers(scene, &decision.plans));
    for (plan, judged) in candidates.iter().zip(&decision.plans).filter(|_| governed) {
        match replan(
            scene,
            plan,
            judged,
            decision.outdated_since.get(&plan.meta.uid).copied(),
        ) {
            // The marks keep what the deletion would lose, so they go first.
            Some(Replan::Now(why)) if decision.marks.is_empty() => {
                decision.actions.push(Action::Replan {
                    plan: judged.name.clone(),
                    why,
                });
            }
            Some(Replan::After(mark)) => return decision.marks.push(mark),
            Some(Replan::At(due)) => decision.wake_at = earliest(decision.wake_at, due),
            Some(Replan::Now(_)) | None => {}
        }
    }
    let split = candidates
        .iter()
        .zip(&decision.plans)
        .find_map(|(plan, judged)| {
            let part = judged
                .part
                .as_ref()
                .filter(|part| part.asked_for && judged.delay.is_none())?;
            let id = digest(
                [plan.meta.uid.as_str()]
                    .into_iter()
                    .chain(part.csvs.iter().map(|(csv, _)| csv.as_str())),
            );
            Some((
                judged.name.clone(),
                format!("plangate-{id}"),
                part.csvs.clone(),
            ))
        });
    let half_made = scene.plans.iter().find(|plan| {
        let wanted = split
            .as_ref()
            .is_some_and(|(_, name, _)| *name == plan.meta.name);
        plan.split_from().is_some() && !plan.approved && !plan.meta.is_deleting() && !wanted
    });
    if let Some(plan) = half_made {
        decision.actions.push(Action::Discard {
            plan: plan.meta.name.clone(),
        });
    }
    if let Some((plan, name, grants)) = split {
        let regroup = regroup_for_split(scene, &plan, &grants);
        decision
            .actions
            .push(regroup.unwrap_or(Action::Split { plan, name, grants }));
    }
    if governed && decision.actions.is_empty() && decision.marks.is_empty() {
        decision
            .actions
            .extend(regroup(scene, candidates, &decision.plans));
    }
}

/// What the CSVs' own policies have against a plan that somebody else has just approved.
pub fn objections(situation: Situation, plan: &Plan) -> Vec<(String, Hold)> {
    let scene = Scene::new(situation);
    // A CSV that this very plan has created in the meantime does not count as having been there.
    let lately =
        |created: Timestamp| situation.now.duration_since(created) < SignedDuration::from_secs(5);
    let new = plan.csvs.iter().filter(|planned| {
        scene
            .csv(&planned.name)
            .is_none_or(|csv| csv.meta.creation_timestamp.is_some_and(lately))
    });
    let objection = |planned: &plangate_api::plan::PlannedCsv| {
        let release = planned.bundle.release.as_ref()?;
        let hold = scene
            .package(&release.package)
            .claims
            .iter()
            .find_map(|claim| match &claim.stance {
                Stance::Forbids(_) => Some(Hold::Forbidden {
                    policy: claim.policy.clone(),
                }),
                Stance::Wants(rules) => refusal(
                    &scene,
                    Governor { claim, rules },
                    &describe(&scene, plan, planned),
                    &release.version,
                ),
                _ => None,
            })?;
        Some((planned.name.clone(), hold))
    };
    new.filter_map(objection).collect()
}
