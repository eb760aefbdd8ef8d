//! The roles and bindings that a bundle ships beside its CSV, and what they grant to whom.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    budget::Budget,
    csv::Csv,
    kinds::{ObjectKind, Origin},
    lenient::decode,
    permission::{Permission, Rule, Scope},
    selector::Selector,
    word::Word,
};
use crate::error::{Error, one_line};

/// Who gets a permission.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    /// The operator's service accounts, pooled, so that renaming one changes nothing.
    Operator,
    ServiceAccount {
        namespace: Word,
        name: Word,
    },
    User(Word),
    Group(Word),
    /// Whoever holds the cluster's own ClusterRole of this name, which the bundle overwrites.
    ClusterRole(Word),
    /// Whoever holds a ClusterRole that aggregates the roles with this label.
    Aggregation {
        label: Word,
        value: Word,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Grant {
    pub holder: Holder,
    #[serde(flatten)]
    pub permission: Permission,
}

/// A binding to rules that the bundle does not show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct OutsideGrant {
    pub holder: Holder,
    pub scope: Scope,
    #[serde(flatten)]
    pub role: OutsideRole,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum OutsideRole {
    Named {
        kind: ObjectKind,
        name: Word,
    },
    /// The cluster's ClusterRoles that a shipped one aggregates. The selector is in JSON.
    Selected {
        selector: Word,
    },
}

#[derive(Default)]
pub struct Rbac {
    roles: BTreeMap<(ObjectKind, Word), Role>,
    bindings: Vec<(Scope, Binding)>,
    /// The labels that the shipped ClusterRoles aggregate by.
    selected_labels: BTreeSet<Word>,
}

#[derive(Default)]
struct Role {
    permissions: Vec<Permission>,
    labels: BTreeMap<Word, Value>,
    selectors: Vec<Word>,
}

impl Rbac {
    pub fn add_role(
        &mut self,
        kind: ObjectKind,
        name: Word,
        object: Value,
        budget: &mut Budget,
    ) -> Result<(), Error> {
        let what = format!("{kind:?} {name}");
        let wire: WireRole = decode(&what, object)?;
        // Of two roles with one name, either may be the one that OLM applies.
        let role = self.roles.entry((kind, name)).or_default();
        role.permissions
            .extend(Rule::expand(&wire.rules, Scope::Cluster, budget)?);
        if kind == ObjectKind::Role {
            return Ok(());
        }
        role.labels.extend(wire.metadata.labels);
        for selector in wire.aggregation.selectors {
            let text = serde_json::to_string(&selector).unwrap_or_default();
            role.selectors.push(
                text.try_into()
                    .map_err(|cause| Error::unreadable(&what, cause))?,
            );
            self.selected_labels.extend(selector.into_keys());
        }
        Ok(())
    }

    pub fn add_binding(&mut self, scope: Scope, name: &str, object: Value) -> Result<(), Error> {
        self.bindings
            .push((scope, decode(&format!("the binding {name}"), object)?));
        Ok(())
    }

    pub fn retain_roles(&mut self, keep: impl Fn(ObjectKind, &str) -> bool) {
        self.roles.retain(|(kind, name), _| keep(*kind, name));
    }

    /// A role that is neither bound nor aggregated grants nothing.
    pub fn grants(
        &self,
        csv: &Csv,
        origin: Origin,
        budget: &mut Budget,
    ) -> Result<(Vec<Grant>, Vec<OutsideGrant>), Error> {
        let mut found = Found {
            grants: Vec::new(),
            outside: Vec::new(),
            budget,
        };
        for (scope, Binding { role, subjects }) in &self.bindings {
            for subject in subjects {
                let holder = subject.holder(csv, origin);
                match self.roles.get(&(role.kind, role.name.clone())) {
                    Some(shipped) => found.add_role(&holder, *scope, shipped)?,
                    None => {
                        let (kind, name) = (role.kind, role.name.clone());
                        found.add_outside(&holder, *scope, OutsideRole::Named { kind, name })?;
                    }
                }
            }
        }
        for ((kind, name), role) in &self.roles {
            if *kind == ObjectKind::ClusterRole && is_built_in(name) {
                found.add_role(&Holder::ClusterRole(name.clone()), Scope::Cluster, role)?;
            }
            for (label, value) in &role.labels {
                let value = one_line(value.as_str().unwrap_or_default());
                let is_customary = label.contains("aggregate-to-") && value != "false";
                if is_customary || self.selected_labels.contains(label) {
                    let (label, value) = (label.clone(), value.try_into().unwrap_or_default());
                    found.add_role(&Holder::Aggregation { label, value }, Scope::Cluster, role)?;
                }
            }
        }
        Ok((found.grants, found.outside))
    }
}

/// Clusters come with these roles, and have bound them already.
fn is_built_in(name: &str) -> bool {
    const NAMES: [&str; 5] = ["admin", "basic-user", "cluster-admin", "edit", "view"];
    name.starts_with("system:") || NAMES.contains(&name)
}

struct Found<'a> {
    grants: Vec<Grant>,
    outside: Vec<OutsideGrant>,
    budget: &'a mut Budget,
}

impl Found<'_> {
    fn add_role(&mut self, holder: &Holder, scope: Scope, role: &Role) -> Result<(), Error> {
        self.budget.spend(&[role.permissions.len()])?;
        for permission in &role.permissions {
            self.grants.push(Grant {
                holder: holder.clone(),
                permission: permission.at(scope),
            });
        }
        for selector in role.selectors.iter().cloned() {
            self.add_outside(holder, scope, OutsideRole::Selected { selector })?;
        }
        Ok(())
    }

    fn add_outside(
        &mut self,
        holder: &Holder,
        scope: Scope,
        role: OutsideRole,
    ) -> Result<(), Error> {
        self.budget.spend(&[1])?;
        self.outside.push(OutsideGrant {
            holder: holder.clone(),
            scope,
            role,
        });
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireRole {
    metadata: Metadata,
    rules: Vec<Rule>,
    #[serde(rename = "aggregationrule")]
    aggregation: Aggregation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: BTreeMap<Word, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Aggregation {
    #[serde(rename = "clusterroleselectors")]
    selectors: Vec<Selector>,
}

#[derive(Deserialize)]
struct Binding {
    #[serde(rename = "roleref")]
    role: RoleRef,
    #[serde(default)]
    subjects: Vec<Subject>,
}

#[derive(Deserialize)]
struct RoleRef {
    kind: ObjectKind,
    name: Word,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    kind: String,
    namespace: Word,
    name: Word,
}

impl Subject {
    fn holder(&self, csv: &Csv, origin: Origin) -> Holder {
        let (namespace, name) = (self.namespace.clone(), self.name.clone());
        let is_installed_operator = origin == Origin::Cluster
            && csv.service_accounts.contains(&name)
            && (namespace.is_empty() || namespace == csv.namespace);
        match self.kind.as_str() {
            "ServiceAccount" if is_installed_operator => Holder::Operator,
            "ServiceAccount" => Holder::ServiceAccount { namespace, name },
            "Group" => Holder::Group(name),
            _ => Holder::User(name),
        }
    }
}
