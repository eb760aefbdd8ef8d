//! Where the tests find files and programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the tests are a folder of the workspace")
}

/// What a folder holds, in order.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("reading {}", folder.display()))? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

/// The binary under test: `PLANGATE_BIN`, or the one built beside the running program.
pub fn plangate() -> Result<PathBuf> {
    if let Some(path) = env::var_os("PLANGATE_BIN") {
        return Ok(path.into());
    }
    let program = env::current_exe()?;
    let built = program
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join("plangate"))
        .find(|path| path.is_file());
    built.context("plangate is not built: run `cargo build --workspace`, or set PLANGATE_BIN")
}

/// Finds etcd, kube-apiserver, kubectl, helm, prometheus, promtool or actionlint in
/// `KUBEBUILDER_ASSETS` or on the `PATH`, or else installs it into `PLANGATE_TOOLS` (by default
/// `.tools`).
pub fn tool(name: &str) -> Result<PathBuf> {
    let given =
        ["KUBEBUILDER_ASSETS", "PATH"].map(|variable| env::var_os(variable).unwrap_or_default());
    match given
        .iter()
        .flat_map(env::split_paths)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
    {
        Some(path) => Ok(path),
        None => install(name),
    }
}

fn install(name: &str) -> Result<PathBuf> {
    let folder =
        env::var_os("PLANGATE_TOOLS").map_or_else(|| repository().join(".tools"), PathBuf::from);
    fs::create_dir_all(&folder)?;
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    let path = folder.join("bin").join(name);
    if !path.is_file() {
        eprintln!("installing {name} into {}", folder.display());
        let script = repository().join("tests/install-tool.sh");
        let status = Command::new("bash")
            .arg(script)
            .arg(name)
            .arg(&folder)
            .stdin(Stdio::null())
            .status()?;
        ensure!(
            status.success(),
            "could not install {name}: put it on the PATH or in KUBEBUILDER_ASSETS"
        );
    }
    Ok(path)
}
