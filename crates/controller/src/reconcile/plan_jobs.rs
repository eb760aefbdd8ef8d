//! The job for what the resolver wants done to a plan, and what that rests on.
//!
//! A split takes several rounds, each on a fresh decision: create, read the source's steps, fill,
//! approve. Its name follows from its content, so after a crash the same plan is carried on with,
//! or discarded.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;
use plangate_api::plan::Plan;
use plangate_api::text::list;
use plangate_api::{Kind, ObjectKey, keys};
use plangate_policy::{Seen, Write};
use plangate_resolver::{Action, Basis, ClaimKind, Grant, JudgedCsv, UpgradeKey, Verdict, some_of};
use serde_json::{Value, json};

use super::job::{Job, Read, Sequel, Task, unconfirmed};
use super::key::{Attempt, PolicyGeneration, WriteKey, seen_version};
use super::outcome::Outcome;
use super::state::{NamespaceState, Progress};
use super::view::NamespaceView;
use crate::events::{Event, EventReason};
use crate::proof::{Rechecked, Unconfirmed};

/// A plan that is approved sooner than this after OLM made it is itself the catalog's latest word.
const FRESH_OFFER: SignedDuration = SignedDuration::from_secs(5);

/// The inspection that lets an upgrade pass is itself what calls for the approval, so a second one
/// would tell nothing new. That holds for this long.
const FRESH_FINDINGS: Duration = Duration::from_secs(5);

type Grants = [(String, Grant)];

pub(super) struct PlanJobs<'a> {
    pub view: NamespaceView<'a>,
    pub state: &'a NamespaceState,
    pub progress: &'a Progress,
    pub outcome: &'a Outcome,
}

impl PlanJobs<'_> {
    pub fn job_for(&self, action: &Action) -> Option<Job> {
        let (plan, grants): (_, &Grants) = match action {
            Action::Approve { plan, grants } | Action::Split { plan, grants, .. } => (plan, grants),
            Action::Replan { plan, .. }
            | Action::RepointSubscription { plan, .. }
            | Action::Discard { plan } => (plan, &[]),
        };
        let plan = self.view.plan(plan)?;
        let name = plan.meta.full_name();
        let (key, task) = match action {
            Action::Approve { .. } => (WriteKey::Approve(name), approval(plan, grants)),
            Action::Split { name: part, .. } => {
                (WriteKey::Split(name), self.split(plan, part, grants))
            }
            Action::Replan { why, .. } => {
                let message = format!("deleted so that OLM plans again: {why}");
                let sequel = Sequel::Replanned(Event::new(plan, EventReason::Replanned, message));
                (
                    WriteKey::DeletePlan(name),
                    Task::Write(Write::delete(plan), sequel),
                )
            }
            Action::Discard { .. } => (
                WriteKey::DeletePlan(name),
                Task::Write(Write::delete(plan), Sequel::Log),
            ),
            Action::RepointSubscription { subscription, .. } => {
                let subscription = self.view.subscription(subscription)?;
                let write = Write::patch_status(subscription, reference_to(plan));
                let subscription = subscription.meta.full_name();
                (
                    WriteKey::RepointSubscription { subscription },
                    Task::Write(write, Sequel::Log),
                )
            }
        };
        let mut attempt = Attempt {
            key,
            resource_versions: vec![plan.meta.resource_version.clone()],
            content: plan.meta.uid.clone(),
            policies: self.on_behalf_of(grants),
        };
        let task = match task {
            Task::Write(write, sequel) => {
                attempt.resource_versions.extend(seen_version(&write));
                // Even a plan that is not approved yet can make OLM prune another.
                let write = Write {
                    irreversible: true,
                    ..write
                };
                let mut write = unconfirmed(self.view, write, &attempt)?;
                self.add_facts(&mut write, action, plan, grants);
                Task::Write(write, sequel)
            }
            Task::Read(read) => Task::Read(read),
        };
        Some(Job { attempt, task })
    }

    fn on_behalf_of(&self, grants: &Grants) -> Vec<PolicyGeneration> {
        if grants.is_empty() {
            return self.outcome.claimants();
        }
        let granting = grants.iter().map(|(_, grant)| PolicyGeneration {
            policy: grant.policy.clone(),
            generation: grant.generation,
        });
        granting.collect()
    }

    fn split(&self, source: &Plan, name: &str, grants: &Grants) -> Task<Write> {
        let csvs: Vec<_> = grants.iter().map(|(csv, _)| csv.as_str()).collect();
        let Some(split) = self.view.plan(name) else {
            return Task::Write(empty_split(source, name, &csvs), Sequel::Log);
        };
        // Whatever it holds from before this reconcile is not trusted, and is written over.
        let is_filled = self.progress.filled.as_ref() == Some(&split.meta.uid);
        if is_filled && is_part_of(split, source, &csvs) {
            return approval(split, grants);
        }
        let judged = Seen::of(&source.meta);
        match &self.progress.source_status {
            Some((read, status)) if *read == judged => Task::Write(
                Write::patch_status(split, part_of(status, &csvs)),
                Sequel::Filled,
            ),
            _ => Task::Read(Read::Steps(source.meta.full_name(), judged)),
        }
    }

    /// What the action rests on beside what every irreversible write does.
    fn add_facts(&self, write: &mut Unconfirmed, action: &Action, plan: &Plan, grants: &Grants) {
        let index = self.view.index;
        let judged = self
            .outcome
            .decision
            .plans
            .iter()
            .find(|it| it.name == plan.meta.name);
        let csvs = judged.map_or(&[][..], |judged| &judged.csvs);
        if !matches!(action, Action::Approve { .. }) {
            write.rests_on_what_is_installed();
        }
        if csvs.iter().any(|csv| self.rests_on_csvs(csv)) {
            write.rests_on(Rechecked::Csvs);
        }
        // Somebody may have approved another of them.
        if self
            .view
            .plans()
            .iter()
            .filter(|it| it.awaits_approval())
            .count()
            > 1
        {
            write.rests_on(Rechecked::Plans);
        }
        // A package that has no policy here could get one from anywhere, if a template aims it.
        if grants.iter().any(|(_, grant)| grant.basis != Basis::Policy) {
            write.rests_on_lookups_of(index.policies.with_templated_namespace());
        }
        for (name, _) in grants.iter().filter(|(_, grant)| grant.digest.is_some()) {
            // Whoever releases a hold may have changed the bundle or the cluster just before.
            let was_held = judged
                .and_then(|it| it.csv(name))
                .is_some_and(|csv| self.was_held(csv));
            let slack = if was_held {
                Duration::ZERO
            } else {
                FRESH_FINDINGS
            };
            let upgrade = UpgradeKey {
                plan: plan.meta.full_name(),
                csv: name.clone(),
            };
            write.rests_on_the_inspection_of(upgrade, slack);
        }
        for (name, grant) in grants {
            let csv = judged.and_then(|it| it.csv(name));
            if let Some(package) = csv.and_then(|csv| csv.package.as_deref()) {
                write.rests_on_a_note_of(package, name);
            }
            if csv.is_some_and(|csv| csv.upgrade_from.is_some()) && grant.expedited.is_none() {
                let entry = index.policies.get(&grant.policy);
                for other in entry.into_iter().flat_map(|it| it.resolved.after()) {
                    write.rests_on_the_operator_of(index, other);
                }
            }
        }
        if self.outcome.decision.takes_a_turn && !grants.is_empty() {
            write.rests_on_every_turn();
        }
        // The catalog may have withdrawn a CSV while it waited.
        for (name, grant) in grants
            .iter()
            .filter(|(_, grant)| grant.basis == Basis::Policy)
        {
            if judged
                .and_then(|it| it.csv(name))
                .is_some_and(|csv| self.has_waited(csv))
            {
                write.rests_on_the_catalog_of(index, &grant.policy);
            }
        }
    }

    /// Whether the verdict could change with the namespace's CSVs. An upgrade that its own policy
    /// allows without a soak cannot, nor can a first install that would pass as an upgrade too,
    /// unless another plan has overtaken it.
    fn rests_on_csvs(&self, csv: &JudgedCsv) -> bool {
        let Verdict::Allowed(Grant {
            policy,
            basis: Basis::Policy,
            ..
        }) = &csv.verdict
        else {
            return true;
        };
        let claim = self.outcome.claims.iter().find(|it| it.policy == *policy);
        let Some(ClaimKind::Wants(rules)) = claim.map(|it| &it.claim_kind) else {
            return true;
        };
        let passes_as_an_upgrade = rules.upgrade_at_any_time() && self.view.index.line.is_none();
        (csv.upgrade_from.is_none() && !passes_as_an_upgrade)
            || rules.soak.is_some()
            || self.may_be_overtaken(csv)
    }

    /// Whether an approved plan has a version of the package past the one that is known to be
    /// there.
    fn may_be_overtaken(&self, csv: &JudgedCsv) -> bool {
        let csvs = &self.view.index.inventory.csvs;
        let known = self.view.namespace.zip(csv.upgrade_from.as_ref());
        let known = known.and_then(|(namespace, name)| csvs.get(namespace, name)?.bundle.version());
        let approved = self.view.plans().iter().filter(|plan| plan.approved);
        approved.flat_map(|plan| &plan.csvs).any(|other| {
            other.bundle.package() == csv.package.as_deref() && other.bundle.version() > known
        })
    }

    fn has_waited(&self, csv: &JudgedCsv) -> bool {
        self.view.now.wall.duration_since(csv.offered) > FRESH_OFFER || self.was_held(csv)
    }

    fn was_held(&self, csv: &JudgedCsv) -> bool {
        csv.package
            .as_ref()
            .is_some_and(|it| self.state.holds.has_held(it))
    }
}

/// One request sets `approved` and records why, provided that the plan is still as it was judged.
fn approval(plan: &Plan, grants: &Grants) -> Task<Write> {
    let record: BTreeMap<_, _> = grants.iter().map(|(csv, grant)| (csv, grant)).collect();
    let patch = json!({
        "metadata": {"annotations": {keys::APPROVAL: json!(record).to_string()}},
        "spec": {"approved": true},
    });
    let why = list(grants.iter().map(|(csv, grant)| {
        let mut why = format!("{} (generation {})", grant.message(csv), grant.generation);
        if !grant.unchecked.is_empty() {
            why += &format!(" without a look at {}", some_of(&grant.unchecked));
        }
        why
    }));
    let event = match plan.split_from() {
        Some(source) => {
            let message = format!("approved as the allowed part of {source}: {why}");
            Event::new(plan, EventReason::Split, message)
        }
        None => Event::new(plan, EventReason::Approved, format!("approved: {why}")),
    };
    Task::Write(Write::patch(plan, patch), Sequel::Approved(event))
}

/// It has the source's owners and generation, so that OLM cleans it up like a plan of its own.
fn empty_split(source: &Plan, name: &str, csvs: &[&str]) -> Write {
    let plan = json!({
        "metadata": {
            "annotations": {keys::SPLIT_FROM: source.meta.name},
            "ownerReferences": source.meta.owner_references,
        },
        "spec": {
            "approval": "Manual",
            "approved": false,
            "clusterServiceVersionNames": csvs,
            "generation": source.generation,
        },
    });
    Write::create(
        Kind::InstallPlan,
        ObjectKey::new(&source.meta.namespace, name),
        plan,
    )
}

/// Whether the split plan holds exactly these CSVs, each as it was judged in the source.
fn is_part_of(split: &Plan, source: &Plan, csvs: &[&str]) -> bool {
    let judged = csvs.iter().map(|name| source.csv(name));
    split.awaits_approval() && split.csvs.iter().map(Some).eq(judged)
}

/// The status of a plan that installs only these CSVs.
fn part_of(status: &Value, csvs: &[&str]) -> Value {
    let only = |list: &str, key: &str| -> Vec<&Value> {
        let entries = status[list].as_array().into_iter().flatten();
        entries
            .filter(|entry| csvs.iter().any(|csv| entry[key] == *csv))
            .collect()
    };
    json!({
        "phase": "RequiresApproval",
        "catalogSources": status["catalogSources"].as_array().cloned().unwrap_or_default(),
        "plan": only("plan", "resolving"),
        "bundleLookups": only("bundleLookups", "identifier"),
    })
}

/// The part of a Subscription's status that names its plan; OLM keeps it in two forms.
fn reference_to(plan: &Plan) -> Value {
    let (name, uid) = (&plan.meta.name, &plan.meta.uid);
    json!({
        "installPlanRef": {"name": name, "uid": uid, "resourceVersion": plan.meta.resource_version},
        "installplan": {"name": name, "uuid": uid},
        "installPlanGeneration": plan.generation,
    })
}
