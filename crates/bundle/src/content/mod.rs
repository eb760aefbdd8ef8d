//! One version of an operator, reduced to what is compared.

mod budget;
mod crd;
mod csv;
mod kinds;
mod lenient;
mod permission;
mod properties;
mod rbac;
mod schema;
mod selector;
mod webhook;
mod word;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::{
    budget::Budget,
    crd::{Crd, CrdVersion},
    csv::Csv,
    kinds::Origin,
    permission::patterns_for,
    properties::{Properties, Property},
    rbac::Rbac,
    schema::{ListType, Schema, SchemaText, Type},
    webhook::Webhook,
};
pub use self::{
    csv::InstallMode,
    kinds::ObjectKind,
    permission::{Coverage, Permission, Scope, Target},
    rbac::{Grant, Holder, OutsideGrant, OutsideRole},
    webhook::{WebhookId, WebhookRule, WebhookType},
    word::Word,
};

/// The content of a bundle, or what is installed of one. A [`Reader`](crate::Reader) makes it.
#[derive(Debug)]
pub struct Content {
    /// `sha256:` and 64 hex digits. It covers every object, but not file names or formatting.
    pub digest: String,
    /// Names each file with more than one document. OLM reads only the first.
    pub partly_read: Vec<String>,
    pub(crate) origin: Origin,
    pub(crate) csv: Csv,
    pub(crate) properties: Properties,
    pub(crate) crds: BTreeMap<Word, Crd>,
    /// What the roles and bindings beside the CSV grant.
    pub(crate) grants: Vec<Grant>,
    pub(crate) outside_grants: Vec<OutsideGrant>,
    pub(crate) objects: BTreeSet<(ObjectKind, Word)>,
}

impl Content {
    pub fn csv_name(&self) -> &str {
        &self.csv.name
    }

    /// The objects that installing this bundle would create or overwrite. Those that exist are,
    /// with the installed CSV, what to compare it with. OLM puts Roles and RoleBindings into the
    /// plan's namespace.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectKind, &str)> {
        self.objects.iter().map(|(kind, name)| (*kind, &**name))
    }
}
