//! What the controller is started with.

use std::net::SocketAddr;
use std::time::Duration;

use plangate_api::ObjectKey;

#[derive(Clone, Debug)]
pub struct Options {
    pub leader_elect: bool,
    /// Holds the Lease, and pauses plangate everywhere when it is annotated.
    pub own_namespace: String,
    pub lease_duration: Duration,
    pub metrics_address: Option<SocketAddr>,
    pub probe_address: Option<SocketAddr>,
    /// The namespaces whose policies count. Empty means all.
    pub policy_namespaces: Vec<String>,
    /// For an operator whose policy and catalog name no namespace.
    pub default_namespace: Option<String>,
    /// `None` for no limit.
    pub max_concurrent_upgrades: Option<usize>,
    pub history_length: usize,
    pub host_name: String,
}

impl Options {
    pub(crate) fn in_scope(&self, policy: &ObjectKey) -> bool {
        self.policy_namespaces.is_empty() || self.policy_namespaces.contains(&policy.namespace)
    }
}
