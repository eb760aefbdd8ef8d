//! `plangate history` on a dump.

use serde_json::Value;

use crate::{data, plangate};

#[test]
fn format_1_opens_whole_and_the_note_of_an_approval_is_no_record() {
    let stored = plangate_api::yaml::parse(&data("history.yaml")).unwrap();
    let records = ["000001", "000002", "000003"].map(|key| stored["data"][key].as_str().unwrap());
    let records = records.map(|text| serde_json::from_str::<Value>(text).unwrap());
    let ran = plangate("history -f history.yaml -o json", "");
    assert_eq!((ran.status, ran.json()), (0, Value::from(records)));
}

#[test]
fn a_package_or_a_namespace_narrows_it() {
    for (arguments, records) in [
        ("acorn", 3),
        ("birch", 0),
        ("-n operators", 3),
        ("-n other", 0),
    ] {
        let ran = plangate(&format!("history {arguments} -f history.yaml -o json"), "");
        assert_eq!(ran.json().as_array().unwrap().len(), records, "{arguments}");
    }
}

#[test]
fn what_cannot_be_read_is_said() {
    let damaged = data("history.yaml").replacen("\"approvedBy\"", "\"approved", 1);
    let ran = plangate("history -f - -o json", damaged);
    assert_eq!(ran.json().as_array().unwrap().len(), 2);
    assert!(ran.err.contains("record 1 of ConfigMap"), "{}", ran.err);
    plangate("history -f dump.yaml", "").assert_one_line_error("no ConfigMap with the label");
}
