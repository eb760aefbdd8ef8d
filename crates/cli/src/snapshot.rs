//! What the commands judge: the objects of a cluster or a dump, and the policies that apply to
//! them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use plangate_api::catalog::{CatalogSource, PackageManifest};
use plangate_api::olm::{Csv, Namespace, OperatorGroup, Subscription};
use plangate_api::plan::Plan;
use plangate_api::{Inventory, Kind, Meta, Object, ObjectKey, Policy, Stored, keys};
use plangate_policy::{Answered, PackageCache, PackageLookup, ResolvedPolicy, Templates};
use plangate_resolver::Inspections;
use plangate_template::{Answer, Lookups, Query};
use serde::Deserialize;
use serde_json::Value;

use crate::answers::Answers;
use crate::authored::{self, Authored};
use crate::files::Source;
use crate::output::note;

/// What a file in a folder must mention to matter to a snapshot.
pub const CLUES: [&str; 6] = [
    "operators.coreos.com",
    keys::PAUSED,
    keys::GUARDED,
    keys::MAX_CONCURRENT_UPGRADES,
    authored::CLUES[0],
    authored::CLUES[1],
];

#[derive(Default)]
pub struct Snapshot {
    pub inventory: Inventory,
    pub policies: Vec<Policy>,
    /// The policies that came from files. The controller may not have acted on them yet.
    pub proposed: BTreeSet<ObjectKey>,
    /// One for each of `policies`.
    pub resolved_policies: Vec<ResolvedPolicy>,
    pub catalog_packages: PackageCache,
    pub inspections: Inspections,
    /// The OperatorGroups were read too, so a namespace that shows none has none.
    pub has_groups: bool,
    /// The Namespace whose pause applies everywhere.
    pub own_namespace: Option<String>,
    /// The controller's `--max-concurrent-upgrades`.
    pub limit: Option<usize>,
}

pub fn is(object: &Value, kind: Kind) -> bool {
    // Knative and Open Cluster Management have Subscriptions too.
    object["apiVersion"] == kind.api_version() && object["kind"] == kind.to_string()
}

fn is_of_olm(object: &Value) -> bool {
    object["apiVersion"]
        .as_str()
        .is_some_and(|version| version.contains("operators.coreos.com/"))
}

/// An object of OLM's groups whose kind OLM does not have was damaged on its way, and its absence
/// can change a verdict.
fn warn_of_damage(source: &Source) {
    const KNOWN: &str = "CatalogSource ClusterServiceVersion InstallPlan OLMConfig Operator \
                         OperatorCondition OperatorGroup PackageManifest Subscription";
    let is_damaged =
        |object: &&Value| is_of_olm(object) && KNOWN.split(' ').all(|kind| object["kind"] != kind);
    for object in source.objects.iter().filter(is_damaged) {
        let (name, kind) = (&object["metadata"]["name"], &object["kind"]);
        note(
            "warning",
            format!(
                "{}: {name} is left out, because OLM has no kind {kind}",
                source.name
            ),
        );
    }
}

fn objects(sources: &[Source]) -> impl Iterator<Item = &Value> {
    sources.iter().flat_map(|source| &source.objects)
}

/// Whether the files stand for a cluster, and not only for a change to one.
pub fn is_dump(sources: &[Source]) -> bool {
    let is_live = |object: &Value| {
        is(object, Kind::Subscription)
            && (object.get("status").is_some() || object["metadata"].get("uid").is_some())
    };
    // A Subscription as a person writes it may lie beside the policies in a repository.
    objects(sources).any(|object| {
        is_live(object) || is(object, Kind::InstallPlan) || is(object, Kind::ClusterServiceVersion)
    })
}

/// The slim view of an object, or the controller's stand-in for a malformed one.
pub fn view<T: Object>(object: &Value) -> Result<T> {
    let name = || object["metadata"]["name"].as_str().unwrap_or_default();
    let read = T::deserialize(object).or_else(|_| plangate_api::read(&object.to_string()));
    read.with_context(|| format!("{} {:?} is malformed", T::KIND, name()))
}

impl Snapshot {
    pub fn from_dump(sources: &[Source]) -> Result<Self> {
        let mut snapshot = Self::default();
        let mut manifests = Vec::<PackageManifest>::new();
        for source in sources {
            warn_of_damage(source);
            for object in &source.objects {
                let file = || source.name.clone();
                if is(object, Kind::PackageManifest) {
                    manifests.push(view(object).with_context(file)?);
                }
                if is(object, Kind::Lease) && object["metadata"]["name"] == "plangate" {
                    snapshot
                        .read_lease(&Meta::deserialize(&object["metadata"]).with_context(file)?);
                }
                snapshot.add(object).with_context(file)?;
            }
        }
        snapshot.has_groups = snapshot.inventory.groups.iter().next().is_some();
        snapshot.propose(sources)?;
        let marked = snapshot
            .inventory
            .subscriptions
            .iter()
            .filter_map(Subscription::marked_by);
        if let Some(policy) = marked
            .filter(|policy| !snapshot.proposed.contains(policy))
            .min()
        {
            note(
                "warning",
                format!("a Subscription names the policy {policy}, which is not in the files"),
            );
        }

        snapshot.answer_lookups(sources);
        snapshot.answer_offers(&manifests);
        Ok(snapshot)
    }

    /// The controller's own tells where it runs, and with what limit.
    pub fn read_lease(&mut self, lease: &Meta) {
        self.own_namespace = Some(lease.namespace.clone());
        let limit = lease.annotations.get(keys::MAX_CONCURRENT_UPGRADES);
        self.limit = limit.and_then(|text| text.parse().ok());
    }

    /// Whether a verdict in this namespace depends on the operators of others.
    pub fn reaches_beyond(&self, namespace: &str) -> bool {
        let mut policies = self.resolved_policies.iter();
        self.limit.is_some()
            || policies.any(|it| {
                !it.after().is_empty() && it.namespace.named().is_none_or(|it| it == namespace)
            })
    }

    /// Reads the policies. A dump cannot show that an object is absent or that a list is complete,
    /// so only a look-up of an object that is there gets an answer.
    fn answer_lookups(&mut self, sources: &[Source]) {
        let answers = Arc::new(Answers::default());
        let mut open = self.read_policies(&answers);
        while let Some(query) = open.pop() {
            let is_named = |object: &&Value| {
                let metadata = &object["metadata"];
                let namespace = metadata["namespace"].as_str();
                (object["apiVersion"] == *query.api_version && object["kind"] == *query.kind)
                    && query
                        .name
                        .as_ref()
                        .is_some_and(|name| metadata["name"] == **name)
                    && namespace == query.namespace.as_deref()
            };
            let found = objects(sources)
                .find(is_named)
                .map(|object| Answer::found([object]));
            answers.give(query, found.unwrap_or(Answer::Pending));
            if open.is_empty() {
                open = self.read_policies(&answers);
            }
        }
    }

    fn answer_offers(&mut self, manifests: &[PackageManifest]) {
        for key in self
            .resolved_policies
            .iter()
            .filter_map(|resolved| resolved.package_query.as_ref())
        {
            let fits = |manifest: &&PackageManifest| {
                manifest.meta.name == key.package && key.covers(&manifest.status.catalog())
            };
            // Each namespace lists the global catalogs again.
            let catalog_packages: BTreeMap<_, _> = manifests
                .iter()
                .filter(fits)
                .map(|m| (m.status.catalog(), m.status.clone()))
                .collect();
            if !catalog_packages.is_empty() {
                // A dump shows one moment, which is after every plan in it.
                let package_lookup = PackageLookup::Known(catalog_packages.into_values().collect());
                self.catalog_packages.insert(
                    key.clone(),
                    Answered {
                        package_lookup,
                        asked: Timestamp::MAX,
                    },
                );
            }
        }
    }

    /// Keeps an object if it is of a kind that bears on approvals.
    pub fn add(&mut self, object: &Value) -> Result<()> {
        fn store<T: Stored>(
            inventory: &mut Inventory,
            object: &Value,
            keep: fn(&T) -> bool,
        ) -> Result<()> {
            if is(object, T::KIND) {
                let view = view(object)?;
                if keep(&view) {
                    T::table(inventory).insert(view);
                }
            }
            Ok(())
        }
        store::<CatalogSource>(&mut self.inventory, object, |_| true)?;
        store::<Csv>(&mut self.inventory, object, |csv| !csv.is_copy())?;
        store::<Namespace>(&mut self.inventory, object, |_| true)?;
        store::<OperatorGroup>(&mut self.inventory, object, |_| true)?;
        store::<Plan>(&mut self.inventory, object, |_| true)?;
        store::<Subscription>(&mut self.inventory, object, |_| true)
    }

    /// Adds the files' policies, each in place of the one of its name. What a person wrote replaces
    /// what was dumped, whatever the order of the files.
    pub fn propose(&mut self, sources: &[Source]) -> Result<()> {
        let mut found: Vec<(&str, Authored)> = Vec::new();
        for source in sources {
            let wrappers = source.objects.iter().filter(|object| !is_of_olm(object));
            found.extend(
                wrappers
                    .flat_map(authored::find)
                    .map(|policy| (source.name.as_str(), policy)),
            );
        }
        found.sort_by_key(|(_, policy)| (!policy.dumped, policy.through_hub));
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, policy) in self.policies.iter().enumerate() {
            by_name
                .entry(policy.meta.name.clone())
                .or_default()
                .push(at);
        }
        for (file, authored) in found {
            if !authored.through_hub
                && let Some(problem) = authored::envelope_problems(&authored.object).first()
            {
                bail!("{file}: {}: {problem}", authored.name());
            }
            let mut policy = authored.read().with_context(|| file.to_owned())?;
            let ObjectKey { namespace, name } = policy.meta.full_name();
            let anywhere = namespace.is_empty() || authored.through_hub;
            let named = by_name.entry(name.clone()).or_default();
            let is_namesake =
                |at: &usize| anywhere || self.policies[*at].meta.namespace == namespace;
            match named
                .iter()
                .copied()
                .filter(is_namesake)
                .collect::<Vec<_>>()[..]
            {
                [] => {
                    if namespace.is_empty() {
                        policy.meta.namespace = "default".into();
                    }
                    named.push(self.policies.len());
                    self.proposed.insert(policy.meta.full_name());
                    self.policies.push(policy);
                }
                // A dump holds a hub's Policy beside the policy that was made from it.
                _ if authored.dumped && authored.through_hub => {}
                [at] => {
                    let old = &mut self.policies[at];
                    policy.meta.namespace = take(&mut old.meta.namespace);
                    policy.meta.generation = old.meta.generation.saturating_add(1);
                    policy.status = take(&mut old.status);
                    self.proposed.insert(policy.meta.full_name());
                    *old = policy;
                }
                _ => {
                    bail!(
                        "{file}: several namespaces have a policy {name}; state the namespace of \
                         the one to replace"
                    )
                }
            }
        }
        Ok(())
    }

    /// Reads each policy with the answers so far, and returns the look-ups that have yet to be
    /// made.
    pub fn read_policies(&mut self, answers: &Arc<Answers>) -> Vec<Query> {
        let lookups = Arc::clone(answers) as Arc<dyn Lookups>;
        let read = |policy| plangate_policy::resolve(policy, Templates::Render(&lookups), None);
        self.resolved_policies = self.policies.iter().map(read).collect();
        answers.open()
    }
}
