//! A valid policy, and the checks that a schema cannot make.

use std::sync::Arc;

use plangate_api::spec::{
    ComplianceConfig, ComplianceType, Recover, RemovalBehavior, SharedPlans, Spec, UpgradeApproval,
};
use plangate_api::{ObjectKey, history::TEXT_LIMIT, text::cut};
use plangate_resolver::{
    DesiredSubscription, Expedite, Parts, Rules, Versions, equivalence,
    range::VersionRange,
    window::{Window, parse_duration},
};
use serde_json::{Map, Value};

use crate::{problem::Problem, shape::TemplateState};

/// What a template prints for a missing key.
const NO_VALUE: &str = "<no value>";

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedSpec {
    pub rules: Arc<Rules>,
    pub group: Option<DesiredGroup>,
    pub removal: RemovalBehavior,
    pub compliance: ComplianceConfig,
    /// The Subscription's config may hold a Secret's value, so nothing that could quote it may be
    /// shown.
    pub sensitive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DesiredGroup {
    pub name: String,
    namespace: Option<String>,
    /// The stated fields that are not empty: an empty value never clears anything.
    pub spec: Map<String, Value>,
}

impl DesiredGroup {
    pub(crate) fn misplaced(&self, namespace: &str) -> Option<Problem> {
        let stated = self
            .namespace
            .as_ref()
            .filter(|stated| *stated != namespace)?;
        let message = format!("is {stated:?}, but the Subscription's namespace is {namespace:?}");
        Some(Problem::new("spec.operatorGroup.namespace", message))
    }
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len())
        && text.bytes().all(allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// A template gives one text, so an entry of a list of CSVs can name several.
fn names_in(entry: &str) -> impl Iterator<Item = &str> + Clone {
    entry
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// `spec` has passed the schemas. With unrendered templates the result is good for its problems
/// only.
pub(crate) fn build(
    spec: Spec,
    policy: &ObjectKey,
    braces: TemplateState,
    sensitive: bool,
) -> Result<ValidatedSpec, Vec<Problem>> {
    let mut builder = Builder {
        braces,
        problems: Vec::new(),
    };
    let recover = builder.recover(&spec);
    let mut subscription = builder.subscription(&spec.subscription);
    if let Some(recover) = &recover {
        subscription.restart_at = Some(recover.to.clone());
        // `recover.from` is never allowed, so a new cluster that started there would wait for ever.
        if subscription.starting_csv.as_ref() == Some(&recover.from) {
            subscription.starting_csv = None;
        }
    }
    let rules = Rules {
        subscription,
        recover,
        versions: builder.versions(&spec),
        upgrades: spec.upgrade_approval == UpgradeApproval::Automatic,
        minimum_age: spec
            .minimum_age
            .as_ref()
            .and_then(|age| builder.parsed("spec.minimumAge", parse_duration(age))),
        windows: builder.windows(&spec),
        after: builder.after(&spec, policy),
        soak: spec
            .soak
            .as_ref()
            .and_then(|soak| builder.parsed("spec.soak", parse_duration(soak))),
        expedite: builder.expedite(&spec),
        dependencies: spec.dependencies.unwrap_or_default(),
        parts: builder.parts(&spec),
        // The operators beside a veto would have gone on without it, so one that needs it must not
        // hold up the rest.
        shared_plans: spec.shared_plans.unwrap_or(match spec.compliance_type {
            ComplianceType::MustHave => SharedPlans::Wait,
            ComplianceType::MustNotHave => SharedPlans::Split,
        }),
        neighbors: spec.neighbors.unwrap_or_default(),
        review: spec.review.iter().copied().collect(),
        reviewed: spec
            .reviewed
            .iter()
            .flat_map(|entry| names_in(entry))
            .map(str::to_owned)
            .collect(),
    };
    let group = spec
        .operator_group
        .map(|group| builder.group(group, &spec.subscription));
    let (removal, compliance) = (spec.removal_behavior, spec.compliance_config);
    let validated = ValidatedSpec {
        rules: Arc::new(rules),
        group,
        removal,
        compliance,
        sensitive,
    };
    if builder.problems.is_empty() {
        Ok(validated)
    } else {
        Err(builder.problems)
    }
}

struct Builder {
    braces: TemplateState,
    problems: Vec<Problem>,
}

impl Builder {
    fn parsed<T>(&mut self, field: &str, result: Result<T, impl ToString>) -> Option<T> {
        if let Err(error) = &result {
            self.problems.push(Problem::new(field, error.to_string()));
        }
        result.ok()
    }

    fn is_open(&self, text: &str) -> bool {
        self.braces == TemplateState::Unrendered && text.contains("{{")
    }

    /// A text field of a free-form part, unless it is absent or not rendered yet.
    fn text<'a>(&self, part: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
        part.get(key)
            .and_then(Value::as_str)
            .filter(|text| !self.is_open(text))
    }

    fn require(&mut self, field: String, text: &str, valid: bool, what: &str) {
        if !valid {
            let why = if text.contains(NO_VALUE) {
                "; a template found no such key"
            } else {
                ""
            };
            self.problems
                .push(Problem::new(field, format!("{text:?} is not {what}{why}")));
        }
    }

    fn subscription(&mut self, stated: &Map<String, Value>) -> DesiredSubscription {
        const NAME: &str = "a name of lowercase letters, digits and hyphens";
        for key in ["name", "namespace"] {
            if let Some(text) = self.text(stated, key) {
                self.require(
                    format!("spec.subscription.{key}"),
                    text,
                    is_dns_label(text),
                    NAME,
                );
            }
        }
        let mut optional = |key: &str, valid: fn(&str) -> bool, what: &str| {
            let text = self.text(stated, key).filter(|text| !text.is_empty())?;
            self.require(format!("spec.subscription.{key}"), text, valid(text), what);
            Some(text.to_owned())
        };
        let usable = |text: &str| {
            !text.contains(NO_VALUE) && !text.contains("{{") && !text.contains(char::is_control)
        };
        DesiredSubscription {
            channel: optional("channel", usable, "the name of a channel"),
            source: optional("source", is_dns_name, NAME),
            source_namespace: optional("sourceNamespace", is_dns_label, NAME),
            starting_csv: optional("startingCSV", usable, "the name of a CSV"),
            restart_at: None,
            config: stated
                .get("config")
                .filter(|config| !equivalence::is_empty(config))
                .map(quote_fractions),
        }
    }

    fn versions(&mut self, spec: &Spec) -> Versions {
        let mut names = Vec::new();
        for (at, entry) in spec.versions.iter().enumerate() {
            let items = names_in(entry);
            let range = items
                .clone()
                .find(|item| *item != NO_VALUE && VersionRange::looks_like_range(item));
            if let Some(range) = range
                && !self.is_open(entry)
            {
                let message =
                    format!("{range:?} is not the name of a CSV; ranges go in spec.versionRange");
                self.problems
                    .push(Problem::new(format!("spec.versions[{at}]"), message));
            }
            names.extend(items.map(str::to_owned));
        }
        if names.is_empty() && !spec.versions.is_empty() && spec.version_range.is_none() {
            self.problems.push(Problem::new(
                "spec.versions",
                "every entry is empty; to allow any version, write or render *",
            ));
        }
        let range = spec
            .version_range
            .as_ref()
            .and_then(|text| self.parsed("spec.versionRange", text.parse::<VersionRange>()));
        Versions { names, range }
    }

    fn recover(&mut self, spec: &Spec) -> Option<Recover> {
        let recover = spec.recover.clone()?;
        for (key, name) in [("from", &recover.from), ("to", &recover.to)] {
            let valid = is_dns_name(name) && !VersionRange::looks_like_range(name);
            self.require(
                format!("spec.recover.{key}"),
                name,
                valid,
                "the name of a CSV, such as etcd.v1.4.2",
            );
        }
        if recover.from == recover.to {
            self.problems.push(Problem::new(
                "spec.recover.to",
                "must differ from spec.recover.from",
            ));
        }
        if spec.compliance_type == ComplianceType::MustNotHave {
            self.problems.push(Problem::new(
                "spec.recover",
                "has no meaning under mustnothave",
            ));
        }
        Some(recover)
    }

    fn after(&mut self, spec: &Spec, policy: &ObjectKey) -> Vec<ObjectKey> {
        let mut others = Vec::new();
        for (at, entry) in spec.after.iter().enumerate() {
            let (other, valid) = match entry.split_once('/') {
                Some((namespace, name)) => {
                    (ObjectKey::new(namespace, name), is_dns_label(namespace))
                }
                None => (ObjectKey::new(&policy.namespace, entry), true),
            };
            self.require(
                format!("spec.after[{at}]"),
                entry,
                valid && is_dns_name(&other.name),
                "one policy's name, or namespace/name",
            );
            others.push(other);
        }
        others
    }

    fn expedite(&mut self, spec: &Spec) -> Option<Box<Expedite>> {
        let stated = spec.expedite.as_ref()?;
        // `1.4` could mean 1.4.0 or all of 1.4.
        let version = stated.up_to.strip_prefix('v').unwrap_or(&stated.up_to);
        let is_whole = semver::Version::parse(version).is_ok();
        let versions = format!("<={version}").parse().ok().filter(|_| is_whole);
        self.require(
            "spec.expedite.upTo".into(),
            &stated.up_to,
            versions.is_some(),
            "a whole version, such as 1.4.3",
        );
        let until = stated.until.parse().ok();
        self.require(
            "spec.expedite.until".into(),
            &stated.until,
            until.is_some(),
            "a date, a time and an offset, such as 2030-01-05T00:00:00Z",
        );
        Some(Box::new(Expedite {
            versions: versions?,
            until: until?,
            reason: stated.reason.clone().map(|it| cut(it, TEXT_LIMIT)),
        }))
    }

    fn parts(&mut self, spec: &Spec) -> Parts {
        for (at, part) in spec.parts.iter().enumerate() {
            let valid = (1..=253).contains(&part.len())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "*._-".contains(c));
            self.require(
                format!("spec.parts[{at}]"),
                part,
                valid,
                "one package's name, or a pattern such as odf-*",
            );
        }
        Parts(spec.parts.clone())
    }

    fn windows(&mut self, spec: &Spec) -> Vec<Window> {
        let mut windows = Vec::new();
        for (at, stated) in spec.upgrade_windows.iter().enumerate() {
            let zone = stated.time_zone.as_deref();
            match Window::new(&stated.days, &stated.start, &stated.duration, zone) {
                Ok(window) => windows.push(window),
                Err(error) => {
                    let field = format!("spec.upgradeWindows[{at}].{}", error.field);
                    self.problems.push(Problem::new(field, error.problem));
                }
            }
        }
        windows
    }

    fn group(
        &mut self,
        mut stated: Map<String, Value>,
        subscription: &Map<String, Value>,
    ) -> DesiredGroup {
        let name = self.text(&stated, "name").map(str::to_owned);
        if let Some(name) = &name {
            self.require(
                "spec.operatorGroup.name".into(),
                name,
                is_dns_name(name),
                "a valid name",
            );
        }
        let namespace = self
            .text(&stated, "namespace")
            .filter(|text| !text.is_empty())
            .map(str::to_owned);
        stated.retain(|key, value| {
            key != "name" && key != "namespace" && !equivalence::is_empty(value)
        });
        let group = DesiredGroup {
            name: name.unwrap_or_default(),
            namespace,
            spec: stated,
        };
        if let Some(namespace) = self.text(subscription, "namespace") {
            self.problems.extend(group.misplaced(namespace));
        }
        group
    }
}

/// People write `cpu: 0.5`, but OLM's CRD takes a quantity only as a whole number or as text.
fn quote_fractions(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => number.to_string().into(),
        Value::Array(items) => items.iter().map(quote_fractions).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), quote_fractions(value)))
            .collect(),
        _ => value.clone(),
    }
}
