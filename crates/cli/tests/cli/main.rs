//! The binary on files alone. What needs an API server is in `tests/scenarios/cli`.

mod adopt;
mod check;
mod diff;
mod explain;
mod failures;
mod history;
mod input;
mod manual;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("not JSON: {}{}", self.out, self.err))
    }

    #[track_caller]
    fn assert_one_line_error(&self, cause: &str) {
        assert!(
            self.status == 2 && self.out.is_empty(),
            "exit {}: {}{}",
            self.status,
            self.out,
            self.err
        );
        assert!(
            self.err.lines().count() == 1 && self.err.contains(cause),
            "not {cause:?}: {}",
            self.err
        );
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn data(name: &str) -> String {
    std::fs::read_to_string(repository().join("crates/cli/tests/data").join(name)).unwrap()
}

/// Runs `plangate` in the data folder, where no cluster can be reached.
fn plangate(arguments: &str, input: impl AsRef<[u8]>) -> Ran {
    let mut child = Command::new(env!("CARGO_BIN_EXE_plangate"))
        .args(arguments.split_whitespace())
        .current_dir(repository().join("crates/cli/tests/data"))
        .env_clear()
        .env("KUBECONFIG", "no-such-kubeconfig")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may refuse before it has read everything.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// The policy of `policies.yaml` for a package, with a merge patch applied.
fn policy(package: &str, patch: Value) -> Value {
    let mut policy = plangate_api::yaml::parse_all(&data("policies.yaml"))
        .unwrap()
        .remove(0);
    json_patch::merge(
        &mut policy,
        &json!({"metadata": {"name": package}, "spec": {"subscription": {"name": package}}}),
    );
    json_patch::merge(&mut policy, &patch);
    policy
}

/// The objects of a recording in `tests/recordings`, named as `scenario/step`.
fn recording(name: &str) -> Vec<Value> {
    let (scenario, step) = name.split_once('/').unwrap();
    let mut files = std::fs::read_dir(repository().join("tests/recordings").join(scenario))
        .unwrap()
        .map(Result::unwrap);
    let file = files
        .find(|file| file.file_name().to_string_lossy().starts_with(step))
        .unwrap();
    let list = plangate_api::yaml::parse(&std::fs::read_to_string(file.path()).unwrap()).unwrap();
    list["items"].as_array().unwrap().clone()
}

fn list(objects: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects.into_iter().collect::<Value>()})
        .to_string()
}

fn subscription<'a>(objects: &'a mut [Value], package: &str) -> &'a mut Value {
    objects
        .iter_mut()
        .find(|object| object["kind"] == "Subscription" && object["spec"]["name"] == package)
        .unwrap()
}
