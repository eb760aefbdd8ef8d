//! What was found of one policy, and the next write that it wants.

use jiff::{SignedDuration, Timestamp};
use plangate_api::{
    Kind, Name, Object,
    spec::Compliance,
    status::{HoldStatus, ObjectName, ObjectProperties, ObjectRef, RelatedObject, Text, Truth},
};

use crate::{
    condition::{Finding, OBJECT_CONDITIONS},
    recorded::ObjectState,
    write::{Operation, Write},
};

/// For how long after its time a repair is tried, before it is planned anew.
pub(crate) const REPAIR_WINDOW: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub generation: i64,
    /// Conditions of other types keep their last value.
    pub findings: Vec<Finding>,
    /// Entries of other kinds keep their last value, unless it `lists_everything`.
    pub related: Vec<RelatedObject>,
    pub lists_everything: bool,
    /// The first write in the order of installation, or of removal.
    pub write: Option<Write>,
    /// An answer is on its way that would change the findings at once, so they are not worth
    /// reporting yet.
    pub provisional: bool,
    /// Only the validation message is reported.
    pub blind: bool,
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
pub(crate) enum Bearing {
    Compliant,
    NonCompliant,
    Inapplicable,
    /// `removalBehavior` keeps it.
    Kept,
}

impl From<bool> for Bearing {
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
    pub(crate) fn find(
        &mut self,
        r#type: &'static str,
        status: impl Into<Truth>,
        reason: impl Into<Text>,
        message: impl Into<Text>,
    ) {
        self.findings.retain(|finding| finding.r#type != r#type);
        self.findings
            .push(Finding::new(r#type, status, reason, message));
    }

    /// A finding whose reason is the kind's name followed by `state`, such as
    /// `SubscriptionMissing`.
    pub(crate) fn find_of(
        &mut self,
        kind: Kind,
        passing: bool,
        state: ObjectState,
        message: impl Into<Text>,
    ) {
        if let Some((_, r#type)) = OBJECT_CONDITIONS.iter().find(|(about, _)| *about == kind) {
            self.find(r#type, passing, state.reason(kind), message);
        }
    }

    pub(crate) fn finding(&self, r#type: &str) -> Option<&Finding> {
        self.findings
            .iter()
            .find(|finding| finding.r#type == r#type)
    }

    /// Lists an object that does not exist.
    pub(crate) fn relate_absent(
        &mut self,
        kind: Kind,
        name: Name,
        bearing: impl Into<Bearing>,
        reason: impl Into<Text>,
    ) {
        let compliant = match bearing.into() {
            Bearing::Compliant => Some("Compliant".into()),
            Bearing::NonCompliant => Some("NonCompliant".into()),
            Bearing::Inapplicable => Some("Inapplicable".into()),
            Bearing::Kept => None,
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
        bearing: impl Into<Bearing>,
        reason: impl Into<Text>,
    ) {
        let meta = object.meta();
        self.relate_absent(T::KIND, meta.full_name(), bearing, reason);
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
            self.find_of(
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
