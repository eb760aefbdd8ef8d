//! The rules that every status of a policy keeps, checked after each scenario.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::TestContext;
use crate::json::Object;
use crate::kind::POLICY;

impl TestContext {
    /// Checks every status that the namespace's policies have had, alone and against the one
    /// before. Returns how many.
    pub fn walk_statuses(&self) -> Result<usize> {
        let mut changes = self.changes(POLICY);
        changes.retain(|change| !change.object["status"].is_null());
        let mut latest = HashMap::new();
        for change in &changes {
            let policy = &*change.object;
            let mut checked = well_formed(policy);
            if let Some(before) = latest.insert(policy.uid(), policy)
                && !change.listed
            {
                checked = checked.and_then(|()| follows(before, policy));
            }
            checked.with_context(|| {
                format!(
                    "the status of {} at {}",
                    policy.name(),
                    policy.resource_version()
                )
            })?;
        }
        Ok(changes.len())
    }
}

fn well_formed(policy: &Value) -> Result<()> {
    let conditions = policy.items("/status/conditions");
    ensure!(
        conditions.is_sorted_by_key(|condition| condition.text("/type")),
        "conditions are not sorted"
    );
    for condition in conditions {
        let [reason, message, time] =
            ["/reason", "/message", "/lastTransitionTime"].map(|field| condition.text(field));
        ensure!(
            ![reason, message, time].contains(&""),
            "{condition} is incomplete"
        );
        ensure!(
            !message.contains("template-error") && !message.contains("Pending;"),
            "{condition} misleads a hub"
        );
        ensure!(
            message.len() <= 4096 && condition["observedGeneration"].is_null(),
            "{condition} is out of bounds"
        );
    }
    if let Some(verdict) = policy["status"]["compliant"].as_str() {
        let overall = policy.condition("Compliant");
        let agrees = overall["reason"] == verdict
            && (overall["status"] == "True") == (verdict == "Compliant")
            && overall
                .text("/message")
                .starts_with(&format!("{verdict}; "))
            && overall["message"] == policy.text("/status/history/0/message");
        ensure!(
            agrees,
            "{overall} does not agree with the verdict {verdict} and the newest record"
        );
    }
    let related = policy.items("/status/relatedObjects");
    let sorted = related.is_sorted_by_key(|entry| {
        (
            entry.text("/object/kind"),
            entry.text("/object/metadata/name"),
        )
    });
    ensure!(sorted, "related objects are not sorted");
    ensure!(
        related
            .iter()
            .all(|entry| !entry.text("/reason").is_empty()),
        "a related object has no reason"
    );
    let times: Vec<_> = policy
        .items("/status/history")
        .iter()
        .map(|record| record.text("/lastTimestamp"))
        .collect();
    let in_microseconds = |time: &&str| {
        time.split_once('.')
            .is_some_and(|(_, rest)| rest.len() == "000000Z".len())
    };
    ensure!(
        times.iter().all(in_microseconds) && times.is_sorted_by(|a, b| a > b),
        "the history's times: {times:?}"
    );
    for hold in policy.items("/status/holds") {
        ensure!(
            !hold.text("/message").is_empty() && !hold.text("/remedy").is_empty(),
            "{hold} is incomplete"
        );
    }
    Ok(())
}

fn follows(before: &Value, policy: &Value) -> Result<()> {
    let generation = |policy: &Value| policy["status"]["observedGeneration"].as_i64();
    ensure!(
        generation(before) <= generation(policy),
        "observedGeneration went back"
    );
    let newest = "/status/history/0/lastTimestamp";
    ensure!(
        before.text(newest) <= policy.text(newest),
        "the history went back"
    );
    for old in before.items("/status/conditions") {
        let new = policy.condition(old.text("/type"));
        ensure!(!new.is_null(), "{old} was removed");
        let (was, is) = (
            old.text("/lastTransitionTime"),
            new.text("/lastTransitionTime"),
        );
        ensure!(
            was == is || (was < is && old["status"] != new["status"]),
            "the time moved from {old} to {new}"
        );
    }
    Ok(())
}
