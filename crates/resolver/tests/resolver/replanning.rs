//! When a waiting plan is deleted so that OLM resolves again.

use plangate_api::catalog::Channel;
use plangate_api::keys;
use plangate_resolver::{Action, Decision};
use serde_json::json;

use crate::model::{Fault, Operator, PLAN, PLAN_AGE, Subscriber, build, settled, upgrade};
use crate::world::{NOW, World, after, within, words};

fn replans(decision: &Decision) -> bool {
    matches!(decision.action(), Some(Action::Replan { .. }))
}

/// Whether the plan is deleted within a few passes, a minute apart.
fn ever_replans(world: &mut World) -> bool {
    (0..4).any(|minute| replans(&world.pass(after(60 * minute))))
}

fn outdated() -> Operator {
    upgrade("a").but(Fault::WantsAnotherCsv)
}

fn offer(world: &mut World, head: u8) {
    let entries =
        (1..=head).map(|n| json!({"name": format!("a.v{n}.0.0"), "version": format!("{n}.0.0")}));
    let channel =
        json!({"currentCSV": format!("a.v{head}.0.0"), "entries": entries.collect::<Vec<_>>()});
    world.channels.insert(
        "a",
        (
            Some(serde_json::from_value::<Channel>(channel).unwrap()),
            NOW,
        ),
    );
}

#[test]
fn a_plan_is_deleted_once_it_has_been_outdated_for_ten_seconds() {
    let mut world = build(&[outdated().allowed()]);
    assert_eq!(world.pass(NOW).wake_at, Some(after(10)));
    assert!(!replans(&world.pass(after(9))));
    assert!(replans(&world.pass(after(10))));
}

#[test]
fn a_plan_is_kept_where_deleting_it_could_wedge_olm_or_is_not_our_business() {
    let with_conditions = |types: &[&str]| {
        let mut world = build(&[outdated().allowed(), upgrade("b")]);
        let conditions: Vec<_> = types
            .iter()
            .map(|name| json!({"type": name, "status": "True"}))
            .collect();
        world.object("Subscription", "b")["status"]["conditions"] = json!(conditions);
        world
    };
    assert!(ever_replans(&mut with_conditions(&["InstallPlanPending"])));
    assert!(!ever_replans(&mut with_conditions(&[])));
    assert!(!ever_replans(&mut with_conditions(&[
        "InstallPlanPending",
        "ResolutionFailed"
    ])));
    assert!(!ever_replans(&mut World {
        paused: true,
        ..with_conditions(&["InstallPlanPending"])
    }));
    assert!(!ever_replans(&mut build(&[outdated()])));
}

#[test]
fn a_generated_subscription_is_released_once_installed_and_before_any_deletion() {
    let generated = |world: &mut World| {
        let annotations = &world.object("Subscription", "b")["metadata"]["annotations"];
        [keys::OLM_GENERATED_BY, keys::GENERATED_BY].map(|key| annotations.get(key).is_some())
    };
    let mut world = build(&[outdated().allowed(), settled("b").by(Subscriber::Olm)]);
    world.outdated_since.insert(PLAN.into(), after(-60));
    assert!(!replans(&world.pass(NOW)));
    assert_eq!(generated(&mut world), [false, true]);
    assert!(replans(&world.pass(NOW)));

    let mut world = build(&[
        outdated().allowed(),
        Operator {
            installed: None,
            ..upgrade("b").by(Subscriber::Olm)
        },
    ]);
    assert!(!ever_replans(&mut world));
    assert_eq!(generated(&mut world), [true, false]);
}

#[test]
fn a_refused_csv_is_replanned_once_for_each_head_that_has_an_allowed_version_past_it() {
    let mut world = build(&[upgrade("a")]);
    world.govern("a", within("!=2"));
    offer(&mut world, 2);
    assert!(!ever_replans(&mut world));
    offer(&mut world, 3);
    assert!(ever_replans(&mut world));

    // OLM offers the same CSV again, in a new plan.
    replace_the_plan(&mut world, "again");
    assert!(!ever_replans(&mut world));
    offer(&mut world, 4);
    assert!(ever_replans(&mut world));
}

#[test]
fn an_age_or_a_window_never_replans() {
    for operator in [
        upgrade("a").on(|t| t.old_enough = Some(false)),
        upgrade("a").on(|t| t.window_open = Some(false)),
    ] {
        let mut world = build(&[operator]);
        offer(&mut world, 3);
        assert!(!ever_replans(&mut world));
    }
}

fn replace_the_plan(world: &mut World, uid: &str) {
    world.object("InstallPlan", PLAN)["metadata"]["uid"] = json!(uid);
    world.object("Subscription", "a")["status"]["installPlanRef"]["uid"] = json!(uid);
}

#[test]
fn only_an_answer_that_is_newer_than_the_offer_and_has_entries_shows_a_csv_withdrawn() {
    let listing = |names: &[&str]| {
        let entries: Vec<_> = names
            .iter()
            .map(|name| json!({"name": name, "version": "1.0.0"}))
            .collect();
        serde_json::from_value::<Channel>(json!({"entries": entries})).ok()
    };
    for (case, answer, expected) in [
        ("no answer", None, "policy"),
        (
            "still listed",
            Some((listing(&["a.v1.0.0", "a.v2.0.0"]), NOW)),
            "policy",
        ),
        (
            "no longer listed",
            Some((listing(&["a.v1.0.0"]), NOW)),
            "Outdated",
        ),
        (
            "asked before the offer",
            Some((listing(&["a.v1.0.0"]), after(-PLAN_AGE))),
            "policy",
        ),
        (
            "a package server without entries",
            Some((listing(&[]), NOW)),
            "policy",
        ),
        ("the whole channel is gone", Some((None, NOW)), "Outdated"),
    ] {
        let mut world = build(&[upgrade("a").allowed()]);
        world.channels.extend(answer.map(|answer| ("a", answer)));
        assert_eq!(words(&world.decide().plans[0]), expected, "{case}");
        assert_eq!(ever_replans(&mut world), expected == "Outdated", "{case}");
    }
}

#[test]
fn a_withdrawn_csv_that_olm_offers_again_stays_held_and_is_replanned_only_every_five_minutes() {
    let mut world = build(&[upgrade("a").allowed()]);
    offer(&mut world, 1);
    assert!(ever_replans(&mut world));
    replace_the_plan(&mut world, "again");
    world.object("InstallPlan", PLAN)["metadata"]["creationTimestamp"] = json!(after(100));
    assert_eq!(words(&world.pass(after(100)).plans[0]), "Outdated");
    assert!(!replans(&world.pass(after(399))) && replans(&world.pass(after(400))));
}

#[test]
fn where_the_package_server_has_nothing_a_second_plan_from_olm_is_believed() {
    let mut world = build(&[upgrade("a").allowed()]);
    world.channels.insert("a", (None, NOW));
    assert!(ever_replans(&mut world));
    replace_the_plan(&mut world, "again");
    assert_eq!(words(&world.decide().plans[0]), "policy");
}
