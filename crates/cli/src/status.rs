//! `plangate status`: each Subscription, governed or not, and why it waits.

use plangate_api::{
    ObjectKey,
    status::{HoldReason, HoldStatus},
    text::list,
};

use serde::Serialize;

use crate::judged::{FaultyPolicy, Question};
use crate::output::{Color, Report, Text, note, padded};
use crate::snapshot::Snapshot;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    subscriptions: Vec<Row>,
    faulty_policies: Vec<FaultyPolicy>,
    #[serde(skip)]
    namespace: Option<String>,
}

#[derive(Serialize)]
struct Row {
    namespace: String,
    name: String,
    package: String,
    /// The enforced policies that claim it. More than one is an overlap.
    policies: Vec<ObjectKey>,
    #[serde(rename = "installedCSV")]
    installed: Option<String>,
    #[serde(rename = "pendingCSV")]
    pending: Option<String>,
    state: &'static str,
    hold: Option<HoldStatus>,
    #[serde(rename = "furtherHolds", skip_serializing_if = "Vec::is_empty")]
    further: Vec<HoldStatus>,
}

pub fn status(snapshot: &mut Snapshot, question: &Question) -> Status {
    let mut subscriptions = Vec::new();
    let faulty_policies = snapshot.judge(question, |snapshot, namespace, evaluation| {
        for subscription in snapshot.inventory.subscriptions.in_namespace(namespace) {
            let package = &subscription.spec.package;
            if subscription.malformed {
                note(
                    "warning",
                    format!(
                        "Subscription {} is malformed, so its versions are not known",
                        subscription.meta.full_name()
                    ),
                );
            }
            let claims = evaluation
                .claims
                .iter()
                .filter(|c| c.is_exact() && c.package.as_ref() == Some(package));
            let policies: Vec<_> = claims.map(|claim| claim.policy.clone()).collect();
            let mut holds = evaluation.holds_on(subscription).into_iter();
            let operator = evaluation.decision.operators.get(&subscription.meta.name);
            subscriptions.push(Row {
                namespace: namespace.to_owned(),
                name: subscription.meta.name.clone(),
                package: package.clone(),
                installed: subscription.installed_csv().map(str::to_owned),
                pending: subscription.pending_csv().map(str::to_owned),
                state: operator.map_or("", |operator| operator.state.name()),
                hold: holds.next(),
                further: holds.collect(),
                policies,
            });
        }
    });
    Status {
        subscriptions,
        faulty_policies,
        namespace: question.namespace.clone(),
    }
}

impl Report for Status {
    fn all_is_well(&self) -> bool {
        self.subscriptions.iter().all(|row| row.hold.is_none())
            && !self.faulty_policies.iter().any(|p| p.invalid)
    }

    fn write(&self, text: &mut Text) {
        let header = [
            "NAMESPACE",
            "SUBSCRIPTION",
            "POLICY",
            "INSTALLED",
            "PENDING",
        ];
        let first = usize::from(self.namespace.is_some());
        let mut table = vec![header.map(String::from)[first..].to_vec()];
        for row in &self.subscriptions {
            let cells = [
                row.namespace.clone(),
                row.name.clone(),
                list(&row.policies),
                row.installed.clone().unwrap_or_default(),
                row.pending.clone().unwrap_or_default(),
            ];
            table.push(cells[first..].to_vec());
        }
        let table = padded(&table);

        match (&self.namespace, self.subscriptions.is_empty()) {
            (Some(namespace), true) => text.line(format!(
                "No Subscriptions in namespace {namespace}; -A shows all."
            )),
            (None, true) => text.line("No Subscriptions."),
            (_, false) => text.line(format!("{}WAITING", table[0])),
        }
        for (row, cells) in self.subscriptions.iter().zip(&table[1..]) {
            text.plain(cells);
            match &row.hold {
                Some(hold) => text.colored(Color::Yellow, hold.reason).line(""),
                None => text.line("-"),
            }
        }
        let holds = self.subscriptions.iter().flat_map(|row| {
            row.hold
                .iter()
                .chain(&row.further)
                .map(move |hold| (row, hold))
        });
        if holds.clone().next().is_some() || !self.faulty_policies.is_empty() {
            text.line("");
        }
        for (row, hold) in holds {
            text.line(format!("{}/{}: {}", row.namespace, row.name, hold.message));
            if hold.reason == HoldReason::UpgradeFailed {
                text.line(format!("  remedy: {}", hold.remedy));
            }
        }
        for policy in &self.faulty_policies {
            policy.write(text);
        }
    }
}
