//! Finds the changes to a schema that can reject or drop a value that was valid.

use std::collections::{BTreeSet, HashSet};

use plangate_api::text::list;
use serde::Serialize;
use serde_json::Value;

use crate::content::{ListType, Schema, Type};
use crate::error::one_line;

/// The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SchemaCause {
    FieldRemoved,
    UnknownFieldsDropped,
    TypeChanged,
    RequiredAdded,
    /// A required field has lost the default that let an object omit it.
    RequiredDefaultRemoved,
    NoLongerNullable,
    EnumNarrowed,
    BoundTightened,
    PatternAdded,
    PatternChanged,
    FormatChanged,
    /// In `allOf`, `anyOf`, `oneOf` or `not`.
    AlternativesChanged,
    /// A list became a set or a map, or its items are told apart by fewer keys.
    ListKeysAdded,
    CelRuleAdded,
    /// It rejects nothing, but changes what an object that omits the field means.
    DefaultChanged,
}

impl SchemaCause {
    /// Whether it shows when OLM validates existing objects, which runs no CEL and prunes nothing.
    pub fn is_validated_by_olm(self) -> bool {
        use SchemaCause::*;
        !matches!(
            self,
            FieldRemoved
                | UnknownFieldsDropped
                | RequiredDefaultRemoved
                | ListKeysAdded
                | CelRuleAdded
                | DefaultChanged
        )
    }
}

/// Formats that every value of the type has.
const EMPTY_FORMATS: [&str; 4] = ["", "int64", "double", "password"];
/// The API server keeps these in an object or an embedded resource, whatever the schema says.
const OBJECT_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// Where fields become a map, each is compared with the same schema for its values. Past this many
/// the change is reported unexamined, since the time would grow with the square of the size.
const MAX_FIELDS_IN_MAPS: usize = 100;

/// Takes the path, the cause and a detail.
type Report<'a> = &'a mut dyn FnMut(String, SchemaCause, String);

/// Reports each change, and returns whether OLM's validation has become stricter.
pub fn compare(old: &Schema, new: &Schema, report: Report) -> bool {
    let mut walk = Walk {
        path: String::new(),
        is_stricter: false,
        fields_in_maps: 0,
        report,
    };
    walk.compare(old, new);
    walk.is_stricter
}

struct Walk<'a> {
    path: String,
    is_stricter: bool,
    fields_in_maps: usize,
    report: Report<'a>,
}

impl Walk<'_> {
    fn found(&mut self, cause: SchemaCause, detail: &str) {
        self.is_stricter |= cause.is_validated_by_olm();
        (self.report)(one_line(&self.path), cause, one_line(detail));
    }

    fn found_if_any(&mut self, cause: SchemaCause, details: &[String]) {
        if !details.is_empty() {
            self.found(cause, &list(details));
        }
    }

    fn under(&mut self, step: &str, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        self.path.push_str(step);
        visit(self);
        self.path.truncate(length);
    }

    fn compare(&mut self, old: &Schema, new: &Schema) {
        // Whatever else differs below follows from this.
        if !accepts_types(new.types(), old.types()) {
            let detail = format!("from {} to {}", type_names(old), type_names(new));
            return self.found(SchemaCause::TypeChanged, &detail);
        }
        self.compare_values(old, new);
        self.compare_rules(old, new);
        self.compare_required(old, new);
        self.compare_fields(old, new);
        if let (Some(old), Some(new)) = (&old.items, &new.items) {
            self.under("[*]", |walk| walk.compare(old, new));
        }
    }

    fn compare_values(&mut self, old: &Schema, new: &Schema) {
        if old.nullable && !new.nullable && !new.types().is_empty() {
            self.found(SchemaCause::NoLongerNullable, "");
        }
        if old.r#enum.is_empty() && !new.r#enum.is_empty() {
            self.found(
                SchemaCause::EnumNarrowed,
                &format!("only {}", list(&new.r#enum)),
            );
        } else if !new.r#enum.is_empty() {
            let kept: HashSet<_> = new.r#enum.iter().collect();
            let lost: Vec<_> = old
                .r#enum
                .iter()
                .filter(|value| !kept.contains(value))
                .collect();
            if !lost.is_empty() {
                self.found(
                    SchemaCause::EnumNarrowed,
                    &format!("no longer {}", list(lost)),
                );
            }
        }
        self.found_if_any(SchemaCause::BoundTightened, &tightened_bounds(old, new));
        if old.pattern.is_empty() && !new.pattern.is_empty() {
            self.found(SchemaCause::PatternAdded, &new.pattern);
        } else if old.pattern != new.pattern && !new.pattern.is_empty() {
            self.found(SchemaCause::PatternChanged, &new.pattern);
        }
        if old.format != new.format && !EMPTY_FORMATS.contains(&new.format.as_str()) {
            self.found(SchemaCause::FormatChanged, &new.format);
        }
    }

    /// `stays_required` is whether both schemas require the field.
    fn compare_field(&mut self, old: &Schema, new: &Schema, stays_required: bool) {
        self.compare(old, new);
        if !accepts_types(new.types(), old.types()) {
            return;
        }
        let (before, after) = (stated_default(old), stated_default(new));
        if stays_required && old.default.is_some() && new.default.is_none() {
            self.found(SchemaCause::RequiredDefaultRemoved, "");
        } else if before != after {
            let show = |value: Option<&Value>| value.map_or("none".to_owned(), Value::to_string);
            let detail = format!("from {} to {}", show(before), show(after));
            self.found(SchemaCause::DefaultChanged, &detail);
        }
    }

    fn compare_rules(&mut self, old: &Schema, new: &Schema) {
        self.found_if_any(
            SchemaCause::AlternativesChanged,
            &changed_alternatives(old, new),
        );
        match (old.list_type, new.list_type) {
            (ListType::Atomic, ListType::Set) => self.found(SchemaCause::ListKeysAdded, "value"),
            (ListType::Map, ListType::Map) if old.list_keys.is_subset(&new.list_keys) => {}
            (_, ListType::Map) => self.found(SchemaCause::ListKeysAdded, &list(&new.list_keys)),
            _ => {}
        }
        let added: Vec<_> = cel_rules(new)
            .difference(&cel_rules(old))
            .cloned()
            .collect();
        self.found_if_any(SchemaCause::CelRuleAdded, &added);
    }

    fn compare_required(&mut self, old: &Schema, new: &Schema) {
        // OLM validates objects without the new defaults, so a default does not help there.
        self.is_stricter |= !new.required.is_subset(&old.required);
        let mut added = BTreeSet::new();
        for name in new.required.difference(&old.required) {
            if new
                .properties
                .get(name)
                .is_none_or(|field| field.default.is_none())
            {
                added.insert(name.as_str());
            }
        }
        if new.embedded_resource && !old.embedded_resource {
            added.extend(["apiVersion", "kind"]);
        }
        let added: Vec<_> = added.into_iter().map(str::to_owned).collect();
        self.found_if_any(SchemaCause::RequiredAdded, &added);
    }

    fn compare_fields(&mut self, old: &Schema, new: &Schema) {
        let is_resource = self.path.is_empty() || new.embedded_resource;
        for (name, before) in &old.properties {
            let is_kept =
                new.keeps_unknown_fields || (is_resource && OBJECT_FIELDS.contains(&name.as_str()));
            let mut after = new.properties.get(name);
            if after.is_none() && new.additional_properties.is_some() {
                self.fields_in_maps += 1;
                if self.fields_in_maps > MAX_FIELDS_IN_MAPS {
                    self.found(SchemaCause::TypeChanged, "from fields to a map");
                    break;
                }
                after = new.additional_properties.as_ref();
            }
            let stays_required = old.required.contains(name) && new.required.contains(name);
            self.under(&format!(".{name}"), |walk| match after {
                Some(after) => walk.compare_field(before, after, stays_required),
                None if is_kept => {}
                None => walk.found(SchemaCause::FieldRemoved, ""),
            });
        }

        let was_open = old.keeps_unknown_fields || old.additional_properties.is_some();
        let is_open = new.keeps_unknown_fields || new.additional_properties.is_some();
        if was_open && !is_open {
            self.found(SchemaCause::UnknownFieldsDropped, "");
        }
        // Describing a field that was kept unseen is routine, so only real objects can tell.
        let describes_more = new
            .properties
            .keys()
            .any(|name| !old.properties.contains_key(name));
        self.is_stricter |= was_open && describes_more;
        match (&old.additional_properties, &new.additional_properties) {
            (Some(before), Some(after)) => self.under(".*", |walk| walk.compare(before, after)),
            (None, Some(after)) if was_open => {
                self.under(".*", |walk| walk.compare(&Schema::default(), after));
            }
            _ => {}
        }
    }
}

fn accepts_types(new: &[Type], old: &[Type]) -> bool {
    let accepts =
        |old: &Type| new.contains(old) || (*old == Type::Integer && new == [Type::Number]);
    new.is_empty() || (!old.is_empty() && old.iter().all(accepts))
}

fn type_names(schema: &Schema) -> String {
    match schema.types() {
        [] => "any".to_owned(),
        [only] => only.to_string(),
        _ => "integer or string".to_owned(),
    }
}

/// Generators add defaults such as `""` and `{}` freely, and most readers take them for absent.
fn stated_default(schema: &Schema) -> Option<&Value> {
    schema.default.as_ref().filter(|value| match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_i64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    })
}

/// Without the spaces that only lay a rule out.
fn cel_rules(schema: &Schema) -> BTreeSet<String> {
    let tidy = |rule: &str| rule.split_whitespace().collect::<Vec<_>>().join(" ");
    schema.cel_rules.iter().map(|cel| tidy(&cel.rule)).collect()
}

fn tightened_bounds(old: &Schema, new: &Schema) -> Vec<String> {
    let mut tightened = Vec::new();
    // As pairs, bounds are ordered by how far they reach: an exclusive one stops short.
    let lower = |schema: &Schema| Some((schema.minimum?, schema.exclusive_minimum));
    if let Some(after @ (bound, exclusive)) = lower(new)
        && lower(old).is_none_or(|before| after > before)
    {
        tightened.push(format!(
            "{} {bound}",
            if exclusive { "above" } else { "minimum" }
        ));
    }
    let upper = |schema: &Schema| Some((schema.maximum?, !schema.exclusive_maximum));
    if let Some(after @ (bound, inclusive)) = upper(new)
        && upper(old).is_none_or(|before| after < before)
    {
        tightened.push(format!(
            "{} {bound}",
            if inclusive { "maximum" } else { "below" }
        ));
    }
    if let Some(factor) = new.multiple_of
        && old.multiple_of.is_none_or(|before| before % factor != 0.0)
    {
        tightened.push(format!("multipleOf {factor}"));
    }
    for ((_, before), (keyword, after)) in old.min_sizes().into_iter().zip(new.min_sizes()) {
        if after > before {
            tightened.push(format!("{keyword} {after}"));
        }
    }
    for ((_, before), (keyword, after)) in old.max_sizes().into_iter().zip(new.max_sizes()) {
        if let Some(after) = after
            && before.is_none_or(|before| after < before)
        {
            tightened.push(format!("{keyword} {after}"));
        }
    }
    tightened
}

/// What a changed alternative accepts cannot be decided in general, so only adding to an `anyOf`
/// and taking from an `allOf` count as loosening.
fn changed_alternatives(old: &Schema, new: &Schema) -> Vec<String> {
    let mut changed = Vec::new();
    if !is_subsequence(&new.all_of, &old.all_of) {
        changed.push("allOf".to_owned());
    }
    // Generators spell int-or-string out as an `anyOf` of the two types.
    let restates_types = new.int_or_string && new.any_of.iter().all(|one| !one.types().is_empty());
    let any_of_grew = !old.any_of.is_empty() && is_subsequence(&old.any_of, &new.any_of);
    if !new.any_of.is_empty() && !restates_types && !any_of_grew {
        changed.push("anyOf".to_owned());
    }
    if !new.one_of.is_empty() && new.one_of != old.one_of {
        changed.push("oneOf".to_owned());
    }
    if new.not.is_some() && new.not != old.not {
        changed.push("not".to_owned());
    }
    changed
}

/// Alternatives are sorted, so this tells whether all of `part` are in `whole`.
fn is_subsequence(part: &[Schema], whole: &[Schema]) -> bool {
    let mut rest = whole.iter();
    part.iter()
        .all(|wanted| rest.any(|schema| schema == wanted))
}
