//! Single permissions, and whether a set of them covers another.

use std::collections::HashSet;

use serde::{Deserialize, Serialize, Serializer, ser::SerializeStruct};

use super::{budget::Budget, word::Word};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Cluster,
    Namespace,
}

impl Scope {
    /// The scopes whose grants also hold in this one.
    pub(crate) fn and_wider(self) -> &'static [Self] {
        match self {
            Self::Cluster => &[Self::Cluster],
            Self::Namespace => &[Self::Cluster, Self::Namespace],
        }
    }
}

/// One verb on one target. Wildcards stay as they are written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub scope: Scope,
    pub target: Target,
    pub verb: Word,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Resource {
        group: Word,
        /// With its subresource, as in `pods/exec`.
        resource: Word,
        /// `None` means every object.
        name: Option<Word>,
    },
    Url(Word),
}

/// Flat, with `""` for what does not apply, and a URL in `name`.
impl Serialize for Permission {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (group, resource, name) = match &self.target {
            Target::Resource {
                group,
                resource,
                name,
            } => (&**group, &**resource, name.as_deref().unwrap_or_default()),
            Target::Url(url) => ("", "", &**url),
        };
        let mut fields = serializer.serialize_struct("Permission", 5)?;
        fields.serialize_field("scope", &self.scope)?;
        fields.serialize_field("group", group)?;
        fields.serialize_field("resource", resource)?;
        fields.serialize_field("verb", &self.verb)?;
        fields.serialize_field("name", name)?;
        fields.end()
    }
}

impl Permission {
    pub(crate) fn at(&self, scope: Scope) -> Self {
        Self {
            scope,
            ..self.clone()
        }
    }
}

/// An RBAC `PolicyRule`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Rule {
    verbs: Vec<Word>,
    #[serde(rename = "apigroups")]
    groups: Vec<Word>,
    resources: Vec<Word>,
    #[serde(rename = "resourcenames")]
    names: Vec<Word>,
    #[serde(rename = "nonresourceurls")]
    urls: Vec<Word>,
}

impl Rule {
    /// Every single permission of the rules.
    pub fn expand(
        rules: &[Self],
        scope: Scope,
        budget: &mut Budget,
    ) -> Result<Vec<Permission>, Error> {
        let mut permissions = Vec::new();
        for rule in rules {
            for target in rule.targets(budget)? {
                for verb in &rule.verbs {
                    let (target, verb) = (target.clone(), verb.clone());
                    permissions.push(Permission {
                        scope,
                        target,
                        verb,
                    });
                }
            }
        }
        Ok(permissions)
    }

    fn targets(&self, budget: &mut Budget) -> Result<Vec<Target>, Error> {
        let mut targets = Vec::new();
        for url in &self.urls {
            // Coverage looks up each prefix of a URL, so a long one costs more.
            budget.spend(&[self.verbs.len(), 1 + url.len() / 16])?;
            targets.push(Target::Url(url.clone()));
        }
        let mut names: Vec<_> = self.names.iter().cloned().map(Some).collect();
        if names.is_empty() {
            names.push(None);
        }
        let lengths = [
            self.verbs.len(),
            self.groups.len(),
            self.resources.len(),
            names.len(),
        ];
        if budget.spend(&lengths)? == 0 {
            return Ok(targets);
        }
        for group in &self.groups {
            for resource in &self.resources {
                for name in &names {
                    targets.push(Target::Resource {
                        group: group.clone(),
                        resource: resource.clone(),
                        name: name.clone(),
                    });
                }
            }
        }
        Ok(targets)
    }
}

/// Permissions that someone holds, indexed so that a question takes a few look-ups.
#[derive(Default)]
pub struct Coverage<'a> {
    held: HashSet<(Scope, &'a str, Key<'a>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    /// Group, resource and name.
    Resource(&'a str, &'a str, Option<&'a str>),
    Url(&'a str),
    UrlPrefix(&'a str),
}

impl<'a> Coverage<'a> {
    pub fn add(&mut self, permission: &'a Permission) {
        let key = match &permission.target {
            Target::Resource {
                group,
                resource,
                name,
            } => Key::Resource(group, resource, name.as_deref()),
            Target::Url(url) if url.ends_with('*') => Key::UrlPrefix(url.trim_end_matches('*')),
            Target::Url(url) => Key::Url(url),
        };
        self.held.insert((permission.scope, &permission.verb, key));
    }

    /// Whether Kubernetes would allow all that `wanted` allows. Only a wildcard covers a wildcard.
    pub fn covers(&self, wanted: &Permission) -> bool {
        let holds = |key: Key| {
            wanted.scope.and_wider().iter().any(|&scope| {
                self.held.contains(&(scope, &wanted.verb, key))
                    || self.held.contains(&(scope, "*", key))
            })
        };
        match &wanted.target {
            Target::Url(url) => {
                let mut prefixes = (0..=url.len()).filter_map(|end| url.get(..end));
                holds(Key::Url(url)) || prefixes.any(|prefix| holds(Key::UrlPrefix(prefix)))
            }
            Target::Resource {
                group,
                resource,
                name,
            } => {
                for resource in patterns_for(resource) {
                    for group in [group, "*"] {
                        if holds(Key::Resource(group, &resource, None))
                            || holds(Key::Resource(group, &resource, name.as_deref()))
                        {
                            return true;
                        }
                    }
                }
                false
            }
        }
    }
}

/// What a rule can say to match this resource. RBAC knows `*/scale`, but not `pods/*`.
pub fn patterns_for(resource: &str) -> Vec<String> {
    let mut patterns = vec![resource.to_owned(), "*".to_owned()];
    if let Some((_, subresource)) = resource.split_once('/') {
        patterns.push(format!("*/{subresource}"));
    }
    patterns
}
