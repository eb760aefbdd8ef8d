//! Real etcd and kube-apiserver on loopback.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use parking_lot::Mutex;
use rcgen::PublicKeyData;

use super::{ClusterOptions, audit};
use crate::https::IDENTITY;
use crate::process::{Process, Scratch, free_port};
use crate::tools::tool;

pub(super) struct ControlPlane {
    pub url: String,
    pub admin_token: String,
    pub audit_log: Option<PathBuf>,
    pub api_server: Mutex<Process>,
    pub etcd: Mutex<Process>,
    pub data: PathBuf,
    etcd_urls: [String; 2],
    etcd_log: PathBuf,
    flags: Vec<String>,
    log: PathBuf,
}

impl ControlPlane {
    /// Starts both programs, without waiting for them.
    pub fn spawn(options: &ClusterOptions, scratch: &Scratch, data: &Path) -> Result<Self> {
        let api_server = tool("kube-apiserver")?;
        let etcd_urls = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd_log = scratch.unique("etcd.log");
        let etcd = spawn_etcd(&etcd_urls, data, &etcd_log)?.into();
        let file = |name: &str, content: String| {
            anyhow::Ok(scratch.write(name, content)?.display().to_string())
        };
        let (port, admin_token) = (free_port(), format!("{:032x}", fastrand::u128(..)));
        let key = file("tls.key", IDENTITY.signing_key.serialize_pem())?;
        let mut flags = vec![
            format!("--etcd-servers={}", etcd_urls[0]),
            format!("--secure-port={port}"),
            format!("--tls-cert-file={}", file("tls.crt", IDENTITY.cert.pem())?),
            format!("--tls-private-key-file={key}"),
            format!(
                "--token-auth-file={}",
                file(
                    "tokens.csv",
                    format!("{admin_token},admin,admin,system:masters")
                )?
            ),
            format!(
                "--service-account-key-file={}",
                file("tls.pub", public_key_pem())?
            ),
            format!("--service-account-signing-key-file={key}"),
        ];
        flags.extend(FIXED_FLAGS.map(String::from));
        let audit_log = options
            .audit
            .then(|| scratch.write("audit.log", ""))
            .transpose()?;
        if let Some(path) = &audit_log {
            flags.push(format!(
                "--audit-policy-file={}",
                file("audit.json", audit::policy().to_string())?
            ));
            flags.push(format!("--audit-log-path={}", path.display()));
            flags.push("--audit-log-maxsize=10000".to_owned());
        }
        flags.extend(options.flags.iter().cloned());
        let log = scratch.unique("kube-apiserver.log");
        let api_server = Process::spawn(go_program(api_server).args(&flags), &log)?.into();
        let (url, data) = (format!("https://127.0.0.1:{port}"), data.to_owned());
        Ok(Self {
            url,
            admin_token,
            audit_log,
            api_server,
            etcd,
            data,
            etcd_urls,
            etcd_log,
            flags,
            log,
        })
    }

    pub fn respawn_etcd(&self) -> Result<()> {
        *self.etcd.lock() = spawn_etcd(&self.etcd_urls, &self.data, &self.etcd_log)?;
        Ok(())
    }

    pub fn respawn_api_server(&self) -> Result<()> {
        let mut api_server = self.api_server.lock();
        api_server.kill();
        *api_server = Process::spawn(
            go_program(tool("kube-apiserver")?).args(&self.flags),
            &self.log,
        )?;
        Ok(())
    }
}

const FIXED_FLAGS: [&str; 7] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://127.0.0.1",
    "--service-cluster-ip-range=10.0.0.0/24",
    // Nothing here creates the default ServiceAccount of a namespace.
    "--disable-admission-plugins=ServiceAccount",
];

fn public_key_pem() -> String {
    use base64::Engine;
    let encoded =
        base64::prelude::BASE64_STANDARD.encode(IDENTITY.signing_key.subject_public_key_info());
    format!("-----BEGIN PUBLIC KEY-----\n{encoded}\n-----END PUBLIC KEY-----\n")
}

/// Collecting garbage less often trades a little memory for much of the processor time.
fn go_program(path: PathBuf) -> Command {
    let mut command = Command::new(path);
    command.env("GOGC", "300");
    command
}

fn spawn_etcd([url, peer]: &[String; 2], data: &Path, log: &Path) -> Result<Process> {
    let mut etcd = go_program(tool("etcd")?);
    etcd.arg("--data-dir").arg(data).arg("--unsafe-no-fsync");
    etcd.args([
        "--listen-client-urls",
        url,
        "--advertise-client-urls",
        url,
        "--listen-peer-urls",
        peer,
    ]);
    Process::spawn(&mut etcd, log)
}
