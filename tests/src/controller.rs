//! The real binary, run under the chart's ServiceAccount.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use crate::cluster::{Cluster, RELEASE};
use crate::process::{Process, free_port};
use crate::proxy::Proxy;
use crate::tools::plangate;
use crate::wait::eventually;

#[derive(Clone, Default)]
pub struct ControllerOptions {
    /// More flags for `plangate run`. Leader election is off unless one of them is
    /// `--leader-elect=true`.
    pub flags: Vec<String>,
    /// A proxy to put between it and the API server.
    pub proxy: Option<Arc<Proxy>>,
    /// The namespace that it takes for its own, if not the chart's.
    pub namespace: Option<String>,
}

impl ControllerOptions {
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }
}

/// One replica. Dereferences to its [`Process`], for its log, its memory and signals; killed when
/// dropped.
pub struct Controller {
    process: Process,
    proxy: Option<Arc<Proxy>>,
    pub metrics_port: u16,
    pub health_port: u16,
}

impl std::ops::Deref for Controller {
    type Target = Process;
    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Controller {
    /// Starts a replica without waiting for it. The chart must be installed.
    pub async fn spawn(cluster: &Cluster, options: ControllerOptions) -> Result<Self> {
        let token = cluster.service_account_token(RELEASE, RELEASE).await?;
        let namespace = options.namespace.as_deref().unwrap_or(RELEASE);
        let own = cluster.with_token(Some(&token))?;
        // The API server's RBAC cache follows the chart's roles a moment later.
        eventually("the chart's roles to take effect", || {
            own.may(json!({"verb": "list", "group": "operators.coreos.com", "resource": "installplans"}))
        })
        .await?;
        let (url, proxy) = match (options.proxy, cluster.url()) {
            (Some(proxy), _) => (proxy.url(), Some(proxy)),
            (None, Ok(url)) => (url.to_owned(), None),
            // The kubeconfig that we write trusts only our own certificate.
            (None, Err(_)) => Proxy::start(cluster, None)
                .await
                .map(|proxy| (proxy.url(), Some(proxy.into())))?,
        };
        let (metrics_port, health_port) = (free_port(), free_port());
        let mut command = Command::new(plangate()?);
        command
            .arg("run")
            .arg("--kubeconfig")
            .arg(cluster.kubeconfig_for(&url, &token, namespace)?);
        command.arg(format!("--metrics-bind-address=127.0.0.1:{metrics_port}"));
        command.arg(format!(
            "--health-probe-bind-address=127.0.0.1:{health_port}"
        ));
        if !options
            .flags
            .iter()
            .any(|flag| flag.starts_with("--leader-elect="))
        {
            command.arg("--leader-elect=false");
        }
        let process = Process::spawn(
            command.args(&options.flags),
            &cluster.scratch.unique("plangate.log"),
        )?;
        Ok(Self {
            process,
            proxy,
            metrics_port,
            health_port,
        })
    }

    /// Starts a replica and waits until it is ready.
    pub async fn start(cluster: &Cluster, options: ControllerOptions) -> Result<Self> {
        let controller = Self::spawn(cluster, options).await?;
        controller.ready().await?;
        Ok(controller)
    }

    /// Waits until `/readyz` says so.
    pub async fn ready(&self) -> Result<()> {
        let ready = eventually("the controller to be ready", || async {
            match self.exit_status() {
                Some(_) => Ok(true),
                None => Ok(self.probe("/readyz").await? == 200),
            }
        });
        ready.await.with_context(|| self.log_tail(30))?;
        ensure!(
            self.exit_status().is_none(),
            "the controller ended:\n{}",
            self.log_tail(30)
        );
        Ok(())
    }

    /// The proxy that it was started behind.
    pub fn proxy(&self) -> &Proxy {
        self.proxy
            .as_ref()
            .expect("this controller was started without a proxy")
    }

    /// The status of `/readyz` or `/healthz`.
    pub async fn probe(&self, path: &str) -> Result<u16> {
        Ok(http_get(self.health_port, path).await?.0)
    }

    /// Every series, by its text as exported: `name{label="value"}`.
    pub async fn metrics(&self) -> Result<BTreeMap<String, f64>> {
        let (_, text) = http_get(self.metrics_port, "/metrics").await?;
        let samples = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.rsplit_once(' '));
        samples
            .map(|(series, value)| Ok((series.to_owned(), value.parse()?)))
            .collect()
    }

    /// The sum of the series of this name that have these labels; `None` if there is none.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<Option<f64>> {
        let wanted = |series: &str| {
            let has = |(key, value)| {
                ['{', ',']
                    .iter()
                    .any(|start| series.contains(&format!("{start}{key}=\"{value}\"")))
            };
            series.split('{').next() == Some(name) && labels.iter().copied().all(has)
        };
        let values = self
            .metrics()
            .await?
            .into_iter()
            .filter(|(series, _)| wanted(series))
            .map(|(_, value)| value);
        Ok(values.reduce(|sum, value| sum + value))
    }

    /// The lines of its log, each of which must be a JSON object.
    pub fn log_records(&self) -> Result<Vec<Value>> {
        let log = self.log();
        let whole = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        whole
            .map(|line| serde_json::from_str(line).with_context(|| format!("not JSON: {line}")))
            .collect()
    }
}

/// The status and body of a plain HTTP request to loopback.
pub async fn http_get(port: u16, path: &str) -> Result<(u16, String)> {
    let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build_http::<Empty<bytes::Bytes>>();
    let request = client.get(format!("http://127.0.0.1:{port}{path}").parse()?);
    let response = tokio::time::timeout(std::time::Duration::from_secs(20), request).await??;
    let code = response.status().as_u16();
    Ok((
        code,
        String::from_utf8(response.into_body().collect().await?.to_bytes().into())?,
    ))
}
