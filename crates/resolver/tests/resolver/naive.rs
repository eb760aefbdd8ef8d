//! The approval rule, stated again as slowly and plainly as possible. It shares no code with the
//! resolver, and works on the model, never on OLM's objects.

use plangate_api::spec::{Dependencies, Neighbors};

use crate::model::{Fault, Need, Operator, Policy, Release, Subscriber, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Held,
    Allowed,
    Present,
}

/// The rule lets a requirement count "through others" without saying which. The resolver must lie
/// between the readings.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// Only through operators that are themselves allowed as dependencies of the same policy.
    Narrow,
    /// Through any operator at all.
    Wide,
}

fn is_subscribed(operator: &Operator) -> bool {
    operator.subscriber != Subscriber::Nobody
}

fn is_upgrade(operator: &Operator) -> bool {
    // On purpose, a CSV that no Subscription tracks counts as installed too.
    let before = if is_subscribed(operator) {
        operator.installed.as_ref()
    } else {
        existing(operator)
    };
    before
        .zip(operator.planned.as_ref())
        .is_some_and(|(installed, planned)| installed.version != planned.version)
}

pub fn existing(operator: &Operator) -> Option<&Release> {
    operator
        .installed
        .as_ref()
        .filter(|_| !operator.csv_deleted)
}

fn governing(operator: &Operator) -> Option<&Terms> {
    let astray = [
        Fault::TwoSubscriptions,
        Fault::LabelStripped,
        Fault::LabelForged,
        Fault::ChannelDrifted,
    ];
    match &operator.policies[..] {
        [Policy::MustHave(terms)]
            if is_subscribed(operator) && !astray.iter().any(|f| operator.has(*f)) =>
        {
            Some(terms)
        }
        _ => None,
    }
}

fn would_upgrade(terms: &Terms) -> bool {
    !terms.no_upgrades && terms.old_enough != Some(false) && terms.window_open != Some(false)
}

pub fn restricts(policy: &Policy) -> bool {
    let Policy::MustHave(terms) = policy else {
        return true;
    };
    terms.up_to.is_some()
        || terms.no_upgrades
        || terms.old_enough.is_some()
        || terms.window_open.is_some()
        || terms.dependencies == Dependencies::None
}

/// Whether the operator's own policy allows its planned CSV.
pub fn claimant_allows(operator: &Operator) -> bool {
    let version = operator.planned.as_ref().unwrap().version;
    governing(operator).is_some_and(|terms| {
        terms.up_to.is_none_or(|highest| version <= highest)
            && (!is_upgrade(operator) || would_upgrade(terms))
    })
}

/// Rows 1 to 5 of the table in docs/approval.md, which look at one operator only.
fn by_itself(operator: &Operator) -> Option<Outcome> {
    let planned = operator.planned.as_ref()?;
    let subscribed = is_subscribed(operator);
    let stale = [
        Fault::WantsAnotherCsv,
        Fault::WantsAnotherCatalog,
        Fault::JustRetargeted,
    ];
    if operator.has(Fault::Unreadable)
        || (subscribed && operator.has(Fault::TwoSubscriptions))
        || operator.policies.len() > 1
        || (subscribed && operator.plan_subscribes)
    {
        Some(Outcome::Held)
    } else if subscribed
        && existing(operator).is_some_and(|release| release.version == planned.version)
    {
        Some(Outcome::Present)
    } else if if subscribed {
        stale.iter().any(|fault| operator.has(*fault))
    } else {
        !operator.plan_subscribes
    } {
        Some(Outcome::Held)
    } else if !operator.policies.is_empty() {
        Some(if claimant_allows(operator) {
            Outcome::Allowed
        } else {
            Outcome::Held
        })
    } else {
        None
    }
}

/// Whether that release of `provider` passes the test; `None` where nobody can tell.
pub fn meets(need: &Need, provider: &Operator, release: &Release) -> Option<bool> {
    let package = &provider.package;
    match need {
        Need::Versions(name, versions) => {
            Some(name == package && versions.contains(&release.version))
        }
        Need::Api(name) | Need::Label(name) => Some(name == package),
        Need::Either(one, other) => Some(one == package || other == package),
        Need::Not(name) => Some(name != package),
        Need::Cel => None,
    }
}

/// An operator with one of its releases.
type Node<'a> = (&'a Operator, &'a Release);

fn requires((parent, release): Node, (child, child_release): Node) -> bool {
    let brings_in = |need: &Need| {
        !matches!(need, Need::Not(_)) && meets(need, child, child_release) == Some(true)
    };
    release.needs.iter().any(brings_in)
        || (is_subscribed(parent) && child.subscriber == Subscriber::Suite(parent.package.clone()))
}

fn may_be_dependency(operator: &Operator) -> bool {
    // A Subscription that names a policy counts as having been claimed.
    let is_marked = is_subscribed(operator) && operator.has(Fault::LabelForged);
    operator.policies.is_empty()
        && !is_marked
        && !matches!(
            operator.subscriber,
            Subscriber::Manual | Subscriber::Automatic
        )
}

/// Vetoes on packages that nobody subscribes to are all that keeps OLM from approving by itself.
fn only_vetoes_restrict(all: &[Operator]) -> bool {
    let is_plain_veto = |operator: &Operator, policy: &Policy| {
        matches!(policy, Policy::MustNotHave)
            || (matches!(policy, Policy::Invalid) && !is_subscribed(operator))
    };
    let restricting = || {
        all.iter().flat_map(|o| {
            o.policies
                .iter()
                .filter(|p| restricts(p))
                .map(move |p| (o, p))
        })
    };
    restricting().next().is_some()
        && restricting().all(|(operator, policy)| is_plain_veto(operator, policy))
        && all
            .iter()
            .all(|operator| operator.subscriber != Subscriber::Manual)
}

fn is_planned((operator, release): Node) -> bool {
    operator
        .planned
        .as_ref()
        .is_some_and(|planned| std::ptr::eq(planned, release))
}

/// Everything that `root` requires, directly or through the nodes that `passes` lets through.
fn reach<'a>(nodes: &[Node<'a>], root: Node<'a>, passes: impl Fn(Node) -> bool) -> Vec<Node<'a>> {
    let mut found: Vec<Node> = Vec::new();
    for _ in nodes {
        let parents: Vec<_> = found
            .iter()
            .copied()
            .filter(|node| passes(*node))
            .chain([root])
            .collect();
        found = nodes
            .iter()
            .copied()
            .filter(|node| parents.iter().any(|parent| requires(*parent, *node)))
            .collect();
    }
    found
}

/// The outcome for an operator that is in the plan.
pub fn outcome(all: &[Operator], operator: &Operator, reading: Reading) -> Outcome {
    if let Some(outcome) = by_itself(operator) {
        return outcome;
    }
    let wide = reading == Reading::Wide;
    let nodes: Vec<Node> = all
        .iter()
        .flat_map(|o| o.planned.iter().chain(existing(o)).map(move |r| (o, r)))
        .collect();
    let any_restricts = all
        .iter()
        .flat_map(|operator| &operator.policies)
        .any(restricts);
    let left_pinned = |o: &Operator| {
        o.subscriber == Subscriber::Manual && o.policies.is_empty() && o.has(Fault::LabelForged)
    };
    let invites = |terms: &Terms| {
        terms.neighbors == Neighbors::AllowAutomatic
            || !(any_restricts || all.iter().any(left_pinned))
    };
    let is_neighbor = |operator: &Operator| {
        by_itself(operator).is_none()
            && is_subscribed(operator)
            && operator.subscriber != Subscriber::Manual
            && (all.iter().filter_map(governing).any(invites) || only_vetoes_restrict(all))
    };

    let brings_in = |root: Node| {
        let Some(terms) = governing(root.0) else {
            // A neighbor has no policy of its own that could say `dependencies: None`.
            let reached = || reach(&nodes, root, |_| true);
            return wide
                && is_planned(root)
                && is_neighbor(root.0)
                && reached().into_iter().any(|n| is(n, operator));
        };
        let follows = terms.dependencies == Dependencies::Follow && would_upgrade(terms);
        let carried = is_planned(root) && (is_upgrade(root.0) || would_upgrade(terms));
        let is_named = |operator: &Operator| {
            terms.any_part || !matches!(operator.subscriber, Subscriber::Suite(_))
        };
        let fits = |operator: &Operator| {
            is_named(operator) && (carried || !is_upgrade(operator) || follows)
        };
        let narrow = |node: Node| {
            may_be_dependency(node.0)
                && node.0.fault.is_none()
                && is_planned(node)
                && by_itself(node.0).is_none()
                && fits(node.0)
        };
        let counts = match (is_planned(root), wide) {
            (true, _) => by_itself(root.0) == Some(Outcome::Allowed),
            (false, true) => true,
            // On purpose, an operator at a version that its policy refuses earns nothing for its
            // dependencies.
            (false, false) => {
                root.0.planned.is_none()
                    && terms.up_to.is_none_or(|highest| root.1.version <= highest)
            }
        };
        let reaches = |from: Node| {
            reach(&nodes, from, |n| wide || narrow(n))
                .into_iter()
                .any(|n| is(n, operator))
        };
        // A dependency that is allowed is itself an allowed CSV of the plan, and so brings in what
        // it requires.
        let carries = |node: Node| {
            is_planned(node)
                && may_be_dependency(node.0)
                && by_itself(node.0).is_none()
                && fits(node.0)
                && (!is_upgrade(operator) || would_upgrade(terms) || (wide && carried))
                && is_named(operator)
                && reaches(node)
        };
        counts
            && terms.dependencies != Dependencies::None
            && ((fits(operator) && reaches(root))
                || reach(&nodes, root, |n| wide || narrow(n))
                    .into_iter()
                    .any(carries))
    };
    let is_dependency = may_be_dependency(operator) && nodes.iter().copied().any(brings_in);
    let is_required = || {
        nodes.iter().any(|parent| {
            nodes
                .iter()
                .any(|n| is(*n, operator) && requires(*parent, *n))
        })
    };
    let olm_would_add =
        wide && only_vetoes_restrict(all) && !is_subscribed(operator) && is_required();
    if is_dependency || olm_would_add || is_neighbor(operator) {
        Outcome::Allowed
    } else {
        Outcome::Held
    }
}

fn is(node: Node, operator: &Operator) -> bool {
    is_planned(node) && node.0.package == operator.package
}
