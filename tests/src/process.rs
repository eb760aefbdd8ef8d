//! Child processes, folders and ports that do not outlive the tests, however those end.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::wait::eventually;

/// A shell that runs a command when our end of its input closes, which happens even if we are
/// killed.
struct Janitor(Child);

impl Janitor {
    fn new(command: &str, argument: impl AsRef<OsStr>) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _; {command} \"$0\"")])
            .arg(argument);
        // A group of its own keeps Ctrl-C from reaching it.
        shell
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Self(shell.spawn()?))
    }

    fn dismiss(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.dismiss();
    }
}

/// A temporary folder.
pub struct Scratch {
    folder: tempfile::TempDir,
    _janitor: Janitor,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("plangate-").tempdir()?;
        // The pause lets the processes that write here die first.
        Ok(Self {
            _janitor: Janitor::new("sleep 1; rm -rf", folder.path())?,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A new path that ends in `name`.
    pub fn unique(&self, name: &str) -> PathBuf {
        self.path()
            .join(format!("{:08x}-{name}", fastrand::u32(..)))
    }

    /// Writes a new file whose name ends in `name`.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.unique(name);
        fs::write(&path, content)?;
        Ok(path)
    }
}

/// A running program, killed when dropped. Its output is appended to a file.
pub struct Process {
    child: Mutex<(Child, Janitor)>,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let file = fs::File::options().create(true).append(true).open(log)?;
        without_proxy(command)
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file);
        let child = command
            .spawn()
            .with_context(|| format!("starting {:?}", command.get_program()))?;
        let janitor = Janitor::new("kill -9", child.id().to_string())?;
        Ok(Self {
            child: Mutex::new((child, janitor)),
            log: log.to_owned(),
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().0.id()
    }

    /// Everything that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines that it has printed.
    pub fn log_tail(&self, lines: usize) -> String {
        let log = self.log();
        log.lines()
            .skip(log.lines().count().saturating_sub(lines))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// How it ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        let (child, janitor) = &mut *self.child.lock();
        let status = child.try_wait().ok()??;
        janitor.dismiss();
        Some(status)
    }

    /// Sends a signal such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&self, name: &str) -> Result<()> {
        ensure!(
            self.exit_status().is_none(),
            "the process has already ended:\n{}",
            self.log_tail(20)
        );
        signal(self.pid(), name)
    }

    /// `kill -9`, and waits for the end.
    pub fn kill(&self) {
        let (child, janitor) = &mut *self.child.lock();
        let _ = child.kill();
        janitor.dismiss();
        let _ = child.wait();
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.signal("TERM")?;
        eventually("the process to end after SIGTERM", || async {
            Ok(self.exit_status())
        })
        .await
    }

    /// Resident memory in KiB.
    pub fn resident_kib(&self) -> Result<u64> {
        self.memory_kib("VmRSS:")
    }

    /// Resident memory in KiB, on Linux without the program's own file, which is large in a debug
    /// build.
    pub fn anonymous_kib(&self) -> Result<u64> {
        self.memory_kib("RssAnon:")
    }

    fn memory_kib(&self, field: &str) -> Result<u64> {
        match fs::read_to_string(format!("/proc/{}/status", self.pid())) {
            Ok(status) => {
                let line = status
                    .lines()
                    .find_map(|line| line.strip_prefix(field))
                    .context("it has ended")?;
                Ok(line.trim_end_matches("kB").trim().parse()?)
            }
            Err(_) => {
                let ps = Command::new("ps")
                    .args(["-o", "rss=", "-p", &self.pid().to_string()])
                    .output()?;
                Ok(String::from_utf8(ps.stdout)?.trim().parse()?)
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Tasks that are stopped when this is dropped.
pub type Tasks = tokio::task::JoinSet<()>;

pub(crate) fn signal(pid: u32, name: &str) -> Result<()> {
    let status = Command::new("sh")
        .args(["-c", "kill -s \"$0\" \"$1\"", name, &pid.to_string()])
        .status()?;
    ensure!(status.success(), "could not send {name} to process {pid}");
    Ok(())
}

/// Runs a program to its end and returns what it printed. If it fails, the error holds its output.
pub async fn run(mut command: Command) -> Result<String> {
    without_proxy(&mut command).stdin(Stdio::null());
    let described = format!(
        "{:?} {:?}",
        command.get_program(),
        command.get_args().collect::<Vec<_>>()
    );
    let output = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .output()
        .await?;
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    ensure!(
        output.status.success(),
        "{described} failed:\n{stdout}{stderr}"
    );
    Ok(stdout.into_owned())
}

/// Everything that the tests start talks to loopback only.
fn without_proxy(command: &mut Command) -> &mut Command {
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]
        .iter()
        .fold(command, Command::env_remove)
}

/// A free loopback port below the range of outgoing connections, which could take it before its
/// owner does.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let port = fastrand::u16(10_000..32_000);
        if GIVEN.lock().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
