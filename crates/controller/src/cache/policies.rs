//! Keeps the policies current, each with what it means and what is still to be written of its status.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use plangate_api::{Kind, Meta, Name, Policy, marks, status::Status};
use plangate_policy::{Aim, Assessment, Problem, Reading, State, Templates, read, report};
use plangate_resolver::{RemovedClaim, VETO_OUTLIVES_POLICY};

use super::Cache;
use crate::{backoff::Backoff, context::Context, offers, reflector::Change};

/// A status waits this long for further changes, so that one write carries several.
const SETTLING: Duration = Duration::from_millis(100);
/// The hub keeps ten records, so older ones that cannot be sent are not missed.
const UNSENT_RECORDS: usize = 32;

pub(crate) struct Entry {
    /// As stored.
    pub policy: Policy,
    /// Located.
    pub reading: Reading,
    /// For a policy that states no namespace.
    unlocated: Option<Box<Reading>>,
    /// The status to write, until it is written.
    pub unwritten: Option<Box<Status>>,
    /// Compliance records to send, oldest first.
    pub unsent: VecDeque<(Timestamp, String)>,
    last_record: Timestamp,
    /// Why the last pass failed for this policy.
    pub failure: Option<String>,
    pub report_backoff: Backoff,
    pub report_not_before: Option<tokio::time::Instant>,
}

impl Entry {
    pub fn home(&self) -> &str {
        self.reading.namespace.known().unwrap_or_default()
    }

    /// The newest status, written or not.
    pub fn status(&self) -> &Status {
        self.unwritten.as_deref().unwrap_or(&self.policy.status)
    }

    /// Whether a stored policy with this metadata means the same.
    pub fn is_current_with(&self, meta: &Meta) -> bool {
        let known = &self.policy.meta;
        let same_annotation = |key| known.annotations.get(key) == meta.annotations.get(key);
        known.uid == meta.uid
            && known.generation == meta.generation
            && [marks::SPEC, marks::DISABLE_TEMPLATES]
                .into_iter()
                .all(same_annotation)
    }

    /// Takes an assessment into the status, and asks for it to be written if that changes anything.
    pub fn record(&mut self, context: &Context, assessment: &Assessment) {
        // The hub merges equal records that are less than 5 µs apart, and orders them by time.
        let newest = self
            .status()
            .history
            .first()
            .and_then(|record| record.last_timestamp.parse().ok());
        let earliest = self
            .last_record
            .max(newest.unwrap_or_default())
            .checked_add(SignedDuration::from_micros(10));
        let now = context.client.now().max(earliest.unwrap_or_default());
        let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
        let Some(report) = report(
            self.status(),
            assessment,
            now,
            context.options.history_length,
        ) else {
            return;
        };
        self.unwritten = Some(Box::new(report.status));
        if let Some(message) = report
            .record
            .filter(|_| !self.policy.meta.owner_references.is_empty())
        {
            self.unsent.push_back((now, message));
            self.unsent
                .drain(..self.unsent.len().saturating_sub(UNSENT_RECORDS));
        }
        self.last_record = now;
        context
            .reports
            .push_after(self.reading.name.clone(), SETTLING);
    }

    pub fn set_failure(&mut self, context: &Context, failure: Option<String>) {
        if self.failure != failure {
            self.failure = failure;
            context
                .reports
                .push_after(self.reading.name.clone(), SETTLING);
        }
    }

    pub(super) fn forget_unwritten(&mut self) {
        (self.unwritten, self.failure) = (None, None);
        self.unsent.clear();
    }

    /// Takes in a stored state that means the same. Returns whether somebody else has changed the status.
    fn update_status(&mut self, policy: Policy) -> bool {
        // The hub removes the verdict to ask for a new record.
        let reset = self.policy.status.compliant.is_some() && policy.status.compliant.is_none();
        if let Some(unwritten) = self.unwritten.as_mut().filter(|_| reset) {
            unwritten.compliant = None;
        }
        let changed = reset || (self.unwritten.is_none() && self.policy.status != policy.status);
        self.policy = policy;
        changed
    }
}

impl Cache {
    pub fn observe_policy(&mut self, context: &Context, change: Change<Policy>) {
        const KIND: Kind = Kind::OperatorPolicy;
        match change {
            Change::Listed(policies, revision) => {
                let listed: HashSet<_> = policies
                    .iter()
                    .map(|policy| policy.meta.full_name())
                    .collect();
                let gone: Vec<_> = self
                    .policies
                    .keys()
                    .filter(|name| !listed.contains(name))
                    .cloned()
                    .collect();
                gone.iter()
                    .for_each(|name| self.remove_policy(context, name));
                // A restored etcd has lower versions, so they are not compared.
                policies
                    .into_iter()
                    .for_each(|policy| self.store_policy(context, policy));
                self.start_over(KIND, revision);
                self.policies_listed = Some(tokio::time::Instant::now());
                context.listed.notify_one();
            }
            Change::Applied(policy) => {
                self.advance(KIND, policy.meta.revision());
                // The answer to a status write can be ahead of the watch.
                let known = self
                    .policies
                    .get(&policy.meta.full_name())
                    .map(|entry| &entry.policy.meta);
                if known.is_none_or(|known| {
                    known.uid != policy.meta.uid || known.revision() <= policy.meta.revision()
                }) {
                    self.store_policy(context, policy);
                }
            }
            Change::Deleted(policy) => {
                self.advance(KIND, policy.meta.revision());
                self.remove_policy(context, &policy.meta.full_name());
            }
            Change::Broken(error) => self.set_health(context, KIND, Some(&error)),
            Change::Resumed => self.set_health(context, KIND, None),
        }
        context.freshness.policies_changed();
    }

    fn store_policy(&mut self, context: &Context, mut policy: Policy) {
        let name = policy.meta.full_name();
        if let Some(entry) = self
            .policies
            .get_mut(&name)
            .filter(|entry| entry.policy.meta.uid == policy.meta.uid)
        {
            let (known, revision) = (entry.policy.meta.revision(), policy.meta.revision());
            // The spec is compared too, since another CRD can drop fields without a new generation or version.
            let same = entry.is_current_with(&policy.meta) && entry.policy.spec == policy.spec;
            if revision == known && same {
                return;
            }
            if revision == known {
                policy.status = entry.policy.status.clone();
            }
            if entry.update_status(policy) || !same {
                context.passes.push(entry.home().to_owned());
                context.reports.push_after(name.clone(), SETTLING);
            }
            if !same {
                let reading = first_reading(context, &entry.policy, Some(&entry.reading));
                self.set_reading(context, reading);
            }
            return;
        }
        self.remove_policy(context, &name);
        let reading = first_reading(context, &policy, None);
        let entry = Entry {
            policy,
            reading: reading.clone(),
            unlocated: None,
            unwritten: None,
            unsent: VecDeque::new(),
            last_record: Timestamp::UNIX_EPOCH,
            failure: None,
            report_backoff: Backoff::default(),
            report_not_before: None,
        };
        if self.lasting_outage().is_some() {
            context.reports.push(name.clone());
        }
        self.policies.insert(name, Box::new(entry));
        self.place(context, reading, true);
    }

    fn remove_policy(&mut self, context: &Context, name: &Name) {
        let Some(entry) = self.policies.remove(name) else {
            return;
        };
        self.unindex(context, &entry.reading);
        self.note_removal(context, &entry.reading);
        context.lookups.retain(name, &[]);
    }

    pub fn set_reading(&mut self, context: &Context, reading: Reading) {
        self.place(context, reading, false);
    }

    /// Finds the namespace again for a policy that takes it from the catalog.
    pub fn relocate(&mut self, context: &Context, name: &Name) {
        if let Some(reading) = self
            .policies
            .get(name)
            .and_then(|entry| entry.unlocated.as_deref())
            .cloned()
        {
            self.set_reading(context, reading);
        }
    }

    fn place(&mut self, context: &Context, reading: Reading, new: bool) {
        let Some(entry) = self.policies.get_mut(&reading.name) else {
            return;
        };
        let located = reading.locate(
            entry.status(),
            &self.offers,
            context.options.default_namespace.as_deref(),
        );
        entry.unlocated = (reading.namespace == Aim::Unstated).then(|| Box::new(reading));
        if !new && located == entry.reading {
            return;
        }
        let old = std::mem::replace(&mut entry.reading, located.clone());
        if !new {
            self.unindex(context, &old);
        }
        if old.exact_claim() != located.exact_claim() && !new {
            self.note_removal(context, &old);
        }
        if let Some((namespace, package)) = located.exact_claim()
            && let Some(removed) = self.removed_claims.get_mut(namespace)
        {
            removed.retain(|claim| claim.policy != located.name || claim.package != package);
        }
        let home = located.namespace.known().unwrap_or_default();
        self.homes
            .entry(home.to_owned())
            .or_default()
            .insert(located.name.clone());
        if let Some(package) = located.package.known() {
            self.by_package
                .entry(package.to_owned())
                .or_default()
                .insert(located.name.clone());
        }
        self.touch(context, &located);
    }

    /// The policy, which is no longer indexed, has stopped making this claim.
    fn note_removal(&mut self, context: &Context, reading: &Reading) {
        let Some((namespace, package)) = reading.exact_claim() else {
            return;
        };
        let others = self
            .homes
            .get(namespace)
            .into_iter()
            .flatten()
            .filter_map(|name| self.policies.get(name));
        let overlapped = others
            .into_iter()
            .any(|other| other.reading.exact_claim() == reading.exact_claim());
        let mut subscriptions = self.inventory.subscriptions.in_namespace(namespace).iter();
        let was_marked =
            subscriptions.any(|s| s.spec.package == package && s.was_claimed() && s.is_manual());
        let now = context.client.now();
        self.removed_claims.retain(|_, claims| {
            claims.retain(|claim| claim.until > now);
            !claims.is_empty()
        });
        self.removed_claims
            .entry(namespace.to_owned())
            .or_default()
            .push(RemovedClaim {
                policy: reading.name.clone(),
                package: package.to_owned(),
                until: now.checked_add(VETO_OUTLIVES_POLICY).unwrap_or(now),
                restricted: reading.restricts(),
                overlapped,
                was_marked,
            });
    }

    fn unindex(&mut self, context: &Context, reading: &Reading) {
        fn unlist(index: &mut HashMap<String, BTreeSet<Name>>, key: Option<&str>, name: &Name) {
            let key = key.unwrap_or_default();
            if index
                .get_mut(key)
                .is_some_and(|names| names.remove(name) && names.is_empty())
            {
                index.remove(key);
            }
        }
        unlist(&mut self.homes, reading.namespace.known(), &reading.name);
        unlist(&mut self.by_package, reading.package.known(), &reading.name);
        self.touch(context, reading);
    }

    /// Asks for what follows from a policy starting or ceasing to mean this.
    fn touch(&self, context: &Context, reading: &Reading) {
        context
            .passes
            .push(reading.namespace.known().unwrap_or_default().to_owned());
        if self.started && reading.namespace.known().is_none() && reading.package != Aim::Unstated {
            self.decide_everywhere(context);
        }
        reading
            .offer_key
            .iter()
            .for_each(|key| offers::reconsider(context, key));
    }
}

/// What a policy means before its templates are rendered. Until then it blocks whatever it could turn out to claim.
fn first_reading(context: &Context, policy: &Policy, previous: Option<&Reading>) -> Reading {
    let mut reading = read(policy, Templates::Defer, previous);
    if !context.options.in_scope(&reading.name) {
        let namespaces = context.options.policy_namespaces.join(", ");
        let message = format!(
            "plangate ignores this policy: it was started with --policy-namespaces {namespaces}"
        );
        reading = reading.disregarded(Problem::new("metadata.namespace", message));
    }
    if reading.templated {
        reading.state = State::Pending("its templates");
        context.renders.push(reading.name.clone());
    } else {
        context.lookups.retain(&reading.name, &[]);
    }
    reading
}
