use plangate_api::review::ReviewClass;

use crate::*;

#[test]
fn three_hundred_permissions_fit_a_screen_with_the_sensitive_ones_first() {
    let verbs = "create,delete,get,list,patch,watch";
    let rules: String = (0..10)
        .map(|n| format!("{verbs} g{n}.io a,b,c,d,e;"))
        .collect();
    let comparison = upgrade(&[bare_csv()], &[csv_with_rules(&rules, "get core secrets")]);
    assert_eq!(comparison.permissions.for_operator.len(), 301);
    let text = comparison.to_text();
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.len() <= 24, "{text}");
    assert_eq!(lines[4], "  namespace: get on secrets (reads Secrets)");
    assert_eq!(
        lines[7],
        "  cluster: create, delete, get, list, patch, watch on a, b, c, d, e in g0.io"
    );

    let excerpt = comparison.summary().review[&ReviewClass::Permissions].to_string();
    assert!(excerpt.starts_with("namespace: get on secrets") && excerpt.ends_with("; and 8 more"));
}

#[test]
fn a_line_never_merges_permissions_that_differ() {
    let rules = "get core pods;get core pods one;list core pods two;get core nodes one";
    let text = upgrade(&[bare_csv()], &[csv_with_rules(rules, "")]).to_text();
    let lines: Vec<_> = text.lines().skip(4).map(str::trim).collect();
    assert_eq!(
        lines,
        [
            "cluster: get on pods",
            "cluster: get on nodes, pods named one",
            "cluster: list on pods named two",
        ]
    );
}

#[test]
fn images_are_paired_by_repository() {
    let with = |images: &[&str]| {
        let images: Vec<_> = images.iter().map(|image| json!({"image": image})).collect();
        [csv(json!({"relatedImages": images}))]
    };
    let digest = format!("a:5000/op@sha256:{}", "0".repeat(64));
    let text = upgrade(
        &with(&["a:5000/op", "b/old:1"]),
        &with(&[&digest, "c/new:2"]),
    )
    .to_text();
    let lines: Vec<_> = text.lines().skip(4).map(str::trim).collect();
    assert_eq!(
        lines,
        [
            "c/new: 2 is added",
            "a:5000/op: latest -> sha256:000000000000",
            "b/old: 1 is removed"
        ]
    );
}

/// An upgrade of every class, with `word` wherever a bundle can put text.
fn worded(word: &str) -> Comparison {
    let (mut old, mut new) = (vec![bare_csv()], Vec::new());
    let (mut rules, mut webhooks) = (Vec::new(), Vec::new());
    for number in 0..20 {
        let name = format!("{number}{word}");
        rules.push(json!({"verbs": ["*", word], "apiGroups": [name], "resources": [word]}));
        webhooks.push(json!({"type": "ConversionWebhook", "generateName": name}));
        for (side, version, schema) in [
            (&mut old, word, json!({"properties": {word: {}}})),
            (&mut new, "v2", json!({"pattern": word})),
        ] {
            let mut crd = crd("v0 v1", &schema);
            crd["metadata"]["name"] = name.clone().into();
            crd["spec"]["versions"][0]["name"] = version.into();
            side.push(crd);
        }
    }
    let mut csv = csv(json!({
        "minKubeVersion": word,
        "relatedImages": [{"image": word}],
        "webhookDefinitions": webhooks,
        "install": {"spec": {"permissions": [{"rules": rules}]}},
    }));
    csv["metadata"]["name"] = word.into();
    new.push(csv);
    upgrade(&old, &new)
}

#[test]
fn a_bundles_text_stays_text() {
    let comparison = worded("\u{1b}[2J\r\n# EVIL` ![EVIL](x) <b>@EVIL\u{202e}\\");
    let (text, markdown) = (comparison.to_text(), comparison.to_markdown());
    for line in text.lines().chain(markdown.lines()) {
        assert!(
            line.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            "{line}"
        );
        assert!(!line.starts_with("# "), "{line}");
    }
    assert!(markdown.contains("EVIL"));
    for line in markdown.lines() {
        let outside_of_code: String = line.split('`').step_by(2).collect();
        assert!(!outside_of_code.contains("EVIL"), "{line}");
    }
}

#[test]
fn a_summary_is_small_whatever_the_bundle() {
    let summary = worded(&"w".repeat(500)).summary();
    assert!(summary.review.keys().eq(&ReviewClass::ALL));
    assert_eq!(summary.failures.len(), 3);
    assert!(json!(summary).to_string().len() < 7 << 10);
}
