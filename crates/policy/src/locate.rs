//! Finds the namespace of a policy that states none.

use plangate_api::status::Status;

use crate::{
    catalog_packages::{PackageCache, PackageLookup},
    problem::Problem,
    recorded,
    resolved::{ResolvedPolicy, Validity},
    target::Target,
    validated,
};

impl ResolvedPolicy {
    /// Fills in a namespace that the policy leaves out: the one in which it was found before, else
    /// the one that the catalog suggests, else `fallback`.
    pub fn locate(
        &self,
        status: &Status,
        catalog_packages: &PackageCache,
        fallback: Option<&str>,
    ) -> Self {
        let mut located = self.clone();
        let (Target::Omitted, Some(package)) = (&self.namespace, self.package.named()) else {
            return located;
        };
        let validated = if let Validity::Valid(validated) = &self.validity {
            Some(validated)
        } else {
            None
        };
        let before = recorded::last_operator(status)
            .filter(|(was, _)| *was == package)
            .map(|(_, namespace)| namespace);
        let found = before.map(Ok).or_else(|| {
            let package_lookup = &catalog_packages
                .get(self.package_query.as_ref()?)?
                .package_lookup;
            let channel =
                validated.and_then(|validated| validated.rules.subscription.channel.as_deref());
            Some(suggested_namespace(
                package,
                package_lookup,
                channel.unwrap_or_default(),
                fallback,
            ))
        });
        match found {
            Some(Ok(namespace)) => {
                located.namespace = Target::Named(namespace.to_owned());
                let group = validated.and_then(|validated| validated.group.as_ref());
                if let Some(problem) = group.and_then(|group| group.misplaced(namespace)) {
                    located.validity = Validity::Invalid(vec![problem]);
                }
            }
            Some(Err(why)) if validated.is_some() => {
                let problem = Problem::new(
                    "spec.subscription.namespace",
                    format!("is not set, and {why}"),
                );
                located.validity = Validity::Invalid(vec![problem]);
            }
            None if validated.is_some() => {
                located.validity = Validity::Pending("the catalog's suggested namespace")
            }
            _ => {}
        }
        located
    }
}

fn suggested_namespace<'a>(
    package: &str,
    package_lookup: &'a PackageLookup,
    channel: &str,
    fallback: Option<&'a str>,
) -> Result<&'a str, String> {
    let found = package_lookup.sole(package)?.channel(channel);
    let suggested = found.and_then(|found| {
        found
            .head_description
            .annotations
            .suggested_namespace
            .as_deref()
    });
    suggested
        .filter(|name| validated::is_dns_label(name))
        .or(fallback)
        .ok_or_else(|| match found {
            None if !channel.is_empty() => {
                format!("the package has no channel {channel:?} to suggest one")
            }
            _ => "the catalog suggests none".into(),
        })
}
