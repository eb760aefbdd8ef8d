//! The next step, for an operator whose upgrade is allowed and one change to that.

use std::time::Duration;

use jiff::SignedDuration;
use plangate_api::ObjectKey;
use plangate_api::keys;
use plangate_api::olm::{Csv, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_k8s::{Change, Error, List, Scope};
use plangate_policy::PackageLookup;
use plangate_resolver::{Findings, UpgradeKey};
use serde_json::json;
use tokio::time::{Instant, advance};

use super::error::ReconcileError;
use super::job::Task;
use super::state::{NamespaceState, Progress};
use super::step::{ROUNDS, Step, next_step};
use super::view::NamespaceView;
use crate::fixture::*;
use crate::index::{Index, Indexed};
use crate::now::Now;
use crate::proof::{Fact, Rechecked};
use crate::wake::HistoryTask;

const EVERY_VETO: &str = "policies, Namespaces operators, Namespaces plangate, \
                          Namespaces policies, Subscriptions operators";
const APPROVE: &str = "run approve InstallPlan operators/install-1";

struct Reconcile {
    index: Index,
    state: NamespaceState,
    progress: Progress,
    last_news: Option<Instant>,
    /// How far the wall clock has gone since the plan was made.
    age: SignedDuration,
    /// What an inspection finds. Without a digest, no write rests on it.
    findings: Findings,
    /// Whether a history is stored as soon as it changes.
    stores_at_once: bool,
}

impl Reconcile {
    fn new() -> Self {
        Self {
            index: Index::with_an_allowed_upgrade(),
            state: NamespaceState::default(),
            progress: Progress::new(Instant::now()),
            last_news: None,
            age: SignedDuration::ZERO,
            findings: Findings::default(),
            stores_at_once: true,
        }
    }

    fn step(&mut self) -> Step {
        let view = NamespaceView {
            index: &self.index,
            namespace: Some(NAMESPACE),
            last_news: self.last_news,
            now: Now {
                wall: now().wall + self.age,
                ..now()
            },
        };
        let mut round = next_step(view, &self.state, &self.progress);
        if let Some(upgrade) = round.outcome.decision.needs.first() {
            self.index.upgrades.ask(upgrade, Instant::now());
            self.inspect(&upgrade.key);
            return self.step();
        }
        if let Some(update) = round.outcome.history.pop() {
            let operator = update.operator.clone();
            let _ = self.index.histories.take_in(update);
            if self.stores_at_once {
                self.store(&operator);
            }
            return self.step();
        }
        self.progress.take_in(&round.outcome, round.due_since);
        round.step
    }

    /// Plays the historian.
    fn store(&mut self, operator: &ObjectKey) {
        let sent = self.index.histories.unstored(operator).unwrap().clone();
        let _ = self.index.histories.stored(operator, &sent);
    }

    /// Plays the inspector.
    fn inspect(&mut self, key: &UpgradeKey) {
        let (upgrades, now) = (&mut self.index.upgrades, Instant::now());
        let upgrade = upgrades.asked(key).unwrap().clone();
        let _ = upgrades.answer(upgrade, Ok(self.findings.clone()), now, now);
    }

    /// The step in words.
    fn next(&mut self) -> String {
        let in_a_line = |words: Vec<String>| words.join(", ");
        match self.step() {
            Step::Run(jobs) => {
                format!(
                    "run {}",
                    in_a_line(jobs.iter().map(|it| it.attempt.key.to_string()).collect())
                )
            }
            Step::Confirm(facts, _) => in_a_line(facts.keys().map(in_words).collect()),
            Step::Postpone(..) => "postpone".into(),
            Step::Done {
                is_cut_short: true, ..
            } => "cut short".into(),
            Step::Done { waiting, .. } => format!("done, {} waiting", waiting.len()),
        }
    }

    /// Plays the fence, on a cluster that has nothing that the index lacks.
    fn confirm(&mut self) {
        let Step::Confirm(facts, _) = self.step() else {
            panic!("nothing to confirm")
        };
        for fact in facts.into_keys() {
            match fact {
                Fact::Policies => self.index.policies_confirmed = Some(Instant::now()),
                Fact::Objects(Rechecked::Csvs, scope) => self.recheck::<Csv>(&scope),
                Fact::Objects(Rechecked::Groups, scope) => self.recheck::<OperatorGroup>(&scope),
                Fact::Objects(Rechecked::Namespaces, scope) => self.recheck::<Namespace>(&scope),
                Fact::Objects(Rechecked::Plans, scope) => self.recheck::<Plan>(&scope),
                Fact::Objects(Rechecked::Subscriptions, it) => self.recheck::<Subscription>(&it),
                Fact::Package(key) => {
                    let answer = (key, Ok(PackageLookup::Failed(String::new())));
                    let _ = self.index.apply_packages(vec![answer], now(), now());
                }
                Fact::Upgrade(key, _) => self.inspect(&key),
                Fact::Noted(operator, _) => self.store(&operator),
                Fact::Lookups(_) => unreachable!("no policy has templates"),
            }
        }
    }

    fn recheck<T: Indexed>(&mut self, scope: &Scope) {
        // It is older than the watch, so it changes nothing.
        let list = List::<T> {
            items: Vec::new(),
            revision: 0,
        };
        self.index
            .apply_recheck(scope, list, (Instant::now(), 0), now())
            .unwrap();
    }

    /// The job that is about to run fails.
    fn fail(&mut self, code: u16) {
        let Step::Run(mut jobs) = self.step() else {
            panic!("nothing to run")
        };
        let (message, retry_after) = ("no".into(), 600 * SECOND);
        let error = ReconcileError::Write(
            Error::Refused {
                code,
                message,
                retry_after,
            }
            .into(),
        );
        self.state
            .retries
            .failed(jobs.remove(0).attempt, &error, Instant::now());
    }

    fn edit_policy(&mut self, spec: serde_json::Value) {
        self.index.see_policy(&edited(policy("acorn", 11), spec));
    }
}

fn in_words(fact: &Fact) -> String {
    match fact {
        Fact::Policies => "policies".into(),
        Fact::Objects(kind, Scope::Namespace(name)) => format!("{kind:?} {name}"),
        Fact::Objects(kind, Scope::Cluster) => format!("all {kind:?}"),
        Fact::Package(key) => format!("catalog {}", key.package),
        Fact::Upgrade(key, _) => format!("inspection of {}", key.csv),
        Fact::Noted(_, csv) => format!("note of {csv}"),
        Fact::Lookups(policy) => format!("look-ups {policy}"),
    }
}

type Arrange = fn(&mut Reconcile);

#[tokio::test(start_paused = true)]
async fn each_write_waits_for_what_it_rests_on() {
    let also = |before: &str, after: &str| {
        let (policies, namespaces) = EVERY_VETO.split_once(", ").unwrap();
        let (namespaces, subscriptions) = namespaces.rsplit_once(", ").unwrap();
        format!("{policies}, {before}{namespaces}, {after}{subscriptions}")
    };
    let cases: [(&str, Arrange, String); 12] = [
        ("an allowed upgrade", |_| {}, EVERY_VETO.into()),
        (
            "a crash must leave a sign of who approved",
            |it| it.stores_at_once = false,
            format!("{EVERY_VETO}, note of acorn.v1.1.0"),
        ),
        (
            "but a history that fails stops nothing",
            |it| {
                it.stores_at_once = false;
                let _ = it.index.histories.failed(&HistoryTask::Load, false);
            },
            EVERY_VETO.into(),
        ),
        (
            "the catalog may have withdrawn what has waited",
            |it| it.age = SignedDuration::from_secs(6),
            format!("{EVERY_VETO}, catalog acorn"),
        ),
        (
            "somebody may have approved another plan",
            |it| drop(it.index.see::<Plan>(&plan("install-0", "1.0.5", 11))),
            also("", "Plans operators, "),
        ),
        (
            "another plan may have created a CSV that the watch has not shown",
            |it| {
                let complete = json!({"spec": {"approved": true}, "status": {"phase": "Complete"}});
                it.index
                    .see::<Plan>(&with(plan("install-0", "1.0.5", 11), complete));
            },
            also("Csvs operators, ", ""),
        ),
        (
            "a deletion",
            |it| it.edit_policy(json!({"complianceType": "mustnothave"})),
            also("Csvs operators, ", "Plans operators, "),
        ),
        (
            "a second OperatorGroup would stop OLM",
            |it| drop(it.index.apply(listed::<OperatorGroup>(&[]), now())),
            "Groups operators".into(),
        ),
        (
            "a label can be taken off again",
            |it| {
                let unlabeled = json!({"metadata": {"labels": null}});
                it.index
                    .see::<Subscription>(&with(subscription(11), unlabeled));
            },
            "run update Subscription operators/acorn".into(),
        ),
        (
            "a refused version",
            |it| it.edit_policy(json!({"versions": ["acorn.v1.0.0"]})),
            "done, 0 waiting".into(),
        ),
        (
            "a watch is down",
            |it| {
                drop(
                    it.index
                        .apply(Change::<Csv>::Broken(Error::TimedOut), now()),
                )
            },
            "postpone".into(),
        ),
        (
            "no round is left",
            |it| it.progress.rounds = ROUNDS,
            "cut short".into(),
        ),
    ];
    for (what, arrange, expected) in cases {
        let mut reconcile = Reconcile::new();
        arrange(&mut reconcile);
        assert_eq!(reconcile.next(), expected, "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_check_brings_to_light_decides() {
    let cases: [(&str, Arrange, &str); 5] = [
        ("nothing", |_| {}, APPROVE),
        (
            "news that changes nothing",
            |it| it.last_news = Some(Instant::now()),
            APPROVE,
        ),
        (
            "a veto",
            |it| it.edit_policy(json!({"versions": ["acorn.v1.0.0"]})),
            "done, 0 waiting",
        ),
        (
            "a pause",
            |it| {
                drop(
                    it.index
                        .see::<Namespace>(&paused(namespace("plangate", 11))),
                )
            },
            "done, 0 waiting",
        ),
        (
            "an edit that still allows it is a new cause",
            |it| {
                it.edit_policy(json!({"severity": "low"}));
                it.last_news = Some(Instant::now());
            },
            EVERY_VETO,
        ),
    ];
    for (what, arrange, expected) in cases {
        let mut reconcile = Reconcile::new();
        reconcile.confirm();
        advance(SECOND).await;
        arrange(&mut reconcile);
        assert_eq!(reconcile.next(), expected, "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_serves_only_what_was_called_for_before_it_began() {
    let cases: [(&str, Arrange, &str); 4] = [
        (
            "another namespace's check since this reconcile began",
            |_| {},
            APPROVE,
        ),
        (
            "news since",
            |it| it.last_news = Some(Instant::now()),
            EVERY_VETO,
        ),
        (
            "an irreversible write since",
            |it| it.progress.checks_since = Instant::now(),
            EVERY_VETO,
        ),
        (
            "a window has opened since",
            |it| it.progress.outcome_lasts_until = Some(now().wall),
            EVERY_VETO,
        ),
    ];
    for (what, arrange, expected) in cases {
        let mut reconcile = Reconcile::new();
        reconcile.confirm();
        reconcile.progress.due_since.clear();
        advance(SECOND).await;
        arrange(&mut reconcile);
        assert_eq!(reconcile.next(), expected, "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_waits_for_what_could_make_it_succeed() {
    let newer_plan: Arrange = |it| drop(it.index.see::<Plan>(&plan("install-1", "1.1.0", 11)));
    let edit: Arrange = |it| it.edit_policy(json!({"severity": "low"}));
    let (nothing, waits): (Arrange, _) = (|_| {}, "done, 1 waiting");
    for (code, change, after, expected) in [
        (409, nothing, 0, waits),
        (409, newer_plan, 0, APPROVE),
        (409, edit, 0, waits),
        (429, nothing, 599, waits),
        (429, nothing, 600, APPROVE),
        (500, newer_plan, 0, waits),
        (500, edit, 0, APPROVE),
    ] {
        let mut reconcile = Reconcile::new();
        reconcile.confirm();
        reconcile.fail(code);
        advance(Duration::from_secs(after)).await;
        change(&mut reconcile);
        assert_eq!(reconcile.next(), expected, "{code} after {after} s");
        let failure = reconcile.state.failure_of(&policy_name("acorn"));
        let message = "cannot approve InstallPlan operators/install-1: no";
        assert_eq!(failure.as_deref(), (code != 409).then_some(message));
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_one_write_on_the_plan_as_it_was_judged() {
    let mut reconcile = Reconcile::new();
    reconcile.confirm();
    let Step::Run(jobs) = reconcile.step() else {
        panic!("it is not approved")
    };
    let [job] = &jobs[..] else { panic!("{jobs:?}") };
    let Task::Write(confirmed, _) = &job.task else {
        panic!("{job:?}")
    };
    let grant = r#"{"acorn.v1.1.0":{"as":"policy","generation":1,"policy":"policies/acorn"}}"#;
    let patch =
        json!({"metadata": {"annotations": {keys::APPROVAL: grant}}, "spec": {"approved": true}});
    let judged: Plan = read(&plan("install-1", "1.1.0", 10));
    assert_eq!(
        confirmed.write().operation,
        plangate_policy::Write::patch(&judged, patch).operation
    );
}

#[tokio::test(start_paused = true)]
async fn findings_that_have_aged_are_made_again_and_the_new_ones_count() {
    let objection = Some("busy".to_owned());
    for (seconds, objection, is_asked_again, next) in [
        (4, None, false, APPROVE),
        (6, None, true, APPROVE),
        (6, objection, true, "done, 0 waiting"),
    ] {
        let mut reconcile = Reconcile::new();
        reconcile.findings.digest = Some("sha256:0".into());
        reconcile.step();
        tokio::time::advance(seconds * SECOND).await;
        reconcile.progress = Progress::new(Instant::now());
        reconcile.findings.not_upgradeable = objection;
        assert_eq!(
            reconcile.next().contains("inspection of acorn.v1.1.0"),
            is_asked_again
        );
        reconcile.confirm();
        assert_eq!(reconcile.next(), next);
    }
}
