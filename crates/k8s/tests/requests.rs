//! Watches, lists and writes against a scripted API server, with paused time.

use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use kube::api::DeleteParams;
use plangate_api::olm::{Csv, Subscription};
use plangate_api::{Inventory, Kind, Meta};
use plangate_k8s::lookup::LookupClient;
use plangate_k8s::mock::{self, OpenAnswer, Server};
use plangate_k8s::{Change, Collection, Error, Scope, WriteRequest, packages, requests, watch};
use plangate_policy::PackageQuery;
use plangate_template::{Answer, LookupError, Query};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

fn object(name: &str, revision: u64) -> Value {
    json!({"metadata": {"name": name, "namespace": "a", "resourceVersion": revision.to_string()}})
}

/// Watches CSVs, and gives each change in words.
fn start_watch() -> (Server, UnboundedReceiver<String>) {
    let ((client, server), (words, changes)) = (mock::connect(), unbounded());
    let report = move |change: Change<Csv>| {
        let said = match change {
            Change::Listed { objects, .. } => format!("listed {}", objects.len()),
            Change::Applied(csv) => format!("applied {}", csv.meta.name),
            Change::Deleted(csv) => format!("deleted {}", csv.meta.name),
            Change::Broken(error) => format!("broken: {error}"),
            Change::Watching => "watching".into(),
        };
        words.unbounded_send(said).unwrap();
    };
    let csvs = Collection::first_look(Kind::ClusterServiceVersion, &Scope::Cluster);
    tokio::spawn(async move { watch(&client, csvs, &Notify::new(), report).await });
    (server, changes)
}

async fn watching() -> (Server, UnboundedReceiver<String>, OpenAnswer) {
    let (mut server, mut changes) = start_watch();
    server.next().await.list(5, &[object("first", 4)]);
    let open = server.next().await.open(200);
    for expected in ["listed 1", "watching"] {
        assert_eq!(changes.next().await.unwrap(), expected);
    }
    (server, changes, open)
}

#[tokio::test(start_paused = true)]
async fn a_malformed_object_is_reported_and_the_watch_goes_on() {
    let (_server, mut changes, open) = watching().await;
    let mut malformed = object("odd", 6);
    malformed["spec"] = json!({"replaces": 7});
    open.event("MODIFIED", &malformed);
    open.event(
        "ADDED",
        &json!({"metadata": {"name": 7, "resourceVersion": "7"}}),
    );
    open.event("DELETED", &object("first", 8));
    for expected in ["applied odd", "deleted first"] {
        assert_eq!(changes.next().await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_watch_that_has_run_its_length_is_resumed_without_a_list() {
    let gone = json!({"status": "Failure", "code": 410, "message": "too old"});
    // Its last event, and after how many seconds it ends.
    for (event, seconds, broken) in [
        (None, Some(5), Some("broken: the watch has ended")),
        (Some(&gone), None, Some("broken: too old")),
        (
            None,
            None,
            Some("broken: the API server did not answer in time"),
        ),
        (None, Some(95), None),
    ] {
        let (mut server, mut changes, open) = watching().await;
        if let Some(status) = event {
            open.event("ERROR", status);
        }
        let mut open = Some(open);
        if let Some(seconds) = seconds {
            for _ in 0..seconds / 5 {
                sleep(5 * SECOND).await;
                let bookmark =
                    json!({"kind": "", "apiVersion": "", "metadata": {"resourceVersion": "9"}});
                open.as_ref().unwrap().event("BOOKMARK", &bookmark);
            }
            open = None;
        }
        let next = server.next().await;
        assert_eq!(next.is_watch(), broken.is_none(), "{broken:?}");
        assert_eq!(changes.try_recv().ok().as_deref(), broken);
        assert!(broken.is_some() || next.uri.contains("resourceVersion=9"));
        drop(open);
    }
}

#[tokio::test(start_paused = true)]
async fn waits_grow_while_lists_fail_and_a_hung_request_is_given_up() {
    let (mut server, _changes) = start_watch();
    let mut times = Vec::new();
    for _ in 0..8 {
        server.next().await.answer(500, &json!({}));
        times.push(Instant::now());
    }
    let waits: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(waits.is_sorted() && waits[6] > 8 * SECOND, "{waits:?}");

    server.next().await.list(5, &[]);
    let (_hung, began) = (server.next().await, Instant::now());
    assert!(!server.next().await.is_watch());
    assert_eq!(began.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_put_off_waits_as_asked_and_costs_no_list() {
    let (mut server, mut changes) = start_watch();
    server.next().await.list(5, &[]);
    let busy = json!({"message": "busy", "details": {"retryAfterSeconds": 7}});
    server.next().await.answer(429, &busy);
    let (began, again) = (Instant::now(), server.next().await);
    assert!(again.is_watch() && began.elapsed().as_secs() == 7);
    let _open = again.open(200);
    for expected in ["listed 0", "broken: busy", "watching"] {
        assert_eq!(changes.next().await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cached_list_that_is_too_large_to_hold_is_read_in_pages() {
    let (mut server, mut changes) = start_watch();
    let whole = server.next().await;
    assert!(whole.uri.contains("resourceVersion=0") && !whole.uri.contains("limit="));
    let (open, megabyte) = (whole.open(200), Value::from("x".repeat(1 << 20)));
    for _ in 0..49 {
        open.send(&megabyte);
    }
    let first = server.next().await;
    assert!(first.uri.contains("limit=50") && !first.uri.contains("resourceVersion"));
    let metadata = json!({"resourceVersion": "5", "continue": "on"});
    first.answer(
        200,
        &json!({"metadata": metadata, "items": [object("a", 1)]}),
    );
    server.next().await.list(5, &[object("b", 2)]);
    assert_eq!(changes.next().await.unwrap(), "listed 2");
}

#[tokio::test(start_paused = true)]
async fn a_list_has_all_its_pages() {
    let (client, mut server) = mock::connect();
    let serve = async {
        let metadata = json!({"resourceVersion": "5", "continue": "on"});
        let first = json!({"metadata": metadata, "items": [object("a", 1)]});
        server.next().await.answer(200, &first);
        let second = server.next().await;
        assert!(second.uri.contains("continue=on"));
        second.list(5, &[object("b", 2)]);
    };
    let policies = Collection::of(Kind::OperatorPolicy);
    let (list, ()) = tokio::join!(client.list::<Meta>(&policies), serve);
    let list = list.unwrap();
    assert_eq!((list.items.len(), list.revision), (2, 5));
}

#[tokio::test(start_paused = true)]
async fn a_write_is_sent_once_and_the_server_is_told_its_deadline() {
    let (client, mut server) = mock::connect();
    let plans = requests(Kind::InstallPlan, Some("a")).unwrap();
    let request = WriteRequest::new(plans.delete("plan", &DeleteParams::default())).unwrap();
    let began = Instant::now();
    let (outcome, hung) = tokio::join!(client.write(request, 3 * SECOND), server.next());
    assert!(hung.uri.ends_with("timeout=3000ms"), "{}", hung.uri);
    assert!(matches!(outcome, Err(Error::TimedOut)) && began.elapsed().as_secs() == 3);
    assert!(server.waiting().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_lookup_counts_what_it_keeps_and_its_text_cannot_reach_another_path() {
    let large = |field: &str| {
        let mut object = object("large", 1);
        object["metadata"][field] = "x".repeat(5 << 20).into();
        object
    };
    let small = Answer::found([&object("large", 1)]);
    for (api_version, namespace, stored, expected) in [
        ("v1", "a", large("managedFields"), small),
        (
            "v1",
            "a",
            large("annotations"),
            Answer::Failed(LookupError::TooLarge),
        ),
        ("v1", "a/secrets", Value::Null, Answer::found([])),
        (
            "v1/namespaces/a/secrets",
            "a",
            Value::Null,
            Answer::Failed(LookupError::NoSuchKind),
        ),
        (
            "../version",
            "a",
            Value::Null,
            Answer::Failed(LookupError::NoSuchKind),
        ),
    ] {
        let (client, mut server) = mock::connect();
        tokio::spawn(async move {
            let kind = json!({"name": "configmaps", "kind": "ConfigMap", "namespaced": true});
            let discovery = server.next().await;
            assert_eq!(discovery.uri, "/api/v1");
            discovery.answer(200, &json!({"groupVersion": "v1", "resources": [kind]}));
            server.next().await.list(5, &[stored]);
        });
        let query = Query {
            api_version: api_version.into(),
            kind: "ConfigMap".into(),
            namespace: Some(namespace.into()),
            name: None,
            selector: None,
            metadata_only: false,
        };
        let answer = LookupClient::new(client).fetch(&query).await;
        assert!(answer == expected, "{api_version} in {namespace}");
    }
}

#[tokio::test(start_paused = true)]
async fn namespaces_without_a_catalog_of_their_own_share_one_request() {
    let mut inventory = Inventory::default();
    let mut subscription = Subscription::default();
    (
        subscription.meta.namespace,
        subscription.spec.source_namespace,
    ) = ("own".into(), "own".into());
    inventory.subscriptions.insert(subscription);
    for (inventory, expected) in [(Some(&inventory), 2), (None, 4)] {
        let keys = ["a", "b", "c", "own"].map(|namespace| PackageQuery {
            namespace: namespace.into(),
            source: None,
            local_only: false,
            package: "acorn".into(),
        });
        let (client, mut server) = mock::connect();
        let serve = async {
            for _ in 0..expected {
                server.next().await.list(0, &[object("acorn", 0)]);
            }
        };
        let fetch = packages::fetch(&client, packages::batches(keys, inventory));
        let (answers, ()) = tokio::join!(fetch, serve);
        assert!(answers.len() == 4 && answers.iter().all(|(_, answer)| answer.is_ok()));
        assert!(server.waiting().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn asking_for_a_list_again_and_again_does_not_keep_it_from_arriving() {
    let ((client, mut server), relist) = (mock::connect(), Notify::new());
    let mut lists = 0;
    let csvs = Collection::first_look(Kind::ClusterServiceVersion, &Scope::Cluster);
    let watching = watch(&client, csvs, &relist, |change: Change<Csv>| {
        lists += usize::from(matches!(change, Change::Listed { .. }));
    });
    let asking = async {
        loop {
            relist.notify_one();
            sleep(SECOND / 10).await;
        }
    };
    let answering_slowly = async {
        for _ in 0..3 {
            let list = server.next().await;
            sleep(SECOND).await;
            list.list(5, &[]);
        }
        server.next().await;
    };
    tokio::select! { () = watching => {}, () = asking => {}, () = answering_slowly => {} }
    assert_eq!(lists, 3);
}
