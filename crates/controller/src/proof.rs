//! The proof that a write was decided on a current picture.
//!
//! A write's precondition covers the object that it changes. All else that it rests on comes
//! through a watch or a copy that can lag, so a plan can be seen before the veto or the pause that
//! was written ahead of it. The writer takes only a [`Confirmed`], and the only way to one is
//! [`Unconfirmed::confirm`], which asks the index whether each of those facts is current.

use std::collections::BTreeSet;
use std::time::Duration;

use plangate_api::{Kind, ObjectKey};
use plangate_k8s::Scope;
use plangate_policy::{Operation, PackageQuery, Validity, Write};
use plangate_resolver::UpgradeKey;
use tokio::time::Instant;

use crate::index::{Entry, Index};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fact {
    /// Every policy.
    Policies,
    Objects(Rechecked, Scope),
    /// What the catalog lists.
    Package(PackageQuery),
    /// What this policy's templates look up.
    Lookups(ObjectKey),
    /// An upgrade's findings. They may be older than the write's cause by this much.
    Upgrade(UpgradeKey, Duration),
    /// The history of the operator, by namespace and package, has a note that this CSV is about to
    /// be approved. Otherwise a crash and OLM's pruning could leave no sign of who did that.
    Noted(ObjectKey, String),
}

/// The kinds that can be listed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rechecked {
    Csvs,
    Groups,
    Namespaces,
    Plans,
    Subscriptions,
}

impl Rechecked {
    fn kind(self) -> Kind {
        match self {
            Self::Csvs => Kind::ClusterServiceVersion,
            Self::Groups => Kind::OperatorGroup,
            Self::Namespaces => Kind::Namespace,
            Self::Plans => Kind::InstallPlan,
            Self::Subscriptions => Kind::Subscription,
        }
    }
}

impl Fact {
    /// Whether the index has every change to it that was made before `as_of`.
    pub fn is_current(&self, index: &Index, as_of: Instant) -> bool {
        match self {
            Self::Policies => index.policies_confirmed >= Some(as_of),
            Self::Objects(kind, scope) => index.watches.is_rechecked(kind.kind(), scope, as_of),
            Self::Package(key) => index.packages.was_asked(key, as_of),
            Self::Upgrade(key, slack) => index
                .upgrades
                .last_began(key)
                .is_some_and(|began| began + *slack >= as_of),
            Self::Noted(operator, csv) => index.histories.has_noted(operator, csv),
            Self::Lookups(policy) => {
                let entry = index.policies.get(policy);
                entry.is_some_and(|entry| entry.lookups_confirmed >= Some(as_of))
            }
        }
    }
}

/// A write, and what it rests on.
pub(crate) struct Unconfirmed {
    write: Write,
    namespace: String,
    facts: BTreeSet<Fact>,
}

/// A write of which every fact is current.
#[derive(Debug)]
pub(crate) struct Confirmed(Write);

impl Confirmed {
    pub fn write(&self) -> &Write {
        &self.0
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Doubt {
    /// With why. No check can make up for a watch that is missing changes.
    WatchDown(String),
    Stale(Vec<Fact>),
}

impl Unconfirmed {
    /// For a write in this namespace, on behalf of these policies.
    pub fn new(index: &Index, namespace: &str, write: Write, policies: &[&ObjectKey]) -> Self {
        let mut new = Self {
            write,
            namespace: namespace.to_owned(),
            facts: BTreeSet::new(),
        };
        if new.write.irreversible {
            new.rests_on_every_veto(index, policies);
        }
        match (&new.write.operation, new.write.kind) {
            // A second one would stop OLM in the namespace.
            (Operation::Create(_), Kind::OperatorGroup) => new.rests_on(Rechecked::Groups),
            (Operation::Create(_), Kind::Subscription) => new.rests_on(Rechecked::Subscriptions),
            // An operator anywhere may use it.
            (Operation::Delete { .. }, Kind::CustomResourceDefinition) => {
                for kind in [Rechecked::Subscriptions, Rechecked::Plans, Rechecked::Csvs] {
                    new.facts.insert(Fact::Objects(kind, Scope::Cluster));
                }
            }
            (Operation::Delete { .. }, _) => new.rests_on_what_is_installed(),
            _ => {}
        }
        if new.write.recovers {
            new.rests_on_what_is_installed();
            for policy in policies {
                new.rests_on_the_catalog_of(index, policy);
            }
        }
        new
    }

    /// The policies, the Subscriptions, the pause, and namespaces that are being deleted.
    fn rests_on_every_veto(&mut self, index: &Index, policies: &[&ObjectKey]) {
        self.facts.insert(Fact::Policies);
        self.rests_on(Rechecked::Subscriptions);
        self.rests_on(Rechecked::Namespaces);
        let namespaces = policies.iter().map(|policy| &policy.namespace);
        for name in namespaces.chain([&index.options.own_namespace]) {
            let scope = Scope::Namespace(name.clone());
            self.facts
                .insert(Fact::Objects(Rechecked::Namespaces, scope));
        }
        self.rests_on_lookups_of(index.policies.aimed_at(Some(&self.namespace.clone())));
    }

    /// The objects of this kind in its namespace.
    pub fn rests_on(&mut self, kind: Rechecked) {
        let scope = Scope::Namespace(self.namespace.clone());
        self.facts.insert(Fact::Objects(kind, scope));
    }

    pub fn rests_on_what_is_installed(&mut self) {
        self.rests_on(Rechecked::Plans);
        self.rests_on(Rechecked::Csvs);
    }

    pub fn rests_on_the_catalog_of(&mut self, index: &Index, policy: &ObjectKey) {
        let key = index
            .policies
            .get(policy)
            .and_then(|it| it.resolved.package_query.clone());
        self.facts.extend(key.map(Fact::Package));
    }

    pub fn rests_on_the_inspection_of(&mut self, upgrade: UpgradeKey, slack: Duration) {
        self.facts.insert(Fact::Upgrade(upgrade, slack));
    }

    pub fn rests_on_a_note_of(&mut self, package: &str, csv: &str) {
        let operator = ObjectKey::new(&self.namespace, package);
        self.facts.insert(Fact::Noted(operator, csv.to_owned()));
    }

    /// Who else waits, and what is under way.
    pub fn rests_on_every_turn(&mut self) {
        for kind in [Rechecked::Subscriptions, Rechecked::Plans] {
            self.facts.insert(Fact::Objects(kind, Scope::Cluster));
        }
    }

    /// The state of another policy's operator, and what its catalog has for it.
    pub fn rests_on_the_operator_of(&mut self, index: &Index, policy: &ObjectKey) {
        let Some(entry) = index.policies.get(policy) else {
            return;
        };
        if let Some(namespace) = entry.resolved.namespace.named() {
            for kind in [Rechecked::Subscriptions, Rechecked::Plans, Rechecked::Csvs] {
                let scope = Scope::Namespace(namespace.to_owned());
                self.facts.insert(Fact::Objects(kind, scope));
            }
        }
        self.rests_on_the_catalog_of(index, policy);
        self.rests_on_lookups_of([entry].into_iter());
    }

    /// Policies that are invalid or unresolved are left out, since they veto anyway.
    pub fn rests_on_lookups_of<'a>(&mut self, policies: impl Iterator<Item = &'a Entry>) {
        for Entry { resolved, .. } in policies {
            if resolved.templated
                && resolved.enforced
                && matches!(resolved.validity, Validity::Valid(_))
            {
                self.facts.insert(Fact::Lookups(resolved.name.clone()));
            }
        }
    }

    /// `as_of` must be later than whatever has called for the write.
    pub fn confirm(self, index: &Index, as_of: Instant) -> Result<Confirmed, Doubt> {
        if self.write.irreversible
            && let Some(outage) = index.watches.vital_outage()
        {
            return Err(Doubt::WatchDown(outage.message.clone()));
        }
        let mut stale = Vec::from_iter(self.facts);
        stale.retain(|fact| !fact.is_current(index, as_of));
        if stale.is_empty() {
            Ok(Confirmed(self.write))
        } else {
            Err(Doubt::Stale(stale))
        }
    }
}
