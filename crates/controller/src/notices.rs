//! Events: on OLM's objects for people, and on a hub's parent policy as compliance records.

use std::sync::Arc;

use jiff::Timestamp;
use plangate_api::{
    Kind, Meta, Name, Object,
    text::{cut, digest, printable},
};
use serde_json::{Value, json};

use crate::{
    backoff::Backoff,
    client::{Error, Path, Verb},
    context::Context,
};

/// What the API server allows in the newer Event API, and what tools therefore expect.
const MESSAGE_LIMIT: usize = 1024;
const TRIES: u32 = 10;
/// Events are the first thing to give up when the API server takes none for a long time.
const BACKLOG: usize = 20_000;

/// An Event on one of OLM's objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Notice {
    kind: Kind,
    object: Name,
    uid: String,
    reason: &'static str,
    message: String,
    warning: bool,
    at: Timestamp,
    failures: u32,
}

impl Notice {
    pub fn normal<T: Object>(
        context: &Context,
        object: &T,
        reason: &'static str,
        message: String,
    ) -> Self {
        let meta = object.meta();
        let (object, uid) = (meta.full_name(), meta.uid.clone());
        Self {
            kind: T::KIND,
            object,
            uid,
            reason,
            message,
            warning: false,
            at: context.client.now(),
            failures: 0,
        }
    }

    pub fn warning<T: Object>(
        context: &Context,
        object: &T,
        reason: &'static str,
        message: String,
    ) -> Self {
        Self {
            warning: true,
            ..Self::normal(context, object, reason, message)
        }
    }

    pub fn object_name(&self) -> &str {
        &self.object.name
    }

    /// The same news about the same object always has the same ID, so that a retry or a restart does not repeat it.
    pub fn id(&self) -> String {
        digest([self.uid.as_str(), self.reason, &self.message])
    }

    /// Logs all of it at once, and has the Event written when there is time.
    pub fn announce(mut self, context: &Context) {
        let Self {
            kind,
            object,
            reason,
            message,
            ..
        } = &self;
        let message = printable(message);
        if self.warning {
            tracing::warn!(%kind, namespace = object.namespace, name = object.name, reason, "{message}");
        } else {
            tracing::info!(%kind, namespace = object.namespace, name = object.name, reason, "{message}");
        }
        if context.notices.len() < BACKLOG {
            self.message = cut(self.message, MESSAGE_LIMIT);
            context.notices.push(self);
        }
    }
}

pub(crate) async fn send(context: Arc<Context>, notice: Notice) {
    context.give_way().await;
    let Notice {
        kind,
        object,
        uid,
        reason,
        message,
        warning,
        at,
        failures,
    } = &notice;
    let about = reference(kind.api_version(), &kind.to_string(), object, uid);
    let mut event = event(&context, about, &notice.id(), "plangate", *at, *warning);
    (event["reason"], event["action"], event["message"]) =
        ((*reason).into(), (*reason).into(), message.as_str().into());
    let Err(error) = create(&context, &object.namespace, &event).await else {
        return;
    };
    context.metrics.error("event");
    if *failures < TRIES && context.leadership.leads() {
        let wait = Backoff {
            failures: *failures,
        }
        .after(&error);
        context.notices.push_after(
            Notice {
                failures: failures + 1,
                ..notice
            },
            wait,
        );
    } else {
        tracing::warn!(error = ?error.to_string(), reason, %object, "giving up on an Event");
    }
}

/// Sends a compliance record to the policy's first owner, in the form that an Open Cluster Management hub reads.
pub(crate) async fn send_record(
    context: &Context,
    policy: &Meta,
    at: Timestamp,
    message: &str,
) -> Result<(), Error> {
    const KIND: Kind = Kind::OperatorPolicy;
    let Some(owner) = policy.owner_references.first() else {
        return Ok(());
    };
    let parent = reference(
        &owner.api_version,
        &owner.kind,
        &Name::new(&policy.namespace, &owner.name),
        &owner.uid,
    );
    let suffix = format!("{:x}", at.as_nanosecond());
    let mut event = event(
        context,
        parent,
        &suffix,
        "configuration-policy-controller",
        at,
        !message.starts_with("Compliant"),
    );
    event["related"] = reference(
        KIND.api_version(),
        &KIND.to_string(),
        &policy.full_name(),
        &policy.uid,
    );
    event["reason"] = format!("policy: {}", policy.full_name()).into();
    (event["action"], event["message"]) = ("ComplianceStateUpdate".into(), message.into());
    create(context, &policy.namespace, &event).await
}

fn reference(api_version: &str, kind: &str, name: &Name, uid: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "namespace": name.namespace, "name": name.name, "uid": uid})
}

fn event(
    context: &Context,
    about: Value,
    suffix: &str,
    component: &str,
    at: Timestamp,
    warning: bool,
) -> Value {
    let name = about["name"].as_str().unwrap_or_default();
    let name = name[..name.floor_char_boundary(252 - suffix.len())].trim_end_matches(['.', '-']);
    let (host, at) = (&context.options.host_name, format!("{at:.0}"));
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{name}.{suffix}")},
        "involvedObject": about,
        "type": if warning { "Warning" } else { "Normal" },
        "count": 1,
        "firstTimestamp": at,
        "lastTimestamp": at,
        "source": {"component": component, "host": host},
        "reportingComponent": component,
        "reportingInstance": host,
    })
}

async fn create(context: &Context, namespace: &str, event: &Value) -> Result<(), Error> {
    let closing = || {
        context
            .cache
            .lock()
            .inventory
            .namespaces
            .get("", namespace)
            .is_none_or(|namespace| namespace.meta.is_deleting())
    };
    match context
        .write(
            Verb::Create,
            Path::all(Kind::Event, namespace).metadata_only(),
            event,
        )
        .await
    {
        Err(error) if error.code() != Some(409) && !closing() => Err(error),
        _ => Ok(()),
    }
}
