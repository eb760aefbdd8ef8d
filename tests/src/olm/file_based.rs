//! OLM's file-based catalog format: read from the recordings, written for real OLM.

use base64::Engine;
use serde_json::{Value, json};

use super::bundle::{Bundle, Defect};
use super::catalog::Catalog;
use crate::json::Object;

impl Catalog {
    /// Adds the content of a file-based catalog.
    pub fn with_documents(mut self, documents: &[Value]) -> Self {
        let of = |schema: &'static str| {
            documents
                .iter()
                .filter(move |document| document["schema"] == schema)
        };
        for package in of("olm.package") {
            self.default_channels.insert(
                package.text("/name").into(),
                package.text("/defaultChannel").into(),
            );
        }
        for channel in of("olm.channel") {
            self.add(channel.items("/entries").iter().filter_map(|entry| {
                let document = of("olm.bundle").find(|bundle| bundle["name"] == entry["name"])?;
                let bundle =
                    Bundle::from_properties(entry.text("/name"), document.items("/properties"))?;
                Some(Bundle {
                    skips: entry
                        .items("/skips")
                        .iter()
                        .filter_map(Value::as_str)
                        .map(String::from)
                        .collect(),
                    skip_range: entry["skipRange"].as_str().map(String::from),
                    defect: defect(document),
                    inline: document.text("/image").is_empty(),
                    ..bundle
                        .in_channel(channel.text("/name"))
                        .replaces(entry.text("/replaces"))
                })
            }));
        }
        self
    }

    /// As a file-based catalog, without deprecations and defects other than a failed unpack.
    pub fn documents(&self) -> Vec<Value> {
        let mut documents = Vec::new();
        for package in self.packages() {
            let default = self.default_channel(package);
            documents
                .push(json!({"schema": "olm.package", "name": package, "defaultChannel": default}));
            for channel in self.channels(package) {
                let entries: Vec<_> = self.channel(package, channel).map(entry).collect();
                documents
                    .push(json!({"schema": "olm.channel", "package": package, "name": channel, "entries": entries}));
            }
        }
        let once = self.bundles.iter().filter(|bundle| {
            self.bundle(&bundle.name)
                .is_some_and(|first| std::ptr::eq(first, *bundle))
        });
        documents.extend(once.map(document));
        documents
    }
}

/// In the recordings, a bundle that never gets ready has a property for it, and a broken one has an
/// invalid Service.
fn defect(document: &Value) -> Option<Defect> {
    document.items("/properties").iter().find_map(|property| {
        let object = base64::prelude::BASE64_STANDARD
            .decode(property.text("/value/data"))
            .unwrap_or_default();
        let is_service = serde_json::from_slice::<Value>(&object)
            .is_ok_and(|object| object["kind"] == "Service");
        is_service
            .then_some(Defect::BrokenStep)
            .or((property["type"] == "lab.unready").then_some(Defect::NeverReady))
    })
}

fn entry(bundle: &Bundle) -> Value {
    let replaces = Some(bundle.predecessor()).filter(|name| !name.is_empty());
    json!({"name": bundle.name, "skips": bundle.skips})
        .with(json!({"replaces": replaces, "skipRange": bundle.skip_range}))
}

fn document(bundle: &Bundle) -> Value {
    let mut properties = bundle.properties();
    if bundle.inline {
        let objects = [bundle.csv_object("")].into_iter().chain(bundle.crds());
        let encoded =
            objects.map(|object| base64::prelude::BASE64_STANDARD.encode(object.to_string()));
        properties.extend(
            encoded.map(|data| json!({"type": "olm.bundle.object", "value": {"data": data}})),
        );
    } else {
        let metadata =
            json!({"annotations": bundle.annotations, "installModes": bundle.install_mode_list()});
        properties.push(json!({"type": "olm.csv.metadata", "value": metadata}));
    }
    let image = if bundle.inline {
        String::new()
    } else {
        bundle.image()
    };
    json!({"schema": "olm.bundle", "name": bundle.name, "package": bundle.package, "image": image, "properties": properties})
}
