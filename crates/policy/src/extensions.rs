//! plangate's own spec fields, on clusters whose CRD may be config-policy-controller's.
//!
//! That CRD drops them from every stored policy without a new generation. So each status records
//! which ones its generation had, in a condition, since that is a place that both CRDs keep.

use plangate_api::{Policy, keys, spec::EXTENSION_FIELDS, yaml};
use serde_json::{Map, Value};

use crate::{
    problem::Problem, recorded, recorded::ExtensionFields, resolved::ResolvedPolicy, shape,
};

/// Twice what the most windows take. The time to read YAML can grow with the square of its length.
const ANNOTATION_LIMIT: usize = 16 * 1024;

/// Moves the fields of the annotation into `spec`, and reports those that were dropped.
pub(crate) fn merge(
    policy: &Policy,
    previous: Option<&ResolvedPolicy>,
    spec: &mut Map<String, Value>,
    problems: &mut Vec<Problem>,
) -> ExtensionFields {
    let remembered = remembered(policy, previous);
    let stated = |field: &&str| {
        spec.get(*field).is_some_and(|value| !value.is_null()) || remembered.contains(field)
    };
    let fields: Vec<_> = EXTENSION_FIELDS.into_iter().filter(stated).collect();
    if let Some(text) = policy.meta.annotations.get(keys::SPEC) {
        problems.extend(merge_annotation(text, spec));
    }
    for field in &fields {
        if !spec.contains_key(*field) {
            problems.push(recorded::dropped_field(field));
        }
    }
    let mut given_up = policy.written_extensions.clone();
    given_up.retain(|field| !fields.contains(field));
    ExtensionFields { fields, given_up }
}

fn merge_annotation(text: &str, spec: &mut Map<String, Value>) -> Vec<Problem> {
    let place = format!("metadata.annotations.{}", keys::SPEC);
    if text.len() > ANNOTATION_LIMIT {
        let message = format!("is longer than {} KiB", ANNOTATION_LIMIT / 1024);
        return vec![Problem::new(place, message)];
    }
    let annotated = match yaml::parse(text) {
        Ok(Value::Null) => return Vec::new(),
        Ok(annotated) => annotated,
        Err(error) => return vec![Problem::new(place, format!("is not YAML: {error}"))],
    };
    let ours: Map<_, _> = EXTENSION_FIELDS
        .iter()
        .map(|f| (f.to_string(), shape::SPEC["properties"][f].clone()))
        .collect();
    let schema = serde_json::json!({"type": "object", "properties": ours});
    let mut problems = shape::check(&annotated, &schema, &place, shape::TemplateState::Literal);
    if !problems.is_empty() {
        return problems;
    }
    for (field, value) in annotated.as_object().into_iter().flatten() {
        if value.is_null() {
            let path = format!("{place}.{}", field.escape_debug());
            problems.push(Problem::new(path, "has no value"));
            continue;
        }
        let old = spec.insert(field.clone(), value.clone());
        if old.is_some_and(|old| !old.is_null()) {
            let message = format!("is also given in the annotation {}", keys::SPEC);
            problems.push(Problem::new(format!("spec.{field}"), message));
        }
    }
    problems
}

/// The fields that this generation is known to have had.
fn remembered(policy: &Policy, previous: Option<&ResolvedPolicy>) -> Vec<&'static str> {
    let Policy { meta, status, .. } = policy;
    if let Some(previous) = previous
        && previous.uid == meta.uid
        && previous.generation == meta.generation
    {
        return previous.extensions.fields.clone();
    }
    let ExtensionFields { fields, given_up } = ExtensionFields::from_status(status);
    if status.observed_generation == Some(meta.generation) {
        return fields;
    }
    // Of a generation that was never evaluated, only the API server's own bookkeeping can tell.
    // That goes on listing a dropped field after an edit, so it is not believed once the author has
    // been told of the loss.
    let was_told = recorded::tells_of_a_dropped_field(status);
    let is_known_lost = |field| given_up.contains(field) || (was_told && fields.contains(field));
    let written = policy.written_extensions.iter();
    written
        .filter(|field| !is_known_lost(*field))
        .copied()
        .collect()
}
