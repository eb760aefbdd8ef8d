//! Writes a policy's compliance records, its status, and its `Degraded` condition, in that order.
//!
//! Each status write has a precondition on the stored policy, so that status never moves backwards. `Degraded` goes
//! under a field manager of its own and alone, so that reporting an error rewrites nothing else.

use std::sync::Arc;

use jiff::Timestamp;
use plangate_api::{
    Kind, Meta, Name,
    status::{Condition, Status},
};
use plangate_policy::{DEGRADED, Finding, condition};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    backoff::Backoff,
    cache::Entry,
    client::{Error, Path, Verb},
    context::Context,
    notices::send_record,
};

const KIND: Kind = Kind::OperatorPolicy;

pub(crate) async fn report(context: Arc<Context>, name: Name) {
    context.give_way().await;
    let Some(not_before) = with_entry(&context, &name, |entry| entry.report_not_before) else {
        return;
    };
    if let Some(at) = not_before.filter(|at| *at > Instant::now()) {
        return context.reports.push_at(name, at);
    }
    if !context.leadership.leads() {
        return;
    }
    let sent = send_records(&context, &name)
        .await
        .map_err(|error| ("send a compliance record", error));
    let written = write_status(&context, &name)
        .await
        .map_err(|error| ("write the status", error));
    let failed = written.and(sent).err();
    // The policy has changed or gone, and the watch is about to say so.
    let overtaken = |error: &Error| matches!(error.code(), Some(404 | 409));
    let flagged = match &failed {
        Some((_, error)) if overtaken(error) || !error.retry_after().is_zero() => Ok(()),
        _ => {
            write_degraded(
                &context,
                &name,
                failed
                    .as_ref()
                    .map(|(step, error)| format!("cannot {step}: {error}")),
            )
            .await
        }
    };
    let failed = failed.or(flagged
        .err()
        .map(|error| ("write the Degraded condition", error)));
    with_entry(&context, &name, |entry| {
        let Some((step, error)) = &failed else {
            return (entry.report_backoff, entry.report_not_before) = (Backoff::default(), None);
        };
        let at = Instant::now() + entry.report_backoff.after(error);
        if !overtaken(error) {
            context.metrics.error("status");
            tracing::warn!(policy = %name, error = ?error.to_string(), "cannot {step}");
            entry.report_not_before = Some(at);
        }
        context.reports.push_at(name.clone(), at);
    });
}

fn with_entry<T>(context: &Context, name: &Name, act: impl FnOnce(&mut Entry) -> T) -> Option<T> {
    context
        .cache
        .lock()
        .policies
        .get_mut(name)
        .map(|entry| act(entry))
}

async fn send_records(context: &Context, name: &Name) -> Result<(), Error> {
    let oldest =
        |entry: &mut Entry| Some((entry.unsent.front()?.clone(), entry.policy.meta.clone()));
    while let Some(((at, message), policy)) = with_entry(context, name, oldest).flatten() {
        send_record(context, &policy, at, &message).await?;
        with_entry(context, name, |entry| {
            entry.unsent.retain(|(unsent, _)| *unsent > at)
        });
    }
    Ok(())
}

async fn write_status(context: &Context, name: &Name) -> Result<(), Error> {
    let unwritten = |entry: &mut Entry| {
        let (wanted, stored) = (entry.unwritten.as_deref()?.clone(), &entry.policy.status);
        Some((
            succeeding(context, stored, wanted.clone()),
            wanted,
            entry.policy.meta.clone(),
        ))
    };
    let Some((status, wanted, seen)) = with_entry(context, name, unwritten).flatten() else {
        return Ok(());
    };
    let patch = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": seen.resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let version = write(context, name, Verb::JsonPatch, "plangate", patch).await?;
    with_entry(context, name, |entry| {
        entry.unwritten.take_if(|unwritten| **unwritten == wanted);
        if !keep(entry, &seen, version, |stored| *stored = status) {
            context.passes.push(entry.home().to_owned());
        }
    });
    Ok(())
}

/// `status` as it is to follow the stored one.
fn succeeding(context: &Context, stored: &Status, mut status: Status) -> Status {
    let now = context.client.now();
    status
        .conditions
        .iter_mut()
        .for_each(|next| retime(stored.condition(&next.r#type), next, now));
    // A new policy's first status carries it, which saves a write.
    put(
        &mut status,
        stored
            .condition(DEGRADED)
            .cloned()
            .unwrap_or_else(|| degraded(context, None, None)),
    );
    status
}

/// A condition's time was worked out from a status that need not be the stored one: one write can carry a change and
/// its reversal, and another replica's last write can land in between.
fn retime(stored: Option<&Condition>, next: &mut Condition, now: Timestamp) {
    match stored {
        Some(stored) if stored.status == next.status => next
            .last_transition_time
            .clone_from(&stored.last_transition_time),
        Some(stored) if next.last_transition_time < stored.last_transition_time => {
            next.last_transition_time =
                format!("{now:.0}").max(stored.last_transition_time.clone());
        }
        _ => {}
    }
}

async fn write_degraded(
    context: &Context,
    name: &Name,
    own_failure: Option<String>,
) -> Result<(), Error> {
    let (wanted, seen) = {
        let cache = context.cache.lock();
        let Some(entry) = cache.policies.get(name) else {
            return Ok(());
        };
        let stored = entry.policy.status.condition(DEGRADED);
        let failure = entry
            .failure
            .clone()
            .or(cache.lasting_outage().map(str::to_owned))
            .or(own_failure);
        // A policy that has no status yet gets the condition with its first one.
        let unreported = stored.is_none()
            && (entry.policy.status.compliant.is_none() || entry.unwritten.is_some());
        let wanted = degraded(context, stored, failure.clone());
        if stored == Some(&wanted) || (failure.is_none() && (unreported || !cache.started)) {
            return Ok(());
        }
        (wanted, entry.policy.meta.clone())
    };
    let object = json!({
        "apiVersion": KIND.api_version(),
        "kind": KIND.to_string(),
        "metadata": {"name": name.name, "resourceVersion": seen.resource_version},
        "status": {"conditions": [wanted]},
    });
    let version = write(context, name, Verb::Apply, "plangate-degraded", object).await?;
    with_entry(context, name, |entry| {
        keep(entry, &seen, version, |stored| put(stored, wanted))
    });
    Ok(())
}

fn degraded(context: &Context, stored: Option<&Condition>, failure: Option<String>) -> Condition {
    let finding = match failure {
        Some(failure) => Finding::new(
            DEGRADED,
            true,
            "PassFailed",
            format!("{failure}; plangate keeps trying"),
        ),
        None => Finding::new(DEGRADED, false, "AsExpected", "the last pass succeeded"),
    };
    condition(stored, &finding, context.client.now())
}

fn put(status: &mut Status, condition: Condition) {
    status
        .conditions
        .retain(|other| other.r#type != condition.r#type);
    status.conditions.reserve_exact(1);
    status.conditions.push(condition);
    status.conditions.sort_by(|a, b| a.r#type.cmp(&b.r#type));
}

/// Returns the policy's new resource version.
async fn write(
    context: &Context,
    name: &Name,
    verb: Verb,
    manager: &str,
    body: Value,
) -> Result<String, Error> {
    let path = Path::one(KIND, name)
        .join("status")
        .metadata_only()
        .with("fieldManager", manager);
    let path = if verb == Verb::Apply {
        path.with("force", "true")
    } else {
        path
    };
    let answer: Value = serde_json::from_str(&context.write(verb, path, &body).await?)?;
    Ok(Meta::deserialize(&answer["metadata"])?.resource_version)
}

/// Takes what was sent for what is stored, unless the watch has shown something later. A CRD that drops plangate's
/// own status fields then causes no second write.
fn keep(entry: &mut Entry, seen: &Meta, version: String, change: impl FnOnce(&mut Status)) -> bool {
    let written = Meta {
        resource_version: version,
        ..Meta::default()
    };
    let newest =
        entry.policy.meta.uid == seen.uid && entry.policy.meta.revision() <= written.revision();
    if newest {
        entry.policy.meta.resource_version = written.resource_version;
        change(&mut entry.policy.status);
    }
    newest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conditions_time_moves_only_with_its_status_and_never_backwards() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let made = |status: bool, second| {
            condition(
                None,
                &Finding::new("Available", status, "Reason", "words"),
                at(second),
            )
        };
        for (status, second, expected) in [(true, 30, 20), (false, 30, 30), (false, 10, 40)] {
            let mut next = made(status, second);
            retime(Some(&made(true, 20)), &mut next, at(40));
            assert_eq!(next, made(status, expected));
        }
    }
}
