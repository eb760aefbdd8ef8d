//! A cluster with everything that scenarios need on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde_json::{Value, json};

use crate::cluster::{Audited, Cluster, ClusterOptions, RELEASE};
use crate::controller::{Controller, ControllerOptions};
use crate::informer::Informer;
use crate::olm::Olm;
use crate::real_olm::RealOlm;

/// What to start.
#[derive(Clone)]
pub struct Setup {
    pub cluster: ClusterOptions,
    /// The chart's values, or `None` to leave it out.
    pub chart: Option<Value>,
    /// The controller's flags, or `None` to start none.
    pub controller: Option<Vec<String>>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            cluster: ClusterOptions::default(),
            chart: Some(json!({})),
            controller: Some(Vec::new()),
        }
    }
}

impl Setup {
    /// A control plane and the stand-in, with neither the chart nor a controller.
    pub fn bare() -> Self {
        Self {
            chart: None,
            controller: None,
            ..Self::default()
        }
    }

    pub fn without_controller(self) -> Self {
        Self {
            controller: None,
            ..self
        }
    }
}

pub(crate) enum OlmBackend {
    StandIn(Olm),
    Real(RealOlm),
}

/// Everything stops when this is dropped.
pub struct TestEnv {
    pub controller: Option<Arc<Controller>>,
    pub informer: Arc<Informer>,
    pub(crate) olm: OlmBackend,
    reported_refusals: AtomicUsize,
    pub cluster: Cluster,
}

impl TestEnv {
    /// With `PLANGATE_CATALOG_DIR` set, this uses the cluster of `KUBECONFIG` and its real OLM
    /// instead.
    pub async fn start(setup: &Setup) -> Result<Arc<Self>> {
        let real = RealOlm::is_requested()
            .then(RealOlm::from_environment)
            .transpose()?;
        let cluster = match &real {
            Some(real) => Cluster::existing(&real.kubeconfig).await?,
            None => Cluster::start(&setup.cluster).await?,
        };
        if let Some(values) = &setup.chart {
            cluster.install_chart(values).await?;
        }
        let informer = Informer::start(&cluster);
        let olm = match real {
            Some(real) => OlmBackend::Real(real),
            None => OlmBackend::StandIn(Olm::start(&cluster, informer.clone()).await?),
        };
        let controller = match setup.controller.clone() {
            Some(flags) => Some(
                Controller::start(
                    &cluster,
                    ControllerOptions {
                        flags,
                        ..Default::default()
                    },
                )
                .await?
                .into(),
            ),
            None => None,
        };
        Ok(Arc::new(Self {
            controller,
            informer,
            olm,
            reported_refusals: 0.into(),
            cluster,
        }))
    }

    /// The requests that RBAC has refused the controller since the last call.
    pub(crate) fn new_refusals(&self) -> Result<Vec<Audited>> {
        let account = format!("system:serviceaccount:{RELEASE}:{RELEASE}");
        let all = self
            .cluster
            .audited(|entry| entry.unauthorized && entry.user == account)?;
        let reported = self
            .reported_refusals
            .fetch_max(all.len(), Ordering::SeqCst);
        Ok(all.into_iter().skip(reported).collect())
    }
}
