//! The plan reader on damaged manifests.

use plangate_api::{plan::Plan, read, yaml};
use serde_json::Value;

const RECORDINGS: [&str; 2] = [
    include_str!("../../../tests/recordings/inline-mixed-dependency/01-install-pending.yaml"),
    include_str!("../../../tests/recordings/dep-constraints/01-install-pending.yaml"),
];

fn damage(random: &mut fastrand::Rng, text: &str) -> String {
    let deep = "{\\\"all\\\":{\\\"constraints\\\":[".repeat(500);
    let pieces = [
        "",
        "\"",
        "\\",
        "{",
        "]",
        "null",
        "é",
        "\\u0000",
        "-",
        "||",
        ".x",
        "18446744073709551616",
        &deep,
    ];
    let mut text = text.to_owned();
    for _ in 0..random.u8(1..4) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let longest = if random.bool() { 3 } else { 200 };
        let end = text.floor_char_boundary(start + random.usize(..longest));
        text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
    }
    text
}

#[test]
fn no_manifest_text_panics_or_hides_a_csv() {
    let mut random = fastrand::Rng::with_seed(2);
    for recording in RECORDINGS {
        let list = yaml::parse(recording).unwrap();
        let plan = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["kind"] == "InstallPlan")
            .unwrap();
        let csvs = |plan: &Value| read::<Plan>(&plan.to_string()).unwrap().csvs;
        let names = |plan: &Value| {
            csvs(plan)
                .into_iter()
                .map(|csv| csv.name)
                .collect::<Vec<_>>()
        };
        let expected = names(plan);
        let mut unreadable = 0;
        for _ in 0..150 {
            let mut plan = plan.clone();
            for step in plan["status"]["plan"].as_array_mut().unwrap() {
                let manifest = &mut step["resource"]["manifest"];
                *manifest = damage(&mut random, manifest.as_str().unwrap()).into();
            }
            assert_eq!(names(&plan), expected);
            unreadable += csvs(&plan)
                .iter()
                .filter(|csv| csv.bundle.release.is_none())
                .count();
        }
        assert!(
            (1..150 * expected.len()).contains(&unreadable),
            "{unreadable} CSVs were unreadable"
        );
    }
}
