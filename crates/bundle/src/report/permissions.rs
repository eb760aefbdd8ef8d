//! Words added permissions, with those that differ in one respect on one line.

use std::collections::{BTreeMap, BTreeSet};

use plangate_api::text::list;

use crate::compare::{AddedPermissions, Sensitivity};
use crate::content::{Holder, OutsideGrant, OutsideRole, Scope, Target};

/// One line, with the gravest way in which it is sensitive.
pub struct Line {
    pub sensitivity: Option<Sensitivity>,
    pub text: String,
}

/// What the permissions on one line have in common, besides their verbs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Common<'a> {
    sensitivity: Option<Sensitivity>,
    holder: &'a Holder,
    scope: Scope,
    /// `None` for URLs.
    group: Option<&'a str>,
}

type Words<'a> = BTreeSet<&'a str>;

/// The ordinary lines come first, and then the sensitive ones from the gravest on.
pub fn lines(added: &AddedPermissions) -> Vec<Line> {
    let mut verbs_by_target: BTreeMap<_, Words> = BTreeMap::new();
    for (holder, permission) in added.iter() {
        let (group, resource, name) = match &permission.target {
            Target::Resource {
                group,
                resource,
                name,
            } => (Some(&**group), resource, name.as_deref()),
            Target::Url(url) => (None, url, None),
        };
        let sensitivity = Sensitivity::of(permission, &added.own_apis)
            .first()
            .copied();
        let common = Common {
            sensitivity,
            holder,
            scope: permission.scope,
            group,
        };
        verbs_by_target
            .entry((common, &**resource, name))
            .or_default()
            .insert(&permission.verb);
    }
    let mut names_by_resource: BTreeMap<_, Words> = BTreeMap::new();
    for ((common, resource, name), verbs) in verbs_by_target {
        let key = (common, resource, verbs, name.is_some());
        names_by_resource.entry(key).or_default().extend(name);
    }
    let mut resources_by_line: BTreeMap<_, Words> = BTreeMap::new();
    for ((common, resource, verbs, _), names) in names_by_resource {
        resources_by_line
            .entry((common, verbs, names))
            .or_default()
            .insert(resource);
    }

    let mut lines: Vec<_> = added.outside_roles.iter().map(outside_line).collect();
    for ((common, verbs, names), resources) in resources_by_line {
        let mut what = format!("{} on {}", list(verbs), list(resources));
        match common.group {
            None | Some("") => {}
            Some(group) => what += &format!(" in {group}"),
        }
        if !names.is_empty() {
            what += &format!(" named {}", list(names));
        }
        lines.push(line(common.sensitivity, common.holder, common.scope, &what));
    }
    lines.sort_by_key(|line| line.sensitivity);
    lines
}

fn outside_line(
    OutsideGrant {
        holder,
        scope,
        role,
    }: &OutsideGrant,
) -> Line {
    let what = match role {
        OutsideRole::Named { kind, name } => format!("the {kind:?} {name}"),
        OutsideRole::Selected { selector } => format!("every ClusterRole that matches {selector}"),
    };
    line(Sensitivity::of_role(role), holder, *scope, &what)
}

fn line(sensitivity: Option<Sensitivity>, holder: &Holder, scope: Scope, what: &str) -> Line {
    let scope = match scope {
        Scope::Cluster => "cluster",
        Scope::Namespace => "namespace",
    };
    let holder = match holder {
        Holder::Operator | Holder::ServiceAccount { .. } => String::new(),
        Holder::User(name) => format!(", for the user {name}"),
        Holder::Group(name) => format!(", for the group {name}"),
        Holder::ClusterRole(name) => format!(", in the built-in ClusterRole {name}"),
        Holder::Aggregation { label, .. } => format!(", aggregated by {label}"),
    };
    let why = sensitivity
        .map(|why| format!(" ({})", words(why)))
        .unwrap_or_default();
    Line {
        sensitivity,
        text: format!("{scope}{holder}: {what}{why}"),
    }
}

fn words(sensitivity: Sensitivity) -> &'static str {
    match sensitivity {
        Sensitivity::WildcardResource => "a wildcard beyond its own APIs",
        Sensitivity::UnknownRole => "rules that are not in the bundle",
        Sensitivity::Escalation => "can escalate, bind or impersonate",
        Sensitivity::RbacWrite => "writes RBAC",
        Sensitivity::SecretsWrite => "writes Secrets",
        Sensitivity::SecretsRead => "reads Secrets",
        Sensitivity::ServiceAccountTokens => "gets service accounts' tokens",
        Sensitivity::PodExec => "runs commands in pods",
        Sensitivity::NodeProxy => "reaches kubelets",
        Sensitivity::WebhookWrite => "writes admission webhooks",
        Sensitivity::CrdWrite => "writes CRDs",
        Sensitivity::SecurityContextConstraints => "uses or writes SCCs",
        Sensitivity::WildcardVerb => "every verb",
    }
}
