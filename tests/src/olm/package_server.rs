//! PackageManifests, served as OLM serves them: through an APIService, for get and list only.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::bundle::Bundle;
use super::catalog::{Catalog, Catalogs, GLOBAL_NAMESPACE, Health};
use crate::api::Api;
use crate::https::{Reply, Server, Target, failure, reply};
use crate::json::Object;
use crate::kind::{Kind, PACKAGE_MANIFEST};
use crate::wait::eventually;

type Outages = Arc<Mutex<Vec<String>>>;

pub struct PackageServer {
    outages: Outages,
    _server: Server,
}

impl PackageServer {
    /// Registers the API, in the global catalog namespace, and waits until it answers.
    pub async fn start(api: &Api, catalogs: &Catalogs) -> Result<Self> {
        let outages = Outages::default();
        let (catalogs, down) = (catalogs.clone(), outages.clone());
        let server = Server::start(move |request| {
            std::future::ready(answer(&catalogs, &down, request.uri()))
        })
        .await?;
        api.create_namespace(GLOBAL_NAMESPACE).await?;
        let service = Kind::new("v1", "Service").object(GLOBAL_NAMESPACE, "packageserver");
        api.apply(&service.spec(json!({"type": "ExternalName", "externalName": "localhost"})))
            .await?;
        let name = format!("v1.{}", PACKAGE_MANIFEST.group());
        let registration = Kind::new("apiregistration.k8s.io/v1", "APIService").object("", &name).spec(json!({
            "group": PACKAGE_MANIFEST.group(),
            "version": "v1",
            "groupPriorityMinimum": 2000,
            "versionPriority": 15,
            "insecureSkipTLSVerify": true,
            "service": {"namespace": GLOBAL_NAMESPACE, "name": "packageserver", "port": server.port},
        }));
        api.apply(&registration).await?;
        eventually("PackageManifests to be served", || async {
            api.list(PACKAGE_MANIFEST, "default").await.map(|_| true)
        })
        .await?;
        Ok(Self {
            outages,
            _server: server,
        })
    }

    /// While down, requests whose namespace or selectors contain `text` get a 503; the empty text
    /// is in all.
    pub fn set_down(&self, text: &str, down: bool) {
        let mut outages = self.outages.lock();
        outages.retain(|outage| outage != text);
        if down {
            outages.push(text.to_owned());
        }
    }
}

fn answer(catalogs: &Catalogs, outages: &Outages, uri: &http::Uri) -> Result<Reply> {
    let refuse = |code, reason, message: &str| reply(code, &failure(code, reason, message));
    if uri.path() == format!("/apis/{}", PACKAGE_MANIFEST.api_version) {
        return reply(200, &discovery());
    }
    let target = Target::parse("GET", uri);
    if target.resource != "packagemanifests" {
        return refuse(
            404,
            "NotFound",
            "the server could not find the requested resource",
        );
    }
    if outages
        .lock()
        .iter()
        .any(|text| uri.to_string().contains(text))
    {
        return refuse(
            503,
            "ServiceUnavailable",
            "the server is currently unable to handle the request",
        );
    }
    if target.verb == "watch" {
        return refuse(
            405,
            "MethodNotAllowed",
            "watch is not supported on resources of kind \"packagemanifests\"",
        );
    }
    let (labels, fields) = (
        selector(&target, "labelSelector"),
        selector(&target, "fieldSelector"),
    );
    if let Some(field) = fields
        .keys()
        .find(|field| !["metadata.name", "metadata.namespace"].contains(field))
    {
        return refuse(
            400,
            "BadRequest",
            &format!("{field:?} is not a known field selector"),
        );
    }
    let name = Some(target.name.as_str())
        .filter(|name| !name.is_empty())
        .or(fields.get("metadata.name").copied());
    let mut items = Vec::new();
    for catalog in catalogs
        .visible_in(&target.namespace)
        .iter()
        .filter(|c| c.health != Health::Unreachable)
    {
        let own = catalog_labels(catalog);
        if labels.iter().all(|(key, value)| own[key] == *value) {
            let packages = catalog
                .packages()
                .into_iter()
                .filter(|package| name.is_none_or(|name| name == *package));
            items.extend(packages.map(|package| manifest(catalog, package, &target.namespace)));
        }
    }
    // Of two catalogs that have a package, OLM's server names either one.
    fastrand::shuffle(&mut items);
    match (target.verb.as_str(), items.first()) {
        ("list", _) => {
            let list = json!({"apiVersion": PACKAGE_MANIFEST.api_version, "kind": "PackageManifestList", "metadata": {}});
            reply(200, &list.with(json!({"items": items})))
        }
        (_, Some(item)) => reply(200, item),
        (_, None) => refuse(
            404,
            "NotFound",
            &format!("packagemanifests {:?} not found", target.name),
        ),
    }
}

/// Equalities only.
fn selector<'a>(target: &'a Target, parameter: &str) -> BTreeMap<&'a str, &'a str> {
    let terms = target
        .query
        .get(parameter)
        .into_iter()
        .flat_map(|selector| selector.split(','));
    terms
        .filter_map(|term| term.split_once('='))
        .map(|(key, value)| (key, value.trim_start_matches('=')))
        .collect()
}

fn discovery() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": PACKAGE_MANIFEST.api_version,
        "resources": [{
            "name": "packagemanifests", "singularName": "packagemanifest", "kind": PACKAGE_MANIFEST.kind,
            "namespaced": true, "verbs": ["get", "list"],
        }],
    })
}

fn catalog_labels(catalog: &Catalog) -> Value {
    json!({"catalog": catalog.name, "catalog-namespace": catalog.namespace})
}

fn deprecated(object: Value, message: Option<&String>) -> Value {
    object.with(json!({"deprecation": message.map(|message| json!({"message": message}))}))
}

fn manifest(catalog: &Catalog, package: &str, namespace: &str) -> Value {
    let entry = |bundle: &Bundle| {
        deprecated(
            json!({"name": bundle.name, "version": bundle.version}),
            bundle.deprecation.as_ref(),
        )
    };
    let channel = |name: &str| {
        let head = catalog.channel(package, name).next()?;
        let channel = json!({
            "name": name,
            "currentCSV": head.name,
            "currentCSVDesc": {
                "displayName": package,
                "version": head.version,
                "annotations": head.annotations,
                "installModes": head.install_mode_list(),
            },
            "entries": catalog.channel(package, name).map(entry).collect::<Vec<_>>(),
        });
        Some(deprecated(
            channel,
            catalog.deprecations.get(&format!("{package}/{name}")),
        ))
    };
    let status = json!({
        "packageName": package,
        "catalogSource": catalog.name,
        "catalogSourceNamespace": catalog.namespace,
        "defaultChannel": catalog.default_channel(package),
        "channels": catalog.channels(package).into_iter().filter_map(channel).collect::<Vec<_>>(),
    });
    PACKAGE_MANIFEST
        .object(
            if namespace.is_empty() {
                &catalog.namespace
            } else {
                namespace
            },
            package,
        )
        .with(json!({
            "metadata": {"labels": catalog_labels(catalog)},
            "spec": {},
            "status": deprecated(status, catalog.deprecations.get(package)),
        }))
}
