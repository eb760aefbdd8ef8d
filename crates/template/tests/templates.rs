//! Templates: what they render to, what they may not do, and what they may not reveal.

use std::sync::Arc;
use std::time::Duration;

use plangate_template::{
    Answer, Error, LookupError, Lookups, Query, Rendered, Secrets, check, has_template, render,
};
use serde_json::{Value, json};

struct Cluster;

impl Lookups for Cluster {
    fn get(&self, query: &Query) -> Answer {
        let node = |name: &str, roles: &[&str]| {
            let labels: Value = roles
                .iter()
                .map(|role| (format!("node-role.kubernetes.io/{role}"), ""))
                .collect();
            json!({"metadata": {"name": name, "labels": labels}})
        };
        let objects = match (
            query.kind.as_str(),
            query.name.as_deref().unwrap_or_default(),
            query.selector.as_deref().unwrap_or_default(),
        ) {
            ("ConfigMap", "slow", _) => return Answer::Pending,
            ("ConfigMap", "stalled", _) => {
                std::thread::sleep(Duration::from_millis(1100));
                vec![json!({})]
            }
            ("ConfigMap", "", "size=large") => vec![json!({"data": {"a": "b"}}); 5000],
            ("ConfigMap", "", "size=huge") => return Answer::Failed(LookupError::TooLarge),
            ("ConfigMap", "", "size=last") => return Answer::Failed(LookupError::OverBudget),
            ("Pod", ..) => return Answer::Failed(LookupError::Forbidden),
            ("ConfigMap", "settings", _) => {
                vec![json!({"data": {"minor": "10", "text": "it's\n  \"a\": b"}})]
            }
            ("Secret", "token", _) => vec![json!({"data": {"key": "aHVudGVyMg=="}})],
            ("ClusterClaim", "product", _) => vec![json!({"spec": {"value": "ROSA"}})],
            ("Node", "", "node-role.kubernetes.io/infra") => {
                vec![
                    node("a", &["infra", "worker"]),
                    node("b", &["infra", "master"]),
                ]
            }
            ("Node", "", "node-role.kubernetes.io/master") => vec![node("b", &["infra", "master"])],
            ("Node", "", "zone=a,gpu") => vec![node("c", &[])],
            _ => vec![],
        };
        Answer::found(&objects)
    }
}

fn try_render(value: &Value, secrets: Secrets) -> Result<Rendered, Error> {
    render(
        "config",
        value,
        &(Arc::new(Cluster) as Arc<dyn Lookups>),
        secrets,
    )
}

fn rendered(value: Value) -> Value {
    try_render(&value, Secrets::Allowed)
        .unwrap_or_else(|error| panic!("{value}: {error:?}"))
        .value
}

fn failure(text: &str) -> String {
    match try_render(&json!({"a": text}), Secrets::Allowed) {
        Err(Error::Failed(cause) | Error::TimedOut(cause)) => cause,
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn each_function_gives_what_go_gives() {
    for (action, expected) in [
        (r#"fromConfigMap "ns" "settings" "minor""#, "10"),
        (r#"fromConfigMap "ns" "settings" "absent""#, ""),
        (r#"fromSecret "ns" "token" "key""#, "aHVudGVyMg=="),
        (r#"fromSecret "ns" "token" "key" | base64dec"#, "hunter2"),
        (
            r#"copySecretData "ns" "token""#,
            r#"{"key":"aHVudGVyMg=="}"#,
        ),
        (r#"fromClusterClaim "product" | lower"#, "rosa"),
        (r#"lookupClusterClaim "absent" | default "none""#, "none"),
        (
            r#"(lookup "v1" "ConfigMap" "ns" "absent").data.key"#,
            "<no value>",
        ),
        (
            r#"(lookup "v1" "ConfigMap" "ns" "absent").data.key | default "x""#,
            "x",
        ),
        (
            r#"eq "x" (lookup "v1" "ConfigMap" "ns" "absent").data.key"#,
            "false",
        ),
        (
            r#"len (lookup "v1" "Node" "" "" "zone=a" "gpu").items"#,
            "1",
        ),
        (
            r#"range (getNodesWithExactRoles "infra").items }}{{ .metadata.name }}{{ end"#,
            "a",
        ),
        (r#"hasNodesWithExactRoles "master" | ternary "y" "n""#, "n"),
        (
            r#"list (toInt "7") (toInt "x") (toInt 2.9) (atoi "-3") (toBool "T") (toBool "yes")"#,
            "[7 0 2 -3 true false]",
        ),
        (r#"b64enc "hi""#, "aGk="),
        (
            r#"dict "b" (list 1 "<") "a" nil | toJson"#,
            r#"{"a":null,"b":[1,"\u003c"]}"#,
        ),
        (r#"dict "b" "<" | toRawJSON"#, r#"{"b":"<"}"#),
        (
            r#"(fromJson "{\"a\": 2}").a }} {{ fromJson "{" | empty"#,
            "2 true",
        ),
        (r#"fromYaml "b: [1]\na: x" | toYaml"#, "a: x\nb:\n- 1"),
        (
            r#"dig "a" "b" "no" (dict "a" (dict "b" 1)) }} {{ dig "a" "c" "no" (dict "a" (dict))"#,
            "1 no",
        ),
        (
            r#"hasKey (dict "a" 1) "a" }} {{ get (dict) "a" | quote"#,
            "true \"\"",
        ),
        (r#"splitList "." "4.14.2" | join "-""#, "4-14-2"),
        (
            r#"splitList "" "ab" | last }}{{ first (append (list) 1) }}{{ has 2 (list 1 2)"#,
            "b1true",
        ),
        (
            r#"" Ab " | trim | upper | replace "B" "c" | trimPrefix "A" | trimSuffix "x""#,
            "c",
        ),
        (
            r#"and (contains "b" "abc") (hasPrefix "a" "abc") (hasSuffix "c" "abc")"#,
            "true",
        ),
        (
            r#"coalesce 0 "" "x" }}{{ toString 1 }}{{ empty 0"#,
            "x1true",
        ),
        (r#"printf "%s-%03d" "a" 7"#, "a-007"),
        (r#"print "\u00e9 and more" `\d`"#, "é and more\\d"),
        (r#"or true (fail "never")"#, "true"),
        (r#""a\nb" | indent 2"#, "a\n  b"),
        (r#""}}\\" }}{{ `"` }}{{/* it's }} */}}{{ '"'"#, "}}\\\"34"),
        (
            r#"with "" }}a{{ else with 0 }}b{{- else with "c" -}} {{ . }}{{ else }}d{{ end"#,
            "c",
        ),
        (
            r#"range $i, $x := list "a" "b" -}} {{ $i }}{{ $x }} {{- end"#,
            "0a1b",
        ),
        (
            r#"define "twice" }}{{ . }}{{ . }}{{ end }}{{ template "twice" "a""#,
            "aa",
        ),
    ] {
        assert_eq!(
            rendered(json!([format!("{{{{ {action} }}}}")])),
            json!([expected]),
            "{action}"
        );
    }
}

#[test]
fn a_templated_string_stays_one_string_whatever_it_renders_to() {
    let value = json!({
        "channel": r#"4.{{ fromConfigMap "ns" "settings" "minor" }}"#,
        "list": ["{{ 1 | toInt }}", "{{ if false }}x{{ end }}", "{{ 1 }}{", "as it is }}", 3, null],
        "text": r#"{{ fromConfigMap "ns" "settings" "text" }}"#,
        r#"role/{{ hasNodesWithExactRoles "infra" | ternary "infra" "worker" }}"#: "",
    });
    let list = json!(["1", "", "1{", "as it is }}", 3, null]);
    assert_eq!(
        rendered(value),
        json!({"channel": "4.10", "list": list, "text": "it's\n  \"a\": b", "role/infra": ""})
    );
}

#[test]
fn a_map_value_that_asks_for_a_type_is_read_as_yaml() {
    let value = json!({
        "a": r#"{{ "6" | toInt }}"#,
        "b": r#"{{- "true" | toBool }}"#,
        "c": r#"{{ "[x, y]" | toLiteral }}"#,
        "d": r#"{{ copySecretData "ns" "token" }}"#,
        "e": r#"v{{ "6" | toInt }}"#,
        "f": r#"{{ "| toInt" }}"#,
    });
    let expected = json!({
        "a": 6,
        "b": true,
        "c": ["x", "y"],
        "d": {"key": "aHVudGVyMg=="},
        "e": "v6",
        "f": "| toInt",
    });
    assert_eq!(rendered(value), expected);
    let whole = concat!(
        r#"{{ if eq "ROSA" (fromClusterClaim "product") }}{"env":[] }"#,
        r#"{{ else }}{{ "{}" | toLiteral }}{{ end }}"#,
    );
    assert_eq!(rendered(json!(whole)), json!({"env": []}));
}

#[test]
fn the_strings_of_a_field_share_variables_and_blocks() {
    assert_eq!(
        rendered(json!({"a": "{{ $x := 1 }}", "b": "{{ $x }}"})),
        json!({"a": "", "b": "1"})
    );
    assert_eq!(
        rendered(json!(["{{ range 2 }}v{{ . }}", "{{ end }}"])),
        json!(["v0", "v1", ""])
    );
}

#[test]
fn indentation_that_lines_up_with_the_yaml_is_not_part_of_the_value() {
    let lines =
        |function: &str| json!({"a": format!("pem:\n  {{{{ \"x\\ny\" | {function} }}}}\n")});
    assert_eq!(
        rendered(lines("autoindent")),
        json!({"a": "pem:\n  x\n  y\n"})
    );
    assert_eq!(
        rendered(lines("indent 6")),
        json!({"a": "pem:\n  x\n  y\n"})
    );
}

#[test]
fn a_failure_names_the_string_and_the_cause() {
    for (text, cause) in [
        (
            r#"{{ fromConfigmap "a" "b" "c" }}"#,
            r#"unknown function "fromConfigmap"; did you mean "fromConfigMap"?"#,
        ),
        (r#"{{ env "HOME" }}"#, r#"unknown function "env""#),
        ("{{ endString }}", "unknown function"),
        ("{{hub .ManagedClusterName hub}}", "hub template"),
        ("{{ print 'ab' }}", "double quotes"),
        ("{{ 1", "has no }}"),
        ("{{ end }}", "nothing to end"),
        ("x\n{{ $x }}", "$x"),
        (
            r#"{{ fromConfigMap "ns" "absent" "k" }}"#,
            r#"ConfigMap "absent" does not exist in namespace "ns""#,
        ),
        (
            r#"{{ fromConfigMap "" "settings" "k" }}"#,
            "an argument is empty",
        ),
        (
            r#"{{ fromClusterClaim "absent" }}"#,
            r#"ClusterClaim "absent" does not exist"#,
        ),
        (
            r#"{{ lookup "v1" "Pod" "ns" "p" }}"#,
            r#"forbidden; grant plangate list and watch on the kind "Pod""#,
        ),
        (r#"{{ lower 1 }}"#, "lower: expected a string, not a number"),
        (r#"{{ b64dec "!" }}"#, "not base64"),
        (r#"{{ "a\nb" | toLiteral }}"#, "one line"),
        (r#"{{ "[" | toLiteral }}"#, "not usable as YAML"),
    ] {
        let failure = failure(text);
        assert!(
            failure.starts_with("config.a: ") && failure.contains(cause),
            "{text}: {failure}"
        );
    }
}

#[test]
fn checking_parses_and_runs_nothing() {
    assert_eq!(check(&json!([r#"{{ fail "at run time" }}"#])), Ok(()));
    assert_eq!(
        check(&json!({"a": ["{{ 1 }}", "{{ nope }}"]})),
        Err(r#"a[1]: unknown function "nope""#.into())
    );
    assert!(
        check(&json!("{{ if 1 }}"))
            .unwrap_err()
            .contains("has no {{ end }}")
    );
    assert!(has_template(&json!({"a": [{"{{": 1}]})) && !has_template(&json!({"a": {"b": "{ {"}})));
}

#[test]
fn an_unanswered_look_up_is_no_failure() {
    assert_eq!(
        try_render(
            &json!(r#"{{ fromConfigMap "ns" "slow" "k" }}"#),
            Secrets::Allowed
        ),
        Err(Error::Pending)
    );
}

#[test]
fn secrets_are_read_only_where_allowed_and_the_result_says_so() {
    for action in [
        r#"fromSecret "ns" "token" "key""#,
        r#"copySecretData "ns" "token""#,
        r#"lookup "v1" "Secret" "ns" "token""#,
    ] {
        let value = json!([format!("{{{{ {action} }}}}")]);
        assert!(try_render(&value, Secrets::Allowed).unwrap().read_secret);
        let refusal = try_render(&value, Secrets::Refused);
        let Err(Error::Failed(cause)) = refusal else {
            panic!("{action}: {refusal:?}")
        };
        assert!(cause.contains("only subscription.config"), "{action}");
    }
    assert!(
        !try_render(&json!("{{ 1 }}"), Secrets::Allowed)
            .unwrap()
            .read_secret
    );
    assert!(
        failure(r#"{{ fromSecret "ns" "absent" "key" }}"#)
            .contains(r#"Secret "absent" does not exist"#)
    );
}

#[test]
fn no_failure_repeats_anything_from_a_secret() {
    for action in [
        "fail $s",
        "range $s }}{{ end",
        "lt $s 1",
        r#"fromConfigMap "ns" $s "k""#,
        r#"lookup $s "Pod" "ns" "p""#,
        r#"printf "{%s: 1, %[1]s: 2}" $s | toLiteral"#,
    ] {
        let failure = failure(&format!(
            r#"{{{{ $s := fromSecret "ns" "token" "key" | b64dec }}}}{{{{ {action} }}}}"#
        ));
        assert!(
            failure.contains("since a Secret was read") && !failure.contains("hunter"),
            "{action}: {failure}"
        );
    }
}

#[test]
fn a_template_that_would_cost_too_much_is_stopped() {
    let growing = |step: &str| {
        format!(r#"{{{{ $x := "ab" }}}}{{{{ range 60 }}}}{{{{ $x = {step} }}}}{{{{ end }}}}"#)
    };
    let aliases: String = (1..40)
        .map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let big = r#"(printf "%100000s" "")"#;
    for (text, cause) in [
        (
            format!("{{{{ 1 }}}}{}", "x".repeat(70_000)),
            "may hold 64 KiB",
        ),
        ("{{ range 10001 }}{{ end }}".into(), "10000 iterations"),
        (
            "{{ range 200 }}{{ range 200 }}{{ end }}{{ end }}".into(),
            "10000 iterations",
        ),
        (
            format!("{{{{ range 3 }}}}{{{{ {big} }}}}{{{{ end }}}}"),
            "larger than 256 KiB",
        ),
        (growing("print $x $x"), "256 KiB"),
        (growing(r#"replace "" $x $x"#), "256 KiB"),
        (growing("list $x $x"), "that this template has for it"),
        (
            growing(r#"dict "a" $x "b" $x"#),
            "that this template has for it",
        ),
        (growing("list $x"), "nested more than 32 deep"),
        (r#"{{ printf "%999999d" 1 }}"#.into(), "256 KiB"),
        (r#"{{ printf "%*d" 999999 1 }}"#.into(), "256 KiB"),
        (
            format!(r#"{{{{ printf "%[1]s%[1]s%[1]s" {big} }}}}"#),
            "256 KiB",
        ),
        (format!("{{{{ join {big} (list 1 2 3 4) }}}}"), "256 KiB"),
        (r#"{{ indent 9999999999 "a" }}"#.into(), "256 KiB"),
        (
            format!("{{{{ $x := {big} }}}}{{{{ eq{} }}}}", " $x".repeat(1000)),
            "that this template has for it",
        ),
        (
            format!(
                "{{{{ $x := `{}` }}}}{{{{ eq{} }}}}",
                "x".repeat(30_000),
                " $x".repeat(9000)
            ),
            "too many variables",
        ),
        (
            format!("{{{{ fromYaml `- &a0 x\n{aliases}` }}}}"),
            "aliases repeat too much",
        ),
        (
            format!("{{{{ fromYaml `{}` }}}}", "[".repeat(9000)),
            "more than 64 deep",
        ),
        (
            format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000)),
            "parentheses are nested",
        ),
        ("{{ if 1 }}".repeat(3000), "blocks are nested"),
        (
            format!(
                "{{{{ if 0 }}}}{}{{{{ end }}}}",
                "{{ else if 0 }}".repeat(3000)
            ),
            "blocks are nested",
        ),
        (
            r#"{{ range 33 }}{{ lookupClusterClaim (print .) }}{{ end }}"#.into(),
            "32 different look-ups",
        ),
    ] {
        let failure = failure(&text);
        // On a busy machine the clock may stop it first.
        assert!(
            failure.contains(cause) || failure.contains("did not finish"),
            "{cause}: {failure}"
        );
    }
}

#[test]
fn a_listing_that_is_too_large_is_refused_with_the_limit() {
    // Each variable leaves less room for one value.
    let variables = "{{ $x := 1 }}".repeat(20);
    for (size, cause) in [
        ("large", "KiB that this template has for it"),
        ("huge", "more than 4 MiB; narrow it by name or label"),
        ("last", "all policies together find more than 32 MiB"),
    ] {
        let listing = format!(r#"(lookup "v1" "ConfigMap" "" "" "size={size}").items"#);
        let failure = failure(&format!("{variables}{{{{ len {listing} }}}}"));
        assert!(
            failure.starts_with("config.a: lookup: ") && failure.contains(cause),
            "{size}: {failure}"
        );
    }
}

#[test]
fn running_out_of_time_is_told_apart_from_other_failures() {
    let value = json!({"a": r#"{{ fromConfigMap "ns" "stalled" "k" }}{{ lower "A" }}"#});
    let outcome = try_render(&value, Secrets::Allowed);
    assert!(
        matches!(&outcome, Err(Error::TimedOut(cause)) if cause.contains("did not finish")),
        "{outcome:?}"
    );
}

#[test]
fn the_deepest_templates_fit_in_a_small_stack() {
    let call = format!("{{{{ $x := {}1{} }}}}", "(list ".repeat(16), ")".repeat(16));
    let nested = |depth: usize, body: &str| {
        "{{ range 1 }}".repeat(depth) + body + &"{{ end }}".repeat(depth)
    };
    let deepest = nested(40, &call);
    let body = nested(9, &format!(r#"{call}{{{{ template "r" }}}}"#));
    let recursive = format!(r#"{{{{ define "r" }}}}{body}{{{{ end }}}}{{{{ template "r" }}}}"#);
    let work = move || {
        assert_eq!(rendered(json!(deepest)), json!(""));
        assert!(
            failure(&recursive).contains("nesting depth"),
            "{}",
            failure(&recursive)
        );
    };
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}
