//! Finds the webhooks that come, go or intercept more.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::content::{Webhook, WebhookId, WebhookRule, Word};

#[derive(Debug, Serialize)]
pub struct WebhookChange {
    #[serde(flatten)]
    pub webhook: WebhookId,
    pub event: WebhookEvent,
    /// What it newly intercepts.
    pub rules: Vec<WebhookRule>,
    /// The CRDs that it newly converts.
    pub converts: Vec<Word>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum WebhookEvent {
    Added,
    RulesAdded,
    /// Its `failurePolicy` went from `Ignore` to `Fail`.
    FailsClosed,
    /// Its `objectSelector` may select more.
    SelectorChanged,
    Removed,
}

impl WebhookChange {
    pub fn needs_review(&self) -> bool {
        self.event != WebhookEvent::Removed
    }

    fn new(id: &WebhookId, event: WebhookEvent) -> Self {
        Self {
            webhook: id.clone(),
            event,
            rules: Vec::new(),
            converts: Vec::new(),
        }
    }

    /// With what `new` does and `old` does not.
    fn widening(id: &WebhookId, event: WebhookEvent, old: &Webhook, new: &Webhook) -> Self {
        Self {
            rules: added_rules(old, new),
            converts: new.converts.difference(&old.converts).cloned().collect(),
            ..Self::new(id, event)
        }
    }
}

pub fn compare(
    old: &BTreeMap<WebhookId, Webhook>,
    new: &BTreeMap<WebhookId, Webhook>,
) -> Vec<WebhookChange> {
    let mut changes = Vec::new();
    for (id, after) in new {
        let Some(before) = old.get(id) else {
            let nothing = Webhook::default();
            changes.push(WebhookChange::widening(
                id,
                WebhookEvent::Added,
                &nothing,
                after,
            ));
            continue;
        };
        let widening = WebhookChange::widening(id, WebhookEvent::RulesAdded, before, after);
        if !widening.rules.is_empty() || !widening.converts.is_empty() {
            changes.push(widening);
        }
        if after.fails_closed && !before.fails_closed {
            changes.push(WebhookChange::new(id, WebhookEvent::FailsClosed));
        }
        if !after.selector.is_within(&before.selector) {
            changes.push(WebhookChange::new(id, WebhookEvent::SelectorChanged));
        }
    }
    for id in old.keys().filter(|id| !new.contains_key(id)) {
        changes.push(WebhookChange::new(id, WebhookEvent::Removed));
    }
    changes
}

fn added_rules(old: &Webhook, new: &Webhook) -> Vec<WebhookRule> {
    let mut before = HashSet::new();
    for rule in &old.rules {
        before.insert((&*rule.group, split(&rule.resource), &*rule.operation));
    }
    let was_intercepted = |rule: &WebhookRule| {
        let (resource, subresource) = split(&rule.resource);
        for resource in [
            (resource, subresource),
            (resource, "*"),
            ("*", subresource),
            ("*", "*"),
        ] {
            for group in [&rule.group, "*"] {
                for operation in [&rule.operation, "*"] {
                    if before.contains(&(group, resource, operation)) {
                        return true;
                    }
                }
            }
        }
        false
    };
    new.rules
        .iter()
        .filter(|rule| !was_intercepted(rule))
        .cloned()
        .collect()
}

/// Unlike in RBAC, each half has its own wildcard, and a bare `*` matches no subresource.
fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}
