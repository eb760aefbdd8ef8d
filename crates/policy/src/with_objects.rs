//! A policy beside what its namespace has for its package.

use std::collections::BTreeMap;

use plangate_api::{
    ObjectKey,
    catalog::CatalogPackage,
    olm::{Csv, Subscription},
    status::Status,
    text::list,
};
use plangate_resolver::{Listing, Rules};

use crate::{
    catalog_packages::{Answered, PackageLookup},
    input::{EvaluationInput, PolicyInput},
    problem::Problem,
    resolved::{ResolvedPolicy, Validity},
    validated::ValidatedSpec,
};

pub(crate) struct PolicyWithObjects<'a> {
    pub resolved: &'a ResolvedPolicy,
    pub status: &'a Status,
    pub package: &'a str,
    pub subscriptions: Vec<&'a Subscription>,
    pub csvs: Vec<&'a Csv>,
    pub package_lookup: Option<&'a PackageLookup>,
    /// Of the catalog that the Subscription uses, or would use.
    pub catalog_package: Option<&'a CatalogPackage>,
    /// The CSV through which the operator already serves this namespace from another.
    pub provider: Option<&'a Csv>,
    /// All the enforced policies for this operator, if there are several.
    pub overlapping: Vec<&'a ObjectKey>,
    /// `resolved.validity`, made invalid or pending if another policy overlaps or the catalog has
    /// no defaults.
    pub validity: Validity,
}

impl<'a> PolicyWithObjects<'a> {
    pub fn new(
        input: &EvaluationInput<'a>,
        member: &PolicyInput<'a>,
        claimants: &BTreeMap<&str, Vec<&'a ObjectKey>>,
    ) -> Self {
        let PolicyInput { resolved, status } = *member;
        let package = resolved.package.named().unwrap_or_default();
        let subscriptions = input.subscriptions().iter();
        let subscriptions: Vec<_> = subscriptions
            .filter(|s| !package.is_empty() && s.spec.package == package)
            .collect();
        let answered = resolved
            .package_query
            .as_ref()
            .and_then(|key| input.catalog_packages.get(key));
        let package_lookup = answered.map(|answered| &answered.package_lookup);
        let catalog_package = package_lookup.and_then(|package_lookup| {
            let in_use = subscriptions
                .first()
                .and_then(|subscription| package_lookup.from_catalog(&subscription.catalog()));
            in_use.or_else(|| package_lookup.sole(package).ok())
        });
        let overlapping = claimants
            .get(package)
            .filter(|all| resolved.enforced && all.len() > 1);
        let mut policy = Self {
            resolved,
            status,
            package,
            subscriptions,
            csvs: input
                .csvs()
                .iter()
                .filter(|csv| csv.belongs_to(package))
                .collect(),
            package_lookup,
            catalog_package,
            provider: None,
            overlapping: overlapping.cloned().unwrap_or_default(),
            validity: resolved.validity.clone(),
        };
        if let Validity::Valid(validated) = &resolved.validity {
            policy.provider = policy.find_provider(input, validated);
            if let Some(validity) = policy
                .overlap()
                .or_else(|| policy.lack_of_defaults(validated))
            {
                policy.validity = validity;
            }
        }
        policy
    }

    fn overlap(&self) -> Option<Validity> {
        let message = format!(
            "several enforced policies name this operator: {}",
            list(self.overlapping_names())
        );
        (!self.overlapping.is_empty())
            .then(|| Validity::Invalid(vec![Problem::new("spec.subscription", message)]))
    }

    /// As `status.overlappingPolicies` spells them.
    pub fn overlapping_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .overlapping
            .iter()
            .map(|policy| format!("{}.{}", policy.name, policy.namespace))
            .collect();
        names.sort();
        names
    }

    /// Defaults fill a new Subscription only, so a policy that has one needs no catalog.
    fn lack_of_defaults(&self, validated: &ValidatedSpec) -> Option<Validity> {
        let desired = &validated.rules.subscription;
        let stated = [
            ("source", &desired.source),
            ("sourceNamespace", &desired.source_namespace),
            ("channel", &desired.channel),
        ];
        let (unstated, _) = stated.into_iter().find(|(_, value)| value.is_none())?;
        if !self.resolved.must_have || !self.subscriptions.is_empty() || self.provider.is_some() {
            return None;
        }
        let why = match self
            .package_lookup
            .map(|package_lookup| package_lookup.sole(self.package))
        {
            None => return Some(Validity::Pending("the catalog's defaults")),
            Some(Ok(catalog_package))
                if desired.channel.is_some() || !catalog_package.default_channel.is_empty() =>
            {
                return None;
            }
            Some(Ok(_)) => "the package has no default channel".into(),
            Some(Err(why)) => why,
        };
        let source = desired
            .source
            .as_ref()
            .map(|source| format!(" (its source is {source})"))
            .unwrap_or_default();
        Some(Validity::Invalid(vec![Problem::new(
            format!("spec.subscription.{unstated}"),
            format!("is not set, and {why}{source}"),
        )]))
    }

    fn find_provider(
        &self,
        input: &EvaluationInput<'a>,
        validated: &ValidatedSpec,
    ) -> Option<&'a Csv> {
        let scoped = validated
            .group
            .as_ref()
            .is_some_and(|group| group.spec.contains_key("targetNamespaces"));
        if !self.resolved.must_have || scoped || !self.csvs.is_empty() {
            return None;
        }
        let namespace = input.namespace?;
        let elsewhere = input
            .inventory
            .csvs
            .indexed(self.package)
            .filter(|csv| !csv.meta.is_deleting());
        elsewhere
            .filter(|csv| csv.serves(namespace))
            .max_by_key(|csv| csv.bundle.version())
    }

    /// What its Subscription's catalog has of the channel that it follows, where the package server
    /// has told.
    pub fn listing(&self, input: &EvaluationInput<'a>) -> Option<Listing<'a>> {
        let (subscription, key) = (self.subscription()?, self.resolved.package_query.as_ref()?);
        let Answered {
            package_lookup: package_lookup @ PackageLookup::Known(_),
            asked,
        } = input.catalog_packages.get(key)?
        else {
            return None;
        };
        let catalog = Some(subscription.catalog()).filter(|catalog| key.covers(catalog))?;
        let catalog_package = package_lookup.from_catalog(&catalog);
        // The package server has nothing of a catalog that is missing or down.
        if catalog_package.is_none()
            && !input
                .inventory
                .catalogs
                .get(&catalog.namespace, &catalog.name)?
                .is_ready()
        {
            return None;
        }
        Some(Listing {
            catalog_package,
            channel: catalog_package
                .and_then(|catalog_package| catalog_package.channel(&subscription.spec.channel)),
            asked: *asked,
        })
    }

    /// Those of a valid `musthave` policy whose operator belongs in this namespace.
    pub fn rules(&self) -> Option<&Rules> {
        match &self.validity {
            Validity::Valid(validated) if self.resolved.must_have && self.provider.is_none() => {
                Some(&validated.rules)
            }
            _ => None,
        }
    }

    pub fn subscription(&self) -> Option<&'a Subscription> {
        self.subscriptions.first().copied()
    }

    pub fn installed(&self) -> Option<&'a Csv> {
        let name = self.subscription()?.installed_csv()?;
        self.csvs.iter().copied().find(|csv| csv.meta.name == name)
    }
}
