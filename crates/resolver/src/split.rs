//! The largest allowed part of a held plan that is whole.
//!
//! OLM checks no requirement when it runs a plan, so whoever splits one must: with the part installed, every
//! requirement of every operator in the namespace has to be met, and no API may have two providers.

use plangate_api::{
    bundle::Requirement,
    plan::{Phase, Plan},
};

use crate::{
    JudgedCsv, JudgedPlan, Part, grants::Grants, graph::Graph, judge::grant, scene::Scene,
};

/// `own` are the plan's CSVs with their own verdicts only. `None` unless some are allowed and others held.
pub(crate) fn part(
    scene: &Scene,
    graph: &Graph,
    plan: &Plan,
    own: &[JudgedCsv],
    judged: &JudgedPlan,
) -> Option<Part> {
    judged.holds().next()?;
    judged.grants().next()?;
    let inside = judged
        .csvs
        .iter()
        .map(|csv| csv.grant().is_some())
        .collect();
    let mut trial = Trial::new(graph, inside);
    for at in 0..graph.planned {
        if let Some(why) =
            obstacle(scene, plan, judged, &judged.csvs[at].name).filter(|_| trial.running[at])
        {
            trial.leave_out(at, why);
        }
    }
    loop {
        trial.make_whole();
        // A dependency must not go ahead of the only CSV that it was allowed for.
        let excluded: Vec<_> = trial.running[..graph.planned]
            .iter()
            .map(|inside| !inside)
            .collect();
        let grants = Grants::find(scene, graph, own, &excluded);
        let orphans: Vec<_> = trial
            .members()
            .filter(|at| grants.allowed(*at).is_none())
            .collect();
        if orphans.is_empty() {
            let members: Vec<_> = trial
                .members()
                .filter_map(|at| Some((at, grants.allowed(at)?)))
                .collect();
            return Some(Part {
                asked_for: members.iter().any(|(at, (by, _))| by.splits(&own[*at])),
                csvs: members
                    .into_iter()
                    .map(|(at, (by, basis))| (own[at].name.clone(), grant(by, basis)))
                    .collect(),
                left_out: trial.left_out,
            });
        }
        orphans
            .into_iter()
            .for_each(|at| trial.leave_out(at, "what requires it has to wait".into()));
    }
}

/// What speaks against splitting a CSV off, whatever it requires.
fn obstacle(scene: &Scene, plan: &Plan, judged: &JudgedPlan, csv: &str) -> Option<String> {
    if judged.is_outdated() {
        return Some("the plan is outdated".into());
    }
    if plan.csvs.iter().any(|csv| csv.unpacking) {
        return Some("the plan is not complete yet".into());
    }
    scene.plans.iter().find_map(|other| {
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
            if let Some((blamed, why)) = self.running[node].then(|| self.fault(node)).flatten() {
                let blamed = blamed.map_or_else(|| self.members().collect(), |member| vec![member]);
                // An installed node may have further faults.
                self.unchecked.extend((!blamed.is_empty()).then_some(node));
                blamed
                    .into_iter()
                    .for_each(|member| self.leave_out(member, why.clone()));
            }
        }
    }

    /// The first thing wrong with a node, and the member to leave out for it; with no member, nothing can be split.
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
