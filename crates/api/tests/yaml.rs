//! How YAML is read, and how it is refused.

use plangate_api::yaml::{parse, parse_all, print};
use serde_json::{Value, json};

/// Files are read on the main thread. Unoptimized, the deepest need more than a test's stack.
fn parse_file(text: &str) -> Result<Vec<Value>, String> {
    let read = || parse_all(text).map_err(|error| error.to_string());
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, read).unwrap().join().unwrap())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    for text in [
        "a: {x: 1, y: b}",
        "\u{feff}a:\r\n  x: 1 # one\r\n  y: b\r\n",
        "---\n# nothing\n---\na: {x: 1, y: b}\n...\n---\n",
        "a: {<<: [{x: 1}, {x: 2, y: c}], y: b}",
        "a: {<<: {<<: {x: 1, y: c}, y: b}}",
        "a: {\n  x: 1,\n  y: b,\n}",
        r#"{"a": {"x": 1, "y": "b"}}"#,
    ] {
        assert_eq!(
            parse_all(text).unwrap(),
            [json!({"a": {"x": 1, "y": "b"}})],
            "{text}"
        );
    }
    assert_eq!(parse("").unwrap(), Value::Null);
}

#[test]
fn an_alias_stands_for_the_last_anchor_of_its_name() {
    for (text, expected) in [
        ("- &a {1: 4.10}\n- <<: *a", json!([{"1": 4.1}, {"1": 4.1}])),
        (
            "[&a [&b [1], *b], *a, *b]",
            json!([[[1], [1]], [[1], [1]], [1]]),
        ),
        ("[&a [&b 1], &b 2, *a, *b]", json!([[1], 2, [1], 2])),
        (
            "[{&a k: 1}, *a, {*a : 2}]",
            json!([{"k": 1}, "k", {"k": 2}]),
        ),
    ] {
        assert_eq!(parse(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn unquoted_text_has_the_type_that_it_looks_like() {
    let read = parse(
        "[~, True, -7, +7, 0x1F, 0o17, 4.10, 1e3, 007, 1.2.3, 22:00, inf, '7', !!str 7, !!int '7']",
    );
    assert_eq!(
        read.unwrap(),
        json!([
            null, true, -7, 7, 31, 15, 4.1, 1e3, "007", "1.2.3", "22:00", "inf", "7", "7", 7
        ])
    );
    assert_eq!(
        parse_all("on: [yes, 'no', \"on\", Off]").unwrap(),
        [json!({"on": [true, "no", "on", false]})]
    );
    assert_eq!(parse("- no").unwrap(), json!(["no"]));
}

#[test]
fn what_is_ambiguous_is_refused_with_the_cause() {
    for (text, cause) in [
        ("a: 1\na: 2", "\"a\" is repeated at line 2"),
        ("a: !=1.5.2", "must be quoted"),
        ("a: ! 1.5.2", "must be quoted"),
        ("a: [1, &b ! 1.5.2]", "must be quoted"),
        ("a: *.x", "must be quoted"),
        ("a: {{ .Name }}", "must be quoted"),
        ("a: .inf", "that JSON can hold"),
        ("a: {<<: 1}", "can only merge maps"),
        ("a: 1\nb: [", "line 2"),
        ("a: 1\n---\nb: 2", "more than one document"),
        ("&a [*a]", "inside what it names"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn an_exclamation_mark_inside_a_value_is_text() {
    assert_eq!(
        parse_all("a: '! 1.5.2'\nb: 1.x ! 1.5.2 # ! c\nc: |\n  ! true\n").unwrap(),
        [json!({"a": "! 1.5.2", "b": "1.x ! 1.5.2", "c": "! true\n"})]
    );
}

#[test]
fn no_error_quotes_a_value() {
    for value in [
        "!hunter2",
        "*hunter2",
        "!!int hunter2",
        "!hunter2!a b",
        "[hunter2",
        "\"hunter2",
        "{[hunter2]: 1}",
        "hunter2: b",
        ".inf",
    ] {
        let error = parse(&format!("password: {value}")).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(
            shown.contains("at line") && !shown.contains("hunter") && !shown.contains(".inf"),
            "{shown}"
        );
    }
}

/// The error's place shows that the rest of the text was not read.
#[test]
fn what_is_past_a_limit_is_refused_where_it_passes_it() {
    let doubling: String = (1..40)
        .map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(100), "]".repeat(100));
    let deep = [
        "[",
        "- ",
        "{a: ",
        "[\"]\",",
        "['}',",
        "[ #]\n",
        "[\"\n- \",",
    ]
    .map(|level| level.repeat(1_000_000));
    let mut cases = Vec::from(deep.map(|text| (text, "more than 128 deep")));
    cases.extend([
        (
            format!("- &a {}\n- {}", nested("1"), nested("*a")),
            "more than 128 deep",
        ),
        (format!("- &a0 x\n{doubling}"), "aliases repeat too much"),
        (
            format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000)),
            "aliases repeat too much",
        ),
        (
            format!(
                "- &a [{}]\n- [{}]\n---\n",
                "1,".repeat(300),
                "*a,".repeat(100)
            )
            .repeat(9),
            "aliases repeat too much",
        ),
        (
            format!("- [{}]\n", "&a 1,".repeat(100)).repeat(101),
            "more than 10000 anchors",
        ),
    ]);
    for (text, cause) in cases {
        let error = parse_file(&(text + &"\n- more".repeat(5000))).unwrap_err();
        let place = error
            .split(' ')
            .filter_map(|word| word.parse::<usize>().ok())
            .rev()
            .take(2)
            .max();
        assert!(
            error.contains(cause) && place < Some(2000),
            "{cause}: {error}"
        );
    }
}

#[test]
fn what_is_within_the_limits_is_read() {
    let maps = |depth: usize| "{a: ".repeat(depth) + &"}".repeat(depth);
    assert!(parse_file(&maps(128)).is_ok());
    assert!(parse(&maps(64)).is_ok() && parse(&maps(65)).is_err());
    // The library's default limits are lower than each of these.
    assert_eq!(parse_all(&"---\na: 1\n".repeat(2000)).unwrap().len(), 2000);
    assert!(parse(&"- []\n".repeat(500_001)).is_ok());
    assert!(parse(&format!("- &a {{b: 1}}\n{}", "- <<: *a\n".repeat(10_001))).is_ok());
    assert!(parse(&format!("- &a [{}]\n- *a", "1,".repeat(99_999))).is_ok());
    assert!(parse(&"- a share in [0, 1)\n".repeat(5000)).is_ok());
}

#[test]
fn any_text_is_read_without_a_panic_and_survives_printing() {
    let characters = "a\n[]{},\"'|>#!:\t\\%\ré-01x.e".split_inclusive(|_| true);
    let pieces: Vec<_> = characters
        .chain([
            "b: ", "- ", "  ", "&x ", "*x", "!!str ", "? ", "---", "on", "oN", "<<",
        ])
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..10))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        for value in parse_all(&text)
            .unwrap_or_default()
            .into_iter()
            .chain([json!([text])])
        {
            assert_eq!(
                parse_all(&print(&value).unwrap()).unwrap(),
                [value],
                "{text:?}"
            );
        }
    }
}

#[test]
fn a_hash_that_looks_like_a_huge_number_stays_text() {
    let text = "é: 12e4567\nb: [&a 9E999, *a, 1e3]\n---\nc: 12e4567 # note\n";
    assert_eq!(
        parse_all(text).unwrap(),
        [
            json!({"é": "12e4567", "b": ["9E999", "9E999", 1000.0]}),
            json!({"c": "12e4567"})
        ]
    );
    assert!(parse_all("a: .inf").is_err());
}
