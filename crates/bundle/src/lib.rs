//! What an upgrade of an operator changes, and whether OLM would fail on it. Nothing here does I/O.
//!
//! ```text
//! files, a ConfigMap, a plan's steps ─► Content ─┐               ┌─► text, Markdown, JSON
//!                                                ├─► Comparison ─┼─► Summary ─► checks
//! the live CSV, CRDs and roles ───────► Content ─┘               └─► ObjectValidator
//! ```
//!
//! A [`Content`] can take a few MiB, so drop it after comparing. A [`Summary`] is small enough to
//! keep. Each module imports only those before it: `content`, `read`, `compare`, `check`, `report`.
//!
//! ```
//! use plangate_api::review::ReviewClass;
//! use plangate_bundle::{Reader, Targets, compare};
//!
//! let mut old = Reader::bundle();
//! old.add_file("csv.yaml", b"{kind: ClusterServiceVersion, metadata: {name: acorn.v1}}")?;
//! let mut new = Reader::bundle();
//! new.add_file("csv.yaml", b"
//! kind: ClusterServiceVersion
//! metadata: {name: acorn.v2}
//! spec:
//!   install:
//!     spec:
//!       permissions:
//!       - rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]
//! ")?;
//! let comparison = compare(&old.finish()?, &new.finish()?, Targets::Unknown);
//! assert!(comparison.review.contains(&ReviewClass::SensitivePermissions));
//! # Ok::<(), plangate_bundle::Error>(())
//! ```

mod check;
mod compare;
mod content;
mod error;
pub mod limits;
mod read;
mod report;

pub use check::{Failure, ObjectValidator, Prerequisites};
pub use compare::{
    AddedPermissions, Changed, Comparison, CrdChange, CrdEvent, SchemaCause, SchemaChange,
    Sensitivity, SetChange, Targets, VersionToValidate, WebhookChange, WebhookEvent, compare,
};
pub use content::{
    Content, Coverage, Grant, Holder, InstallMode, ObjectKind, OutsideGrant, OutsideRole,
    Permission, Scope, Target, WebhookId, WebhookRule, WebhookType, Word,
};
pub use error::Error;
pub use read::{ConfigMapReference, Reader, Source};
pub use report::{Excerpt, Layout, Summary};
