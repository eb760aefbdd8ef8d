//! A cluster to test on: a throwaway control plane, or one that already runs.

mod audit;
mod control_plane;
mod crds;
mod peer_crd;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use base64::Engine;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::audit::AuditLog;
pub use self::audit::Audited;
use self::control_plane::ControlPlane;
pub use self::crds::{OlmCrds, schemaless_crd};
pub use self::peer_crd::peer_crd_stand_in;
use crate::api::Api;
use crate::https::IDENTITY;
use crate::kind::CRD;
use crate::process::{Scratch, run};
use crate::tools::{repository, tool};
use crate::wait::eventually;

/// The name of the chart's release, of its namespace and of its ServiceAccount.
pub const RELEASE: &str = "plangate";

#[derive(Clone, Debug)]
pub struct ClusterOptions {
    pub olm_crds: OlmCrds,
    /// Whether the requests of ServiceAccounts are logged.
    pub audit: bool,
    /// More flags for kube-apiserver.
    pub flags: Vec<String>,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self {
            olm_crds: OlmCrds::default(),
            audit: true,
            flags: Vec::new(),
        }
    }
}

/// Dereferences to an administrator's [`Api`]. A control plane of its own stops when this is
/// dropped.
pub struct Cluster {
    pub api: Api,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    plane: Option<ControlPlane>,
    audit: Option<Mutex<AuditLog>>,
    pub scratch: Scratch,
}

impl std::ops::Deref for Cluster {
    type Target = Api;
    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Cluster {
    /// Starts etcd and kube-apiserver. Nothing else runs: no pod starts, and no namespace finishes
    /// terminating.
    pub async fn start(options: &ClusterOptions) -> Result<Self> {
        Self::start_on(options, None).await
    }

    /// As [`Cluster::start`], with etcd's data in a given folder, which may hold that of an earlier
    /// cluster.
    pub async fn start_on(options: &ClusterOptions, data: Option<&Path>) -> Result<Self> {
        let scratch = Scratch::new()?;
        let plane =
            ControlPlane::spawn(options, &scratch, data.unwrap_or(&scratch.unique("etcd")))?;
        let kubeconfig = write_kubeconfig(&scratch, &plane.url, &plane.admin_token, "default")?;
        let audit = plane
            .audit_log
            .as_deref()
            .map(AuditLog::open)
            .transpose()?
            .map(Mutex::new);
        let cluster = Self {
            api: Api::connect(&kubeconfig).await?,
            kubeconfig,
            plane: Some(plane),
            audit,
            scratch,
        };
        cluster.await_ready().await?;
        cluster.install_crds(&options.olm_crds.manifests()?).await?;
        Ok(cluster)
    }

    /// A cluster that already runs.
    pub async fn existing(kubeconfig: &Path) -> Result<Self> {
        let (api, scratch) = (Api::connect(kubeconfig).await?, Scratch::new()?);
        Ok(Self {
            api,
            kubeconfig: kubeconfig.to_owned(),
            plane: None,
            audit: None,
            scratch,
        })
    }

    fn plane(&self) -> Result<&ControlPlane> {
        self.plane
            .as_ref()
            .context("the tests did not start this cluster")
    }

    async fn await_ready(&self) -> Result<()> {
        let plane = self.plane()?;
        let ready = eventually("the API server to be ready", || async {
            if plane.api_server.lock().exit_status().is_some() {
                return Ok(Some(false));
            }
            self.request("GET", "/readyz", "text/plain", Vec::new())
                .await
                .map(|_| Some(true))
        });
        let logs = || {
            format!(
                "etcd:\n{}\nkube-apiserver:\n{}",
                plane.etcd.lock().log_tail(5),
                plane.api_server.lock().log_tail(15)
            )
        };
        anyhow::ensure!(
            ready.await.with_context(logs)?,
            "the API server ended\n{}",
            logs()
        );
        Ok(())
    }

    /// The API server's address.
    pub fn url(&self) -> Result<&str> {
        Ok(&self.plane()?.url)
    }

    /// The certificate that the API server and every proxy present, in PEM.
    pub fn certificate(&self) -> String {
        IDENTITY.cert.pem()
    }

    /// Stops the control plane, leaving etcd's data whole.
    pub async fn shut_down(self) -> Result<()> {
        self.stop().await
    }

    async fn stop(&self) -> Result<()> {
        self.stop_api_server()?;
        let etcd = &self.plane()?.etcd;
        etcd.lock().signal("TERM")?;
        eventually("etcd to end", || async {
            Ok(etcd.lock().exit_status().is_some())
        })
        .await
    }

    /// Stops the control plane, replaces one folder with a copy of another, and starts it again.
    async fn copy_while_stopped(&self, from: &Path, to: &Path) -> Result<()> {
        self.stop().await?;
        if to.exists() {
            std::fs::remove_dir_all(to)?;
        }
        let mut copy = Command::new("cp");
        copy.arg("-Rp").args([from, to]);
        run(copy).await?;
        self.plane()?.respawn_etcd()?;
        self.restart_api_server().await
    }

    pub(crate) async fn back_up_etcd(&self) -> Result<PathBuf> {
        let copy = self.scratch.unique("backup");
        self.copy_while_stopped(&self.plane()?.data, &copy)
            .await
            .map(|()| copy)
    }

    /// Resource versions go back with it, as after a restore without a revision bump.
    pub(crate) async fn restore_etcd(&self, backup: &Path) -> Result<()> {
        self.copy_while_stopped(backup, &self.plane()?.data).await
    }

    /// The process ids of the API server and of etcd.
    pub fn pids(&self) -> Result<[u32; 2]> {
        let plane = self.plane()?;
        Ok([plane.api_server.lock().pid(), plane.etcd.lock().pid()])
    }

    /// Kills the API server; [`Cluster::restart_api_server`] brings it back.
    pub fn stop_api_server(&self) -> Result<()> {
        self.plane()?.api_server.lock().kill();
        Ok(())
    }

    /// Kills the API server, starts it again at the same address and waits until it is ready.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.plane()?.respawn_api_server()?;
        self.await_ready().await
    }

    /// Writes a kubeconfig for this cluster's own API server, or for a proxy.
    pub fn kubeconfig_for(&self, url: &str, token: &str, namespace: &str) -> Result<PathBuf> {
        write_kubeconfig(&self.scratch, url, token, namespace)
    }

    /// The requests of ServiceAccounts so far that pass a filter; none without an audit log.
    pub fn audited(&self, filter: impl Fn(&Audited) -> bool) -> Result<Vec<Audited>> {
        let Some(log) = &self.audit else {
            return Ok(Vec::new());
        };
        Ok(log
            .lock()
            .read()?
            .iter()
            .filter(|entry| filter(entry))
            .cloned()
            .collect())
    }

    /// A command that will run as an administrator of this cluster and keep its caches in the
    /// scratch folder.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .current_dir(repository());
        for variable in [
            "KUBECACHEDIR",
            "HELM_CACHE_HOME",
            "HELM_CONFIG_HOME",
            "HELM_DATA_HOME",
        ] {
            command.env(variable, self.scratch.path().join(variable));
        }
        command
    }

    async fn run_tool(&self, name: &str, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(tool(name)?);
        command.args(arguments);
        run(command).await
    }

    /// Runs kubectl in the root of the checkout, and returns what it printed.
    pub async fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.run_tool("kubectl", arguments).await
    }

    /// Runs Helm in the root of the checkout, and returns what it printed.
    pub async fn helm(&self, arguments: &[&str]) -> Result<String> {
        self.run_tool("helm", arguments).await
    }

    /// Installs or upgrades the chart with Helm, and returns what that printed.
    pub async fn install_chart(&self, values: &Value) -> Result<String> {
        let values = self
            .scratch
            .write("values.json", values.to_string())?
            .display()
            .to_string();
        let install = [
            "upgrade",
            "--install",
            RELEASE,
            "charts/plangate",
            "--create-namespace",
        ];
        let printed = self
            .helm(&[&install[..], &["--namespace", RELEASE, "--values", &values]].concat())
            .await?;
        let crd = "operatorpolicies.policy.open-cluster-management.io";
        if self.find(CRD, "", crd).await?.is_some() {
            self.await_crd(crd).await?;
        }
        Ok(printed)
    }
}

fn write_kubeconfig(scratch: &Scratch, url: &str, token: &str, namespace: &str) -> Result<PathBuf> {
    let authority = base64::prelude::BASE64_STANDARD.encode(IDENTITY.cert.pem());
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority-data": authority}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
    });
    scratch.write("kubeconfig", kubeconfig.to_string())
}
