//! The programs that are compared, and what each needs of a cluster.

use std::path::{Path, PathBuf};
use std::process::Command;

use plangate_tests::*;
use serde::{Deserialize, Serialize};

use crate::fleet::POLICIES;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Floor,
    Plangate,
    /// Another build of plangate.
    Baseline,
    /// Another controller, with its client's rate limit lifted.
    LiftedPeer,
    /// Another controller, at its defaults.
    Peer,
}

#[derive(Clone)]
pub struct Contender {
    pub role: Role,
    pub name: String,
    command: Vec<String>,
    /// With none, it gets the chart's CRD and rights.
    crds: Vec<PathBuf>,
}

impl Contender {
    pub fn floor(in_flight: usize) -> Result<Self> {
        let program = std::env::current_exe()?.display().to_string();
        let command = vec![program, "floor".into(), format!("--in-flight={in_flight}")];
        Ok(Self {
            role: Role::Floor,
            name: format!("floor, {in_flight} in flight"),
            command,
            crds: Vec::new(),
        })
    }

    pub fn plangate(leader_elect: bool) -> Result<Self> {
        let mut command = vec![
            plangate()?.display().to_string(),
            "run".into(),
            format!("--leader-elect={leader_elect}"),
        ];
        command.extend(
            ["--metrics-bind-address=0", "--health-probe-bind-address=0"].map(String::from),
        );
        Ok(Self {
            role: Role::Plangate,
            name: "plangate".into(),
            command,
            crds: Vec::new(),
        })
    }

    /// As this one, with another build of plangate.
    pub fn as_baseline(&self, binary: &Path) -> Self {
        let mut command = self.command.clone();
        command[0] = binary.display().to_string();
        Self {
            role: Role::Baseline,
            name: "baseline".into(),
            command,
            crds: Vec::new(),
        }
    }

    /// `line` is words between spaces, as `env` takes them: variables, the program, its arguments.
    pub fn peer(role: Role, line: &str, crds: &[PathBuf]) -> Result<Self> {
        let program = line
            .split_whitespace()
            .find(|word| !word.contains('='))
            .and_then(|word| Path::new(word).file_name());
        let program = program
            .with_context(|| format!("no program in {line:?}"))?
            .display();
        let name = format!(
            "{program}, {}",
            if role == Role::Peer {
                "defaults"
            } else {
                "limit lifted"
            }
        );
        let command = ["env"]
            .into_iter()
            .chain(line.split_whitespace())
            .map(String::from)
            .collect();
        Ok(Self {
            role,
            name,
            command,
            crds: crds.to_vec(),
        })
    }

    /// Its command line, without the folders of this machine.
    pub fn command_line(&self) -> String {
        let words = self
            .command
            .iter()
            .skip(1)
            .filter_map(|word| word.rsplit('/').next());
        words.collect::<Vec<_>>().join(" ")
    }

    /// Installs its CRDs and rights, and returns the command that starts it.
    pub async fn install(&self, cluster: &Cluster) -> Result<Command> {
        if self.crds.is_empty() {
            cluster.install_chart(&json!({})).await?;
        } else {
            cluster
                .install_crds(
                    &self
                        .crds
                        .iter()
                        .map(read_yaml)
                        .collect::<Result<Vec<_>>>()?
                        .concat(),
                )
                .await?;
            make_administrator(cluster).await?;
        }
        let token = cluster.service_account_token(RELEASE, RELEASE).await?;
        let own = cluster.with_token(Some(&token))?;
        let right = json!({"verb": "list", "group": PLAN.group(), "resource": PLAN.plural()});
        eventually("its rights to take effect", || own.may(right.clone())).await?;
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .env("WATCH_NAMESPACE", POLICIES);
        command.env(
            "KUBECONFIG",
            cluster.kubeconfig_for(cluster.url()?, &token, RELEASE)?,
        );
        Ok(command)
    }
}

async fn make_administrator(api: &Api) -> Result<()> {
    api.create_namespace(RELEASE).await?;
    api.create(&Kind::new("v1", "ServiceAccount").object(RELEASE, RELEASE))
        .await?;
    let binding = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").object("", "peer").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": RELEASE, "name": RELEASE}],
    }));
    api.create(&binding).await.map(drop)
}
