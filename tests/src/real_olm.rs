//! Publishing catalogs to a cluster that runs real OLM.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::Api;
use crate::json::Object;
use crate::kind::CATALOG_SOURCE;
use crate::olm::{Catalog, GLOBAL_NAMESPACE};
use crate::process::signal;
use crate::wait::eventually;

/// A folder that is served as one file-based catalog, by a process that serves it anew on SIGHUP.
pub(crate) struct RealOlm {
    pub kubeconfig: PathBuf,
    pub source: String,
    folder: PathBuf,
    server: u32,
    /// Files to be written by the next update, which serves all scenarios that wait for one.
    staged: Mutex<BTreeMap<String, String>>,
    updating: tokio::sync::Mutex<()>,
}

impl RealOlm {
    pub fn is_requested() -> bool {
        env::var_os("PLANGATE_CATALOG_DIR").is_some()
    }

    pub fn from_environment() -> Result<Self> {
        let variable = |name: &str| {
            env::var(name).with_context(|| format!("{name} is needed to test with real OLM"))
        };
        Ok(Self {
            kubeconfig: variable("KUBECONFIG")?.into(),
            source: variable("PLANGATE_CATALOG_SOURCE")?,
            folder: variable("PLANGATE_CATALOG_DIR")?.into(),
            server: variable("PLANGATE_CATALOG_PID")?.parse()?,
            staged: Mutex::default(),
            updating: tokio::sync::Mutex::default(),
        })
    }

    /// Replaces the part of the catalog that is named `part`, and waits until OLM is connected to
    /// the result.
    pub async fn publish(&self, api: &Api, part: &str, catalog: &Catalog) -> Result<()> {
        let text = catalog
            .documents()
            .iter()
            .map(|document| format!("---\n{document}\n"))
            .collect();
        self.staged.lock().insert(part.to_owned(), text);
        let _updating = self.updating.lock().await;
        if !self.staged.lock().contains_key(part) {
            return Ok(());
        }
        for (part, text) in std::mem::take(&mut *self.staged.lock()) {
            fs::write(self.folder.join(format!("{part}.yaml")), text)?;
        }
        let source = || api.get(CATALOG_SOURCE, GLOBAL_NAMESPACE, &self.source);
        let connection = |source: Value| source["status"]["connectionState"].clone();
        let before = connection(source().await?);
        signal(self.server, "HUP")?;
        eventually("OLM to connect to the updated catalog", || async {
            let now = connection(source().await?);
            Ok(now["address"] != before["address"] && now.text("/lastObservedState") == "READY")
        })
        .await?;
        // The server's own wait for the same state must end before it is signaled again.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        Ok(())
    }
}
