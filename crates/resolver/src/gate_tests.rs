//! Every way in which a CSV can be allowed leads through the gates.

use plangate_api::spec::{Dependencies, Neighbors, SharedPlans};

use crate::{
    action::Action,
    candidate::{Candidate, Gate, Outcome},
    decision::{Decision, decide_with},
    gates::GATES,
    hold::Hold,
    model::{Operator, Policy, Subscriber, build, dependency, install, settled, upgrade},
    world::{NOW, World, words},
};

fn decide(world: &World, gates: &[Gate]) -> Decision {
    world.decide_by(|input| decide_with(input, gates), &world.inventory(), NOW)
}

fn hold_if(held: bool, candidate: &Candidate) -> Outcome {
    if !held {
        return Outcome::Pass;
    }
    Outcome::Hold(Hold::Forbidden {
        policy: candidate.claim.policy.clone(),
    })
}

fn is_x(candidate: &Candidate) -> bool {
    candidate.csv.package.as_deref() == Some("x")
}

fn holds_x(candidate: &Candidate) -> Outcome {
    hold_if(is_x(candidate), candidate)
}

fn holds_x_for_policy_b(candidate: &Candidate) -> Outcome {
    hold_if(
        is_x(candidate) && candidate.claim.policy.name == "b",
        candidate,
    )
}

fn splitting(operator: Operator) -> Operator {
    operator.on(|terms| terms.shared_plans = SharedPlans::Split)
}

/// Each CSV of the split, with the policy that allows it.
fn split_off(decision: &Decision) -> Vec<String> {
    let Some(Action::Split { grants, .. }) = decision.action() else {
        return Vec::new();
    };
    grants
        .iter()
        .map(|(csv, grant)| format!("{csv} by {}", grant.policy.name))
        .collect()
}

#[test]
fn a_gate_holds_a_csv_however_it_is_granted_and_what_it_requires_stays_behind() {
    let automatic = |package| upgrade(package).by(Subscriber::Automatic);
    let veto = Operator {
        package: "z".into(),
        subscriber: Subscriber::Nobody,
        ..Operator::default()
    }
    .under(Policy::MustNotHave);
    for (case, others, x, granted, gated) in [
        (
            "by its own policy",
            vec![],
            install("x").allowed(),
            "policy dependency",
            "",
        ),
        (
            "as a first install's dependency",
            vec![install("a").allowed().needs("x")],
            dependency("x"),
            "policy dependency dependency",
            "policy ",
        ),
        (
            "as an upgrade's dependency",
            vec![upgrade("a").allowed().needs("x")],
            upgrade("x").by(Subscriber::Olm),
            "policy dependency dependency",
            "policy ",
        ),
        (
            "as an installed operator's dependency",
            vec![settled("a").allowed().needs("x")],
            dependency("x"),
            "dependency dependency",
            "",
        ),
        (
            "as a followed dependency",
            vec![
                settled("a")
                    .on(|terms| terms.dependencies = Dependencies::Follow)
                    .needs("x"),
            ],
            upgrade("x").by(Subscriber::Olm),
            "dependency dependency",
            "",
        ),
        (
            "as a neighbor",
            vec![settled("a").on(|terms| terms.neighbors = Neighbors::AllowAutomatic)],
            automatic("x"),
            "neighbor dependency",
            "",
        ),
        (
            "as a neighbor in OLM's place",
            vec![veto.clone()],
            automatic("x"),
            "neighbor dependency",
            "",
        ),
        (
            "as a dependency in OLM's place",
            vec![veto, automatic("a").needs("x")],
            dependency("x"),
            "neighbor dependency dependency",
            "neighbor ",
        ),
    ] {
        let world = build(&[others, vec![x.needs("y"), dependency("y")]].concat());
        assert_eq!(words(&decide(&world, &[]).plans[0]), granted, "{case}");
        let decision = decide(&world, &[holds_x]);
        let expected = format!("{gated}Forbidden DependencyNotAllowed");
        assert_eq!(words(&decision.plans[0]), expected, "{case}");
        assert_eq!(decision.actions, [], "{case}");
    }
}

#[test]
fn every_gate_runs_and_the_first_that_holds_gives_the_verdict() {
    let world = build(&[upgrade("x").on(|terms| {
        terms.old_enough = Some(false);
        terms.window_open = Some(false);
    })]);
    let decision = decide(&world, &[GATES, &[holds_x]].concat());
    assert_eq!(words(&decision.plans[0]), "TooYoung");
    let further = &decision.plans[0].csvs[0].further_holds;
    let reasons: Vec<_> = further.iter().map(|hold| hold.reason().as_str()).collect();
    assert_eq!(reasons, ["OutsideWindow", "Forbidden"]);
}

#[test]
fn a_split_leaves_out_what_a_gate_holds_and_what_requires_that() {
    let world = build(&[
        splitting(upgrade("a")),
        splitting(upgrade("b")).needs("x"),
        dependency("x"),
    ]);
    assert_eq!(split_off(&decide(&world, &[holds_x])), ["a.v2.0.0 by a"]);
}

#[test]
fn a_grant_that_only_a_split_relies_on_passes_the_gates_too() {
    // In the whole plan, `a` brings `x` in. It cannot be split off without the held `h`, so in the
    // part `x` depends on a grant from `b`.
    let world = build(&[
        upgrade("a").allowed().needs("x").needs("h"),
        splitting(upgrade("b")).needs("x"),
        splitting(upgrade("c")),
        install("h"),
        dependency("x"),
    ]);
    assert_eq!(
        split_off(&decide(&world, &[])),
        ["b.v2.0.0 by b", "c.v2.0.0 by c", "x.v1.0.0 by b"]
    );
    let decision = decide(&world, &[holds_x_for_policy_b]);
    assert_eq!(
        words(&decision.plans[0]),
        "policy policy policy NoPolicy dependency"
    );
    assert_eq!(split_off(&decision), ["c.v2.0.0 by c"]);
}
