//! What `mustnothave` deletes, and what it spares.

use plangate_api::{
    Kind, Policy, keys,
    olm::{Crd, Csv, Namespace, OperatorGroup, Subscription},
};
use plangate_policy::Operation;
use serde_json::{Value, json};

use crate::fixture::*;

const CRD: &str = "widgets.example.com";
const EVERYTHING: &[&str] = &["sub", "acorn.v1.0.0", CRD, "group"];

fn labeled(installations: &[(&str, &str)]) -> Value {
    let labels: Value = installations
        .iter()
        .map(|(package, ns)| (keys::operator_label(package, ns), ""))
        .collect();
    json!({"metadata": {"labels": labels}, "spec": {"names": {"kind": "Widget"}}})
}

fn leftovers() -> Cluster {
    let generated = json!({"metadata": {"generateName": "ops-"}});
    Cluster::new()
        .and::<Crd>("", CRD, labeled(&[("acorn", "ops")]))
        .and::<OperatorGroup>("ops", "group", generated)
}

fn installed() -> Cluster {
    (leftovers().and::<Subscription>("ops", "sub", subscribing("acorn", "acorn.v1.0.0")))
        .and::<Csv>("ops", "acorn.v1.0.0", providing("acorn", "1.0.0", &[]))
}

/// A policy that removes all it may.
fn forbidding(spec: &Value) -> Policy {
    let base = json!({
        "complianceType": "mustnothave",
        "removalBehavior": {"customResourceDefinitions": "Delete"},
    });
    policy(&json!({"spec": with(base, spec)}))
}

/// The names of what is deleted, in order, when each deletion succeeds.
fn deleted(Cluster(mut inventory): Cluster, mut policy: Policy) -> Vec<String> {
    let mut names = Vec::new();
    loop {
        let cluster = Cluster(inventory.clone());
        let Some(write) = cluster.assess(&policy).write else {
            return names;
        };
        policy.status = cluster.status(&policy);
        assert!(
            write.irreversible && matches!(write.operation, Operation::Delete { .. }),
            "{write:?}"
        );
        let (namespace, name) = (&write.target.namespace, &write.target.name);
        let existed = match write.kind {
            Kind::Subscription => inventory.subscriptions.remove(namespace, name).is_some(),
            Kind::ClusterServiceVersion => inventory.csvs.remove(namespace, name).is_some(),
            Kind::CustomResourceDefinition => inventory.crds.remove(namespace, name).is_some(),
            _ => inventory.groups.remove(namespace, name).is_some(),
        };
        assert!(existed, "{write:?}");
        names.push(write.target.name);
    }
}

#[test]
fn the_spec_decides_what_goes() {
    let keeping = |kind: &str| json!({"removalBehavior": {kind: "Keep"}});
    let missing = r#"{{ fromConfigMap "a" "b" "c" }}"#;
    for (spec, expected) in [
        (json!({}), EVERYTHING),
        (
            json!({"subscription": {"channel": "other", "source": "other"}}),
            EVERYTHING,
        ),
        (
            json!({"versions": ["acorn.v0.9.0, acorn.v1.0.0"]}),
            EVERYTHING,
        ),
        (json!({"versions": ["*"]}), EVERYTHING),
        (json!({"versionRange": "<1.1"}), EVERYTHING),
        (json!({"operatorGroup": {"name": "group"}}), EVERYTHING),
        (
            json!({"operatorGroup": {"name": "other"}}),
            &EVERYTHING[..3],
        ),
        (keeping("operatorGroups"), &EVERYTHING[..3]),
        (
            keeping("customResourceDefinitions"),
            &["sub", "acorn.v1.0.0", "group"],
        ),
        (keeping("clusterServiceVersions"), &["sub", CRD]),
        (keeping("subscriptions"), &["acorn.v1.0.0", CRD]),
        (json!({"versions": ["acorn.v1.0"]}), &[]),
        (
            json!({"versions": ["acorn.v0.9.0"], "subscription": {"startingCSV": "acorn.v1.0.0"}}),
            &[],
        ),
        (json!({"versionRange": "<1"}), &[]),
        (json!({"versions": [""]}), &[]),
        (
            json!({"versions": ["{{ if false }}acorn.v1.0.0{{ end }}"]}),
            &[],
        ),
        (json!({"versions": [missing]}), &[]),
        (
            json!({"versions": [missing.replace(r#""b""#, r#""slow""#)]}),
            &[],
        ),
        (json!({"subscription": {"name": "acor"}}), &[]),
        (json!({"subscription": {"chanel": "typo"}}), &[]),
        (
            json!({"operatorGroup": {"name": "group", "typo": true}}),
            &[],
        ),
        (json!({"remediationAction": "inform"}), &[]),
    ] {
        assert_eq!(deleted(installed(), forbidding(&spec)), expected, "{spec}");
    }
}

#[test]
fn stated_versions_spare_whatever_is_not_shown_to_be_one_of_them() {
    let subscribed = |csv| leftovers().and::<Subscription>("ops", "sub", subscribing("acorn", csv));
    let upgrading = installed().and::<Csv>("ops", "acorn.v1.1.0", providing("acorn", "1.1.0", &[]));
    for (case, cluster, expected) in [
        (
            "an upgrade to another version is under way",
            upgrading,
            &[][..],
        ),
        ("only leftovers of an unknown version", leftovers(), &[]),
        ("a Subscription that names no CSV", subscribed(""), &[]),
        (
            "a Subscription of another version, without its CSV",
            subscribed("acorn.v1.1.0"),
            &[],
        ),
        (
            "a Subscription of this version, without its CSV",
            subscribed("acorn.v1.0.0"),
            &["sub", CRD, "group"],
        ),
    ] {
        assert_eq!(
            deleted(cluster, forbidding(&json!({"versions": ["acorn.v1.0.0"]}))),
            expected,
            "{case}"
        );
    }
}

#[test]
fn a_removal_that_an_earlier_generation_began_does_not_carry_over() {
    let mut edited = forbidding(&json!({"versions": ["acorn.v0.9.0"]}));
    edited.status = installed().status(&forbidding(&json!({})));
    edited.meta.generation = 2;
    assert_eq!(deleted(leftovers(), edited), [] as [&str; 0]);
}

#[test]
fn a_crd_stays_while_another_installation_uses_it() {
    let api = |role: &str, kind: &str| {
        let api =
            json!({"type": role, "value": {"group": "example.com", "version": "v1", "kind": kind}});
        installed().and::<Csv>("far", "birch.v1", providing("birch", "1.0.0", &[api]))
    };
    let requiring = |namespace: &str, r#type: &str, value: Value| {
        installed().and::<Csv>(
            namespace,
            "birch.v1",
            providing("birch", "1.0.0", &[json!({"type": r#type, "value": value})]),
        )
    };
    let widget = json!({"gvk": {"group": "example.com", "version": "v2", "kind": "Widget"}});
    let nested = json!({"all": {"constraints": [{"any": {"constraints": [widget]}}]}});
    let acorn = json!({"packageName": "acorn", "versionRange": ">=1.0.0"});
    let by_name = json!({"spec": {"customresourcedefinitions": {"required": [{"name": CRD}]}}});
    let oddly_named = with(
        labeled(&[("acorn", "ops")]),
        &json!({"spec": {"names": {"kind": "Index"}}}),
    );
    let shared = || installed().and::<Crd>("", CRD, labeled(&[("acorn", "ops"), ("birch", "far")]));
    for (case, cluster, stays) in [
        (
            "the same operator elsewhere",
            installed().and::<Csv>("far", "a.v2", providing("acorn", "2.0.0", &[])),
            true,
        ),
        (
            "it is about to be installed elsewhere",
            installed().and::<Subscription>("far", "a", subscribing("acorn", "")),
            true,
        ),
        (
            "another operator provides the API",
            api("olm.gvk", "Widget"),
            true,
        ),
        (
            "another operator requires the API",
            api("olm.gvk.required", "Widget"),
            true,
        ),
        (
            "a labeled CSV without properties",
            shared().and::<Csv>("far", "b", labeled(&[("birch", "far")])),
            true,
        ),
        (
            "a labeled Subscription",
            shared().and::<Subscription>("far", "b", subscribing("birch", "")),
            true,
        ),
        (
            "its plural is not its kind's",
            api("olm.gvk.required", "Index").and::<Crd>("", CRD, oddly_named),
            true,
        ),
        (
            "it is required deep in a constraint",
            requiring("far", "olm.constraint", nested),
            true,
        ),
        (
            "a CEL rule may require it",
            requiring("far", "olm.constraint", json!({"cel": {"rule": "true"}})),
            true,
        ),
        (
            "its package is required in another namespace",
            requiring("far", "olm.package.required", acorn),
            false,
        ),
        (
            "a spec requires it by name",
            installed().and::<Csv>("far", "b", with(providing("birch", "1.0.0", &[]), &by_name)),
            true,
        ),
        (
            "a kind that only starts alike",
            api("olm.gvk", "Widge"),
            false,
        ),
        (
            "another kind of the same group",
            api("olm.gvk", "Gadget"),
            false,
        ),
        (
            "a label that has outlived its installation",
            shared(),
            false,
        ),
    ] {
        let deleted = deleted(cluster, forbidding(&json!({})));
        assert_eq!(
            deleted,
            EVERYTHING
                .iter()
                .copied()
                .filter(|name| !stays || *name != CRD)
                .collect::<Vec<_>>(),
            "{case}"
        );
    }
}

#[test]
fn what_belongs_to_others_stays() {
    let group =
        |metadata| installed().and::<OperatorGroup>("ops", "group", json!({"metadata": metadata}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "2"});
    // OLM's label is cut short, so two packages can have the same.
    let mislabeled = with(
        providing("birch", "1.0.0", &[]),
        &labeled(&[("acorn", "ops")]),
    );
    let paused = json!({"metadata": {"annotations": {keys::PAUSED: "true"}}});
    for (case, cluster, expected) in [
        (
            "a namesake",
            installed().and::<Subscription>("ops", "acorn", subscribing("birch", "")),
            &EVERYTHING[..3],
        ),
        (
            "a CSV with no Subscription",
            installed().and::<Csv>("ops", "b", providing("birch", "1.0.0", &[])),
            &EVERYTHING[..3],
        ),
        (
            "another package under our label",
            installed().and::<Csv>("ops", "b", mislabeled),
            &EVERYTHING[..2],
        ),
        (
            "an owned group",
            group(json!({"generateName": "ops-", "ownerReferences": [owner]})),
            &EVERYTHING[..3],
        ),
        ("a foreign group", group(json!({})), &EVERYTHING[..3]),
        (
            "two groups",
            installed().and::<OperatorGroup>("ops", "second", json!({})),
            &EVERYTHING[..3],
        ),
        (
            "a pause",
            installed().and::<Namespace>("", "ops", paused),
            &[],
        ),
    ] {
        assert_eq!(deleted(cluster, forbidding(&json!({}))), expected, "{case}");
    }
}

#[test]
fn an_operator_from_elsewhere_displaces_only_an_unused_subscription_of_this_policy() {
    let serving = |targets: &str| {
        with(
            providing("acorn", "1.0.0", &[]),
            &json!({"metadata": {"annotations": {keys::OLM_TARGET_NAMESPACES: targets}}}),
        )
    };
    let failed = with(
        serving(""),
        &json!({"status": {"phase": "Failed", "reason": "UnsupportedOperatorGroup"}}),
    );
    for (case, creator, installed, provider, goes) in [
        ("ours and unused", "policies.acorn", "", serving(""), true),
        ("another policy's", "policies.other", "", serving(""), false),
        (
            "it has installed",
            "policies.acorn",
            "acorn.v1.0.0",
            serving(""),
            false,
        ),
        (
            "the other serves elsewhere",
            "policies.acorn",
            "",
            serving("far,ops-2"),
            false,
        ),
        (
            "the other has been refused",
            "policies.acorn",
            "",
            failed,
            false,
        ),
    ] {
        let mark = json!({"metadata": {"annotations": {keys::CREATED_BY: creator}}});
        let cluster = leftovers().and::<Subscription>(
            "ops",
            "sub",
            with(subscribing("acorn", installed), &mark),
        );
        let write = cluster
            .and::<Csv>("far", "acorn.v1.0.0", provider)
            .assess(&policy(&json!({})))
            .write;
        assert_eq!(
            write.is_some_and(|write| matches!(write.operation, Operation::Delete { .. })),
            goes,
            "{case}"
        );
    }
}

#[test]
fn a_crd_whose_group_another_operator_uses_waits_until_its_kind_is_read() {
    let gadget = json!({
        "type": "olm.gvk",
        "value": {"group": "example.com", "version": "v1", "kind": "Gadget"},
    });
    let metadata_only = with(labeled(&[("acorn", "ops")]), &json!({"spec": null}));
    let cluster = Cluster::new()
        .and::<Crd>("", CRD, metadata_only)
        .and::<Csv>("far", "b", providing("birch", "1.0.0", &[gadget]));
    let assessment = cluster.assess(&forbidding(&json!({})));
    assert_eq!(
        (assessment.undescribed_crd.as_deref(), assessment.write),
        (Some(CRD), None)
    );
}

#[test]
fn a_policy_whose_own_namespace_is_being_deleted_deletes_nothing() {
    let closing = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
    assert_eq!(
        deleted(
            installed().and::<Namespace>("", "policies", closing),
            forbidding(&json!({}))
        ),
        [] as [&str; 0]
    );
}
