//! Objects go in, and what the index keeps and wakes is checked.

use std::time::Duration;

use plangate_api::catalog::{CatalogPackage, CatalogSource};
use plangate_api::olm::{Crd, Csv, Namespace, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{Kind, keys};
use plangate_k8s::{Change, Error, List, Scope};
use plangate_policy::{Assessment, PackageLookup, Write};
use serde_json::json;
use tokio::time::{Instant, advance};

use super::answers::WentBackInTime;
use super::state::Index;
use crate::fixture::*;
use crate::wake::{CatalogQuery, Wake};

/// What the wakes ask for, each once and in a word.
fn woken(wakes: Vec<Wake>) -> String {
    let mut words = Vec::new();
    for wake in wakes {
        words.push(match wake {
            Wake::Reconcile(key) => key.to_string(),
            Wake::Status(policy) => format!("status:{}", policy.name),
            Wake::Render(policy) => format!("render:{}", policy.name),
            Wake::Catalog(_) => "catalog".into(),
            Wake::Inspect(upgrade) => format!("inspect:{}", upgrade.csv),
            Wake::Relist(kind) => format!("relist:{kind}"),
            Wake::History(_) | Wake::HistoryNow(_) => "history".into(),
            Wake::Waiters(_) => continue,
        });
    }
    words.sort();
    words.dedup();
    words.join(" ")
}

fn refusal(code: u16) -> Error {
    let (message, retry_after) = (String::new(), Duration::ZERO);
    Error::Refused {
        code,
        message,
        retry_after,
    }
}

/// Beside `acorn`, a policy forbids `birch` in the namespace `other`.
fn two_namespaces() -> Index {
    let mut index = Index::with_an_allowed_upgrade();
    let spec = json!({"complianceType": "mustnothave", "subscription": {"namespace": "other"}});
    index.see_policy(&with(policy("birch", 10), json!({"spec": spec})));
    index
}

#[tokio::test(start_paused = true)]
async fn each_change_wakes_what_it_concerns_and_no_more() {
    type Case = (&'static str, fn(&mut Index) -> Vec<Wake>, &'static str);
    let cases: [Case; 14] = [
        (
            "a plan changes",
            |it| it.see::<Plan>(&plan("install-1", "1.1.0", 11)),
            "operators",
        ),
        (
            "a plan is shown again",
            |it| it.see::<Plan>(&plan("install-1", "1.1.0", 10)),
            "",
        ),
        (
            "a Subscription goes, which may free a CRD",
            |it| {
                it.apply(
                    Change::<Subscription>::Deleted(read(&subscription(11))),
                    now(),
                )
            },
            "operators other",
        ),
        (
            "a CSV elsewhere may provide the operator",
            |it| {
                it.see::<Csv>(&with(
                    csv("1.0.0", 11),
                    json!({"metadata": {"namespace": "far"}}),
                ))
            },
            "far operators",
        ),
        (
            "a copied CSV",
            |it| {
                let labels = json!({"metadata": {"labels": {keys::OLM_COPIED_FROM: "far"}}});
                it.see::<Csv>(&with(csv("2.0.0", 11), labels))
            },
            "",
        ),
        (
            "a pause",
            |it| it.see::<Namespace>(&paused(namespace(NAMESPACE, 11))),
            "operators",
        ),
        (
            "a pause of plangate's own namespace",
            |it| it.see::<Namespace>(&paused(namespace("plangate", 11))),
            "operators other plangate",
        ),
        (
            "the policies' namespace is being deleted",
            |it| {
                let deleting = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
                it.see::<Namespace>(&with(namespace("policies", 11), deleting))
            },
            "operators other policies",
        ),
        (
            "the policies' CRD changes",
            |it| {
                it.see::<Crd>(&namespace(
                    "operatorpolicies.policy.open-cluster-management.io",
                    11,
                ))
            },
            "relist:OperatorPolicy",
        ),
        (
            "a policy is touched",
            |it| it.see_policy(&policy("acorn", 11)),
            "",
        ),
        (
            "a policy is aimed elsewhere",
            |it| {
                let spec = json!({"subscription": {"namespace": "far"}});
                it.see_policy(&edited(policy("acorn", 11), spec))
            },
            "catalog far operators status:acorn",
        ),
        (
            "a template could aim a policy anywhere",
            |it| {
                let spec = json!({"subscription": {"namespace": "{{ \"far\" }}"}});
                it.see_policy(&edited(policy("cedar", 11), spec))
            },
            "(unresolved) catalog operators other render:cedar",
        ),
        (
            "a right is taken away",
            |it| it.apply(Change::<Plan>::Broken(refusal(403)), now()),
            "status:acorn status:birch",
        ),
        (
            "a watch works again",
            |it| {
                assert!(
                    it.apply(Change::<Plan>::Broken(refusal(500)), now())
                        .is_empty()
                );
                it.apply(Change::<Plan>::Watching, now())
            },
            "operators other",
        ),
    ];
    for (what, change, expected) in cases {
        assert_eq!(woken(change(&mut two_namespaces())), expected, "{what}");
    }
}

/// Something that tells of the plan `install-1`, at this resource version.
#[derive(Clone, Copy, Debug)]
enum News {
    Watched(u64),
    WatchedGone(u64),
    Listed(u64),
    ListedGone,
    Rechecked(u64),
    RecheckedGone(u64),
    Written(u64),
    /// A later `Written` or `Rechecked` answers a request that was sent here.
    RequestSent,
}

fn plan_after(history: &[News]) -> Option<u64> {
    let (mut index, mut sent) = (Index::with_an_allowed_upgrade(), None);
    let (scope, mut clock) = (Scope::Namespace(NAMESPACE.into()), now());
    let at = |revision| plan("install-1", "1.1.0", revision);
    for news in history {
        clock.instant += SECOND;
        let began = sent.unwrap_or(clock.instant);
        let mut recheck = |items, revision| {
            let list = List::<Plan> { items, revision };
            index
                .apply_recheck(&scope, list, (began, 0), clock)
                .unwrap()
        };
        let _ = match *news {
            News::Rechecked(revision) => recheck(vec![read(&at(revision))], revision),
            News::RecheckedGone(revision) => recheck(Vec::new(), revision),
            News::Watched(it) => index.apply(Change::<Plan>::Applied(read(&at(it))), clock),
            News::WatchedGone(it) => index.apply(Change::<Plan>::Deleted(read(&at(it))), clock),
            News::Listed(revision) => index.apply(listed::<Plan>(&[at(revision)]), clock),
            News::ListedGone => index.apply(listed::<Plan>(&[]), clock),
            News::Written(revision) => {
                let write = Write::patch(&read::<Plan>(&at(10)), json!({}));
                index.apply_written(&write, &at(revision).to_string(), began, clock)
            }
            News::RequestSent => {
                sent = Some(clock.instant);
                continue;
            }
        };
    }
    let plan = index.inventory.plans.get(NAMESPACE, "install-1");
    plan.map(|plan| plan.meta.revision())
}

#[tokio::test(start_paused = true)]
async fn an_object_ends_in_its_latest_state_whatever_the_order_of_the_news() {
    use News::*;
    for (history, expected) in [
        (&[Written(12), Watched(11)][..], Some(12)),
        (&[Watched(13), Written(12)], Some(13)),
        (&[WatchedGone(13), Written(12)], None),
        (&[Rechecked(14), Watched(11), WatchedGone(12)], Some(14)),
        (&[RecheckedGone(14), Watched(11), Written(12)], None),
        (&[WatchedGone(15), Rechecked(14)], None),
        // The list has no version of its own by which to tell that the answer is older.
        (&[RequestSent, ListedGone, Written(12)], None),
        (&[RequestSent, ListedGone, Rechecked(12)], None),
        // etcd was restored, and versions have gone back.
        (&[Rechecked(90), Listed(3), Watched(4)], Some(4)),
        (&[RequestSent, Listed(3), Written(90), Watched(4)], Some(4)),
        (&[Watched(90), Listed(3), Written(4)], Some(4)),
    ] {
        assert_eq!(plan_after(history), expected, "{history:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_recheck_counts_for_what_came_before_it_until_the_next_list() {
    let (mut index, before) = (Index::with_an_allowed_upgrade(), Instant::now());
    let (here, there) = (
        Scope::Namespace(NAMESPACE.into()),
        Scope::Namespace("far".into()),
    );
    let recheck = |index: &mut Index, scope, revision| {
        let list = List::<Plan> {
            items: Vec::new(),
            revision,
        };
        index
            .apply_recheck(scope, list, (Instant::now(), 10), now())
            .map(drop)
    };
    let current = |index: &Index, as_of| {
        let scopes = [&here, &there, &Scope::Cluster];
        scopes.map(|scope| index.watches.is_rechecked(Kind::InstallPlan, scope, as_of))
    };
    assert_eq!(recheck(&mut index, &here, 9), Err(WentBackInTime));
    assert_eq!(current(&index, before), [false; 3]);
    assert_eq!(recheck(&mut index, &here, 11), Ok(()));
    assert_eq!(current(&index, before), [true, false, false]);
    assert_eq!(current(&index, before + SECOND), [false; 3]);
    assert_eq!(recheck(&mut index, &Scope::Cluster, 12), Ok(()));
    assert_eq!(current(&index, before), [true; 3]);
    let _ = index.apply(listed::<Plan>(&[]), now());
    assert_eq!(current(&index, before), [false; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_remembered_however_its_policy_stops_making_it() {
    type Case = (&'static str, fn(&mut Index) -> Vec<Wake>, bool);
    let cases: [Case; 6] = [
        (
            "deleted",
            |it| it.apply_policy(Change::Deleted(read(&policy("acorn", 11))), now()),
            true,
        ),
        (
            "missing from a list",
            |it| it.apply_policy(listed(&[]), now()),
            true,
        ),
        (
            "turned inform",
            |it| {
                it.see_policy(&edited(
                    policy("acorn", 11),
                    json!({"remediationAction": "inform"}),
                ))
            },
            true,
        ),
        (
            "aimed at another package",
            |it| {
                it.see_policy(&edited(
                    policy("acorn", 11),
                    json!({"subscription": {"name": "b"}}),
                ))
            },
            true,
        ),
        (
            "only edited",
            |it| {
                it.see_policy(&edited(
                    policy("acorn", 11),
                    json!({"versions": ["acorn.v1.0.0"]}),
                ))
            },
            false,
        ),
        (
            "deleted and applied again",
            |it| {
                it.see_policy(&with(
                    policy("acorn", 11),
                    json!({"metadata": {"uid": "new"}}),
                ))
            },
            false,
        ),
    ];
    for (what, change, is_remembered) in cases {
        let mut index = Index::with_an_allowed_upgrade();
        change(&mut index);
        let removed = index.removed_claims.in_namespace(NAMESPACE);
        assert_eq!(
            removed.iter().any(|it| it.package == "acorn"),
            is_remembered,
            "{what}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_approval_that_is_not_ours_is_kept_for_a_check() {
    for (annotations, expected) in [(json!({}), 1), (json!({keys::APPROVAL: "{}"}), 0)] {
        let mut index = Index::with_an_allowed_upgrade();
        let approved =
            json!({"metadata": {"annotations": annotations}, "spec": {"approved": true}});
        for revision in [11, 12] {
            index.see::<Plan>(&with(
                plan("install-1", "1.1.0", revision),
                approved.clone(),
            ));
        }
        assert_eq!(
            index.approved_by_others.values().flatten().count(),
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_catalog_is_asked_about_again_only_for_the_namespaces_that_can_see_it() {
    // With the namespace of the catalog that has answered each tenant; none has answered `c`.
    for (answering, changed, expected) in [
        (["olm", "olm"], "olm", "a b c"),
        (["olm", "olm"], "a", "a"),
        (["olm", "olm"], "far", ""),
        // Which namespace is global is not known yet.
        (["a", "b"], "a", "a c"),
    ] {
        let (mut index, mut keys) = (Index::new(options()), Vec::new());
        for tenant in ["a", "b", "c"] {
            let stated = json!({"namespace": tenant, "source": null, "sourceNamespace": null});
            index.see_policy(&edited(policy(tenant, 1), json!({"subscription": stated})));
            let entry = index.policies.get(&policy_name(tenant)).unwrap();
            keys.push(entry.resolved.package_query.clone().unwrap());
        }
        let query = CatalogQuery::of(&keys[0]);
        assert_eq!(index.packages.take_due(&query, Instant::now()).len(), 3);
        let answers = keys.into_iter().zip(answering).map(|(key, namespace)| {
            let catalog_source_namespace = namespace.into();
            let catalog_package = CatalogPackage {
                catalog_source_namespace,
                ..CatalogPackage::default()
            };
            (key, Ok(PackageLookup::Known(vec![catalog_package])))
        });
        let _ = (
            index.apply_packages(answers.collect(), now(), now()),
            index.start(),
        );

        index.see::<CatalogSource>(&object(changed, "main", 2));
        let mut rounds = 0;
        while let Some(due) = index.packages.next_due(&query) {
            advance(due - Instant::now()).await;
            let due = index.packages.take_due(&query, Instant::now());
            let mut asked: Vec<_> = due.iter().map(|key| key.namespace.as_str()).collect();
            asked.sort_unstable();
            assert_eq!(asked.join(" "), expected, "{changed} after {answering:?}");
            rounds += 1;
        }
        assert_eq!(rounds, if expected.is_empty() { 0 } else { 4 });
    }
}

#[tokio::test(start_paused = true)]
async fn no_two_compliance_records_have_the_same_time() {
    let mut index = Index::new(options());
    let times = ["acorn", "birch"].map(|name| {
        let owned = json!({"metadata": {"ownerReferences": [{"name": "parent"}]}});
        index.see_policy(&with(policy(name, 1), owned));
        let name = policy_name(name);
        assert!(
            index
                .record(&name, &Assessment::default(), now().wall)
                .is_some()
        );
        index.policies.get(&name).unwrap().unreported.records[0].0
    });
    assert!(times[0] < times[1]);
}
