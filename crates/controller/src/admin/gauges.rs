//! `/metrics`. Gauges are read at each scrape, so that a series cannot outlive its policy.

use std::sync::Arc;

use plangate_api::olm::Subscription;
use plangate_api::plan::{Phase, Plan};
use plangate_api::status::ConditionStatus;
use plangate_k8s::Client;
use plangate_policy::DEGRADED;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::serve::Page;
use crate::index::{Index, SharedIndex};
use crate::leader::Leadership;
use crate::metrics::Metrics;
use crate::status::StatusReporter;

pub(crate) struct Scraper {
    pub client: Client,
    pub index: SharedIndex,
    pub leadership: Arc<Leadership>,
    pub metrics: Arc<Metrics>,
    pub reporter: Arc<StatusReporter>,
}

struct Gauges(Family<Vec<(&'static str, String)>, Gauge>);

impl Gauges {
    fn register(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family = Family::default();
        registry.register(name, help, family.clone());
        Self(family)
    }

    /// The encoder does not escape, and some values are users' text.
    fn with(&self, labels: &[(&'static str, &str)]) -> Gauge {
        let escape = |text: &str| {
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        };
        let escaped = labels.iter().map(|(key, value)| (*key, escape(value)));
        self.0.get_or_create_owned(&escaped.collect())
    }
}

impl Scraper {
    pub fn page(&self, path: &str) -> Page {
        if path != "/metrics" {
            return Page::NotFound;
        }
        match self.scrape() {
            Ok(text) => Page::Metrics(text),
            Err(_) => Page::Unavailable("cannot encode the metrics".into()),
        }
    }

    fn scrape(&self) -> Result<String, std::fmt::Error> {
        let (mut gauges, leads) = (Registry::default(), self.leadership.leads());
        let leader = Gauge::<i64>::default();
        leader.set(leads.into());
        gauges.register("plangate_leader", "Whether this replica leads", leader);
        if leads {
            let index = self.index.lock();
            self.add_policies(&index, &mut gauges);
            self.add_holds(&mut gauges);
            add_failed_plans(&index, &mut gauges);
            add_turns(&index, &mut gauges);
        }
        let mut text = String::new();
        encode_registry(&mut text, &self.metrics.registry)?;
        encode_registry(&mut text, &gauges)?;
        encode_eof(&mut text)?;
        Ok(text)
    }

    fn add_policies(&self, index: &Index, registry: &mut Registry) {
        let help = "0 when the policy is compliant, 1 when it is not, else -1";
        let governance = Gauges::register(registry, "cluster_policy_governance_info", help);
        let help = "Whether the last pass for the policy failed";
        let degraded = Gauges::register(registry, "plangate_policy_degraded", help);
        for entry in index.policies.iter() {
            let key = &entry.resolved.name;
            let (name, namespace) = (
                ("policy", &*key.name),
                ("policy_namespace", &*key.namespace),
            );
            let verdict = match entry.status().compliant.as_deref() {
                Some("Compliant") => 0,
                Some("NonCompliant") => 1,
                _ => -1,
            };
            let severity = ("severity", &*entry.resolved.severity);
            governance
                .with(&[("kind", "OperatorPolicy"), name, namespace, severity])
                .set(verdict);

            let stored = entry.policy.status.condition(DEGRADED);
            let is_degraded = stored.is_some_and(|it| it.status == ConditionStatus::True)
                || entry.unreported.failure.is_some()
                || self.reporter.is_failing(key);
            degraded.with(&[name, namespace]).set(is_degraded.into());
        }
    }

    fn add_holds(&self, registry: &mut Registry) {
        let counts = Gauges::register(registry, "plangate_holds", "CSVs that wait, by reason");
        let help = "For how long a waiting CSV has been on offer";
        let ages = Gauges::register(registry, "plangate_hold_age_seconds", help);
        let now = self.client.now();
        for (namespace, holds) in self.metrics.holds.lock().iter() {
            for held in holds.iter() {
                let reason = ("reason", held.reason.as_str());
                counts.with(&[reason]).inc();
                let labels = [
                    ("operator_namespace", namespace.as_str()),
                    ("package", &held.package),
                    reason,
                    ("deliberate", if held.deliberate { "true" } else { "false" }),
                ];
                ages.with(&labels)
                    .set(now.duration_since(held.since).as_secs().max(0));
            }
        }
    }
}

fn add_turns(index: &Index, registry: &mut Registry) {
    let Some(line) = &index.line else {
        return;
    };
    let help = "The turns under --max-concurrent-upgrades, by what has taken them";
    let turns = Gauges::register(registry, "plangate_turns", help);
    let failed = line
        .under_way()
        .filter(|(_, it)| it.failed.is_some())
        .count();
    let upgrading = line.under_way().count() - failed;
    for (state, count) in [
        ("free", line.free()),
        ("upgrading", upgrading),
        ("failed", failed),
    ] {
        turns.with(&[("state", state)]).set(count as i64);
    }
}

fn add_failed_plans(index: &Index, registry: &mut Registry) {
    let help = "Failed InstallPlans that a Subscription still depends on";
    let failed = Gauges::register(registry, "plangate_failed_plans", help);
    for plan in index
        .inventory
        .plans
        .iter()
        .filter(|plan| plan.phase == Phase::Failed)
    {
        let namespace = &plan.meta.namespace;
        let mut subscriptions = index.inventory.subscriptions.in_namespace(namespace).iter();
        if index.policies.any_aimed_at(Some(namespace))
            && subscriptions.any(|it| depends_on(it, plan))
        {
            failed.with(&[("operator_namespace", namespace)]).inc();
        }
    }
}

/// No Subscription refers to a split plan.
fn depends_on(subscription: &Subscription, plan: &Plan) -> bool {
    let has_its_csv = subscription
        .pending_csv()
        .is_some_and(|csv| plan.csv(csv).is_some());
    subscription.refers_to(plan) || (plan.split_from().is_some() && has_its_csv)
}
