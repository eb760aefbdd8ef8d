//! What was found of one policy, and the next write that it wants.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    Kind, Object, ObjectKey,
    spec::Compliance,
    status::{
        ConditionStatus, HoldStatus, ObjectName, ObjectProperties, ObjectRef, RelatedObject, Text,
    },
};

use crate::{
    condition::{ConditionUpdate, OBJECT_CONDITIONS},
    recorded::ObjectState,
    write::{Operation, Write},
};

/// For how long after its time a repair is tried, before it is planned anew.
pub(crate) const REPAIR_WINDOW: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub generation: i64,
    /// Conditions of other types keep their last value.
    pub updates: Vec<ConditionUpdate>,
    /// Entries of other kinds keep their last value, unless it `lists_everything`.
    pub related: Vec<RelatedObject>,
    pub lists_everything: bool,
    /// The first write in the order of installation, or of removal.
    pub write: Option<Write>,
    /// An answer is on its way that would change the findings at once, so they are not worth
    /// reporting yet.
    pub provisional: bool,
    /// Only the validation message is reported.
    pub validation_only: bool,
    /// The conditions that count beside those that always do.
    pub also_counted: Vec<&'static str>,
    pub package: Option<String>,
    pub operator_key: Option<String>,
    pub installed_csv: Option<String>,
    pub pending_csv: Option<String>,
    pub holds: Vec<HoldStatus>,
    pub overlapping: Vec<String>,
    pub intervention: Option<Timestamp>,
    /// A CRD that is kept until its kind is known.
    pub undescribed_crd: Option<String>,
}

/// How a related object bears on compliance.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ObjectCompliance {
    Compliant,
    NonCompliant,
    Inapplicable,
    /// `removalBehavior` keeps it.
    Kept,
}

impl From<bool> for ObjectCompliance {
    fn from(compliant: bool) -> Self {
        if compliant {
            Self::Compliant
        } else {
            Self::NonCompliant
        }
    }
}

/// Whether a situation that `complianceConfig` rules on passes.
pub(crate) fn passes(config: Compliance) -> bool {
    config == Compliance::Compliant
}

impl Assessment {
    pub(crate) fn set_condition(
        &mut self,
        r#type: &'static str,
        status: impl Into<ConditionStatus>,
        reason: impl Into<Text>,
        message: impl Into<Text>,
    ) {
        self.updates.retain(|update| update.r#type != r#type);
        self.updates
            .push(ConditionUpdate::new(r#type, status, reason, message));
    }

    /// A finding whose reason is the kind's name followed by `state`, such as
    /// `SubscriptionMissing`.
    pub(crate) fn set_condition_of(
        &mut self,
        kind: Kind,
        passing: bool,
        state: ObjectState,
        message: impl Into<Text>,
    ) {
        if let Some((_, r#type)) = OBJECT_CONDITIONS.iter().find(|(about, _)| *about == kind) {
            self.set_condition(r#type, passing, state.reason(kind), message);
        }
    }

    pub(crate) fn condition(&self, r#type: &str) -> Option<&ConditionUpdate> {
        self.updates.iter().find(|update| update.r#type == r#type)
    }

    /// Lists an object that does not exist.
    pub(crate) fn relate_absent(
        &mut self,
        kind: Kind,
        name: ObjectKey,
        compliance: impl Into<ObjectCompliance>,
        reason: impl Into<Text>,
    ) {
        let compliant = match compliance.into() {
            ObjectCompliance::Compliant => Some("Compliant".into()),
            ObjectCompliance::NonCompliant => Some("NonCompliant".into()),
            ObjectCompliance::Inapplicable => Some("Inapplicable".into()),
            ObjectCompliance::Kept => None,
        };
        let metadata = ObjectName {
            name: name.name,
            namespace: name.namespace,
        };
        let object = ObjectRef {
            api_version: kind.api_version().into(),
            kind: kind.to_string().into(),
            metadata,
        };
        self.related.push(RelatedObject {
            object,
            compliant,
            reason: reason.into(),
            properties: None,
        });
    }

    pub(crate) fn relate<T: Object>(
        &mut self,
        object: &T,
        compliance: impl Into<ObjectCompliance>,
        reason: impl Into<Text>,
    ) {
        let meta = object.meta();
        self.relate_absent(T::KIND, meta.full_name(), compliance, reason);
        if !meta.is_deleting()
            && let Some(entry) = self.related.last_mut()
        {
            entry.properties = Some(ObjectProperties {
                uid: Some(meta.uid.clone()),
                created_by_policy: None,
            });
        }
    }

    pub(crate) fn want(&mut self, write: Write) {
        self.write.get_or_insert(write);
    }

    /// When the assessment changes by the passing of time alone: a repair falls due, or its time is
    /// cleared.
    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        let due = self.intervention?;
        [due, due.checked_add(REPAIR_WINDOW).ok()?]
            .into_iter()
            .find(|at| *at > now)
    }

    /// What to report once the wanted write has succeeded. `uid` is the written object's.
    pub fn after_write(mut self, uid: &str) -> Self {
        let Some(Write {
            kind,
            target,
            operation,
            ..
        }) = self.write.take()
        else {
            return self;
        };
        let (state, done) = match operation {
            Operation::Create(_) => (ObjectState::Created, "created"),
            Operation::Patch { .. } | Operation::PatchStatus { .. } => {
                (ObjectState::Updated, "updated")
            }
            Operation::Delete { .. } => (ObjectState::Deleted, "deleted"),
        };
        let of_kind = |entry: &RelatedObject| entry.object.kind == kind.to_string();
        let written = |entry: &RelatedObject| {
            [&target.name, "-"].contains(&entry.object.metadata.name.as_str())
        };
        self.related
            .retain(|entry| !(of_kind(entry) && written(entry)));
        // With more of the kind still to delete, the violation stands.
        if !self
            .related
            .iter()
            .any(|entry| of_kind(entry) && entry.compliant.as_deref() == Some("NonCompliant"))
        {
            self.set_condition_of(
                kind,
                true,
                state,
                format!("the {kind} {} was {done}", target.name),
            );
        }
        if kind != Kind::Namespace {
            self.relate_absent(kind, target, true, done);
        }
        if let Some(entry) = self
            .related
            .last_mut()
            .filter(|entry| of_kind(entry) && state != ObjectState::Deleted)
        {
            let created_by_policy = (state == ObjectState::Created).then_some(true);
            entry.properties = Some(ObjectProperties {
                uid: Some(uid.to_owned()),
                created_by_policy,
            });
        }
        self
    }
}
