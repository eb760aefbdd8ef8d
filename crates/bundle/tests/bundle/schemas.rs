use crate::*;

/// Each as `PATH CAUSE`, joined by `; `.
fn changes(comparison: &Comparison) -> String {
    let lines = comparison
        .schema_changes
        .iter()
        .map(|c| format!("{} {:?}", c.path, c.cause));
    lines.collect::<Vec<_>>().join("; ")
}

/// Each row of the table has columns split by `|`: the old keywords of `.spec`, the new ones, and
/// what is expected. `KEEP` stands for keeping unknown fields, and `x-` for `x-kubernetes-`.
fn each_row(table: &str, check: impl Fn(&str, &Comparison, &str)) {
    for row in table.trim().lines() {
        let long = row
            .replace("KEEP", "x-preserve-unknown-fields: true")
            .replace("x-", "x-kubernetes-");
        let columns: Vec<_> = long.split('|').map(str::trim).collect();
        let [old, new] = [columns[0], columns[1]].map(|keywords| parse(&format!("{{{keywords}}}")));
        check(
            row,
            &field_upgrade("spec", old, new),
            columns.get(2).unwrap_or(&""),
        );
    }
}

#[test]
fn what_can_reject_or_drop_a_value_is_found_once() {
    let table = "
        properties: {a: {properties: {b: {}, c: {}}}} | | .spec.a FieldRemoved
        items: {properties: {a: {}}} | items: {} | .spec[*].a FieldRemoved
        KEEP | | .spec UnknownFieldsDropped
        additionalProperties: {type: string} | properties: {a: {}} | .spec UnknownFieldsDropped
        type: object, properties: {a: {}} | type: string, minLength: 1 | .spec TypeChanged
        type: number | type: integer | .spec TypeChanged
        x-int-or-string: true | type: string | .spec TypeChanged
        KEEP | KEEP, type: object | .spec TypeChanged
        KEEP | additionalProperties: {type: string} | .spec.* TypeChanged
        | required: [a, b] | .spec RequiredAdded
        KEEP | KEEP, x-embedded-resource: true | .spec RequiredAdded
        required: [a], properties: {a: {default: 1}} | required: [a], properties: {a: {}} \
            | .spec.a RequiredDefaultRemoved
        type: string, nullable: true | type: string | .spec NoLongerNullable
        | enum: [a] | .spec EnumNarrowed
        enum: [a, b] | enum: [a, c] | .spec EnumNarrowed
        minimum: 1, maximum: 9 | minimum: 2, maximum: 8 | .spec BoundTightened
        minimum: 1 | minimum: 1, exclusiveMinimum: true | .spec BoundTightened
        maximum: 1 | maximum: 1, exclusiveMaximum: true | .spec BoundTightened
        multipleOf: 2 | multipleOf: 4 | .spec BoundTightened
        maxItems: 3 | maxItems: 2 | .spec BoundTightened
        additionalProperties: {} | additionalProperties: {minLength: 1} | .spec.* BoundTightened
        | pattern: a, maxLength: 9 | .spec BoundTightened; .spec PatternAdded
        pattern: a | pattern: b | .spec PatternChanged
        format: int64 | format: int32 | .spec FormatChanged
        | oneOf: [{required: [a]}] | .spec AlternativesChanged
        anyOf: [{minimum: 1}, {maximum: 0}] | anyOf: [{minimum: 1}] | .spec AlternativesChanged
        | allOf: [{minimum: 1}], not: {minimum: 5} | .spec AlternativesChanged
        | x-list-type: set | .spec ListKeysAdded
        x-list-type: map, x-list-map-keys: [a, b] | x-list-type: map, x-list-map-keys: [a] \
            | .spec ListKeysAdded
        | x-validations: [{rule: self > 1}] | .spec CelRuleAdded
    ";
    each_row(table, |row, comparison, expected| {
        assert_eq!(changes(comparison), expected, "{row}");
        assert_eq!(classes(comparison), "CRDSchemas", "{row}");
    });
}

#[test]
fn prose_order_and_loosening_are_not_reported() {
    let table = "
        description: a, title: a, example: a | description: b, x-map-type: atomic
        additionalProperties: {description: a} | additionalProperties: {description: b}
        required: [a, b], enum: [1.0, 2] | required: [b, a], enum: [2, 1]
        oneOf: [{required: [a]}, {required: [b]}] | oneOf: [{required: [b]}, {required: [a]}]
        anyOf: [{minimum: 1}] | anyOf: [{minimum: 1}, {maximum: 0}]
        allOf: [{minimum: 1}, {maximum: 5}], not: {} | allOf: [{minimum: 1}]
        type: integer, format: int32 | type: number, format: double, nullable: true
        type: string | x-int-or-string: true, anyOf: [{type: integer}, {type: string}]
        type: object, properties: {a: {}} | KEEP
        properties: {a: {type: string}} | additionalProperties: {type: string}
        | properties: {a: {required: [b], minProperties: 1}}
        enum: [a], required: [a], pattern: a | enum: [a, b], required: null
        minimum: 2, maxLength: 1, multipleOf: 4 | minimum: 1, maxLength: 2, multipleOf: 2
        minimum: 1, exclusiveMinimum: true | minimum: 1, minItems: 0
        | default: {}, x-list-type: atomic
        x-list-type: map, x-list-map-keys: [a] | x-list-type: map, x-list-map-keys: [b, a]
        x-validations: [{rule: a > 1}, {rule: b}] | x-validations: [{rule: a  > 1, message: m}]
    ";
    each_row(table, |row, comparison, _| {
        assert_eq!(changes(comparison), "", "{row}");
        assert!(comparison.versions_to_validate.is_empty(), "{row}");
    });
}

#[test]
fn what_only_existing_objects_can_show_is_left_to_them() {
    let table = "
        | required: [a], properties: {a: {default: 1}}
        KEEP | KEEP, properties: {a: {type: string}}
    ";
    each_row(table, |row, comparison, _| {
        assert_eq!(changes(comparison), "", "{row}");
        assert_eq!(comparison.versions_to_validate.len(), 1, "{row}");
    });
}

#[test]
fn a_changed_default_is_shown_and_needs_no_review() {
    let comparison = field_upgrade("spec", json!({"default": 1}), json!({"default": 2}));
    assert_eq!(changes(&comparison), ".spec DefaultChanged");
    assert_eq!(classes(&comparison), "");
}

#[test]
fn a_change_to_the_status_needs_review_only_if_it_can_stop_olm() {
    let old = || json!({"properties": {"a": {}}});
    let removal = field_upgrade("status", old(), json!({}));
    assert_eq!(changes(&removal), ".status.a FieldRemoved");
    assert_eq!(classes(&removal), "");
    assert_eq!(
        classes(&field_upgrade("statuses", old(), json!({}))),
        "CRDSchemas"
    );
    assert_eq!(
        classes(&field_upgrade(
            "status",
            json!({}),
            json!({"required": ["a"]})
        )),
        "CRDSchemas"
    );
}

#[test]
fn a_field_is_not_mistaken_for_the_keyword_of_its_name() {
    let comparison = field_upgrade(
        "spec",
        json!({"properties": {"description": {}}}),
        json!({}),
    );
    assert_eq!(changes(&comparison), ".spec.description FieldRemoved");
}
