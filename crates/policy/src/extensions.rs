//! plangate's own spec fields, on clusters whose CRD may be config-policy-controller's.
//!
//! That CRD drops them from every stored policy without a new generation. So each status records which ones its
//! generation had, in a condition, since that is a place that both CRDs keep.

use plangate_api::{Policy, marks, spec::EXTENSION_FIELDS, text::list, yaml};
use serde_json::{Map, Value};

use crate::{Finding, Problem, Reading, assessment::VALID, shape};

pub(crate) const CONDITION: &str = "ExtensionFields";
/// Twice what the most windows take. The time to read YAML can grow with the square of its length.
const ANNOTATION_LIMIT: usize = 16 * 1024;
const NONE_LEFT: &str = "this generation of the spec has none of plangate's own fields";
const GIVEN_UP: &str = "; it goes on without ";
const DROPPED: &str = "was dropped by a CRD that does not know it";

/// Which of plangate's own fields a generation of a policy has to do with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Written {
    /// Those that it was written with.
    fields: Vec<&'static str>,
    /// Those that `managedFields` goes on listing, although they were dropped and the author has gone on without them.
    given_up: Vec<&'static str>,
}

/// Moves the fields of the annotation into `spec`.
pub(crate) fn merge(
    policy: &Policy,
    previous: Option<&Reading>,
    spec: &mut Map<String, Value>,
    problems: &mut Vec<Problem>,
) -> Written {
    let remembered = remembered(policy, previous);
    let stated = |field: &&str| {
        spec.get(*field).is_some_and(|value| !value.is_null()) || remembered.contains(field)
    };
    let written: Vec<_> = EXTENSION_FIELDS.into_iter().filter(stated).collect();
    let place = format!("metadata.annotations.{}", marks::SPEC);
    match policy
        .meta
        .annotations
        .get(marks::SPEC)
        .map(|text| (text.len() <= ANNOTATION_LIMIT).then(|| yaml::parse(text)))
    {
        None | Some(Some(Ok(Value::Null))) => {}
        Some(None) => problems.push(Problem::new(
            place,
            format!("is longer than {} KiB", ANNOTATION_LIMIT / 1024),
        )),
        Some(Some(Err(error))) => {
            problems.push(Problem::new(place, format!("is not YAML: {error}")))
        }
        Some(Some(Ok(annotated))) => {
            let ours: Map<_, _> = EXTENSION_FIELDS
                .iter()
                .map(|f| (f.to_string(), shape::SPEC["properties"][f].clone()))
                .collect();
            let schema = serde_json::json!({"type": "object", "properties": ours});
            let wrong = shape::check(&annotated, &schema, &place, shape::Braces::Literal);
            let fields = annotated.as_object().filter(|_| wrong.is_empty());
            for (field, value) in fields.into_iter().flatten() {
                if value.is_null() {
                    problems.push(Problem::new(
                        format!("{place}.{}", field.escape_debug()),
                        "has no value",
                    ));
                } else if spec
                    .insert(field.clone(), value.clone())
                    .is_some_and(|old| !old.is_null())
                {
                    problems.push(Problem::new(
                        format!("spec.{field}"),
                        format!("is also given in the annotation {}", marks::SPEC),
                    ));
                }
            }
            problems.extend(wrong);
        }
    }
    problems.extend(written.iter().filter(|field| !spec.contains_key(**field)).map(|field| {
        let remedy =
            format!("give it in the annotation {}, or restore plangate's CRD and apply the policy again", marks::SPEC);
        Problem::new(format!("spec.{field}"), format!("{DROPPED}; {remedy}"))
    }));
    let given_up = policy
        .written_extensions
        .iter()
        .copied()
        .filter(|field| !written.contains(field))
        .collect();
    Written {
        fields: written,
        given_up,
    }
}

fn remembered(policy: &Policy, previous: Option<&Reading>) -> Vec<&'static str> {
    let Policy { meta, status, .. } = policy;
    if let Some(previous) =
        previous.filter(|was| was.uid == meta.uid && was.generation == meta.generation)
    {
        return previous.extensions.fields.clone();
    }
    let record = status
        .condition(CONDITION)
        .map_or("", |condition| &condition.message);
    let (fields, given_up) = record.split_once(GIVEN_UP).unwrap_or((record, ""));
    if status.observed_generation == Some(meta.generation) {
        return EXTENSION_FIELDS
            .into_iter()
            .filter(|field| fields.contains(field))
            .collect();
    }
    // Of a generation that was never evaluated, only the API server's own bookkeeping can tell. That goes on listing a
    // dropped field after an edit, so it is not believed once the author has been told of the loss.
    let told = status
        .condition(VALID)
        .map_or("", |condition| &condition.message);
    let is_known_lost = |field: &str| {
        given_up.contains(field) || (told.contains(DROPPED) && fields.contains(field))
    };
    policy
        .written_extensions
        .iter()
        .copied()
        .filter(|field| !is_known_lost(field))
        .collect()
}

/// The record for the status. A policy that never had such fields gets none.
pub(crate) fn finding(
    Written { fields, given_up }: &Written,
    recorded_before: bool,
) -> Option<Finding> {
    let given_up = if given_up.is_empty() {
        String::new()
    } else {
        format!("{GIVEN_UP}{}", list(given_up))
    };
    if fields.is_empty() {
        return recorded_before.then(|| {
            Finding::new(
                CONDITION,
                false,
                "AsExpected",
                format!("{NONE_LEFT}{given_up}"),
            )
        });
    }
    let message = format!(
        "this generation of the spec was written with {}{given_up}",
        list(fields)
    );
    Some(Finding::new(CONDITION, true, "InSpec", message))
}
