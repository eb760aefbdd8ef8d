use plangate_bundle::ObjectKind;

use crate::*;

fn sample() -> Vec<Value> {
    vec![
        csv_with_rules("get core pods", "get core secrets"),
        crd("v1", &json!({"type": "object"})),
        role("ClusterRole", "reader", "get core nodes"),
        binding("ClusterRoleBinding", "reader", "ServiceAccount/acorn"),
        json!({"kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "b"}}),
    ]
}

fn plain_config_map(objects: &[Value]) -> Value {
    let mut config_map = json!({"data": {}});
    for (number, object) in objects.iter().enumerate() {
        config_map["data"][number.to_string()] = object.to_string().into();
    }
    config_map
}

fn inline(plan: &Value, csv: &str) -> Content {
    match Source::of(plan, csv).unwrap() {
        Source::Inline(content) => *content,
        Source::ConfigMap(_) => panic!("the steps are inline"),
    }
}

#[test]
fn the_same_objects_have_the_same_digest_and_changes_however_they_arrive() {
    let objects = sample();
    let as_yaml = |object| gzip(yaml::print(object).unwrap().as_bytes());
    let gzipped: Vec<_> = objects.iter().rev().map(as_yaml).collect();
    let changes = |content| json!(compare(&bundle(&[bare_csv()]), &content, Targets::Unknown));
    let expected = changes(bundle(&objects));
    assert_eq!(expected["addedPermissions"].as_array().unwrap().len(), 3);
    for content in [
        unpack(&objects, &plain_config_map(&objects)).unwrap(),
        unpack(&objects, &compressed_config_map(&gzipped)).unwrap(),
        inline(
            &plan(objects.iter().cloned().zip(objects.clone())),
            "acorn.v1",
        ),
    ] {
        assert_eq!(changes(content), expected);
    }
}

#[test]
fn the_digest_covers_what_is_not_compared() {
    let mut objects = sample();
    objects[4]["data"]["a"] = "c".into();
    assert_ne!(bundle(&objects).digest, bundle(&sample()).digest);
    assert_eq!(bundle(&objects).digest.len(), "sha256:".len() + 64);
}

#[test]
fn a_bundle_names_the_live_objects_to_compare_it_with() {
    assert_eq!(
        bundle(&sample()).objects().collect::<Vec<_>>(),
        [
            (ObjectKind::CustomResourceDefinition, "nuts.example.com"),
            (ObjectKind::ClusterRole, "reader"),
            (ObjectKind::ClusterRoleBinding, "reader"),
        ]
    );
}

#[test]
fn the_annotation_decides_which_field_of_a_config_map_is_read() {
    let gone = Error::Gone {
        csv: "acorn.v1".into(),
    };
    let mut decoy = compressed_config_map(&[]);
    decoy["data"] = plain_config_map(&sample())["data"].take();
    assert_eq!(unpack(&sample(), &decoy).unwrap_err(), gone);

    let mut unmarked = compressed_config_map(&[gzip(bare_csv().to_string().as_bytes())]);
    unmarked["metadata"].take();
    assert_eq!(unpack(&sample(), &unmarked).unwrap_err(), gone);
}

#[test]
fn a_config_map_with_another_csv_is_gone() {
    let mut other = bare_csv();
    other["metadata"]["name"] = "birch.v1".into();
    let result = unpack(&[bare_csv()], &plain_config_map(&[other]));
    assert!(matches!(result, Err(Error::Gone { .. })));
}

#[test]
fn a_role_that_the_plan_will_not_apply_does_not_hide_the_clusters() {
    let bound = binding(
        "ClusterRoleBinding",
        "cluster-admin",
        "ServiceAccount/acorn",
    );
    let files = [bare_csv(), bound, role("ClusterRole", "cluster-admin", "")];
    let content = unpack(&files[..2], &plain_config_map(&files)).unwrap();
    let comparison = compare(&bundle(&[bare_csv()]), &content, Targets::Unknown);
    assert_eq!(classes(&comparison), "SensitivePermissions Permissions");
}

#[test]
fn steps_that_are_missing_or_disagree_are_errors() {
    let mixed = plan([
        (bare_csv(), pointer()),
        (sample()[2].clone(), sample()[2].clone()),
    ]);
    assert!(matches!(
        Source::of(&mixed, "acorn.v1"),
        Err(Error::MixedSteps { .. })
    ));
    assert!(matches!(
        Source::of(&mixed, "birch.v1"),
        Err(Error::NoSteps { .. })
    ));
}

#[test]
fn only_the_first_document_of_a_file_counts() {
    let mut reader = Reader::bundle();
    let text = "\u{feff}---\nkind: ClusterServiceVersion\n---\nkind: ClusterServiceVersion\n";
    reader.add_file("two.yaml", text.as_bytes()).unwrap();
    reader.add_file("empty.yaml", b"").unwrap();
    assert_eq!(reader.finish().unwrap().partly_read, ["two.yaml"]);
}

#[test]
fn what_cannot_be_read_is_an_error_that_names_it() {
    let error = Reader::bundle().add_file("bad.yaml", b"a: [").unwrap_err();
    assert!(error.to_string().starts_with("bad.yaml cannot be read"));
    let versions = |text| crd(text, &json!({}));
    for (objects, expected) in [
        (vec![], "no ClusterServiceVersion"),
        (
            vec![bare_csv(), bare_csv()],
            "more than one ClusterServiceVersion",
        ),
        (
            vec![json!({"kind": "Role", "metadata": {"name": "a"}, "rules": 1})],
            "Role a cannot be",
        ),
        (
            vec![crd("v1", &json!({"properties": []}))],
            "the CRD nuts.example.com cannot be read",
        ),
        (vec![versions("v1"), versions("v2")], "it is there twice"),
    ] {
        let message = read(Reader::bundle(), &objects).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn requirements_read_the_same_from_metadata_and_from_a_catalog() {
    let mut declared = csv(parse(
        "customresourcedefinitions: {required: [{name: as.b.io, version: v1, kind: A}]}",
    ));
    let max = json!({"type": "olm.maxOpenShiftVersion", "value": 4.8});
    declared["metadata"]["annotations"] = json!({"olm.properties": json!([max]).to_string()});
    let metadata =
        parse("dependencies: [{type: olm.package, value: {packageName: b, version: '>1'}}]");

    let mut live = bare_csv();
    let properties = parse(
        "properties:
         - {type: olm.maxOpenShiftVersion, value: '4.8'}
         - {type: olm.package.required, value: {packageName: b, versionRange: '>1'}}
         - {type: olm.gvk.required, value: {group: b.io, version: v1, kind: A}}",
    );
    live["metadata"]["annotations"] =
        json!({"operatorframework.io/properties": properties.to_string()});

    for new in [vec![declared, metadata], vec![live]] {
        let comparison = upgrade(&[bare_csv()], &new);
        assert_eq!(
            comparison.requirements.added,
            ["the API b.io/v1 A", "the package b >1"]
        );
        assert_eq!(comparison.max_openshift_version.unwrap().to, "4.8");
    }
}

fn recorded(file: &str, kind: &str) -> Vec<Value> {
    let path = format!(
        "{}/../../tests/recordings/{file}",
        env!("CARGO_MANIFEST_DIR")
    );
    let list = parse(&std::fs::read_to_string(path).unwrap());
    let items = list["items"].as_array().unwrap().iter();
    items.filter(|item| item["kind"] == kind).cloned().collect()
}

#[test]
fn what_real_olm_unpacked_equals_what_it_installed() {
    let plan = &recorded("dep-package/01-install-pending.yaml", "InstallPlan")[0];
    let config_maps = recorded("dep-package/02-unpack-configmaps.yaml", "ConfigMap");
    let csvs = recorded("dep-package/04-installed.yaml", "ClusterServiceVersion");
    assert!(csvs.len() > 1);
    for csv in csvs {
        let name = csv["metadata"]["name"].as_str().unwrap();
        let Source::ConfigMap(reference) = Source::of(plan, name).unwrap() else {
            panic!("{name} is an image");
        };
        let config_map = config_maps
            .iter()
            .find(|map| map["metadata"]["name"] == reference.name);
        let new = reference.read(config_map.unwrap()).unwrap();
        let comparison = compare(&installed(&[csv]), &new, Targets::SomeNamespaces);
        assert_eq!(classes(&comparison), "");
        assert!(
            comparison.requirements.added.is_empty() && comparison.requirements.removed.is_empty()
        );
        assert!(comparison.images.added.is_empty() && comparison.install_modes.is_none());
    }
}

#[test]
fn real_olms_inline_steps_grant_what_their_csv_states() {
    let plan = &recorded(
        "inline-mixed-dependency/01-install-pending.yaml",
        "InstallPlan",
    )[0];
    let mut inline_bundles = 0;
    for name in plan["spec"]["clusterServiceVersionNames"]
        .as_array()
        .unwrap()
    {
        if let Source::Inline(new) = Source::of(plan, name.as_str().unwrap()).unwrap() {
            assert_eq!(new.csv_name(), name);
            let added = compare(&bundle(&[bare_csv()]), &new, Targets::Unknown).permissions;
            assert!(added.outside_roles.is_empty() && added.for_others.is_empty());
            inline_bundles += 1;
        }
    }
    assert_eq!(inline_bundles, 2);
}

#[test]
fn the_last_of_a_repeated_key_counts_as_in_olm() {
    let text = "kind: ClusterServiceVersion\nmetadata: {name: first}\nmetadata: {name: last}\n";
    let mut reader = Reader::bundle();
    reader.add_file("csv.yaml", text.as_bytes()).unwrap();
    assert_eq!(reader.finish().unwrap().csv_name(), "last");
}
