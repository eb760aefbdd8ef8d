//! `explain` and `status` on dumps.

use serde_json::{Value, json};

use crate::{Ran, list, plangate, policy, recording, subscription};

const SHARED_PLAN: &str = "dep-own-subscription/02";

fn run(arguments: &str, objects: Vec<Value>, more: impl IntoIterator<Item = Value>) -> Ran {
    plangate(
        &format!("{arguments} -o json -f -"),
        list(objects.into_iter().chain(more)),
    )
}

/// The first plan's outcome, and for each CSV why it waits or else its verdict.
fn gist(ran: &Ran) -> String {
    let plan = &ran.json()["plans"][0];
    let csvs = plan["csvs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|csv| csv["reason"].as_str().or(csv["verdict"].as_str()));
    [plan["outcome"].as_str()]
        .into_iter()
        .chain(csvs)
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

fn both(patch_for_birch: Value) -> [Value; 2] {
    [
        policy("acorn", json!({})),
        policy("birch", json!({"spec": patch_for_birch})),
    ]
}

#[test]
fn a_policy_from_a_file_counts_as_if_the_controller_had_acted_on_it() {
    for (patch, expected, status) in [
        (json!({}), "approve allowed allowed allowed", 0),
        (
            json!({"subscription": {"config": {"nodeSelector": {"a": "b"}}}}),
            "approve allowed allowed allowed",
            0,
        ),
        (
            json!({"subscription": {"channel": "fast"}}),
            "hold SharedPlan Outdated SharedPlan",
            1,
        ),
        (
            json!({"remediationAction": "inform"}),
            "hold SharedPlan NoPolicy SharedPlan",
            1,
        ),
        (
            json!({"minimumAge": "soon"}),
            "hold SharedPlan InvalidPolicy SharedPlan",
            1,
        ),
    ] {
        let ran = run("explain", recording(SHARED_PLAN), both(patch));
        assert_eq!((gist(&ran).as_str(), ran.status), (expected, status));
    }
}

#[test]
fn a_written_policy_replaces_the_dumped_one_of_its_name_in_any_order() {
    let dumped = policy(
        "birch",
        json!({"metadata": {"uid": "1", "generation": 3}, "spec": {"versionRange": "1.0"}}),
    );
    let [acorn, written] = both(json!({}));
    let placeless = policy("birch", json!({"metadata": {"namespace": null}}));
    for pair in [
        [&dumped, &written],
        [&written, &dumped],
        [&placeless, &dumped],
    ] {
        let ran = run(
            "explain",
            recording(SHARED_PLAN),
            pair.into_iter().chain([&acorn]).cloned(),
        );
        assert_eq!(gist(&ran), "approve allowed allowed allowed");
        assert_eq!(
            ran.json()["plans"][0]["csvs"][1]["policy"],
            "policies/birch"
        );
    }
}

#[test]
fn at_asks_about_another_moment() {
    let at = |time: &str| {
        plangate(
            &format!("explain -o json -f dump.yaml -f policies.yaml -f weekend.yaml --at {time}"),
            "",
        )
    };
    assert_eq!(
        at("2030-01-04T12:00Z").json()["plans"][0]["csvs"][1]["until"],
        "2030-01-05T21:00:00Z"
    );
    assert_eq!(
        gist(&at("2030-01-05T22:00+01:00")),
        "approve allowed allowed allowed"
    );
    assert!(at("2030-01-05T22:00").err.contains("an offset"));
}

#[test]
fn a_template_is_answered_from_the_dump_or_else_left_open() {
    let policies = || {
        both(
            json!({"versionRange": null, "versions": [r#"{{ fromConfigMap "ops" "pins" "birch" }}"#]}),
        )
    };
    let metadata = json!({"name": "pins", "namespace": "ops"});
    let pins = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"birch": "birch.v1.1.0"}});
    let with_pins = policies().into_iter().chain([pins]);
    assert_eq!(
        gist(&run("explain", recording(SHARED_PLAN), with_pins)),
        "approve allowed allowed allowed"
    );
    assert_eq!(
        gist(&run("explain", recording(SHARED_PLAN), policies())),
        "hold SharedPlan UnresolvedPolicy SharedPlan"
    );
}

#[test]
fn a_pause_in_the_dump_is_seen() {
    for (name, flags) in [
        ("operators", ""),
        ("plangate", ""),
        ("gate", "--controller-namespace gate"),
    ] {
        let metadata = json!({"name": name, "annotations": {"plangate/paused": "true"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let ran = run(
            &format!("explain {flags}"),
            recording(SHARED_PLAN),
            both(json!({})).into_iter().chain([namespace]),
        );
        assert_eq!(gist(&ran), "hold Paused Paused Paused");
    }
}

#[test]
fn a_name_or_a_namespace_narrows_the_answer() {
    let plans = |arguments: &str| {
        run(arguments, recording("multi-sequential/03"), []).json()["plans"]
            .as_array()
            .unwrap()
            .len()
    };
    let asked = [
        "explain",
        "explain birch",
        "explain cedar-sub",
        "explain install-lntww",
        "explain -n elsewhere",
    ];
    assert_eq!(asked.map(plans), [3, 2, 1, 1, 0]);
}

#[test]
fn an_old_plan_that_nobody_waits_on_is_shown_but_fails_nothing() {
    let ran = run(
        "explain",
        recording("stale-referenced-plan/02"),
        both(json!({})),
    );
    assert_eq!(
        (gist(&ran).as_str(), ran.status),
        ("hold Outdated present", 0)
    );
}

#[test]
fn a_dump_that_lacks_its_policies_gets_a_warning() {
    let mut objects = recording(SHARED_PLAN);
    subscription(&mut objects, "acorn")["metadata"]["annotations"][plangate_api::keys::MANAGED] =
        json!("policies.acorn");
    assert!(
        run("explain", objects.clone(), [])
            .err
            .contains("policies/acorn, which is not in the files")
    );
    assert_eq!(run("explain", objects, both(json!({}))).err, "");
}

#[test]
fn status_does_not_show_a_malformed_subscription_as_idle() {
    let mut objects = recording(SHARED_PLAN);
    subscription(&mut objects, "acorn")["status"]["conditions"] = json!("none");
    assert!(
        run("status", objects, [])
            .err
            .contains("operators/acorn-sub is malformed")
    );
}

#[test]
fn an_object_whose_kind_is_damaged_is_not_left_out_in_silence() {
    let mut objects = recording(SHARED_PLAN);
    assert!(!run("status", objects.clone(), []).err.contains("left out"));
    subscription(&mut objects, "acorn")["kind"] = json!("Subscripton");
    assert!(
        run("status", objects, [])
            .err
            .contains(r#""acorn-sub" is left out, because OLM has no kind "Subscripton""#)
    );
}

#[test]
fn a_cycle_is_drawn_once() {
    let objects = recording("dep-cycle/01")
        .into_iter()
        .chain([policy("acorn", json!({}))]);
    let out = plangate("explain -f -", list(objects)).out;
    assert!(
        out.contains("\n└─ acorn.v1.0.0: allowed\n")
            && out.contains("\n   └─ birch.v1.0.0: allowed\n"),
        "{out}"
    );
    assert!(out.ends_with("requires: acorn.v1.0.0\n"), "{out}");
}

#[test]
fn status_shows_governed_and_ungoverned_subscriptions_and_what_olm_is_stuck_on() {
    let mut objects = recording("dep-constraint-all-of-two/01");
    let mut other = subscription(&mut objects, "acorn").clone();
    json_patch::merge(
        &mut other,
        &json!({"metadata": {"name": "z"}, "spec": {"name": "z"}}),
    );
    let foreign = json!({"apiVersion": "messaging.knative.dev/v1", "kind": "Subscription", "spec": {"channel": {}}});
    let ran = run(
        "status",
        objects,
        [other, foreign, policy("acorn", json!({}))],
    );
    let rows = ran.json()["subscriptions"].as_array().unwrap().clone();
    let gist = |row: &Value| json!([row["name"], row["policies"], row["hold"]["reason"]]);
    assert_eq!(
        rows.iter().map(gist).collect::<Value>(),
        json!([
            ["acorn-sub", ["policies/acorn"], "OlmBlocked"],
            ["z", [], "OlmBlocked"]
        ])
    );
    assert_eq!(ran.status, 1);
}
