use std::fs;

use serde_json::{Value, json};

use crate::{Ran, list, plangate, policy, recording, repository, subscription};

fn adopt(objects: &[Value]) -> (Vec<Value>, Ran) {
    let ran = plangate("adopt -f -", list(objects.to_vec()));
    assert_eq!(ran.status, 0, "{}", ran.err);
    (plangate_api::yaml::parse_all(&ran.out).unwrap(), ran)
}

fn automatic(mut objects: Vec<Value>) -> Vec<Value> {
    for object in objects
        .iter_mut()
        .filter(|object| object["kind"] == "Subscription")
    {
        object["spec"]["installPlanApproval"] = json!("Automatic");
    }
    objects
}

#[test]
fn what_is_manual_or_pending_is_pinned_and_comes_first_and_the_rest_follows_its_channel() {
    let mut objects = automatic(recording("multi-together/03"));
    let pins = |objects: &[Value]| {
        adopt(objects)
            .0
            .iter()
            .map(|p| p["spec"]["versions"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        pins(&objects),
        json!([["acorn.v1.0.0"], ["birch.v1.0.0"], null])
    );
    subscription(&mut objects, "cedar")["spec"]["installPlanApproval"] = json!("Manual");
    assert_eq!(pins(&objects)[2], json!(["cedar.v1.0.0"]));
}

#[test]
fn channel_catalog_and_config_are_kept_exactly() {
    let mut objects = recording("dep-package/05");
    let config = json!({"env": [{"name": "FORMAT", "value": "{{ .Name }}"}, {"name": "DEBUG", "value": "on"}]});
    let patch =
        json!({"spec": {"channel": "4.10", "startingCSV": "acorn.v0.1.0", "config": config}});
    json_patch::merge(subscription(&mut objects, "acorn"), &patch);
    let (policies, ran) = adopt(&objects);
    let expected = json!({
        "name": "acorn", "namespace": "operators", "channel": "4.10", "source": "lab", "sourceNamespace": "olm",
        "config": config,
    });
    // The generated Subscription of birch is left to its parent.
    assert_eq!(
        policies
            .iter()
            .map(|policy| &policy["spec"]["subscription"])
            .collect::<Vec<_>>(),
        [&expected]
    );
    assert_eq!(
        plangate("check -f -", ran.out).out,
        "1 policy: 1 valid, 0 invalid, 0 not evaluated\n"
    );
}

#[test]
fn a_governed_subscription_is_left_out_and_no_policy_is_overwritten() {
    let mut objects = recording("dep-own-subscription/02");
    let informing =
        json!({"metadata": {"namespace": "operators"}, "spec": {"remediationAction": "inform"}});
    objects.extend([policy("acorn", json!({})), policy("birch", informing)]);
    let names: Value = adopt(&objects)
        .0
        .iter()
        .map(|policy| policy["metadata"]["name"].clone())
        .collect();
    assert_eq!(names, json!(["birch-operators"]));
}

#[test]
fn it_warns_of_other_managers_and_of_what_it_cannot_adopt() {
    let mut objects = recording("multi-together/03");
    subscription(&mut objects, "acorn")["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] =
        json!("app");
    assert!(
        adopt(&objects)
            .1
            .err
            .contains("operators/acorn-sub seems to be managed by Argo CD")
    );
    let (policies, ran) = adopt(&recording("duplicate-subscriptions/01"));
    assert!(
        policies.is_empty() && ran.err.contains("several Subscriptions"),
        "{}",
        ran.err
    );
}

#[test]
fn on_no_recording_would_any_number_of_its_policies_approve_anything() {
    let scenarios = fs::read_dir(repository().join("tests/recordings"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = scenarios
        .flat_map(|scenario| fs::read_dir(scenario).into_iter().flatten())
        .map(Result::unwrap);
    let mut tried = 0;
    for file in files.filter(|file| file.file_name().to_string_lossy().starts_with('0')) {
        let dump = plangate_api::yaml::parse(&fs::read_to_string(file.path()).unwrap()).unwrap();
        let manual = dump["items"].as_array().cloned().unwrap_or_default();
        if !manual
            .iter()
            .any(|object| object["status"]["phase"] == "RequiresApproval")
        {
            continue;
        }
        for objects in [automatic(manual.clone()), manual] {
            let policies = adopt(&objects).0;
            for applied in 1..=policies.len() {
                let ran = plangate(
                    "explain -o json -f -",
                    list(objects.iter().chain(&policies[..applied]).cloned()),
                );
                assert!(
                    !ran.out.contains(r#""allowed""#) && ran.status < 2,
                    "{file:?}: {}{}",
                    ran.out,
                    ran.err
                );
                tried += 1;
            }
        }
    }
    assert!(tried > 50, "{tried}");
}
