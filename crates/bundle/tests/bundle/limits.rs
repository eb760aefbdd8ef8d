use plangate_bundle::limits;

use crate::*;

#[test]
fn a_compression_bomb_is_refused_before_it_is_expanded() {
    // Gzip members can follow each other. These would give 1 GiB, and then an error.
    let mut bomb = gzip(&vec![b' '; 1 << 20]).repeat(1024);
    bomb.extend(b"not gzip");
    let error = unpack(&[bare_csv()], &compressed_config_map(&[bomb])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "0.yaml is larger than 16 MiB once decoded"
    );
}

#[test]
fn files_add_up() {
    let padded = format!("{{}}{}", " ".repeat(12 << 20));
    let mut reader = Reader::bundle();
    let results = [(); 3].map(|()| reader.add_file("padded.json", padded.as_bytes()));
    assert_eq!(results, [Ok(()), Ok(()), Err(Error::BundleTooLarge)]);

    let mut reader = Reader::bundle();
    let refused = (0..).position(|_| reader.add_file("empty", b"").is_err());
    assert_eq!(refused, Some(limits::FILES));
}

#[test]
fn a_file_of_tiny_values_is_refused_before_it_is_parsed() {
    for entry in ["- 1\n", "{a},", "a:\n"] {
        let text = entry.repeat(limits::FILE_ENTRIES + 1);
        let error = Reader::bundle()
            .add_file("dense", text.as_bytes())
            .unwrap_err();
        assert!(matches!(error, Error::TooManyEntries { .. }), "{entry}");
    }
}

#[test]
fn rules_that_multiply_are_refused_before_they_are_expanded() {
    let many = vec!["a"; 2_000];
    let rule = json!({"verbs": many, "operations": many, "apiGroups": many, "resources": many});
    let webhook = json!({"type": "ValidatingAdmissionWebhook", "rules": [rule]});
    let mut crowd = binding("RoleBinding", "wide", "User/ann");
    crowd["subjects"] = json!(vec![crowd["subjects"][0].clone(); 2_000]);
    let wide = role(
        "ClusterRole",
        "wide",
        &format!("get core {}", many.join(",")),
    );
    for objects in [
        vec![json!({"kind": "Role", "rules": [rule]})],
        vec![csv(json!({"webhookDefinitions": [webhook]}))],
        vec![bare_csv(), wide, crowd],
    ] {
        assert_eq!(
            read(Reader::bundle(), &objects).unwrap_err(),
            Error::TooManyCombinations
        );
    }
}

#[test]
fn an_error_is_short_and_printable() {
    let name = "\u{1b}[2J\n".repeat(10_000);
    for error in [
        Reader::bundle().add_file(&name, b"[").unwrap_err(),
        read(Reader::bundle(), &[csv(json!({"installModes": name}))]).unwrap_err(),
        read(Reader::bundle(), &[role("Role", &name, "")]).unwrap_err(),
    ] {
        let message = error.to_string();
        assert!(
            message.len() < 600 && !message.contains(char::is_control),
            "{message}"
        );
    }
}

#[test]
fn schema_changes_past_the_limit_are_counted_and_need_review() {
    let mut old = json!({});
    for number in 0..limits::SCHEMA_CHANGES + 5 {
        old["properties"][number.to_string()] = json!({});
    }
    let comparison = field_upgrade("status", old, json!({}));
    assert_eq!(comparison.schema_changes_omitted, 5);
    assert!(comparison.to_text().contains("and 5 more changes"));
    assert_eq!(classes(&comparison), "CRDSchemas");
}

#[test]
fn one_schema_is_never_compared_without_end() {
    let versions = vec!["v1"; limits::CRD_VERSIONS + 1].join(" ");
    let error = read(Reader::bundle(), &[crd(&versions, &json!({}))]).unwrap_err();
    assert!(error.to_string().ends_with("more than 100 versions"));

    let mut fields = json!({});
    for number in 0..1_000 {
        fields["properties"][number.to_string()] = json!({});
    }
    let comparison = field_upgrade("spec", fields, json!({"additionalProperties": {}}));
    assert_eq!(comparison.schema_changes.len(), 1);
    assert_eq!(comparison.schema_changes[0].detail, "from fields to a map");
}

#[test]
fn the_deepest_schema_that_can_be_parsed_is_compared_and_compiled() {
    let nest = |mut schema: Value| {
        for _ in 0..115 {
            schema = json!({"items": schema});
        }
        schema
    };
    let comparison = field_upgrade("spec", nest(json!({})), nest(json!({"minimum": 1})));
    assert_eq!(comparison.schema_changes.len(), 1);
    plangate_bundle::ObjectValidator::new(&comparison.versions_to_validate[0]).unwrap();
}
