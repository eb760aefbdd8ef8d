//! The checks against a scripted API server, with paused time.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;
use plangate_api::Kind;
use plangate_k8s::mock::{self, Call};
use plangate_k8s::{Change, List, Scope};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::check::Fence;
use super::lag::CacheLag;
use crate::fixture::*;
use crate::index::{Index, SharedIndex};
use crate::leader::Leadership;
use crate::proof::{Fact, Rechecked};
use crate::templates::Templates;
use crate::work::Work;
use crate::writer::Writer;

#[tokio::test(start_paused = true)]
async fn a_list_shows_whether_the_watch_on_policies_is_behind() {
    let (known, edit) = (policy("acorn", 10), edited(policy("acorn", 12), json!({})));
    let annotated = json!({"metadata": {"annotations": {"plangate/spec": "minimumAge: 1h"}}});
    let recreated = with(policy("acorn", 12), json!({"metadata": {"uid": "new"}}));
    // The list, its version, and whether the index has all of it; `None` if it has gone back.
    for (what, items, revision, expected) in [
        ("nothing new", vec![known.clone()], 20, Some(true)),
        (
            "only a new status",
            vec![policy("acorn", 15)],
            20,
            Some(true),
        ),
        ("an edit", vec![edit], 20, Some(false)),
        (
            "an annotation",
            vec![with(policy("acorn", 12), annotated)],
            20,
            Some(false),
        ),
        (
            "a new policy",
            vec![known.clone(), policy("birch", 12)],
            20,
            Some(false),
        ),
        ("a deletion", vec![], 20, Some(false)),
        ("another of the same name", vec![recreated], 20, Some(false)),
        ("an older list than the watch", vec![known], 9, None),
        (
            "an older state in a newer list",
            vec![edited(policy("acorn", 8), json!({}))],
            20,
            None,
        ),
    ] {
        let mut index = Index::with_an_allowed_upgrade();
        let list = List {
            items: items.iter().map(read).collect(),
            revision,
        };
        let lag = CacheLag::measure(&index, &list, 10).ok();
        assert_eq!(
            lag.as_ref().map(|lag| lag.is_made_up(&index)),
            expected,
            "{what}"
        );
        let _ = index.apply_policy(listed(&items), now());
        assert!(lag.is_none_or(|lag| lag.is_made_up(&index)), "{what}");
    }
}

struct Test {
    fence: Arc<Fence>,
    index: SharedIndex,
    work: Arc<Work>,
    server: mock::Server,
}

type Check = JoinHandle<Result<(), String>>;

impl Test {
    fn new() -> Self {
        let (client, server) = mock::connect();
        let (index, work) = (
            Arc::new(Mutex::new(Index::with_an_allowed_upgrade())),
            Work::new(),
        );
        let leadership = Arc::new(Leadership::default());
        leadership.lead_unopposed();
        let templates = Templates::new(client.clone(), index.clone(), work.clone());
        let writer = Writer {
            client,
            leadership,
            index: index.clone(),
            work: work.clone(),
        };
        let fence = Arc::new(Fence::new(&Arc::new(writer), templates));
        Self {
            fence,
            index,
            work,
            server,
        }
    }

    /// As of now. It has made its first request when this returns.
    async fn confirm(&self, fact: Fact) -> Check {
        let (fence, facts) = (self.fence.clone(), BTreeMap::from([(fact, Instant::now())]));
        let check = tokio::spawn(async move {
            let outcome = fence.confirm(&facts, Some(&policy_name("acorn"))).await;
            outcome.map_err(|error| error.to_string())
        });
        sleep(SECOND / 100).await;
        check
    }

    fn watch_shows(&self, change: Change<plangate_api::Policy>) {
        self.work
            .wake(self.index.lock().apply_policy(change, now()));
    }

    /// Returns the policy as it is stored with the marker.
    async fn store_marker(&mut self) -> Value {
        let call = self.server.next().await;
        assert_eq!(call.method, Method::PATCH);
        let stored = with(policy("acorn", 11), call.body.clone());
        call.answer(200, &stored);
        stored
    }

    async fn next_list(&mut self) -> Call {
        let call = self.server.next().await;
        assert!(
            call.method == Method::GET && !call.uri.contains("resourceVersion"),
            "{}",
            call.uri
        );
        call
    }
}

async fn is_waiting(check: &Check) -> bool {
    sleep(SECOND / 2).await;
    !check.is_finished()
}

#[tokio::test(start_paused = true)]
async fn a_marker_confirms_the_policies_once_the_watch_has_shown_it() {
    let (mut test, before) = (Test::new(), Instant::now());
    let check = test.confirm(Fact::Policies).await;
    let stored = test.store_marker().await;
    assert!(is_waiting(&check).await);
    test.watch_shows(Change::Applied(read(&stored)));
    assert_eq!(check.await.unwrap(), Ok(()));
    assert!(Fact::Policies.is_current(&test.index.lock(), before));
    assert!(!Fact::Policies.is_current(&test.index.lock(), before + SECOND / 4));
    assert!(test.server.waiting().is_none());
}

#[tokio::test(start_paused = true)]
async fn whatever_becomes_of_the_marker_a_list_takes_its_place() {
    // The status code and whether the CRD keeps it; the watch never shows it.
    for what in [
        Some((200, true)),
        Some((200, false)),
        Some((500, false)),
        None,
    ] {
        let mut test = Test::new();
        let check = test.confirm(Fact::Policies).await;
        let mut marker = Some(test.server.next().await);
        if let Some((code, is_kept)) = what
            && let Some(call) = marker.take()
        {
            let status = if is_kept {
                call.body.clone()
            } else {
                json!({})
            };
            call.answer(code, &with(policy("acorn", 11), status));
        }
        let veto = edited(policy("acorn", 12), json!({"versions": ["acorn.v1.0.0"]}));
        test.next_list().await.list(20, std::slice::from_ref(&veto));
        assert!(is_waiting(&check).await, "{what:?}");
        test.watch_shows(Change::Applied(read(&veto)));
        assert_eq!(check.await.unwrap(), Ok(()), "{what:?}");

        // For a while, the next checks do not try it again.
        let check = test.confirm(Fact::Policies).await;
        test.next_list().await.list(21, &[veto]);
        assert_eq!(check.await.unwrap(), Ok(()), "{what:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_stays_behind_or_has_gone_back_in_time_is_replaced() {
    for (revision, relisted, is_mended) in [
        (20, Kind::OperatorPolicy, true),
        (20, Kind::OperatorPolicy, false),
        (3, Kind::InstallPlan, true),
        (3, Kind::InstallPlan, false),
    ] {
        let mut test = Test::new();
        let check = test.confirm(Fact::Policies).await;
        test.server.next().await.answer(500, &json!({}));
        test.next_list().await.list(revision, &[]);
        test.work.relist(relisted).notified().await;
        assert!(is_waiting(&check).await);
        if is_mended {
            test.watch_shows(listed(&[]));
            assert_eq!(check.await.unwrap(), Ok(()));
        } else {
            assert_eq!(
                check.await.unwrap(),
                Err("the watch on policies is behind".into())
            );
            assert_eq!(test.index.lock().policies_confirmed, None);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn callers_that_come_during_a_check_share_the_next_one_and_its_failure() {
    let fact = Fact::Objects(Rechecked::Subscriptions, Scope::Namespace(NAMESPACE.into()));
    for second_succeeds in [true, false] {
        let mut test = Test::new();
        let first = test.confirm(fact.clone()).await;
        let later = [
            test.confirm(fact.clone()).await,
            test.confirm(fact.clone()).await,
        ];
        test.next_list().await.list(20, &[subscription(10)]);
        assert_eq!(first.await.unwrap(), Ok(()));
        assert!(is_waiting(&later[0]).await);
        match second_succeeds {
            true => test.next_list().await.list(21, &[]),
            false => test.next_list().await.answer(500, &json!({})),
        }
        for check in later {
            assert_eq!(check.await.unwrap().is_ok(), second_succeeds);
        }
        assert!(test.server.waiting().is_none());
        let is_gone = test.index.lock().inventory.subscriptions.count() == 0;
        assert_eq!(is_gone, second_succeeds);
    }
}

#[tokio::test(start_paused = true)]
async fn checks_that_keep_failing_are_a_stall_until_one_succeeds() {
    let fact = Fact::Objects(Rechecked::Plans, Scope::Cluster);
    let mut test = Test::new();
    for (code, is_stalled) in [(500, false), (500, false), (500, true), (200, false)] {
        let check = test.confirm(fact.clone()).await;
        let list = json!({"metadata": {"resourceVersion": "20"}, "items": []});
        test.next_list().await.answer(code, &list);
        assert_eq!(check.await.unwrap().is_ok(), code == 200);
        assert_eq!(test.fence.stall().is_some(), is_stalled);
        sleep(20 * SECOND).await;
    }
}
