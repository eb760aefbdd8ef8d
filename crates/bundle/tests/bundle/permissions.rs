use plangate_bundle::Sensitivity::{self, *};

use crate::*;

/// Each as `SCOPE VERB RESOURCE NAME`, joined by `; `.
fn added(comparison: &Comparison) -> String {
    let mut lines = Vec::new();
    for permission in &comparison.permissions.for_operator {
        let json = json!(permission);
        let words = ["scope", "verb", "resource", "name"].map(|key| json[key].as_str().unwrap());
        lines.push(words.join(" ").replace("  ", " ").trim().to_owned());
    }
    lines.join("; ")
}

fn sensitive(comparison: &Comparison) -> Vec<Sensitivity> {
    comparison.permissions.sensitive.iter().copied().collect()
}

#[test]
fn a_permission_is_added_unless_an_old_rule_covers_it() {
    for (old, new, expected) in [
        ("get,list core pods", "list core pods;get core pods", ""),
        ("get core pods", "get,list core pods", "cluster list pods"),
        (
            "get core pods;list core nodes",
            "list core pods",
            "cluster list pods",
        ),
        ("get apps jobs", "get batch jobs", "cluster get jobs"),
        ("* * *", "get core pods/log one", ""),
        ("get,list core pods", "* core pods", "cluster * pods"),
        ("get core pods", "get core pods/log", "cluster get pods/log"),
        ("get core */log", "get core pods/log", ""),
        (
            "get core pods/*",
            "get core pods/log",
            "cluster get pods/log",
        ),
        (
            "get core pods one",
            "get core pods one,two",
            "cluster get pods two",
        ),
        ("get core pods one", "get core pods", "cluster get pods"),
        (
            "get core pods *",
            "get core pods one",
            "cluster get pods one",
        ),
        ("get /a*", "get /a,/a/b,/a/*,/b", "cluster get /b"),
        ("* * *", "get /metrics", "cluster get /metrics"),
    ] {
        let comparison = upgrade(&[csv_with_rules(old, "")], &[csv_with_rules(new, "")]);
        assert_eq!(added(&comparison), expected, "{old} to {new}");
        assert_eq!(
            classes(&comparison).contains("Permissions"),
            !expected.is_empty()
        );
    }
}

#[test]
fn the_cluster_covers_a_namespace_and_not_the_reverse() {
    let wide = [csv_with_rules("get core pods", "")];
    let narrow = [csv_with_rules("", "get core pods")];
    assert_eq!(added(&upgrade(&wide, &narrow)), "");
    assert_eq!(added(&upgrade(&narrow, &wide)), "cluster get pods");
}

#[test]
fn in_all_namespaces_olm_grants_permissions_cluster_wide_and_adds_namespaces() {
    let all = Targets::of(&[String::new()]);
    let wide = bundle(&[csv_with_rules("get core pods", "")]);
    let narrow = bundle(&[csv_with_rules("", "get core pods")]);
    let both = bundle(&[csv_with_rules("get core pods", "get core pods")]);
    assert_eq!(added(&compare(&narrow, &wide, all)), "");
    assert_eq!(added(&compare(&wide, &both, all)), "");
    assert_eq!(
        added(&compare(&bundle(&[bare_csv()]), &narrow, all)),
        "cluster get namespaces; cluster list namespaces; cluster watch namespaces; \
         cluster get pods"
    );
}

#[test]
fn a_shipped_role_counts_when_it_is_bound_and_at_the_scope_of_the_binding() {
    let reader = role("ClusterRole", "reader", "get core pods");
    let bound = |kind| {
        [
            bare_csv(),
            reader.clone(),
            binding(kind, "reader", "ServiceAccount/other"),
        ]
    };
    assert_eq!(
        classes(&upgrade(&[bare_csv()], &[bare_csv(), reader.clone()])),
        ""
    );
    assert_eq!(
        added(&upgrade(&[bare_csv()], &bound("RoleBinding"))),
        "namespace get pods"
    );
    assert_eq!(
        added(&upgrade(&[bare_csv()], &bound("ClusterRoleBinding"))),
        "cluster get pods"
    );

    let in_csv = [csv_with_rules("get core pods", "")];
    assert_eq!(added(&upgrade(&bound("ClusterRoleBinding"), &in_csv)), "");
    assert_eq!(added(&upgrade(&in_csv, &bound("ClusterRoleBinding"))), "");
}

#[test]
fn a_grant_to_a_group_or_through_aggregation_needs_review_too() {
    let reader = role("ClusterRole", "reader", "get core secrets");
    let mut aggregated = reader.clone();
    aggregated["metadata"]["labels"] =
        json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    let to_all = binding(
        "ClusterRoleBinding",
        "reader",
        "Group/system:serviceaccounts",
    );
    for new in [
        vec![bare_csv(), aggregated],
        vec![bare_csv(), reader, to_all],
    ] {
        let comparison = upgrade(&[csv_with_rules("* * *", "")], &new);
        assert_eq!(added(&comparison), "");
        assert_eq!(classes(&comparison), "SensitivePermissions Permissions");
        assert_eq!(classes(&upgrade(&new, &new)), "");
    }
}

#[test]
fn a_new_binding_to_an_outside_role_is_sensitive_unless_the_role_is_known() {
    for (name, expected) in [("cluster-admin", vec![UnknownRole]), ("view", vec![])] {
        let bound = |kind, subject| [bare_csv(), binding(kind, name, subject)];
        let wide = bound("ClusterRoleBinding", "ServiceAccount/acorn");
        let narrow = bound("RoleBinding", "ServiceAccount/renamed");
        let comparison = upgrade(&narrow, &wide);
        assert!(
            comparison
                .to_text()
                .contains(&format!("cluster: the ClusterRole {name}"))
        );
        assert_eq!(sensitive(&comparison), expected);
        assert_eq!(classes(&upgrade(&wide, &narrow)), "");
    }
}

#[test]
fn overwriting_a_built_in_role_counts_without_a_binding() {
    let new = [
        bare_csv(),
        role("ClusterRole", "system:discovery", "get core secrets"),
    ];
    assert_eq!(sensitive(&upgrade(&[bare_csv()], &new)), [SecretsRead]);
}

#[test]
fn a_shipped_role_cannot_gather_rules_unseen() {
    let mut gatherer = role("ClusterRole", "gatherer", "");
    gatherer["aggregationRule"] = parse("clusterRoleSelectors: [{matchLabels: {Team: a}}]");
    let bound = binding("ClusterRoleBinding", "gatherer", "ServiceAccount/acorn");
    let mut objects = vec![bare_csv(), gatherer, bound];
    assert_eq!(sensitive(&upgrade(&[bare_csv()], &objects)), [UnknownRole]);

    let before = objects.clone();
    objects.push(role("ClusterRole", "part", "get core secrets"));
    objects[3]["metadata"]["labels"] = json!({"Team": "a"});
    assert_eq!(sensitive(&upgrade(&before, &objects)), [SecretsRead]);
}

#[test]
fn on_a_cluster_a_strangers_binding_covers_nothing_of_the_operators() {
    let with = |csv_rules, subject| {
        let admin = role("ClusterRole", "mighty", "* * *");
        [
            csv_with_rules(csv_rules, ""),
            admin,
            binding("ClusterRoleBinding", "mighty", subject),
        ]
    };
    for (subject, expected) in [
        ("ServiceAccount/stranger", "cluster get secrets"),
        ("ServiceAccount/acorn", ""),
    ] {
        let (old, new) = (
            installed(&with("", subject)),
            bundle(&with("get core secrets", subject)),
        );
        assert_eq!(
            added(&compare(&old, &new, Targets::SomeNamespaces)),
            expected
        );
    }
}

#[test]
fn sensitive_permissions_are_classed() {
    let rbac = |verb| format!("{verb} rbac.authorization.k8s.io clusterroles");
    for (rule, expected) in [
        ("create,delete apps deployments", vec![]),
        (
            "* core events;* coordination.k8s.io leases;* /metrics",
            vec![],
        ),
        ("get example.org secrets", vec![]),
        (&rbac("get"), vec![]),
        (&rbac("patch"), vec![RbacWrite]),
        (&rbac("bind"), vec![Escalation]),
        (&rbac("*"), vec![Escalation, RbacWrite, WildcardVerb]),
        ("list core secrets", vec![SecretsRead]),
        ("update core secrets one", vec![SecretsWrite]),
        ("* core serviceaccounts", vec![Escalation, WildcardVerb]),
        (
            "create core serviceaccounts/token",
            vec![ServiceAccountTokens],
        ),
        ("get core */exec", vec![PodExec]),
        ("get core nodes/proxy", vec![NodeProxy]),
        (
            "patch admissionregistration.k8s.io mutatingwebhookconfigurations",
            vec![WebhookWrite],
        ),
        (
            "delete apiextensions.k8s.io customresourcedefinitions",
            vec![CrdWrite],
        ),
        (
            "use security.openshift.io securitycontextconstraints",
            vec![SecurityContextConstraints],
        ),
        ("get apps *", vec![WildcardResource]),
        ("get * secrets", vec![WildcardResource, SecretsRead]),
    ] {
        let comparison = upgrade(&[bare_csv()], &[csv_with_rules(rule, "")]);
        assert_eq!(sensitive(&comparison), expected, "{rule}");
    }
}

#[test]
fn shipping_a_crd_does_not_make_a_group_its_own() {
    for (group, owned_before, resource, is_sensitive) in [
        ("example.com", true, "*", false),
        ("example.com", false, "nuts/status", false),
        ("example.com", false, "*", true),
        ("example.com", false, "others", true),
        ("storage.k8s.io", true, "*", true),
        ("config.openshift.io", true, "nuts", true),
    ] {
        let owned = json!({"owned": [{"name": format!("nuts.{group}")}]});
        let old = csv(json!({"customresourcedefinitions": owned_before.then_some(owned)}));
        let mut shipped = crd("v1", &json!({}));
        shipped["spec"]["group"] = group.into();
        let new = [
            csv_with_rules(&format!("* {group} {resource}"), ""),
            shipped,
        ];
        let found = sensitive(&upgrade(&[old], &new));
        assert_eq!(!found.is_empty(), is_sensitive, "{group} {resource}");
    }
}

#[test]
fn permissions_are_read_as_leniently_as_olm_reads_them() {
    let rules =
        "[{VERBS: [get], apigroups: [null], re\u{17f}ources: [secrets], resourceNames: null}]";
    let new = csv(parse(&format!(
        "Install: {{spec: {{ClusterPermissions: [{{Rules: {rules}}}]}}}}"
    )));
    assert_eq!(sensitive(&upgrade(&[bare_csv()], &[new])), [SecretsRead]);

    let twice = csv(json!({"install": {}, "Install": {}}));
    let error = read(Reader::bundle(), &[twice]).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("repeated in another letter case")
    );
}
