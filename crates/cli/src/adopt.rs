//! `plangate adopt`: a policy for each ungoverned Subscription, such that applying them all
//! installs nothing.

use std::collections::BTreeSet;

use plangate_api::olm::{OperatorGroup, Subscription};
use plangate_api::{Inventory, Kind, ObjectKey, keys, plan::PlannedCsv};
use plangate_policy::Validity;
use plangate_resolver::{Claim, equivalence};
use serde_json::{Value, json};

use crate::check::read_alone;
use crate::judged::Question;
use crate::snapshot::Snapshot;

/// An empty `versions` allows any CSV, so a pin at nothing needs a name that none has.
const NOTHING: &str = "nothing-yet";

/// Labels and annotations by which other tools show that they manage an object.
const MANAGERS: [(&str, &str); 5] = [
    ("argocd.argoproj.io/", "Argo CD"),
    ("app.kubernetes.io/instance", "Argo CD or Helm"),
    ("helm.toolkit.fluxcd.io/", "Flux"),
    ("kustomize.toolkit.fluxcd.io/", "Flux"),
    ("meta.helm.sh/", "Helm"),
];

#[derive(Default)]
pub struct Adoption {
    pub policies: Vec<Value>,
    pub warnings: Vec<String>,
    /// The names of the policies that exist, and of those above.
    taken: BTreeSet<ObjectKey>,
}

/// The policies go in `policy_namespace`, or else each beside its Subscription.
pub fn adopt(
    snapshot: &mut Snapshot,
    question: &Question,
    policy_namespace: Option<&str>,
) -> Adoption {
    let names = snapshot
        .policies
        .iter()
        .map(|policy| policy.meta.full_name());
    let mut adoption = Adoption {
        taken: names.collect(),
        ..Adoption::default()
    };
    snapshot.judge(question, |snapshot, namespace, evaluation| {
        let policy_namespace = policy_namespace.unwrap_or(namespace);
        adoption.add(
            &snapshot.inventory,
            namespace,
            &evaluation.claims,
            policy_namespace,
        );
    });
    adoption
}

impl Adoption {
    /// Adds the policies for one namespace's Subscriptions.
    fn add(
        &mut self,
        inventory: &Inventory,
        namespace: &str,
        claims: &[Claim],
        policy_namespace: &str,
    ) {
        let subscriptions = inventory.subscriptions.in_namespace(namespace);
        let on_offer = on_offer(inventory, namespace);
        let exact = claims.iter().filter(|claim| claim.is_exact());
        let mut covered: BTreeSet<_> = exact.filter_map(|claim| claim.package.as_deref()).collect();

        // One Manual Subscription makes OLM ask a person for its whole namespace.
        let needed_a_person = subscriptions.iter().any(Subscription::is_manual);
        let group = match inventory.groups.in_namespace(namespace) {
            [group] => Some(stated_group(group)),
            _ => None,
        };
        let mut policies = Vec::new();
        for subscription in subscriptions {
            let package = subscription.spec.package.as_str();
            if covered.contains(package) || subscription.is_derived() {
                continue;
            }
            let name = free_name(&self.taken, policy_namespace, subscription);
            let mut policy = policy_for(subscription, &name, &on_offer, needed_a_person);
            if let Some(group) = &group {
                policy["spec"]["operatorGroup"] = group.clone();
            }
            let parts = parts_of(inventory, subscription);
            if !parts.is_empty() {
                policy["spec"]["parts"] = json!(parts);
            }
            if let Some(why) = obstacle(subscription, subscriptions, &policy) {
                self.warn(subscription, format!("is left out: {why}"));
                continue;
            }
            self.warn_of_surprises(subscription, &policy);
            covered.insert(package);
            self.taken.insert(name);
            policies.push(policy);
        }
        if policies.is_empty() {
            return;
        }

        if group.is_none() {
            self.warnings.push(format!(
                "namespace {namespace} does not show exactly one OperatorGroup, so its policies \
                 state none, and an empty cluster would get one for all namespaces"
            ));
        }
        // What is on offer and gets no policy could pass as a dependency, or as a neighbor where
        // nothing restricts.
        let is_covered = |csv: &PlannedCsv| {
            csv.bundle
                .package()
                .is_some_and(|name| covered.contains(name))
        };
        if let Some(PlannedCsv { name, .. }) = on_offer.iter().find(|csv| !is_covered(csv)) {
            for policy in &mut policies {
                policy["spec"]["dependencies"] = "None".into();
            }
            self.warnings.push(format!(
                "{name} waits in namespace {namespace}, so the policies there say dependencies: \
                 None; remove that to let it in"
            ));
        }
        // Pins go first. The policies are applied one by one, and one that restricts nothing would
        // let its Automatic neighbors through.
        policies.sort_by_key(|policy| policy["spec"]["versions"].is_null());
        self.policies.extend(policies);
    }

    fn warn_of_surprises(&mut self, subscription: &Subscription, policy: &Value) {
        if policy["spec"]["versions"][0] == NOTHING {
            let what = format!(
                "has nothing installed, so its policy allows nothing: replace {NOTHING} in its \
                 versions"
            );
            self.warn(subscription, what);
        }
        if let Some(manager) = manager(subscription) {
            let what = format!(
                "seems to be managed by {manager}, which would fight over its approval mode: take \
                 it out of there without deleting it, or have installPlanApproval ignored"
            );
            self.warn(subscription, what);
        }
    }

    fn warn(&mut self, subscription: &Subscription, what: String) {
        let name = subscription.meta.full_name();
        self.warnings.push(format!("Subscription {name} {what}"));
    }
}

/// The CSVs that a waiting plan would create.
fn on_offer<'a>(inventory: &'a Inventory, namespace: &str) -> Vec<&'a PlannedCsv> {
    let plans = inventory.plans.in_namespace(namespace).iter();
    plans
        .filter(|plan| plan.awaits_approval())
        .flat_map(|plan| &plan.csvs)
        .filter(|csv| inventory.csvs.get(namespace, &csv.name).is_none())
        .collect()
}

fn free_name(
    taken: &BTreeSet<ObjectKey>,
    namespace: &str,
    subscription: &Subscription,
) -> ObjectKey {
    let package = &subscription.spec.package;
    let longer = format!("{package}-{}", subscription.meta.namespace);
    let numbered = (2..taken.len() + 2).map(|number| format!("{longer}-{number}"));
    let names = [package.clone(), longer.clone()]
        .into_iter()
        .chain(numbered);
    names
        .map(|name| ObjectKey::new(namespace, name))
        .find(|name| !taken.contains(name))
        .unwrap_or_default()
}

/// It has no `startingCSV`, since a policy always allows its own.
fn policy_for(
    subscription: &Subscription,
    name: &ObjectKey,
    on_offer: &[&PlannedCsv],
    needed_a_person: bool,
) -> Value {
    let spec = &subscription.spec;
    let stated = [
        ("name", json!(spec.package)),
        ("namespace", json!(subscription.meta.namespace)),
        ("channel", json!(spec.channel)),
        ("source", json!(spec.source)),
        ("sourceNamespace", json!(spec.source_namespace)),
        ("config", spec.config.clone()),
    ];
    let stated: Value = stated
        .into_iter()
        .filter(|(_, value)| !equivalence::is_empty(value))
        .collect();
    let mut policy = json!({
        "apiVersion": Kind::OperatorPolicy.api_version(),
        "kind": Kind::OperatorPolicy.to_string(),
        "metadata": {"name": name.name, "namespace": name.namespace},
        "spec": {
            "remediationAction": "enforce",
            "complianceType": "musthave",
            "upgradeApproval": "Automatic",
            "subscription": stated,
        },
    });
    let is_pending = subscription.pending_csv().is_some()
        || on_offer
            .iter()
            .any(|csv| csv.bundle.package() == Some(&spec.package));
    // A Subscription goes on naming a CSV that was deleted, and a plan may offer it again.
    let installed = subscription
        .installed_csv()
        .filter(|name| on_offer.iter().all(|csv| csv.name != *name));
    if needed_a_person || is_pending || installed.is_none() {
        policy["spec"]["versions"] = json!([installed.unwrap_or(NOTHING)]);
    }
    if plangate_template::has_template(&policy["spec"]) {
        policy["metadata"]["annotations"][keys::DISABLE_TEMPLATES] = "true".into();
    }
    policy
}

/// Without it, an empty cluster would get a group for all namespaces.
fn stated_group(group: &OperatorGroup) -> Value {
    let mut stated = json!({"name": group.meta.name});
    for key in [
        "targetNamespaces",
        "selector",
        "serviceAccountName",
        "staticProvidedAPIs",
        "upgradeStrategy",
    ] {
        let value = group.spec.get(key).unwrap_or(&Value::Null);
        if !equivalence::is_empty(value) && (key != "upgradeStrategy" || value != "Default") {
            stated[key] = value.clone();
        }
    }
    stated
}

/// The packages whose Subscriptions this operator owns, directly or through others that it owns.
fn parts_of<'a>(inventory: &'a Inventory, root: &'a Subscription) -> BTreeSet<&'a str> {
    let (subscriptions, csvs) = (
        inventory.subscriptions.in_namespace(&root.meta.namespace),
        inventory.csvs.in_namespace(&root.meta.namespace),
    );
    let (mut parts, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(owner) = pending.pop() {
        let own_csvs = csvs
            .iter()
            .filter(|csv| csv.belongs_to(&owner.spec.package));
        let uids: Vec<_> = own_csvs
            .map(|csv| &csv.meta.uid)
            .chain([&owner.meta.uid])
            .collect();
        for part in subscriptions
            .iter()
            .filter(|subscription| subscription.is_derived())
        {
            let is_owned = part
                .meta
                .owner_references
                .iter()
                .any(|by| !by.uid.is_empty() && uids.contains(&&by.uid));
            if is_owned && parts.insert(part.spec.package.as_str()) {
                pending.push(part);
            }
        }
    }
    parts
}

/// Why no policy can govern the Subscription as it is.
fn obstacle(
    subscription: &Subscription,
    neighbors: &[Subscription],
    policy: &Value,
) -> Option<String> {
    if subscription.malformed || subscription.meta.is_deleting() {
        return Some("it is malformed or being deleted".into());
    }
    if neighbors
        .iter()
        .filter(|other| other.spec.package == subscription.spec.package)
        .count()
        > 1
    {
        return Some("its package has several Subscriptions; delete all but one".into());
    }
    match plangate_api::read(&policy.to_string()).map(|policy| read_alone(&policy).validity) {
        Ok(Validity::Invalid(problems)) => Some(format!(
            "its policy would be invalid: {}",
            plangate_policy::summary(&problems)
        )),
        Ok(_) => None,
        Err(error) => Some(error.to_string()),
    }
}

fn manager(subscription: &Subscription) -> Option<&str> {
    let meta = &subscription.meta;
    let keys = || {
        meta.labels
            .iter()
            .chain(meta.annotations.iter())
            .map(|(key, _)| key)
    };
    let known = MANAGERS
        .iter()
        .find(|(prefix, _)| keys().any(|key| key.starts_with(prefix)));
    known
        .map(|(_, tool)| *tool)
        .or(meta.labels.get("app.kubernetes.io/managed-by"))
}
