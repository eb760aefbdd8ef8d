//! Events: on OLM's objects for people, and on a hub's parent policy as compliance records.
//!
//! kube's `Recorder` would merge two Events that differ only in their text, and keep the first.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use plangate_api::text::{cut, digest, printable};
use plangate_api::{Kind, Meta, Object, ObjectKey};
use plangate_k8s::Backoff;

use crate::index::SharedIndex;
use crate::leader::Leadership;
use crate::metrics::{FailedStep, Metrics};
use crate::queue::Queue;
use crate::work::Work;
use crate::writer::{WriteError, Writer};

/// What the API server allows in the newer Event API, and what tools therefore expect.
const MESSAGE_LIMIT: usize = 1024;
const TRIES: u32 = 10;
/// Events are the first thing to give up when the API server takes none for a long time.
const BACKLOG: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EventReason {
    Approved,
    Split,
    Replanned,
    Held,
    ApprovedAgainstPolicy,
}

impl EventReason {
    fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "Approved",
            Self::Split => "Split",
            Self::Replanned => "Replanned",
            Self::Held => "Held",
            Self::ApprovedAgainstPolicy => "ApprovedAgainstPolicy",
        }
    }

    fn is_warning(self) -> bool {
        matches!(self, Self::Held | Self::ApprovedAgainstPolicy)
    }
}

/// News about one of OLM's objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Event {
    kind: Kind,
    pub object: ObjectKey,
    uid: String,
    pub reason: EventReason,
    pub message: String,
}

impl Event {
    pub fn new<T: Object>(object: &T, reason: EventReason, message: String) -> Self {
        Self {
            kind: T::KIND,
            object: object.meta().full_name(),
            uid: object.meta().uid.clone(),
            reason,
            message,
        }
    }

    /// The same news always has the same ID, so that a retry or a restart does not repeat it.
    pub fn id(&self) -> String {
        digest([self.uid.as_str(), self.reason.as_str(), &self.message])
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct QueuedEvent {
    event: Arc<Event>,
    at: Timestamp,
    failures: u32,
}

pub(crate) struct Events {
    pub writer: Arc<Writer>,
    pub index: SharedIndex,
    pub work: Arc<Work>,
    pub leadership: Arc<Leadership>,
    pub metrics: Arc<Metrics>,
    pub queue: Queue<QueuedEvent>,
}

impl Events {
    /// Logs all of it at once, and has the Event written when there is time.
    pub fn announce(&self, mut event: Event) {
        let (kind, reason) = (event.kind, event.reason.as_str());
        let ObjectKey { namespace, name } = &event.object;
        let message = printable(&event.message);
        if event.reason.is_warning() {
            tracing::warn!(%kind, namespace, name, reason, "{message}");
        } else {
            tracing::info!(%kind, namespace, name, reason, "{message}");
        }
        if self.queue.backlog() < BACKLOG {
            event.message = cut(event.message, MESSAGE_LIMIT);
            let (event, at) = (Arc::new(event), self.writer.client.now());
            self.queue.push(QueuedEvent {
                event,
                at,
                failures: 0,
            });
        }
    }

    pub async fn send(self: Arc<Self>, queued: QueuedEvent) {
        self.work.give_way().await;
        let Event {
            kind,
            object,
            uid,
            reason,
            message,
        } = &*queued.event;
        let about = reference(kind.api_version(), &kind.to_string(), object, uid);
        let event = core::Event {
            reason: Some(reason.as_str().into()),
            action: Some(reason.as_str().into()),
            message: Some(message.clone()),
            type_: Some(event_type(reason.is_warning())),
            ..self.event(about, &queued.event.id(), "plangate", queued.at)
        };
        let Err(error) = self.create(&object.namespace, &event).await else {
            return;
        };
        self.metrics.error(FailedStep::Event);
        if queued.failures < TRIES && self.leadership.leads() {
            let mut backoff = Backoff {
                failures: queued.failures,
            };
            let wait = backoff.next_wait().max(error.retry_after());
            let failures = backoff.failures;
            self.queue
                .push_after(QueuedEvent { failures, ..queued }, wait);
        } else {
            let (error, reason) = (error.to_string(), reason.as_str());
            tracing::warn!(?error, reason, %object, "giving up on an Event");
        }
    }

    /// Sends a compliance record to the policy's first owner, in the form that an Open Cluster
    /// Management hub reads.
    pub async fn send_record(
        &self,
        policy: &Meta,
        at: Timestamp,
        message: &str,
    ) -> Result<(), WriteError> {
        const KIND: Kind = Kind::OperatorPolicy;
        let Some(owner) = policy.owner_references.first() else {
            return Ok(());
        };
        let parent = ObjectKey::new(&policy.namespace, &owner.name);
        let parent = reference(&owner.api_version, &owner.kind, &parent, &owner.uid);
        let (name, suffix) = (policy.full_name(), format!("{:x}", at.as_nanosecond()));
        let event = core::Event {
            related: Some(reference(
                KIND.api_version(),
                &KIND.to_string(),
                &name,
                &policy.uid,
            )),
            reason: Some(format!("policy: {name}")),
            action: Some("ComplianceStateUpdate".into()),
            message: Some(message.into()),
            // The hub reads the verdict from the message's first word too.
            type_: Some(event_type(!message.starts_with("Compliant"))),
            ..self.event(parent, &suffix, "configuration-policy-controller", at)
        };
        self.create(&policy.namespace, &event).await
    }

    fn event(
        &self,
        about: ObjectReference,
        suffix: &str,
        component: &str,
        at: Timestamp,
    ) -> core::Event {
        let name = about.name.as_deref().unwrap_or_default();
        let name =
            name[..name.floor_char_boundary(252 - suffix.len())].trim_end_matches(['.', '-']);
        let host = self.index.lock().options.host_name.clone();
        core::Event {
            metadata: ObjectMeta {
                name: Some(format!("{name}.{suffix}")),
                ..ObjectMeta::default()
            },
            involved_object: about,
            count: Some(1),
            first_timestamp: Some(Time(at)),
            last_timestamp: Some(Time(at)),
            source: Some(EventSource {
                component: Some(component.into()),
                host: Some(host.clone()),
            }),
            reporting_component: Some(component.into()),
            reporting_instance: Some(host),
            ..core::Event::default()
        }
    }

    /// It is no failure if the Event is there already, or if its namespace takes none any more.
    async fn create(&self, namespace: &str, event: &core::Event) -> Result<(), WriteError> {
        let Err(error) = self.writer.create_event(namespace, event).await else {
            return Ok(());
        };
        let exists = matches!(&error, WriteError::Request(error) if error.code() == Some(409));
        let index = self.index.lock();
        let is_open = index
            .inventory
            .namespace(namespace)
            .is_some_and(|it| !it.meta.is_deleting());
        if is_open && !exists {
            Err(error)
        } else {
            Ok(())
        }
    }
}

fn event_type(is_warning: bool) -> String {
    if is_warning { "Warning" } else { "Normal" }.into()
}

fn reference(api_version: &str, kind: &str, name: &ObjectKey, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.into()),
        kind: Some(kind.into()),
        namespace: Some(name.namespace.clone()),
        name: Some(name.name.clone()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}
