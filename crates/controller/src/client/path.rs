//! Request paths. Every name and value is escaped, so that users' text stays text.

use std::fmt::Write;

use plangate_api::{Kind, Name};

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    path: String,
    query: String,
    metadata_only: bool,
    heavy: bool,
}

impl Path {
    /// The discovery document of a group and version.
    pub fn api(api_version: &str) -> Self {
        let path = match api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
            None => format!("/api/{}", segment(api_version)),
        };
        Self {
            path,
            query: String::new(),
            metadata_only: false,
            heavy: false,
        }
    }

    /// With an empty namespace, the objects of all namespaces, or of none.
    pub fn resources(api_version: &str, plural: &str, namespace: &str) -> Self {
        let api = Self::api(api_version);
        if namespace.is_empty() {
            api
        } else {
            api.join("namespaces").join(namespace)
        }
        .join(plural)
    }

    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self::resources(kind.api_version(), &kind.plural(), namespace)
    }

    pub fn one(kind: Kind, name: &Name) -> Self {
        Self::all(kind, &name.namespace).join(&name.name)
    }

    pub fn join(mut self, part: &str) -> Self {
        self.path = format!("{}/{}", self.path, segment(part));
        self
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        let separator = if self.query.is_empty() { '?' } else { '&' };
        self.query = format!("{}{separator}{key}={}", self.query, escape(value));
        self
    }

    /// Only the object of that name. Unlike a `get`, this can be watched.
    pub fn named(self, name: &str) -> Self {
        let name = name
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace('=', r"\=");
        self.with("fieldSelector", &format!("metadata.name={name}"))
    }

    /// Asks for the objects' metadata alone.
    pub fn metadata_only(self) -> Self {
        Self {
            metadata_only: true,
            ..self
        }
    }

    /// A list that may take the API server a while to gather.
    pub fn heavy(self) -> Self {
        Self {
            heavy: true,
            ..self
        }
    }

    pub fn light(self) -> Self {
        Self {
            heavy: false,
            ..self
        }
    }

    pub(super) fn is_heavy(&self) -> bool {
        self.heavy
    }

    pub(super) fn uri(&self) -> String {
        format!("{}{}", self.path, self.query)
    }

    pub(super) fn accept(&self, list: bool) -> &'static str {
        match (self.metadata_only, list) {
            (false, _) => "application/json",
            (true, true) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
        }
    }
}

/// The API server decodes a path before it routes it, so what would change its shape is escaped twice, and names nothing.
fn segment(text: &str) -> String {
    match text {
        "" | "." | ".." => "%252E".into(),
        _ => escape(&text.replace('/', "%2F")),
    }
}

fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            escaped.push(byte.into());
        } else {
            write!(escaped, "%{byte:02X}").ok();
        }
        escaped
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_reach_another_path_or_selector() {
        let path =
            Path::resources("v1", "configmaps", "a/secrets?x").named("b,metadata.namespace=c");
        let expected = "/api/v1/namespaces/a%252Fsecrets%3Fx/configmaps?fieldSelector=metadata.name%3Db%5C%2Cmetadata.namespace%5C%3Dc";
        assert_eq!(path.uri(), expected);
        assert_eq!(
            Path::resources("v1", "configmaps", "..").uri(),
            "/api/v1/namespaces/%252E/configmaps"
        );
    }
}
