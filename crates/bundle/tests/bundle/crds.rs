use plangate_bundle::CrdEvent::{self, *};
use plangate_bundle::Failure;

use crate::*;

fn events(comparison: &Comparison) -> Vec<CrdEvent> {
    comparison
        .crd_changes
        .iter()
        .map(|change| change.event)
        .collect()
}

fn with_versions(versions: &str) -> [Value; 2] {
    [bare_csv(), crd(versions, &json!({"type": "object"}))]
}

#[test]
fn versions_that_come_and_go_are_found() {
    for (old, new, expected, class, failures) in [
        ("v1 v2 v3", "v1 v3 v2", vec![], "", 0),
        (
            "v1",
            "v2 v1",
            vec![StorageVersionChanged, VersionAdded],
            "",
            0,
        ),
        ("v1 -v2", "v1", vec![UnservedVersionRemoved], "", 0),
        ("v1 -v2", "v1 v2", vec![VersionServedAgain], "", 0),
        ("v1 v2", "v1", vec![ServedVersionRemoved], "CRDVersions", 0),
        (
            "v1 v2",
            "v2 -v1",
            vec![VersionNoLongerServed, StorageVersionChanged],
            "CRDVersions",
            0,
        ),
        (
            "v1 v2",
            "v2",
            vec![StoredVersionRemoved, StorageVersionChanged],
            "CRDVersions",
            1,
        ),
    ] {
        let comparison = upgrade(&with_versions(old), &with_versions(new));
        assert_eq!(events(&comparison), expected, "{old} to {new}");
        assert_eq!(classes(&comparison), class, "{old} to {new}");
        assert_eq!(
            comparison.crd_failures().count(),
            failures,
            "{old} to {new}"
        );
    }
}

#[test]
fn only_a_cluster_tells_which_earlier_versions_are_stored() {
    let mut old = with_versions("v2 -v1");
    old[1]["status"] = json!({"storedVersions": ["v1", "v2"]});
    let new = bundle(&with_versions("v2"));
    assert_eq!(
        compare(&bundle(&old), &new, Targets::Unknown)
            .summary()
            .failures,
        []
    );
    assert_eq!(
        compare(&installed(&old), &new, Targets::AllNamespaces)
            .summary()
            .failures,
        [Failure::StoredVersionRemoved {
            crd: "nuts.example.com".into(),
            version: "v1".into()
        }]
    );
}

#[test]
fn a_change_of_scope_would_fail() {
    let mut new = with_versions("v1");
    new[1]["spec"]["scope"] = "Cluster".into();
    let summary = upgrade(&with_versions("v1"), &new).summary();
    assert_eq!(
        summary.failures,
        [Failure::ScopeChanged {
            crd: "nuts.example.com".into()
        }]
    );
}

#[test]
fn a_crd_that_comes_or_goes_is_named_once() {
    let owner = csv(parse(
        "customresourcedefinitions: {owned: [{name: nuts.example.com}]}",
    ));
    let with = [owner.clone(), crd("v1", &json!({}))];
    assert_eq!(events(&upgrade(&[bare_csv()], &with)), [CrdAdded]);
    assert_eq!(events(&upgrade(&with, &[bare_csv()])), [CrdDropped]);
    let live = compare(
        &installed(&[owner]),
        &bundle(&[bare_csv()]),
        Targets::AllNamespaces,
    );
    assert_eq!(events(&live), [CrdDropped]);
}

#[test]
fn a_v1beta1_crd_equals_its_conversion() {
    let schema = json!({"type": "object", "required": ["spec"]});
    let mut old = crd("v1", &schema);
    old["spec"]["versions"].take();
    old["spec"]["version"] = "v1".into();
    old["spec"]["validation"] = json!({"openAPIV3Schema": schema});
    let comparison = upgrade(&[bare_csv(), old], &[bare_csv(), crd("v1", &schema)]);
    assert!(comparison.crd_changes.is_empty() && comparison.schema_changes.is_empty());
}
