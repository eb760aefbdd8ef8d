//! The parts of a ClusterServiceVersion that are compared.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::permission::Rule;
use super::webhook::Definition;
use super::{
    budget::Budget, lenient::decode, permission::Permission, permission::Scope, webhook::Webhook,
    webhook::WebhookId, word::Word,
};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum InstallMode {
    AllNamespaces,
    MultiNamespace,
    OwnNamespace,
    SingleNamespace,
}

#[derive(Debug, Default)]
pub struct Csv {
    pub name: Word,
    pub namespace: Word,
    /// The annotation `olm.properties`, which the bundle's author writes.
    pub declared_properties: Option<String>,
    /// The annotation that OLM writes, with all the properties that the catalog gives.
    pub catalog_properties: Option<String>,
    pub min_kube_version: Word,
    pub install_modes: BTreeSet<InstallMode>,
    pub permissions: Vec<Permission>,
    pub service_accounts: BTreeSet<Word>,
    pub webhooks: BTreeMap<WebhookId, Webhook>,
    pub images: BTreeSet<String>,
    pub owned_crds: BTreeSet<Word>,
    /// The groups of the API services that it owns.
    pub served_groups: BTreeSet<Word>,
    pub required_apis: Vec<Api>,
}

impl Csv {
    pub fn read(object: Value, budget: &mut Budget) -> Result<Self, Error> {
        let Wire { metadata, spec } = decode("the ClusterServiceVersion", object)?;
        let annotation = |key: &str| Some(metadata.annotations.get(key)?.as_str()?.to_owned());
        let mut csv = Self {
            declared_properties: annotation("olm.properties"),
            catalog_properties: annotation(plangate_api::keys::OLM_PROPERTIES),
            name: metadata.name,
            namespace: metadata.namespace,
            min_kube_version: spec.min_kube_version,
            owned_crds: spec.crds.owned.into_iter().map(|crd| crd.name).collect(),
            served_groups: spec
                .api_services
                .owned
                .into_iter()
                .map(|api| api.group)
                .collect(),
            required_apis: [spec.crds.required, spec.api_services.required, spec.native].concat(),
            ..Self::default()
        };
        for mode in spec.install_modes.iter().filter(|mode| mode.supported) {
            // OLM passes over a mode that it does not know.
            csv.install_modes
                .extend(InstallMode::deserialize(&mode.r#type));
        }
        for definition in spec.webhooks {
            let webhook = csv.webhooks.entry(definition.id());
            webhook
                .or_insert_with(|| Webhook::new(&definition))
                .include(definition, budget)?;
        }

        let strategy = spec.install.spec;
        for (scope, accounts) in [
            (Scope::Cluster, strategy.cluster_permissions),
            (Scope::Namespace, strategy.permissions),
        ] {
            for account in accounts {
                csv.permissions
                    .extend(Rule::expand(&account.rules, scope, budget)?);
                csv.service_accounts.insert(account.name);
            }
        }
        let mut images = spec.related_images;
        for deployment in strategy.deployments {
            let pod = deployment.spec.template.spec;
            images.extend(pod.containers.into_iter().chain(pod.init_containers));
            csv.service_accounts.insert(pod.service_account);
        }
        csv.images = images.into_iter().map(|entry| entry.image).collect();
        csv.images.remove("");
        Ok(csv)
    }
}

/// A CRD, an API service or a native API that a CSV names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Api {
    name: Word,
    group: Word,
    pub version: Word,
    pub kind: Word,
}

impl Api {
    /// A CRD has its group in its name.
    pub fn group(&self) -> &str {
        match self.name.split_once('.') {
            Some((_, group)) if self.group.is_empty() => group,
            _ => &self.group,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Word,
    namespace: Word,
    annotations: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    install: WithSpec<Strategy>,
    #[serde(rename = "minkubeversion")]
    min_kube_version: Word,
    #[serde(rename = "installmodes")]
    install_modes: Vec<Mode>,
    #[serde(rename = "webhookdefinitions")]
    webhooks: Vec<Definition>,
    #[serde(rename = "relatedimages")]
    related_images: Vec<WithImage>,
    #[serde(rename = "customresourcedefinitions")]
    crds: Apis,
    #[serde(rename = "apiservicedefinitions")]
    api_services: Apis,
    #[serde(rename = "nativeapis")]
    native: Vec<Api>,
}

#[derive(Default, Deserialize)]
struct WithSpec<T> {
    #[serde(default)]
    spec: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mode {
    r#type: Value,
    supported: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Apis {
    owned: Vec<Api>,
    required: Vec<Api>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strategy {
    permissions: Vec<Account>,
    #[serde(rename = "clusterpermissions")]
    cluster_permissions: Vec<Account>,
    deployments: Vec<WithSpec<Deployment>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Account {
    #[serde(rename = "serviceaccountname")]
    name: Word,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Deployment {
    template: WithSpec<Pod>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    #[serde(rename = "serviceaccountname")]
    service_account: Word,
    containers: Vec<WithImage>,
    #[serde(rename = "initcontainers")]
    init_containers: Vec<WithImage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WithImage {
    image: String,
}
