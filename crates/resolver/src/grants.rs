//! Grants for CSVs that have no policy of their own: as dependencies, and as neighbors.
//!
//! A grant never passes through a package that has its own policy or a hand-made Subscription. What that package
//! requires is for its own policy to allow, so `dependencies: None` there cannot be bypassed from above.

use plangate_api::spec::Dependencies;

use crate::{
    Basis, Claim, Hold, JudgedCsv, Stance, Unrequested, Verdict,
    graph::Graph,
    judge::grant,
    neighbors,
    refusal::upgrade_refusal,
    scene::{Governor, Scene},
};

pub(crate) struct Grants<'a> {
    scene: &'a Scene<'a>,
    graph: &'a Graph<'a>,
    csvs: &'a [JudgedCsv],
    /// Planned CSVs that are taken to be absent from the plan.
    excluded: &'a [bool],
    /// For each node, whether it may be a dependency.
    derived: Vec<bool>,
    /// For each planned CSV, the policy that allows it, and on what basis.
    allowed: Vec<Option<(&'a Claim, Basis)>>,
    /// For each planned CSV, the first reason for which a policy that reaches it does not allow it.
    refused: Vec<Option<Hold>>,
}

impl<'a> Grants<'a> {
    /// `csvs` have their own verdicts only.
    pub fn find(
        scene: &'a Scene<'a>,
        graph: &'a Graph<'a>,
        csvs: &'a [JudgedCsv],
        excluded: &'a [bool],
    ) -> Self {
        let own = |(at, csv): (usize, &JudgedCsv)| {
            let governor = scene.governors.get(csv.package.as_deref()?)?;
            (csv.grant().is_some() && !excluded[at]).then_some((governor.claim, Basis::Policy))
        };
        let derived = (0..graph.nodes.len()).map(|at| {
            graph
                .package(at)
                .is_some_and(|p| scene.may_be_dependency(p))
        });
        let (allowed, refused) = (
            csvs.iter().enumerate().map(own).collect(),
            vec![None; csvs.len()],
        );
        let mut grants = Self {
            scene,
            graph,
            csvs,
            excluded,
            derived: derived.collect(),
            allowed,
            refused,
        };
        grants.allow_dependencies_of_planned();
        grants.allow_dependencies_of_installed();
        grants.allow_neighbors();
        grants.allow_dependencies_of_planned();
        grants.allow_in_olms_place();
        grants
    }

    pub fn allowed(&self, at: usize) -> Option<(&'a Claim, Basis)> {
        self.allowed[at]
    }

    /// The final verdict on each CSV.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let mut held_parent = vec![None; self.csvs.len()];
        for at in (0..self.csvs.len())
            .filter(|at| self.allowed[*at].is_none() && self.csvs[*at].hold().is_some())
        {
            for required in self
                .graph
                .edges(at)
                .iter()
                .filter(|required| **required < self.csvs.len())
            {
                held_parent[*required].get_or_insert(at);
            }
        }
        let verdict = |(at, csv): (usize, &JudgedCsv)| match (
            self.allowed[at],
            &self.refused[at],
            held_parent[at],
        ) {
            (Some((claim, basis)), ..) => Verdict::Allowed(grant(claim, basis)),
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
        let unclaimed = self
            .csvs
            .get(at)
            .is_some_and(|csv| matches!(csv.hold(), Some(Hold::NoPolicy { .. })));
        unclaimed && !self.excluded[at] && self.allowed[at].is_none()
    }

    fn any_open(&self) -> bool {
        (0..self.csvs.len()).any(|at| self.is_open(at))
    }

    fn allowed_nodes(&self) -> Vec<(usize, Governor<'a>)> {
        let node = |(at, allowed): (usize, &Option<(&'a Claim, Basis)>)| match allowed {
            Some((
                claim @ Claim {
                    stance: Stance::Wants(rules),
                    ..
                },
                _,
            )) => Some((at, Governor { claim, rules })),
            _ => None,
        };
        self.allowed.iter().enumerate().filter_map(node).collect()
    }

    /// What an allowed CSV requires within the plan comes with it. A first install waits for no age, window or
    /// `upgradeApproval`, so the upgrades that it would carry answer to those themselves.
    fn allow_dependencies_of_planned(&mut self) {
        if !self.any_open() {
            return;
        }
        let now = self.scene.given.now;
        let mut seen = vec![false; self.graph.nodes.len()];
        for (root, governor) in self.allowed_nodes() {
            if governor.rules.dependencies == Dependencies::None {
                continue;
            }
            let is_first_install = self.csvs[root].upgrade_from.is_none();
            let stopped = self.walk(root, governor, false, &mut seen, |csv| {
                let is_carried = is_first_install && csv.upgrade_from.is_some();
                is_carried
                    .then(|| upgrade_refusal(governor, csv.offered, now))
                    .flatten()
            });
            // The next policy may allow what this one did not.
            if stopped {
                seen.fill(false);
            }
        }
    }

    /// What an installed operator requires may be installed, but is upgraded only if its policy follows it.
    fn allow_dependencies_of_installed(&mut self) {
        let (scene, graph) = (self.scene, self.graph);
        let installed = graph.installed().filter_map(|at| {
            let (node, governor) = (&graph.nodes[at], *scene.governors.get(graph.package(at)?)?);
            // An operator at a version that its policy refuses earns nothing for its dependencies.
            governor
                .rules
                .allow(node.name, node.bundle.version())
                .then_some((at, governor))
        });
        for (root, governor) in self.allowed_nodes().into_iter().chain(installed) {
            if !self.any_open() {
                return;
            }
            let policy = || governor.claim.policy.clone();
            self.walk(
                root,
                governor,
                true,
                &mut vec![false; graph.nodes.len()],
                |csv| match governor.rules.dependencies {
                    Dependencies::None => Some(Hold::DependencyNotAllowed(Unrequested::Refused {
                        policy: policy(),
                        upgrade: csv.upgrade_from.is_some(),
                    })),
                    _ if csv.upgrade_from.is_none() => None,
                    Dependencies::Follow => upgrade_refusal(governor, csv.offered, scene.given.now),
                    Dependencies::Required => {
                        Some(Hold::DependencyNotAllowed(Unrequested::NotFollowed {
                            policy: policy(),
                        }))
                    }
                },
            );
        }
    }

    fn is_automatic(&self, at: usize) -> bool {
        self.is_open(at) && self.csvs[at].hold() == Some(&Hold::NoPolicy { automatic: true })
    }

    fn allow_neighbors(&mut self) {
        let Some(governor) = neighbors::host(self.scene) else {
            return;
        };
        for at in 0..self.csvs.len() {
            if self.is_automatic(at) {
                self.allowed[at] = Some((governor.claim, Basis::Neighbor));
            }
        }
    }

    /// Beside a veto alone, the `Automatic` operators and what they bring in go on as they would under OLM.
    fn allow_in_olms_place(&mut self) {
        let Some(claim) = neighbors::only_veto(self.scene).filter(|_| self.any_open()) else {
            return;
        };
        for at in 0..self.csvs.len() {
            if self.is_automatic(at) {
                self.allowed[at] = Some((claim, Basis::Neighbor));
            }
        }
        let mut pending: Vec<_> = (0..self.csvs.len())
            .filter(|at| self.allowed[*at].is_some())
            .collect();
        pending.extend(self.graph.installed());
        while let Some(node) = pending.pop() {
            for &required in self.graph.edges(node) {
                if self.is_open(required) && self.csvs[required].subscription.is_none() {
                    self.allowed[required] = Some((claim, Basis::Dependency));
                    pending.push(required);
                }
            }
        }
    }

    /// Allows each open CSV that `root` requires, directly or through other dependencies, unless `refusal` objects.
    /// Returns whether it was stopped anywhere by this policy's own rules.
    fn walk(
        &mut self,
        root: usize,
        governor: Governor<'a>,
        through_installed: bool,
        seen: &mut [bool],
        refusal: impl Fn(&JudgedCsv) -> Option<Hold>,
    ) -> bool {
        let (mut pending, mut stopped) = (vec![root], false);
        while let Some(node) = pending.pop() {
            for &required in self.graph.edges(node) {
                if seen[required] {
                    continue;
                }
                if !self.reaches(governor, node, required) {
                    stopped |= self.derived[required];
                    if self.is_open(required)
                        && let Some(hold) = self.out_of_reach(governor, required)
                    {
                        self.note_refusal(required, hold);
                    }
                    continue;
                }
                seen[required] = true;
                if self.is_open(required) {
                    match refusal(&self.csvs[required]) {
                        None => self.allowed[required] = Some((governor.claim, Basis::Dependency)),
                        Some(hold) => {
                            self.note_refusal(required, hold);
                            stopped = true;
                        }
                    }
                }
                let passable = match self.csvs.get(required) {
                    Some(csv) => {
                        self.allowed[required].is_some() || csv.verdict == Verdict::Present
                    }
                    None => through_installed,
                };
                pending.extend(passable.then_some(required));
            }
        }
        stopped
    }

    /// Whether the policy's grant goes along this edge.
    fn reaches(&self, governor: Governor, node: usize, required: usize) -> bool {
        let Some(package) = self
            .graph
            .package(required)
            .filter(|_| self.derived[required])
        else {
            return false;
        };
        let subscription = self.scene.package(package).subscriptions.first();
        let rests_on_an_owner =
            self.graph.only_owns(node, required) || subscription.is_some_and(|s| !s.is_generated());
        !rests_on_an_owner || governor.rules.parts.contain(package)
    }

    /// For a CSV that the grant does not reach: the hold that says how to change that, if a person can.
    fn out_of_reach(&self, governor: Governor, required: usize) -> Option<Hold> {
        let (policy, package) = (governor.claim.policy.clone(), self.graph.package(required)?);
        if self.derived[required] {
            return Some(Hold::DependencyNotAllowed(Unrequested::NotAPart {
                policy,
                package: package.to_owned(),
            }));
        }
        let subscription = self.scene.package(package).subscriptions.first()?;
        (subscription.was_claimed() && (subscription.is_generated() || subscription.is_owned()))
            .then(|| {
                let annotations = subscription.signs_of_a_claim().collect();
                Hold::OnceClaimed {
                    parent: policy,
                    subscription: subscription.meta.name.clone(),
                    annotations,
                }
            })
    }

    /// Any one policy's grant is enough, so the refusal that ends soonest is the one to report and to wake for.
    fn note_refusal(&mut self, at: usize, hold: Hold) {
        let ends = |hold: &Hold| (hold.until().is_none(), hold.until());
        if self.refused[at]
            .as_ref()
            .is_none_or(|known| ends(&hold) <= ends(known))
        {
            self.refused[at] = Some(hold);
        }
    }
}
