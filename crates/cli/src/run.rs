//! `plangate run`: the controller's flags, logs and signals.

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{ArgAction, ValueEnum};
use plangate_controller::Options;
use plangate_k8s::Client;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

#[derive(clap::Args)]
pub struct Args {
    /// The kubeconfig file [default: KUBECONFIG, or the pod's credentials]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Hold a Lease, so that only one of several replicas writes
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, default_value = "true", default_missing_value = "true", value_name = "BOOL")]
    leader_elect: bool,

    /// plangate's own namespace, which holds the Lease and the history, and whose pause applies
    /// everywhere [default: the pod's or the context's]
    #[arg(long, value_name = "NAMESPACE")]
    leader_election_namespace: Option<String>,

    /// How long a standby waits for a silent leader
    #[arg(long, default_value = "15s", value_parser = lease_duration, value_name = "DURATION")]
    leader_election_lease_duration: Duration,

    /// Where to serve /metrics; 0 turns it off
    #[arg(long, default_value = ":8383", value_parser = bind_address, value_name = "ADDRESS")]
    metrics_bind_address: BindAddress,

    /// Where to serve /readyz and /healthz; 0 turns them off
    #[arg(long, default_value = ":8081", value_parser = bind_address, value_name = "ADDRESS")]
    health_probe_bind_address: BindAddress,

    /// Act only on the policies of these namespaces [default: all]
    #[arg(
        long,
        env = "WATCH_NAMESPACE",
        value_delimiter = ',',
        value_name = "NAMESPACES"
    )]
    policy_namespaces: Vec<String>,

    /// Where to install an operator whose policy and catalog name no namespace
    #[arg(long, value_name = "NAMESPACE")]
    operator_policy_default_namespace: Option<String>,

    /// How many upgrade plans may be under way in the cluster at once; 0 means any number
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    max_concurrent_upgrades: u16,

    /// How many records status.history keeps; 0 means 10
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(..=100), value_name = "COUNT")]
    operator_policy_status_history_length: u8,

    /// error, warn, info, debug or trace
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,

    /// How log lines are written to standard error
    #[arg(long, value_enum, default_value = "json", value_name = "FORMAT")]
    log_encoder: Encoder,

    #[arg(long, hide = true, value_parser = |_: &str| Err::<String, _>("hosted mode is not supported; run plangate on the cluster that has OLM"))]
    target_kubeconfig_path: Option<String>,

    #[arg(long, hide = true, value_parser = |_: &str| Err::<String, _>("standalone hub templates are not supported; let the hub resolve them before delivery"))]
    standalone_hub_templates_kubeconfig_path: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Encoder {
    Json,
    Console,
}

#[derive(Clone, Debug, PartialEq)]
struct BindAddress(Option<SocketAddr>);

fn bind_address(text: &str) -> Result<BindAddress> {
    Ok(BindAddress(match text.strip_prefix(':') {
        _ if text == "0" => None,
        // Pods have IPv4, IPv6 or both, and a socket on every IPv6 address takes IPv4 too.
        Some(port) if std::net::UdpSocket::bind("[::]:0").is_ok() => {
            Some(format!("[::]:{port}").parse()?)
        }
        Some(port) => Some((Ipv4Addr::UNSPECIFIED, port.parse()?).into()),
        None => Some(
            text.to_socket_addrs()?
                .next()
                .context("the host has no address")?,
        ),
    }))
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let duration = plangate_resolver::window::parse_duration(text)?.unsigned_abs();
    let sensible = Duration::from_secs(1)..=Duration::from_secs(3600);
    if sensible.contains(&duration) {
        Ok(duration)
    } else {
        Err("must be between 1s and 1h".into())
    }
}

pub fn run(args: Args) -> Result<()> {
    // Libraries' own lines could quote a request, and with it a Secret's value.
    let ours = Targets::new().with_target("plangate", args.log_level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    match args.log_encoder {
        Encoder::Json => tracing_subscriber::registry()
            .with(lines.json().flatten_event(true).with_span_list(false))
            .with(ours)
            .init(),
        Encoder::Console => tracing_subscriber::registry().with(lines).with(ours).init(),
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(control(args));
    runtime.shutdown_background();
    outcome
}

async fn control(args: Args) -> Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let client = Client::connect(args.kubeconfig.as_deref(), None).await?;
    let stated = |name: &String| !name.is_empty();
    let options = Options {
        leader_elect: args.leader_elect,
        own_namespace: args
            .leader_election_namespace
            .filter(stated)
            .unwrap_or_else(|| client.namespace().to_owned()),
        lease_duration: args.leader_election_lease_duration,
        metrics_address: args.metrics_bind_address.0,
        probe_address: args.health_probe_bind_address.0,
        policy_namespaces: args
            .policy_namespaces
            .iter()
            .map(|name| name.trim().to_owned())
            .filter(stated)
            .collect(),
        default_namespace: args.operator_policy_default_namespace.filter(stated),
        max_concurrent_upgrades: Some(args.max_concurrent_upgrades.into()).filter(|it| *it > 0),
        history_length: match args.operator_policy_status_history_length {
            0 => 10,
            length => length.into(),
        },
        host_name: gethostname::gethostname().to_string_lossy().into_owned(),
    };
    let shutdown = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Ok(plangate_controller::run(client, options, shutdown).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bind_addresses_are_spelled_as_for_other_controllers() {
        assert_eq!(bind_address("0").unwrap(), BindAddress(None));
        assert_eq!(
            bind_address("127.0.0.1:9").unwrap().0,
            "127.0.0.1:9".parse().ok()
        );
        assert!(
            bind_address(":8081")
                .unwrap()
                .0
                .is_some_and(|address| address.ip().is_unspecified() && address.port() == 8081)
        );
        assert!(bind_address("8081").is_err() && bind_address(":http").is_err());
    }
}
