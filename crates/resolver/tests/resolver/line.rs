//! The line for turns.

use plangate_api::{Inventory, keys, read};
use plangate_resolver::{Line, Turn};
use serde_json::{Value, json};

use crate::model::{PLAN, build, upgrade};
use crate::world::{NOW, World, after};

struct Cluster {
    inventory: Inventory,
    line: Line,
}

impl Cluster {
    /// Gives the namespace an upgrade that has been ready since that second.
    fn set(&mut self, namespace: &str, since: i64, edit: impl FnOnce(&mut World)) {
        let mut world = build(&[upgrade("a").allowed()]);
        let ready = json!({"csv": "a.v2.0.0", "since": after(since)}).to_string();
        world.object("Subscription", "a")["metadata"]["annotations"][keys::READY] = json!(ready);
        world.object("ClusterServiceVersion", "a.v1.0.0")["status"] = json!({"phase": "Succeeded"});
        edit(&mut world);
        for object in &mut world.objects {
            object["metadata"]["namespace"] = json!(namespace);
            let (inventory, json) = (&mut self.inventory, object.to_string());
            match object["kind"].as_str().unwrap() {
                "Subscription" => drop(inventory.subscriptions.insert(read(&json).unwrap())),
                "InstallPlan" => drop(inventory.plans.insert(read(&json).unwrap())),
                _ => drop(inventory.csvs.insert(read(&json).unwrap())),
            }
        }
        self.line.update(&self.inventory, namespace, NOW);
    }

    fn may_start(&mut self, second: i64) -> String {
        self.line.advance(after(second));
        self.line.may_start().collect()
    }
}

fn three_waiting(limit: usize) -> Cluster {
    let mut cluster = Cluster {
        inventory: Inventory::default(),
        line: Line::new(limit),
    };
    for (namespace, since) in [("c", -3), ("a", -1), ("b", -2)] {
        cluster.set(namespace, since, |_| {});
    }
    cluster
}

fn approved(phase: &'static str) -> impl FnOnce(&mut World) {
    move |world| {
        world.object("Subscription", "a")["metadata"]["annotations"][keys::READY] = Value::Null;
        let plan = world.object("InstallPlan", PLAN);
        (plan["spec"]["approved"], plan["status"]["phase"]) = (json!(true), json!(phase));
    }
}

#[test]
fn turns_go_one_at_a_time_in_order_and_never_past_the_limit() {
    let mut cluster = three_waiting(2);
    assert_eq!([cluster.may_start(0), cluster.may_start(9)], ["c", "c"]);
    // Its plan is complete, and the watch has yet to show the CSV.
    cluster.set("c", 0, approved("Complete"));
    assert_eq!([cluster.may_start(9), cluster.may_start(99)], ["b", "b"]);
    cluster.set("b", 0, approved("Failed"));
    assert_eq!(cluster.may_start(99), "");
    assert_eq!(cluster.line.congestion().failed, []);
    cluster.set("c", 0, approved("Failed"));
    assert_eq!(cluster.line.congestion().failed.len(), 2);
}

#[test]
fn an_approval_that_hangs_keeps_its_turn_and_holds_up_no_other() {
    let mut cluster = three_waiting(2);
    assert_eq!(
        [0, 10, 99].map(|at| cluster.may_start(at)),
        ["c", "cb", "cb"]
    );
    cluster.set("by-hand", 0, approved("Installing"));
    assert_eq!(cluster.may_start(99), "c");
}

#[test]
fn a_paused_namespace_is_passed_over_and_keeps_its_place() {
    let mut cluster = three_waiting(1);
    for (paused, first) in [("true", "b"), ("false", "c")] {
        let namespace = json!({"metadata": {"name": "c", "annotations": {keys::PAUSED: paused}}});
        cluster
            .inventory
            .namespaces
            .insert(read(&namespace.to_string()).unwrap());
        cluster.line.update(&cluster.inventory, "c", NOW);
        let granted = ["a", "b", "c"]
            .into_iter()
            .filter(|it| cluster.line.forecast(it) == Turn::Granted);
        assert_eq!(Vec::from_iter(granted), [first]);
    }
}
