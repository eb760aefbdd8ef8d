//! Finds the namespace of a policy that states none.

use plangate_api::status::Status;

use crate::{
    aim::Aim,
    intent,
    offers::{Availability, Offers},
    problem::Problem,
    reading::{Reading, State},
    recorded,
};

impl Reading {
    /// Fills in a namespace that the policy leaves out: the one in which it was found before, else
    /// the one that the catalog suggests, else `fallback`.
    pub fn locate(&self, status: &Status, offers: &Offers, fallback: Option<&str>) -> Self {
        let mut located = self.clone();
        let (Aim::Unstated, Some(package)) = (&self.namespace, self.package.known()) else {
            return located;
        };
        let intent = if let State::Valid(intent) = &self.state {
            Some(intent)
        } else {
            None
        };
        let before = recorded::last_operator(status)
            .filter(|(was, _)| *was == package)
            .map(|(_, namespace)| namespace);
        let found = before.map(Ok).or_else(|| {
            let availability = &offers.get(self.offer_key.as_ref()?)?.availability;
            let channel = intent.and_then(|intent| intent.rules.subscription.channel.as_deref());
            Some(suggested_namespace(
                package,
                availability,
                channel.unwrap_or_default(),
                fallback,
            ))
        });
        match found {
            Some(Ok(namespace)) => {
                located.namespace = Aim::Known(namespace.to_owned());
                let group = intent.and_then(|intent| intent.group.as_ref());
                if let Some(problem) = group.and_then(|group| group.misplaced(namespace)) {
                    located.state = State::Invalid(vec![problem]);
                }
            }
            Some(Err(why)) if intent.is_some() => {
                let problem = Problem::new(
                    "spec.subscription.namespace",
                    format!("is not set, and {why}"),
                );
                located.state = State::Invalid(vec![problem]);
            }
            None if intent.is_some() => {
                located.state = State::Pending("the catalog's suggested namespace")
            }
            _ => {}
        }
        located
    }
}

fn suggested_namespace<'a>(
    package: &str,
    availability: &'a Availability,
    channel: &str,
    fallback: Option<&'a str>,
) -> Result<&'a str, String> {
    let found = availability.sole(package)?.channel(channel);
    let suggested = found.and_then(|found| {
        found
            .head_description
            .annotations
            .suggested_namespace
            .as_deref()
    });
    suggested
        .filter(|name| intent::is_dns_label(name))
        .or(fallback)
        .ok_or_else(|| match found {
            None if !channel.is_empty() => {
                format!("the package has no channel {channel:?} to suggest one")
            }
            _ => "the catalog suggests none".into(),
        })
}
