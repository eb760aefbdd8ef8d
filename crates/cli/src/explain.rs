//! `plangate explain`: each waiting plan as a tree of its CSVs, with their verdicts.

use std::collections::HashSet;

use plangate_api::{
    ObjectKey,
    olm::Subscription,
    status::{HoldReason, HoldStatus},
    text::list,
};
use plangate_resolver::{Action, Decision, JudgedCsv, JudgedPlan, Verdict, some_of};
use serde::Serialize;

use crate::judged::{FaultyPolicy, Question};
use crate::output::{Color, Report, Text};
use crate::snapshot::Snapshot;

/// Deeper levels of the tree are not indented further.
const DEEPEST_INDENT: usize = 16;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    plans: Vec<ExplainedPlan>,
    /// The holds that are not about a waiting plan.
    troubles: Vec<Trouble>,
    faulty_policies: Vec<FaultyPolicy>,
    /// Some Subscription's pending CSV has no plan that passes. An old plan that nobody waits on
    /// does not count.
    #[serde(skip)]
    something_waits: bool,
    #[serde(skip)]
    namespace: Option<String>,
    #[serde(skip)]
    name: Option<String>,
}

#[derive(Serialize)]
struct Trouble {
    namespace: String,
    subscription: String,
    #[serde(flatten)]
    hold: HoldStatus,
}

#[derive(Serialize)]
struct ExplainedPlan {
    namespace: String,
    name: String,
    outcome: Outcome,
    csvs: Vec<ExplainedCsv>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    Approve,
    /// It passes, but another plan is approved first.
    Pass,
    Split,
    Replan,
    Hold,
    /// Its CSVs are all there already.
    Ignore,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExplainedCsv {
    name: String,
    package: Option<String>,
    version: Option<String>,
    upgrade_from: Option<String>,
    requires: Vec<String>,
    /// `allowed`, `held` or `present`.
    verdict: &'static str,
    policy: Option<ObjectKey>,
    /// Why it waits. An allowed CSV waits too while its plan does.
    reason: Option<HoldReason>,
    message: String,
    remedy: Option<String>,
    until: Option<String>,
    /// What the checks of an allowed CSV could not look at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unchecked: Vec<String>,
    #[serde(skip)]
    children: Vec<usize>,
    #[serde(skip)]
    subscribed: bool,
}

/// With a `name`, only the plans that have it, or have a CSV, package or Subscription of that name.
pub fn explain(snapshot: &mut Snapshot, question: &Question, name: Option<&str>) -> Explanation {
    let (mut plans, mut troubles, mut something_waits) = (Vec::new(), Vec::new(), false);
    let is_asked = |names: [Option<&str>; 3]| name.is_none() || names.contains(&name);
    let faulty_policies = snapshot.judge(question, |snapshot, namespace, evaluation| {
        let decision = &evaluation.decision;
        let has_name = |c: &JudgedCsv| {
            is_asked([
                Some(&c.name),
                c.package.as_deref(),
                c.subscription.as_deref(),
            ])
        };
        let asked = |plan: &&JudgedPlan| {
            is_asked([Some(&plan.name), None, None]) || plan.csvs.iter().any(has_name)
        };
        let shown: Vec<_> = decision.plans.iter().filter(asked).collect();
        let is_shown = |s: &&Subscription| {
            shown
                .iter()
                .any(|plan| plan.csv(&s.status.current_csv).is_some())
        };
        let subscriptions = snapshot
            .inventory
            .subscriptions
            .in_namespace(namespace)
            .iter();
        something_waits |= subscriptions
            .clone()
            .filter(is_shown)
            .any(|s| evaluation.verdict_on(s).is_some());
        for s in subscriptions.filter(|s| {
            is_asked([
                Some(&s.meta.name),
                Some(&s.spec.package),
                Some(&s.status.current_csv),
            ])
        }) {
            let verdict = evaluation.verdict_on(s);
            for hold in evaluation
                .holds_on(s)
                .into_iter()
                .filter(|hold| Some(hold) != verdict.as_ref())
            {
                troubles.push(Trouble {
                    namespace: namespace.to_owned(),
                    subscription: s.meta.name.clone(),
                    hold,
                });
            }
        }
        plans.extend(shown.iter().map(|plan| ExplainedPlan {
            namespace: namespace.to_owned(),
            name: plan.name.clone(),
            outcome: outcome(decision, plan),
            csvs: plan.csvs.iter().map(|csv| explain_csv(plan, csv)).collect(),
        }));
    });
    Explanation {
        plans,
        troubles,
        faulty_policies,
        something_waits,
        namespace: question.namespace.clone(),
        name: name.map(str::to_owned),
    }
}

fn outcome(decision: &Decision, judged: &JudgedPlan) -> Outcome {
    match decision.action() {
        Some(Action::Approve { plan, .. }) if *plan == judged.name => Outcome::Approve,
        Some(Action::Split { plan, .. }) if *plan == judged.name => Outcome::Split,
        Some(Action::Replan { plan, .. }) if *plan == judged.name => Outcome::Replan,
        _ if judged.passes() => Outcome::Pass,
        _ if judged
            .csvs
            .iter()
            .all(|csv| csv.verdict == Verdict::Present) =>
        {
            Outcome::Ignore
        }
        _ => Outcome::Hold,
    }
}

fn explain_csv(plan: &JudgedPlan, csv: &JudgedCsv) -> ExplainedCsv {
    let (verdict, policy, message) = match &csv.verdict {
        Verdict::Present => (
            "present",
            None,
            format!("{} is already in the namespace", csv.name),
        ),
        Verdict::Allowed(grant) => ("allowed", Some(&grant.policy), grant.message(&csv.name)),
        Verdict::Held(hold) => ("held", hold.policy(), String::new()),
    };
    let hold = plan.why_waiting(csv);
    let said = hold.as_ref().map(|hold| csv.describe(hold));
    ExplainedCsv {
        name: csv.name.clone(),
        package: csv.package.clone(),
        version: csv.version.as_ref().map(ToString::to_string),
        upgrade_from: csv.upgrade_from.clone(),
        requires: csv
            .requires
            .iter()
            .map(|at| plan.csvs[*at].name.clone())
            .collect(),
        verdict,
        policy: policy.cloned(),
        reason: hold.map(|hold| hold.reason()),
        message: said.as_ref().map_or(message, |said| said.message.clone()),
        remedy: said.as_ref().map(|said| said.remedy.clone()),
        until: said.and_then(|said| said.until),
        unchecked: csv
            .grant()
            .map_or(Vec::new(), |grant| grant.unchecked.clone()),
        children: csv.requires.clone(),
        subscribed: csv.subscription.is_some(),
    }
}

impl ExplainedPlan {
    /// The roots, and each CSV's children. A CSV hangs under the first one that is found to require
    /// it.
    fn tree(&self) -> (Vec<usize>, Vec<Vec<usize>>) {
        let count = self.csvs.len();
        let mut is_required = vec![false; count];
        for &at in self.csvs.iter().flat_map(|csv| &csv.children) {
            is_required[at] = true;
        }
        // In a cycle every CSV is required; the one that has a Subscription is the likely start.
        let mut candidates: Vec<_> = (0..count).collect();
        candidates.sort_by_key(|at| (is_required[*at], !self.csvs[*at].subscribed));
        let (mut roots, mut children, mut placed) =
            (Vec::new(), vec![Vec::new(); count], vec![false; count]);
        for root in candidates {
            if placed[root] {
                continue;
            }
            placed[root] = true;
            roots.push(root);
            let mut pending = std::collections::VecDeque::from([root]);
            while let Some(at) = pending.pop_front() {
                for &child in &self.csvs[at].children {
                    if !placed[child] {
                        placed[child] = true;
                        children[at].push(child);
                        pending.push_back(child);
                    }
                }
            }
        }
        (roots, children)
    }

    /// `told` has the holds of the plans above, which OLM repeats in every later plan of a
    /// namespace.
    fn write<'a>(&'a self, text: &mut Text, told: &mut HashSet<(&'a str, &'a str)>) {
        let (color, outcome) = match self.outcome {
            Outcome::Approve => (Color::Green, "would be approved"),
            Outcome::Pass => (Color::Green, "passes, but a newer plan goes first"),
            Outcome::Split => (
                Color::Yellow,
                "is held, and its allowed part would be split off",
            ),
            Outcome::Replan => (
                Color::Yellow,
                "is held, and would be deleted so that OLM plans again",
            ),
            Outcome::Hold => (Color::Red, "is held"),
            Outcome::Ignore => (Color::Green, "has nothing left to install"),
        };
        text.plain(format!("InstallPlan {}/{} ", self.namespace, self.name))
            .colored(color, outcome)
            .line("");
        let (roots, children) = self.tree();
        let siblings = |all: &[usize], indent: &str| -> Vec<_> {
            all.iter()
                .rev()
                .map(|at| (*at, indent.to_owned(), all.last() == Some(at)))
                .collect()
        };
        let mut pending = siblings(&roots, "");
        while let Some((at, indent, is_last)) = pending.pop() {
            let csv = &self.csvs[at];
            let inner = format!("{indent}{}", if is_last { "   " } else { "│  " });
            text.plain(&indent)
                .plain(if is_last { "└─ " } else { "├─ " });
            let elsewhere = csv
                .children
                .iter()
                .filter(|child| !children[at].contains(child));
            let elsewhere = list(elsewhere.map(|child| &self.csvs[*child].name));
            let is_news = csv.reason.is_none() || told.insert((&self.namespace, &csv.message));
            csv.write_verdict(text, is_news);
            if is_news {
                csv.write_details(
                    text,
                    &format!(
                        "{inner}{}",
                        if children[at].is_empty() {
                            "  "
                        } else {
                            "│ "
                        }
                    ),
                    &elsewhere,
                );
            }
            let is_too_deep = inner.chars().count() > 3 * DEEPEST_INDENT;
            pending.extend(siblings(
                &children[at],
                if is_too_deep { &indent } else { &inner },
            ));
        }
    }
}

impl ExplainedCsv {
    fn write_verdict(&self, text: &mut Text, is_news: bool) {
        let above = if is_news { "" } else { ", as above" };
        text.plain(&self.name);
        if let Some(old) = &self.upgrade_from
            && self.verdict != "present"
        {
            text.plain(format!(" (upgrade from {old})"));
        }
        text.plain(": ").colored(
            if self.verdict == "held" {
                Color::Red
            } else {
                Color::Green
            },
            self.verdict,
        );
        match self.reason {
            Some(reason) if self.verdict == "held" => text.line(format!(" ({reason}){above}")),
            Some(reason) => text.line(format!(
                " by {}, but waits ({reason}){above}",
                list(&self.policy)
            )),
            None => text.line(""),
        }
    }

    /// `elsewhere` names what it requires that is not shown under it.
    fn write_details(&self, text: &mut Text, indent: &str, elsewhere: &str) {
        text.plain(indent).line(&self.message);
        if let Some(remedy) = &self.remedy {
            text.plain(indent).line(format!("remedy: {remedy}"));
        }
        if !self.unchecked.is_empty() {
            text.plain(indent)
                .line(format!("not checked: {}", some_of(&self.unchecked)));
        }
        if !elsewhere.is_empty() {
            text.plain(indent).line(format!("requires: {elsewhere}"));
        }
    }
}

impl Report for Explanation {
    fn all_is_well(&self) -> bool {
        !self.something_waits
            && self.troubles.is_empty()
            && !self.faulty_policies.iter().any(|policy| policy.invalid)
    }

    fn write(&self, text: &mut Text) {
        if self.plans.is_empty() {
            let named = self
                .name
                .as_ref()
                .map(|name| format!(" that has to do with {name}"))
                .unwrap_or_default();
            let place = self
                .namespace
                .as_ref()
                .map(|name| format!(" in namespace {name}; -A shows all"));
            text.line(format!(
                "No InstallPlan{named} waits for approval{}.",
                place.unwrap_or_default()
            ));
        }
        let mut told = HashSet::new();
        for (at, plan) in self.plans.iter().enumerate() {
            if at > 0 {
                text.line("");
            }
            plan.write(text, &mut told);
        }
        for Trouble {
            namespace,
            subscription,
            hold,
        } in &self.troubles
        {
            text.line("");
            text.plain(format!("Subscription {namespace}/{subscription}: "))
                .colored(Color::Red, hold.reason)
                .line("");
            text.line(format!("  {}", hold.message));
            text.line(format!("  remedy: {}", hold.remedy));
        }
        if !self.faulty_policies.is_empty() {
            text.line("");
        }
        for policy in &self.faulty_policies {
            policy.write(text);
        }
    }
}
