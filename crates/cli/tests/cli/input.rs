//! What `-f` accepts, and how it refuses the rest.

use std::fs;

use serde_json::json;

use crate::{data, list, plangate, policy};

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result_as_a_clean_one() {
    for name in ["policies.yaml", "mistakes.yaml"] {
        let clean = data(name);
        let objects = plangate_api::yaml::parse_all(&clean).unwrap();
        let merged = clean.replace(
            "  complianceType: musthave",
            "  <<: &shared {complianceType: musthave}",
        );
        let variants = [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', " # a comment\n"),
            format!("---\n# nothing\n---\n{clean}\n...\n---\n"),
            merged
                .replace("metadata:\n  name: ", "metadata:\n  name: &package ")
                .replace("    name: birch", "    name: *package"),
            objects
                .iter()
                .map(|object| format!("{object:#}\n"))
                .collect(),
            format!("\u{feff}{}", list(objects.clone())),
            json!(objects).to_string(),
            // Files that were joined with cat.
            clean.replace("---\n", "---\n\u{feff}"),
            clean.replace("---\n", "\u{feff}---\n"),
            objects
                .iter()
                .map(|object| format!("\u{feff}{object}\n"))
                .collect(),
        ];
        for command in ["check -f -", "explain -f dump.yaml -f -"] {
            let expected = plangate(command, &clean);
            assert!(
                expected.out.contains("2 policies") || expected.out.contains("policies/birch"),
                "{}",
                expected.out
            );
            for variant in &variants {
                let ran = plangate(command, variant);
                assert_eq!(
                    (&ran.out, &ran.err, ran.status),
                    (&expected.out, &expected.err, expected.status),
                    "{variant}"
                );
            }
        }
    }
}

#[test]
fn utf16_with_its_mark_is_read_alone_and_in_a_folder() {
    let clean = policy("acorn", json!({"spec": {"zoné🌰": 1}}));
    let clean = plangate_api::yaml::print(&clean).unwrap();
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("policy.yaml");
    for path in [folder.path(), &file] {
        let check = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            plangate(&format!("check -f {}", path.display()), "").out
        };
        let expected = check(clean.as_bytes());
        assert!(expected.contains("zoné🌰"), "{expected}");
        assert_eq!(check(&utf16(&saved, u16::to_le_bytes)), expected);
        assert_eq!(check(&utf16(&saved, u16::to_be_bytes)), expected);
    }

    // Without the mark, the search of a folder would pass over the policy.
    fs::write(&file, utf16(&data("policies.yaml"), u16::to_le_bytes)).unwrap();
    plangate(&format!("check -f {}", folder.path().display()), "")
        .assert_one_line_error("policy.yaml: line 1 is not UTF-8 text");
}

#[test]
fn what_cannot_be_read_gives_one_line_with_the_cause() {
    let doubling: String = (1..60)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let mut cut_short = utf16("\u{feff}kind: x\nspec: y", u16::to_le_bytes);
    cut_short.pop();
    for (input, cause) in [
        (b"kind: x\nspec:\n  a: b\n c: d\n".to_vec(), "at line 4"),
        (b"{\"kind\": \"x\"".to_vec(), "cannot be read as JSON"),
        (b"kind: x\nkind: y\n".to_vec(), "\"kind\" is repeated"),
        (b"No resources found\n".to_vec(), "plain text"),
        (
            b"kind: x\nspec:\n\ta: b\n".to_vec(),
            "line 3 is indented with a tab",
        ),
        (
            "kind:\u{a0}x\nspec: y\n".into(),
            "line 1 has a no-break space",
        ),
        (
            b"```yaml\nkind: x\n```\n".to_vec(),
            "line 1 is a Markdown fence",
        ),
        (b"\n".to_vec(), "it is empty"),
        (utf16("\u{feff}\r\n", u16::to_le_bytes), "it is empty"),
        (cut_short, "line 2 is not UTF-16LE text"),
        (
            b"kind: x\nspec: caf\xe9\n".to_vec(),
            "line 2 is not UTF-8 text; save the file as UTF-8",
        ),
        (
            "a: [".repeat(500_000).into_bytes(),
            "nested more than 128 deep",
        ),
        (
            format!("a: {}", r#"["]","#.repeat(500_000)).into_bytes(),
            "nested more than 128 deep",
        ),
        ("{\"a\":".repeat(500_000).into_bytes(), "limit"),
        (
            format!("a0: &a0 x\n{doubling}").into_bytes(),
            "aliases repeat too much",
        ),
    ] {
        for command in ["check", "explain", "status", "adopt"] {
            let ran = plangate(&format!("{command} -f -"), &input);
            ran.assert_one_line_error(cause);
            assert!(
                ran.err.starts_with("error: standard input: "),
                "{}",
                ran.err
            );
        }
    }
    plangate("explain -f -", list([])).assert_one_line_error("hold nothing");
    let misspelled = policy("acorn", json!({"kind": "OperatorPolcy"})).to_string();
    plangate("explain -f dump.yaml -f -", misspelled)
        .assert_one_line_error("kind: must be OperatorPolicy");
    plangate("check -f absent.yaml", "").assert_one_line_error("absent.yaml: No such file");
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(257 << 20).unwrap();
    plangate(&format!("check -f {}", file.path().display()), "")
        .assert_one_line_error("larger than 256 MiB");
}

#[test]
fn a_folder_is_searched_for_the_files_that_matter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    plangate(&format!("check -f {path}"), "").assert_one_line_error("has no .yaml");

    // As a must-gather lays them out: a file for each object, beside much else.
    let namespace = folder
        .path()
        .join("namespaces/operators/operators.coreos.com");
    fs::create_dir_all(&namespace).unwrap();
    let dump = plangate_api::yaml::parse(&data("dump.yaml")).unwrap();
    for (at, object) in dump["items"].as_array().unwrap().iter().enumerate() {
        fs::write(
            namespace.join(format!("{at}.yaml")),
            plangate_api::yaml::print(object).unwrap(),
        )
        .unwrap();
    }
    fs::write(folder.path().join("policies.YML"), data("policies.yaml")).unwrap();
    fs::write(folder.path().join("chart-template.yaml"), "{{ not: yaml").unwrap();
    fs::write(
        folder.path().join("operatorpolicy.log"),
        "OperatorPolicy: [",
    )
    .unwrap();
    std::os::unix::fs::symlink(folder.path(), namespace.join("loop")).unwrap();
    let expected = plangate("explain -f dump.yaml -f policies.yaml", "").out;
    assert_eq!(plangate(&format!("explain -f {path}"), "").out, expected);
}

#[test]
fn without_a_cluster_it_says_so_in_one_line() {
    for command in ["status", "explain -f policies.yaml", "adopt -A"] {
        plangate(command, "").assert_one_line_error("no cluster");
    }
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    let ran = plangate(
        "check -f -",
        policy("acorn", json!({"metadata": {"name": "a\x1b[2J\nb"}})).to_string(),
    );
    assert!(
        ran.out.contains(r"a\u{1b}[2J\nb") && !ran.out.contains('\x1b'),
        "{}",
        ran.out
    );
}
