//! `plangate adopt`: a policy for each ungoverned Subscription, such that applying them all installs nothing.

use std::collections::BTreeSet;

use plangate_api::{Kind, Name, marks, olm::Subscription, plan::PlannedCsv};
use plangate_policy::State;
use plangate_resolver::equivalence;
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
}

/// The policies go in `policy_namespace`, or else each beside its Subscription.
pub fn adopt(snapshot: &mut Snapshot, question: &Question, policy_namespace: Option<&str>) -> Adoption {
    let mut adoption = Adoption::default();
    let mut taken: BTreeSet<_> = snapshot.policies.iter().map(|policy| policy.meta.full_name()).collect();
    snapshot.judge(question, |snapshot, namespace, evaluation| {
        let subscriptions = snapshot.inventory.subscriptions.in_namespace(namespace);
        let plans = snapshot.inventory.plans.in_namespace(namespace).iter().filter(|plan| plan.awaits_approval());
        let is_absent = |csv: &&PlannedCsv| snapshot.inventory.csvs.get(namespace, &csv.name).is_none();
        let on_offer: Vec<_> = plans.flat_map(|plan| &plan.csvs).filter(is_absent).collect();
        let claims = evaluation.claims.iter().filter(|claim| claim.is_exact());
        let mut covered: BTreeSet<_> = claims.filter_map(|claim| claim.package.as_deref()).collect();

        let mut policies = Vec::new();
        for subscription in subscriptions {
            let package = subscription.spec.package.as_str();
            if covered.contains(package) || subscription.is_derived() {
                continue;
            }
            let full_name = subscription.meta.full_name();
            let mut warn = |what: String| adoption.warnings.push(format!("Subscription {full_name} {what}"));
            let name = free_name(&taken, policy_namespace.unwrap_or(namespace), subscription);
            let policy = policy_for(subscription, &name, &on_offer);
            if let Some(why) = obstacle(subscription, subscriptions, &policy) {
                warn(format!("is left out: {why}"));
                continue;
            }
            if policy["spec"]["versions"][0] == NOTHING {
                warn(format!("has nothing installed, so its policy allows nothing: replace {NOTHING} in its versions"));
            }
            if let Some(manager) = manager(subscription) {
                let remedy = "take it out of there without deleting it, or have installPlanApproval ignored";
                warn(format!("seems to be managed by {manager}, which would fight over its approval mode: {remedy}"));
            }
            covered.insert(package);
            taken.insert(name);
            policies.push(policy);
        }

        // What is on offer and gets no policy could pass as a dependency, or as a neighbor where nothing restricts.
        let exposed = on_offer.iter().find(|csv| csv.bundle.package().is_none_or(|name| !covered.contains(name)));
        if let Some(csv) = exposed.filter(|_| !policies.is_empty()) {
            policies.iter_mut().for_each(|policy| policy["spec"]["dependencies"] = "None".into());
            let name = &csv.name;
            let outcome = "the policies there say dependencies: None; remove that to let it in";
            adoption.warnings.push(format!("{name} waits in namespace {namespace}, so {outcome}"));
        }
        // They are applied one by one, and one that restricts nothing would let its Automatic neighbors through.
        policies.sort_by_key(|policy| policy["spec"]["versions"].is_null());
        adoption.policies.extend(policies);
    });
    adoption
}

fn free_name(taken: &BTreeSet<Name>, namespace: &str, subscription: &Subscription) -> Name {
    let package = &subscription.spec.package;
    let longer = format!("{package}-{}", subscription.meta.namespace);
    let numbered = (2..taken.len() + 2).map(|number| format!("{longer}-{number}"));
    let names = [package.clone(), longer.clone()].into_iter().chain(numbered);
    names.map(|name| Name::new(namespace, name)).find(|name| !taken.contains(name)).unwrap_or_default()
}

/// It has no `startingCSV`, since a policy always allows its own.
fn policy_for(subscription: &Subscription, name: &Name, on_offer: &[&PlannedCsv]) -> Value {
    let spec = &subscription.spec;
    let stated = [
        ("name", json!(spec.package)),
        ("namespace", json!(subscription.meta.namespace)),
        ("channel", json!(spec.channel)),
        ("source", json!(spec.source)),
        ("sourceNamespace", json!(spec.source_namespace)),
        ("config", spec.config.clone()),
    ];
    let mut policy = json!({
        "apiVersion": Kind::OperatorPolicy.api_version(),
        "kind": Kind::OperatorPolicy.to_string(),
        "metadata": {"name": name.name, "namespace": name.namespace},
        "spec": {
            "remediationAction": "enforce",
            "complianceType": "musthave",
            "upgradeApproval": "Automatic",
            "subscription": stated.into_iter().filter(|(_, value)| !equivalence::is_empty(value)).collect::<Value>(),
        },
    });
    let is_pending =
        subscription.pending_csv().is_some() || on_offer.iter().any(|csv| csv.bundle.package() == Some(&spec.package));
    // A Subscription goes on naming a CSV that was deleted, and a plan may offer it again.
    let installed = subscription.installed_csv().filter(|name| on_offer.iter().all(|csv| csv.name != *name));
    if subscription.is_manual() || is_pending || installed.is_none() {
        policy["spec"]["versions"] = json!([installed.unwrap_or(NOTHING)]);
    }
    if plangate_policy::template::has_template(&policy["spec"]) {
        policy["metadata"]["annotations"][marks::DISABLE_TEMPLATES] = "true".into();
    }
    policy
}

/// Why no policy can govern the Subscription as it is.
fn obstacle(subscription: &Subscription, neighbors: &[Subscription], policy: &Value) -> Option<String> {
    if subscription.malformed || subscription.meta.is_deleting() {
        return Some("it is malformed or being deleted".into());
    }
    if neighbors.iter().filter(|other| other.spec.package == subscription.spec.package).count() > 1 {
        return Some("its package has several Subscriptions; delete all but one".into());
    }
    match plangate_api::read(&policy.to_string()).map(|policy| read_alone(&policy).state) {
        Ok(State::Invalid(problems)) => {
            Some(format!("its policy would be invalid: {}", plangate_policy::summary(&problems)))
        }
        Ok(_) => None,
        Err(error) => Some(error.to_string()),
    }
}

fn manager(subscription: &Subscription) -> Option<&str> {
    let meta = &subscription.meta;
    let keys = || meta.labels.iter().chain(meta.annotations.iter()).map(|(key, _)| key);
    let known = MANAGERS.iter().find(|(prefix, _)| keys().any(|key| key.starts_with(prefix)));
    known.map(|(_, tool)| *tool).or(meta.labels.get("app.kubernetes.io/managed-by"))
}
