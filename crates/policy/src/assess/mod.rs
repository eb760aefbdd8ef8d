//! Compares one policy with the cluster, one kind of object at a time.

mod case;
mod catalog;
mod crd_users;
pub(crate) mod group;
mod operator;
mod plan;
mod removal;
mod resolution;
mod subscription;
mod summary;

use plangate_api::{Kind, Name, status::Truth};
use serde_json::json;

use self::{case::Case, group::Groups};
use crate::{
    assessment::{Assessment, Bearing},
    condition::{CATALOG, CRD, CSV, DEPLOYMENT, GROUP, MINOR_CHANNEL, PLAN, SUBSCRIPTION, VALID},
    evaluation::Evaluation,
    modes::make_manual,
    problem,
    reading::State,
    recorded,
    subject::Subject,
    write::Write,
};

pub(crate) fn assess(evaluation: &Evaluation, groups: &Groups, subject: &Subject) -> Assessment {
    let (namespace, inventory, reading) = (
        evaluation.given.namespace,
        evaluation.given.inventory,
        subject.reading,
    );
    let subscription = subject.subscription();
    let mut out = Assessment {
        generation: reading.generation,
        package: reading.package.known().map(str::to_owned),
        operator_key: reading
            .package
            .known()
            .zip(reading.namespace.known())
            .map(|(p, n)| recorded::operator_key(p, n)),
        installed_csv: subject
            .provider
            .or(subject.installed())
            .map(|csv| csv.meta.name.clone()),
        pending_csv: subscription
            .and_then(|subscription| subscription.pending_csv())
            .map(str::to_owned),
        overlapping: subject.overlapping_names(),
        holds: plan::holds(evaluation, subject),
        provisional: reading.offer_key.is_some() && subject.availability.is_none(),
        ..Assessment::default()
    };
    out.findings
        .extend(reading.extensions.finding(subject.status));
    match (&subject.state, namespace) {
        (State::Pending(_), _) | (State::Valid(_), None) => out.provisional = true,
        (State::Invalid(problems), _) => {
            blind(&mut out, subject, namespace, problem::summary(problems))
        }
        (State::Valid(intent), Some(namespace)) => {
            let case = Case {
                evaluation,
                subject,
                intent,
                namespace,
                inventory,
            };
            out.find(VALID, true, "PolicyValidated", "the policy is valid");
            if reading.must_have {
                must_have(&case, groups, &mut out)
            } else {
                removal::assess(&case, &mut out)
            }
            summary::assess(&case, &mut out);
        }
    }
    if !reading.enforced || evaluation.paused_by.is_some() || reading.closing(inventory).is_some() {
        out.write = None;
    }
    // Whatever else is going on, OLM must not approve by itself what a claim restricts.
    if reading.enforced && (evaluation.decision.restricted || evaluation.paused_by.is_some()) {
        // The API server may refuse a change to the spec for ever, which would leave OLM approving.
        // So `Manual` gets a patch of its own, unless the wanted one has only marks beside it.
        let mends_it = |write: &Write| {
            write.kind == Kind::Subscription
                && !write.reported
                && reading.must_have
                && subject.provider.is_none()
        };
        let alone = subject.subscriptions.len() == 1;
        if !(alone && out.write.as_ref().is_some_and(mends_it)) {
            out.write = subject
                .subscriptions
                .iter()
                .copied()
                .find_map(make_manual)
                .or(out.write);
        }
    }
    out
}

fn must_have(case: &Case, groups: &Groups, out: &mut Assessment) {
    if case.inventory.namespace(case.namespace).is_none() {
        let message = format!(
            "spec.subscription.namespace: the namespace {} does not exist",
            case.namespace
        );
        out.find(VALID, false, "InvalidPolicySpec", message);
        out.want(
            Write::create(
                Kind::Namespace,
                Name::cluster_scoped(case.namespace),
                json!({}),
            )
            .unreported(),
        );
    }
    if let Some(provider) = case.subject.provider {
        operator::provided(case, provider, out);
    } else {
        group::assess(case, groups, out);
        subscription::assess(case, out);
        plan::assess(case, out);
        operator::assess(case, out);
        catalog::health(case, out);
    }
    catalog::deprecations(case, out);
    catalog::minor_channels(case, out);
}

/// An invalid policy looks at nothing.
fn blind(out: &mut Assessment, subject: &Subject, namespace: Option<&str>, problem: String) {
    const UNCHECKED: &str = "not checked, because the policy is invalid";
    out.blind = true;
    out.find(VALID, false, "InvalidPolicySpec", problem);
    for r#type in [GROUP, SUBSCRIPTION, PLAN, CATALOG, summary::AVAILABLE] {
        out.find(r#type, Truth::Unknown, "InvalidPolicySpec", UNCHECKED);
    }
    out.find(CSV, false, "RelevantCSVNotFound", UNCHECKED);
    out.find(CRD, true, "RelevantCRDNotFound", UNCHECKED);
    out.find(DEPLOYMENT, true, "NoRelevantDeployments", UNCHECKED);
    out.find(MINOR_CHANNEL, true, "Skipped", UNCHECKED);
    out.find(
        summary::PROGRESSING,
        false,
        "InvalidPolicySpec",
        "nothing is done while the policy is invalid",
    );
    if !subject.reading.must_have {
        removal::not_applicable(out);
    }
    out.relate_absent(
        Kind::ClusterServiceVersion,
        Name::new(namespace.unwrap_or_default(), "-"),
        Bearing::Inapplicable,
        UNCHECKED,
    );
}
