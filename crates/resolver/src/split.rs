//! The largest allowed part of a held plan that is whole.
//!
//! OLM checks no requirement when it runs a plan, so whoever splits one must: with the part
//! installed, every requirement of every operator in the namespace has to be met, and no API may
//! have two providers.

use std::collections::BTreeSet;

use plangate_api::{
    bundle::Requirement,
    plan::{Phase, Plan},
};

use crate::{
    grants::{Grants, PlanInput},
    graph::Graph,
    index::PackageIndex,
    inspection::Upgrade,
    verdict::{JudgedPlan, Part},
};

/// `None` unless some CSVs are allowed and others held. What the gates ask for is added
/// to `needs`.
pub(crate) fn part(
    input: &PlanInput,
    judged: &JudgedPlan,
    needs: &mut BTreeSet<Upgrade>,
) -> Option<Part> {
    if judged.holds().next().is_none() || judged.grants().next().is_none() {
        return None;
    }
    let allowed = judged.csvs.iter().map(|csv| csv.grant().is_some());
    let mut trial = Trial::new(input.graph, allowed.collect());
    for (at, csv) in judged.csvs.iter().enumerate() {
        if trial.running[at]
            && let Some(why) = obstacle(input.index, input.plan, judged, &csv.name)
        {
            trial.leave_out(at, why);
        }
    }
    loop {
        trial.make_whole();
        // A dependency must not go ahead of the only CSV that it was allowed for. So the grants are
        // found again within the part, and pass the gates again: they may now come from other
        // policies.
        let planned = &trial.running[..input.graph.planned];
        let excluded: Vec<_> = planned.iter().map(|inside| !inside).collect();
        let grants = Grants::find(input, &excluded, needs);
        let (mut part, mut orphans) = (Part::default(), Vec::new());
        for at in trial.members() {
            let csv = &input.csvs[at];
            match grants.allowed(at) {
                Some(passed) => {
                    part.asked_for |= passed.claim().splits(csv);
                    part.csvs.push((csv.name.clone(), passed.grant()));
                }
                None => orphans.push(at),
            }
        }
        if orphans.is_empty() {
            part.left_out = trial.left_out;
            return Some(part);
        }
        for at in orphans {
            trial.leave_out(at, "what requires it has to wait".into());
        }
    }
}

/// What speaks against splitting a CSV off, whatever it requires.
fn obstacle(index: &PackageIndex, plan: &Plan, judged: &JudgedPlan, csv: &str) -> Option<String> {
    if judged.is_outdated() {
        return Some("the plan is outdated".into());
    }
    if plan.csvs.iter().any(|csv| csv.unpacking) {
        return Some("the plan is not complete yet".into());
    }
    index.plans.iter().find_map(|other| {
        let name = &other.meta.name;
        let tried = other.approved && other.split_from().is_some() && other.csv(csv).is_some();
        if other.is_running() {
            Some(format!("InstallPlan {name} has not finished"))
        } else if tried && other.phase == Phase::Failed {
            // One whose steps came after the failed one has not had its turn.
            let is_at_fault = other
                .stopped_at
                .as_ref()
                .is_none_or(|stopped_at| stopped_at == csv);
            is_at_fault.then(|| format!("that was tried in InstallPlan {name}, which failed"))
        } else if tried && other.split_from() == Some(&plan.meta.name) {
            Some(format!("InstallPlan {name} has already installed it"))
        } else {
            None
        }
    })
}

/// The namespace as it would be with the part installed.
struct Trial<'a, 'b> {
    graph: &'b Graph<'a>,
    /// For each node, whether it would then be installed. The planned ones among them are the part.
    running: Vec<bool>,
    /// For each node, the nodes that were last seen to rely on it.
    relying: Vec<Vec<usize>>,
    unchecked: Vec<usize>,
    left_out: Vec<(String, String)>,
}

impl<'a, 'b> Trial<'a, 'b> {
    fn new(graph: &'b Graph<'a>, mut running: Vec<bool>) -> Self {
        running.resize(graph.nodes.len(), true);
        let (relying, unchecked) = (
            vec![Vec::new(); running.len()],
            (0..running.len()).rev().collect(),
        );
        let mut trial = Self {
            graph,
            running,
            relying,
            unchecked,
            left_out: Vec::new(),
        };
        for at in graph.installed() {
            trial.running[at] = trial.replacement(at).is_none();
        }
        trial
    }

    fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.graph.planned).filter(|at| self.running[*at])
    }

    /// The member of the part that would replace an installed node.
    fn replacement(&self, installed: usize) -> Option<usize> {
        self.graph
            .versions_of(installed)
            .iter()
            .copied()
            .find(|at| *at < self.graph.planned && self.running[*at])
    }

    fn leave_out(&mut self, member: usize, why: String) {
        self.running[member] = false;
        self.left_out
            .push((self.graph.nodes[member].name.to_owned(), why));
        self.unchecked.append(&mut self.relying[member]);
        for &stays in self
            .graph
            .versions_of(member)
            .iter()
            .filter(|at| **at >= self.graph.planned)
        {
            self.running[stays] = self.replacement(stays).is_none();
            self.unchecked.push(stays);
        }
    }

    /// Leaves members out until every node that would be installed has what it needs.
    fn make_whole(&mut self) {
        while let Some(node) = self.unchecked.pop() {
            if !self.running[node] {
                continue;
            }
            let Some((blamed, why)) = self.fault(node) else {
                continue;
            };
            let blamed = match blamed {
                Some(member) => vec![member],
                None => self.members().collect(),
            };
            // An installed node may have further faults.
            if !blamed.is_empty() {
                self.unchecked.push(node);
            }
            for member in blamed {
                self.leave_out(member, why.clone());
            }
        }
    }

    /// The first thing wrong with a node, and the member to leave out for it; with no member,
    /// nothing can be split.
    fn fault(&mut self, node: usize) -> Option<(Option<usize>, String)> {
        let graph = self.graph;
        let (name, is_member) = (graph.nodes[node].name, |at: usize| at < graph.planned);
        for (requirement, satisfiers) in graph.needs(node) {
            if let Some(met_by) = satisfiers.iter().find(|at| self.running[**at]) {
                self.relying[*met_by].push(node);
                continue;
            }
            let replacer = || {
                satisfiers
                    .iter()
                    .filter(|at| !is_member(**at))
                    .find_map(|at| self.replacement(*at))
            };
            let blamed = if is_member(node) {
                Some(node)
            } else {
                replacer()
            };
            return Some((blamed, format!("{name} {}", unmet(requirement))));
        }
        graph.nodes[node].bundle.apis.iter().find_map(|api| {
            let mut rivals = graph
                .providers(api)
                .iter()
                .copied()
                .filter(|at| *at != node && self.running[*at]);
            let rival = rivals.find(|at| is_member(node) || is_member(*at))?;
            let why = format!(
                "{name} and {} would both provide the API {api}",
                graph.nodes[rival].name
            );
            Some((Some(if is_member(node) { node } else { rival }), why))
        })
    }
}

fn unmet(requirement: &Requirement) -> String {
    match requirement {
        Requirement::Package {
            name, range_text, ..
        } => format!("would lack the package {name} {range_text}"),
        Requirement::Api(api) => format!("would lack the API {api}"),
        Requirement::Label(label) => format!("would lack an operator labelled {label}"),
        _ => "has a constraint that cannot be shown to be met".into(),
    }
}
