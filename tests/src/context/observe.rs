//! Waiting for what happens in a scenario's namespace, and looking back on it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::TestContext;
use crate::informer::{Action, Change};
use crate::json::Object;
use crate::kind::{CSV, EVENT, Kind, PLAN, POLICY, SUBSCRIPTION};
use crate::olm::{Package, objects::planned_csvs};
use crate::wait::{Outcome, eventually, eventually_woken};

impl TestContext {
    /// As [`eventually`], but woken by changes in the namespace, so it is both quicker and cheaper.
    pub async fn until<O: Outcome, F: Future<Output = Result<O>>>(
        &self,
        what: &str,
        check: impl FnMut() -> F,
    ) -> Result<O::Value> {
        eventually_woken(what, check, Duration::from_secs(1), || {
            self.env.informer.next_change(&self.ns)
        })
        .await
    }

    /// Waits until an object of the namespace passes a test, and returns it.
    pub async fn until_object(
        &self,
        kind: Kind<'_>,
        name: &str,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let check = || async { Ok(Some(self.get(kind, &self.ns, name).await?).filter(&test)) };
        self.until(&format!("{} {name}: {what}", kind.kind), check)
            .await
    }

    /// Waits until any object of a kind in the namespace passes a test, and returns it.
    pub async fn until_any(
        &self,
        kind: Kind<'_>,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        self.until(what, || async {
            Ok(self.list(kind, &self.ns).await?.into_iter().find(&test))
        })
        .await
    }

    /// Waits until a policy's status is about its current spec and passes a test, and returns the
    /// policy.
    pub async fn until_policy(
        &self,
        name: &str,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let current = |policy: &Value| {
            policy["status"]["observedGeneration"] == policy["metadata"]["generation"]
        };
        self.until_object(POLICY, name, what, |policy| current(policy) && test(policy))
            .await
    }

    /// Waits until a policy has a condition with this status and reason, and returns the condition.
    pub async fn until_condition(
        &self,
        policy: &str,
        kind: &str,
        status: &str,
        reason: &str,
    ) -> Result<Value> {
        let test = |policy: &Value| {
            policy.condition(kind)["status"] == status && policy.condition(kind)["reason"] == reason
        };
        Ok(self
            .until_policy(policy, &format!("{kind}={status} ({reason})"), test)
            .await?
            .condition(kind)
            .clone())
    }

    /// Waits until a policy's status says that a CSV is held for this reason, and returns the hold.
    pub async fn held(&self, policy: &str, csv: &str, reason: &str) -> Result<Value> {
        let hold = |policy: &Value| {
            policy
                .items("/status/holds")
                .iter()
                .find(|hold| hold["csv"] == csv && hold["reason"] == reason)
                .cloned()
        };
        let policy = self
            .until_policy(policy, &format!("{csv} held as {reason}"), |p| {
                hold(p).is_some()
            })
            .await?;
        Ok(hold(&policy).unwrap_or_default())
    }

    /// Waits until a package has a Subscription, under any name, that passes a test.
    pub async fn until_subscription(
        &self,
        package: &Package,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let what = format!("the Subscription of {}: {what}", package.name);
        self.until_any(SUBSCRIPTION, &what, |s| {
            s.text("/spec/name") == package.name && test(s)
        })
        .await
    }

    /// Waits until a version is its Subscription's installed CSV and has succeeded.
    pub async fn installed(&self, package: &Package, version: &str) -> Result<()> {
        let csv = package.csv(version);
        self.until_subscription(package, &format!("{csv} installed"), |s| {
            s.text("/status/installedCSV") == csv
        })
        .await?;
        self.until_object(CSV, &csv, "Succeeded", |csv| {
            csv.text("/status/phase") == "Succeeded"
        })
        .await
        .map(drop)
    }

    /// Waits until a Subscription waits on an unapproved plan for exactly these CSVs, and returns
    /// the plan.
    pub async fn pending_plan(&self, csvs: &[&str]) -> Result<Value> {
        let wanted: BTreeSet<_> = csvs.iter().copied().collect();
        self.until(&format!("a pending plan for {csvs:?}"), || async {
            let mut subscriptions = self.list(SUBSCRIPTION, &self.ns).await?;
            subscriptions.retain(|subscription| {
                subscription.condition("InstallPlanPending")["status"] == "True"
            });
            Ok(self.list(PLAN, &self.ns).await?.into_iter().find(|plan| {
                plan["spec"]["approved"] == false
                    && planned_csvs(plan).iter().eq(&wanted)
                    && subscriptions
                        .iter()
                        .any(|s| s.text("/status/installPlanRef/name") == plan.name())
            }))
        })
        .await
    }

    /// Waits for an Event of the namespace with this reason about the object of this name.
    pub async fn event(&self, about: &str, reason: &str) -> Result<Value> {
        let test = |event: &Value| {
            event["reason"] == reason && event.text("/involvedObject/name") == about
        };
        self.until_any(EVENT, &format!("an Event {reason} on {about}"), test)
            .await
    }

    /// Waits until no policy and none of OLM's objects in the namespace has changed for this long,
    /// from now on.
    pub async fn quiet(&self, period: Duration) -> Result<()> {
        let start = Instant::now();
        let last = || {
            self.env
                .informer
                .last_change(&self.ns)
                .map_or(start, |last| last.max(start))
        };
        eventually("the namespace to come to rest", || async {
            Ok(last().elapsed() >= period)
        })
        .await
    }

    /// Every change so far to objects of a kind in the namespace.
    pub fn changes(&self, kind: Kind<'_>) -> Vec<Change> {
        self.env
            .informer
            .journal(&self.ns)
            .into_iter()
            .filter(|change| change.kind == kind)
            .collect()
    }

    /// Every object of a kind that the namespace has ever held, as it was created.
    pub fn ever_created(&self, kind: Kind<'_>) -> Vec<Arc<Value>> {
        self.changes(kind)
            .into_iter()
            .filter(|change| change.action == Action::Added)
            .map(|c| c.object)
            .collect()
    }

    /// The CSVs that have ever been created here or been part of an approved plan.
    pub async fn ever_released(&self) -> Result<BTreeSet<String>> {
        let (plans, csvs) = (self.list(PLAN, &self.ns).await?, self.ever_created(CSV));
        let earlier = self.changes(PLAN);
        let plans = plans
            .iter()
            .chain(earlier.iter().map(|change| &*change.object));
        let approved = plans
            .filter(|plan| plan["spec"]["approved"] == true)
            .flat_map(planned_csvs);
        let originals = csvs
            .iter()
            .filter(|csv| csv.label("olm.copiedFrom").is_none());
        Ok(approved
            .chain(originals.map(|csv| csv.name().to_owned()))
            .collect())
    }

    /// Lets the namespace come to rest, and fails if any of these CSVs has ever been created or
    /// approved.
    pub async fn never_released(&self, csvs: &[&str]) -> Result<()> {
        self.quiet(Duration::from_secs(2)).await?;
        let released = self.ever_released().await?;
        anyhow::ensure!(
            !csvs.iter().any(|csv| released.contains(*csv)),
            "one of {csvs:?} is among {released:?}"
        );
        Ok(())
    }
}
