//! What a policy means, once its templates are rendered and its spec is checked.

use std::sync::Arc;

use plangate_api::{Inventory, ObjectKey};

use crate::{
    catalog_packages::PackageQuery, problem::Problem, recorded::ExtensionFields, target::Target,
    validated::ValidatedSpec,
};

/// One generation of one policy, understood as far as it can be.
#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedPolicy {
    pub name: ObjectKey,
    pub uid: String,
    pub generation: i64,
    pub enforced: bool,
    pub must_have: bool,
    pub severity: String,
    /// `Omitted` only for a policy that names no package at all, and so claims nothing.
    pub package: Target,
    /// `Omitted` until [`ResolvedPolicy::locate`] has found the default.
    pub namespace: Target,
    pub validity: Validity,
    /// It has templates. With `Templates::Defer` they were parsed, and not rendered.
    pub templated: bool,
    /// It is invalid because a template ran out of time, which another try may not.
    pub timed_out: bool,
    /// A template gives its namespace, so a change to what that looks up can aim it anywhere.
    pub namespace_is_templated: bool,
    /// The PackageManifests that it needs.
    pub package_query: Option<PackageQuery>,
    pub(crate) extensions: ExtensionFields,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Validity {
    Valid(Arc<ValidatedSpec>),
    /// Never empty.
    Invalid(Vec<Problem>),
    /// With what it waits for.
    Pending(&'static str),
}

impl ResolvedPolicy {
    /// The same policy as one that plangate was told to leave alone: it claims nothing, and says
    /// why.
    pub fn disregarded(&self, problem: Problem) -> Self {
        let (package, namespace, validity) = (
            Target::Omitted,
            Target::Unresolved,
            Validity::Invalid(vec![problem]),
        );
        Self {
            package,
            namespace,
            validity,
            templated: false,
            package_query: None,
            ..self.clone()
        }
    }

    /// The namespace and package that it claims, if both are known.
    pub fn exact_claim(&self) -> Option<(&str, &str)> {
        if !self.enforced {
            return None;
        }
        self.namespace.named().zip(self.package.named())
    }

    /// The policies that it comes after.
    pub fn after(&self) -> &[ObjectKey] {
        match &self.validity {
            Validity::Valid(validated) => &validated.rules.after,
            Validity::Invalid(_) | Validity::Pending(_) => &[],
        }
    }

    /// Whether its claim keeps OLM from approving by itself.
    pub fn restricts(&self) -> bool {
        !matches!(&self.validity, Validity::Valid(validated) if self.must_have && !validated.rules.restrict())
    }

    /// The policy's own Namespace or its operator's, if that is being deleted.
    pub(crate) fn closing(&self, inventory: &Inventory) -> Option<&str> {
        let is_deleting = |name: &&str| {
            inventory
                .namespace(name)
                .is_some_and(|it| it.meta.is_deleting())
        };
        let namespaces = [self.name.namespace(), self.namespace.named()];
        namespaces.into_iter().flatten().find(is_deleting)
    }

    /// Whether it has a say over approvals.
    pub fn claims(&self) -> bool {
        self.enforced && self.package != Target::Omitted
    }
}
