//! Prometheus metrics. Gauges are read from the cache at each scrape, so a series cannot outlive its policy.

use plangate_api::{plan::Phase, status::Truth};
use plangate_policy::DEGRADED;
use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{client::RequestCounts, context::Context};

type Counts = Family<[(&'static str, &'static str); 1], Counter>;
type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

pub(crate) struct Metrics {
    registry: Registry,
    approvals: Counts,
    errors: Counts,
    pub against_policy: Counter,
    pub replans: Counter,
    pub passes: Counter,
    pub decisions: Histogram,
}

impl Metrics {
    pub fn new(requests: RequestCounts) -> Self {
        let mut registry = Registry::with_prefix("plangate");
        let mut counts = |name, help| {
            let family = Counts::default();
            registry.register(name, help, family.clone());
            family
        };
        let approvals = counts("approvals", "InstallPlans approved, whole or split off");
        let errors = counts("errors", "Failures, by the step that failed");
        let mut counter = |name, help| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        let against_policy = counter(
            "approvals_against_policy",
            "InstallPlans that others approved although a policy refuses them",
        );
        let replans = counter("replans", "InstallPlans deleted so that OLM resolves again");
        let passes = counter("passes", "Passes over a namespace that has policies");
        let decisions = Histogram::new(exponential_buckets(0.001, 4.0, 9));
        registry.register(
            "decision_duration_seconds",
            "From a change in a namespace to the end of its pass",
            decisions.clone(),
        );
        registry.register("requests", "Requests to the API server", requests);
        // A counter that appears with its first count shows no increase.
        for kind in ["whole", "split"] {
            approvals.get_or_create(&[("kind", kind)]).inc_by(0);
        }
        Self {
            registry,
            approvals,
            errors,
            against_policy,
            replans,
            passes,
            decisions,
        }
    }

    pub fn approval(&self, split: bool) {
        self.approvals
            .get_or_create(&[("kind", if split { "split" } else { "whole" })])
            .inc();
    }

    pub fn error(&self, step: &'static str) {
        self.errors.get_or_create(&[("step", step)]).inc();
    }
}

/// Everything, in the OpenMetrics text format.
pub(crate) fn scrape(context: &Context) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    encode_registry(&mut text, &context.metrics.registry)?;
    encode_registry(&mut text, &gauges(context))?;
    encode_eof(&mut text)?;
    Ok(text)
}

fn gauges(context: &Context) -> Registry {
    let mut registry = Registry::default();
    let leader = Gauge::<i64>::default();
    leader.set(context.leadership.leads().into());
    registry.register(
        "plangate_leader",
        "Whether this replica leads",
        leader.clone(),
    );
    if leader.get() == 0 {
        return registry;
    }
    let mut family = |name, help| {
        let family = Gauges::default();
        registry.register(name, help, family.clone());
        // The encoder does not escape, and some values are users' text.
        move |labels: &[(&'static str, &str)]| {
            let escaped = labels.iter().map(|(key, value)| {
                (
                    *key,
                    value
                        .replace('\\', r"\\")
                        .replace('"', "\\\"")
                        .replace('\n', r"\n"),
                )
            });
            family.get_or_create_owned(&escaped.collect())
        }
    };
    let governance = family(
        "cluster_policy_governance_info",
        "0 when the policy is compliant, 1 when it is not, else -1",
    );
    let degraded = family(
        "plangate_policy_degraded",
        "Whether the last pass for the policy failed",
    );
    let holds = family("plangate_holds", "CSVs that wait, by reason");
    let ages = family(
        "plangate_hold_age_seconds",
        "For how long a waiting CSV has been on offer",
    );
    let failed = family(
        "plangate_failed_plans",
        "Failed InstallPlans that a Subscription still depends on",
    );
    let (cache, now) = (context.cache.lock(), context.client.now());
    for (name, entry) in &cache.policies {
        let policy = [
            ("policy", name.name.as_str()),
            ("policy_namespace", &name.namespace),
        ];
        let verdict = match entry.status().compliant.as_deref() {
            Some("Compliant") => 0,
            Some("NonCompliant") => 1,
            _ => -1,
        };
        governance(&[
            ("kind", "OperatorPolicy"),
            policy[0],
            policy[1],
            ("severity", &entry.reading.severity),
        ])
        .set(verdict);
        let flagged = entry
            .policy
            .status
            .condition(DEGRADED)
            .is_some_and(|condition| condition.status == Truth::True);
        // A status that cannot be written cannot say so itself.
        degraded(&policy)
            .set((flagged || entry.failure.is_some() || entry.report_not_before.is_some()).into());
    }
    for (namespace, held) in cache
        .memories
        .iter()
        .flat_map(|(namespace, memory)| memory.held.iter().map(move |held| (namespace, held)))
    {
        holds(&[("reason", &held.reason)]).inc();
        let deliberate = if held.deliberate { "true" } else { "false" };
        let labels = [
            ("operator_namespace", namespace.as_str()),
            ("package", &held.package),
            ("reason", &held.reason),
            ("deliberate", deliberate),
        ];
        ages(&labels).set(now.duration_since(held.since).as_secs().max(0));
    }
    for plan in cache.inventory.plans.iter().filter(|plan| {
        plan.phase == Phase::Failed && cache.homes.contains_key(&plan.meta.namespace)
    }) {
        let mut subscriptions = cache
            .inventory
            .subscriptions
            .in_namespace(&plan.meta.namespace)
            .iter();
        if subscriptions.any(|s| {
            s.refers_to(plan)
                || (plan.split_from().is_some()
                    && s.pending_csv().is_some_and(|csv| plan.csv(csv).is_some()))
        }) {
            failed(&[("operator_namespace", &plan.meta.namespace)]).inc();
        }
    }
    registry
}
