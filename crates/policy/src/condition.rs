//! The conditions of a policy's status.

use plangate_api::{
    Kind,
    status::{ConditionStatus, Text},
};

pub(crate) const VALID: &str = "ValidPolicySpec";
pub(crate) const GROUP: &str = "OperatorGroupCompliant";
pub(crate) const SUBSCRIPTION: &str = "SubscriptionCompliant";
pub(crate) const PLAN: &str = "InstallPlanCompliant";
pub(crate) const CSV: &str = "ClusterServiceVersionCompliant";
pub(crate) const CRD: &str = "CustomResourceDefinitionCompliant";
pub(crate) const DEPLOYMENT: &str = "DeploymentCompliant";
pub(crate) const CATALOG: &str = "CatalogSourcesUnhealthy";
pub(crate) const DEPRECATIONS: &str = "NoDeprecations";
pub(crate) const MINOR_CHANNEL: &str = "MinorChannelUpgradeAvailable";

/// The conditions whose reason is the kind's name followed by a state.
pub(crate) const OBJECT_CONDITIONS: [(Kind, &str); 4] = [
    (Kind::OperatorGroup, GROUP),
    (Kind::Subscription, SUBSCRIPTION),
    (Kind::ClusterServiceVersion, CSV),
    (Kind::CustomResourceDefinition, CRD),
];

/// A condition without its time.
#[derive(Clone, Debug, PartialEq)]
pub struct ConditionUpdate {
    pub r#type: &'static str,
    pub status: ConditionStatus,
    pub reason: Text,
    pub message: Text,
}

impl ConditionUpdate {
    pub fn new(
        r#type: &'static str,
        status: impl Into<ConditionStatus>,
        reason: impl Into<Text>,
        message: impl Into<Text>,
    ) -> Self {
        Self {
            r#type,
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
        }
    }
}

/// One of OLM's reasons as a condition's reason, which the schema wants non-empty and plain.
pub(crate) fn token(reason: &str, fallback: &'static str) -> Text {
    let plain = reason.starts_with(|c: char| c.is_ascii_alphabetic())
        && reason.chars().all(|c| c.is_ascii_alphanumeric());
    if plain && reason.len() <= 128 {
        reason.to_owned().into()
    } else {
        fallback.into()
    }
}
