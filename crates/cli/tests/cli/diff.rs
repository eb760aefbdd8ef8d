//! `plangate diff` on folders. What it finds is tested in `crates/bundle`.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::{Ran, data, plangate};

const UPGRADE: &str = "diff --from ../bundles/1.0.0 --to ../bundles/1.1.0";

/// Compares the newer sample with a folder of these files.
fn diff_to(files: &[(&str, &str)]) -> Ran {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    plangate(
        &format!(
            "diff --from ../bundles/1.1.0 --to {}",
            folder.path().display()
        ),
        "",
    )
}

#[test]
fn json_has_each_added_permission_and_the_review_classes() {
    let json = plangate(&format!("{UPGRADE} -o json"), "").json();
    assert_eq!(json["addedPermissions"].as_array().unwrap().len(), 8);
    assert_eq!(
        json["addedPermissions"][0],
        json!({"scope": "cluster", "group": "", "resource": "secrets", "verb": "get", "name": ""})
    );
    assert_eq!(
        json["review"],
        json!([
            "SensitivePermissions",
            "Permissions",
            "CRDVersions",
            "CRDSchemas"
        ])
    );
}

#[test]
fn markdown_has_a_heading_for_each_section() {
    let out = plangate(&format!("{UPGRADE} -o markdown"), "").out;
    assert!(out.starts_with("### `acorn.v1.0.0` to `acorn.v1.1.0`\n"));
    assert!(out.contains("#### Sensitive permissions\n\n- `cluster: get, list on secrets"));
}

#[test]
fn it_exits_with_1_only_for_the_classes_that_are_asked_for() {
    for (flags, status) in [
        ("", 0),
        ("--fail-on Webhooks", 0),
        ("--fail-on Webhooks,crdversions", 1),
        ("--fail-on Secrets", 2),
    ] {
        assert_eq!(
            plangate(&format!("{UPGRADE} {flags}"), "").status,
            status,
            "{flags}"
        );
    }
}

#[test]
fn a_whole_bundle_is_read_with_its_metadata() {
    let ran = diff_to(&[
        ("manifests/csv.yaml", &data("../bundles/1.1.0/csv.yaml")),
        ("manifests/crd", &data("../bundles/1.1.0/crd.yaml")),
        (
            "metadata/dependencies.yaml",
            "dependencies: [{type: olm.label, value: {label: fast}}]",
        ),
    ]);
    assert_eq!(ran.err, "");
    assert!(
        ran.out
            .ends_with("none\n\nRequirements\n  now requires the label fast\n"),
        "{}",
        ran.out
    );
}

#[test]
fn what_olm_would_not_read_gets_a_warning() {
    let ran = diff_to(&[
        (
            "csv.yaml",
            &(data("../bundles/1.1.0/csv.yaml") + "---\nkind: Role\n"),
        ),
        ("crd.yaml", &data("../bundles/1.1.0/crd.yaml")),
        ("README.md", "Note: this: is not YAML"),
    ]);
    assert!(ran.out.ends_with("Nothing that is compared has changed.\n"));
    assert!(ran.err.contains("csv.yaml has several documents"));
    assert!(ran.err.contains("README.md cannot be read"));
}

#[test]
fn a_folder_that_is_no_bundle_is_an_error() {
    plangate("diff --from nowhere --to ../bundles/1.1.0", "").assert_one_line_error("nowhere: ");
    diff_to(&[]).assert_one_line_error("no ClusterServiceVersion");
    diff_to(&[("csv.yaml", "a: [")]).assert_one_line_error("csv.yaml cannot be read as YAML");
}
