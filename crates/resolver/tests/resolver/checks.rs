//! Which CSVs are inspected, and what their findings do.

use plangate_api::{ObjectKey, review::ReviewClass, spec::SharedPlans};
use plangate_bundle::{Excerpt, Failure};
use plangate_resolver::{Action, Findings, Inspection, Inspections, Obstacle, decide};

use crate::model::{Subscriber, build, dependency, install, settled, upgrade};
use crate::world::{NOW, approved, words};

#[test]
fn upgrades_are_inspected_and_so_are_the_new_dependencies_of_an_operator_under_review() {
    let (x, old_x) = (dependency("x"), upgrade("x").by(Subscriber::Olm));
    for (operators, review, expected) in [
        (vec![install("a").allowed().needs("x"), x.clone()], true, ""),
        (vec![upgrade("a")], false, ""),
        (
            vec![upgrade("a").on(|terms| terms.no_upgrades = true)],
            true,
            "",
        ),
        (
            vec![upgrade("a").allowed().needs("x"), x.clone()],
            false,
            "a",
        ),
        (vec![upgrade("a").allowed().needs("x"), old_x], false, "ax"),
        (
            vec![upgrade("a").allowed().needs("x"), x.clone()],
            true,
            "ax",
        ),
        (vec![settled("a").allowed().needs("x"), x], true, "x"),
    ] {
        let mut world = build(&operators);
        world.edit_rules(|rules| rules.review.extend(review.then_some(ReviewClass::Webhooks)));
        for csv in ["a.v2.0.0", "x.v1.0.0", "x.v2.0.0"] {
            let digest = Some(csv[..1].to_owned());
            world.inspected.insert(
                csv,
                Ok(Findings {
                    digest,
                    ..Findings::default()
                }),
            );
        }
        let decision = world.decide();
        let inspected: String = decision.plans[0]
            .grants()
            .filter_map(|(_, grant)| grant.digest.clone())
            .collect();
        assert_eq!(inspected, expected, "{operators:?}");
    }
}

#[test]
fn nothing_is_approved_or_split_until_this_very_plan_has_been_inspected() {
    let splitting = install("b").on(|terms| terms.shared_plans = SharedPlans::Split);
    let world = build(&[upgrade("a").allowed(), splitting]);
    let decide = |inspections: &_| world.decide_once(decide, &world.inventory(), inspections, NOW);
    let first = decide(&Inspections::new());
    assert_eq!(words(&first.plans[0]), "Unchecked policy");
    assert_eq!(first.actions, []);

    let asked = first.needs.first().unwrap();
    let mut others = vec![asked.clone(); 4];
    others[1].plan_version += "0";
    others[2].from = Some("a.v0.1.0".into());
    others[3].targets.push(String::new());
    for upgrade in others {
        let answers = upgrade == *asked;
        let inspection = Inspection {
            upgrade,
            outcome: Ok(Findings::default()),
        };
        let decision = decide(&[(asked.key.clone(), inspection)].into());
        assert_eq!(approved(&decision).is_some(), answers);
    }
}

#[test]
fn each_finding_holds_and_a_review_lifts_only_its_own() {
    let excerpt = Excerpt {
        lines: vec!["a line".into()],
        more: 0,
    };
    let changing = |class| Findings {
        changes: [(class, excerpt.clone())].into(),
        ..Findings::default()
    };
    let failing = Findings {
        failures: vec![Failure::ScopeChanged { crd: "c".into() }],
        ..changing(ReviewClass::CrdVersions)
    };
    let busy = Findings {
        not_upgradeable: Some("busy".into()),
        ..Findings::default()
    };
    for (outcome, unreviewed, reviewed) in [
        (Ok(changing(ReviewClass::Webhooks)), "policy", "policy"),
        (
            Ok(changing(ReviewClass::CrdVersions)),
            "NeedsReview",
            "policy",
        ),
        (Ok(failing), "WouldFail", "WouldFail"),
        (Ok(busy), "NotUpgradeable", "NotUpgradeable"),
        (
            Err(Obstacle::ContentGone(ObjectKey::default())),
            "WouldFail",
            "WouldFail",
        ),
        (
            Err(Obstacle::Request("away".into())),
            "Unreadable",
            "Unreadable",
        ),
    ] {
        let mut world = build(&[upgrade("a").allowed()]);
        world.inspected.insert("a.v2.0.0", outcome);
        for (accepted, expected) in [("a.v1.0.0", unreviewed), ("a.v2.0.0", reviewed)] {
            world.edit_rules(|rules| {
                rules.review = [ReviewClass::CrdVersions].into();
                rules.reviewed = [accepted.to_owned()].into();
            });
            let decision = world.decide();
            assert_eq!(words(&decision.plans[0]), expected);
            assert_eq!(
                matches!(decision.action(), Some(Action::Approve { .. })),
                expected == "policy"
            );
        }
    }
}
