//! Each step is recorded once, however the watches lag and whenever the controller restarts.

use std::collections::BTreeMap;
use std::sync::Arc;

use plangate_api::history::History;
use plangate_api::{Meta, keys};
use plangate_resolver::history::{Change, Ledger, observe};
use plangate_resolver::{ClaimKind, Decision, DecisionInput};
use serde_json::{Value, json};

use crate::world::{NAMESPACE, World, after, claim, open};

const STEPS: usize = 12;

fn name(step: usize) -> String {
    format!("a.v{step}.0.0")
}

fn properties(step: usize) -> String {
    let package = json!({"packageName": "a", "version": format!("{step}.0.0")});
    json!({"properties": [{"type": "olm.package", "value": package}]}).to_string()
}

fn metadata(name: &str, second: i64) -> Value {
    json!({"name": name, "uid": name, "namespace": NAMESPACE, "creationTimestamp": after(second)})
}

fn csv(step: usize, second: i64, phase: &str) -> Value {
    let mut metadata = metadata(&name(step), second);
    metadata["annotations"] = json!({keys::OLM_PROPERTIES: properties(step)});
    json!({
        "kind": "ClusterServiceVersion",
        "metadata": metadata,
        "spec": {"replaces": name(step - 1)},
        "status": {"phase": phase},
    })
}

fn plan(step: usize, second: i64, approver: &str, has_run: bool) -> Value {
    let manifest = json!({"properties": properties(step), "replaces": name(step - 1)});
    let resource = json!({"kind": "ClusterServiceVersion", "name": name(step), "manifest": manifest.to_string()});
    let mut plan = json!({
        "kind": "InstallPlan",
        "metadata": metadata(&format!("install-{step}"), second),
        "spec": {"approved": true, "generation": step, "approval": "Manual"},
        "status": {"phase": "RequiresApproval", "plan": [{"resolving": name(step), "resource": resource}]},
    });
    if has_run {
        plan["status"]["phase"] = json!("Complete");
        plan["status"]["startTime"] = json!(after(second));
        plan["status"]["plan"][0]["status"] = json!("Created");
    }
    let grants = json!({name(step): {"policy": "policies/a", "generation": 1}});
    match approver {
        "plangate" => plan["metadata"]["annotations"] = json!({keys::APPROVAL: grants.to_string()}),
        "olm" => plan["spec"]["approval"] = json!("Automatic"),
        _ => {}
    }
    plan
}

fn subscription(installed: usize, current: usize) -> Value {
    json!({
        "kind": "Subscription",
        "metadata": metadata("a", 0),
        "spec": {"name": "a", "installPlanApproval": "Manual"},
        "status": {"installedCSV": name(installed), "currentCSV": name(current)},
    })
}

/// The namespace's Subscriptions, plans and CSVs at each moment, with its second.
fn timeline(approvers: &[&str], rng: &mut fastrand::Rng) -> Vec<(i64, [Vec<Value>; 3])> {
    let (mut moments, mut plans, mut old, mut second) = (Vec::new(), Vec::new(), None, 0);
    for (step, approver) in (1..).zip(approvers) {
        second += rng.choice([0, 1, 5, 3600]).unwrap();
        if plans.len() == 5 {
            plans.remove(0);
        }
        let (waiting, done) = (
            vec![subscription(step - 1, step)],
            vec![subscription(step, step)],
        );
        plans.push(plan(step, second, approver, false));
        moments.push((
            second,
            [waiting, plans.clone(), Vec::from_iter(old.clone())],
        ));
        *plans.last_mut().unwrap() = plan(step, second, approver, true);
        let both = old
            .iter()
            .cloned()
            .chain([csv(step, second, "Installing")])
            .collect();
        moments.push((second, [done.clone(), plans.clone(), both]));
        old = Some(csv(step, second, "Succeeded"));
        moments.push((second, [done, plans.clone(), Vec::from_iter(old.clone())]));
    }
    moments
}

/// Looks at the world once, and stores what it has found.
fn look(world: &World, second: i64, ledger: &mut Ledger, stored: &mut History) {
    let (inventory, claims) = (
        world.inventory(),
        [claim("a", "a", ClaimKind::Wants(Arc::new(open())))],
    );
    let input = DecisionInput {
        claims: &claims,
        ..DecisionInput::bare(NAMESPACE, &inventory, after(second))
    };
    let policy = Meta {
        creation_timestamp: Some(after(0)),
        ..Meta::default()
    };
    let ledgers = BTreeMap::from([("a", &*ledger)]);
    for update in observe(input, &Decision::default(), &|_| Some(&policy), &ledgers) {
        *ledger = update.ledger;
        for change in update.changes {
            if let Change::Record { number, record, .. } = change {
                stored.records.insert(number, Some((*record).clone()));
            }
        }
    }
}

#[test]
fn each_step_is_recorded_once_whichever_watch_is_ahead() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let approvers = [(); STEPS].map(|()| rng.choice(["plangate", "olm", "other"]).unwrap());
        let moments = timeline(&approvers, &mut rng);
        let (mut seen, mut ledger, mut stored) = ([0; 3], Ledger::default(), History::default());
        for now in 0..moments.len() + 4 {
            let latest = now.min(moments.len() - 1);
            let mut world = World::default();
            for (kind, seen) in seen.iter_mut().enumerate() {
                // A watch lags by up to four moments, but not by an hour.
                let is_recent = |at: &usize| moments[latest].0 - moments[*at].0 < 60;
                let earliest = (now.saturating_sub(4).min(latest)..=latest)
                    .find(is_recent)
                    .unwrap();
                *seen = rng.usize(earliest.max(*seen)..=latest);
                world.objects.extend(moments[*seen].1[kind].clone());
            }
            if rng.u8(..5) == 0 {
                ledger = Ledger::of(stored.clone());
            }
            look(&world, moments[latest].0, &mut ledger, &mut stored);
        }
        let records = stored.records.values().flatten();
        let told: Vec<_> = records
            .map(|it| (it.from.clone(), it.to.clone(), it.approved_by.as_str()))
            .collect();
        let expected = (1..)
            .zip(approvers)
            .map(|(step, by)| ((step > 1).then(|| name(step - 1)), name(step), by));
        assert_eq!(told, Vec::from_iter(expected), "seed {seed}");
    }
}
