//! Whatever is taken away or cannot be read, a hold on a policy's operator stays.

use plangate_api::{ObjectKey, keys};
use plangate_resolver::{Claim, ClaimKind, RemovedClaim, VETO_OUTLIVES_POLICY};
use serde_json::json;

use crate::model::{
    Operator, PLAN, Policy, Subscriber, build, dependency, install, settled, upgrade,
};
use crate::properties::namespaces;
use crate::world::{NOW, World, after, words};

fn is_allowed(world: &World, csv: &str) -> bool {
    let decision = world.decide();
    decision
        .plans
        .iter()
        .any(|plan| plan.csv(csv).is_some_and(|csv| csv.grant().is_some()))
}

/// Each claim whose operator's planned CSV is held, with its namespace and that CSV.
fn held_claims() -> Vec<(World, usize, String)> {
    let mut found = Vec::new();
    for (_, operators) in namespaces().step_by(2) {
        let world = build(&operators);
        let plan = world.decide().plans.remove(0);
        for (at, claim) in world.claims.iter().enumerate() {
            let own = operators
                .iter()
                .find(|operator| claim.package.as_ref() == Some(&operator.package))
                .unwrap();
            let held = own.planned.as_ref().map(|release| own.csv(release));
            found.extend(
                held.filter(|csv| plan.csv(csv).unwrap().hold().is_some())
                    .map(|csv| (world.clone(), at, csv)),
            );
        }
    }
    assert!(found.len() > 500, "only {} holds were tried", found.len());
    found
}

/// As the controller notes it.
fn remove(world: &mut World, at: usize) -> Claim {
    let claim = world.claims.remove(at);
    world.removed_claims.push(RemovedClaim {
        policy: claim.policy.clone(),
        package: claim.package.clone().unwrap(),
        until: NOW + VETO_OUTLIVES_POLICY,
        restricted: claim.restricts(),
        overlapped: world
            .claims
            .iter()
            .any(|other| other.package == claim.package),
        was_marked: false,
    });
    claim
}

#[test]
fn removing_a_policy_releases_nothing_of_its_operator() {
    for (mut world, at, csv) in held_claims() {
        let removed = remove(&mut world, at);
        // Of two policies for one package, the one that allows everything can go: both allow what
        // then passes.
        let was_redundant = world.removed_claims[0].overlapped && !removed.restricts();
        assert!(
            was_redundant || !is_allowed(&world, &csv),
            "{csv} in {world:?}"
        );
    }
}

#[test]
fn a_subscription_that_was_claimed_and_made_manual_stays_held_when_all_else_is_forgotten() {
    for (mut world, at, csv) in held_claims() {
        let package = world.claims[at].package.clone();
        world.claims.retain(|claim| claim.package != package);
        let Some(subscription) = world
            .objects
            .iter_mut()
            .find(|o| o["spec"]["name"].as_str() == package.as_deref())
        else {
            continue;
        };
        subscription["spec"]["installPlanApproval"] = json!("Manual");
        subscription["metadata"]["annotations"][keys::ORIGINAL_APPROVAL] = json!("Automatic");
        assert!(!is_allowed(&world, &csv), "{csv} in {world:?}");
    }
}

#[test]
fn spoiling_a_policy_releases_nothing_of_its_operator() {
    let spoilers: [fn(&mut Claim); 5] = [
        |claim| claim.claim_kind = ClaimKind::Invalid("a field is wrong".into()),
        |claim| claim.claim_kind = ClaimKind::Unresolved("a look-up".into()),
        |claim| {
            (claim.package, claim.claim_kind) =
                (None, ClaimKind::Invalid("its name is wrong".into()))
        },
        |claim| {
            (claim.namespace, claim.claim_kind) =
                (None, ClaimKind::Invalid("its namespace is wrong".into()))
        },
        |claim| claim.closing = Some("policies".into()),
    ];
    for (world, at, csv) in held_claims() {
        for spoil in spoilers {
            let mut world = world.clone();
            spoil(&mut world.claims[at]);
            assert!(!is_allowed(&world, &csv), "{csv} in {world:?}");
        }
    }
}

#[test]
fn an_input_that_cannot_be_read_releases_nothing_that_a_policy_held() {
    for (world, _, csv) in held_claims().into_iter().step_by(9) {
        for (at, object) in world.objects.iter().enumerate() {
            let annotations = object["metadata"]["annotations"]
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys());
            let annotations =
                annotations.map(|key| format!("/metadata/annotations/{}", key.replace('/', "~1")));
            let steps = 0..object["status"]["plan"].as_array().map_or(0, Vec::len);
            let manifests = steps.map(|step| format!("/status/plan/{step}/resource/manifest"));
            let fields = ["/spec/channel", "/status", "/status/installedCSV"].map(String::from);
            let garbage = annotations
                .chain(manifests)
                .map(|pointer| (pointer, json!("{?")));
            for (pointer, value) in garbage.chain(fields.map(|pointer| (pointer, json!(7)))) {
                let mut world = world.clone();
                let Some(place) = world.objects[at].pointer_mut(&pointer) else {
                    continue;
                };
                *place = value;
                assert!(
                    !is_allowed(&world, &csv),
                    "{csv} with {pointer} of {object} in {world:?}"
                );
            }
        }
    }
}

fn parent_and_veto() -> World {
    build(&[
        install("a").allowed().needs("b"),
        dependency("b").under(Policy::MustNotHave),
    ])
}

#[test]
fn a_veto_without_a_subscription_outlives_its_policy_by_two_minutes() {
    let mut world = parent_and_veto();
    remove(&mut world, 1);
    let decision = world.decide();
    assert_eq!(
        (words(&decision.plans[0]), decision.wake_at),
        ("policy PolicyRemoved".into(), Some(after(120)))
    );
    assert!(decision.restricted);
    assert_eq!(
        words(&world.decide_at(after(119)).plans[0]),
        "policy PolicyRemoved"
    );
    assert_eq!(
        words(&world.decide_at(after(120)).plans[0]),
        "policy dependency"
    );
}

#[test]
fn a_veto_whose_removal_nobody_saw_is_found_on_a_neighbor_and_then_runs_out() {
    let mut world = parent_and_veto();
    world.pass(NOW);
    let record = |world: &mut World| {
        world.object("Subscription", "a")["metadata"]["annotations"][keys::VETOES].clone()
    };
    assert_eq!(record(&mut world), r#"{"b":{"policy":"policies.b"}}"#);
    world
        .claims
        .retain(|claim| claim.policy != ObjectKey::new("policies", "b"));
    assert_eq!(
        words(&world.pass(after(1000)).plans[0]),
        "policy PolicyRemoved"
    );
    assert_eq!(
        record(&mut world),
        format!(
            r#"{{"b":{{"policy":"policies.b","until":"{}"}}}}"#,
            after(1120)
        )
    );
    assert_eq!(
        words(&world.pass(after(1119)).plans[0]),
        "policy PolicyRemoved"
    );
    assert_eq!(
        words(&world.pass(after(1120)).plans[0]),
        "policy dependency"
    );
    assert!(record(&mut world).is_null());
}

#[test]
fn a_pin_that_was_taken_away_goes_on_holding_the_automatic_neighbors() {
    let pinned = settled("p").on(|terms| terms.up_to = Some(1));
    let mut world = build(&[
        settled("a").allowed(),
        pinned,
        upgrade("n").by(Subscriber::Automatic),
    ]);
    world.claims.pop();
    assert_eq!(words(&world.decide().plans[0]), "NoPolicy");
}

#[test]
fn a_csv_that_is_told_by_its_label_alone_still_makes_the_next_one_an_upgrade() {
    let mut world = build(&[Operator {
        installed: None,
        ..upgrade("a")
    }
    .on(|terms| terms.no_upgrades = true)]);
    let labels = json!({keys::operator_label("a", "operators"): ""});
    let metadata = json!({"name": "old", "namespace": "operators", "labels": labels});
    world
        .objects
        .push(json!({"kind": "ClusterServiceVersion", "metadata": metadata}));
    assert_eq!(
        (
            &*world.decide().plans[0].name,
            &*words(&world.decide().plans[0])
        ),
        (PLAN, "UpgradesDisabled")
    );
}
