//! Finds a grant for each CSV, from its own policy, as a dependency or as a neighbor, and puts it
//! to the gates. A CSV that they hold brings in nothing.
//!
//! A grant never passes through a package that has its own policy or a hand-made Subscription. What
//! that package requires is for its own policy to allow, so `dependencies: None` there cannot be
//! bypassed from above.

use std::collections::BTreeSet;

use plangate_api::{plan::Plan, spec::Dependencies};

use crate::{
    candidate::{Candidate, Gate, Timing},
    claim::{Claim, ClaimKind},
    gates::{self, Passed},
    graph::Graph,
    hold::{Hold, Unrequested},
    index::PackageIndex,
    inspection::Upgrade,
    neighbors,
    package::GoverningPolicy,
    verdict::{Basis, JudgedCsv, Verdict},
};

/// A waiting plan, with all that its grants are found from.
pub(crate) struct PlanInput<'a> {
    pub index: &'a PackageIndex<'a>,
    pub plan: &'a Plan,
    pub graph: &'a Graph<'a>,
    /// The plan's CSVs, with their own verdicts only.
    pub csvs: &'a [JudgedCsv],
    pub gates: &'a [Gate],
}

pub(crate) struct Grants<'a, 'n> {
    index: &'a PackageIndex<'a>,
    plan: &'a Plan,
    graph: &'a Graph<'a>,
    csvs: &'a [JudgedCsv],
    gates: &'a [Gate],
    /// Planned CSVs that are taken to be absent from the plan.
    excluded: &'a [bool],
    /// For each node, whether it may be a dependency.
    derived: Vec<bool>,
    /// For each planned CSV, the grant that allows it.
    allowed: Vec<Option<Passed<'a>>>,
    /// For each planned CSV, why a policy that reaches it does not allow it.
    refused: Vec<Vec<Hold>>,
    needs: &'n mut BTreeSet<Upgrade>,
}

/// Why the CSVs that one walk reaches would be allowed.
#[derive(Clone, Copy, PartialEq)]
enum RequiredBy {
    /// A first install in this plan. That waits for no age, window or `upgradeApproval`, so the
    /// upgrades that it would carry must.
    FirstInstall,
    Upgrade,
    /// An installed operator, or a CSV of the plan by way of one.
    Installed,
}

impl<'a, 'n> Grants<'a, 'n> {
    /// What the gates ask for is added to `needs`.
    pub fn find(
        input: &PlanInput<'a>,
        excluded: &'a [bool],
        needs: &'n mut BTreeSet<Upgrade>,
    ) -> Self {
        let PlanInput {
            index,
            plan,
            graph,
            csvs,
            gates,
        } = *input;
        let may_be_dependency = |at| {
            graph
                .package(at)
                .is_some_and(|package| index.may_be_dependency(package))
        };
        let mut grants = Self {
            index,
            plan,
            graph,
            csvs,
            gates,
            excluded,
            derived: (0..graph.nodes.len()).map(may_be_dependency).collect(),
            allowed: vec![None; csvs.len()],
            refused: vec![Vec::new(); csvs.len()],
            needs,
        };
        grants.allow_by_own_policy();
        grants.allow_dependencies_of_planned();
        grants.allow_dependencies_of_installed();
        grants.allow_neighbors();
        // The neighbors have dependencies too.
        grants.allow_dependencies_of_planned();
        grants.allow_in_olms_place();
        grants
    }

    pub fn allowed(&self, at: usize) -> Option<Passed<'a>> {
        self.allowed[at]
    }

    /// Each CSV with its final verdict.
    pub fn judged(&self) -> Vec<JudgedCsv> {
        let planned = |required: &usize| *required < self.csvs.len();
        let mut judged = self.csvs.to_vec();
        let mut held_parent = vec![None; judged.len()];
        for (at, csv) in judged.iter_mut().enumerate() {
            csv.requires = self
                .graph
                .edges(at)
                .iter()
                .copied()
                .filter(planned)
                .collect();
            if self.allowed[at].is_none() && csv.verdict != Verdict::Present {
                for &required in &csv.requires {
                    held_parent[required].get_or_insert(at);
                }
            }
        }
        for (at, csv) in judged.iter_mut().enumerate() {
            if let Some(passed) = self.allowed[at] {
                csv.verdict = Verdict::Allowed(passed.grant());
            } else if let [first, further @ ..] = &self.refused[at][..] {
                csv.verdict = Verdict::Held(first.clone());
                csv.further_holds = further.to_vec();
            } else if let Some(parent) = held_parent[at]
                && self.is_open(at)
                && self.derived[at]
            {
                let why = Unrequested::ParentHeld {
                    csv: self.csvs[parent].name.clone(),
                };
                csv.verdict = Verdict::Held(Hold::DependencyNotAllowed(why));
            }
        }
        judged
    }

    /// Allows the CSV if this grant passes the gates. Returns whether it did.
    fn grant(&mut self, at: usize, claim: &'a Claim, basis: Basis, timing: Timing) -> bool {
        let candidate = Candidate {
            index: self.index,
            plan: self.plan,
            csv: &self.csvs[at],
            claim,
            basis,
            timing,
        };
        match gates::check(self.gates, &candidate, self.needs) {
            Ok(passed) => self.allowed[at] = Some(passed),
            Err(holds) => self.note_refusal(at, holds),
        }
        self.allowed[at].is_some()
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

    fn allowed_nodes(&self) -> Vec<(usize, GoverningPolicy<'a>)> {
        let mut nodes = Vec::new();
        for (at, passed) in self.allowed.iter().enumerate() {
            if let Some(claim) = passed.map(Passed::claim)
                && let ClaimKind::Wants(rules) = &claim.claim_kind
            {
                nodes.push((at, GoverningPolicy { claim, rules }));
            }
        }
        nodes
    }

    fn allow_by_own_policy(&mut self) {
        for (at, csv) in self.csvs.iter().enumerate() {
            if csv.grant().is_some()
                && !self.excluded[at]
                && let Some(package) = csv.package.as_deref()
                && let Some(governing) = self.index.governors.get(package)
            {
                self.grant(at, governing.claim, Basis::Policy, Timing::ByPolicy);
            }
        }
    }

    /// What an allowed CSV requires within the plan comes with it.
    fn allow_dependencies_of_planned(&mut self) {
        if !self.any_open() {
            return;
        }
        let mut seen = vec![false; self.graph.nodes.len()];
        for (root, governing) in self.allowed_nodes() {
            if governing.rules.dependencies == Dependencies::None {
                continue;
            }
            let by = match self.csvs[root].upgrade_from {
                Some(_) => RequiredBy::Upgrade,
                None => RequiredBy::FirstInstall,
            };
            let stopped = self.walk(root, governing, by, &mut seen);
            // The next policy may allow what this one did not.
            if stopped {
                seen.fill(false);
            }
        }
    }

    /// What an installed operator requires may be installed, but is upgraded only if its policy
    /// follows it.
    fn allow_dependencies_of_installed(&mut self) {
        let (index, graph) = (self.index, self.graph);
        let installed = graph.installed().filter_map(|at| {
            let (node, governing) = (&graph.nodes[at], *index.governors.get(graph.package(at)?)?);
            // An operator at a version that its policy refuses earns nothing for its dependencies.
            let is_allowed = governing.rules.allow(node.name, node.bundle.version());
            is_allowed.then_some((at, governing))
        });
        for (root, governing) in self.allowed_nodes().into_iter().chain(installed) {
            if !self.any_open() {
                return;
            }
            let mut seen = vec![false; graph.nodes.len()];
            self.walk(root, governing, RequiredBy::Installed, &mut seen);
        }
    }

    fn allow_neighbors(&mut self) {
        if let Some(governing) = neighbors::host(self.index) {
            self.allow_automatic(governing.claim);
        }
    }

    fn allow_automatic(&mut self, claim: &'a Claim) {
        for (at, csv) in self.csvs.iter().enumerate() {
            if self.is_open(at) && csv.hold() == Some(&Hold::NoPolicy { automatic: true }) {
                self.grant(at, claim, Basis::Neighbor, Timing::Exempt);
            }
        }
    }

    /// Beside a veto alone, the `Automatic` operators and what they bring in go on as they would
    /// under OLM.
    fn allow_in_olms_place(&mut self) {
        let Some(claim) = neighbors::only_veto(self.index) else {
            return;
        };
        if !self.any_open() {
            return;
        }
        self.allow_automatic(claim);
        let mut pending: Vec<_> = (0..self.csvs.len())
            .filter(|at| self.allowed[*at].is_some())
            .collect();
        pending.extend(self.graph.installed());
        while let Some(node) = pending.pop() {
            for &required in self.graph.edges(node) {
                if !self.is_open(required) || self.csvs[required].subscription.is_some() {
                    continue;
                }
                if self.grant(required, claim, Basis::Dependency, Timing::Exempt) {
                    pending.push(required);
                }
            }
        }
    }

    /// Grants each open CSV that `root` requires, directly or through other dependencies. Returns
    /// whether it was stopped anywhere by this policy's own rules or by a gate.
    fn walk(
        &mut self,
        root: usize,
        governing: GoverningPolicy<'a>,
        by: RequiredBy,
        seen: &mut [bool],
    ) -> bool {
        let (mut pending, mut stopped) = (vec![root], false);
        while let Some(node) = pending.pop() {
            for &required in self.graph.edges(node) {
                if seen[required] {
                    continue;
                }
                if !self.reaches(governing, node, required) {
                    stopped |= self.derived[required];
                    if self.is_open(required)
                        && let Some(hold) = self.out_of_reach(governing, required)
                    {
                        self.note_refusal(required, vec![hold]);
                    }
                    continue;
                }
                seen[required] = true;
                if self.is_open(required) {
                    stopped |= !self.grant_dependency(required, governing, by);
                }
                let passable = match self.csvs.get(required) {
                    Some(csv) => {
                        self.allowed[required].is_some() || csv.verdict == Verdict::Present
                    }
                    None => by == RequiredBy::Installed,
                };
                if passable {
                    pending.push(required);
                }
            }
        }
        stopped
    }

    /// Returns whether it is allowed.
    fn grant_dependency(
        &mut self,
        at: usize,
        governing: GoverningPolicy<'a>,
        by: RequiredBy,
    ) -> bool {
        if by == RequiredBy::Installed
            && let Some(why) = unrequested(governing, &self.csvs[at])
        {
            self.note_refusal(at, vec![Hold::DependencyNotAllowed(why)]);
            return false;
        }
        let timing = match by {
            RequiredBy::FirstInstall | RequiredBy::Installed => Timing::ByPolicy,
            RequiredBy::Upgrade => Timing::Exempt,
        };
        self.grant(at, governing.claim, Basis::Dependency, timing)
    }

    /// Whether the policy's grant goes along this edge.
    fn reaches(&self, governing: GoverningPolicy, node: usize, required: usize) -> bool {
        let (Some(package), true) = (self.graph.package(required), self.derived[required]) else {
            return false;
        };
        let subscription = self.index.package(package).subscriptions.first();
        let rests_on_an_owner =
            self.graph.only_owns(node, required) || subscription.is_some_and(|s| !s.is_generated());
        !rests_on_an_owner || governing.rules.parts.contain(package)
    }

    /// For a CSV that the grant does not reach: the hold that says how to change that, if a person
    /// can.
    fn out_of_reach(&self, governing: GoverningPolicy, required: usize) -> Option<Hold> {
        let (policy, package) = (
            governing.claim.policy.clone(),
            self.graph.package(required)?,
        );
        if self.derived[required] {
            return Some(Hold::DependencyNotAllowed(Unrequested::NotAPart {
                policy,
                package: package.to_owned(),
            }));
        }
        let subscription = self.index.package(package).subscriptions.first()?;
        let has_a_parent = subscription.is_generated() || subscription.is_owned();
        (has_a_parent && subscription.was_claimed()).then(|| Hold::OnceClaimed {
            parent: policy,
            subscription: subscription.meta.name.clone(),
            annotations: subscription.signs_of_a_claim().collect(),
        })
    }

    /// Any one policy's grant is enough, so the refusal that ends soonest is the one to report and
    /// to wake for.
    fn note_refusal(&mut self, at: usize, holds: Vec<Hold>) {
        let ends = |holds: &[Hold]| {
            let until = holds.first().and_then(Hold::until);
            (until.is_none(), until)
        };
        if ends(&holds) <= ends(&self.refused[at]) {
            self.refused[at] = holds;
        }
    }
}

/// What `spec.dependencies` has against a CSV that an installed operator requires.
fn unrequested(governing: GoverningPolicy, csv: &JudgedCsv) -> Option<Unrequested> {
    let (policy, upgrade) = (governing.claim.policy.clone(), csv.upgrade_from.is_some());
    match governing.rules.dependencies {
        Dependencies::None => Some(Unrequested::Refused { policy, upgrade }),
        Dependencies::Required if upgrade => Some(Unrequested::NotFollowed { policy }),
        Dependencies::Required | Dependencies::Follow => None,
    }
}
