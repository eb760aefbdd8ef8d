//! Where content comes from, and which kinds of object it is made of.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Bundle,
    Cluster,
}

/// The kinds that are compared, besides the CSV.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize,
)]
pub enum ObjectKind {
    CustomResourceDefinition,
    ClusterRole,
    ClusterRoleBinding,
    Role,
    RoleBinding,
}
