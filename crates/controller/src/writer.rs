//! Every write but the Lease's. Leadership is read at the last moment, and bounds the write's time.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use plangate_api::{Kind, Meta, ObjectKey};
use plangate_k8s::{Client, Error, View, WriteRequest, requests};
use plangate_policy::{Operation, Seen, Write};
use serde_json::Value;
use tokio::time::Instant;

use crate::index::SharedIndex;
use crate::leader::Leadership;
use crate::now::Now;
use crate::proof::Confirmed;
use crate::work::Work;

pub(crate) const FIELD_MANAGER: &str = "plangate";

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error(transparent)]
    Request(#[from] Error),
    #[error("this replica no longer leads")]
    NotLeader,
    #[error(
        "the API server accepts the change but does not keep it; the cluster's OLM may lack a field"
    )]
    NotKept,
}

impl WriteError {
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Request(error) if error.is_conflict())
    }

    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Request(error) => error.retry_after(),
            Self::NotLeader | Self::NotKept => Duration::ZERO,
        }
    }
}

pub(crate) struct Writer {
    pub client: Client,
    pub leadership: Arc<Leadership>,
    pub index: SharedIndex,
    pub work: Arc<Work>,
}

impl Writer {
    /// The only way to write to OLM's objects. It takes the answer into the index, and returns the
    /// object's metadata as far as the answer has it.
    pub async fn apply(&self, confirmed: &Confirmed) -> Result<Meta, WriteError> {
        let (write, began) = (confirmed.write(), Instant::now());
        let answer = match self.send(request_for(write)?).await {
            Err(WriteError::Request(error)) if write.sensitive => {
                return Err(redacted(error).into());
            }
            outcome => outcome?,
        };
        let now = Now::read(&self.client);
        self.work
            .wake(self.index.lock().apply_written(write, &answer, began, now));

        let written = Meta::read(&answer).unwrap_or_default();
        if let Operation::Patch { seen, .. } = &write.operation
            && seen.resource_version == written.resource_version
        {
            return Err(WriteError::NotKept);
        }
        Ok(written)
    }

    /// Returns the policy's metadata.
    pub async fn patch_status(
        &self,
        policy: &ObjectKey,
        manager: &str,
        patch: &Patch<Value>,
    ) -> Result<Meta, WriteError> {
        let request = status_request(policy, manager, patch)?.metadata_only();
        Ok(Meta::read(&self.send(request).await?).map_err(Error::from)?)
    }

    /// As [`Self::patch_status`], but returns the whole policy as it is stored.
    pub async fn patch_status_and_read<T: View>(
        &self,
        policy: &ObjectKey,
        manager: &str,
        patch: &Patch<Value>,
    ) -> Result<T, WriteError> {
        let request = status_request(policy, manager, patch)?;
        Ok(T::read(&self.send(request).await?).map_err(Error::from)?)
    }

    pub async fn create_event(&self, namespace: &str, event: &Event) -> Result<(), WriteError> {
        let body = serde_json::to_vec(event).map_err(Error::from)?;
        let request = requests(Kind::Event, Some(namespace))?.create(&PostParams::default(), body);
        self.send(WriteRequest::new(request)?.metadata_only())
            .await?;
        Ok(())
    }

    /// Creates it, or else merges into it.
    pub async fn write_config_map(
        &self,
        name: &ObjectKey,
        body: &Value,
        create: bool,
    ) -> Result<(), WriteError> {
        let requests = requests(Kind::ConfigMap, name.namespace())?;
        let request = if create {
            requests.create(&PostParams::default(), body.to_string().into_bytes())
        } else {
            requests.patch(&name.name, &managed_by(FIELD_MANAGER), &Patch::Merge(body))
        };
        self.send(WriteRequest::new(request)?.metadata_only())
            .await?;
        Ok(())
    }

    async fn send(&self, request: WriteRequest) -> Result<String, WriteError> {
        let deadline = self
            .leadership
            .write_deadline()
            .ok_or(WriteError::NotLeader)?;
        Ok(self.client.write(request, deadline).await?)
    }
}

fn request_for(write: &Write) -> Result<WriteRequest, Error> {
    let requests = requests(write.kind, write.target.namespace())?;
    let (name, ours) = (&write.target.name, managed_by(FIELD_MANAGER));
    WriteRequest::new(match &write.operation {
        Operation::Create(object) => {
            let params = PostParams {
                field_manager: ours.field_manager,
                ..PostParams::default()
            };
            requests.create(&params, serde_json::to_vec(object)?)
        }
        Operation::Patch { seen, body } => requests.patch(name, &ours, &only_if(seen, body)),
        Operation::PatchStatus { seen, body } => {
            requests.patch_subresource("status", name, &ours, &only_if(seen, body))
        }
        Operation::Delete { seen } => {
            let params = DeleteParams::default().preconditions(Preconditions {
                uid: Some(seen.uid.clone()),
                resource_version: Some(seen.resource_version.clone()),
            });
            requests.delete(name, &params)
        }
    })
}

/// The API server refuses a patch that names another resource version than the object has.
fn only_if(seen: &Seen, body: &Value) -> Patch<Value> {
    let mut body = body.clone();
    body["metadata"]["resourceVersion"] = seen.resource_version.as_str().into();
    Patch::Merge(body)
}

fn status_request(
    policy: &ObjectKey,
    manager: &str,
    patch: &Patch<Value>,
) -> Result<WriteRequest, Error> {
    let mut params = managed_by(manager);
    params.force = matches!(patch, Patch::Apply(_));
    let requests = requests(Kind::OperatorPolicy, policy.namespace())?;
    WriteRequest::new(requests.patch_subresource("status", &policy.name, &params, patch))
}

fn managed_by(manager: &str) -> PatchParams {
    PatchParams {
        field_manager: Some(manager.to_owned()),
        ..PatchParams::default()
    }
}

/// The API server's words can quote the request.
fn redacted(mut error: Error) -> Error {
    if let Error::Refused { code, message, .. } = &mut error {
        *message = format!(
            "the API server answered {code}; the config reads a Secret, so its words are not shown"
        );
    }
    error
}
