//! What a failed scenario prints about its namespace.

use serde_json::Value;

use super::TestContext;
use crate::json::Object;
use crate::kind::{CSV, Kind, OPERATOR_GROUP, PLAN, POLICY, SUBSCRIPTION};
use crate::olm::objects::planned_csvs;
use crate::test_env::OlmBackend;

impl TestContext {
    /// The namespace's objects, their latest changes, and what the controller logged about it.
    pub fn report(&self) -> String {
        let informer = &self.env.informer;
        let mut lines = vec![format!("== namespace {}", self.ns)];
        for kind in [OPERATOR_GROUP, SUBSCRIPTION, PLAN, CSV, POLICY] {
            for object in informer.objects(kind, &self.ns) {
                lines.push(summary(kind, &object));
                lines.extend(details(&object).map(|detail| format!("    {detail}")));
            }
        }
        lines.push("== latest changes, seconds ago".to_owned());
        let mut last_seen = std::collections::HashMap::new();
        let mut changes = informer.journal(&self.ns);
        changes.retain(|change| {
            let state = (change.action, summary(change.kind, &change.object));
            [SUBSCRIPTION, PLAN, CSV].contains(&change.kind)
                && last_seen
                    .insert(change.object.uid().to_owned(), state.clone())
                    .is_none_or(|last| last != state)
        });
        lines.extend(
            changes
                .iter()
                .rev()
                .take(report_length())
                .rev()
                .map(|change| {
                    format!(
                        "{:6.1} {:?} {}",
                        change.at.elapsed().as_secs_f32(),
                        change.action,
                        summary(change.kind, &change.object)
                    )
                }),
        );
        if let OlmBackend::StandIn(olm) = &self.env.olm {
            lines.extend(
                olm.last_error(&self.ns)
                    .map(|error| format!("== the stand-in fails: {error}")),
            );
        }
        for controller in self.state.controllers.lock().iter().rev().take(3).rev() {
            let state = controller
                .exit_status()
                .map_or("running".to_owned(), |status| status.to_string());
            lines.push(format!("== controller {} ({state})", controller.pid()));
            let (log, alone) = (controller.log(), self.env.controller.is_none());
            let relevant: Vec<_> = log
                .lines()
                .filter(|line| alone || line.contains(&self.ns))
                .collect();
            lines.extend(
                relevant
                    .iter()
                    .rev()
                    .take(report_length() / 2)
                    .rev()
                    .map(ToString::to_string),
            );
        }
        lines.join("\n")
    }
}

/// How many changes are shown. `PLANGATE_REPORT` sets it.
fn report_length() -> usize {
    std::env::var("PLANGATE_REPORT")
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or(24)
}

fn summary(kind: Kind, object: &Value) -> String {
    let fields = |paths: &[&str]| {
        let filled = paths.iter().filter(|path| !object.text(path).is_empty());
        filled
            .map(|path| {
                format!(
                    " {}={}",
                    path.rsplit('/').next().unwrap_or(path),
                    object.text(path)
                )
            })
            .collect::<String>()
    };
    let state = match kind {
        SUBSCRIPTION => {
            let raised = object
                .items("/status/conditions")
                .iter()
                .filter(|condition| condition["status"] == "True");
            let raised: Vec<_> = raised.map(|condition| condition.text("/type")).collect();
            let spec = fields(&[
                "/spec/installPlanApproval",
                "/spec/channel",
                "/spec/startingCSV",
            ]);
            let csvs = fields(&["/status/installedCSV", "/status/currentCSV"]);
            format!(
                "{spec}{csvs} plan={} {raised:?}",
                object.text("/status/installPlanRef/name")
            )
        }
        PLAN => {
            let (spec, csvs) = (&object["spec"], planned_csvs(object));
            format!(
                " #{} approved={}{} {csvs:?}",
                spec["generation"],
                spec["approved"],
                fields(&["/status/phase"])
            )
        }
        POLICY => {
            let (seen, generation) = (
                &object["status"]["observedGeneration"],
                &object["metadata"]["generation"],
            );
            format!(
                " generation {seen} of {generation}{} {}",
                fields(&["/status/compliant"]),
                object["spec"]
            )
        }
        _ => fields(&["/status/phase", "/status/reason"]),
    };
    format!("{} {}{state}", kind.kind, object.name())
}

fn details(object: &Value) -> impl Iterator<Item = String> {
    let conditions = object
        .items("/status/conditions")
        .iter()
        .filter(|condition| {
            !["", "AsExpected", "AllCatalogSourcesHealthy"].contains(&condition.text("/reason"))
                && !condition.text("/type").is_empty()
                && !condition.text("/message").is_empty()
        });
    let conditions = conditions.map(|condition| {
        let [kind, status, reason, message] =
            ["/type", "/status", "/reason", "/message"].map(|f| condition.text(f));
        format!("{kind}={status} {reason}: {message:.240}")
    });
    conditions.chain(
        object
            .items("/status/holds")
            .iter()
            .map(|hold| format!("hold {hold}")),
    )
}
