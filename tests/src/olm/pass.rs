//! One pass of the stand-in over one namespace: what it reads, and how it writes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::bundle::{Bundle, PROPERTIES};
use super::catalog::Catalogs;
use crate::api::{Api, tolerate};
use crate::informer::Informer;
use crate::json::{Object, now};
use crate::kind::{CSV, Kind, OPERATOR_GROUP, SUBSCRIPTION};

pub(super) const COPIED_FROM: &str = "olm.copiedFrom";
pub(super) const GENERATED_BY: &str = "olm.generated-by";

pub(super) struct Pass<'a> {
    pub api: &'a Api,
    pub informer: &'a Informer,
    pub catalogs: &'a Catalogs,
    pub namespace: &'a str,
    pub pace: Duration,
    pub copy_into: &'a [String],
}

impl Pass<'_> {
    pub async fn run(&self) -> Result<()> {
        self.collect_garbage().await?;
        self.describe_groups().await?;
        self.run_plans().await?;
        self.update_subscriptions().await?;
        self.run_csvs().await?;
        self.resolve().await
    }

    pub fn all(&self, kind: Kind<'static>) -> Vec<Arc<Value>> {
        self.informer.objects(kind, self.namespace)
    }

    pub fn named(&self, kind: Kind<'static>, name: &str) -> Option<Arc<Value>> {
        self.informer.object(kind, self.namespace, name)
    }

    /// As `named`, but asks the API server before calling something absent.
    pub async fn fetch(&self, kind: Kind<'static>, name: &str) -> Result<Option<Arc<Value>>> {
        match self.named(kind, name) {
            None => Ok(self
                .api
                .find(kind, self.namespace, name)
                .await?
                .map(|found| self.informer.wrote(kind, found))),
            known => Ok(known),
        }
    }

    /// The CSVs that are not copies, each with the bundle that it came from.
    pub fn installed(&self) -> Vec<(Arc<Value>, Bundle)> {
        let originals = self
            .all(CSV)
            .into_iter()
            .filter(|csv| csv.label(COPIED_FROM).is_none());
        let bundle =
            |csv: &Value| Bundle::from_properties_text(csv.name(), csv.annotation(PROPERTIES)?);
        originals
            .filter_map(|csv| bundle(&csv).map(|bundle| (csv, bundle)))
            .collect()
    }

    /// Leaves a passing state standing long enough for a controller to see it.
    pub async fn linger(&self) {
        tokio::time::sleep(self.pace).await;
    }

    /// `None` if it exists already.
    pub async fn create(&self, kind: Kind<'static>, object: &Value) -> Result<Option<Arc<Value>>> {
        Ok(tolerate(409, self.api.create(object).await)?
            .map(|created| self.informer.wrote(kind, created)))
    }

    /// A merge patch, sent only if it changes something.
    pub async fn patch(
        &self,
        kind: Kind<'static>,
        object: &Arc<Value>,
        patch: Value,
    ) -> Result<Arc<Value>> {
        if !changes(object, &patch) {
            return Ok(object.clone());
        }
        Ok(self.informer.wrote(
            kind,
            self.api
                .patch(kind, object.namespace(), object.name(), patch)
                .await?,
        ))
    }

    /// A merge patch of the status, sent only if it changes something, that fails if the object has
    /// changed.
    pub async fn set_status(
        &self,
        kind: Kind<'static>,
        object: &Arc<Value>,
        mut status: Value,
    ) -> Result<Arc<Value>> {
        if !changes(&object["status"], &status) {
            return Ok(object.clone());
        }
        if [SUBSCRIPTION, OPERATOR_GROUP].contains(&kind) {
            status["lastUpdated"] = now().into();
        }
        let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
        let path = format!("{}/status", kind.path(object.namespace(), object.name()));
        Ok(self
            .informer
            .wrote(kind, self.api.call("PATCH", &path, &patch).await?))
    }

    pub async fn delete(&self, kind: Kind<'static>, object: &Value) -> Result<()> {
        self.api
            .delete(kind, object.namespace(), object.name())
            .await?;
        if object.items("/metadata/finalizers").is_empty() {
            self.informer.deleted(kind, object);
        }
        Ok(())
    }
}

fn changes(object: &Value, patch: &Value) -> bool {
    match patch.as_object() {
        Some(fields) => fields
            .iter()
            .any(|(key, value)| changes(&object[key], value)),
        None => object != patch,
    }
}

/// A true condition.
pub(super) fn condition(kind: &str, reason: &str, message: &str) -> Value {
    let filled = |text| Some(text).filter(|text: &&str| !text.is_empty());
    json!({"type": kind, "status": "True"})
        .with(json!({"reason": filled(reason), "message": filled(message)}))
}

/// An object's conditions, with those of the `owned` types replaced by `wanted`. Unchanged ones
/// keep place and time.
pub(super) fn conditions(object: &Value, owned: &[&str], wanted: Vec<Value>) -> Value {
    let same = |old: &Value, new: &Value| {
        ["type", "status", "reason", "message"]
            .iter()
            .all(|key| old[key] == new[key])
    };
    let old = object.items("/status/conditions");
    let stays = |old: &&Value| {
        !owned.contains(&old.text("/type")) || wanted.iter().any(|new| same(old, new))
    };
    let added = wanted
        .iter()
        .filter(|new| !old.iter().any(|old| same(old, new)));
    let added = added.map(|new| new.clone().with(json!({"lastTransitionTime": now()})));
    let all: Vec<_> = old.iter().filter(stays).cloned().chain(added).collect();
    if all.is_empty() {
        Value::Null
    } else {
        all.into()
    }
}
