//! What a namespace has for one package, and which claim governs it.

use plangate_api::olm::{Csv, Subscription};

use crate::claim::{Claim, ClaimKind, Rules};

/// What the namespace has for one package.
#[derive(Default)]
pub(crate) struct Package<'a> {
    pub subscriptions: Vec<&'a Subscription>,
    pub csvs: Vec<&'a Csv>,
    /// The claims that name exactly this package and namespace, sorted by policy.
    pub claims: Vec<&'a Claim>,
}

/// A claim, with the rules under which it governs its Subscription.
#[derive(Clone, Copy)]
pub(crate) struct GoverningPolicy<'a> {
    pub claim: &'a Claim,
    pub rules: &'a Rules,
}

impl<'a> Package<'a> {
    /// The claim that governs the package's Subscription, or why none does.
    pub fn governing(&self) -> Result<GoverningPolicy<'a>, String> {
        let [
            claim @ Claim {
                claim_kind: ClaimKind::Wants(rules),
                ..
            },
        ] = self.claims[..]
        else {
            return Err("it is not the one valid musthave policy for the package".into());
        };
        let [subscription] = self.subscriptions[..] else {
            return Err("the policy has no Subscription yet".into());
        };
        let name = &subscription.meta.name;
        if let Some(namespace) = &claim.closing {
            return Err(format!("the namespace {namespace} is being deleted"));
        }
        if !subscription.carries_marks_of(&claim.policy) {
            return Err(format!(
                "Subscription {name} does not carry that policy's label and annotation"
            ));
        }
        if subscription.meta.is_deleting() {
            return Err(format!("Subscription {name} is being deleted"));
        }
        match rules.subscription.differences(subscription).first() {
            Some((field, _)) => Err(format!(
                "spec.{field} of Subscription {name} is not as the policy states"
            )),
            None => Ok(GoverningPolicy { claim, rules }),
        }
    }

    /// The CSV that `csv` would replace. A CSV that its Subscription has lost track of counts too:
    /// that can only make the rules stricter.
    pub fn upgraded_by(&self, csv: &str) -> Option<&'a str> {
        let installed = self
            .subscriptions
            .iter()
            .find_map(|subscription| subscription.installed_csv());
        let present = self.csvs.iter().map(|present| present.meta.name.as_str());
        installed
            .into_iter()
            .chain(present)
            .find(|name| *name != csv)
    }
}
