use plangate_bundle::WebhookEvent::*;

use crate::*;

fn with_webhook(fields: &str) -> [Value; 1] {
    let fields = fields.replace("RULE", "apiGroups: [apps], operations: [CREATE], resources");
    let text = format!("[{{type: MutatingAdmissionWebhook, generateName: hook, {fields}}}]");
    [csv(json!({"webhookDefinitions": parse(&text)}))]
}

#[test]
fn a_webhook_that_intercepts_more_needs_review() {
    let selector = "objectSelector: {matchLabels: {a: b}}";
    for (old, new, expected) in [
        (
            "rules: [{RULE: [a, b]}]",
            "rules: [{RULE: [b]}, {RULE: [a]}]",
            None,
        ),
        ("rules: [{RULE: ['*']}]", "rules: [{RULE: [a]}]", None),
        ("rules: [{RULE: [a/*]}]", "rules: [{RULE: [a/scale]}]", None),
        (
            "rules: [{RULE: ['*']}]",
            "rules: [{RULE: [a/scale]}]",
            Some(RulesAdded),
        ),
        (
            "rules: [{RULE: [a]}]",
            "rules: [{RULE: ['*']}]",
            Some(RulesAdded),
        ),
        (
            "conversionCRDs: [a]",
            "conversionCRDs: [a, b]",
            Some(RulesAdded),
        ),
        ("failurePolicy: Ignore", "", Some(FailsClosed)),
        ("", "failurePolicy: Ignore", None),
        (selector, "", Some(SelectorChanged)),
        ("", selector, None),
    ] {
        let comparison = upgrade(&with_webhook(old), &with_webhook(new));
        let events: Vec<_> = comparison
            .webhook_changes
            .iter()
            .map(|change| change.event)
            .collect();
        assert_eq!(events, expected.as_slice(), "{old} to {new}");
        assert_eq!(classes(&comparison) == "Webhooks", expected.is_some());
    }
}

#[test]
fn an_added_webhook_needs_review_and_a_removed_one_does_not() {
    assert_eq!(
        classes(&upgrade(&[bare_csv()], &with_webhook(""))),
        "Webhooks"
    );
    let removal = upgrade(&with_webhook(""), &[bare_csv()]);
    assert_eq!(removal.webhook_changes[0].event, Removed);
    assert_eq!(classes(&removal), "");
}

#[test]
fn on_a_cluster_the_first_webhook_brings_two_bindings_from_olm() {
    let (old, new) = (installed(&[bare_csv()]), bundle(&with_webhook("")));
    let comparison = compare(&old, &new, Targets::SomeNamespaces);
    assert_eq!(comparison.permissions.outside_roles.len(), 2);
    assert_eq!(classes(&comparison), "Permissions Webhooks");
}
