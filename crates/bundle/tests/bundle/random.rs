//! Properties that hold for any bundle, on seeded random ones.

use fastrand::Rng;
use plangate_bundle::ObjectValidator;

use crate::*;

fn pick(rng: &mut Rng, choices: Value) -> Value {
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn schema(rng: &mut Rng, depth: u8) -> Value {
    let kinds = if depth == 0 { 2 } else { 5 };
    let mut schema = match rng.u8(..kinds) {
        0 => json!({"type": pick(rng, json!(["integer", "number"]))}),
        1 => json!({"type": "string"}),
        2 => json!({"type": "array", "items": schema(rng, depth - 1)}),
        3 => json!({"type": "object", "additionalProperties": schema(rng, depth - 1)}),
        _ => json!({"type": "object", "properties": {"a": schema(rng, depth - 1)}}),
    };
    if rng.bool() {
        tweak(rng, &mut schema);
    }
    schema
}

/// Sets or removes one keyword, somewhere in the schema.
fn tweak(rng: &mut Rng, schema: &mut Value) {
    for child in ["/items", "/additionalProperties", "/properties/a"] {
        if let Some(child) = schema.pointer_mut(child)
            && rng.bool()
        {
            return tweak(rng, child);
        }
    }
    let keywords = json!([
        {"minimum": [null, 0, 1, 2]},
        {"maximum": [null, 0, 1, 2]},
        {"exclusiveMinimum": [true, false]},
        {"exclusiveMaximum": [true, false]},
        {"minLength": [0, 1, 2]},
        {"maxItems": [null, 0, 1]},
        {"nullable": [true, false]},
        {"enum": [null, [1], [1, "a"], ["a", "ab"]]},
        {"pattern": [null, "^a", "b$"]},
        {"required": [null, ["a"], ["b"]]},
        {"anyOf": [null, [{"minimum": 1}], [{"minimum": 1}, {"maximum": 0}]]},
        {"type": ["integer", "number", "string"]},
        {"x-kubernetes-int-or-string": [true, false]},
    ]);
    for (keyword, values) in pick(rng, keywords).as_object().unwrap() {
        schema[keyword] = pick(rng, values.clone());
    }
}

/// A value that has roughly the schema's shape.
fn value(rng: &mut Rng, schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if rng.u8(..8) == 0 => Value::Null,
        Some("array") => (0..rng.u8(..3))
            .map(|_| value(rng, &schema["items"]))
            .collect(),
        Some("object") if rng.u8(..4) == 0 => json!({}),
        Some("object") => {
            let field = schema
                .get("additionalProperties")
                .unwrap_or(&schema["properties"]["a"]);
            json!({"a": value(rng, field)})
        }
        _ => pick(rng, json!([-1, 0, 1, 1.5, 2, 3, "", "a", "ab"])),
    }
}

fn validator(schema: &Value) -> ObjectValidator {
    let comparison = field_upgrade("spec", json!({}), schema.clone());
    ObjectValidator::new(&comparison.versions_to_validate[0]).unwrap()
}

#[test]
fn a_change_that_rejects_a_valid_object_is_reported_and_has_objects_validated() {
    let mut rejections = 0;
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let old = schema(&mut rng, 2);
        let mut new = old.clone();
        tweak(&mut rng, &mut new);
        let (before, after) = (validator(&old), validator(&new));
        let mut objects = (0..40).map(|_| json!({"spec": value(&mut rng, &old)}));
        if objects.any(|object| before.check(&object).is_none() && after.check(&object).is_some()) {
            let comparison = field_upgrade("spec", old, new);
            assert_eq!(classes(&comparison), "CRDSchemas", "seed {seed}");
            assert_eq!(comparison.versions_to_validate.len(), 1, "seed {seed}");
            rejections += 1;
        }
    }
    assert!(
        rejections > 50,
        "only {rejections} changes rejected anything"
    );
}

fn random_rules(rng: &mut Rng) -> String {
    let mut text = String::new();
    for _ in 0..rng.u8(..4) {
        let verbs = rng.choice(["get", "get,list", "*"]).unwrap();
        let groups = rng.choice(["core", "core,apps", "*"]).unwrap();
        let rest = rng
            .choice(["pods", "pods one", "pods/log", "*/log", "*"])
            .unwrap();
        text += &format!("{verbs} {groups} {rest};");
    }
    text
}

#[test]
fn what_a_skipping_upgrade_adds_is_added_by_one_of_its_steps() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let [first, second, third] = [(); 3].map(|()| {
            [csv_with_rules(
                &random_rules(&mut rng),
                &random_rules(&mut rng),
            )]
        });
        assert_eq!(classes(&upgrade(&first, &first)), "", "seed {seed}");
        let adds = |old, new| !upgrade(old, new).permissions.is_empty();
        let by_steps = adds(&first, &second) || adds(&second, &third);
        assert!(by_steps || !adds(&first, &third), "seed {seed}");
    }
}
