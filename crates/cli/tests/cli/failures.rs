//! Dumps of real OLM on a bad day.

use serde_json::{Value, json};

use crate::{data, list, plangate, policy, recording};

/// A PackageManifest of the catalog `olm/lab`. Each channel's first version is its head.
fn offering(package: &str, channels: &[(&str, &[&str])]) -> Value {
    let channel = |(name, versions): &(&str, &[&str])| {
        let entries: Vec<_> = versions
            .iter()
            .map(|it| json!({"name": format!("{package}.v{it}"), "version": it}))
            .collect();
        json!({"name": name, "currentCSV": entries[0]["name"], "entries": entries})
    };
    json!({
        "apiVersion": "packages.operators.coreos.com/v1", "kind": "PackageManifest", "metadata": {"name": package},
        "status": {"catalogSource": "lab", "catalogSourceNamespace": "olm", "channels": channels.iter().map(channel).collect::<Value>()},
    })
}

/// By Subscription: the reason, message and remedy of its first hold, on one line. The exit status
/// must be 1.
fn holds(dump: &str, more: impl IntoIterator<Item = Value>) -> Value {
    let files = if dump.is_empty() {
        String::new()
    } else {
        format!("-f ../dumps/{dump}.yaml")
    };
    let objects = more
        .into_iter()
        .chain([json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}})]);
    let ran = plangate(&format!("status -o json {files} -f -"), list(objects));
    assert_eq!(ran.status, 1, "{}{}", ran.out, ran.err);
    let line = |hold: &Value| {
        ["reason", "message", "remedy"]
            .map(|key| hold[key].as_str().unwrap_or("-"))
            .join(": ")
    };
    let rows = ran.json()["subscriptions"].as_array().unwrap().clone();
    rows.iter()
        .map(|row| (row["name"].as_str().unwrap().to_owned(), line(&row["hold"])))
        .collect()
}

#[track_caller]
fn assert_says(hold: &Value, words: &[&str]) {
    let hold = hold.as_str().unwrap();
    assert!(
        hold.starts_with(words[0]) && words.iter().all(|words| hold.contains(words)),
        "{hold}"
    );
}

#[test]
fn a_failed_upgrade_is_named_and_so_is_its_neighbors_cause() {
    let found = holds("failed-upgrade", []);
    assert_says(
        &found["acorn"],
        &[
            "UpgradeFailed",
            "progress deadline",
            "recover: {from: acorn.v1.1.0, to: acorn.v1.0.0}",
        ],
    );
    assert_says(
        &found["birch"],
        &["OlmBlocked", "acorn is stuck at acorn.v1.1.0"],
    );
    let found = holds("failed-plan-deleted", []);
    assert_says(
        &found["poplar"],
        &[
            "UpgradeFailed",
            "to: poplar.v1.0.0",
            "the CRDs may already have changed",
        ],
    );
    assert_says(&found["privet"], &["OlmBlocked", "poplar is stuck"]);
}

#[test]
fn an_operator_without_a_policy_is_told_the_same() {
    let dump = plangate_api::yaml::parse(&data("../dumps/failed-upgrade.yaml")).unwrap();
    let objects = dump["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|object| object["kind"] != "OperatorPolicy");
    let found = holds("", objects.cloned());
    assert_says(
        &found["acorn"],
        &["UpgradeFailed", "write an enforced policy"],
    );
    assert_says(&found["birch"], &["OlmBlocked", "acorn"]);
    assert_says(
        &holds("unmanaged-failed", [])["birch"],
        &["OlmBlocked", "no such package"],
    );
}

#[test]
fn a_plan_that_retries_without_end_is_quoted() {
    assert_says(
        &holds("forbidden-plan", [])["holly"],
        &[
            "OlmBlocked",
            r#"cannot create resource "clusterserviceversions""#,
        ],
    );
}

#[test]
fn the_subscription_for_a_corrected_typo_is_said_to_go() {
    assert_says(
        &holds("typo", [])["aspen"],
        &["OlmBlocked", "Subscription aspn", "plangate deletes it"],
    );
}

#[test]
fn an_upgrade_that_olm_does_not_offer_or_jumps_over_is_named() {
    let found = holds(
        "channel-no-path",
        [offering("ebony", &[("stable-4.20", &["4.20.0"])])],
    );
    assert_says(
        &found["ebony"],
        &[
            "NoUpgradePath",
            "ebony.v4.20.0",
            "an edge from ebony.v4.18.0",
        ],
    );
    let channels: [(_, &[_]); 2] = [
        ("stable", &["1.5.0", "1.4.1", "1.4.0"]),
        ("stable-1.4", &["1.4.1", "1.4.0"]),
    ];
    let found = holds("skiprange-jump", [offering("rowan", &channels)]);
    assert_says(
        &found["rowan"],
        &[
            "NoUpgradePath",
            "past the allowed rowan.v1.4.1",
            "to stable-1.4",
        ],
    );
}

#[test]
fn a_dependency_two_steps_away_is_named_however_olm_words_it() {
    let mut objects = recording("dep-must-upgrade-first/02");
    let need = "bundle acorn.v1.0.0 requires an operator with package: birch and with version in range: >=1.2.0";
    for rivalry in [
        "originate from package birch",
        "provide Birch (birch.example.com/v1)",
    ] {
        let message = format!(
            "constraints not satisfiable: lab/olm/stable/birch.v1.1.0, lab/olm/stable/birch.v1.2.0 and \
             @existing/operators//birch.v1.0.0 {rivalry}, subscription acorn-sub exists, {need}"
        );
        let failed = json!({"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": message});
        crate::subscription(&mut objects, "acorn")["status"]["conditions"] = json!([failed]);
        assert_says(
            &holds("", objects.clone())["acorn-sub"],
            &["OlmBlocked", "requires the package birch >=1.2.0"],
        );
    }
}

#[test]
fn explain_tells_a_hold_once_however_many_plans_have_it() {
    let objects = recording("multi-sequential/03")
        .into_iter()
        .chain([policy("acorn", json!({"spec": {"versionRange": "9"}}))]);
    let out = plangate("explain -f -", list(objects)).out;
    assert_eq!(
        (
            out.matches("is held\n").count(),
            out.matches("acorn.v1.0.0 is not allowed").count()
        ),
        (3, 1),
        "{out}"
    );
}
