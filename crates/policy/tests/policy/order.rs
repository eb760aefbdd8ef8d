//! `after`, `soak` and `expedite` as they are written, and whom `after` waits for.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use plangate_api::catalog::CatalogSource;
use plangate_api::olm::{Csv, Subscription};
use plangate_api::plan::Plan;
use plangate_policy::{Answered, EvaluationInput, PackageLookup, PolicyInput, evaluate};
use plangate_resolver::Unready;
use serde_json::{Value, json};

use crate::fixture::{Cluster, policy, problems, providing, resolved, subscribing, with};

#[test]
fn what_cannot_be_meant_is_refused_by_name_and_only_waits_restrict() {
    let urgent = |up_to, until| json!({"expedite": {"upTo": up_to, "until": until}});
    for (spec, problem, restricts) in [
        (json!({"after": ["a", "b/c.d"]}), "", true),
        (json!({"after": ["a, b"]}), "spec.after[0]", true),
        (json!({"after": ["a/b/c"]}), "spec.after[0]", true),
        (json!({"after": ["/a"]}), "spec.after[0]", true),
        (json!({"soak": "30m"}), "", true),
        (json!({"soak": "30"}), "spec.soak", true),
        (urgent("v1.4.3", "2030-01-05T00:00:00+01:00"), "", false),
        (
            urgent("1.4", "2030-01-05T00:00:00Z"),
            "spec.expedite.upTo",
            true,
        ),
        (
            urgent("1.4.3 || *", "2030-01-05T00:00:00Z"),
            "spec.expedite.upTo",
            true,
        ),
        (urgent("1.4.3", "2030-01-05"), "spec.expedite.until", true),
    ] {
        let annotated = json!({"metadata": {"annotations": {"plangate/spec": spec.to_string()}}});
        for written in [json!({"spec": spec}), annotated] {
            let resolved = resolved(&policy(&written));
            let found = problems(&resolved);
            assert!(
                found.contains(problem) && found.is_empty() == problem.is_empty(),
                "{written}: {found}"
            );
            assert_eq!(resolved.restricts(), restricts, "{written}");
        }
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second)
}

/// Why `acorn` waits at that second for `birch`, which has run 1.0.0 since second 0. Their catalog
/// connected at second 100, and listed these versions when it was `asked`.
fn wait(birch: Value, listed: &[&str], asked: i64, now: i64) -> Option<Unready> {
    let healthy = json!({"status": {"phase": "Succeeded", "lastTransitionTime": at(0)}});
    let source = json!({"spec": {"source": "main", "sourceNamespace": "olm", "channel": "stable"}});
    let connection = json!({"lastObservedState": "READY", "lastConnect": at(100)});
    let cluster = Cluster::new()
        .and::<Plan>(
            "ops",
            "install",
            json!({"status": {"phase": "RequiresApproval"}}),
        )
        .and::<Subscription>(
            "db",
            "birch",
            with(subscribing("birch", "birch.v1.0.0"), &source),
        )
        .and::<Csv>(
            "db",
            "birch.v1.0.0",
            with(providing("birch", "1.0.0", &[]), &healthy),
        )
        .and::<CatalogSource>(
            "olm",
            "main",
            json!({"status": {"connectionState": connection}}),
        );
    let aimed = json!({"metadata": {"name": "birch"}, "spec": {"subscription": {"name": "birch", "namespace": "db"}}});
    let policies = [
        json!({"spec": {"after": ["birch"]}}),
        with(aimed, &json!({"spec": birch})),
    ];
    let (policies, status) = (
        policies.map(|it| resolved(&policy(&it))),
        &Default::default(),
    );
    let inputs = policies
        .each_ref()
        .map(|resolved| PolicyInput { resolved, status });

    let entries = listed
        .iter()
        .map(|it| json!({"name": format!("birch.v{it}"), "version": it}));
    let channel = json!({"name": "stable", "entries": Vec::from_iter(entries)});
    let offer =
        json!({"catalogSource": "main", "catalogSourceNamespace": "olm", "channels": [channel]});
    let package_lookup = PackageLookup::Known(vec![serde_json::from_value(offer).unwrap()]);
    let answer = Answered {
        package_lookup,
        asked: at(asked),
    };
    let (turn, inspections, outdated_since) = &Default::default();
    let directory: HashMap<_, _> = inputs.iter().map(|it| (&it.resolved.name, *it)).collect();
    let catalog_packages = [(policies[1].package_query.clone().unwrap(), answer)].into();
    let evaluation = evaluate(EvaluationInput {
        namespace: Some("ops"),
        inventory: &cluster.0,
        policies: &inputs,
        directory: &directory,
        turn,
        removed_claims: &[],
        catalog_packages: &catalog_packages,
        inspections,
        own_namespace: None,
        outdated_since,
        now: at(now),
    });
    let waits = evaluation.input().unwrap().waits;
    waits.values().next().map(|wait| wait.why.clone())
}

#[test]
fn the_other_is_done_once_it_has_soaked_and_its_catalog_is_known_to_have_nothing_for_it() {
    let (soak, only, more) = (
        json!({"soak": "200s"}),
        &["1.0.0"][..],
        &["1.0.0", "1.1.0"][..],
    );
    let to_take = Unready::UpgradeToTake {
        csv: plangate_api::ObjectKey::new("db", "birch.v1.1.0"),
        splits: false,
    };
    for (birch, listed, asked, now, expected) in [
        (
            json!({}),
            only,
            100,
            109,
            Some(Unready::CatalogUnread {
                until: Some(at(110)),
            }),
        ),
        (json!({}), only, 100, 110, None),
        (
            json!({}),
            only,
            99,
            999,
            Some(Unready::CatalogUnread { until: None }),
        ),
        (
            soak.clone(),
            only,
            100,
            199,
            Some(Unready::Soaking { until: at(200) }),
        ),
        (soak, only, 100, 200, None),
        (json!({}), more, 100, 999, Some(to_take)),
        (json!({"versionRange": "1.0.x"}), more, 100, 999, None),
        (json!({"upgradeApproval": "None"}), more, 0, 101, None),
    ] {
        assert_eq!(
            wait(birch.clone(), listed, asked, now),
            expected,
            "{birch} at {now}"
        );
    }
}
