//! What is counted for Prometheus. Gauges are read at each scrape, in `admin`.

use std::collections::HashMap;
use std::sync::Arc;

use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use plangate_api::history::{Approver, Outcome};
use plangate_api::status::HoldReason;
use plangate_k8s::Verb;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Counts = Family<[(&'static str, &'static str); 1], Counter>;

pub(crate) struct Metrics {
    pub registry: Registry,
    approvals: Counts,
    errors: Counts,
    outcomes: Family<[(&'static str, &'static str); 2], Counter>,
    requests: Family<[(&'static str, String); 2], Counter>,
    pub against_policy: Counter,
    pub replans: Counter,
    pub reconciles: Counter,
    pub decisions: Histogram,
    /// By namespace, as its last reconcile left them.
    pub holds: Mutex<HashMap<String, Arc<[Held]>>>,
}

/// A CSV that waits, or an operator that is in trouble.
pub(crate) struct Held {
    pub package: String,
    pub reason: HoldReason,
    pub deliberate: bool,
    /// It is no verdict on a CSV, or one that comes and goes in the normal course of things.
    pub transient: bool,
    pub since: Timestamp,
}

/// The values of the label `step` on the count of errors.
#[derive(Clone, Copy)]
pub(crate) enum FailedStep {
    Watch,
    Lease,
    Packages,
    Reconcile,
    Status,
    Event,
    History,
}

impl Metrics {
    pub fn new() -> Arc<Self> {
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
        let reconciles = counter("passes", "Passes over a namespace that has policies");
        let decisions = Histogram::new(exponential_buckets(0.001, 4.0, 9));
        registry.register(
            "decision_duration_seconds",
            "From a change in a namespace to the end of its pass",
            decisions.clone(),
        );
        let requests = Family::default();
        registry.register("requests", "Requests to the API server", requests.clone());
        let outcomes = Family::<_, Counter>::default();
        let help = "Installs and upgrades that have ended, by outcome and approver";
        registry.register("upgrades", help, outcomes.clone());
        // A counter that appears with its first count shows no increase.
        for kind in ["whole", "split"] {
            approvals.get_or_create(&[("kind", kind)]).inc_by(0);
        }
        errors.get_or_create(&[("step", "history")]).inc_by(0);
        for outcome in [Outcome::Succeeded, Outcome::Failed] {
            for approver in [Approver::Plangate, Approver::Olm, Approver::Other] {
                outcomes.get_or_create(&labels(outcome, approver)).inc_by(0);
            }
        }
        Arc::new(Self {
            outcomes,
            registry,
            approvals,
            errors,
            requests,
            against_policy,
            replans,
            reconciles,
            decisions,
            holds: Mutex::default(),
        })
    }

    pub fn approval(&self, is_split: bool) {
        let kind = if is_split { "split" } else { "whole" };
        self.approvals.get_or_create(&[("kind", kind)]).inc();
    }

    pub fn outcome(&self, outcome: Outcome, approver: Approver) {
        self.outcomes
            .get_or_create(&labels(outcome, approver))
            .inc();
    }

    pub fn error(&self, step: FailedStep) {
        let step = match step {
            FailedStep::Watch => "watch",
            FailedStep::Lease => "lease",
            FailedStep::Packages => "packages",
            FailedStep::Reconcile => "pass",
            FailedStep::Status => "status",
            FailedStep::Event => "event",
            FailedStep::History => "history",
        };
        self.errors.get_or_create(&[("step", step)]).inc();
    }

    pub fn request(&self, verb: Verb, code: Option<StatusCode>) {
        let code = code.as_ref().map_or("error", StatusCode::as_str);
        let labels = [("verb", verb.as_str().into()), ("code", code.into())];
        self.requests.get_or_create(&labels).inc();
    }
}

fn labels(outcome: Outcome, approver: Approver) -> [(&'static str, &'static str); 2] {
    [
        ("outcome", outcome.as_str()),
        ("approved_by", approver.as_str()),
    ]
}
