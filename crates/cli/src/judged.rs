//! Puts a snapshot to the evaluation that the controller uses, one namespace at a time.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use plangate_api::{ObjectKey, Policy, keys, olm::Subscription};
use plangate_policy::{
    Evaluation, EvaluationInput, PolicyInput, ResolvedPolicy, Trouble, Validity, evaluate,
};
use plangate_resolver::{Blocker, Claim, ClaimKind, Line, Turn};
use serde::Serialize;
use serde_json::json;

use crate::output::{Color, Text};
use crate::snapshot::Snapshot;

/// What is asked about.
pub struct Question {
    /// `None` for all.
    pub namespace: Option<String>,
    pub at: Timestamp,
    /// The controller's `--operator-policy-default-namespace`.
    pub default_namespace: Option<String>,
}

/// An enforced policy that holds whatever it claims, because it is invalid or cannot be resolved.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FaultyPolicy {
    policy: ObjectKey,
    pub invalid: bool,
    message: String,
}

impl FaultyPolicy {
    pub fn of(claim: &Claim) -> Option<Self> {
        let (invalid, message) = match &claim.claim_kind {
            ClaimKind::Invalid(problem) => (true, problem.clone()),
            ClaimKind::Unresolved(what) => (false, format!("it waits for {what}")),
            _ => return None,
        };
        Some(Self {
            policy: claim.policy.clone(),
            invalid,
            message,
        })
    }

    pub fn write(&self, text: &mut Text) {
        let (color, state) = if self.invalid {
            (Color::Red, "invalid")
        } else {
            (Color::Yellow, "not evaluated")
        };
        text.plain(format!("Policy {} is ", self.policy))
            .colored(color, state)
            .line(format!(": {}", self.message));
    }
}

impl Snapshot {
    /// Shows `visit` each namespace in question that has a Subscription or a policy, in order.
    /// Returns the faulty policies that bear on them.
    pub fn judge(
        &mut self,
        question: &Question,
        mut visit: impl FnMut(&Self, &str, &Evaluation),
    ) -> Vec<FaultyPolicy> {
        let fallback = question.default_namespace.as_deref();
        let pairs = self.resolved_policies.iter().zip(&self.policies);
        let located: Vec<_> = pairs
            .map(|(resolved, p)| resolved.locate(&p.status, &self.catalog_packages, fallback))
            .collect();
        self.act_on_proposals(&located, question.at);

        let mut by_namespace = HashMap::<_, Vec<_>>::new();
        let mut directory = HashMap::new();
        for (resolved, Policy { status, .. }) in located.iter().zip(&self.policies) {
            let policy = PolicyInput { resolved, status };
            by_namespace
                .entry(resolved.namespace.named())
                .or_default()
                .push(policy);
            directory.insert(&resolved.name, policy);
        }
        let line = self.line(question.at);
        let subscribed = self
            .inventory
            .subscriptions
            .iter()
            .map(|subscription| Some(subscription.meta.namespace.as_str()));
        // `None` is for the policies whose namespace is not known.
        let namespaces: BTreeSet<_> = match question.namespace.as_deref() {
            Some(one) => [Some(one)].into(),
            None => subscribed.chain(by_namespace.keys().copied()).collect(),
        };

        let (mut faulty, outdated_since) = (BTreeSet::new(), HashMap::new());
        for namespace in namespaces {
            let mut policies = Vec::<PolicyInput>::new();
            if namespace.is_some() {
                policies.extend(by_namespace.get(&namespace).into_iter().flatten());
            }
            policies.extend(by_namespace.get(&None).into_iter().flatten());
            let place = line.as_ref().zip(namespace);
            let turn = place.map_or(Turn::Unlimited, |(line, name)| line.forecast(name));
            let mut evaluation = evaluate(EvaluationInput {
                namespace,
                inventory: &self.inventory,
                policies: &policies,
                directory: &directory,
                turn: &turn,
                removed_claims: &[],
                catalog_packages: &self.catalog_packages,
                inspections: &self.inspections,
                own_namespace: self.own_namespace.as_deref(),
                outdated_since: &outdated_since,
                now: question.at,
            });
            faulty.extend(evaluation.claims.iter().filter_map(FaultyPolicy::of));
            if !self.has_groups {
                ignore_missing_groups(&mut evaluation);
            }
            if let Some(namespace) = namespace {
                visit(self, namespace, &evaluation);
            }
        }
        // One that names no package claims nothing, but whoever wrote it wants to know.
        for resolved in located
            .iter()
            .filter(|resolved| !resolved.claims() && self.proposed.contains(&resolved.name))
        {
            if let Validity::Invalid(problems) = &resolved.validity {
                let message = plangate_policy::summary(problems);
                faulty.insert(FaultyPolicy {
                    policy: resolved.name.clone(),
                    invalid: true,
                    message,
                });
            }
        }
        faulty.into_iter().collect()
    }

    fn line(&self, now: Timestamp) -> Option<Line> {
        let mut line = Line::new(self.limit?);
        let subscriptions = self.inventory.subscriptions.iter();
        for namespace in BTreeSet::from_iter(subscriptions.map(|it| &it.meta.namespace)) {
            line.update(&self.inventory, namespace, now);
        }
        Some(line)
    }

    /// Takes as done what the controller would first do for a policy from a file: mark its
    /// Subscription, and make it match.
    fn act_on_proposals(&mut self, located: &[ResolvedPolicy], now: Timestamp) {
        for resolved in located
            .iter()
            .filter(|r| r.enforced && r.must_have && self.proposed.contains(&r.name))
        {
            let (Validity::Valid(validated), Some(namespace)) =
                (&resolved.validity, resolved.namespace.named())
            else {
                continue;
            };
            let is_claimed = |s: &&Subscription| {
                Some(s.spec.package.as_str()) == resolved.package.named() && !s.malformed
            };
            let Some(subscription) = self
                .inventory
                .subscriptions
                .in_namespace(namespace)
                .iter()
                .find(is_claimed)
            else {
                continue;
            };
            let mut object = json!(subscription);
            object["metadata"]["labels"][keys::MANAGED] = "".into();
            object["metadata"]["annotations"][keys::MANAGED] = resolved.name.dotted().into();
            for (field, value) in validated.rules.subscription.differences(subscription) {
                object["spec"][field] = value;
                if field != "config" {
                    object["metadata"]["annotations"][keys::RETARGETED_AT] =
                        format!("{now:.0}").into();
                }
            }
            if let Ok(changed) = serde_json::from_value(object) {
                self.inventory.subscriptions.insert(changed);
            }
        }
    }
}

/// A dump that was taken without the OperatorGroups does not show that a namespace has none.
fn ignore_missing_groups(evaluation: &mut Evaluation) {
    let no_group = Trouble::blocked(&Blocker::NoGroup);
    for troubles in evaluation.troubles.values_mut() {
        troubles.holding.retain(|trouble| *trouble != no_group);
    }
}
