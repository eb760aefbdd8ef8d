//! The objects of a live cluster.

use kube::api::ApiResource;
use plangate_api::{Kind, ObjectKey};
use plangate_bundle::{Failure, ObjectValidator, VersionToValidate};
use plangate_policy::is_dns_name;
use plangate_resolver::Obstacle;
use serde_json::Value;

use super::objects::{Gap, Objects, Stop};
use crate::adapter::{Expectations, adapt};
use crate::client::Client;
use crate::collection::{Collection, Limit};
use crate::error::Error;
use crate::list::Page;

const OBJECTS_PER_PAGE: u32 = 50;
/// A page of larger objects is asked for again with fewer.
const PAGE_BYTES: usize = 4 << 20;

/// Whose credentials the client has.
#[derive(Clone, Copy, PartialEq)]
pub enum Rights {
    /// What it may not get holds the upgrade.
    Controller,
    /// The controller may well see what a person may not, so that is only noted.
    User,
}

pub struct ClusterObjects {
    pub client: Client,
    pub rights: Rights,
    pub room: Option<usize>,
}

impl ClusterObjects {
    fn failed(&self, what: impl std::fmt::Display, error: &Error) -> Gap {
        match error {
            Error::TooLarge if self.room.is_some() => Gap::Stop(Stop::NoRoom),
            _ => Gap::Stop(Stop::Obstacle(Obstacle::Request(format!(
                "cannot read {what}: {error}"
            )))),
        }
    }
}

impl Objects for ClusterObjects {
    async fn get(&self, kind: Kind, name: &ObjectKey) -> Result<Option<Value>, Gap> {
        // A long plan can be one of many small bundles, and the API server bounds its size.
        let room = self.room.filter(|_| kind != Kind::InstallPlan);
        let max_bytes = room.unwrap_or(usize::MAX);
        let error = match self.client.get_within(kind, name, max_bytes).await {
            Ok(object) => return Ok(Some(object)),
            // No object can have a name that cannot be asked for.
            Err(Error::Refused { code: 404, .. } | Error::BadRequest(_)) => return Ok(None),
            Err(error) => error,
        };
        Err(match (error.code(), self.rights) {
            (Some(403), Rights::User) => {
                Gap::Unchecked(format!("{kind} {name} (no right to get it)"))
            }
            (Some(403), Rights::Controller) => Gap::Stop(Stop::Obstacle(Obstacle::Forbidden {
                resource: kind.plural(),
                name: name.clone(),
            })),
            _ => self.failed(format_args!("{kind} {name}"), &error),
        })
    }

    async fn kubernetes_version(&self) -> Result<String, Gap> {
        match adapt(&self.client, Expectations::default())
            .apiserver_version()
            .await
        {
            Ok(info) => Ok(info.git_version),
            Err(error) => Err(self.failed("the Kubernetes version", &error.into())),
        }
    }

    async fn first_rejected(&self, version: &VersionToValidate) -> Result<Option<Failure>, Gap> {
        let what = format!("the existing {}", version.crd);
        // They are text from the bundle. With an invalid one, the CRD is not the one that is there.
        if ![&version.group, &version.version, &version.plural]
            .iter()
            .all(|word| is_dns_name(word))
        {
            return Ok(None);
        }
        let resource = ApiResource {
            group: version.group.to_string(),
            version: version.version.to_string(),
            api_version: format!("{}/{}", version.group, version.version),
            kind: String::new(),
            plural: version.plural.to_string(),
        };
        let (mut page_size, mut token, mut validator) = (OBJECTS_PER_PAGE, None, None);
        loop {
            let mut collection = Collection::new(resource.clone(), page_size);
            collection.limit = Some(Limit {
                page_bytes: self.room.unwrap_or(PAGE_BYTES),
                kept_bytes: usize::MAX,
                turns: None,
            });
            let Page { list, next } =
                match self.client.page::<Value>(&collection, token.clone()).await {
                    Ok(page) => page,
                    Err(Error::TooLarge) if page_size > 1 && self.room.is_none() => {
                        page_size = page_size.div_ceil(8);
                        continue;
                    }
                    // Only what is certain to fail is held, and this right is the installer's to
                    // give.
                    Err(Error::Refused { code: 403, .. }) => {
                        return Err(Gap::Unchecked(format!("{what} (no right to list them)")));
                    }
                    Err(Error::Refused { code: 404, .. }) => return Ok(None),
                    Err(error) => return Err(self.failed(&what, &error)),
                };
            for object in &list.items {
                // It is costly to build, and many kinds have no objects.
                let validator = match &mut validator {
                    Some(built) => built,
                    None => validator.insert(
                        ObjectValidator::new(version).map_err(|error| Gap::Stop(error.into()))?,
                    ),
                };
                if let Some(failure) = validator.check(object) {
                    return Ok(Some(failure));
                }
            }
            if next.is_none() {
                return Ok(None);
            }
            token = next;
        }
    }

    fn room(&self) -> Option<usize> {
        self.room
    }
}
