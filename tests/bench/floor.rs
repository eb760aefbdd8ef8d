//! The floor: a bare client that makes only the requests that any safe approver needs, and reports
//! nothing.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use futures::future::try_join_all;
use plangate_tests::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::fleet::{self, MANAGED};
use crate::wire::{self, Item, JSON, METADATA, Meta};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, env = "KUBECONFIG")]
    kubeconfig: PathBuf,
    #[arg(long)]
    in_flight: usize,
}

type Policy = Item<PolicySpec>;
type Subscription = Item<IgnoredAny, Status>;

#[derive(Deserialize)]
struct PolicySpec {
    versions: Vec<String>,
    subscription: Value,
}

#[derive(Default, Deserialize)]
struct Status {
    #[serde(rename = "currentCSV", default)]
    csv: String,
    #[serde(rename = "installPlanRef")]
    plan: Option<Meta>,
}

enum Change {
    Policy(Policy),
    Subscription(Subscription),
}

/// In the benchmark a policy and its Subscription are both named after their package.
#[derive(Default)]
struct Known {
    policies: HashMap<String, Policy>,
    subscriptions: HashMap<String, Subscription>,
    changed: HashSet<String>,
    governed: HashSet<String>,
    approved: HashSet<String>,
}

fn cached(kind: Kind, selector: &str) -> String {
    format!(
        "{}?resourceVersion=0&labelSelector={selector}",
        kind.path("", "")
    )
}

/// The kinds that an approver needs, though the floor does not look at them.
async fn list_unread(api: &Api) -> Result<()> {
    let unread = [
        (cached(PLAN, ""), JSON),
        (cached(CSV, "!olm.copiedFrom"), JSON),
        (cached(OPERATOR_GROUP, ""), JSON),
        (cached(CATALOG_SOURCE, ""), JSON),
        (
            cached(DEPLOYMENT, "olm.owner.kind%3DClusterServiceVersion"),
            JSON,
        ),
        (cached(NAMESPACE, ""), METADATA),
        (cached(CRD, ""), METADATA),
    ];
    try_join_all(
        unread
            .iter()
            .map(|(path, accept)| wire::drain(api, path, accept)),
    )
    .await
    .map(drop)
}

/// The floor of a command that reads the whole cluster, with current policies and Subscriptions.
pub async fn list_everything(api: &Api) -> Result<()> {
    let (policies, subscriptions) = (POLICY.path("", ""), SUBSCRIPTION.path("", ""));
    let (policies, subscriptions) = (
        wire::drain(api, &policies, JSON),
        wire::drain(api, &subscriptions, JSON),
    );
    tokio::try_join!(policies, subscriptions, list_unread(api)).map(drop)
}

pub async fn run(
    Args {
        kubeconfig,
        in_flight,
    }: Args,
) -> Result<()> {
    let api = &Api::connect(&kubeconfig).await?;
    let (policies, subscriptions) = (cached(POLICY, ""), cached(SUBSCRIPTION, ""));
    let (policies, subscriptions, ()) = tokio::try_join!(
        wire::list(api, &policies),
        wire::list(api, &subscriptions),
        list_unread(api)
    )?;
    let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
    let send = |change| drop(sender.send(change));
    for policy in policies.items {
        send(Change::Policy(policy));
    }
    for subscription in subscriptions.items {
        send(Change::Subscription(subscription));
    }
    let rounds = async {
        let (mut known, mut changes) = (Known::default(), Vec::new());
        while received.recv_many(&mut changes, usize::MAX).await > 0 {
            for change in changes.drain(..) {
                known.observe(change);
            }
            known.round(api, in_flight).await?;
        }
        Ok(())
    };
    let policies = wire::follow(api, POLICY, policies.metadata.resource_version, |item| {
        send(Change::Policy(item))
    });
    let since = subscriptions.metadata.resource_version;
    let subscriptions = wire::follow(api, SUBSCRIPTION, since, |item| {
        send(Change::Subscription(item))
    });
    tokio::try_join!(rounds, policies, subscriptions).map(drop)
}

impl Known {
    fn observe(&mut self, change: Change) {
        match change {
            Change::Policy(policy) => {
                self.changed.insert(policy.metadata.name.clone());
                self.policies.insert(policy.metadata.name.clone(), policy);
            }
            Change::Subscription(subscription) => {
                self.changed.insert(subscription.metadata.name.clone());
                self.subscriptions
                    .insert(subscription.metadata.name.clone(), subscription);
            }
        }
    }

    async fn round(&mut self, api: &Api, in_flight: usize) -> Result<()> {
        let (mut ungoverned, mut plans) = (Vec::new(), Vec::new());
        for name in self.changed.drain() {
            let Some(policy) = self.policies.get(&name) else {
                continue;
            };
            let subscription = self.subscriptions.get(&name);
            let labeled = subscription
                .is_some_and(|subscription| subscription.metadata.labels.contains_key(MANAGED));
            if self.governed.insert(name) && !labeled {
                ungoverned.push((policy, subscription));
            }
            if let Some(Status {
                csv,
                plan: Some(plan),
            }) = subscription.map(|subscription| &subscription.status)
                && policy.spec.versions.contains(csv)
                && self.approved.insert(PLAN.path(&plan.namespace, &plan.name))
            {
                plans.push(PLAN.path(&plan.namespace, &plan.name));
            }
        }
        let freshness = async {
            if plans.is_empty() {
                Ok(())
            } else {
                wire::drain(api, &POLICY.path("", ""), METADATA).await
            }
        };
        let marks = wire::at_once(in_flight, ungoverned, |(policy, subscription)| {
            govern(api, policy, subscription)
        });
        tokio::try_join!(freshness, marks)?;
        let approval = json!({"spec": {"approved": true}});
        wire::at_once(in_flight, &plans, |path| wire::patch(api, path, &approval)).await
    }
}

/// Labels a Subscription, or creates it and its OperatorGroup.
async fn govern(api: &Api, policy: &Policy, subscription: Option<&Subscription>) -> Result<()> {
    let (name, wanted) = (&policy.metadata.name, &policy.spec.subscription);
    let namespace = wanted.text("/namespace");
    let marks = fleet::marks(name);
    if subscription.is_some() {
        return wire::patch(api, &SUBSCRIPTION.path(namespace, name), &marks).await;
    }
    api.create(&OPERATOR_GROUP.object(namespace, "group").spec(json!({})))
        .await?;
    let spec = wanted
        .clone()
        .with(json!({"namespace": null, "installPlanApproval": "Manual"}));
    api.create(&SUBSCRIPTION.object(namespace, name).with(marks).spec(spec))
        .await
        .map(drop)
}
