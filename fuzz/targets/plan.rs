//! No text panics the plan reader, wherever it stands, and none hides a CSV.
#![no_main]

use plangate_api::bundle::Requirement;
use plangate_api::{plan::Plan, read};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(plan) = read::<Plan>(text) {
        assert!(plan.csvs.iter().all(|csv| plan.csv(&csv.name).is_some()));
    }
    let step = |name: &str, kind: &str, manifest: &str| json!({"resolving": name, "resource": {"kind": kind, "name": name, "manifest": manifest}});
    let steps = [
        step("a", "ClusterServiceVersion", text),
        step("b", "ClusterServiceVersion", "{}"),
        step("b", "Subscription", text),
    ];
    let plan = json!({"status": {"plan": steps, "bundleLookups": [{"identifier": "b", "properties": text}]}});
    let plan: Plan = read(&plan.to_string()).unwrap();
    assert!(plan.csvs.iter().map(|csv| &csv.name).eq(["a", "b"]));
    for requirement in plan.csvs.iter().flat_map(|csv| &csv.bundle.requires) {
        if let Requirement::Package { range, .. } = requirement {
            std::hint::black_box(range.contains(&semver::Version::new(1, 2, 3)));
        }
    }
});
