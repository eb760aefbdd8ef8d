//! An operator's state, by the phase and age of its CSV.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{Inventory, keys, read};
use plangate_resolver::{Cause, DecisionInput, State, decide};
use serde_json::{Value, json};

/// The state of an operator whose 1.1.0 was created `age` seconds ago, and has entered these phases
/// so many seconds ago.
fn state(age: i64, phases: &[(&str, &str, i64)], replaces: bool) -> State {
    let now: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
    let ago = |seconds| now - SignedDuration::from_secs(seconds);
    let csv = |version: &str, status: Value| {
        let properties = json!({
            "properties": [{
                "type": "olm.package",
                "value": {"packageName": "a", "version": version},
            }],
        });
        let annotations = json!({keys::OLM_PROPERTIES: properties.to_string()});
        let meta = json!({
            "namespace": "ops",
            "name": format!("a.v{version}"),
            "creationTimestamp": ago(age),
            "annotations": annotations,
        });
        let replaced = if version == "1.1.0" { "a.v1.0.0" } else { "" };
        read(
            &json!({"metadata": meta, "spec": {"replaces": replaced}, "status": status})
                .to_string(),
        )
        .unwrap()
    };
    let entered = |(phase, reason, at): &(&str, &str, i64)| {
        json!({
            "phase": phase,
            "reason": reason,
            "lastTransitionTime": ago(*at),
        })
    };
    let mut status = entered(phases.last().unwrap());
    status["conditions"] = phases.iter().map(entered).collect();
    let mut inventory = Inventory::default();
    inventory.csvs.insert(csv("1.1.0", status));
    if replaces {
        inventory
            .csvs
            .insert(csv("1.0.0", json!({"phase": "Replacing"})));
    }
    let tracking = json!({"installedCSV": "a.v1.1.0", "currentCSV": "a.v1.1.0"});
    let subscription = json!({
        "metadata": {"namespace": "ops", "name": "a"},
        "spec": {"name": "a"},
        "status": tracking,
    });
    inventory
        .subscriptions
        .insert(read(&subscription.to_string()).unwrap());
    let input = DecisionInput::bare("ops", &inventory, now);
    decide(input).operators.remove("a").unwrap().state
}

#[test]
fn an_upgrade_fails_when_its_csv_stays_failed_or_takes_ten_minutes() {
    let waited = ("Pending", "OperatorConditionNotUpgradeable", 9000);
    let cases: [(i64, &[_], _); 9] = [
        (599, &[("Installing", "InstallWaiting", 599)], None),
        (
            600,
            &[("Installing", "InstallWaiting", 5)],
            Some(Cause::TimedOut),
        ),
        (300, &[("Failed", "InstallCheckFailed", 9)], None),
        (
            300,
            &[("Failed", "InstallCheckFailed", 10)],
            Some(Cause::CsvFailed),
        ),
        (9000, &[("Failed", "TooManyOperatorGroups", 9000)], None),
        (9000, &[waited], None),
        (9000, &[waited, ("Installing", "InstallWaiting", 599)], None),
        (9, &[("Pending", "RequirementsNotMet", 9)], None),
        (
            10,
            &[("Pending", "RequirementsNotMet", 9)],
            Some(Cause::PlanGone),
        ),
    ];
    for (age, phases, cause) in cases {
        let state = state(age, phases, true);
        assert_eq!(
            state.failure().map(|failure| failure.cause.clone()),
            cause,
            "{phases:?}"
        );
        assert_eq!(
            state.name(),
            if cause.is_some() {
                "Failed"
            } else {
                "Upgrading"
            }
        );
    }
}

#[test]
fn only_a_csv_that_is_known_never_to_have_run_can_be_recovered_from() {
    let (ran, failed) = (
        ("Succeeded", "InstallSucceeded", 500),
        ("Failed", "InstallCheckFailed", 100),
    );
    let has_succeeded = |phases: &[_], replaces| {
        state(900, phases, replaces)
            .failure()
            .map(|it| it.has_succeeded)
    };
    assert_eq!(state(900, &[ran, failed], false), State::Down);
    assert_eq!(has_succeeded(&[ran, failed], true), Some(Some(true)));
    assert_eq!(has_succeeded(&[failed], false), Some(Some(false)));
    // OLM's record of its phases is full, so a success may have dropped out of it.
    assert_eq!(has_succeeded(&[failed; 20], false), Some(None));
    assert_eq!(has_succeeded(&[failed; 20], true), Some(Some(false)));
}
