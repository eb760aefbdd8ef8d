//! A random value in one policy's status. A watch shows changes in order, so one that has shown the marker has shown
//! every change to any policy before it. That costs the same however many policies there are.

use plangate_api::{Kind, Name};
use serde_json::json;

use crate::{
    cache::Cache,
    client::{Error, Path, Verb},
    context::Context,
};

pub(super) struct Marker<'a> {
    policy: &'a Name,
    value: String,
}

impl<'a> Marker<'a> {
    /// The policy's next status takes it out again.
    pub async fn write(context: &Context, policy: &'a Name) -> Result<Self, Error> {
        let value = format!("{:032x}", fastrand::u128(..));
        let path = Path::one(Kind::OperatorPolicy, policy)
            .join("status")
            .with("fieldManager", "plangate-marker");
        let stored = context
            .write(
                Verb::MergePatch,
                path,
                &json!({"status": {"watchMarker": value}}),
            )
            .await?;
        if !stored.contains(&value) {
            return Err(Error::Unmet("the CRD has no status.watchMarker".into()));
        }
        Ok(Self { policy, value })
    }

    pub fn has_arrived(&self, cache: &Cache) -> bool {
        cache
            .policies
            .get(self.policy)
            .is_some_and(|entry| entry.policy.watch_marker.as_ref() == Some(&self.value))
    }
}
