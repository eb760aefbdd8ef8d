//! Gathers what a namespace shows of each operator, and brings that one's ledger up to date.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use plangate_api::{ObjectKey, plan::Plan};

use super::ledger::{Change, Ledger};
use super::operator::{Operator, Step};
use super::source::{PolicyMetadata, parents};
use crate::{
    decision::Decision,
    index::{DecisionInput, PackageIndex},
};

#[derive(Debug)]
pub struct Update {
    /// Its namespace and package.
    pub operator: ObjectKey,
    pub ledger: Ledger,
    /// In order.
    pub changes: Vec<Change>,
}

/// `ledgers` are the namespace's, by package. Only those that change come back.
pub fn observe(
    input: DecisionInput,
    decision: &Decision,
    policies: PolicyMetadata,
    ledgers: &BTreeMap<&str, &Ledger>,
) -> Vec<Update> {
    let index = PackageIndex::new(input);
    let mut approved: Vec<_> = index.plans.iter().filter(|plan| plan.approved).collect();
    approved.sort_by_key(|plan| (plan.ran_at().is_none(), plan.ran_at(), plan.generation));
    let grants: Vec<_> = approved.iter().map(|_| OnceCell::new()).collect();

    let mut steps = BTreeMap::<&str, Vec<Step>>::new();
    let subscribed = index.subscriptions.iter().map(|it| &*it.spec.package);
    for package in subscribed.chain(ledgers.keys().copied()) {
        steps.entry(package).or_default();
    }
    for (plan, grants) in approved.iter().zip(&grants) {
        for csv in &plan.csvs {
            // No CSV can have a longer name, and whoever writes a plan chooses it.
            if let Some(package) = csv.bundle.package().filter(|_| csv.name.len() <= 253) {
                steps
                    .entry(package)
                    .or_default()
                    .push(Step { plan, csv, grants });
            }
        }
    }
    let mut releases = HashMap::new();
    for (plan, name, grant) in decision.releases() {
        let judged = decision.plans.iter().find(|it| it.name == plan);
        if let Some(csv) = judged.and_then(|plan| plan.csv(name))
            && let Some(package) = csv.package.as_deref()
        {
            steps.entry(package).or_default();
            releases.entry(package).or_insert((plan, csv, grant));
        }
    }

    let (no_plan, all_parents) = (Plan::default(), OnceCell::new());
    let find_parents = || {
        let plans = approved.iter().copied().chain([&no_plan]);
        plans
            .flat_map(|plan| parents(&index, plan))
            .collect::<HashMap<_, _>>()
    };
    let mut updates = Vec::new();
    for (package, steps) in steps {
        let claim = match index.package(package).claims.first() {
            None if index.may_be_dependency(package) => {
                all_parents.get_or_init(find_parents).get(package).copied()
            }
            own => own.copied(),
        };
        let mut operator = Operator {
            index: &index,
            policies,
            package,
            claim,
            steps: &steps,
            ledger: ledgers
                .get(package)
                .map(|it| Ledger::clone(it))
                .unwrap_or_default(),
            changes: Vec::new(),
        };
        operator.record_what_has_happened();
        match releases.get(package) {
            Some((plan, csv, grant)) => operator.note_the_approval(plan, csv, grant),
            None => operator.drop_a_void_note(decision),
        }
        if !operator.changes.is_empty() {
            updates.push(Update {
                operator: ObjectKey::new(input.namespace, package),
                ledger: operator.ledger,
                changes: operator.changes,
            });
        }
    }
    updates
}
