//! Who requires whom, among a plan's CSVs and the installed ones. A plan states no edges itself.

use std::{cell::OnceCell, collections::HashMap, ops::Range};

use plangate_api::{
    bundle::{Bundle, Requirement},
    plan::Plan,
};

use crate::index::PackageIndex;

pub(crate) struct Node<'a> {
    pub name: &'a str,
    pub bundle: &'a Bundle,
    links: OnceCell<Links>,
}

#[derive(Default)]
struct Links {
    /// The nodes that this one brings in.
    edges: Vec<usize>,
    /// Those of them that it only owns, and does not require.
    owned: Vec<usize>,
    /// For each requirement, the range of `satisfiers` that provably meets it.
    needs: Vec<Range<usize>>,
    satisfiers: Vec<usize>,
}

/// The plan's CSVs come first, in the plan's order; then the installed ones.
pub(crate) struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    pub planned: usize,
    by_package: HashMap<&'a str, Vec<usize>>,
    by_api: HashMap<&'a str, Vec<usize>>,
    /// By package: the packages whose Subscriptions its Subscription or CSV owns.
    owned: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Graph<'a> {
    pub fn new(index: &PackageIndex<'a>, plan: &'a Plan) -> Self {
        let replaced: Vec<_> = index
            .csvs
            .iter()
            .map(|csv| csv.replaces.as_str())
            .filter(|name| !name.is_empty())
            .collect();
        let installed = index
            .csvs
            .iter()
            .filter(|csv| !csv.meta.is_deleting() && !replaced.contains(&csv.meta.name.as_str()));
        let nodes: Vec<_> = (plan.csvs.iter().map(|csv| (&csv.name, &csv.bundle)))
            .chain(installed.map(|csv| (&csv.meta.name, &csv.bundle)))
            .map(|(name, bundle)| Node {
                name,
                bundle,
                links: OnceCell::new(),
            })
            .collect();
        let (mut by_package, mut by_api) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, node) in nodes.iter().enumerate() {
            if let Some(package) = node.bundle.package() {
                by_package.entry(package).or_default().push(at);
            }
            for api in &node.bundle.apis {
                by_api.entry(api.as_str()).or_default().push(at);
            }
        }
        Self {
            nodes,
            planned: plan.csvs.len(),
            by_package,
            by_api,
            owned: owned_packages(index),
        }
    }

    pub fn installed(&self) -> Range<usize> {
        self.planned..self.nodes.len()
    }

    pub fn package(&self, node: usize) -> Option<&'a str> {
        self.nodes[node].bundle.package()
    }

    /// The nodes of the same package, itself included.
    pub fn versions_of(&self, node: usize) -> &[usize] {
        self.package(node)
            .map_or(&[], |package| listed(&self.by_package, package))
    }

    pub fn providers(&self, api: &str) -> &[usize] {
        listed(&self.by_api, api)
    }

    /// The nodes that `node` requires, in order.
    pub fn edges(&self, node: usize) -> &[usize] {
        &self.links(node).edges
    }

    /// Whether that edge rests on an `ownerReference` alone, which anyone who writes a Subscription
    /// can set.
    pub fn only_owns(&self, node: usize, other: usize) -> bool {
        self.links(node).owned.contains(&other)
    }

    /// Each requirement of `node`, with the nodes that can be shown to meet it.
    pub fn needs(&self, node: usize) -> impl Iterator<Item = (&'a Requirement, &[usize])> {
        let links = self.links(node);
        self.nodes[node].bundle.requires.iter().zip(
            links
                .needs
                .iter()
                .map(|need| &links.satisfiers[need.clone()]),
        )
    }

    fn links(&self, node: usize) -> &Links {
        self.nodes[node].links.get_or_init(|| {
            let mut links = Links::default();
            for requirement in &self.nodes[node].bundle.requires {
                let start = links.satisfiers.len();
                match requirement {
                    Requirement::Package { name, range, .. } => {
                        let in_range = |at: &&usize| {
                            self.nodes[**at]
                                .bundle
                                .version()
                                .is_some_and(|v| range.contains(v))
                        };
                        links
                            .satisfiers
                            .extend(listed(&self.by_package, name).iter().filter(in_range));
                        links.edges.extend(&links.satisfiers[start..]);
                    }
                    Requirement::Api(api) => {
                        links.satisfiers.extend(self.providers(api));
                        links.edges.extend(&links.satisfiers[start..]);
                    }
                    _ => {
                        for (at, other) in self.nodes.iter().enumerate() {
                            if meets(requirement, other.bundle) == Some(true) {
                                links.satisfiers.push(at);
                            }
                            if brings_in(requirement, other.bundle) {
                                links.edges.push(at);
                            }
                        }
                    }
                }
                links.needs.push(start..links.satisfiers.len());
            }
            let owned = self
                .package(node)
                .and_then(|package| self.owned.get(package));
            let owned = owned
                .into_iter()
                .flatten()
                .flat_map(|package| listed(&self.by_package, package));
            links.owned = owned
                .copied()
                .filter(|at| !links.edges.contains(at))
                .collect();
            links.edges.extend(&links.owned);
            let own = self.versions_of(node);
            links.edges.retain(|at| !own.contains(at));
            links.edges.sort_unstable();
            links.edges.dedup();
            links
        })
    }
}

fn listed<'m>(index: &'m HashMap<&str, Vec<usize>>, key: &str) -> &'m [usize] {
    index.get(key).map_or(&[], Vec::as_slice)
}

/// Suites such as OpenShift Data Foundation install their parts by creating Subscriptions that they
/// own.
fn owned_packages<'a>(index: &PackageIndex<'a>) -> HashMap<&'a str, Vec<&'a str>> {
    let subscriptions = index
        .subscriptions
        .iter()
        .map(|s| (s.meta.uid.as_str(), s.spec.package.as_str()));
    let csvs = index
        .csvs
        .iter()
        .filter_map(|csv| Some((csv.meta.uid.as_str(), csv.bundle.package()?)));
    let package_by_uid: HashMap<_, _> = subscriptions
        .chain(csvs)
        .filter(|(uid, _)| !uid.is_empty())
        .collect();
    let mut owned = HashMap::<_, Vec<_>>::new();
    for subscription in index.subscriptions {
        for owner in subscription
            .meta
            .owner_references
            .iter()
            .filter_map(|o| package_by_uid.get(o.uid.as_str()))
        {
            owned
                .entry(*owner)
                .or_default()
                .push(subscription.spec.package.as_str());
        }
    }
    owned
}

/// `None` when only running a CEL rule could tell.
fn meets(requirement: &Requirement, bundle: &Bundle) -> Option<bool> {
    // Whether some part gives `desired`; `None` when none is known to, but one might.
    let some = |parts: &[Requirement], desired: bool| {
        let results: Vec<_> = parts.iter().map(|part| meets(part, bundle)).collect();
        let found = results.contains(&Some(desired));
        (found || !results.contains(&None)).then_some(found)
    };
    match requirement {
        Requirement::Package { name, range, .. } => Some(
            bundle
                .release
                .as_ref()
                .is_some_and(|is| is.package == *name && range.contains(&is.version)),
        ),
        Requirement::Api(api) => Some(bundle.apis.contains(api)),
        Requirement::Label(label) => Some(bundle.labels.contains(label)),
        Requirement::All(parts) => some(parts, false).map(|failed| !failed),
        Requirement::Any(parts) => some(parts, true),
        Requirement::Not(parts) => some(parts, true).map(|met| !met),
        Requirement::Opaque => None,
    }
}

/// Whether the requirement asks for this bundle by a package, API or label. Nearly every bundle
/// meets a bare `not`, and none is asked for by it.
fn brings_in(requirement: &Requirement, bundle: &Bundle) -> bool {
    match requirement {
        Requirement::All(parts) | Requirement::Any(parts) => {
            meets(requirement, bundle) != Some(false)
                && parts.iter().any(|part| brings_in(part, bundle))
        }
        Requirement::Not(_) | Requirement::Opaque => false,
        _ => meets(requirement, bundle) == Some(true),
    }
}
