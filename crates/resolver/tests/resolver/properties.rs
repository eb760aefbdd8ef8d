//! Random namespaces, decided by the resolver and by the naive statement of the rule.

use fastrand::Rng;
use plangate_api::spec::{Dependencies, Neighbors, SharedPlans};
use plangate_resolver::{Action, JudgedPlan, Verdict};

use crate::model::{
    Fault, Need, Operator, Policy, Release, Subscriber, Terms, build, dependency, install,
};
use crate::naive::{self, Outcome, Reading};
use crate::world::{approved, words};

const CASES: u64 = 3000;
const PACKAGES: [&str; 6] = ["acorn", "birch", "cedar", "elm", "fir", "maple"];

fn one_in(random: &mut Rng, n: u8) -> bool {
    random.u8(..n) == 0
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn release(random: &mut Rng, version: u8, packages: &[&str]) -> Release {
    let need = |random: &mut Rng| {
        let [one, other] = [(); 2].map(|()| pick(random, packages).to_owned());
        match random.u8(..20) {
            0 => Need::Cel,
            1 => Need::Not(one),
            2 | 3 => Need::Either(one, other),
            4 | 5 => Need::Label(one),
            6..10 => Need::Api(one),
            10..15 => Need::Versions(one, 1..=2),
            _ => Need::Versions(one, pick(random, &[1..=1, 2..=2])),
        }
    };
    Release {
        version,
        needs: (0..random.u8(..3)).map(|_| need(random)).collect(),
    }
}

fn policy(random: &mut Rng) -> Policy {
    if one_in(random, 10) {
        return pick(
            random,
            &[Policy::MustNotHave, Policy::Invalid, Policy::Unresolved],
        );
    }
    use Dependencies::{Follow, Required};
    Policy::MustHave(Terms {
        up_to: one_in(random, 3).then(|| random.u8(..3)),
        no_upgrades: one_in(random, 8),
        old_enough: one_in(random, 8).then(|| random.bool()),
        window_open: one_in(random, 8).then(|| random.bool()),
        dependencies: pick(
            random,
            &[
                Dependencies::None,
                Required,
                Required,
                Required,
                Follow,
                Follow,
            ],
        ),
        any_part: random.bool(),
        neighbors: if one_in(random, 5) {
            Neighbors::AllowAutomatic
        } else {
            Neighbors::Hold
        },
        shared_plans: pick(
            random,
            &[SharedPlans::Wait, SharedPlans::Split, SharedPlans::Split],
        ),
    })
}

fn operator(random: &mut Rng, package: &str, packages: &[&str]) -> Operator {
    use {Fault::*, Subscriber::*};
    // Some Subscription must refer to the plan.
    let is_first = package == packages[0];
    let suite = Suite(pick(random, packages).into());
    let subscriber = if is_first {
        Manual
    } else {
        pick(
            random,
            &[Nobody, Nobody, Manual, Automatic, Olm, Olm, suite],
        )
    };
    let installed = (if subscriber == Nobody {
        one_in(random, 10)
    } else {
        random.bool()
    })
    .then(|| release(random, 1, packages));
    let planned = match &installed {
        Some(_) if one_in(random, 3) => None,
        Some(same) if one_in(random, 6) => Some(same.clone()),
        _ => Some(release(random, 2, packages)),
    };
    let faults = [
        Unreadable,
        TwoSubscriptions,
        WantsAnotherCsv,
        WantsAnotherCatalog,
        JustRetargeted,
        LabelStripped,
        LabelForged,
        ChannelDrifted,
    ];
    let is_claimed = is_first || one_in(random, if subscriber == Manual { 1 } else { 5 });
    let claims = if is_claimed {
        pick(random, &[0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2])
    } else {
        0
    };
    Operator {
        package: package.into(),
        csv_deleted: one_in(random, 15),
        plan_subscribes: (subscriber == Nobody) != one_in(random, 25),
        fault: one_in(random, 8).then(|| pick(random, &faults)),
        policies: (0..claims).map(|_| policy(random)).collect(),
        installed,
        planned,
        subscriber,
    }
}

pub fn namespaces() -> impl Iterator<Item = (Rng, Vec<Operator>)> {
    (0..CASES).map(|seed| {
        let mut random = Rng::with_seed(seed);
        let packages = &PACKAGES[..random.usize(2..=PACKAGES.len())];
        let operators = packages
            .iter()
            .map(|package| operator(&mut random, package, packages))
            .collect();
        (random, operators)
    })
}

fn outcome(plan: &JudgedPlan, operator: &Operator) -> Outcome {
    match plan
        .csv(&operator.csv(operator.planned.as_ref().unwrap()))
        .unwrap()
        .verdict
    {
        Verdict::Present => Outcome::Present,
        Verdict::Allowed(_) => Outcome::Allowed,
        Verdict::Held(_) => Outcome::Held,
    }
}

fn planned(operators: &[Operator]) -> impl Iterator<Item = &Operator> {
    operators
        .iter()
        .filter(|operator| operator.planned.is_some())
}

#[test]
fn each_verdict_agrees_with_the_naive_rule_and_no_approved_plan_holds_a_refused_csv() {
    let (mut approvals, mut exact, mut verdicts) = (0, 0, 0);
    for (_, operators) in namespaces() {
        let decision = build(&operators).decide();
        let plan = &decision.plans[0];
        for operator in planned(&operators) {
            let [least, most] = [Reading::Narrow, Reading::Wide]
                .map(|way| naive::outcome(&operators, operator, way));
            let context = || format!("{} in {}\n{operators:?}", operator.package, words(plan));
            assert!(
                (least..=most).contains(&outcome(plan, operator)),
                "not {least:?} to {most:?}: {}",
                context()
            );
            if approved(&decision).is_some()
                && !operator.policies.is_empty()
                && most != Outcome::Present
            {
                assert!(naive::claimant_allows(operator), "{}", context());
            }
            exact += u64::from(least == most);
            verdicts += 1;
        }
        let outcomes: Vec<_> = planned(&operators)
            .map(|operator| outcome(plan, operator))
            .collect();
        let passes = !outcomes.contains(&Outcome::Held) && outcomes.contains(&Outcome::Allowed);
        assert_eq!(approved(&decision).is_some(), passes, "{operators:?}");
        approvals += u64::from(passes);
    }
    assert!(
        approvals > CASES / 20,
        "only {approvals} approvals were tried"
    );
    assert!(
        exact > verdicts * 9 / 10,
        "the readings agree on only {exact} of {verdicts} verdicts"
    );
}

#[test]
fn the_order_of_objects_steps_and_claims_changes_nothing() {
    for (mut random, mut operators) in namespaces().step_by(3) {
        let expected = build(&operators).decide();
        random.shuffle(&mut operators);
        let mut world = build(&operators);
        random.shuffle(
            world.objects.last_mut().unwrap()["status"]["plan"]
                .as_array_mut()
                .unwrap(),
        );
        random.shuffle(&mut world.objects);
        random.shuffle(&mut world.claims);
        assert_eq!(world.decide(), expected, "{operators:?}");
    }
}

#[test]
fn any_dependency_graph_ends_with_exactly_what_is_reachable_allowed() {
    let mut random = Rng::with_seed(1);
    // Sparse graphs, dense ones, and one ring that is too long to follow by recursion.
    for (size, edges) in (0..60).map(|n| (2 + n, n * n / 12)).chain([(3000, 0)]) {
        let name = |at: usize| format!("p{at:04}");
        let mut edges: Vec<_> = (0..edges)
            .map(|_| (random.usize(..size), random.usize(..size)))
            .collect();
        edges.extend(
            (0..size)
                .filter(|_| size == 3000)
                .map(|at| (at, (at + 1) % size)),
        );
        let operators = (0..size).map(|at| {
            let operator = if at == 0 {
                install(&name(at)).allowed()
            } else {
                dependency(&name(at))
            };
            edges
                .iter()
                .filter(|(from, _)| *from == at)
                .fold(operator, |operator, (_, to)| operator.needs(&name(*to)))
        });
        let decision = build(&operators.collect::<Vec<_>>()).decide();

        let mut reachable: Vec<_> = (0..size).map(|at| at == 0).collect();
        for (from, to) in edges.iter().cycle().take(edges.len() * size.min(64)) {
            reachable[*to] |= reachable[*from];
        }
        assert_eq!(
            decision.plans[0]
                .csvs
                .iter()
                .map(|csv| csv.grant().is_some())
                .collect::<Vec<_>>(),
            reachable
        );
    }
}

/// The needs that nothing is known to meet once the planned CSVs of `part` are installed.
fn unmet<'a>(operators: &'a [Operator], part: &[&str]) -> Vec<(&'a str, &'a Need)> {
    let running = |operator: &'a Operator| {
        let planned = operator
            .planned
            .as_ref()
            .filter(|release| part.contains(&operator.csv(release).as_str()));
        Some((operator, planned.or(naive::existing(operator))?))
    };
    let running: Vec<_> = operators.iter().filter_map(running).collect();
    let is_met = |need: &Need| {
        running
            .iter()
            .any(|(other, release)| naive::meets(need, other, release) == Some(true))
    };
    let needs = running
        .iter()
        .flat_map(|(operator, release)| release.needs.iter().map(|n| (&*operator.package, n)));
    needs.filter(|(_, need)| !is_met(need)).collect()
}

#[test]
fn a_split_part_is_allowed_whole_and_neither_empty_nor_everything() {
    let mut splits = 0;
    for (_, operators) in namespaces() {
        let decision = build(&operators).decide();
        let Some(Action::Split { grants, .. }) = decision.action() else {
            continue;
        };
        let part: Vec<_> = grants.iter().map(|(csv, _)| csv.as_str()).collect();
        let context = format!("{part:?} of {operators:?}");
        let is_in = |operator: &&Operator| {
            part.contains(&operator.csv(operator.planned.as_ref().unwrap()).as_str())
        };
        let members: Vec<_> = planned(&operators).filter(is_in).collect();
        assert!(
            members.len() == part.len() && (1..planned(&operators).count()).contains(&part.len()),
            "{context}"
        );
        assert_eq!(
            unmet(&operators, &part)
                .first()
                .map(|need| format!("{need:?}")),
            None,
            "{context}"
        );

        // The part must be allowed as a plan of its own, so no dependency comes without what
        // requires it.
        let alone = alone(&operators, &part);
        for member in planned(&alone) {
            assert_eq!(
                naive::outcome(&alone, member, Reading::Wide),
                Outcome::Allowed,
                "{context}"
            );
        }
        let asks = |policy: &Policy| match policy {
            Policy::MustHave(terms) => terms.shared_plans == SharedPlans::Split,
            other => matches!(other, Policy::MustNotHave),
        };
        assert!(
            operators
                .iter()
                .flat_map(|operator| &operator.policies)
                .any(asks),
            "{context}"
        );
        splits += 1;
    }
    assert!(splits > CASES / 50, "only {splits} splits were tried");
}

#[test]
fn no_larger_part_than_the_one_found_is_allowed_and_whole() {
    let mut parts = 0;
    for (_, operators) in namespaces() {
        let decision = build(&operators).decide();
        let plan = &decision.plans[0];
        let Some(part) = plan.part.as_ref().filter(|_| !plan.is_outdated()) else {
            continue;
        };
        // OLM makes only plans that are whole. Of others, the resolver may find a smaller part than
        // there is.
        if !unmet(
            &operators,
            &plan
                .csvs
                .iter()
                .map(|csv| csv.name.as_str())
                .collect::<Vec<_>>(),
        )
        .is_empty()
        {
            continue;
        }
        let allowed: Vec<_> = plan.grants().map(|(csv, _)| csv.name.as_str()).collect();
        let subset = |bits: usize| {
            allowed
                .iter()
                .enumerate()
                .filter(|(at, _)| bits >> at & 1 == 1)
                .map(|(_, csv)| *csv)
                .collect()
        };
        for larger in (0..1 << allowed.len())
            .map(subset)
            .filter(|csvs: &Vec<_>| csvs.len() > part.csvs.len())
        {
            let alone = alone(&operators, &larger);
            let passes = planned(&alone)
                .all(|member| naive::outcome(&alone, member, Reading::Narrow) == Outcome::Allowed);
            assert!(
                !passes || !unmet(&operators, &larger).is_empty(),
                "{larger:?}, not {part:?}, of {operators:?}"
            );
        }
        parts += 1;
    }
    assert!(parts > CASES / 50, "only {parts} parts were tried");
}

/// The namespace with a plan that has these CSVs only.
fn alone(operators: &[Operator], part: &[&str]) -> Vec<Operator> {
    let planned = |o: &Operator| {
        o.planned
            .clone()
            .filter(|release| part.contains(&o.csv(release).as_str()))
    };
    operators
        .iter()
        .map(|operator| Operator {
            planned: planned(operator),
            ..operator.clone()
        })
        .collect()
}
