//! Sends one write to an object of OLM's.

use plangate_api::{Kind, Meta, olm::Crd};
use plangate_policy::{Operation, Write};
use serde::Deserialize;

use super::{Pass, fights};
use crate::client::{Error, Path, Verb};

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    metadata: Meta,
}

impl Pass {
    /// Makes a write, and takes its answer into the cache. Returns the object's metadata, where the answer has it.
    pub(super) async fn write(&self, write: &Write) -> Result<Meta, Error> {
        let Write {
            kind,
            target,
            operation,
            sensitive,
            ..
        } = write;
        let one = Path::one(*kind, target);
        let body = &body(operation);
        let (verb, path, body) = match operation {
            Operation::Create(object) => {
                (Verb::Create, Path::all(*kind, &target.namespace), object)
            }
            Operation::Patch { .. } => (Verb::MergePatch, one, body),
            Operation::PatchStatus { .. } => (Verb::MergePatch, one.join("status"), body),
            Operation::Delete { .. } => (Verb::Delete, one, body),
        };
        let path = if verb == Verb::Delete {
            path
        } else {
            path.with("fieldManager", "plangate")
        };
        let answer = match self.context.write(verb, path, body).await {
            Err(Error::Refused {
                code, retry_after, ..
            }) if *sensitive => {
                let message = format!(
                    "the API server answered {code}; the config reads a Secret, so its words are not shown"
                );
                return Err(Error::Refused {
                    code,
                    message,
                    retry_after,
                });
            }
            answer => answer?,
        };
        self.context.cache.lock().learn_written(
            &self.context,
            *kind,
            target,
            &answer,
            body["preconditions"]["uid"].as_str(),
        );
        let Answer { metadata } = serde_json::from_str(&answer)?;
        if matches!(operation, Operation::Patch { .. })
            && body["metadata"]["resourceVersion"] == *metadata.resource_version
        {
            return Err(Error::Unmet(
                "the API server accepts the change but does not keep it; the cluster's OLM may lack a field".into(),
            ));
        }
        Ok(metadata)
    }

    /// Who else writes what this patch would. A list by name needs no right beyond those for the watch.
    pub(super) async fn rival(&self, write: &Write) -> Option<String> {
        let (Operation::Patch { body: patch, .. } | Operation::PatchStatus { body: patch, .. }) =
            &write.operation
        else {
            return None;
        };
        let path = Path::all(write.kind, &write.target.namespace).named(&write.target.name);
        fights::rival(
            &self.context.client.get(&path).await.ok()?["items"][0],
            patch,
        )
    }

    /// A list by name needs no right beyond those for the watch.
    pub(super) async fn describe_crd(&self, name: &str) -> Result<(), Error> {
        let whole = self
            .context
            .client
            .list::<Crd>(&Path::all(Kind::CustomResourceDefinition, "").named(name))
            .await?;
        let crds = &mut self.context.cache.lock().inventory.crds;
        match (whole.into_iter().next(), crds.get("", name).cloned()) {
            (
                Some(Crd {
                    meta,
                    spec: spec @ Some(_),
                }),
                Some(known),
            ) if known.meta.uid == meta.uid => {
                crds.insert(Crd { spec, ..known });
                Ok(())
            }
            _ => Err(Error::conflict("it has changed since it was seen")),
        }
    }
}

/// With its precondition.
pub(super) fn body(operation: &Operation) -> serde_json::Value {
    match operation {
        Operation::Create(object) => object.clone(),
        Operation::Patch { seen, body } | Operation::PatchStatus { seen, body } => {
            let mut body = body.clone();
            body["metadata"]["resourceVersion"] = seen.resource_version.as_str().into();
            body
        }
        Operation::Delete { seen } => serde_json::json!({
            "preconditions": {"uid": seen.uid, "resourceVersion": seen.resource_version},
        }),
    }
}
