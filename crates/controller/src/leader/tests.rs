//! The election against a scripted API server, with paused time. The lease lasts twelve seconds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use http::Method;
use plangate_k8s::mock::{self, Call, OpenAnswer};
use serde_json::{Value, json};
use tokio::time::{Instant, advance, sleep};

use super::elector::Elector;
use super::term::{Leadership, Term};
use crate::fixture::{SECOND, object, options, with};
use crate::metrics::Metrics;

struct Test {
    elector: Arc<Elector>,
    leadership: Arc<Leadership>,
    terms: Arc<AtomicU32>,
    server: mock::Server,
    watch: OpenAnswer,
}

fn lease(holder: &str, seconds: i64, revision: u64) -> Value {
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": seconds});
    with(
        object("plangate", "plangate", revision),
        json!({"spec": spec}),
    )
}

impl Test {
    /// Returns once the elector watches, with its first write if it has made one.
    async fn start(found: Option<Value>) -> (Self, Option<Call>) {
        let (client, mut server) = mock::connect();
        let (leadership, terms) = (Arc::<Leadership>::default(), Arc::<AtomicU32>::default());
        let elector = Arc::new(Elector::new(
            client,
            options(),
            leadership.clone(),
            Metrics::new(),
        ));
        let (running, counted) = (elector.clone(), terms.clone());
        tokio::spawn(async move {
            running
                .run(|| _ = counted.fetch_add(1, Ordering::SeqCst))
                .await;
        });
        server.next().await.list(5, found.as_slice());
        let (mut call, mut write) = (server.next().await, None);
        if !call.is_watch() {
            write = Some(std::mem::replace(&mut call, server.next().await));
        }
        let watch = call.open(200);
        (
            Self {
                elector,
                leadership,
                terms,
                server,
                watch,
            },
            write,
        )
    }

    async fn leading() -> Self {
        let (mut test, write) = Self::start(None).await;
        test.accept(write, 6).await;
        assert!(test.leadership.leads());
        test
    }

    /// Stores this write or else the next, and returns what it has written.
    async fn accept(&mut self, write: Option<Call>, revision: u64) -> Value {
        let write = match write {
            Some(write) => write,
            None => self.server.next().await,
        };
        let written = write.body.clone();
        let version = json!({"metadata": {"resourceVersion": revision.to_string()}});
        write.answer(200, &with(written.clone(), version));
        sleep(SECOND / 100).await;
        written
    }
}

#[tokio::test(start_paused = true)]
async fn the_lease_is_taken_once_it_is_free_or_has_stood_still_for_its_whole_length() {
    // What is there, what the watch shows five seconds later, and when and how it is taken.
    for (found, then, seconds, method) in [
        (None, None, 0, Method::POST),
        (Some(lease("", 12, 1)), None, 0, Method::PUT),
        (Some(lease("other", 12, 1)), None, 12, Method::PUT),
        (Some(lease("other", 30, 1)), None, 30, Method::PUT),
        (
            Some(lease("other", 12, 1)),
            Some(("MODIFIED", lease("other", 12, 6))),
            17,
            Method::PUT,
        ),
        (
            Some(lease("other", 12, 1)),
            Some(("MODIFIED", lease("", 12, 6))),
            5,
            Method::PUT,
        ),
        // Its holder may still be writing.
        (
            Some(lease("other", 12, 1)),
            Some(("DELETED", lease("other", 12, 6))),
            17,
            Method::POST,
        ),
    ] {
        let (began, case) = (Instant::now(), format!("{found:?}, then {then:?}"));
        let (mut test, write) = Test::start(found).await;
        if let Some((r#type, lease)) = then {
            sleep(5 * SECOND).await;
            test.watch.event(r#type, &lease);
        }
        let write = match write {
            Some(write) => write,
            None => test.server.next().await,
        };
        assert_eq!(
            (began.elapsed().as_secs(), &write.method),
            (seconds, &method),
            "{case}"
        );
        assert!(!test.leadership.leads(), "{case}");
        let written = test.accept(Some(write), 7).await;
        assert_eq!(written["spec"]["holderIdentity"], *test.elector.identity);
        assert_eq!(
            written["metadata"]["resourceVersion"].is_string(),
            method == Method::PUT
        );
        assert!(test.leadership.leads(), "{case}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_renews_every_sixth_and_stops_after_two_thirds_without_a_renewal() {
    let (began, mut test) = (Instant::now(), Test::leading().await);
    for renewal in 1..=3 {
        let written = test.accept(None, 6 + renewal).await;
        assert_eq!(began.elapsed().as_secs(), 2 * renewal);
        assert_eq!(
            written["metadata"]["resourceVersion"],
            (5 + renewal).to_string()
        );
        assert_eq!(written["spec"]["leaseTransitions"], 0);
    }
    assert_eq!(test.terms.load(Ordering::SeqCst), 1);

    let last_renewal = Instant::now();
    while last_renewal.elapsed() < 14 * SECOND {
        test.server.next().await.answer(500, &json!({}));
        sleep(SECOND / 2).await;
        assert_eq!(test.leadership.leads(), last_renewal.elapsed() < 8 * SECOND);
    }
    assert!(
        test.leadership
            .stall(12 * SECOND)
            .unwrap()
            .starts_with("cannot write the Lease")
    );
    test.accept(None, 20).await;
    assert!(test.leadership.leads() && test.leadership.stall(Duration::ZERO).is_none());
    assert_eq!(test.terms.load(Ordering::SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn after_a_conflict_a_list_decides_whatever_its_version() {
    for is_still_ours in [true, false] {
        let mut test = Test::leading().await;
        test.server.next().await.answer(409, &json!({}));
        let holder = if is_still_ours {
            &test.elector.identity
        } else {
            "other"
        };
        let restored = lease(holder, 12, 2);
        test.server.next().await.list(3, &[restored]);
        test.watch = test.server.next().await.open(200);
        sleep(2 * SECOND).await;
        assert_eq!(test.leadership.leads(), is_still_ours);
        let renewal = test
            .server
            .waiting()
            .map(|it| it.body["metadata"]["resourceVersion"].clone());
        assert_eq!(renewal, is_still_ours.then(|| "2".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_empties_the_holder() {
    let mut test = Test::leading().await;
    let elector = test.elector.clone();
    let ((), written) = tokio::join!(elector.release(), test.accept(None, 7));
    assert_eq!(written["spec"]["holderIdentity"], "");
}

#[tokio::test(start_paused = true)]
async fn no_write_can_outlast_the_lease() {
    let length = 12 * SECOND;
    for (age, may_write) in [(0, true), (7999, true), (8000, false), (20_000, false)] {
        let (leadership, age) = (Leadership::default(), Duration::from_millis(age));
        leadership.enter(Term::Leading {
            renewed: Instant::now(),
            length,
        });
        advance(age).await;
        assert_eq!(leadership.leads(), may_write, "after {age:?}");
        assert!(
            leadership
                .write_deadline()
                .is_none_or(|deadline| age + deadline < length)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_ends_after_the_resignation_changes_nothing() {
    let leadership = Leadership::default();
    leadership.resign();
    leadership.enter(Term::Leading {
        renewed: Instant::now(),
        length: 12 * SECOND,
    });
    assert!(!leadership.leads());
}
