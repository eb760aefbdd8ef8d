//! A namespace to decide on, and short forms of what was decided.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use plangate_api::catalog::Channel;
use plangate_api::olm::{Csv, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{Inventory, ObjectKey, Stored, keys};
use plangate_resolver::{
    Action, Basis, Claim, ClaimKind, Decision, DecisionInput, Findings, Inspection, Inspections,
    JudgedPlan, Listing, Listings, Obstacle, RemovedClaim, Rules, Turn, Verdict, Versions, Waits,
};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "operators";
/// A Saturday, at noon.
pub const NOW: Timestamp = Timestamp::constant(1_799_496_000, 0);

pub fn after(seconds: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(seconds)
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub objects: Vec<Value>,
    pub claims: Vec<Claim>,
    /// By CSV.
    pub inspected: HashMap<&'static str, Result<Findings, Obstacle>>,
    pub removed_claims: Vec<RemovedClaim>,
    pub paused: bool,
    /// With when the package server was asked. `None` for a package that it does not have.
    pub channels: HashMap<&'static str, (Option<Channel>, Timestamp)>,
    pub waits: Waits,
    pub turn: Turn,
    pub outdated_since: HashMap<String, Timestamp>,
}

impl World {
    pub fn decide(&self) -> Decision {
        self.decide_at(NOW)
    }

    pub fn decide_at(&self, now: Timestamp) -> Decision {
        self.decide_on(&self.inventory(), now)
    }

    pub fn inventory(&self) -> Inventory {
        fn store<T: Stored>(inventory: &mut Inventory, object: &Value) {
            if object["kind"] == T::KIND.to_string() {
                T::table(inventory).insert(plangate_api::read(&object.to_string()).unwrap());
            }
        }
        let mut inventory = Inventory::default();
        for object in &self.objects {
            store::<Subscription>(&mut inventory, object);
            store::<Plan>(&mut inventory, object);
            store::<Csv>(&mut inventory, object);
        }
        inventory
    }

    pub fn decide_on(&self, inventory: &Inventory, now: Timestamp) -> Decision {
        self.decide_by(plangate_resolver::decide, inventory, now)
    }

    /// Decides until every inspection that is asked for has been made. One finds nothing, unless
    /// `inspected` has its outcome.
    pub fn decide_by(
        &self,
        decide: impl Fn(DecisionInput) -> Decision,
        inventory: &Inventory,
        now: Timestamp,
    ) -> Decision {
        let mut inspections = Inspections::new();
        loop {
            let decision = self.decide_once(&decide, inventory, &inspections, now);
            if decision.needs.is_empty() {
                return decision;
            }
            for upgrade in decision.needs {
                let outcome = self.inspected.get(upgrade.key.csv.as_str()).cloned();
                let outcome = outcome.unwrap_or_else(|| Ok(Findings::default()));
                inspections.insert(upgrade.key.clone(), Inspection { upgrade, outcome });
            }
        }
    }

    pub fn decide_once(
        &self,
        decide: impl Fn(DecisionInput) -> Decision,
        inventory: &Inventory,
        inspections: &Inspections,
        now: Timestamp,
    ) -> Decision {
        let mut listings = Listings::new();
        for (package, (channel, asked)) in &self.channels {
            let listing = Listing {
                catalog_package: None,
                channel: channel.as_ref(),
                asked: *asked,
            };
            listings.insert(package, listing);
        }
        decide(DecisionInput {
            namespace: NAMESPACE,
            inventory,
            claims: &self.claims,
            paused_by: self.paused.then_some(NAMESPACE),
            removed_claims: &self.removed_claims,
            listings: &listings,
            inspections,
            waits: &self.waits,
            turn: &self.turn,
            outdated_since: &self.outdated_since,
            now,
        })
    }

    pub fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap()
    }

    /// Adds the policy `policies/<package>`, and marks the package's Subscriptions as the
    /// controller would.
    pub fn govern(&mut self, package: &str, rules: Rules) {
        self.claims
            .push(claim(package, package, ClaimKind::Wants(Arc::new(rules))));
        for subscription in self
            .objects
            .iter_mut()
            .filter(|object| object["spec"]["name"] == package)
        {
            patch(subscription, package);
        }
    }

    pub fn edit_rules(&mut self, edit: impl Fn(&mut Rules)) {
        for claim in &mut self.claims {
            if let ClaimKind::Wants(rules) = &mut claim.claim_kind {
                edit(Arc::make_mut(rules));
            }
        }
    }

    /// Decides, and writes the marks that the decision asks for.
    pub fn pass(&mut self, now: Timestamp) -> Decision {
        let decision = self.decide_at(now);
        for patch in &decision.annotation_patches {
            let annotations =
                &mut self.object("Subscription", &patch.subscription)["metadata"]["annotations"];
            annotations[patch.key] = json!(patch.value);
            annotations
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
        }
        self.outdated_since = decision.outdated_since.clone();
        decision
    }
}

pub fn patch(subscription: &mut Value, policy: &str) {
    subscription["metadata"]["labels"][keys::MANAGED] = json!("");
    subscription["metadata"]["annotations"][keys::MANAGED] = json!(format!("policies.{policy}"));
}

pub fn claim(policy: &str, package: &str, claim_kind: ClaimKind) -> Claim {
    let (package, namespace) = (Some(package.to_owned()), Some(NAMESPACE.to_owned()));
    Claim {
        policy: ObjectKey::new("policies", policy),
        generation: 1,
        package,
        namespace,
        claim_kind,
        closing: None,
    }
}

/// Allows every version and upgrade.
pub fn open() -> Rules {
    Rules {
        upgrades: true,
        ..Rules::default()
    }
}

pub fn within(range: &str) -> Rules {
    Rules {
        versions: Versions {
            names: vec![],
            range: Some(range.parse().unwrap()),
        },
        ..open()
    }
}

/// One word for each CSV of the plan, in the order of their names.
pub fn words(plan: &JudgedPlan) -> String {
    let word = |verdict: &Verdict| match verdict {
        Verdict::Present => "present",
        Verdict::Held(hold) => hold.reason().as_str(),
        Verdict::Allowed(grant) => match grant.basis {
            Basis::Policy => "policy",
            Basis::Dependency => "dependency",
            Basis::Neighbor => "neighbor",
        },
    };
    plan.csvs
        .iter()
        .map(|csv| word(&csv.verdict))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn approved(decision: &Decision) -> Option<&str> {
    if let Some(Action::Approve { plan, .. }) = decision.action() {
        Some(plan)
    } else {
        None
    }
}
