//! Grants for CSVs that have no policy of their own: as dependencies, and as neighbors.
//!
//! A grant never passes through a package that has its own policy or a hand-made Subscription. What that package
//! requires is for its own policy to allow, so `dependencies: None` there cannot be bypassed from above.

use plangate_api::spec::{Dependencies, Neighbors};

use crate::{
    Basis, Hold, JudgedCsv, Unrequested, Verdict,
    graph::Graph,
    judge::{grant, upgrade_refusal},
    scene::{Governor, Scene},
};

pub(crate) struct Grants<'a, 'b> {
    scene: &'b Scene<'a>,
    graph: &'b Graph<'a>,
    csvs: &'b [JudgedCsv],
    /// Planned CSVs that are taken to be absent from the plan.
    excluded: &'b [bool],
    /// For each node, whether it may be a dependency.
    derived: Vec<bool>,
    /// For each planned CSV, the policy that allows it, and on what basis.
    allowed: Vec<Option<(Governor<'a>, Basis)>>,
    /// For each planned CSV, the first reason for which a policy that reaches it does not allow it.
    refused: Vec<Option<Hold>>,
}

impl<'a, 'b> Grants<'a, 'b> {
    /// `csvs` have their own verdicts only.
    pub fn find(scene: &'b Scene<'a>, graph: &'b Graph<'a>, csvs: &'b [JudgedCsv], excluded: &'b [bool]) -> Self {
        let own = |(at, csv): (usize, &JudgedCsv)| {
            let governor = scene.governors.get(csv.package.as_deref()?)?;
            (csv.grant().is_some() && !excluded[at]).then_some((*governor, Basis::Policy))
        };
        let derived = (0..graph.nodes.len()).map(|at| graph.package(at).is_some_and(|p| scene.may_be_dependency(p)));
        let (allowed, refused) = (csvs.iter().enumerate().map(own).collect(), vec![None; csvs.len()]);
        let mut grants = Self { scene, graph, csvs, excluded, derived: derived.collect(), allowed, refused };
        grants.allow_dependencies_of_planned();
        grants.allow_dependencies_of_installed();
        grants.allow_neighbors();
        grants.allow_dependencies_of_planned();
        grants
    }

    pub fn allowed(&self, at: usize) -> Option<(Governor<'a>, Basis)> {
        self.allowed[at]
    }

    /// The final verdict on each CSV.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let mut held_parent = vec![None; self.csvs.len()];
        for at in (0..self.csvs.len()).filter(|at| self.allowed[*at].is_none() && self.csvs[*at].hold().is_some()) {
            for required in self.graph.edges(at).iter().filter(|required| **required < self.csvs.len()) {
                held_parent[*required].get_or_insert(at);
            }
        }
        let verdict = |(at, csv): (usize, &JudgedCsv)| match (self.allowed[at], &self.refused[at], held_parent[at]) {
            (Some((governor, basis)), ..) => Verdict::Allowed(grant(governor, basis)),
            (None, Some(hold), _) => Verdict::Held(hold.clone()),
            (None, None, Some(parent)) if self.is_open(at) && self.derived[at] => {
                let csv = self.csvs[parent].name.clone();
                Verdict::Held(Hold::DependencyNotAllowed(Unrequested::ParentHeld { csv }))
            }
            _ => csv.verdict.clone(),
        };
        self.csvs.iter().enumerate().map(verdict).collect()
    }

    /// A planned CSV that no earlier verdict fits, and that nothing has allowed yet.
    fn is_open(&self, at: usize) -> bool {
        let unclaimed = self.csvs.get(at).is_some_and(|csv| matches!(csv.hold(), Some(Hold::NoPolicy { .. })));
        unclaimed && !self.excluded[at] && self.allowed[at].is_none()
    }

    fn any_open(&self) -> bool {
        (0..self.csvs.len()).any(|at| self.is_open(at))
    }

    fn allowed_nodes(&self) -> Vec<(usize, Governor<'a>)> {
        self.allowed.iter().enumerate().filter_map(|(at, allowed)| Some((at, (*allowed)?.0))).collect()
    }

    /// What an allowed CSV requires within the plan comes with it.
    fn allow_dependencies_of_planned(&mut self) {
        if !self.any_open() {
            return;
        }
        let mut seen = vec![false; self.graph.nodes.len()];
        for (root, governor) in self.allowed_nodes() {
            if governor.rules.dependencies != Dependencies::None {
                self.walk(root, governor, false, &mut seen, |_| None);
            }
        }
    }

    /// What an installed operator requires may be installed, but is upgraded only if its policy follows it.
    fn allow_dependencies_of_installed(&mut self) {
        let (scene, graph) = (self.scene, self.graph);
        let installed = graph.installed().filter_map(|at| {
            let (node, governor) = (&graph.nodes[at], *scene.governors.get(graph.package(at)?)?);
            // An operator at a version that its policy refuses earns nothing for its dependencies.
            governor.rules.allow(node.name, node.bundle.version()).then_some((at, governor))
        });
        for (root, governor) in self.allowed_nodes().into_iter().chain(installed) {
            if !self.any_open() {
                return;
            }
            let policy = || governor.claim.policy.clone();
            self.walk(root, governor, true, &mut vec![false; graph.nodes.len()], |csv| {
                match governor.rules.dependencies {
                    Dependencies::None => Some(Hold::DependencyNotAllowed(Unrequested::Refused { policy: policy() })),
                    _ if csv.upgrade_from.is_none() => None,
                    Dependencies::Follow => upgrade_refusal(governor, csv.offered, scene.given.now),
                    Dependencies::Required => {
                        Some(Hold::DependencyNotAllowed(Unrequested::NotFollowed { policy: policy() }))
                    }
                }
            });
        }
    }

    fn allow_neighbors(&mut self) {
        let governors = || self.scene.governors.values();
        let inviting = governors().find(|governor| governor.rules.neighbors == Neighbors::AllowAutomatic);
        let Some(governor) = inviting.or(governors().next().filter(|_| !self.scene.restricted)) else { return };
        for at in 0..self.csvs.len() {
            if self.is_open(at) && self.csvs[at].hold() == Some(&Hold::NoPolicy { automatic: true }) {
                self.allowed[at] = Some((*governor, Basis::Neighbor));
            }
        }
    }

    /// Allows each open CSV that `root` requires, directly or through other dependencies, unless `refusal` objects.
    fn walk(
        &mut self,
        root: usize,
        governor: Governor<'a>,
        through_installed: bool,
        seen: &mut [bool],
        refusal: impl Fn(&JudgedCsv) -> Option<Hold>,
    ) {
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            for &required in self.graph.edges(node) {
                if !self.derived[required] || std::mem::replace(&mut seen[required], true) {
                    continue;
                }
                if self.is_open(required) {
                    match refusal(&self.csvs[required]) {
                        None => self.allowed[required] = Some((governor, Basis::Dependency)),
                        Some(hold) => self.note_refusal(required, hold),
                    }
                }
                let passable = match self.csvs.get(required) {
                    Some(csv) => self.allowed[required].is_some() || csv.verdict == Verdict::Present,
                    None => through_installed,
                };
                pending.extend(passable.then_some(required));
            }
        }
    }

    /// Any one policy's grant is enough, so the refusal that ends soonest is the one to report and to wake for.
    fn note_refusal(&mut self, at: usize, hold: Hold) {
        let ends = |hold: &Hold| (hold.until().is_none(), hold.until());
        if self.refused[at].as_ref().is_none_or(|known| ends(&hold) < ends(known)) {
            self.refused[at] = Some(hold);
        }
    }
}
