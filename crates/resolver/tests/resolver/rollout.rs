//! Windows, ages, soaks, `after`, turns and `expedite` at their edges.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{ObjectKey, catalog::Channel, keys, review::ReviewClass, spec::Neighbors};
use plangate_bundle::{Excerpt, Failure};
use plangate_resolver::{Congestion, Expedite, Findings, Turn, Unready, Wait, window::Window};
use serde_json::json;

use crate::model::{PLAN_AGE, Subscriber, build, install, settled, upgrade};
use crate::world::{NOW, World, after, approved, words};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const TICK: SignedDuration = SignedDuration::from_nanos(1);

type Edit = fn(&mut World);

/// Each holds the upgrade of `a` until an hour from now, or for good.
const WAITS: [(&str, Edit); 5] = [
    ("TooYoung", |world| {
        world.edit_rules(|it| it.minimum_age = Some(HOUR + SignedDuration::from_secs(PLAN_AGE)));
    }),
    ("OutsideWindow", |world| {
        world.edit_rules(|it| it.windows = vec![Window::new(&[], "13:00", "1h", None).unwrap()]);
    }),
    ("Soaking", |world| {
        world.object("ClusterServiceVersion", "a.v1.0.0")["status"] =
            json!({"phase": "Succeeded", "lastTransitionTime": NOW - HOUR});
        world.edit_rules(|it| it.soak = Some(2 * HOUR));
    }),
    ("WaitsForOther", |world| {
        let (other, why) = (ObjectKey::new("policies", "z"), Unready::NoSuchPolicy);
        world
            .waits
            .insert(ObjectKey::new("policies", "a"), Wait { other, why });
    }),
    ("WaitsForTurn", |world| {
        world.turn = Turn::Denied(Congestion::default())
    }),
];

fn expedite(world: &mut World, up_to: &str, until: Timestamp) {
    world.edit_rules(|rules| {
        let versions = format!("<={up_to}").parse().unwrap();
        rules.expedite = Some(Box::new(Expedite {
            versions,
            until,
            reason: None,
        }));
    });
}

fn verdicts(world: &World, now: Timestamp) -> String {
    words(&world.decide_at(now).plans[0])
}

#[test]
fn an_age_a_window_and_a_soak_end_at_their_very_moment() {
    for (reason, wait) in &WAITS[..3] {
        let mut world = build(&[upgrade("a").allowed()]);
        wait(&mut world);
        assert_eq!(world.decide().wake_at, Some(NOW + HOUR), "{reason}");
        assert_eq!(verdicts(&world, NOW + HOUR - TICK), *reason);
        assert_eq!(verdicts(&world, NOW + HOUR), "policy", "{reason}");
        let has_closed = *reason == "OutsideWindow";
        assert_eq!(
            verdicts(&world, NOW + 2 * HOUR - TICK),
            "policy",
            "{reason}"
        );
        assert_eq!(
            verdicts(&world, NOW + 2 * HOUR) != "policy",
            has_closed,
            "{reason}"
        );
    }
}

#[test]
fn only_a_healthy_version_soaks() {
    for phase in ["Installing", "Failed", "Pending", ""] {
        let mut world = build(&[upgrade("a").allowed()]);
        WAITS[2].1(&mut world);
        world.object("ClusterServiceVersion", "a.v1.0.0")["status"]["phase"] = json!(phase);
        assert_eq!(verdicts(&world, NOW + 1000 * HOUR), "Soaking", "{phase}");
    }
}

#[test]
fn expedite_lifts_each_wait_up_to_its_version_and_until_its_time() {
    for (reason, wait) in WAITS {
        for (up_to, until, expected) in [
            ("2.0.0", NOW + TICK, "policy"),
            ("2.0.1", NOW + HOUR, "policy"),
            ("2.0.0", NOW, reason),
            ("1.99.99", NOW + HOUR, reason),
        ] {
            let mut world = build(&[upgrade("a").allowed()]);
            wait(&mut world);
            expedite(&mut world, up_to, until);
            assert_eq!(verdicts(&world, NOW), expected, "{reason} {up_to} {until}");
        }
    }
}

#[test]
fn expedite_lifts_no_version_rule_check_review_or_pause() {
    fn finds(world: &mut World, findings: Findings) {
        world.inspected.insert("a.v2.0.0", Ok(findings));
    }
    let holds: [(&str, Edit); 8] = [
        ("VersionNotAllowed", |world| {
            world.edit_rules(|it| it.versions.names = vec!["a.v1.0.0".into()])
        }),
        ("VersionNotAllowed", |world| {
            let recover = json!({"from": "a.v2.0.0", "to": "a.v1.0.0"});
            world.edit_rules(|it| it.recover = serde_json::from_value(recover.clone()).ok());
        }),
        ("UpgradesDisabled", |world| {
            world.edit_rules(|it| it.upgrades = false)
        }),
        ("Outdated", |world| {
            world.channels.insert("a", (Some(channel(&[1])), NOW));
        }),
        ("WouldFail", |world| {
            let failures = vec![Failure::ScopeChanged { crd: "c".into() }];
            finds(
                world,
                Findings {
                    failures,
                    ..Findings::default()
                },
            );
        }),
        ("NotUpgradeable", |world| {
            finds(
                world,
                Findings {
                    not_upgradeable: Some("busy".into()),
                    ..Findings::default()
                },
            );
        }),
        ("NeedsReview", |world| {
            world.edit_rules(|it| it.review = [ReviewClass::Webhooks].into());
            let changes = [(
                ReviewClass::Webhooks,
                Excerpt {
                    lines: vec![],
                    more: 1,
                },
            )]
            .into();
            finds(
                world,
                Findings {
                    changes,
                    ..Findings::default()
                },
            );
        }),
        ("Paused", |world| world.paused = true),
    ];
    for (reason, hold) in holds {
        let mut world = build(&[upgrade("a").allowed()]);
        expedite(&mut world, "9.0.0", NOW + HOUR);
        hold(&mut world);
        let decision = world.decide();
        let plan = &decision.plans[0];
        assert_eq!(
            plan.why_waiting(&plan.csvs[0]).unwrap().reason().as_str(),
            reason
        );
        assert_eq!(approved(&decision), None, "{reason}");
    }
}

#[test]
fn what_takes_a_turn_and_what_expedite_carries_along() {
    let (x, neighbor) = (
        upgrade("x").by(Subscriber::Olm),
        upgrade("x").by(Subscriber::Automatic),
    );
    let inviting = |it: &mut crate::model::Terms| it.neighbors = Neighbors::AllowAutomatic;
    let following =
        |it: &mut crate::model::Terms| it.dependencies = plangate_api::spec::Dependencies::Follow;
    for (operators, expected) in [
        (vec![install("a").allowed()], "policy"),
        (
            vec![upgrade("a").allowed().needs("x"), x.clone()],
            "policy dependency",
        ),
        (
            vec![upgrade("a").on(inviting), neighbor],
            "policy WaitsForTurn",
        ),
        (
            vec![settled("a").on(following).needs("x"), x.clone()],
            "WaitsForTurn",
        ),
        (
            vec![install("a").allowed().needs("x"), x],
            "policy WaitsForTurn",
        ),
    ] {
        let mut world = build(&operators);
        WAITS[4].1(&mut world);
        expedite(&mut world, "9.0.0", NOW + HOUR);
        assert_eq!(verdicts(&world, NOW), expected, "{operators:?}");
    }
}

#[test]
fn only_an_upgrade_that_lacks_nothing_else_gets_in_line_and_it_keeps_its_place() {
    let mark = |world: &mut World| {
        world.object("Subscription", "a")["metadata"]["annotations"][keys::READY].clone()
    };
    let mut shared = build(&[upgrade("a").allowed(), upgrade("b")]);
    WAITS[4].1(&mut shared);
    assert_eq!(words(&shared.pass(NOW).plans[0]), "policy NoPolicy");
    assert!(mark(&mut shared).is_null());

    let mut world = build(&[upgrade("a").allowed()]);
    WAITS[4].1(&mut world);
    assert!(world.pass(NOW).restricted);
    let first = mark(&mut world);
    assert_eq!(first, json!({"csv": "a.v2.0.0", "since": NOW}).to_string());
    assert_eq!(world.pass(after(5)).actions, []);
    world.turn = Turn::Granted;
    assert!(world.pass(after(6)).takes_a_turn);
    assert_eq!(mark(&mut world), first);
    WAITS[1].1(&mut world);
    world.pass(after(7));
    assert!(mark(&mut world).is_null());
}

fn channel(majors: &[u32]) -> Channel {
    let entry =
        |major| json!({"name": format!("a.v{major}.0.0"), "version": format!("{major}.0.0")});
    serde_json::from_value(json!({"entries": Vec::from_iter(majors.iter().map(entry))})).unwrap()
}

#[test]
fn an_age_counts_from_the_first_listing_and_a_long_channel_is_noted_in_part() {
    let offers = |world: &mut World| -> serde_json::Map<_, _> {
        let text = &world.object("Subscription", "a")["metadata"]["annotations"][keys::OFFERED];
        serde_json::from_str(text.as_str().unwrap()).unwrap()
    };
    let mut world = build(&[upgrade("a").allowed()]);
    world.edit_rules(|it| it.minimum_age = Some(9 * HOUR));
    world.channels.insert("a", (Some(channel(&[1, 2, 3])), NOW));
    world.pass(NOW);
    world
        .channels
        .insert("a", (Some(channel(&Vec::from_iter(1..500))), NOW));
    world.pass(NOW + HOUR);
    let noted = offers(&mut world);
    let times = ["a.v2.0.0", "a.v3.0.0", "a.v4.0.0"].map(|csv| noted[csv].clone());
    assert_eq!(json!(times), json!([after(-PLAN_AGE), NOW, NOW + HOUR]));
    assert!(noted.len() == 64 && !noted.contains_key("a.v1.0.0"));
    assert_eq!(world.pass(NOW + 2 * HOUR).annotation_patches, []);
}
