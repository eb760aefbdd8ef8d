//! The hardware and the versions that a run was made with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use plangate_tests::*;

use crate::contender::{Contender, Role};
use crate::usage::{field, mebibytes};

pub async fn describe(
    contenders: impl Iterator<Item = &Contender>,
    peer_version: &str,
) -> Result<BTreeMap<String, String>> {
    let machine = format!(
        "{} cores ({}), {:.0} GiB, Linux",
        std::thread::available_parallelism()?,
        field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.to_owned()),
        mebibytes("/proc/meminfo", "MemTotal")? / 1024.0,
    );
    let crds = if OlmCrds::strictest() == OlmCrds::Real {
        "OLM's own CRDs"
    } else {
        "CRDs without schemas for OLM's kinds"
    };
    let (server, etcd) = (
        version(tool("kube-apiserver")?).await?,
        version(tool("etcd")?).await?,
    );
    let mut setting = BTreeMap::from([
        ("Machine".to_owned(), machine),
        (
            "Control plane".to_owned(),
            format!("kube-apiserver {server}, etcd {etcd}, {crds}"),
        ),
        ("plangate".to_owned(), version(plangate()?).await?),
    ]);
    let peers = contenders.filter(|contender| contender.role >= Role::LiftedPeer);
    setting.extend(peers.map(|peer| {
        (
            peer.name.clone(),
            format!("{peer_version}: `{}`", peer.command_line()),
        )
    }));
    Ok(setting)
}

async fn version(program: PathBuf) -> Result<String> {
    let mut command = Command::new(program);
    command.arg("--version");
    let printed = run(command).await?;
    Ok(printed
        .lines()
        .next()
        .and_then(|line| line.split_whitespace().last())
        .unwrap_or_default()
        .to_owned())
}
