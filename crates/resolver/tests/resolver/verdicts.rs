//! The rule's verdicts, one example at a time.

use plangate_api::spec::{Dependencies, Neighbors, SharedPlans};
use plangate_resolver::{
    Action, Claim, ClaimKind, DesiredSubscription, Hold, Parts, Rules, Versions,
};
use serde_json::json;

use crate::model::Fault::*;
use crate::model::Subscriber::*;
use crate::model::{
    Need, Operator, PLAN, PLAN_AGE, Policy, Terms, build, dependency, install, settled, upgrade,
};
use crate::world::{NOW, after, approved, claim, open, within, words};

/// The plan must be approved exactly when no word is a hold, which start with a capital, and one is
/// a grant.
#[track_caller]
fn assert_verdicts<const N: usize>(operators: [Operator; N], expected: &str) {
    let decision = build(&operators).decide();
    assert_eq!(words(&decision.plans[0]), expected);
    let passes = !expected.contains(char::is_uppercase) && expected != "present";
    assert_eq!(approved(&decision).is_some(), passes);
    for (csv, hold) in decision.plans[0].holds() {
        let said = hold.describe(&csv.name);
        assert!(
            said.message.contains(&csv.name) && !said.remedy.is_empty(),
            "{said:?}"
        );
    }
}

fn pinned(terms: &mut Terms) {
    terms.up_to = Some(1);
}

fn follow(terms: &mut Terms) {
    terms.dependencies = Dependencies::Follow;
}

#[test]
fn what_is_unreadable_or_ambiguous_is_held() {
    assert_verdicts([install("a").allowed().but(Unreadable)], "Unreadable");
    assert_verdicts(
        [install("a").allowed().but(TwoSubscriptions)],
        "DuplicateSubscriptions",
    );
    assert_verdicts([install("a").allowed().allowed()], "OverlappingPolicies");
}

#[test]
fn what_its_subscription_no_longer_wants_is_outdated() {
    for fault in [WantsAnotherCsv, WantsAnotherCatalog, JustRetargeted] {
        assert_verdicts([install("a").allowed().but(fault)], "Outdated");
    }
    assert_verdicts([dependency("a").by(Manual).allowed()], "Outdated");
    assert_verdicts(
        [install("a").allowed().needs("b"), install("b").by(Nobody)],
        "policy Outdated",
    );
}

#[test]
fn a_csv_that_is_already_there_needs_no_grant_and_gives_none() {
    let present = || Operator {
        planned: install("a").planned,
        ..settled("a")
    };
    assert_verdicts([present()], "present");
    assert_verdicts(
        [present().under(Policy::MustNotHave), install("b").allowed()],
        "present policy",
    );
    assert_verdicts(
        [
            Operator {
                csv_deleted: true,
                ..present()
            },
            install("b").allowed(),
        ],
        "NoPolicy policy",
    );
}

#[test]
fn the_claimant_alone_decides() {
    assert_verdicts([upgrade("a").allowed()], "policy");
    assert_verdicts([upgrade("a").on(pinned)], "VersionNotAllowed");
    assert_verdicts(
        [upgrade("a").on(|t| t.no_upgrades = true)],
        "UpgradesDisabled",
    );
    assert_verdicts(
        [Operator {
            csv_deleted: true,
            ..upgrade("a")
        }
        .on(|t| t.no_upgrades = true)],
        "UpgradesDisabled",
    );
    assert_verdicts(
        [upgrade("a").on(|t| t.old_enough = Some(false))],
        "TooYoung",
    );
    assert_verdicts(
        [upgrade("a").on(|t| t.window_open = Some(false))],
        "OutsideWindow",
    );
    for fault in [LabelStripped, LabelForged, ChannelDrifted] {
        assert_verdicts([install("a").allowed().but(fault)], "NotGoverned");
    }
    let parent = || install("a").allowed().needs("b");
    assert_verdicts(
        [parent(), upgrade("b").by(Olm).on(pinned)],
        "policy VersionNotAllowed",
    );
    assert_verdicts(
        [parent(), upgrade("b").by(Olm).on(pinned).but(LabelStripped)],
        "policy VersionNotAllowed",
    );
    assert_verdicts(
        [parent(), dependency("b").under(Policy::MustNotHave)],
        "policy Forbidden",
    );
    assert_verdicts(
        [parent(), dependency("b").under(Policy::Invalid)],
        "policy InvalidPolicy",
    );
    assert_verdicts(
        [parent(), dependency("b").under(Policy::Unresolved)],
        "policy UnresolvedPolicy",
    );
}

#[test]
fn a_first_install_is_subject_to_the_version_rules_only() {
    let closed = |t: &mut Terms| {
        (t.no_upgrades, t.old_enough, t.window_open) = (true, Some(false), Some(false))
    };
    assert_verdicts([install("a").on(closed)], "policy");
    assert_verdicts(
        [install("a").on(|t| t.up_to = Some(0))],
        "VersionNotAllowed",
    );
}

#[test]
fn a_version_is_allowed_by_name_by_range_or_as_the_starting_csv() {
    let named = |name: &str| Rules {
        versions: Versions {
            names: vec![name.into()],
            ..within("9").versions
        },
        ..open()
    };
    let starting = |name: &str| DesiredSubscription {
        starting_csv: Some(name.into()),
        ..DesiredSubscription::default()
    };
    for (rules, expected) in [
        (named("a.v1.0.0"), "policy"),
        (named("*"), "policy"),
        (named("a.v1"), "VersionNotAllowed"),
        (within("1.x"), "policy"),
        (
            Rules {
                subscription: starting("a.v1.0.0"),
                ..within("9")
            },
            "policy",
        ),
        // The Subscription's own startingCSV counts for nothing.
        (within("9"), "VersionNotAllowed"),
    ] {
        let mut world = build(&[install("a")]);
        world.object("Subscription", "a")["spec"]["startingCSV"] = json!("a.v1.0.0");
        world.govern("a", rules.clone());
        assert_eq!(words(&world.decide().plans[0]), expected, "{rules:?}");
    }
}

#[test]
fn an_allowed_csv_brings_in_what_it_requires() {
    let b = || "b".to_owned();
    for need in [
        Need::Versions(b(), 1..=1),
        Need::Api(b()),
        Need::Label(b()),
        Need::Either("x".into(), b()),
    ] {
        assert_verdicts(
            [install("a").allowed().needing(need), dependency("b")],
            "policy dependency",
        );
    }
    for need in [Need::Versions(b(), 2..=3), Need::Not("x".into()), Need::Cel] {
        assert_verdicts(
            [install("a").allowed().needing(need), dependency("b")],
            "policy NoPolicy",
        );
    }
    let parent = || install("a").on(pinned).needs("b");
    assert_verdicts(
        [
            parent(),
            dependency("b").needs("c"),
            dependency("c").needs("a"),
        ],
        "policy dependency dependency",
    );
    assert_verdicts([parent(), upgrade("b").by(Olm)], "policy dependency");
    assert_verdicts([parent(), upgrade("b").by(Manual)], "policy NoPolicy");
    assert_verdicts([parent(), upgrade("b").by(Automatic)], "policy NoPolicy");
    let alone = install("a")
        .on(|t| t.dependencies = Dependencies::None)
        .needs("b");
    assert_verdicts([alone, dependency("b")], "policy DependencyNotAllowed");
    assert_verdicts(
        [upgrade("a").on(pinned).needs("b"), dependency("b")],
        "VersionNotAllowed DependencyNotAllowed",
    );
}

#[test]
fn an_owner_brings_in_only_the_parts_that_its_policy_names() {
    for (parts, owner, required, expected) in [
        (&["odf-csi"][..], "a", false, "dependency"),
        (&["x", "odf-*"], "a", false, "dependency"),
        (&["*-c*i"], "a", false, "dependency"),
        (&[], "a", false, "DependencyNotAllowed"),
        (
            &["odf", "*odf", "odf-csi-*", "odf-cs*si"],
            "a",
            false,
            "DependencyNotAllowed",
        ),
        // An owner that is no operator does not make a hand-made Subscription a dependency either.
        (&[], "someone", true, "DependencyNotAllowed"),
        (&["odf-csi"], "someone", true, "dependency"),
        (&["odf-csi"], "someone", false, "NoPolicy"),
    ] {
        let parent = if required {
            settled("a").needs("odf-csi")
        } else {
            settled("a")
        };
        let mut world = build(&[parent, install("odf-csi").by(Suite(owner.into()))]);
        world.govern(
            "a",
            Rules {
                parts: Parts(parts.iter().map(ToString::to_string).collect()),
                ..within("1")
            },
        );
        assert_eq!(
            words(&world.decide().plans[0]),
            expected,
            "{parts:?} {owner} {required}"
        );
    }
}

#[test]
fn a_first_install_carries_no_upgrade_that_the_policy_would_not_approve() {
    type Restriction = fn(&mut Terms);
    let cases: [(Restriction, &str); 4] = [
        (pinned, "dependency"),
        (|t| t.no_upgrades = true, "UpgradesDisabled"),
        (|t| t.window_open = Some(false), "OutsideWindow"),
        (|t| t.old_enough = Some(false), "TooYoung"),
    ];
    for (restrict, verdict) in cases {
        let chain = |parent: Operator| {
            [
                parent.needs("b").on(restrict),
                dependency("b").needs("c"),
                upgrade("c").by(Olm),
            ]
        };
        assert_verdicts(chain(settled("a")), &format!("dependency {verdict}"));
        assert_verdicts(chain(install("a")), &format!("policy dependency {verdict}"));
    }
}

#[test]
fn beside_a_veto_alone_automatic_operators_go_on_as_under_olm() {
    let veto = |policy| Operator {
        installed: None,
        ..settled("f").by(Nobody).under(policy)
    };
    let neighbor = || upgrade("b").by(Automatic);
    for policy in [Policy::MustNotHave, Policy::Invalid] {
        assert_verdicts(
            [veto(policy.clone()), neighbor().needs("c"), dependency("c")],
            "neighbor dependency",
        );
        assert_verdicts(
            [veto(policy.clone()), neighbor(), settled("m").by(Manual)],
            "NoPolicy",
        );
        assert_verdicts(
            [
                veto(policy),
                neighbor(),
                settled("p").by(Automatic).on(pinned),
            ],
            "NoPolicy",
        );
    }
    assert_verdicts([veto(Policy::Unresolved), neighbor()], "NoPolicy");
    assert_verdicts(
        [
            neighbor().needs("f"),
            dependency("f").under(Policy::MustNotHave),
        ],
        "neighbor Forbidden",
    );
}

#[test]
fn an_installed_operator_brings_in_first_installs_and_with_follow_upgrades() {
    let parent = |restrict: fn(&mut Terms)| {
        settled("a")
            .needs("b")
            .on(|t| [pinned, restrict].iter().for_each(|r| r(t)))
    };
    assert_verdicts([parent(pinned), dependency("b")], "dependency");
    assert_verdicts(
        [parent(pinned), upgrade("b").by(Olm)],
        "DependencyNotAllowed",
    );
    assert_verdicts([parent(follow), upgrade("b").by(Olm)], "dependency");
    assert_verdicts(
        [
            parent(follow),
            settled("b").by(Olm).needs("c"),
            upgrade("c").by(Olm),
        ],
        "dependency",
    );
    assert_verdicts([parent(follow), upgrade("b").by(Manual)], "NoPolicy");
    let closed =
        |t: &mut Terms| (t.dependencies, t.window_open) = (Dependencies::Follow, Some(false));
    assert_verdicts([parent(closed), upgrade("b").by(Olm)], "OutsideWindow");
}

#[test]
fn an_automatic_neighbor_passes_where_it_is_invited_or_nothing_restricts() {
    let inviting =
        || settled("a").on(|t| (t.up_to, t.neighbors) = (Some(1), Neighbors::AllowAutomatic));
    let neighbor = || upgrade("b").by(Automatic);
    assert_verdicts([settled("a").allowed(), neighbor()], "neighbor");
    assert_verdicts([inviting(), neighbor()], "neighbor");
    assert_verdicts([inviting(), upgrade("b")], "NoPolicy");
    assert_verdicts([settled("a").on(pinned), neighbor()], "NoPolicy");
    assert_verdicts(
        [
            settled("a").allowed(),
            neighbor(),
            settled("c").under(Policy::Invalid),
        ],
        "NoPolicy",
    );
    assert_verdicts([neighbor()], "NoPolicy");
    assert_verdicts([neighbor().but(LabelForged)], "NoPolicy");
}

#[test]
fn an_unresolved_policy_blocks_what_it_could_claim_and_no_more() {
    for (package, namespace, expected) in [
        (None, Some("operators"), "UnresolvedPolicy"),
        (Some("a"), None, "UnresolvedPolicy"),
        (Some("b"), None, "policy"),
        (None, Some("elsewhere"), "policy"),
    ] {
        let mut world = build(&[install("a").allowed()]);
        let (package, namespace) = (package.map(str::to_owned), namespace.map(str::to_owned));
        world.claims.push(Claim {
            package,
            namespace,
            ..claim("vague", "", ClaimKind::Unresolved("a look-up".into()))
        });
        assert_eq!(
            words(&world.decide().plans[0]),
            expected,
            "{:?}",
            world.claims[1]
        );
    }
}

#[test]
fn a_hold_for_an_age_or_a_window_ends_at_the_moment_it_names() {
    let young = || upgrade("a").on(|t| t.old_enough = Some(false));
    let closed = || upgrade("b").on(|t| t.window_open = Some(false));
    let open_until_one = || upgrade("c").on(|t| t.window_open = Some(true));
    for operators in [vec![young()], vec![closed()], vec![young(), closed()]] {
        let world = build(&operators);
        let end = after(3600);
        assert_eq!(world.decide().wake_at, Some(end));
        assert!(
            world.decide().plans[0]
                .holds()
                .all(|(_, hold)| hold.until() == Some(end))
        );
        assert_eq!(approved(&world.decide_at(after(3599))), None);
        assert_eq!(approved(&world.decide_at(end)), Some(PLAN));
    }
    // All the windows of a shared plan must be open.
    assert_eq!(
        approved(&build(&[closed(), open_until_one()]).decide_at(after(3600))),
        None
    );
}

#[test]
fn an_age_survives_a_replaced_plan() {
    let mut world = build(&[upgrade("a").on(|t| t.old_enough = Some(false))]);
    world.pass(NOW);
    world.object("InstallPlan", PLAN)["metadata"]["creationTimestamp"] = json!(NOW);
    let decision = world.pass(after(1));
    assert_eq!(
        (decision.wake_at, decision.annotation_patches),
        (Some(after(PLAN_AGE)), vec![])
    );
}

#[test]
fn the_pause_stops_every_write_and_says_so() {
    let mut world = build(&[upgrade("a").allowed(), settled("b").by(Olm)]);
    world.paused = true;
    let decision = world.decide();
    assert_eq!(
        (&decision.actions, &decision.annotation_patches),
        (&vec![], &vec![])
    );
    let plan = &decision.plans[0];
    assert!(matches!(
        plan.why_waiting(&plan.csvs[0]),
        Some(Hold::Paused { .. })
    ));
}

#[test]
fn only_an_unapproved_plan_that_has_a_status_and_a_referrer_is_considered() {
    for (kind, name, part, field, value) in [
        ("InstallPlan", PLAN, "spec", "approved", json!(true)),
        ("InstallPlan", PLAN, "status", "phase", json!("")),
        (
            "InstallPlan",
            PLAN,
            "metadata",
            "uid",
            json!("a later plan of the same name"),
        ),
        ("Subscription", "a", "status", "installPlanRef", json!(null)),
    ] {
        let mut world = build(&[install("a").allowed()]);
        world.object(kind, name)[part][field] = value;
        assert_eq!(
            (world.decide().plans, world.decide().actions),
            (vec![], vec![]),
            "{field}"
        );
    }
}

#[test]
fn a_plan_waits_for_a_running_one_that_shares_a_package() {
    for (package, phase, waits) in [
        ("a", "Installing", true),
        ("a", "Complete", false),
        ("b", "Installing", false),
    ] {
        let mut other = build(&[install(package)]).objects.pop().unwrap();
        other["metadata"]["name"] = json!("install-0");
        other["spec"]["approved"] = json!(true);
        other["status"]["phase"] = json!(phase);
        let mut world = build(&[upgrade("a").allowed()]);
        world.objects.push(other);
        assert_eq!(
            approved(&world.decide()).is_none(),
            waits,
            "{package} {phase}"
        );
    }
}

#[test]
fn a_split_takes_the_largest_part_that_is_whole() {
    let split = |operator: Operator| operator.on(|t| t.shared_plans = SharedPlans::Split);
    let held = || upgrade("h").on(pinned);
    let needs = |package: &str, version| Need::Versions(package.into(), version..=version);
    for (why, operators, expected) in [
        (
            "beside a hold",
            vec![split(install("a")), install("b").allowed(), held()],
            "a.v1.0.0 b.v1.0.0",
        ),
        ("not asked for", vec![install("a").allowed(), held()], ""),
        (
            "with its dependency",
            vec![split(install("a").needs("b")), dependency("b"), held()],
            "a.v1.0.0 b.v1.0.0",
        ),
        (
            "the installed version will do",
            vec![split(install("a").needs("h")), held()],
            "a.v1.0.0",
        ),
        (
            "it needs the held one",
            vec![split(install("a").needing(needs("h", 2))), held()],
            "",
        ),
        (
            "it cannot be shown to be whole",
            vec![split(install("a").needing(Need::Cel)), held()],
            "",
        ),
        (
            "it would break another",
            vec![
                split(upgrade("a")),
                settled("b").needing(needs("a", 1)),
                held(),
            ],
            "",
        ),
        (
            "a dependency stays with its parent",
            vec![
                split(install("a").needs("b").needing(needs("h", 2))),
                dependency("b"),
                split(install("c")),
                held(),
            ],
            "c.v1.0.0",
        ),
    ] {
        let part = match build(&operators).decide().action().cloned() {
            Some(Action::Split { grants, .. }) => grants.into_iter().map(|(csv, _)| csv).collect(),
            None => vec![],
            other => panic!("{why}: {other:?}"),
        };
        assert_eq!(part.join(" "), expected, "{why}");
    }
}

#[test]
fn a_hold_that_a_split_would_end_says_so() {
    let decision = build(&[install("a").allowed(), upgrade("h").on(pinned)]).decide();
    let plan = &decision.plans[0];
    let said = plan
        .why_waiting(&plan.csvs[0])
        .unwrap()
        .describe("a.v1.0.0");
    assert!(
        said.message.contains("h.v2.0.0")
            && said.remedy.contains("sharedPlans of policies/a to Split"),
        "{said:?}"
    );
}
