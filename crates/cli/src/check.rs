//! `plangate check`: policies validated by the controller's own code, with no cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use plangate_api::status::Status;
use plangate_api::text::{list, list_some};
use plangate_policy::{PolicyInput, Problem, ResolvedPolicy, Target, Templates, Validity, cycle};
use plangate_template::{Answer, Lookups, Query};
use serde::Serialize;
use serde_json::Value;

use crate::authored::{self, Authored};
use crate::files::Source;
use crate::output::{Color, Report, Text, counted};

/// Stands for whatever a hub will put in place of a hub template, by waiting for a look-up that is
/// never answered.
const FROM_HUB: &str = "{{ lookupClusterClaim `hub` }}";

#[derive(Serialize)]
pub struct Checked {
    policies: Vec<CheckedPolicy>,
}

#[derive(Serialize)]
struct CheckedPolicy {
    file: String,
    policy: String,
    /// False when a template needs a cluster, so that it could only be parsed.
    evaluated: bool,
    problems: Vec<Problem>,
    #[serde(skip)]
    resolved: Option<ResolvedPolicy>,
}

struct NoCluster;

impl Lookups for NoCluster {
    fn get(&self, _: &Query) -> Answer {
        Answer::Pending
    }
}

/// Reads a policy as the controller would, up to the first look-up of each template.
pub fn read_alone(policy: &plangate_api::Policy) -> ResolvedPolicy {
    plangate_policy::resolve(
        policy,
        Templates::Render(&(Arc::new(NoCluster) as Arc<dyn Lookups>)),
        None,
    )
}

pub fn check(sources: &[Source]) -> Checked {
    let mut policies = Vec::new();
    for source in sources {
        policies.extend(
            source
                .objects
                .iter()
                .flat_map(authored::find)
                .map(|found| check_one(&source.name, found)),
        );
    }
    add_overlaps(&mut policies);
    add_cycles(&mut policies);
    Checked { policies }
}

fn check_one(file: &str, mut found: Authored) -> CheckedPolicy {
    let name = found.name();
    if found.through_hub {
        stand_in_for_hub(&mut found.object);
    }
    let mut problems = authored::envelope_problems(&found.object);
    let resolved = match found.read() {
        Ok(policy) => Some(read_alone(&policy)),
        Err(error) if problems.is_empty() => {
            problems.push(Problem::new("metadata", error.root_cause().to_string()));
            None
        }
        Err(_) => None,
    };
    let state = resolved.as_ref().map(|resolved| &resolved.validity);
    if let Some(Validity::Invalid(wrong)) = state {
        problems.extend(wrong.iter().cloned());
    }
    let all = problems.len();
    problems.retain(|problem| !problem.message.contains(FROM_HUB));
    CheckedPolicy {
        file: file.to_owned(),
        policy: if name.name.is_empty() {
            "(no name)".into()
        } else {
            name.to_string()
        },
        evaluated: problems.len() == all && !matches!(state, Some(Validity::Pending(_))),
        problems,
        resolved,
    }
}

fn stand_in_for_hub(value: &mut Value) {
    match value {
        Value::String(text) => {
            while let Some((before, after)) = text.split_once("{{hub").and_then(|(before, rest)| {
                let (_, after) = rest.split_once("hub}}")?;
                Some((before, after))
            }) {
                *text = [before, FROM_HUB, after].concat();
            }
        }
        Value::Array(items) => {
            for item in items {
                stand_in_for_hub(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                stand_in_for_hub(field);
            }
        }
        _ => {}
    }
}

/// The same policy in two files, as in the overlays of two clusters, is one policy.
fn add_overlaps(policies: &mut [CheckedPolicy]) {
    let mut by_operator = BTreeMap::<_, Vec<usize>>::new();
    for (at, policy) in policies.iter().enumerate() {
        if let Some(resolved) = &policy.resolved
            && resolved.enforced
            && resolved.namespace != Target::Unresolved
            && let Some(package) = resolved.package.named()
        {
            let namespace = resolved.namespace.named().map(str::to_owned);
            let operator = (package.to_owned(), namespace);
            by_operator.entry(operator).or_default().push(at);
        }
    }
    for ((package, namespace), group) in by_operator {
        for &at in &group {
            let others = group
                .iter()
                .map(|other| &policies[*other])
                .filter(|other| other.policy != policies[at].policy);
            let others = list(
                others
                    .take(8)
                    .map(|other| format!("{} ({})", other.policy, other.file)),
            );
            if !others.is_empty() {
                let place = namespace.as_deref().unwrap_or("its default namespace");
                let message = format!(
                    "{package} in {place} is also enforced by {others}; an operator can have one"
                );
                policies[at]
                    .problems
                    .push(Problem::new("spec.subscription", message));
            }
        }
    }
}

/// A name that the files lack may be on the cluster, but a cycle among them is certain.
fn add_cycles(policies: &mut [CheckedPolicy]) {
    let (status, mut directory) = (&Status::default(), HashMap::new());
    for CheckedPolicy { resolved, .. } in policies.iter() {
        if let Some(resolved) = resolved {
            directory.insert(&resolved.name, PolicyInput { resolved, status });
        }
    }
    let cycle_of = |policy: &CheckedPolicy| cycle(&directory, &policy.resolved.as_ref()?.name);
    let cycles: Vec<_> = policies.iter().map(cycle_of).collect();
    for (policy, path) in policies.iter_mut().zip(cycles) {
        if let Some(path) = path {
            let message = format!("makes a cycle: {}", list_some(path.iter(), 8));
            policy.problems.push(Problem::new("spec.after", message));
        }
    }
}

impl Report for Checked {
    fn all_is_well(&self) -> bool {
        self.policies
            .iter()
            .all(|policy| policy.problems.is_empty())
    }

    fn write(&self, text: &mut Text) {
        let (mut invalid, mut parsed_only) = (0, 0);
        for CheckedPolicy {
            file,
            policy,
            evaluated,
            problems,
            ..
        } in &self.policies
        {
            for problem in problems {
                text.plain(format!("{file}: {policy}: "))
                    .colored(Color::Red, &problem.field);
                text.line(format!(": {}", problem.message));
            }
            if !problems.is_empty() {
                invalid += 1;
            } else if !evaluated {
                parsed_only += 1;
                text.plain(format!("{file}: {policy}: "))
                    .colored(Color::Yellow, "not evaluated");
                text.line(": its templates parse, but need a cluster");
            }
        }
        let (all, valid) = (
            self.policies.len(),
            self.policies.len() - invalid - parsed_only,
        );
        let all = counted(all, "policy", "policies");
        text.line(format!(
            "{all}: {valid} valid, {invalid} invalid, {parsed_only} not evaluated"
        ));
    }
}
