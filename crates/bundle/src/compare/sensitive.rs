//! Tells which permissions can lead to further access.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::content::{Content, OutsideRole, Permission, Target, Word, patterns_for};

/// A way in which a permission is sensitive. The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Sensitivity {
    /// Every group, or every resource of a group that is not the operator's own.
    WildcardResource,
    /// A binding to rules that the bundle does not show.
    UnknownRole,
    /// `escalate`, `bind` or `impersonate`.
    Escalation,
    RbacWrite,
    SecretsWrite,
    SecretsRead,
    ServiceAccountTokens,
    PodExec,
    NodeProxy,
    WebhookWrite,
    CrdWrite,
    SecurityContextConstraints,
    /// Every verb, on a resource that is not the operator's own.
    WildcardVerb,
}

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";
const OPENSHIFT_SECURITY: &str = "security.openshift.io";
const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];
/// A connection is opened with either.
const CONNECT: &[&str] = &["get", "create"];

/// Any of these verbs on any of these resources of this group.
struct Guarded {
    sensitivity: Sensitivity,
    group: &'static str,
    resources: &'static [&'static str],
    verbs: &'static [&'static str],
}

const GUARDED: &[Guarded] = {
    use Sensitivity::*;
    const fn row(
        sensitivity: Sensitivity,
        group: &'static str,
        resources: &'static [&'static str],
        verbs: &'static [&'static str],
    ) -> Guarded {
        Guarded {
            sensitivity,
            group,
            resources,
            verbs,
        }
    }
    const ROLES: &[&str] = &["roles", "clusterroles"];
    const BINDINGS: &[&str] = &["rolebindings", "clusterrolebindings"];
    const IDENTITIES: &[&str] = &["users", "groups", "serviceaccounts"];
    const WEBHOOKS: &[&str] = &[
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
    ];
    const CRDS: &[&str] = &["customresourcedefinitions"];
    const SCCS: &[&str] = &["securitycontextconstraints"];
    &[
        row(Escalation, RBAC, ROLES, &["escalate", "bind"]),
        row(Escalation, "", IDENTITIES, &["impersonate"]),
        row(RbacWrite, RBAC, ROLES, WRITE),
        row(RbacWrite, RBAC, BINDINGS, WRITE),
        // OpenShift serves roles and bindings under this name too.
        row(RbacWrite, "authorization.openshift.io", ROLES, WRITE),
        row(RbacWrite, "authorization.openshift.io", BINDINGS, WRITE),
        row(SecretsWrite, "", &["secrets"], WRITE),
        row(SecretsRead, "", &["secrets"], READ),
        row(
            ServiceAccountTokens,
            "",
            &["serviceaccounts/token"],
            &["create"],
        ),
        row(PodExec, "", &["pods/exec", "pods/attach"], CONNECT),
        row(NodeProxy, "", &["nodes/proxy"], READ),
        row(NodeProxy, "", &["nodes/proxy"], WRITE),
        row(WebhookWrite, ADMISSION, WEBHOOKS, WRITE),
        row(CrdWrite, "apiextensions.k8s.io", CRDS, WRITE),
        row(
            SecurityContextConstraints,
            OPENSHIFT_SECURITY,
            SCCS,
            &["use"],
        ),
        row(SecurityContextConstraints, OPENSHIFT_SECURITY, SCCS, WRITE),
    ]
};

/// Every verb on these is routine for an operator.
const HARMLESS_RESOURCES: [(&str, &str); 6] = [
    ("", "events"),
    ("events.k8s.io", "events"),
    ("coordination.k8s.io", "leases"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
];
const HARMLESS_URLS: [&str; 5] = ["/metrics", "/healthz", "/livez", "/readyz", "/version"];

pub const AUTH_DELEGATOR: &str = "system:auth-delegator";
pub const AUTH_READER: &str = "extension-apiserver-authentication-reader";
/// Roles of Kubernetes itself that hold nothing sensitive.
const HARMLESS_ROLES: [&str; 3] = ["view", AUTH_DELEGATOR, AUTH_READER];

impl Sensitivity {
    /// A wildcard counts for everything that it covers.
    pub(crate) fn of(permission: &Permission, own: &OwnApis) -> BTreeSet<Self> {
        let mut found = BTreeSet::new();
        let verb = &*permission.verb;
        let (group, resource) = match &permission.target {
            Target::Resource {
                group, resource, ..
            } => (group, resource),
            Target::Url(url) => {
                if verb == "*" && !HARMLESS_URLS.contains(&&**url) {
                    found.insert(Self::WildcardVerb);
                }
                return found;
            }
        };
        if &**group == "*" || (&**resource == "*" && !own.groups.contains(group)) {
            found.insert(Self::WildcardResource);
        }
        let is_harmless = HARMLESS_RESOURCES.contains(&(group, resource));
        if verb == "*" && !is_harmless && !own.has(group, resource) {
            found.insert(Self::WildcardVerb);
        }
        if matches!(verb, "escalate" | "bind" | "impersonate") {
            found.insert(Self::Escalation);
        }
        for guarded in GUARDED {
            let has_group = &**group == "*" || &**group == guarded.group;
            let has_verb = verb == "*" || guarded.verbs.contains(&verb);
            let has_resource = |name: &&str| patterns_for(name).iter().any(|p| p == &**resource);
            if has_group && has_verb && guarded.resources.iter().any(has_resource) {
                found.insert(guarded.sensitivity);
            }
        }
        found
    }

    pub(crate) fn of_role(role: &OutsideRole) -> Option<Self> {
        match role {
            OutsideRole::Named { name, .. } if HARMLESS_ROLES.contains(&&**name) => None,
            _ => Some(Self::UnknownRole),
        }
    }
}

/// The APIs on which an operator may have wildcards without that being sensitive.
///
/// A bundle can ship a CRD in any group, another operator's included. So a whole group counts only
/// once the old version serves it too; until then, only the bundle's own CRDs do.
#[derive(Debug, Default)]
pub struct OwnApis {
    groups: HashSet<Word>,
    /// Groups and plurals.
    resources: HashSet<(String, String)>,
}

impl OwnApis {
    pub fn new(old: &Content, new: &Content) -> Self {
        // On a cluster, the old CRDs are whichever the new bundle names, so only the CSV tells.
        let mut before: HashSet<&str> =
            old.csv.served_groups.iter().map(|group| &**group).collect();
        for name in &old.csv.owned_crds {
            before.extend(name.split_once('.').map(|(_, group)| group));
        }
        let mut own = Self::default();
        for group in new
            .crds
            .values()
            .map(|crd| &crd.group)
            .chain(&new.csv.served_groups)
        {
            if before.contains(&**group) && !is_platform(group) {
                own.groups.insert(group.clone());
            }
        }
        for crd in new.crds.values().filter(|crd| !is_platform(&crd.group)) {
            own.resources
                .insert((crd.group.to_string(), crd.plural.to_string()));
        }
        own
    }

    fn has(&self, group: &Word, resource: &str) -> bool {
        let plural = resource.split('/').next().unwrap_or_default();
        self.groups.contains(group)
            || self
                .resources
                .contains(&(group.to_string(), plural.to_owned()))
    }
}

/// Whether the group belongs to Kubernetes, OLM or OpenShift. Operators have groups under
/// `openshift.io` too, so OpenShift's are listed.
fn is_platform(group: &str) -> bool {
    const OPENSHIFT: &str = "apps authorization build config image machine machineconfiguration \
        network oauth operator project quota route security template user";
    if let Some(name) = group.strip_suffix(".openshift.io") {
        return OPENSHIFT.split(' ').any(|known| known == name);
    }
    !group.contains('.') || group.ends_with(".k8s.io") || group == "operators.coreos.com"
}
