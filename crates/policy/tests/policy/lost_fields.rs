//! plangate's own fields: in the annotation, and dropped by a CRD that does not know them.

use plangate_api::{Policy, keys, status::Status};
use plangate_policy::{Templates, resolve};
use serde_json::{Value, json};

use crate::fixture::*;

const DROPPED: &str = "spec.versionRange: was dropped";

/// A policy whose `managedFields` may list `versionRange`, and whose spec may have it.
fn stored(generation: i64, listed: bool, kept: bool, status: &Status) -> Policy {
    let managers = listed
        .then(|| json!([{"fieldsV1": {"f:spec": {"f:versionRange": {}}}}]))
        .unwrap_or(json!([]));
    policy(&json!({
        "metadata": {"generation": generation, "managedFields": managers},
        "spec": {"versionRange": kept.then_some("1.x")},
        "status": status,
    }))
}

fn annotating(text: &str, spec: &Value) -> Value {
    json!({"metadata": {"annotations": {keys::SPEC: text}}, "spec": spec})
}

#[test]
fn a_dropped_field_makes_the_policy_invalid_until_it_is_edited() {
    let (cluster, none) = (Cluster::new(), Status::default());
    let plain = cluster.status(&stored(1, false, false, &none));
    let ranged = cluster.status(&stored(1, true, true, &none));
    let told = cluster.status(&stored(1, true, false, &ranged));
    let edited = cluster.status(&stored(2, true, false, &told));
    let removed = cluster.status(&stored(2, false, false, &ranged));
    for (case, policy, lost) in [
        (
            "removed, and added again by an edit that was not evaluated",
            stored(3, true, false, &removed),
            true,
        ),
        (
            "after it was evaluated",
            stored(1, false, false, &ranged),
            true,
        ),
        ("still, once reported", stored(1, false, false, &told), true),
        ("before any evaluation", stored(1, true, false, &none), true),
        (
            "edited before any evaluation",
            stored(3, true, false, &none),
            true,
        ),
        (
            "added by an edit that was not evaluated",
            stored(2, true, false, &plain),
            true,
        ),
        (
            "kept by an edit that was not evaluated",
            stored(2, true, false, &ranged),
            true,
        ),
        (
            "removed on purpose",
            stored(2, false, false, &ranged),
            false,
        ),
        (
            "edited after the report",
            stored(2, true, false, &told),
            false,
        ),
        (
            "evaluated after that edit",
            stored(2, true, false, &edited),
            false,
        ),
        ("edited once more", stored(3, true, false, &edited), false),
    ] {
        assert_eq!(
            problems(&resolved(&policy)).contains(DROPPED),
            lost,
            "{case}"
        );
    }
}

#[test]
fn a_running_controller_remembers_the_field_before_any_status_does() {
    let none = Status::default();
    let before = resolved(&stored(1, false, true, &none));
    assert!(
        problems(&resolve(
            &stored(1, false, false, &none),
            Templates::Defer,
            Some(&before)
        ))
        .contains(DROPPED)
    );
}

#[test]
fn the_annotation_means_what_the_fields_mean() {
    let fields = json!({
        "versionRange": "1.x",
        "minimumAge": "72h",
        "upgradeWindows": [{"start": "22:00", "duration": "4h"}],
    });
    let in_spec = resolved(&policy(&json!({"spec": fields})));
    assert_eq!(problems(&in_spec), "");
    let yaml = "versionRange: 1.x\r\nminimumAge: 72h\r\nupgradeWindows:\r\n- {start: \"22:00\", \
                duration: 4h}\r\n";
    for text in [yaml, &fields.to_string()] {
        let mut annotated = policy(&annotating(text, &json!({})));
        assert_eq!(resolved(&annotated).validity, in_spec.validity, "{text}");
        annotated.status = Cluster::new().status(&policy(&json!({"spec": fields})));
        assert_eq!(
            resolved(&annotated).validity,
            in_spec.validity,
            "it makes up for dropped fields: {text}"
        );
    }
}

#[test]
fn a_wrong_annotation_makes_the_policy_invalid_and_never_unrestricted() {
    for (text, spec, words) in [
        (
            "versionRange: 1.x",
            json!({"versionRange": "1.x"}),
            "is also given",
        ),
        ("versionrange: 1.x", json!({}), "did you mean versionRange"),
        ("versionRange: 1.10", json!({}), "put it in quotes"),
        ("versionRange: >=1.4", json!({}), "is not YAML"),
        ("versionRange: soon", json!({}), "spec.versionRange"),
        ("versionRange:", json!({}), "has no value"),
        ("spec: {versionRange: 1.x}", json!({}), "unknown field"),
        ("versions: [acorn.v1.0.0]", json!({}), "unknown field"),
        ("versionRange=1.x", json!({}), "must be a map"),
        ("minimumAge: 3 fortnights", json!({}), "spec.minimumAge"),
        ("dependencies: none", json!({}), "did you mean None"),
    ] {
        let resolved = resolved(&policy(&annotating(text, &spec)));
        assert!(
            problems(&resolved).contains(words) && resolved.claims(),
            "{text}: {}",
            problems(&resolved)
        );
    }
}
