//! Reading holds, and following their remedies to the letter.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::TestContext;
use crate::json::{Object, parse_yaml};
use crate::kind::POLICY;

/// What stands for each `{}` in the hold's remedy. Fails unless the whole remedy has these words,
/// so a test that follows it cannot go on passing when it changes.
pub fn says<const N: usize>(hold: &Value, words: &str) -> Result<[String; N]> {
    let remedy = hold.text("/remedy");
    let gaps = || {
        let mut pieces = words.split("{}").peekable();
        let (mut rest, mut gaps) = (remedy.strip_prefix(pieces.next()?)?, Vec::new());
        while let Some(piece) = pieces.next() {
            let (gap, after) = match pieces.peek() {
                Some(_) => rest.split_once(piece)?,
                None => (rest.strip_suffix(piece)?, ""),
            };
            gaps.push(gap.to_owned());
            rest = after;
        }
        if !rest.is_empty() {
            return None;
        }
        gaps.try_into().ok()
    };
    gaps().with_context(|| format!("the remedy is not {words:?}: {hold}"))
}

impl TestContext {
    /// Waits until a policy has a hold for this reason that mentions these words, and returns it.
    pub async fn hold(&self, policy: &str, reason: &str, words: &str) -> Result<Value> {
        let fits = |hold: &&Value| hold["reason"] == reason && hold.to_string().contains(words);
        let find = |policy: &Value| policy.items("/status/holds").iter().find(fits).cloned();
        let policy = self
            .until_policy(policy, &format!("{reason}, saying {words:?}"), |p| {
                find(p).is_some()
            })
            .await?;
        Ok(find(&policy).unwrap_or_default())
    }

    /// Merges into the spec of a policy that is named as in a remedy.
    pub async fn set_in(&self, policy: &str, spec: Value) -> Result<()> {
        let (namespace, name) = policy.split_once('/').context("not the name of a policy")?;
        self.patch(POLICY, namespace, name, json!({"spec": spec}))
            .await
            .map(drop)
    }

    /// Adds a CSV to its `spec.versions`.
    pub async fn allow_in(&self, policy: &str, csv: &str) -> Result<()> {
        let (namespace, name) = policy.split_once('/').context("not the name of a policy")?;
        let mut versions = self
            .get(POLICY, namespace, name)
            .await?
            .items("/spec/versions")
            .to_vec();
        versions.push(csv.into());
        self.set_in(policy, json!({"versions": versions})).await
    }

    /// Adds the line that the remedy of a failed upgrade gives. Returns the CSV that is to run
    /// then.
    pub async fn recover_as_told(&self, hold: &Value) -> Result<String> {
        let [line, policy, _] = says(hold, "add {} to the spec of {}; plangate then deletes {}")?;
        let spec = parse_yaml(&line)?.remove(0);
        let (policy, allow) = policy.split_once(", and ").unwrap_or((&policy, ""));
        self.set_in(policy, spec.clone()).await?;
        if let Some(csv) = allow.strip_suffix(" to its spec.versions") {
            self.allow_in(policy, csv).await?;
        }
        Ok(spec.text("/recover/to").to_owned())
    }
}
