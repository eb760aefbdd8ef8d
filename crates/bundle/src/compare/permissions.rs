//! Finds the permissions that an upgrade adds.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::sensitive::{AUTH_DELEGATOR, AUTH_READER, OwnApis, Sensitivity};
use crate::content::{Content, Coverage, Grant, Holder, ObjectKind, Origin, OutsideGrant};
use crate::content::{OutsideRole, Permission, Scope, Target};

/// What the operator's OperatorGroup targets, which decides what OLM really grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targets {
    /// There is no cluster. Permissions count as the bundle states them.
    Unknown,
    SomeNamespaces,
    /// OLM grants the CSV's `permissions` cluster-wide.
    AllNamespaces,
}

impl Targets {
    /// From the OperatorGroup's `status.namespaces`.
    pub fn of(namespaces: &[String]) -> Self {
        if namespaces == [""] {
            Self::AllNamespaces
        } else {
            Self::SomeNamespaces
        }
    }
}

/// What the new version grants and the old one does not cover.
#[derive(Debug, Default, Serialize)]
pub struct AddedPermissions {
    /// To service accounts, pooled.
    #[serde(rename = "addedPermissions")]
    pub for_operator: BTreeSet<Permission>,
    /// To users and groups, and to aggregated roles such as `edit`.
    #[serde(rename = "addedForOthers")]
    pub for_others: BTreeSet<Grant>,
    #[serde(rename = "addedOutsideRoles")]
    pub outside_roles: BTreeSet<OutsideGrant>,
    /// The ways in which any of these is sensitive.
    pub sensitive: BTreeSet<Sensitivity>,
    #[serde(skip)]
    pub(crate) own_apis: OwnApis,
}

impl AddedPermissions {
    pub fn is_empty(&self) -> bool {
        self.for_operator.is_empty() && self.for_others.is_empty() && self.outside_roles.is_empty()
    }

    /// Each added permission, with who gets it.
    pub fn iter(&self) -> impl Iterator<Item = (&Holder, &Permission)> {
        let operator = self
            .for_operator
            .iter()
            .map(|permission| (&Holder::Operator, permission));
        operator.chain(
            self.for_others
                .iter()
                .map(|grant| (&grant.holder, &grant.permission)),
        )
    }
}

pub fn compare(old: &Content, new: &Content, targets: Targets) -> AddedPermissions {
    let mut added = AddedPermissions {
        outside_roles: added_outside_roles(old, new, targets),
        own_apis: OwnApis::new(old, new),
        ..AddedPermissions::default()
    };

    let granted_before = granted_for_csv(old, targets);
    let mut held: HashMap<&Holder, Coverage> = HashMap::new();
    for permission in &granted_before {
        held.entry(&Holder::Operator).or_default().add(permission);
    }
    for grant in &old.grants {
        held.entry(holder_before(old, &grant.holder))
            .or_default()
            .add(&grant.permission);
    }
    let holds = |holder: &Holder, permission: &Permission| {
        held.get(holder)
            .is_some_and(|coverage| coverage.covers(permission))
    };

    for permission in granted_for_csv(new, targets) {
        if !holds(&Holder::Operator, &permission) {
            added.for_operator.insert(permission);
        }
    }
    // Inline steps repeat the CSV's permissions as roles.
    let in_csv: BTreeSet<_> = new.csv.permissions.iter().collect();
    for grant @ Grant { holder, permission } in &new.grants {
        if holds(holder, permission) || holds(pooled(holder), permission) {
            continue;
        }
        if *pooled(holder) != Holder::Operator {
            added.for_others.insert(grant.clone());
        } else if !in_csv.contains(permission) {
            added.for_operator.insert(permission.clone());
        }
    }

    let mut sensitive = BTreeSet::new();
    for (_, permission) in added.iter() {
        sensitive.extend(Sensitivity::of(permission, &added.own_apis));
    }
    for grant in &added.outside_roles {
        sensitive.extend(Sensitivity::of_role(&grant.role));
    }
    AddedPermissions { sensitive, ..added }
}

fn pooled(holder: &Holder) -> &Holder {
    match holder {
        Holder::ServiceAccount { .. } => &Holder::Operator,
        other => other,
    }
}

/// On a cluster, a binding can be anyone's. What it gives to a stranger's account must not make
/// the same permission look old for the operator.
fn holder_before<'a>(old: &Content, holder: &'a Holder) -> &'a Holder {
    match old.origin {
        Origin::Bundle => pooled(holder),
        Origin::Cluster => holder,
    }
}

/// What OLM grants for the CSV's `permissions` and `clusterPermissions`.
fn granted_for_csv(content: &Content, targets: Targets) -> Vec<Permission> {
    let stated = &content.csv.permissions;
    if targets != Targets::AllNamespaces {
        return stated.clone();
    }
    let mut cluster_wide = Coverage::default();
    for permission in stated
        .iter()
        .filter(|permission| permission.scope == Scope::Cluster)
    {
        cluster_wide.add(permission);
    }
    let mut granted: Vec<_> = stated
        .iter()
        .map(|stated| stated.at(Scope::Cluster))
        .collect();
    // OLM makes ClusterRoles only if they are needed, and then lets them read namespaces too.
    if !granted
        .iter()
        .all(|permission| cluster_wide.covers(permission))
    {
        granted.extend(["get", "list", "watch"].map(|verb| Permission {
            scope: Scope::Cluster,
            target: Target::Resource {
                group: "".into(),
                resource: "namespaces".into(),
                name: None,
            },
            verb: verb.into(),
        }));
    }
    granted
}

fn added_outside_roles(old: &Content, new: &Content, targets: Targets) -> BTreeSet<OutsideGrant> {
    let bound_before = outside_roles(old, targets);
    let mut before = BTreeSet::new();
    for grant in &bound_before {
        before.insert((holder_before(old, &grant.holder), grant.scope, &grant.role));
    }
    let mut added = BTreeSet::new();
    for grant in outside_roles(new, targets) {
        let holder = pooled(&grant.holder).clone();
        let was_bound = grant.scope.and_wider().iter().any(|&scope| {
            before.contains(&(&holder, scope, &grant.role))
                || before.contains(&(&grant.holder, scope, &grant.role))
        });
        if !was_bound {
            added.insert(OutsideGrant { holder, ..grant });
        }
    }
    added
}

/// With the two that OLM binds to whatever serves a webhook or an API service.
fn outside_roles(content: &Content, targets: Targets) -> Vec<OutsideGrant> {
    let mut grants = content.outside_grants.clone();
    let serves = !content.csv.webhooks.is_empty() || !content.csv.served_groups.is_empty();
    if serves && targets != Targets::Unknown {
        for (scope, kind, name) in [
            (Scope::Cluster, ObjectKind::ClusterRole, AUTH_DELEGATOR),
            (Scope::Namespace, ObjectKind::Role, AUTH_READER),
        ] {
            let role = OutsideRole::Named {
                kind,
                name: name.into(),
            };
            grants.push(OutsideGrant {
                holder: Holder::Operator,
                scope,
                role,
            });
        }
    }
    grants
}
