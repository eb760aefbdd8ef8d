//! A Subscription: what it asks for, and what OLM has made of that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    condition::Condition,
    keys,
    kind::object,
    meta::{Meta, ObjectKey},
    plan::Plan,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Subscription {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: SubscriptionSpec,
    pub status: SubscriptionStatus,
    /// Only the metadata could be read, and perhaps the package; if not, its name stands for that.
    #[serde(skip)]
    pub malformed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionSpec {
    #[serde(rename = "name")]
    pub package: String,
    pub channel: String,
    pub source: String,
    pub source_namespace: String,
    #[serde(rename = "startingCSV")]
    pub starting_csv: String,
    pub install_plan_approval: String,
    pub config: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionStatus {
    #[serde(rename = "currentCSV")]
    pub current_csv: String,
    #[serde(rename = "installedCSV")]
    pub installed_csv: String,
    pub install_plan_ref: Option<PlanRef>,
    pub conditions: Vec<Condition>,
    pub last_updated: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct PlanRef {
    pub name: String,
    pub uid: String,
}

impl Subscription {
    pub fn catalog(&self) -> ObjectKey {
        ObjectKey::new(&self.spec.source_namespace, &self.spec.source)
    }

    /// OLM takes anything but `Manual` as automatic.
    pub fn is_manual(&self) -> bool {
        self.spec.install_plan_approval == "Manual"
    }

    pub fn installed_csv(&self) -> Option<&str> {
        Some(self.status.installed_csv.as_str()).filter(|name| !name.is_empty())
    }

    /// The CSV that OLM has chosen and not yet installed.
    pub fn pending_csv(&self) -> Option<&str> {
        Some(self.status.current_csv.as_str())
            .filter(|name| !name.is_empty() && *name != self.status.installed_csv)
    }

    pub fn refers_to(&self, plan: &Plan) -> bool {
        let same = |to: &PlanRef| {
            to.name == plan.meta.name && (to.uid.is_empty() || to.uid == plan.meta.uid)
        };
        self.status.install_plan_ref.as_ref().is_some_and(same)
    }

    /// The condition of that type, if it is true.
    pub fn shows(&self, condition: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|c| c.r#type == condition && c.status == "True")
    }

    /// It is `Manual` only because plangate made it so for a veto on another package.
    pub fn is_manual_for_a_veto(&self) -> bool {
        self.is_manual() && self.meta.annotations.has(keys::MANUAL_FOR)
    }

    /// Whoever made it wants it upgraded without asking.
    pub fn is_meant_automatic(&self) -> bool {
        !self.malformed && (!self.is_manual() || self.is_manual_for_a_veto())
    }

    /// OLM generated it for a dependency.
    pub fn is_generated(&self) -> bool {
        self.meta.annotations.has(keys::OLM_GENERATED_BY)
            || self.meta.annotations.has(keys::GENERATED_BY)
    }

    pub fn is_owned(&self) -> bool {
        !self.meta.owner_references.is_empty()
    }

    /// Those of its annotations that show that a policy claims it, or once did.
    pub fn signs_of_a_claim(&self) -> impl Iterator<Item = &'static str> {
        [keys::ORIGINAL_APPROVAL, keys::CREATED_BY, keys::MANAGED]
            .into_iter()
            .filter(|key| self.meta.annotations.has(key))
    }

    pub fn was_claimed(&self) -> bool {
        self.signs_of_a_claim().next().is_some()
    }

    /// No person subscribed by hand, and no policy has ever made it its own.
    pub fn is_derived(&self) -> bool {
        (self.is_generated() || self.is_owned()) && !self.was_claimed()
    }

    /// The policy that its annotation names. Anyone can write that, so it proves nothing alone.
    pub fn marked_by(&self) -> Option<ObjectKey> {
        self.meta
            .annotations
            .get(keys::MANAGED)
            .and_then(ObjectKey::from_dotted)
    }

    pub fn carries_marks_of(&self, policy: &ObjectKey) -> bool {
        self.meta.labels.has(keys::MANAGED) && self.marked_by().as_ref() == Some(policy)
    }

    pub fn retargeted_at(&self) -> Option<Result<Timestamp, jiff::Error>> {
        self.meta
            .annotations
            .get(keys::RETARGETED_AT)
            .map(str::parse)
    }
}

object!(Subscription, Subscription, |meta, raw| {
    let package = raw["spec"]["name"]
        .as_str()
        .unwrap_or(&meta.name)
        .to_owned();
    let spec = SubscriptionSpec {
        package,
        ..SubscriptionSpec::default()
    };
    Some(Self {
        meta,
        spec,
        malformed: true,
        ..Self::default()
    })
});
