//! Words every change of a comparison, and sorts the lines into sections.

use std::collections::{BTreeMap, BTreeSet};

use plangate_api::{review::ReviewClass, text::list};

use super::permissions;
use crate::compare::{Changed, Comparison, CrdChange, CrdEvent, SchemaCause, SetChange};
use crate::compare::{WebhookChange, WebhookEvent};
use crate::content::{InstallMode, WebhookType};

/// The order is that of a report: the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    CrdVersions,
    SensitivePermissions,
    CrdSchemas,
    Webhooks,
    Permissions,
    Requirements,
    Other,
    Images,
}

impl Section {
    pub fn title(self) -> &'static str {
        match self {
            Self::CrdVersions => "CRD versions",
            Self::SensitivePermissions => "Sensitive permissions",
            Self::CrdSchemas => "CRD schemas",
            Self::Webhooks => "Webhooks",
            Self::Permissions => "Ordinary permissions",
            Self::Requirements => "Requirements",
            Self::Other => "Other changes",
            Self::Images => "Images",
        }
    }

    /// The sections that show why an upgrade is in a class.
    pub fn of(class: ReviewClass) -> &'static [Self] {
        match class {
            ReviewClass::SensitivePermissions => &[Self::SensitivePermissions],
            ReviewClass::Permissions => &[Self::SensitivePermissions, Self::Permissions],
            ReviewClass::CrdVersions => &[Self::CrdVersions],
            ReviewClass::CrdSchemas => &[Self::CrdSchemas],
            ReviewClass::Webhooks => &[Self::Webhooks],
        }
    }
}

/// The lines of each section that has any. They hold a bundle's text as it is.
pub fn sections(comparison: &Comparison) -> BTreeMap<Section, Vec<String>> {
    let mut sections: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut add = |section, line| sections.entry(section).or_default().push(line);
    let or_other = |needs_review, section| {
        if needs_review {
            section
        } else {
            Section::Other
        }
    };

    for line in permissions::lines(&comparison.permissions) {
        match line.sensitivity {
            Some(_) => add(Section::SensitivePermissions, line.text),
            None => add(Section::Permissions, line.text),
        }
    }
    for change in &comparison.crd_changes {
        add(
            or_other(change.needs_review(), Section::CrdVersions),
            crd_line(change),
        );
    }
    for (needs_review, line) in schema_lines(comparison) {
        add(or_other(needs_review, Section::CrdSchemas), line);
    }
    for change in &comparison.webhook_changes {
        add(
            or_other(change.needs_review(), Section::Webhooks),
            webhook_line(change),
        );
    }
    for line in requirement_lines(comparison) {
        add(Section::Requirements, line);
    }
    for line in image_lines(&comparison.images) {
        add(Section::Images, line);
    }
    sections
}

fn crd_line(
    CrdChange {
        crd,
        version,
        event,
    }: &CrdChange,
) -> String {
    let what = match event {
        CrdEvent::ScopeChanged => "the scope changes, so the upgrade would fail".into(),
        CrdEvent::StoredVersionRemoved => {
            format!("the stored version {version} is removed, so the upgrade would fail")
        }
        CrdEvent::ServedVersionRemoved => format!("the served version {version} is removed"),
        CrdEvent::VersionNoLongerServed => format!("{version} is no longer served"),
        CrdEvent::CrdDropped => "the CRD leaves the bundle, and stays on the cluster".into(),
        CrdEvent::StorageVersionChanged => format!("{version} becomes the storage version"),
        CrdEvent::UnservedVersionRemoved => format!("the unserved version {version} is removed"),
        CrdEvent::VersionServedAgain => format!("{version} is now served"),
        CrdEvent::VersionAdded => format!("{version} is added"),
        CrdEvent::CrdAdded => "the CRD is added".into(),
    };
    format!("{crd}: {what}")
}

/// A change that several versions share takes one line. Each comes with whether it needs review.
fn schema_lines(comparison: &Comparison) -> Vec<(bool, String)> {
    let mut versions_by_change: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in &comparison.schema_changes {
        let key = (
            change.cause,
            &change.crd,
            &change.path,
            &change.detail,
            change.needs_review(),
        );
        versions_by_change
            .entry(key)
            .or_default()
            .push(&change.version);
    }
    let mut lines = Vec::new();
    for ((cause, crd, path, detail, needs_review), versions) in versions_by_change {
        let what = match cause {
            SchemaCause::FieldRemoved => "is removed".into(),
            SchemaCause::UnknownFieldsDropped => "no longer keeps unknown fields".into(),
            SchemaCause::TypeChanged => format!("changes type {detail}"),
            SchemaCause::RequiredAdded => format!("now requires {detail}"),
            SchemaCause::RequiredDefaultRemoved => "is required, and loses its default".into(),
            SchemaCause::NoLongerNullable => "can no longer be null".into(),
            SchemaCause::EnumNarrowed => format!("allows fewer values: {detail}"),
            SchemaCause::BoundTightened => format!("has tighter bounds: {detail}"),
            SchemaCause::PatternAdded => format!("must now match {detail}"),
            SchemaCause::PatternChanged => format!("must match another pattern: {detail}"),
            SchemaCause::FormatChanged => format!("must now have the format {detail}"),
            SchemaCause::AlternativesChanged => format!("has another {detail}"),
            SchemaCause::ListKeysAdded => format!("must now have items that differ in {detail}"),
            SchemaCause::CelRuleAdded => format!("must now satisfy {detail}"),
            SchemaCause::DefaultChanged => format!("changes its default {detail}"),
        };
        let path = if path.is_empty() { "the object" } else { path };
        lines.push((
            needs_review,
            format!("{crd} {}: {path} {what}", list(versions)),
        ));
    }
    if comparison.schema_changes_omitted > 0 {
        lines.push((
            true,
            format!("and {} more changes", comparison.schema_changes_omitted),
        ));
    }
    lines
}

fn webhook_line(change: &WebhookChange) -> String {
    let mut operations_by_resource: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for rule in &change.rules {
        let key = (&rule.group, &rule.resource);
        operations_by_resource
            .entry(key)
            .or_default()
            .push(&rule.operation);
    }
    let mut reach = Vec::new();
    for ((group, resource), operations) in operations_by_resource {
        let dot = if group.is_empty() { "" } else { "." };
        reach.push(format!("{} of {resource}{dot}{group}", list(operations)));
    }
    reach.extend(change.converts.iter().map(ToString::to_string));
    let reach = reach.join("; ");

    let what = match change.event {
        WebhookEvent::Added if reach.is_empty() => "is added".into(),
        WebhookEvent::Added => format!("is added, for {reach}"),
        WebhookEvent::RulesAdded => format!("now also handles {reach}"),
        WebhookEvent::FailsClosed => "now refuses requests while it is down".into(),
        WebhookEvent::SelectorChanged => "has an objectSelector that may select more".into(),
        WebhookEvent::Removed => "is removed".into(),
    };
    let kind = match change.webhook.r#type {
        WebhookType::Mutating => "mutating",
        WebhookType::Validating => "validating",
        WebhookType::Conversion => "conversion",
    };
    format!("the {kind} webhook {} {what}", change.webhook.name)
}

fn requirement_lines(comparison: &Comparison) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |name: &str, from: &str, to: &str| {
        let [from, to] = [from, to].map(|value| if value.is_empty() { "none" } else { value });
        lines.push(format!("{name}: {from} -> {to}"));
    };
    if let Some(Changed { from, to }) = &comparison.min_kube_version {
        add("minKubeVersion", from, to);
    }
    if let Some(Changed { from, to }) = &comparison.max_openshift_version {
        add("olm.maxOpenShiftVersion", from, to);
    }
    if let Some(Changed { from, to }) = &comparison.install_modes {
        let names = |modes: &BTreeSet<InstallMode>| list(modes.iter().map(|m| format!("{m:?}")));
        add("install modes", &names(from), &names(to));
    }
    let SetChange { added, removed } = &comparison.requirements;
    lines.extend(added.iter().map(|what| format!("now requires {what}")));
    lines.extend(
        removed
            .iter()
            .map(|what| format!("no longer requires {what}")),
    );
    lines
}

/// One line for each repository, with those that only gain images first.
fn image_lines(images: &SetChange) -> Vec<String> {
    let mut by_repository: BTreeMap<&str, (Vec<&str>, Vec<&str>)> = BTreeMap::new();
    for (repository, tag) in images.removed.iter().map(|image| split_image(image)) {
        by_repository.entry(repository).or_default().0.push(tag);
    }
    for (repository, tag) in images.added.iter().map(|image| split_image(image)) {
        by_repository.entry(repository).or_default().1.push(tag);
    }
    let (mut added, mut others) = (Vec::new(), Vec::new());
    for (repository, (before, after)) in by_repository {
        if before.is_empty() {
            added.push(format!("{repository}: {} is added", list(after)));
        } else if after.is_empty() {
            others.push(format!("{repository}: {} is removed", list(before)));
        } else {
            others.push(format!("{repository}: {} -> {}", list(before), list(after)));
        }
    }
    [added, others].concat()
}

/// The repository, and the tag or the start of the digest.
fn split_image(image: &str) -> (&str, &str) {
    const SHORT_DIGEST: usize = "sha256:".len() + 12;
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let (repository, tag) = match name.rsplit_once(':') {
        // A colon before a slash sets off the registry's port.
        Some((repository, tag)) if !tag.contains('/') => (repository, tag),
        _ => (name, "latest"),
    };
    if digest.is_empty() {
        return (repository, tag);
    }
    (
        repository,
        &digest[..digest.floor_char_boundary(SHORT_DIGEST)],
    )
}
