//! A policy beside what its namespace has for its package.

use std::collections::BTreeMap;

use plangate_api::{
    Name,
    catalog::Offer,
    olm::{Csv, Subscription},
    status::Status,
    text::list,
};
use plangate_resolver::{Listing, Rules};

use crate::{
    intent::Intent,
    offers::{Answered, Availability},
    problem::Problem,
    reading::{Reading, State},
    surroundings::{Member, Surroundings},
};

pub(crate) struct Subject<'a> {
    pub reading: &'a Reading,
    pub status: &'a Status,
    pub package: &'a str,
    pub subscriptions: Vec<&'a Subscription>,
    pub csvs: Vec<&'a Csv>,
    pub availability: Option<&'a Availability>,
    /// Of the catalog that the Subscription uses, or would use.
    pub offer: Option<&'a Offer>,
    /// The CSV through which the operator already serves this namespace from another.
    pub provider: Option<&'a Csv>,
    /// All the enforced policies for this operator, if there are several.
    pub overlapping: Vec<&'a Name>,
    /// `reading.state`, made invalid or pending if another policy overlaps or the catalog has no
    /// defaults.
    pub state: State,
}

impl<'a> Subject<'a> {
    pub fn new(
        given: &Surroundings<'a>,
        member: &Member<'a>,
        claimants: &BTreeMap<&str, Vec<&'a Name>>,
    ) -> Self {
        let Member { reading, status } = *member;
        let package = reading.package.known().unwrap_or_default();
        let subscriptions = given.subscriptions().iter();
        let subscriptions: Vec<_> = subscriptions
            .filter(|s| !package.is_empty() && s.spec.package == package)
            .collect();
        let answered = reading
            .offer_key
            .as_ref()
            .and_then(|key| given.offers.get(key));
        let availability = answered.map(|answered| &answered.availability);
        let offer = availability.and_then(|availability| {
            let in_use = subscriptions
                .first()
                .and_then(|subscription| availability.from_catalog(&subscription.catalog()));
            in_use.or_else(|| availability.sole(package).ok())
        });
        let overlapping = claimants
            .get(package)
            .filter(|all| reading.enforced && all.len() > 1);
        let mut subject = Self {
            reading,
            status,
            package,
            subscriptions,
            csvs: given
                .csvs()
                .iter()
                .filter(|csv| csv.belongs_to(package))
                .collect(),
            availability,
            offer,
            provider: None,
            overlapping: overlapping.cloned().unwrap_or_default(),
            state: reading.state.clone(),
        };
        if let State::Valid(intent) = &reading.state {
            subject.provider = subject.find_provider(given, intent);
            if let Some(state) = subject
                .overlap()
                .or_else(|| subject.lack_of_defaults(intent))
            {
                subject.state = state;
            }
        }
        subject
    }

    fn overlap(&self) -> Option<State> {
        let message = format!(
            "several enforced policies name this operator: {}",
            list(self.overlapping_names())
        );
        (!self.overlapping.is_empty())
            .then(|| State::Invalid(vec![Problem::new("spec.subscription", message)]))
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
    fn lack_of_defaults(&self, intent: &Intent) -> Option<State> {
        let wanted = &intent.rules.subscription;
        let stated = [
            ("source", &wanted.source),
            ("sourceNamespace", &wanted.source_namespace),
            ("channel", &wanted.channel),
        ];
        let (unstated, _) = stated.into_iter().find(|(_, value)| value.is_none())?;
        if !self.reading.must_have || !self.subscriptions.is_empty() || self.provider.is_some() {
            return None;
        }
        let why = match self
            .availability
            .map(|availability| availability.sole(self.package))
        {
            None => return Some(State::Pending("the catalog's defaults")),
            Some(Ok(offer)) if wanted.channel.is_some() || !offer.default_channel.is_empty() => {
                return None;
            }
            Some(Ok(_)) => "the package has no default channel".into(),
            Some(Err(why)) => why,
        };
        let source = wanted
            .source
            .as_ref()
            .map(|source| format!(" (its source is {source})"))
            .unwrap_or_default();
        Some(State::Invalid(vec![Problem::new(
            format!("spec.subscription.{unstated}"),
            format!("is not set, and {why}{source}"),
        )]))
    }

    fn find_provider(&self, given: &Surroundings<'a>, intent: &Intent) -> Option<&'a Csv> {
        let scoped = intent
            .group
            .as_ref()
            .is_some_and(|group| group.spec.contains_key("targetNamespaces"));
        if !self.reading.must_have || scoped || !self.csvs.is_empty() {
            return None;
        }
        let namespace = given.namespace?;
        let elsewhere = given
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
    pub fn listing(&self, given: &Surroundings<'a>) -> Option<Listing<'a>> {
        let (subscription, key) = (self.subscription()?, self.reading.offer_key.as_ref()?);
        let Answered {
            availability: availability @ Availability::Known(_),
            asked,
        } = given.offers.get(key)?
        else {
            return None;
        };
        let catalog = Some(subscription.catalog()).filter(|catalog| key.covers(catalog))?;
        let offer = availability.from_catalog(&catalog);
        // The package server has nothing of a catalog that is missing or down.
        if offer.is_none()
            && !given
                .inventory
                .catalogs
                .get(&catalog.namespace, &catalog.name)?
                .is_ready()
        {
            return None;
        }
        Some(Listing {
            offer,
            channel: offer.and_then(|offer| offer.channel(&subscription.spec.channel)),
            asked: *asked,
        })
    }

    /// Those of a valid `musthave` policy whose operator belongs in this namespace.
    pub fn rules(&self) -> Option<&Rules> {
        match &self.state {
            State::Valid(intent) if self.reading.must_have && self.provider.is_none() => {
                Some(&intent.rules)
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
