//! What plangate writes into a status and reads back later to make a decision.
//!
//! Another controller's CRD keeps only the fields that it knows, so most of this lives in
//! conditions' reasons and messages. Those words are a stored format: the next release must read
//! what this one wrote. Each record is therefore worded and parsed here, and nowhere else.

use jiff::Timestamp;
use plangate_api::{Kind, keys, spec::EXTENSION_FIELDS, status::Status, text::list};

use crate::{
    condition::{CRD, ConditionUpdate, GROUP, OBJECT_CONDITIONS, VALID},
    problem::Problem,
};

/// What was found of an object, or done to it. It ends a condition's reason, as in
/// `SubscriptionMissing`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ObjectState {
    Missing,
    Mismatch,
    Matches,
    Present,
    Deleting,
    Kept,
    NotPresent,
    Created,
    Updated,
    Deleted,
}

impl ObjectState {
    pub fn reason(self, kind: Kind) -> String {
        format!("{kind}{self:?}")
    }

    /// Whether a condition says this of the kind that it is about.
    pub fn is_stated_by(self, r#type: &str, reason: &str) -> bool {
        OBJECT_CONDITIONS
            .iter()
            .any(|(kind, about)| *about == r#type && reason == self.reason(*kind))
    }
}

/// Whether this generation of a `mustnothave` policy has found CRDs or an OperatorGroup to delete.
/// Once the CSV is gone, nothing else shows that it was of a forbidden version.
pub(crate) fn removal_under_way(status: &Status, generation: i64) -> bool {
    let to_go = [
        ObjectState::Present,
        ObjectState::Deleting,
        ObjectState::Deleted,
    ];
    let mut conditions = [CRD, GROUP]
        .into_iter()
        .filter_map(|r#type| status.condition(r#type));
    status.observed_generation == Some(generation)
        && conditions.any(|condition| {
            to_go
                .iter()
                .any(|state| state.is_stated_by(&condition.r#type, &condition.reason))
        })
}

/// For `status.resolvedSubscriptionLabel`.
pub(crate) fn operator_key(package: &str, namespace: &str) -> String {
    keys::operator_key(package, namespace)
}

/// The package and namespace that the status was last written for. The key may be cut short, so the
/// namespace comes from the related Subscription.
pub(crate) fn last_operator(status: &Status) -> Option<(&str, &str)> {
    let key = status.resolved_subscription_label.as_deref()?;
    let package = key.split('.').next()?;
    let kind = Kind::Subscription.to_string();
    let mut objects = status.related_objects.iter().map(|related| &related.object);
    let namespace = &objects
        .find(|object| object.kind == kind)?
        .metadata
        .namespace;
    (operator_key(package, namespace) == key).then_some((package, namespace))
}

/// For `status.subscriptionInterventionTime`.
pub(crate) fn intervention_text(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// When the Subscription is to be reconnected to its CSV.
pub(crate) fn intervention_time(status: &Status) -> Option<Timestamp> {
    status.subscription_intervention_time.as_ref()?.parse().ok()
}

/// The condition that says whether OLM has yet to reach the catalog. A status gets it only once it
/// has been true.
pub(crate) fn catalog_state_unknown(
    status: &Status,
    unknown: bool,
    message: &str,
) -> Option<ConditionUpdate> {
    const TYPE: &str = "CatalogSourcesUnknownState";
    let reason = match status.condition(TYPE) {
        _ if unknown => "LastObservedUnknown",
        Some(_) => "AsExpected",
        None => return None,
    };
    Some(ConditionUpdate::new(
        TYPE,
        unknown,
        reason,
        message.to_owned(),
    ))
}

const EXTENSIONS: &str = "ExtensionFields";
const GIVEN_UP: &str = "; it goes on without ";
const DROPPED: &str = "was dropped by a CRD that does not know it";

/// Which of plangate's own spec fields a generation of a policy has to do with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ExtensionFields {
    /// Those that it was written with.
    pub fields: Vec<&'static str>,
    /// Those that `managedFields` goes on listing, although they were dropped and the author has
    /// gone on without them.
    pub given_up: Vec<&'static str>,
}

impl ExtensionFields {
    /// A policy that never had such fields gets no record.
    pub fn update(&self, status: &Status) -> Option<ConditionUpdate> {
        let any = !self.fields.is_empty();
        let (reason, mut message) = if any {
            let fields = list(&self.fields);
            (
                "InSpec",
                format!("this generation of the spec was written with {fields}"),
            )
        } else if status.condition(EXTENSIONS).is_some() {
            let message = "this generation of the spec has none of plangate's own fields";
            ("AsExpected", message.to_owned())
        } else {
            return None;
        };
        if !self.given_up.is_empty() {
            message = format!("{message}{GIVEN_UP}{}", list(&self.given_up));
        }
        Some(ConditionUpdate::new(EXTENSIONS, any, reason, message))
    }

    /// Those of the generation that the status is about.
    pub fn from_status(status: &Status) -> Self {
        let record = status
            .condition(EXTENSIONS)
            .map_or("", |condition| &condition.message);
        let (fields, given_up) = record.split_once(GIVEN_UP).unwrap_or((record, ""));
        let named_in = |text: &str| {
            EXTENSION_FIELDS
                .into_iter()
                .filter(|field| text.contains(field))
                .collect()
        };
        Self {
            fields: named_in(fields),
            given_up: named_in(given_up),
        }
    }
}

/// Tells the author that a field is lost. It becomes part of the `ValidPolicySpec` message.
pub(crate) fn dropped_field(field: &str) -> Problem {
    let message = format!(
        "{DROPPED}; give it in the annotation {}, or restore plangate's CRD and apply the policy \
         again",
        keys::SPEC
    );
    Problem::new(format!("spec.{field}"), message)
}

pub(crate) fn tells_of_a_dropped_field(status: &Status) -> bool {
    status
        .condition(VALID)
        .is_some_and(|condition| condition.message.contains(DROPPED))
}

/// These spell out what clusters have stored. If one fails, go on reading the old words as well.
#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored(fields: Value) -> Status {
        serde_json::from_value(fields).unwrap()
    }

    /// The status of generation 1, with one condition.
    fn saying(r#type: &str, reason: &str, message: &str) -> Status {
        stored(json!({"observedGeneration": 1, "conditions": [{
            "type": r#type, "status": "True", "reason": reason, "message": message,
            "lastTransitionTime": "",
        }]}))
    }

    #[test]
    fn a_removal_is_under_way_by_these_reasons_and_in_the_same_generation_only() {
        for (kind, r#type) in [
            (
                Kind::CustomResourceDefinition,
                "CustomResourceDefinitionCompliant",
            ),
            (Kind::OperatorGroup, "OperatorGroupCompliant"),
        ] {
            for (state, word, under_way) in [
                (ObjectState::Present, "Present", true),
                (ObjectState::Deleting, "Deleting", true),
                (ObjectState::Deleted, "Deleted", true),
                (ObjectState::NotPresent, "NotPresent", false),
                (ObjectState::Kept, "Kept", false),
            ] {
                let reason = r#type.replace("Compliant", word);
                assert_eq!(state.reason(kind), reason);
                let status = saying(r#type, &reason, "");
                assert_eq!(removal_under_way(&status, 1), under_way, "{reason}");
                assert!(!removal_under_way(&status, 2), "{reason}");
            }
        }
    }

    #[test]
    fn the_extension_fields_are_worded_and_read_so() {
        for (fields, given_up, reason, message) in [
            (
                vec!["minimumAge", "versionRange"],
                vec![],
                "InSpec",
                "this generation of the spec was written with minimumAge, versionRange",
            ),
            (
                vec!["minimumAge"],
                vec!["versionRange"],
                "InSpec",
                "this generation of the spec was written with minimumAge; it goes on without \
                 versionRange",
            ),
            (
                vec![],
                vec!["versionRange"],
                "AsExpected",
                "this generation of the spec has none of plangate's own fields; it goes on \
                 without versionRange",
            ),
        ] {
            let status = saying("ExtensionFields", reason, message);
            let update =
                ConditionUpdate::new("ExtensionFields", !fields.is_empty(), reason, message);
            let record = ExtensionFields { fields, given_up };
            assert_eq!(record.update(&status), Some(update));
            assert_eq!(ExtensionFields::from_status(&status), record);
        }
        assert_eq!(ExtensionFields::default().update(&Status::default()), None);
    }

    #[test]
    fn a_dropped_field_is_worded_and_read_so() {
        let message = "spec.versionRange: was dropped by a CRD that does not know it; give it in \
                       the annotation plangate/spec, or restore plangate's CRD and apply the \
                       policy again";
        assert_eq!(dropped_field("versionRange").to_string(), message);
        let tells = |message| tells_of_a_dropped_field(&saying("ValidPolicySpec", "Any", message));
        assert!(tells(message) && !tells("the policy is valid"));
    }

    #[test]
    fn the_last_operator_is_worded_and_read_so() {
        assert_eq!(operator_key("acorn", "ops"), "acorn.ops");
        for (namespace, expected) in [("ops", Some(("acorn", "ops"))), ("other", None)] {
            let object = json!({"kind": "Subscription", "metadata": {"namespace": namespace}});
            let status = stored(json!({
                "resolvedSubscriptionLabel": "acorn.ops", "relatedObjects": [{"object": object}],
            }));
            assert_eq!(last_operator(&status), expected);
        }
    }

    #[test]
    fn the_intervention_time_is_worded_and_read_so() {
        let (time, text) = (Timestamp::constant(90, 0), "1970-01-01T00:01:30Z");
        assert_eq!(intervention_text(time), text);
        let status = stored(json!({"subscriptionInterventionTime": text}));
        assert_eq!(intervention_time(&status), Some(time));
    }

    #[test]
    fn an_unknown_catalog_state_is_reported_from_when_it_was_first_true() {
        const TYPE: &str = "CatalogSourcesUnknownState";
        let (fresh, told) = (Status::default(), saying(TYPE, "LastObservedUnknown", ""));
        for (status, unknown, reason) in [
            (&fresh, false, None),
            (&fresh, true, Some("LastObservedUnknown")),
            (&told, false, Some("AsExpected")),
        ] {
            let expected = reason.map(|reason| ConditionUpdate::new(TYPE, unknown, reason, ""));
            assert_eq!(catalog_state_unknown(status, unknown, ""), expected);
        }
    }
}
